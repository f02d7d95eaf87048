"""One parser for each file format: bytes → `RawMesh`.

trimesh parses STL, glTF and 3MF. NumPy parses the formats that hold polygons, because trimesh
cuts concave polygons into overlapping fans and rejects binary PLY with faces of mixed sizes.
"""
