"""Flax modules and their losses."""
