"""Pretrained image networks: finding their weights, and running them."""
