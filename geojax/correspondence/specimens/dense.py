"""Dense correspondence across a collection: choosing its template, and fitting that to all."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

from geojax._base.processes.workers import Jobs
from geojax.correspondence.specimens.registration import (
    REPAIR,
    DensePoints,
    Registration,
    SampledSpecimen,
)
from geojax.data.extraction.extract import extract
from geojax.data.extraction.sources import digest_if_readable, read_source, source_of
from geojax.data.records import Collection
from geojax.descriptors.contract import Arrays
from geojax.geometry.registration.templates.displacement import FINE, spread_rows
from geojax.geometry.registration.templates.fitting import Template
from geojax.mesh.loading import Loading, Shape, errors_name_shape
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions

# These were set by judgement, and checked on the mouse skulls that are meant for tuning, on
# generated specimens and on SHREC 2007.
POINTS = 2000  # the number of points that correspond on every specimen
MIN_FITTING_SHARE = 0.8  # a collection fits a template if this share of its specimens does
_CANDIDATES = 32  # the number of specimens among which the template is sought
_PROBES = 8  # the number of specimens on which a template is tried before all are fitted
_TRIES = 3  # the most templates that are tried
_TYPICAL_SHARE = 0.75  # they come from this share of the candidates, the most typical
_HOPELESS_SHARE = 0.5  # no other template is tried if a smaller share of the probes fits the first
_DISTRIBUTION_POINTS = 1500  # the number of points whose distances describe a candidate
_QUANTILES = np.linspace(0.02, 0.98, 25)  # the quantiles of those distances that are compared
# Where another pose fits as well, a larger deformation than this may join unrelated parts. With a
# smaller one the specimen is simply symmetric, and either pose will do.
_MAX_AMBIGUOUS_DEFORMATION = 0.06


@dataclass(frozen=True)
class DistanceQuantiles:
    """The `quantiles` of the distances between a shape's points at radius 1 (Osada et al. 2002)."""

    name: ClassVar[str] = "distance quantiles"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = REPAIR

    def __call__(self, mesh: Mesh) -> Arrays:
        points = SampledSpecimen.of(mesh).samples.points[:_DISTRIBUTION_POINTS]
        return {"quantiles": np.quantile(pdist(points), _QUANTILES)}


class DenseTemplate(NamedTuple):
    """A template for dense correspondence.

    Attributes:
        name: Its path.
        mesh: Its surface, in its standard pose.
        descriptor: What finds its points on a specimen.
    """

    name: str
    mesh: Mesh
    descriptor: DensePoints

    @classmethod
    def of(cls, shape: Shape, name: str, loading: Loading, mirror: bool) -> "DenseTemplate":
        """Read a `shape`, and spread points evenly over it."""
        with errors_name_shape(shape):
            stored = read_source(source_of(shape))[1]
            mesh = loading.repairer(stored)(loading.completed(REPAIR)).mesh
        samples, pose = SampledSpecimen.of(mesh)
        points = samples.select(spread_rows(samples.points[: 2 * FINE.points], POINTS))
        descriptor = DensePoints(Template.of(samples), points, mirror)
        return cls(name, Mesh(pose(mesh.vertices), mesh.faces), descriptor)


def corresponds(registration: Registration) -> bool:
    """Return whether the points that a `registration` gives are the same places on both shapes."""
    is_strained = registration.quality.deformation > _MAX_AMBIGUOUS_DEFORMATION
    return registration.quality.is_good and not (registration.is_ambiguous and is_strained)


def choose_template(
    collection: Collection, loading: Loading, mirror: bool, jobs: Jobs
) -> tuple[DenseTemplate | None, list[bool]]:
    """Choose the specimen of a `collection` that the others fit best.

    The first try is the most typical of a sample, by its distribution of distances. If some others
    do not fit it, or fit it in several poses, ones unlike it are tried: a feature that only some
    specimens have can fix the pose. The sample is chosen by content, so names do not matter.

    Returns:
        The template, or None if no shape can be read, and whether each specimen that it was tried
        on `corresponds` to it.
    """
    row_of = {digest_if_readable(m.shape): row for row, m in enumerate(collection.members)}
    rows = [row_of[digest] for digest in sorted(filter(None, row_of))[:_CANDIDATES]]
    found = extract(collection.select(rows), [DistanceQuantiles()], loading, jobs, quiet=True)
    if not (rows := [rows[index] for index in found.indices]):
        return None, []
    quantiles = np.array([arrays["quantiles"] for arrays in found.descriptors])
    ranked = np.argsort(np.median(cdist(quantiles, quantiles), axis=1), kind="stable")

    typical, tried = ranked[: int(np.ceil(_TYPICAL_SHARE * len(ranked)))], []
    for rank in typical[spread_rows(quantiles[typical], _TRIES)]:
        row = rows[rank]
        template = DenseTemplate.of(
            collection.members[row].shape, collection.names[row], loading, mirror
        )
        probes = collection.select([other for other in rows if other != row][:_PROBES])
        fitted = extract(probes, [template.descriptor], loading, jobs, quiet=True).descriptors
        registrations = [Registration.of_row(arrays["registration"]) for arrays in fitted]
        fits = list(map(corresponds, registrations))
        faults = fits.count(False), sum(own.is_ambiguous for own in registrations)
        tried.append((faults, template, fits))
        if not any(faults) or sum(tried[0][2]) < _HOPELESS_SHARE * len(fits):
            break
    return min(tried, key=lambda attempt: attempt[0])[1:]
