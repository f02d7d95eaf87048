"""Synthetic collections of shapes, for trying geojax without a download."""
