"""Geometry of surfaces: geodesics, spectra, rendering and registration."""
