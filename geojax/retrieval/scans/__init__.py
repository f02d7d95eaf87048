"""Finding a shape from one side of it: a depth image, or a scan as a cloud or a mesh."""
