"""Describe, classify and search 3D shapes.

The names below load on first use, so that workers and `geojax --help` do not wait for JAX.
"""

import lazy_loader

from geojax._base.optional import explain_missing_libraries as _explain_missing_libraries

__version__ = "0.2.0"

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = _explain_missing_libraries()(_load)
