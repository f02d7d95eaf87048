"""Recipes: each method is a descriptor, transforms and a head, with its settings."""
