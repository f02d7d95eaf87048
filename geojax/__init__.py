"""Describe, classify and search 3D shapes.

The names below load on first use, so that workers and `geojax --help` do not wait for JAX.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
