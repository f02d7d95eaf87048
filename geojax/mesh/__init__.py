"""A file or arrays → a valid, immutable `Mesh` and a report of repairs."""
