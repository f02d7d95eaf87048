"""Reading a shape from a file or from arrays, and repairing it into a valid, immutable `Mesh`.

Start with `loading.load`. It parses a file into a `RawMesh` (`io`), and repairs that into one
connected surface (`repair`). The package `parts` finds the separate objects in a file.
"""
