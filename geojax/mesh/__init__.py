"""Reading a shape from a file or arrays, and repairing it into a valid, immutable `Mesh`."""
