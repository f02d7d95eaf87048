"""Geometry in JAX: pure functions of `vertices` and `faces`, for `jit`, `vmap` and `grad`.

A mesh is taken as it is given, with no repair. To batch meshes, pad the vertices with rows that no
face uses, and the faces with (0, 0, 0). Padding changes no result, and its own rows are zero.

Local quantities are plain JAX. Spectra and geodesics call the sparse solvers on the host, and have
first derivatives of their own, in forward and in reverse mode.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
