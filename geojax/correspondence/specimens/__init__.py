"""Fitting templates to a collection of specimens: for landmarks, and for dense morphometrics."""
