"""One parser for each file format: bytes → `RawMesh`, in the file's own unit."""
