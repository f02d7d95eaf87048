"""Testing one fit of two surfaces against what their rounding and their sag explain."""

from typing import NamedTuple

import numpy as np

from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.deviation import Deviation, knots_agree, measure_deviation
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.transforms import Similarity

# These were set by judgement while the test for duplicates was developed.
_MIN_INLIER_SHARE = 0.9  # surfaces are near if this share of each is within the inlier distance
QUICK_POINTS = 256  # the area samples, and the face centres, on which a fit is tested first
_FIRST_POINTS = 32  # the same for a symmetry, which most surfaces lack by far


class Trial(NamedTuple):
    """A tested `fit`, with the deviations of the moved surface and then of the fixed one."""

    fit: Similarity
    sides: tuple[Deviation, Deviation]
    same: bool

    @property
    def largest(self) -> float:
        """The largest distance that was measured, on either side."""
        return max(float(side.distances.max()) for side in self.sides)

    @property
    def has_unexplained(self) -> bool:
        """Whether any tested point differs by more than rounding and tessellation explain."""
        return any(side.unexplained.any() for side in self.sides)

    @property
    def area_distances(self) -> list[Lengths]:
        """The distances of each surface's first area samples, which every test measures."""
        return [side.distances[:QUICK_POINTS] for side in self.sides]

    def is_near(self, distance: float, slack: float = 0.0) -> bool:
        """Return whether most of both surfaces, less a share `slack`, is within a `distance`."""
        share = _MIN_INLIER_SHARE - slack
        return all(np.mean(own <= distance) >= share for own in self.area_distances)


def measure_trial(
    fixed: Surface, moved: Surface, fit: Similarity, tolerance: float, count: int | None = None
) -> Trial:
    """Measure the distances from each surface to the other under a `fit`, and give no verdict.

    With a `count`, only a sample of points is measured.
    """
    there = measure_deviation(moved, fixed, fit, tolerance, count)
    back = measure_deviation(fixed, moved, fit.inverse(), tolerance, count)
    return Trial(fit, (there, back), False)


def full_trial(
    fixed: Surface, moved: Surface, fit: Similarity, tolerance: float, stop_early: bool = True
) -> Trial:
    """Decide whether two surfaces coincide under a `fit`, at every vertex, face and facet corner.

    With `stop_early` a sample is tested first, and its trial is returned if it already differs.
    """
    for count in (QUICK_POINTS, None) if stop_early else (None,):
        if (trial := measure_trial(fixed, moved, fit, tolerance, count)).has_unexplained:
            return trial
    ways = (moved, fixed, fit, tolerance), (fixed, moved, fit.inverse(), tolerance)
    is_exact = trial.largest <= fixed.rounding + moved.rounding
    return trial._replace(same=is_exact or all(knots_agree(*way) for way in ways))


def maps_onto_itself(surface: Surface, motion: Similarity) -> bool:
    """Return whether a `motion` leaves a `surface` the same, by one half of `full_trial`'s test."""
    return not any(
        measure_deviation(surface, surface, motion, 1.0, count).unexplained.any()
        for count in (_FIRST_POINTS, None)
    ) and knots_agree(surface, surface, motion, 1.0)
