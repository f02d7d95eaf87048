"""One training loop for any Flax module and Optax optimiser, on all devices, with checkpoints."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
