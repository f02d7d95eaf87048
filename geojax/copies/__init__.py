"""Finding the same shape in several files, and measuring what differs between two shapes."""
