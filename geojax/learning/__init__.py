"""Transforms and heads: the parts that are fitted to rows of features.

Everything here takes arrays with one row for each shape, and knows nothing of meshes or files. A
`Transform`, such as `Whitening`, turns rows into other rows. A `Head`, such as `SVM`, also gives
class probabilities. `neighbours` ranks rows by their distance.

The Flax modules that some of these parts train are in `geojax.nn`. `geojax.methods` puts parts
together with a descriptor into a method, and `geojax.methods.models` fits a method and stores it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
