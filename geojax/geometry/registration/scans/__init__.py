"""Comparing a scan, which is noisy and may be partial, with a reference surface."""
