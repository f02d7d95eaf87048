"""A collection as people look through it: its catalogue, pictures, labels and duplicates."""
