"""Naming shapes by the names of classes, and by a few labelled examples if there are any."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from geojax._base.errors import UsageError
from geojax.learning.contract import Probabilities, Rows, Targets
from geojax.learning.neighbours.candidates import nearest_others
from geojax.learning.scaling import unit_rows
from geojax.learning.views import WhitenedViews
from geojax.pretrained.fits import (
    Views,
    class_logits,
    contrasted_logits,
    over_views,
    rival_logits,
    with_neighbours,
)
from geojax.pretrained.siglip import Siglip
from geojax.pretrained.upright import UPRIGHT_VIEWS
from geojax.pretrained.words import as_words, check_words
from geojax.training.run import Run

MOST_EXAMPLES = 4096

_POOLING = WhitenedViews()
_EXAMPLE_WEIGHT, _SHARPNESS, _RIDGE = 12.0, 2.0, 0.1
_NEIGHBOURS, _NEIGHBOUR_WEIGHT = 8, 0.4
_FEWEST_SHAPES = 100  # among fewer, a neighbour is too often of another kind
_UNFAMILIAR = -4.0  # the log of the best class's odds against all other things


def check_classes(classes: Sequence[str]) -> None:
    """Refuse `classes` that are too few, or that cannot be told apart by their words."""
    if len(classes) < 2:
        raise UsageError("give two classes or more, as in --classes chair,table,lamp")
    said: dict[str, str] = {}
    for name in classes:
        check_words(name)
        if (words := as_words(name)) in said:
            raise UsageError(f"the classes {said[words]!r} and {name!r} are the same words")
        said[words] = name


def name_probabilities(
    encoder: Siglip,
    classes: Sequence[str],
    views: Views,
    examples: tuple[Views, Targets] | None = None,
) -> Probabilities:
    """How probable each class is for each shape.

    Args:
        encoder: The network.
        classes: Their names.
        views: The features of the shapes' views.
        examples: Those of labelled shapes, with the number of each one's class. Kernel ridge
            regression on them is added to the names' logits.
    """
    known, targets = examples or (views[:0], np.empty(0, int))
    logits = contrasted_logits(encoder, views, classes).astype(float)
    is_few = len(views) < _FEWEST_SHAPES
    if is_few and not len(known):
        return softmax(logits, axis=1)
    every = np.concatenate([known, views])
    # A few examples are too few to whiten by, so the shapes to be named help, without labels.
    rows = _POOLING.transform(_POOLING.fit(every, None, Run(0)), every)
    if len(known):
        # It is 0 for unrelated shapes, so a class without examples is not held back.
        kernel = np.expm1(_SHARPNESS * rows @ rows[: len(known)].T) / np.expm1(_SHARPNESS)
        own, others = np.vsplit(kernel, [len(known)])
        weights = np.linalg.solve(own + _RIDGE * np.eye(len(own)), np.eye(len(classes))[targets])
        logits += _EXAMPLE_WEIGHT * others @ weights
    chances = softmax(logits, axis=1)
    if is_few:
        return chances
    nearest, distances = nearest_others(rows[len(known) :], _NEIGHBOURS, None)
    return with_neighbours(chances, nearest, distances, _NEIGHBOUR_WEIGHT)


def novelty(encoder: Siglip, classes: Sequence[str], views: Views) -> Float[np.ndarray, " shapes"]:
    """Above 0 for the shapes with these `views` that fit other things far better than any class."""
    best = class_logits(encoder, views, classes).max(axis=1)
    return _UNFAMILIAR - (best - over_views(rival_logits(encoder, views)))


def pooled(views: Views) -> Rows:
    """One row for each shape with these `views`, in which the upright ones count most."""
    return unit_rows(
        views.mean(axis=1, dtype=np.float32)
        + views[:, :UPRIGHT_VIEWS].mean(axis=1, dtype=np.float32)
    )
