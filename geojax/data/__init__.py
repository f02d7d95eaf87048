"""Collections of shapes: their labels, their splits, and downloads."""
