"""The index, duplicates and clusters."""
