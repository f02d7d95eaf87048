"""Explaining a class by occlusion (Zeiler and Fergus 2014), with regions of the surface.

Each region is taken away in turn, and the model is asked again. That needs no gradient, so it works
for every method, and it measures what a finite change does and not an infinitesimal one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import expit

from geojax._base.errors import ShapeError, UsageError, abbreviate
from geojax._base.processes.workers import Jobs
from geojax.data.collection import Shapes, gather
from geojax.data.extraction.sources import Source, source_of
from geojax.data.records import Failure, log_failures
from geojax.geometry.barycentric import locate
from geojax.geometry.regions import covering_regions, region_smoother
from geojax.mesh.records import Mesh, Points
from geojax.mesh.repair.options import RepairOptions
from geojax.mesh.repair.pipeline import resample
from geojax.methods.models.explanations import Explanation, Explanations
from geojax.methods.models.face_transfer import read_unchanged
from geojax.methods.models.inputs import feature_table
from geojax.methods.models.model import Model

# These were set by judgement, and checked on generated shapes with a bump.

# The number of faces to which a shape is resampled, which bounds the cost of each occlusion.
_FACES = 5000
# The number of regions that cover each point on average. More give a smoother and blurrier map.
_OVERLAP = 4
# The thresholds that are tried for marking a vertex, as shares of the greatest support.
_MARKING_LEVELS = (0.5, 0.35, 0.2, 0.05)
# The marked area is the smallest whose removal leaves this share of the probability, or else the
# one that leaves least.
_ENOUGH_LEFT = 0.5
# The largest share of the area that is marked.
_MAX_MARKED_SHARE = 0.2
# Nothing is marked unless some support reaches this. It changes the odds by about a tenth.
_MIN_SUPPORT = 0.1

PerVertex = Float[np.ndarray, " _vertices"]


class _Answer(NamedTuple):
    """What the model says of one whole shape. These are the first fields of an `Explanation`."""

    path: str
    label: str
    probability: float
    unfamiliar: bool


def explain_shapes(
    model: Model, shapes: Shapes, label: str | None, regions: int, jobs: Jobs
) -> Explanations:
    """Explain a `model`'s class for each of the `shapes`, as `geojax.explain` describes."""
    _check_request(model, label, regions)
    collection = gather(shapes)
    found = model.inputs_of(collection, jobs)
    predicted, explained, sources, failures = model.classify(found), [], [], []
    for row, (index, digest) in enumerate(zip(found.indices, found.digests, strict=True)):
        source = digest, source_of(collection.members[index].shape)
        column = model.classes.index(label or predicted.labels[row])
        probability = float(predicted.probabilities[row, column])
        answer = _Answer(
            found.paths[row], model.classes[column], probability, predicted.unfamiliar[row]
        )
        try:
            explained.append(_explain(model, source, answer, regions, jobs))
            sources.append(source)
        except ShapeError as error:
            failures.append(Failure(found.paths[row], str(error)))
    log_failures(failures)
    return Explanations(
        tuple(explained), found.notes, (*found.failures, *failures), sources=tuple(sources)
    )


def _check_request(model: Model, label: str | None, regions: int) -> None:
    """Raise a `UsageError` unless the `model` can explain the `label` with so many `regions`."""
    if model.segments or not model.classes:
        raise UsageError("explain needs a model that classifies whole shapes")
    if feature_table(model.method):
        raise UsageError("this model has ready features, so it cannot describe a changed shape")
    if label is not None and label not in model.classes:
        raise UsageError(f"the model has no class {label!r}: it has {abbreviate(model.classes)}")
    if not 4 * _OVERLAP <= regions <= 1000:
        raise UsageError(f"regions must be from {4 * _OVERLAP} to 1,000, not {regions}")


def _explain(
    model: Model,
    source: tuple[str, Source],
    answer: _Answer,
    regions: int,
    jobs: Jobs,
) -> Explanation:
    """Find the regions that support the model's `answer` for the shape at a `source`."""
    loading, stored = model.method.loading, read_unchanged(*source)
    repaired = loading.repairer(stored)(loading.completed(RepairOptions(refine=False))).mesh
    mesh, label = resample(repaired, _FACES), answer.label
    weights = covering_regions(mesh, regions, _OVERLAP / regions)
    smoothed_away = region_smoother(mesh)
    changed = [mesh.vertices, *(smoothed_away(row > 0) for row in weights)]
    odds = _log_odds(model, changed, mesh, label, jobs)
    falls = odds[0] - odds[1:]
    # A vertex gets the mean fall of the regions around it, and the nearer count for more.
    support = falls @ weights / weights.sum(axis=0).clip(min=1e-12)

    level, remaining = np.inf, answer.probability
    if support.max() >= _MIN_SUPPORT:
        levels = _marking_levels(support, mesh)
        changed = [smoothed_away(support >= level) for level in levels]
        without = expit(_log_odds(model, changed, mesh, label, jobs))
        best = np.maximum(without, _ENOUGH_LEFT * expit(odds[0])).argmin()
        level, remaining = levels[best], float(without[best])
    points = (stored if isinstance(stored, Mesh) else loading.in_millimetres(stored)).vertices
    at_points = _interpolated(mesh, support, points)
    share = float(mesh.vertex_areas[support >= level].sum() / mesh.area)
    peak = tuple(mesh.vertices[support.argmax()].tolist())
    return Explanation(
        *answer, at_points, at_points >= level, share, remaining, peak, mesh, support
    )


def _log_odds(
    model: Model, positions: Sequence[Points], mesh: Mesh, label: str, jobs: Jobs
) -> Float[np.ndarray, " _meshes"]:
    """Return the log odds of a class for a `mesh` with each of the `positions` of its vertices.

    Odds still differ where probabilities are all close to 1.
    """
    in_millimetres = model.in_units("mm") if model.method.loading.units else model
    found = in_millimetres.inputs_of(gather([(own, mesh.faces) for own in positions]), jobs)
    if found.failures:
        raise ShapeError(f"cannot be described with a region taken away: {found.failures[0].cause}")
    probabilities = model.probabilities(found.descriptors).clip(min=np.finfo(float).tiny)
    column = model.classes.index(label)
    return np.log(probabilities[:, column]) - np.log(
        np.delete(probabilities, column, 1).sum(axis=1)
    )


def _marking_levels(support: PerVertex, mesh: Mesh) -> list[float]:
    """Return the thresholds on the `support` that may set the marked area, the highest first."""
    share, areas = 1 - _MAX_MARKED_SHARE, mesh.vertex_areas
    lowest = float(np.quantile(support, share, weights=areas, method="inverted_cdf"))
    return sorted({max(level * support.max(), lowest) for level in _MARKING_LEVELS}, reverse=True)


def _interpolated(mesh: Mesh, values: PerVertex, points: Points) -> PerVertex:
    """Interpolate a `mesh`'s vertex `values` at its closest point to each of the `points`.

    A point with a coordinate that is not finite gets NaN.
    """
    is_finite, result = np.isfinite(points).all(axis=1), np.full(len(points), np.nan)
    corners, weights = locate(mesh.vertices, mesh.faces, points[is_finite])
    result[is_finite] = np.vecdot(values[corners], weights)
    return result
