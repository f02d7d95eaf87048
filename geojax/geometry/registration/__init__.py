"""Aligning two surfaces, and measuring how they differ."""
