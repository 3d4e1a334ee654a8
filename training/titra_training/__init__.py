"""Fitting policies and weighing the evidence for them."""
