"""Pretrained image and text encoders: their weights, and zero-shot scores of shapes' views."""
