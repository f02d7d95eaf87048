"""Fitting templates to a specimen, as descriptors that workers compute and the cache keeps."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self, get_args

import numpy as np

from geojax._base.files import digest_of
from geojax.descriptors.contract import Arrays
from geojax.geometry.registration.closest import BoxTree
from geojax.geometry.registration.templates.fitting import (
    FitQuality,
    Side,
    Template,
    TemplateFit,
    fit_template,
    modes_of,
)
from geojax.geometry.registration.templates.samples import OrientedPoints, standard_pose
from geojax.geometry.registration.templates.transfer import (
    consensus,
    onto_surface,
    onto_tangent_planes,
    refine_landmarks,
)
from geojax.geometry.registration.transforms import Similarity
from geojax.mesh.records import Mesh, Points
from geojax.mesh.repair.options import RepairOptions

# A specimen is sampled, so its long edges need no dividing.
REPAIR = RepairOptions(refine=False)
# The version of the fit. It must rise whenever the results change, to renew the cache.
_VERSION = 1


class SampledSpecimen(NamedTuple):
    """A specimen's `samples` in its standard pose, and the transform `pose` that put them there."""

    samples: OrientedPoints
    pose: Similarity

    @classmethod
    def of(cls, mesh: Mesh) -> Self:
        """Sample a `mesh`."""
        samples = OrientedPoints.of(mesh)
        pose = standard_pose(mesh, samples.points)
        return cls(samples.moved(pose), pose)


class Registration(NamedTuple):
    """What is kept of the fit of a template to a specimen.

    Attributes:
        pose: The transform from the specimen's coordinates onto the template in its standard pose.
        quality: How well the deformed template fits.
        side: The specimen's side, compared with the template's.
        is_ambiguous: Whether another pose fits about as well.
    """

    pose: Similarity
    quality: FitQuality
    side: Side
    is_ambiguous: bool

    @classmethod
    def of_fit(cls, fit: TemplateFit, specimen: SampledSpecimen) -> Self:
        """Return what is kept of a `fit` to a `specimen`."""
        return cls(specimen.pose.then(fit.pose), fit.quality, fit.side, fit.is_ambiguous)

    @classmethod
    def of_row(cls, row: np.ndarray) -> Self:
        """Return the registration that `as_row` turned into this `row`."""
        *quality, side, is_ambiguous = row[12:].tolist()
        pose = Similarity(row[:9].reshape(3, 3), row[9:12])
        return cls(pose, FitQuality(*quality), get_args(Side)[int(side)], bool(is_ambiguous))

    def as_row(self) -> np.ndarray:
        """Return the registration as one row of numbers, for the cache."""
        figures = *self.quality, get_args(Side).index(self.side), self.is_ambiguous
        return np.concatenate([self.pose.linear.ravel(), self.pose.shift, figures])


class LandmarkedTemplate(NamedTuple):
    """A template with its landmarks.

    Attributes:
        template: Its samples, in its standard pose.
        points: Its landmarks in that pose. A missing one is NaN.
        is_on_surface: Whether each lies on the surface, and not in the air or inside.
    """

    template: Template
    points: Points
    is_on_surface: np.ndarray


@dataclass(frozen=True, eq=False)
class PlaceLandmarks:
    """The landmarks that some templates give a specimen, in the specimen's coordinates.

    Its arrays are the `registrations`, the `points`, the `spreads` of the templates' estimates, and
    the `gaps` from the points to the surface before they were put on it. Those two are shares of
    the radius. Templates that fit badly are left out, unless all do.

    Attributes:
        templates: The templates, which all have the same landmarks.
        mirror: Whether a specimen may be the mirror image of a template.
    """

    name: ClassVar[str] = "landmarks"
    repair_options: ClassVar[RepairOptions] = REPAIR

    templates: tuple[LandmarkedTemplate, ...]
    mirror: bool

    @property
    def version(self) -> str:
        """The version of the fit, with a digest of the templates."""
        parts = (
            p for t in self.templates for p in (t.template.digest.encode(), t.points.tobytes())
        )
        return f"{_VERSION}-{digest_of(parts)}"

    def __call__(self, mesh: Mesh) -> Arrays:
        specimen, registrations, estimates = SampledSpecimen.of(mesh), [], []
        for template, points, _ in self.templates:
            fit, known = (
                fit_template(template, specimen.samples, self.mirror),
                np.nan_to_num(points),
            )
            placed = modes_of(template).displace(known, fit.coefficients)
            placed = refine_landmarks(
                template.samples, known, placed, specimen.samples.moved(fit.pose)
            )
            estimates.append(np.where(np.isnan(points), np.nan, fit.pose.inverse()(placed)))
            registrations.append(Registration.of_fit(fit, specimen))
        points, spreads = consensus(np.array(estimates), [r.quality.is_good for r in registrations])
        points = specimen.pose.inverse()(points)
        is_on_surface = np.any([template.is_on_surface for template in self.templates], axis=0)
        offsets = BoxTree.of(mesh.vertices, mesh.faces).nearest(points)[0] * is_on_surface[:, None]
        return {
            "registrations": np.array([own.as_row() for own in registrations]),
            "points": points + offsets,
            "spreads": spreads,
            "gaps": specimen.pose.factor * np.linalg.norm(offsets, axis=1),
        }


@dataclass(frozen=True, eq=False)
class DensePoints:
    """The `points` of a specimen that correspond to a template's, and their `registration`.

    Attributes:
        template: The template.
        points: Its points, in its standard pose.
        mirror: Whether a specimen may be the mirror image of the template.
    """

    name: ClassVar[str] = "dense points"
    repair_options: ClassVar[RepairOptions] = REPAIR

    template: Template
    points: OrientedPoints
    mirror: bool

    @property
    def version(self) -> str:
        """The version of the fit, with a digest of the points."""
        return f"{_VERSION}-{digest_of([self.points.points.tobytes()])}"

    def __call__(self, mesh: Mesh) -> Arrays:
        specimen = SampledSpecimen.of(mesh)
        fit = fit_template(self.template, specimen.samples, self.mirror)
        moved = modes_of(self.template).displace(self.points.points, fit.coefficients)
        aligned = specimen.samples.moved(fit.pose)
        moved = onto_tangent_planes(self.points._replace(points=moved), aligned)
        registration = Registration.of_fit(fit, specimen)
        points = onto_surface(
            registration.pose.inverse()(moved), BoxTree.of(mesh.vertices, mesh.faces)
        )
        return {"points": points, "registration": registration.as_row()}
