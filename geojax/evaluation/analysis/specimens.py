"""The three ways to turn specimens into rows of features: a method, a template, or landmarks."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from geojax._base.errors import abbreviate
from geojax._base.processes.workers import Jobs
from geojax.correspondence.specimens.dense import DenseTemplate, corresponds
from geojax.correspondence.specimens.registration import Registration
from geojax.data.extraction.extract import extract
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.landmarks.records import Landmarks
from geojax.data.records import Collection, log_failures
from geojax.descriptors.fingerprint import Fingerprint
from geojax.descriptors.sizes import MEASURES, Sizes
from geojax.evaluation.analysis.features import features_of
from geojax.evaluation.analysis.morphometrics import Morphometrics, Scans
from geojax.evaluation.analysis.normalisation import has_one_size, normalised_by
from geojax.evaluation.preparation import (
    attach_labels_and_copies,
    prepare_for_statistics,
    with_copies_noted,
    with_merged_subjects,
)
from geojax.evaluation.trials import LabelledInputs
from geojax.geometry.registration.procrustes import are_mirrored
from geojax.geometry.registration.templates.fitting import Side
from geojax.geometry.rendering.cameras import Axis
from geojax.learning.contract import Rows
from geojax.mesh.loading import Loading
from geojax.mesh.units import MILLIMETRES, Unit
from geojax.methods.contract import Method
from geojax.training.run import Run

# The names that an analysis takes in place of a method's.
PROCRUSTES = "procrustes"  # dense points, from a template
LANDMARKS = "landmarks"  # the points in landmark files


@dataclass(frozen=True, eq=False)
class Specimens:
    """The specimens of an analysis, each with a row of features.

    Attributes:
        shapes: Their paths, subjects, notes and failures.
        rows: Their features.
        sizes: Each one's radius of gyration, in millimetres.
        normalised_by: The measure of size that all have in common, if any.
        method: The name of what gave the features.
        settings: Its settings.
        up: The up axis that was given for the shapes, if any.
        morphometrics: The superimposed points, if those are the features.
        unfitted: The paths of those that do not correspond to the template.
    """

    shapes: LabelledInputs
    rows: Rows
    sizes: np.ndarray
    normalised_by: str | None
    method: str
    settings: dict[str, Any] = field(default_factory=dict)
    up: Axis | None = None
    morphometrics: Morphometrics | None = None
    unfitted: tuple[str, ...] = ()


def by_method(
    collection: Collection, method: Method, standardise: bool, run: Run, jobs: Jobs
) -> Specimens:
    """Describe a `collection` by a `method`, with its whitening only if `standardise` is set."""
    method, shapes = prepare_for_statistics(collection, method, jobs, [Sizes()])
    inputs = shapes.found.descriptors
    rows = features_of(method, inputs, run, standardise=standardise)
    measure = normalised_by(_lengths(collection, shapes.found, method.loading))
    sizes = np.asarray(inputs.radii, float)
    return Specimens(shapes, rows, sizes, measure, method.name, method.settings, method.up)


def by_template(
    collection: Collection, template: DenseTemplate, loading: Loading, jobs: Jobs
) -> Specimens:
    """Find the points of a `template` on each shape of a `collection`, and superimpose them.

    The shapes that cannot be read are among the failures, but have not been logged.
    """
    collection, dense = with_merged_subjects(collection), template.descriptor
    found: Descriptors = extract(
        collection, [dense], loading, jobs, quiet=True, prefetch=[Sizes(), Fingerprint()]
    )
    shapes = with_copies_noted(
        attach_labels_and_copies([(collection, found)], loading.units, jobs)[0]
    )
    registrations = [Registration.of_row(arrays["registration"]) for arrays in found.descriptors]
    morphometrics = Morphometrics.of(
        np.array([arrays["points"] for arrays in found.descriptors]),
        [own.side for own in registrations],
        [str(number + 1) for number in range(len(dense.points.points))],
        Scans(template.name, template.mesh, dense.points, found.descriptors.shapes, loading),
    )
    unfitted = [
        p for p, own in zip(found.paths, registrations, strict=True) if not corresponds(own)
    ]
    notes = [
        *loading.size_notes(found.paths),
        *_side_notes(found.paths, morphometrics),
        *[f"do not fit the template, so check or exclude them: {abbreviate(unfitted)}"]
        * bool(unfitted),
    ]
    lengths = _lengths(collection, found, loading)
    return Specimens(
        replace(shapes, found=shapes.found.with_notes(*notes)),
        morphometrics.coordinates.reshape(len(registrations), -1),
        lengths[:, MEASURES.index("radius of gyration")],
        normalised_by(lengths),
        PROCRUSTES,
        {"template": template.name, "points": len(morphometrics.labels), "mirror": dense.mirror},
        morphometrics=morphometrics,
        unfitted=tuple(unfitted),
    )


def by_landmarks(
    collection: Collection, landmarks: list[Landmarks], units: Unit | None, mirror: bool
) -> Specimens:
    """Superimpose the `landmarks` of each member of a `collection`.

    Those whose files give no scale of their own are in `units`.
    """
    collection, millimetres = with_merged_subjects(collection), MILLIMETRES[units or "mm"]
    points = np.array([s.points * (millimetres if s.scale == 1 else s.scale) for s in landmarks])
    is_mirrored = are_mirrored(points) & mirror
    sides: list[Side] = ["mirrored" if own else "same" for own in is_mirrored]
    morphometrics = Morphometrics.of(points, sides, landmarks[0].labels, None)
    log_failures(collection.failures)
    paths, every = tuple(member.shape for member in collection.members), tuple(range(len(points)))
    notes = *collection.notes, *_side_notes(paths, morphometrics)
    found: Descriptors = Descriptors(paths, points, every, (), (), notes, collection.failures)
    copies = np.unique(points, axis=0, return_inverse=True)[1].ravel()
    sizes = morphometrics.centroid_sizes / np.sqrt(points.shape[1])
    return Specimens(
        with_copies_noted(LabelledInputs.of(collection, found, copies)),
        morphometrics.coordinates.reshape(len(points), -1),
        sizes,
        "centroid size" if has_one_size(sizes) else None,
        LANDMARKS,
        {"points": points.shape[1], "mirror": mirror},
        morphometrics=morphometrics,
    )


def _lengths(collection: Collection, found: Descriptors, loading: Loading) -> np.ndarray:
    """Return the size, by each of `MEASURES`, of each shape of a `collection` that was `found`."""
    measured = CachedArrays.of_found(Sizes(), loading, collection, found)
    return np.array([own["lengths"] for own in measured])


def _side_notes(paths: tuple[str, ...], shapes: Morphometrics) -> list[str]:
    """Return a note on the specimens that were reflected, if any were."""
    mirrored = [path for path, side in zip(paths, shapes.sides, strict=True) if side == "mirrored"]
    note = f"{len(mirrored):,} specimens are of the other side, so were reflected"
    return [f"{note}: {abbreviate(mirrored)}"] if mirrored else []
