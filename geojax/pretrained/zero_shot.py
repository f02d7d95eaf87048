"""Zero-shot scores: how well a text or a picture matches shapes, by SigLIP embeddings of views.

A score is a logit, which is a cosine times the inverse temperature. The `views` of a shape are the
embeddings that `UprightViews` gives, and a `row` is the embedding of one text or picture.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.special import logsumexp, softmax

from geojax.learning.scaling import unit_rows
from geojax.pretrained.references import (
    Row,
    Rows,
    background_embeddings,
    generic_view_embedding,
    name_rows,
)
from geojax.pretrained.siglip import Siglip
from geojax.pretrained.upright import UPRIGHT_VIEWS
from geojax.pretrained.words import split_into_words

# The number of shapes that are converted to float32 at a time, which bounds the memory.
_BLOCK_SIZE = 1024

# The numbers below were chosen on every other shape of the everyday objects, and on some of
# ModelNet10's training shapes.

# The inverse temperature, which turns a cosine into a logit.
_INVERSE_TEMPERATURE = 100.0
# The share of a text's similarity to meaningless grey shapes that is subtracted from its scores.
_GENERIC_VIEW_WEIGHT = 0.7
# The share of a view's background logit that is subtracted when shapes are ranked for a text.
_BACKGROUND_WEIGHT = 0.6
# The share of the background vocabulary's mean embedding that is subtracted from a class's name.
_CENTRING_WEIGHT = 0.75
# The length to which a name's embedding is scaled after that.
_CENTRED_LENGTH = 0.6
# Logits are divided by this before two sets of names are compared. It was chosen on photos.
_OVERLAP_TEMPERATURE = 2.0

Views = Float[np.ndarray, "_shapes _views _width"]
PerView = Float[np.ndarray, "_shapes _views"]
PerShape = Float[np.ndarray, " _shapes"]
PerText = Float[np.ndarray, "_shapes _texts"]


def class_logits(encoder: Siglip, views: Views, classes: Sequence[str]) -> PerText:
    """Return the logit of each shape for the name of each of the `classes`."""
    return shape_logits(encoder, views, name_rows(encoder, list(map(split_into_words, classes))))


def centred_logits(encoder: Siglip, views: Views, classes: Sequence[str]) -> PerText:
    """Return logits for choosing among the `classes`, from centred embeddings of their names.

    Most of what all names have in common is removed, so that what sets a name apart decides.
    """
    rows = name_rows(encoder, list(map(split_into_words, classes)))
    rows = _CENTRED_LENGTH * unit_rows(
        rows - _CENTRING_WEIGHT * background_embeddings(encoder).mean(axis=0)
    )
    return shape_logits(encoder, views, rows)


def shape_logits(encoder: Siglip, views: Views, rows: Rows) -> PerText:
    """Return the logit of each shape for each text embedding in `rows`, pooled over its views."""
    return _map_blocks(lambda block: pool_scores(_view_logits(encoder, block, rows)), views)


def background_logits(encoder: Siglip, views: Views) -> PerView:
    """Return each view's background logit: the log-sum-exp over the background vocabulary.

    It measures how well the view matches common objects in general.
    """
    vocabulary = background_embeddings(encoder)
    return _map_blocks(lambda block: logsumexp(_view_logits(encoder, block, vocabulary), 2), views)


def text_scores(
    encoder: Siglip, views: Views, background: PerView, row: Row
) -> tuple[PerShape, PerShape]:
    """Score each shape against the text whose embedding is `row`.

    The `background` holds the views' background logits. A view that matches other objects well
    counts for less.

    Returns:
        The scores to rank the shapes by, and the log odds of the text against the background
        vocabulary.
    """
    logits = _map_blocks(lambda block: _view_logits(encoder, block, row[None])[..., 0], views)
    # A constant stands for the rest of the background, so that both results have one scale.
    rest = (1 - _BACKGROUND_WEIGHT) * np.median(background[:, :UPRIGHT_VIEWS])
    ranked = pool_scores(logits - _BACKGROUND_WEIGHT * background) - rest
    return ranked, pool_scores(logits - background)


def kind_of(encoder: Siglip, row: Row) -> Row:
    """Return the text embedding of a picture's or a text's kind, by mixing the names that match it.

    The names are those of the background vocabulary, weighted by a softmax. A sketch of a dog is
    far from any view of a dog in the embedding space, but both are near the word.
    """
    names = background_embeddings(encoder)
    mixed = softmax(_INVERSE_TEMPERATURE * names @ row) @ names
    return mixed / np.linalg.norm(mixed)


def name_overlap(encoder: Siglip, views: Float[np.ndarray, "views width"], row: Row) -> float:
    """Return how far the same names match a picture's `row` and one shape's `views`, from 0 to 1.

    It is the Bhattacharyya coefficient of their two distributions over the background vocabulary.
    Unlike a cosine, it hardly falls for a photo's colours and clutter.
    """
    names = background_embeddings(encoder)
    logits = _INVERSE_TEMPERATURE * names @ row, shape_logits(encoder, views[None], names)[0]
    return float(np.sqrt(softmax(np.divide(logits, _OVERLAP_TEMPERATURE), axis=1).prod(0)).sum())


def picture_scores(views: Views, row: Row) -> PerShape:
    """Score each shape by the cosine of its views with a picture's embedding.

    The collection's mean view is subtracted from both first.
    """
    centre = views[:: 1 + len(views) // _BLOCK_SIZE].mean(axis=(0, 1), dtype=np.float32)

    def cosines(block: Views) -> PerView:
        centred = block - centre
        return centred @ (row - centre) / np.linalg.norm(centred, axis=2).clip(min=1e-6)

    return pool_scores(_map_blocks(cosines, views))


def best_name(encoder: Siglip, views: Float[np.ndarray, "views width"]) -> int:
    """Return the index in the background vocabulary of the best name for one shape's `views`."""
    return int(shape_logits(encoder, views[None], background_embeddings(encoder)).argmax())


