"""Vertices and triangles as they were stored → one connected surface, and a report."""
