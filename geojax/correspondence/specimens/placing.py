"""Placing the landmarks of some templates on each specimen of a collection."""

from pathlib import Path

import numpy as np

from geojax._base.errors import abbreviate
from geojax._base.processes.workers import Jobs
from geojax.correspondence.specimens.placements import Placement, Placements
from geojax.correspondence.specimens.registration import PlaceLandmarks, Registration
from geojax.correspondence.specimens.templates import AS_STORED, Templates
from geojax.data.extraction.extract import extract
from geojax.data.extraction.sources import Source
from geojax.data.face_label_files import stem_of
from geojax.data.landmarks.on_shapes import declared_space
from geojax.data.landmarks.records import Landmarks
from geojax.data.records import Collection
from geojax.descriptors.contract import Arrays
from geojax.mesh.io.formats import declares_unit

# These are shares of the radius of gyration, chosen on the mouse skulls that are meant for tuning.
_MAX_SPREAD = 0.04  # a landmark is flagged if the templates' estimates scatter more than this
_MAX_GAP = 0.03  # and if it had to move farther than this to reach the specimen's surface


def place_landmarks(
    collection: Collection, templates: Templates, mirror: bool, jobs: Jobs
) -> Placements:
    """Place the landmarks of the `templates` on a `collection`, as `geojax.landmarks` describes."""
    found = extract(collection, [PlaceLandmarks(templates.fitted, mirror)], AS_STORED, jobs)
    sources = found.descriptors.shapes
    specimens = tuple(
        _placement(path, source, arrays, templates)
        for path, (_, source), arrays in zip(found.paths, sources, found.descriptors, strict=True)
    )
    notes = [*templates.notes, *found.notes]
    if own_unit := [path for path in found.paths if declares_unit(Path(path))]:
        notes.append(
            "landmarks are in each file's own unit, which for these may not be millimetres, so "
            f"analyse may need --units: {abbreviate(own_unit)}"
        )
    return Placements(
        specimens,
        templates.names,
        templates.ending,
        tuple(notes),
        found.failures,
        sources=sources,
        template_files=templates.files,
    )


def _placement(path: str, source: Source, arrays: Arrays, templates: Templates) -> Placement:
    """Build the result for one specimen, from the `arrays` of `PlaceLandmarks`."""
    registrations = list(map(Registration.of_row, arrays["registrations"]))
    first = registrations[0]
    best = min(registrations, key=lambda own: (not own.quality.is_good, own.quality.cost))
    space = declared_space(source if isinstance(source, Path) else None) or templates.space
    landmarks = Landmarks(arrays["points"], templates.labels, space, name=stem_of(Path(path)))
    doubts = np.select(
        [arrays["gaps"] > _MAX_GAP, arrays["spreads"] > _MAX_SPREAD],
        ["the surface here is missing or unlike the templates'", "the templates disagree"],
        "",
    )
    radius = 1 / best.pose.factor
    return Placement(
        path,
        landmarks,
        first.side,
        best.quality.misfit * radius,
        _problem(best),
        arrays["spreads"] * radius,
        tuple(doubts.tolist()),
        pose=first.pose,
    )


def _problem(best: Registration) -> str:
    """Return why a specimen needs checking, given its `best` registration, or empty text."""
    if not best.quality.is_good:
        return f"fits badly: {best.quality.fault}"
    return "fits about as well in another pose" if best.is_ambiguous else ""
