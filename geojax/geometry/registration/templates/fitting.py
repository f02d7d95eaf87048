"""Fitting a template to one specimen: its pose and side, the deformation, and how well it fits."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple, Self

import numpy as np

from geojax._base.files import digest_of
from geojax.geometry.registration.templates.displacement import (
    FINE,
    ROUGH,
    Coefficients,
    Modes,
    Schedule,
    fit_displacement,
)
from geojax.geometry.registration.templates.poses import likely_poses
from geojax.geometry.registration.templates.samples import OrientedPoints, PointSearch
from geojax.geometry.registration.transforms import Similarity

# Whether a specimen is of the template's side, of the other, or fits both about equally well.
Side = Literal["same", "mirrored", "symmetric"]

# These were chosen on the mouse skulls that are meant for tuning, and on generated specimens.
_DEFORMATION_WEIGHT = 0.3  # the weight of the deformation in the cost of a pose, beside the misfit
_SIDE_RATIO = 1.4  # one side is clearly better if the other costs this many times as much
_SIDE_MARGIN = 0.004  # and also this much more, which a bilateral shape's own asymmetry does not
_AMBIGUOUS_RATIO = 1.1  # a pose is ambiguous if another costs less than this many times as much
_NEAR = 0.03  # a point is matched if it is this near to the other surface's tangent plane
_IN_REACH = 0.1  # and this near to a point there, with normals counted
_MAX_UNMATCHED = 0.15  # a specimen fits if no more of either surface is unmatched
_MAX_DEFORMATION = 0.15  # and if the template's points move no farther, as a root mean square


@dataclass(frozen=True)
class Template:
    """The `samples` of a template in its standard pose, which their `digest` identifies."""

    digest: str
    samples: OrientedPoints = field(compare=False, repr=False)

    @classmethod
    def of(cls, samples: OrientedPoints) -> Self:
        """Return the template with these `samples`."""
        return cls(digest_of(array.tobytes() for array in samples), samples)


class FitQuality(NamedTuple):
    """How well a template fits a specimen. Lengths are shares of the radius of gyration.

    Attributes:
        misfit: The mean distance between the two surfaces, after the deformation.
        unmatched: The share of one of the surfaces that is not near the other, whichever is more.
        deformation: The root mean square distance by which the template's points were moved.
    """

    misfit: float
    unmatched: float
    deformation: float

    @property
    def fault(self) -> str:
        """Why the two are too unlike for their points to correspond, or else empty text."""
        if self.unmatched > _MAX_UNMATCHED:
            return f"{100 * self.unmatched:.0f} % of a surface has no counterpart"
        if self.deformation > _MAX_DEFORMATION:
            return f"the template must be deformed by {100 * self.deformation:.0f} % of its radius"
        return ""

    @property
    def is_good(self) -> bool:
        """Whether there is no `fault`."""
        return not self.fault

    @property
    def cost(self) -> float:
        """The number by which poses are compared."""
        return self.misfit + _DEFORMATION_WEIGHT * self.deformation


class TemplateFit(NamedTuple):
    """A template that has been fitted to a specimen.

    Attributes:
        pose: The transform from the specimen's standard pose onto the template.
        coefficients: Those of the field that then deforms the template onto the specimen.
        quality: How well that fits.
        side: The specimen's side. The pose has a reflection only if it is `"mirrored"`.
        is_ambiguous: Whether another pose of that side fits about as well.
    """

    pose: Similarity
    coefficients: Coefficients
    quality: FitQuality
    side: Side
    is_ambiguous: bool


@lru_cache(maxsize=16)  # a worker fits the same few templates to one specimen after another
def modes_of(template: Template) -> Modes:
    """Return the modes in which a `template` deforms."""
    return Modes.of(template.samples.points)


def fit_template(template: Template, specimen: OrientedPoints, mirror: bool) -> TemplateFit:
    """Fit a `template` to the samples of a `specimen`, which are in their standard pose.

    Each likely pose is judged after a rough deformation. If `mirror` allows it, the specimen is
    reflected where that fits clearly better. A bilateral shape such as a skull fits either way, and
    is never reflected, since that would exchange its left and right landmarks.
    """
    sides = []
    for is_reflected in (False, True)[: 1 + mirror]:
        poses = likely_poses(template.samples, specimen, is_reflected)
        costs = [_deform(template, specimen.moved(pose), ROUGH)[1].cost for pose in poses]
        sides.append(sorted(zip(costs, poses, strict=True), key=lambda pair: pair[0]))
    side = _side_of(sides[0][0][0], sides[1][0][0]) if mirror else "same"
    (cost, pose), *rivals = sides[side == "mirrored"]
    is_ambiguous = any(other < _AMBIGUOUS_RATIO * cost for other, _ in rivals)
    return TemplateFit(pose, *_deform(template, specimen.moved(pose), FINE), side, is_ambiguous)


def _side_of(direct: float, reflected: float) -> Side:
    """Return a specimen's side, from the costs of its best `direct` and `reflected` poses."""
    low, high = sorted((direct, reflected))
    if high < max(_SIDE_RATIO * low, low + _SIDE_MARGIN):
        return "symmetric"
    return "same" if direct < reflected else "mirrored"


def _deform(
    template: Template, aligned: OrientedPoints, schedule: Schedule
) -> tuple[Coefficients, FitQuality]:
    """Deform a `template` onto an `aligned` specimen, and measure how well it then fits."""
    modes, search = modes_of(template), PointSearch(aligned.select(slice(5 * schedule.points)))
    coefficients = fit_displacement(template.samples, modes, search, schedule)
    own = template.samples.select(slice(FINE.points))
    steps = modes.at_samples[:, : len(coefficients)] @ coefficients
    moved, misfits, unmatched = own._replace(points=own.points + steps), [], []
    for queries, targets in ((moved, search), (aligned, PointSearch(moved))):
        queries = queries.select(slice(schedule.points))
        distances, rows = targets.nearest(queries)
        partners = targets.samples.select(rows)
        gaps = np.abs(np.vecdot(partners.points - queries.points, partners.normals))
        gaps = np.maximum(gaps, distances - (_IN_REACH - _NEAR))
        misfits.append(gaps.mean())
        unmatched.append(np.mean(gaps > _NEAR))
    deformation = np.sqrt(np.vecdot(steps, steps).mean())
    return coefficients, FitQuality(*map(float, (np.mean(misfits), max(unmatched), deformation)))
