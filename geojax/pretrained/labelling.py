"""Zero-shot and few-shot classification of shapes, from the names of their classes."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from geojax._base.errors import UsageError
from geojax.learning.contract import Probabilities, Rows, Targets
from geojax.learning.neighbours.candidates import nearest_others
from geojax.learning.scaling import unit_rows
from geojax.learning.views import WhitenedViews
from geojax.pretrained import zero_shot
from geojax.pretrained.siglip import Siglip
from geojax.pretrained.upright import UPRIGHT_VIEWS
from geojax.pretrained.words import check_words, split_into_words
from geojax.pretrained.zero_shot import Views
from geojax.training.run import Run

# The most labelled examples that are used, since the regression solves a dense system of that size.
MAX_EXAMPLES = 4096

# The transform that pools a shape's views into one row.
_POOLING = WhitenedViews()

# The numbers below were chosen on every other shape of the everyday objects, and on some of
# ModelNet10's training shapes.

# The weight of the regression on labelled examples, beside the logits of the names.
_EXAMPLE_WEIGHT = 12.0
# The inverse temperature of that regression's kernel, which is exponential in the cosine.
_INVERSE_TEMPERATURE = 2.0
# That regression's ridge penalty.
_RIDGE = 0.1
# The number of neighbours whose probabilities are averaged with a shape's own.
_NEIGHBOURS = 8
# The weight of a neighbour that is identical to the shape.
_NEIGHBOUR_WEIGHT = 0.4
# The fewest shapes for which neighbours count. Among fewer, one is too often of another class.
_MIN_SHAPES = 100
# A shape is unfamiliar if its best class has lower log odds against the background vocabulary.
_MIN_LOG_ODDS = -4.0


def check_classes(classes: Sequence[str]) -> None:
    """Raise a `UsageError` if the `classes` are fewer than two, or two read as the same words."""
    if len(classes) < 2:
        raise UsageError("give two classes or more, as in --classes chair,table,lamp")
    by_words: dict[str, str] = {}
    for name in classes:
        check_words(name)
        if (words := split_into_words(name)) in by_words:
            raise UsageError(f"the classes {by_words[words]!r} and {name!r} are the same words")
        by_words[words] = name


def name_probabilities(
    encoder: Siglip,
    classes: Sequence[str],
    views: Views,
    examples: tuple[Views, Targets] | None = None,
) -> Probabilities:
    """Return the probability of each class for each shape, from the classes' names.

    In a large collection, each shape's probabilities are averaged with those of its neighbours.

    Args:
        encoder: The network that embedded the views.
        classes: The names of the classes.
        views: The embeddings of each shape's views.
        examples: The views of some labelled shapes, and the index of each one's class. Kernel ridge
            regression on them is added to the names' logits.
    """
    known, targets = examples or (views[:0], np.empty(0, int))
    logits = zero_shot.centred_logits(encoder, views, classes).astype(float)
    is_few = len(views) < _MIN_SHAPES
    if is_few and not len(known):
        return softmax(logits, axis=1)
    all_views = np.concatenate([known, views])
    # The examples alone are too few to fit a whitening, so the unlabelled shapes are used too.
    rows = _POOLING.transform(_POOLING.fit(all_views, None, Run(0)), all_views)
    if len(known):
        logits += _EXAMPLE_WEIGHT * _regress(rows, np.eye(len(classes))[targets])
    probabilities = softmax(logits, axis=1)
    if is_few:
        return probabilities
    nearest, distances = nearest_others(rows[len(known) :], _NEIGHBOURS, None)
    return zero_shot.with_neighbours(probabilities, nearest, distances, _NEIGHBOUR_WEIGHT)


def novelty(encoder: Siglip, classes: Sequence[str], views: Views) -> Float[np.ndarray, " shapes"]:
    """Return a score for each shape, which is positive if it seems to be of none of the `classes`.

    Such a shape matches the background vocabulary far better than it matches any class.
    """
    best = zero_shot.class_logits(encoder, views, classes).max(axis=1)
    return _MIN_LOG_ODDS - (
        best - zero_shot.pool_scores(zero_shot.background_logits(encoder, views))
    )


def pooled(views: Views) -> Rows:
    """Pool each shape's `views` into one row of length 1, in which the upright views count most."""
    upright = views[:, :UPRIGHT_VIEWS].mean(axis=1, dtype=np.float32)
    return unit_rows(views.mean(axis=1, dtype=np.float32) + upright)


def _regress(rows: Rows, one_hot: np.ndarray) -> np.ndarray:
    """Fit kernel ridge regression from the first `rows` to `one_hot`, and predict the rest."""
    # The kernel is 0 for unrelated shapes, so a class without examples is at no disadvantage.
    similarities = _INVERSE_TEMPERATURE * rows @ rows[: len(one_hot)].T
    gram, cross = np.vsplit(np.expm1(similarities) / np.expm1(_INVERSE_TEMPERATURE), [len(one_hot)])
    return cross @ np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), one_hot)
