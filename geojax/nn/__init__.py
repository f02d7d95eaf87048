"""Flax modules and their losses, for your own arrays.

A loss is a function of a module with its variables, and of a `Batch`. So it runs under plain
`jit`, `grad` and `vmap` as `module.apply(variables, batch, method=loss)`, and on all devices in
`geojax.training.train`. It returns its value, and a dictionary of further metrics.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
