"""How well words and pictures fit shapes, by the best of each shape's views.

A fit is a logit: the network's cosine times its temperature.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float
from scipy.special import logsumexp, softmax

from geojax.encoders.references import Rows, name_rows, plain_view, things
from geojax.encoders.siglip import Siglip
from geojax.encoders.upright import UPRIGHT_VIEWS
from geojax.language.words import as_words

TEMPERATURE = 100.0

_PLAIN_WEIGHT = 0.6
_RIVAL_WEIGHT = 0.7  # how much it counts against a view that other things fit it too
_SHAPES_AT_ONCE = 2048

Views = Float[np.ndarray, "_shapes _views _width"]
PerView = Float[np.ndarray, "_shapes _views"]
PerShape = Float[np.ndarray, " _shapes"]


def class_logits(
    encoder: Siglip, views: Views, classes: Sequence[str]
) -> Float[np.ndarray, "shapes classes"]:
    """The fit of the name of each of the `classes` with the shapes that have these `views`."""
    rows = name_rows(encoder, list(map(as_words, classes)))
    return _in_blocks(lambda block: _logits(encoder, block, rows).max(axis=1), views)


def rival_logits(encoder: Siglip, views: Views) -> PerView:
    """For each of the `views`: how well things at large fit it, as the log of a sum of odds."""
    return _in_blocks(
        lambda block: logsumexp(_logits(encoder, block, things(encoder)), axis=2), views
    )


def text_fits(
    encoder: Siglip, views: Views, rivals: PerView, row: np.ndarray
) -> tuple[PerShape, PerShape]:
    """How well the text with this `row` fits shapes with these `views` and their `rivals`.

    Returns:
        What the shapes are ranked by, and the log of the text's odds against all other things.
    """
    logits = _in_blocks(lambda block: _logits(encoder, block, row[None])[..., 0], views)
    ranked = (logits - _RIVAL_WEIGHT * rivals).max(axis=1) - (1 - _RIVAL_WEIGHT) * np.median(
        rivals[:, :UPRIGHT_VIEWS]
    )
    return ranked, (logits - rivals).max(axis=1)


def picture_as_text(encoder: Siglip, row: np.ndarray) -> np.ndarray:
    """The names of things, mixed by how well each fits the picture with this `row`.

    A sketch of a dog is far from any view of a dog, but both are near the word.
    """
    names = things(encoder)
    mixed = softmax(TEMPERATURE * names @ row) @ names
    return mixed / np.linalg.norm(mixed)


def picture_fits(views: Views, row: np.ndarray) -> PerShape:
    """How much more than most each shape with these `views` looks like a picture's `row`."""
    centre = views[:: 1 + len(views) // _SHAPES_AT_ONCE].astype(np.float32).mean(axis=(0, 1))

    def cosines(block: Views) -> PerShape:
        centred = block - centre
        return (centred @ (row - centre) / np.linalg.norm(centred, axis=2).clip(min=1e-6)).max(
            axis=1
        )

    return _in_blocks(cosines, views)


def best_name(encoder: Siglip, views: Float[np.ndarray, "views width"]) -> int:
    """The place among the things of the name that best fits a shape with these `views`."""
    return int(
        _logits(encoder, views[None, :UPRIGHT_VIEWS], things(encoder))[0].mean(axis=0).argmax()
    )


def _logits(encoder: Siglip, views: Views, rows: Rows) -> Float[np.ndarray, "shapes views rows"]:
    products = (views.reshape(-1, views.shape[2]).astype(np.float32) @ rows.T).reshape(
        *views.shape[:2], -1
    )
    return TEMPERATURE * (products - _PLAIN_WEIGHT * rows @ plain_view(encoder))


def _in_blocks(function: Callable[[Views], np.ndarray], views: Views) -> np.ndarray:
    starts = range(0, len(views), _SHAPES_AT_ONCE)
    return np.concatenate(
        [function(views[n : n + _SHAPES_AT_ONCE].astype(np.float32)) for n in starts]
    )
