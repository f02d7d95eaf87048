"""Shapes to try things on, with nothing to download."""
