"""A fitted method: fitting it, asking it, and storing it."""
