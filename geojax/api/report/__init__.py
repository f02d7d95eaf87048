"""Plots of results, and HTML reports that open without a network."""
