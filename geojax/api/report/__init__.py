"""Plots, and pages that need no network."""
