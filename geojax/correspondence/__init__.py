"""Where shapes agree: dense maps between two shapes, and templates fitted to many specimens."""
