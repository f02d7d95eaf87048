"""Flax modules and their losses, for your own arrays.

A loss is a function of a module that is bound to its variables, and of a `Batch`. It returns its
value and a dictionary of further metrics. Call it as `module.apply(variables, batch, method=loss)`
under plain `jit`, `grad` and `vmap`, or pass it to `geojax.training.train` to use all devices.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
