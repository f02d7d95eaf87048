"""Distances on a surface, and quadrature over it."""
