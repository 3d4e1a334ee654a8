"""Self-contained HTML pages: each version's report, and the parts that studies share."""

from titra_training.report.version import render

__all__ = ["render"]
