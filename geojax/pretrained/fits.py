"""How well words and pictures fit shapes, by the shapes' views.

A fit is a logit: the network's cosine times its temperature.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.special import logsumexp, softmax

from geojax.learning.scaling import unit_rows
from geojax.pretrained.references import Row, Rows, name_rows, plain_view, things
from geojax.pretrained.siglip import Siglip
from geojax.pretrained.upright import UPRIGHT_VIEWS
from geojax.pretrained.words import as_words

_TEMPERATURE = 100.0
_PLAIN_WEIGHT = 0.7  # how much it counts against a text that it fits any grey model
_RIVAL_WEIGHT = 0.6  # how much it counts against a view that other things fit it too
_SHARED_WEIGHT, _OWN_LENGTH = 0.75, 0.6  # of what all names share; and of a name without that
_SHAPES_AT_ONCE = 1024

Views = Float[np.ndarray, "_shapes _views _width"]
PerView = Float[np.ndarray, "_shapes _views"]
PerShape = Float[np.ndarray, " _shapes"]


def class_logits(
    encoder: Siglip, views: Views, classes: Sequence[str]
) -> Float[np.ndarray, "shapes classes"]:
    """The fit of the name of each of the `classes` with the shapes that have these `views`."""
    return _shape_logits(encoder, views, name_rows(encoder, list(map(as_words, classes))))


def contrasted_logits(
    encoder: Siglip, views: Views, classes: Sequence[str]
) -> Float[np.ndarray, "shapes classes"]:
    """As `class_logits`, for choosing among the classes: by what sets each name apart."""
    rows = name_rows(encoder, list(map(as_words, classes)))
    rows = _OWN_LENGTH * unit_rows(rows - _SHARED_WEIGHT * things(encoder).mean(axis=0))
    return _shape_logits(encoder, views, rows)


def rival_logits(encoder: Siglip, views: Views) -> PerView:
    """For each of the `views`: how well things at large fit it, as the log of a sum of odds."""
    return _in_blocks(lambda block: logsumexp(_logits(encoder, block, things(encoder)), 2), views)


def text_fits(
    encoder: Siglip, views: Views, rivals: PerView, row: Row
) -> tuple[PerShape, PerShape]:
    """How well the text with this `row` fits shapes with these `views` and their `rivals`.

    Returns:
        What the shapes are ranked by, and the log of the text's odds against all other things.
    """
    logits = _in_blocks(lambda block: _logits(encoder, block, row[None])[..., 0], views)
    usual = np.median(rivals[:, :UPRIGHT_VIEWS])  # brings the two results to one scale
    ranked = over_views(logits - _RIVAL_WEIGHT * rivals) - (1 - _RIVAL_WEIGHT) * usual
    return ranked, over_views(logits - rivals)


def picture_as_text(encoder: Siglip, row: Row) -> Row:
    """The names of things, mixed by how well each fits the picture with this `row`.

    A sketch of a dog is far from any view of a dog, but both are near the word.
    """
    names = things(encoder)
    mixed = softmax(_TEMPERATURE * names @ row) @ names
    return mixed / np.linalg.norm(mixed)


def picture_fits(views: Views, row: Row) -> PerShape:
    """How much more than most each shape with these `views` looks like a picture's `row`."""
    centre = views[:: 1 + len(views) // _SHAPES_AT_ONCE].mean(axis=(0, 1), dtype=np.float32)

    def cosines(block: Views) -> PerView:
        centred = block - centre
        return centred @ (row - centre) / np.linalg.norm(centred, axis=2).clip(min=1e-6)

    return over_views(_in_blocks(cosines, views))


def best_name(encoder: Siglip, views: Float[np.ndarray, "views width"]) -> int:
    """The place among the things of the name that best fits a shape with these `views`."""
    return int(over_views(_logits(encoder, views[None], things(encoder))).argmax())


def over_views(fits: Float[np.ndarray, "shapes views *rest"]) -> Float[np.ndarray, "shapes *rest"]:
    """Halfway between the best of the `fits`, and the mean of the upright views'."""
    return (fits.max(axis=1) + fits[:, :UPRIGHT_VIEWS].mean(axis=1)) / 2


def with_neighbours(
    values: Float[np.ndarray, "shapes *rest"],
    nearest: Int[np.ndarray, "shapes neighbours"],
    distances: Float[np.ndarray, "shapes neighbours"],
    weight: float,
) -> Float[np.ndarray, "shapes *rest"]:
    """Each shape's `values` averaged with those of its `nearest`, to make up for unlucky views.

    A neighbour counts by the `weight` times its squared cosine, from `distances` of unit rows.
    """
    weights = weight * (1 - distances**2 / 2).clip(min=0) ** 2
    weights = weights.reshape(weights.shape + (1,) * (values.ndim - 1))
    return (values + (weights * values[nearest]).sum(axis=1)) / (1 + weights.sum(axis=1))


def _shape_logits(encoder: Siglip, views: Views, rows: Rows) -> Float[np.ndarray, "shapes rows"]:
    return _in_blocks(lambda block: over_views(_logits(encoder, block, rows)), views)


def _logits(encoder: Siglip, views: Views, rows: Rows) -> Float[np.ndarray, "shapes views rows"]:
    products = views.reshape(-1, views.shape[2]) @ rows.T
    products -= _PLAIN_WEIGHT * rows @ plain_view(encoder)
    return _TEMPERATURE * products.reshape(*views.shape[:2], -1)


def _in_blocks(function: Callable[[Views], np.ndarray], views: Views) -> np.ndarray:
    blocks = (views[n : n + _SHAPES_AT_ONCE] for n in range(0, len(views), _SHAPES_AT_ONCE))
    return np.concatenate([function(block.astype(np.float32)) for block in blocks])
