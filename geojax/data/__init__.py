"""Collections, labels and splits, the descriptor cache, and parallel extraction."""
