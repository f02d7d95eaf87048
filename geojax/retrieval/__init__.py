"""Finding shapes in a collection: the index, and clusters."""
