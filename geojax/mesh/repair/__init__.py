"""Repairing stored vertices and triangles into one connected surface, with a report."""
