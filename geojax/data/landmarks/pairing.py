"""Deciding which landmark of one file is which of another."""

from dataclasses import replace

import numpy as np
from scipy.spatial import procrustes

from geojax.data.landmarks.records import Landmarks

# The rows overrule the labels if their Procrustes disparity is under this share. Set by judgement.
_CLEARLY_BETTER = 0.25
# Fewer landmarks than this cannot show which of two orders is right.
_MIN_POINTS = 4


def in_order_of(reference: Landmarks, landmarks: Landmarks) -> tuple[Landmarks, str]:
    """Put some `landmarks` in the order of a `reference` that has as many.

    Files usually list them in one order, whatever their labels. If the labels that both have are in
    another order, those decide, in any letter case, and the other landmarks follow in their rows.
    But Slicer numbers points as they are placed and keeps the number when a row is moved, so the
    rows stand if they give a clearly better Procrustes fit.

    Returns:
        The landmarks, and what was decided if labels and rows disagree, or else empty text.
    """
    wanted, own = ([label.strip().casefold() for label in s.labels] for s in (reference, landmarks))
    shared = {label for label in own if own.count(label) == 1 == wanted.count(label)}
    if len(own) != len(wanted) or [x for x in own if x in shared] == [
        x for x in wanted if x in shared
    ]:
        return landmarks, ""
    spare = (row for row, label in enumerate(own) if label not in shared)
    rows = [own.index(label) if label in shared else next(spare) for label in wanted]
    by_label = replace(landmarks, points=landmarks.points[rows], labels=reference.labels)
    if _disparity(reference, landmarks) < _CLEARLY_BETTER * _disparity(reference, by_label):
        return (
            landmarks,
            "paired by row, which fits better, although the labels are in another order",
        )
    return by_label, "paired by label, since the labels are in another order"


def _disparity(first: Landmarks, second: Landmarks) -> float:
    """Return the Procrustes disparity of the landmarks that both have, or NaN if too few do."""
    both = [own.points[~(first.is_missing | second.is_missing)] for own in (first, second)]
    is_spread = len(both[0]) >= _MIN_POINTS and all(np.ptp(own, axis=0).any() for own in both)
    return procrustes(*both)[2] if is_spread else np.nan
