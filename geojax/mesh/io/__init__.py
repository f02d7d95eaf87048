"""A file → its vertices, triangles and parts, with their names, places and units."""
