"""Searching with a partial view of a shape: a depth image, or a scan as a cloud or a mesh."""