def pool_scores(scores: Float[np.ndarray, "n views *rest"]) -> Float[np.ndarray, "n *rest"]:
    """Pool the `scores` over each shape's views, as the average of two scores.

    One is the best view's score, and the other is the mean score of the upright views.
    """
    return (scores.max(axis=1) + scores[:, :UPRIGHT_VIEWS].mean(axis=1)) / 2


def with_neighbours(
    values: Float[np.ndarray, "shapes *rest"],
    nearest: Int[np.ndarray, "shapes neighbours"],
    distances: Float[np.ndarray, "shapes neighbours"],
    weight: float,
) -> Float[np.ndarray, "shapes *rest"]:
    """Average each shape's `values` with those of its `nearest` neighbours, to reduce noise.

    The shape itself has a weight of 1. A neighbour has `weight` times its squared cosine, which
    follows from the Euclidean `distances` between rows of length 1.
    """
    weights = weight * (1 - distances**2 / 2).clip(min=0) ** 2
    weights = weights.reshape(weights.shape + (1,) * (values.ndim - 1))
    return (values + (weights * values[nearest]).sum(axis=1)) / (1 + weights.sum(axis=1))


def _view_logits(
    encoder: Siglip, views: Views, rows: Rows
) -> Float[np.ndarray, "shapes views rows"]:
    """Return the logit of each view for each text embedding in `rows`.

    Some texts match any grey model. To correct for that, part of each text's cosine with the mean
    view of random shapes is subtracted.
    """
    products = views.reshape(-1, views.shape[2]) @ rows.T
    products -= _GENERIC_VIEW_WEIGHT * rows @ generic_view_embedding(encoder)
    return _INVERSE_TEMPERATURE * products.reshape(*views.shape[:2], -1)


def _map_blocks(function: Callable[[Views], np.ndarray], views: Views) -> np.ndarray:
    """Apply `function` to the `views` in float32 blocks of shapes, and concatenate the results."""
    blocks = (views[n : n + _BLOCK_SIZE] for n in range(0, len(views), _BLOCK_SIZE))
    return np.concatenate([function(block.astype(np.float32)) for block in blocks])
