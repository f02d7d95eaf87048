"""Naming shapes by the names of classes, and by a few labelled examples if there are any."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from geojax.encoders.siglip import Siglip
from geojax.encoders.upright import UPRIGHT_VIEWS
from geojax.errors import UsageError
from geojax.language.fits import Views, class_logits, rival_logits
from geojax.language.words import as_words, check_words
from geojax.learning.contract import Probabilities, Rows, Targets
from geojax.learning.scaling import unit_rows

MOST_EXAMPLES = 4096

_SOFTENING = 0.8  # of the logits, so that the probabilities are about as often right as they say
_EXAMPLE_WEIGHT, _SHARPNESS, _RIDGE = 14.0, 2.0, 0.3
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
        examples: Those of labelled shapes, with the number of each one's class. They correct what
            the names alone get wrong near them, by kernel ridge regression.
    """
    logits = class_logits(encoder, views, classes)
    if examples is not None and len(examples[1]):
        known, targets = examples
        errors = np.eye(len(classes))[targets] - softmax(
            _SOFTENING * class_logits(encoder, known, classes), axis=1
        )
        rows, anchors = pooled(views), pooled(known)
        centre = (
            anchors.mean(axis=0) if len(anchors) > 2 else np.vstack([rows, anchors]).mean(axis=0)
        )
        rows, anchors = unit_rows(rows - centre), unit_rows(anchors - centre)
        kernel, own = (np.exp(_SHARPNESS * (each @ anchors.T - 1)) for each in (rows, anchors))
        logits = logits + _EXAMPLE_WEIGHT * kernel @ np.linalg.solve(
            own + _RIDGE * np.eye(len(own)), errors
        )
    return softmax(_SOFTENING * logits, axis=1)


def novelty(encoder: Siglip, classes: Sequence[str], views: Views) -> Float[np.ndarray, " shapes"]:
    """Above 0 for the shapes with these `views` that fit other things far better than any class."""
    best = class_logits(encoder, views, classes).max(axis=1)
    return _UNFAMILIAR - (best - rival_logits(encoder, views).max(axis=1))


def pooled(views: Views) -> Rows:
    """One row for each shape with these `views`, in which the upright ones count most."""
    return unit_rows(
        views.mean(axis=1, dtype=np.float32)
        + views[:, :UPRIGHT_VIEWS].mean(axis=1, dtype=np.float32)
    )
