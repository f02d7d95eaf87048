"""Shape descriptors: pure functions from a mesh to arrays, with no files and no fitted state."""
