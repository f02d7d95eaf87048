"""Nearest neighbours: exact distances, approximate search, and re-ranking by diffusion.

`ranker.Ranker` puts the three together, and is the place to start reading.
"""
