"""The parts of a method that are fitted to rows of features: transforms, and heads."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
