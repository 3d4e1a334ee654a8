"""MIMIC-III and MIMIC-IV, from the files as PhysioNet ships them."""

from titra_training.importers.mimic.pipeline import import_mimic

__all__ = ["import_mimic"]
