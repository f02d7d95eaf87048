"""Choose and compute the view features that can be compared with words. Nothing is fitted."""

import numpy as np

from geojax._base.errors import UsageError
from geojax._base.processes.workers import Jobs
from geojax._base.settings import configure
from geojax.data.extraction.results import Descriptors
from geojax.data.extraction.standing import extract_upright
from geojax.data.records import Collection
from geojax.methods.contract import Method
from geojax.methods.models.adapting import decide_up_axis
from geojax.methods.recipes.mvcnn import OnViews
from geojax.pretrained.dinov2 import Dinov2
from geojax.pretrained.siglip import Siglip
from geojax.pretrained.upright import UprightViews
from geojax.pretrained.weights import SIGLIP, holds_network
from geojax.pretrained.zero_shot import Views


def with_words(method: Method) -> Method:
    """Return a view-based `method` switched to SigLIP, which also embeds text.

    Any other method is returned as it is.
    """
    if not (isinstance(method, OnViews) and "descriptor.encoder.weights" in method.settings):
        return method
    if method.network == "siglip":
        return method
    own = method.descriptor.encoder.weights  # these are kept only if they are SigLIP's
    weights = own if holds_network(own, SIGLIP) else Dinov2.weights
    return configure(method, {"network": "siglip", "descriptor.encoder.weights": weights})


def word_descriptor(method: Method) -> UprightViews:
    """Return the descriptor whose views are compared with words: the `method`'s own if it has
    one.
    """
    own = (d for d in method.descriptors if isinstance(d, UprightViews))
    return next(own, None) or UprightViews(Siglip(), method.up)


def ready_for_words(
    method: Method, collection: Collection, jobs: Jobs
) -> tuple[Method, Collection]:
    """Return a `method` for `describe_views`, with any up axis of the `collection` found.

    The collection is returned too, with a note on that axis.
    """
    if not isinstance(method, OnViews):
        raise UsageError(f"{method.name} knows no words: names need fused or mvcnn")
    return decide_up_axis(with_words(method), collection, collection, jobs, None)


def describe_views(method: Method, collection: Collection, jobs: Jobs) -> Descriptors[Views]:
    """Compute the SigLIP features of each view of a `collection`'s shapes."""
    descriptors, examples = [word_descriptor(method)], method.upright_examples
    found = extract_upright(collection, descriptors, examples, method.loading, jobs)
    return found.with_descriptors(np.array([arrays["features"] for arrays in found.descriptors]))
