"""Pure functions: a mesh → arrays. No files, no learned state."""
