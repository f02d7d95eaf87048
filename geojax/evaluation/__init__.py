"""Measures, and the protocols that keep fitting apart from scoring."""
