"""Describing the shapes that a search is asked about."""

from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geojax._base.processes.workers import Jobs
from geojax.data.extraction.parts import FEW_PARTS, WithParts
from geojax.data.extraction.results import Descriptors
from geojax.data.records import Collection
from geojax.learning.neighbours.ranker import Embedding
from geojax.mesh.loading import file_of
from geojax.methods.building import bind_features
from geojax.methods.contract import Method
from geojax.methods.models.inputs import extract_inputs, parts_for
from geojax.methods.pipeline import PerShape, PipelineState


class Query(NamedTuple):
    """A shape to search for. Its first row is the whole, and any others are its parts.

    Attributes:
        place: Its place among the shapes that were asked about.
        file: The file that it is, or is a part of. None for a shape in memory.
        embedding: What each row is ranked by.
        radii: Each row's radius of gyration.
    """

    place: int
    file: Path | None
    embedding: Embedding
    radii: PerShape


def describe_queries(
    method: Method,
    state: PipelineState,
    asked: Collection,
    jobs: Jobs,
    *,
    supervised: bool,
    parts: bool,
) -> Descriptors[list[Query]]:
    """Describe shapes as a gallery's own were described.

    Args:
        method: The method that made the gallery's vectors.
        state: What it had fitted.
        asked: The queries.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        supervised: Whether the method was fitted with labels.
        parts: Whether the gallery has parts, so that a query's own are of use.

    Returns:
        Those that could be described, with the notes and the failures.
    """
    method, asked = bind_features(method, asked)
    shapes = parts_for(method, asked, jobs, FEW_PARTS) if parts else WithParts.none(asked)
    found = extract_inputs(
        method, shapes.collection, jobs, supervised=supervised, fingerprints=True
    )
    queries = []
    if found.paths:
        embedding = method.pipeline(supervised).embed(state, found.descriptors)
        radii = np.asarray(found.descriptors.radii)
        for place, run in groupby(range(len(radii)), lambda row: shapes.owners[found.indices[row]]):
            file, rows = file_of(asked.members[place].shape), list(run)
            queries.append(Query(place, file, embedding.select(rows), radii[rows]))
    return found.with_descriptors(queries)
