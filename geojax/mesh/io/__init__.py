"""File readers: each gives a file's vertices, triangles, parts and unit, without repair."""
