"""The two aspects by which `fused` can rank shapes apart: their looks, and their figure.

Views say what a shape looks like, and so follow its pose. Spectra hardly change as it bends, and so
tell one figure from another in any pose. An index keeps both, so that a search can choose.
"""

from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np

from geojax._base.errors import UsageError
from geojax.learning.block_agreement import orders_disagree
from geojax.learning.contract import Rows
from geojax.learning.neighbours.ranker import Embedding, Ranker
from geojax.methods.models.model import Model
from geojax.methods.pipeline import Inputs
from geojax.methods.recipes.fused import Fused

Aspect = Literal["looks", "figure"]

# What a search says if it was not told the aspect, and the two give different orders.
TWO_ORDERS_NOTE = (
    "these shapes sort in two ways: --by looks finds those that look alike, as in the same pose, "
    "and --by figure finds the same figure in any pose"
)
# The most shapes that are re-ranked in a search by one aspect, whose graph is built on the spot.
_MAX_RERANKED = 4096
# The number of shapes that are transformed at once, which bounds the memory in use.
_BATCH = 2048


def check_aspect(aspect: object) -> None:
    """Raise a `UsageError` unless `aspect` is an `Aspect` or None."""
    if aspect not in (None, *get_args(Aspect)):
        raise UsageError(f"by must be looks or figure, not {aspect!r}")


def aspect_rows(model: Model, inputs: Inputs) -> dict[str, Rows]:
    """Return the rows of the shapes with these `inputs` for each aspect.

    There are none unless the `model` has both views and spectra.
    """
    if not isinstance(model.method, Fused) or "spectra" not in model.state.transforms[0].blocks:
        return {}
    weights = model.state.transforms[0].weights
    pooled = {name: weights[name] or 0 for name in ("upright", "views") if name in weights}
    total, looks, figure = sum(pooled.values()), [], []
    shares = {name: w / total if total else 1 / len(pooled) for name, w in pooled.items()}
    for rows in np.array_split(np.arange(len(inputs)), -(-len(inputs) // _BATCH)):
        blocks = model.pipeline.blocks(model.state, inputs[rows])
        figure.append(blocks["spectra"].astype(np.float16))
        views = [share**0.5 * blocks[name] for name, share in shares.items()]
        looks.append(np.hstack(views).astype(np.float16))
    return {"looks": np.concatenate(looks), "figure": np.concatenate(figure)}


def has_two_orders(additions: Mapping[str, np.ndarray]) -> bool:
    """Return whether the aspects among an index's `additions` sort its shapes in two clear ways."""
    return "figure" in additions and orders_disagree(additions["looks"], additions["figure"])


def aspect_ranker(aspect: Aspect, additions: Mapping[str, np.ndarray], usual: Ranker) -> Ranker:
    """Return the ranker for one `aspect`, from an index's `additions` and its `usual` ranker.

    Raises:
        UsageError: The index does not keep that aspect.
    """
    if aspect not in additions:
        raise UsageError(
            "--by needs an index of the method fused that has spectra. Run `geojax index` again "
            "if an earlier version made it, and else with --overwrite --set spectral_share=0.1"
        )
    gallery = Embedding(additions[aspect].astype(np.float32), usual.gallery.fingerprints)
    is_small = len(gallery.vectors) <= _MAX_RERANKED
    return Ranker.of(gallery, usual.settings if is_small else usual.settings._replace(neighbours=0))
