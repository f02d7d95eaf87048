"""Describing shapes for their names, with no model fitted."""

import numpy as np

from geojax.datasets.records import Collection
from geojax.encoders.dinov2 import Dinov2
from geojax.encoders.siglip import Siglip
from geojax.encoders.upright import UprightViews
from geojax.encoders.weights import SIGLIP, is_of
from geojax.errors import UsageError
from geojax.extraction.extract import extract
from geojax.extraction.results import Descriptors
from geojax.extraction.workers import Jobs
from geojax.language.fits import Views
from geojax.methods.contract import Method
from geojax.methods.mvcnn import OnViews
from geojax.settings import configure


def with_words(method: Method) -> Method:
    """A `method` on views, with the network that knows words. Any other is left as it is."""
    if not (isinstance(method, OnViews) and "descriptor.encoder.weights" in method.settings):
        return method
    if method.network == "siglip":
        return method
    own = method.descriptor.encoder.weights  # DINOv2's are of no use to it
    weights = own if is_of(own, SIGLIP) else Dinov2.weights
    return configure(method, {"network": "siglip", "descriptor.encoder.weights": weights})


def word_descriptor(method: Method) -> UprightViews:
    """The views that words are held against: those of the `method`, if it has such."""
    own = (d for d in method.descriptors if isinstance(d, UprightViews))
    return next(own, None) or UprightViews(Siglip(), method.up)


def describe_views(method: Method, collection: Collection, jobs: Jobs) -> Descriptors[Views]:
    """The features of each view of a `collection`'s shapes, under the `method`'s settings."""
    if not isinstance(method, OnViews):
        raise UsageError(f"{method.name} knows no words: names need fused or mvcnn")
    found = extract(collection, [word_descriptor(method)], method.loading, jobs)
    return found.with_descriptors(np.array([arrays["features"] for arrays in found.descriptors]))
