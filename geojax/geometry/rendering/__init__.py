"""Cameras, and depth images from them."""
