"""Describe and embed the shapes that are used as queries."""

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
from geojax.methods.models.inputs import extract_inputs, parts_for
from geojax.methods.models.model import Model
from geojax.methods.pipeline import PerShape
from geojax.retrieval.aspects import Aspect, aspect_rows


class Query(NamedTuple):
    """A shape to search for. Its first row is the whole, and any others are its parts.

    Attributes:
        position: Its position among the shapes that were asked about.
        file: The file that it is, or is a part of. None for a shape in memory.
        embedding: The vector and the fingerprint of each row.
        radii: Each row's radius of gyration.
    """

    position: int
    file: Path | None
    embedding: Embedding
    radii: PerShape


def describe_queries(
    model: Model, asked: Collection, jobs: Jobs, *, parts: bool, by: Aspect | None = None
) -> Descriptors[list[Query]]:
    """Describe and embed query shapes in the same way as a gallery's own shapes.

    Args:
        model: The model that made the gallery's vectors.
        asked: The queries.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        parts: Whether the gallery has parts, so that the parts of a query are of use.
        by: The one aspect that the gallery is ranked by, if any.

    Returns:
        The queries that could be described, with the notes and the failures.
    """
    method, asked = bind_features(model.method, asked)
    shapes = parts_for(method, asked, jobs, FEW_PARTS) if parts else WithParts.none(asked)
    found = extract_inputs(
        method, shapes.collection, jobs, supervised=bool(model.classes), fingerprints=True
    )
    queries = []
    if found.paths:
        embedding, radii = model.embed(found.descriptors), np.asarray(found.descriptors.radii)
        if by:
            vectors = aspect_rows(model, found.descriptors)[by].astype(np.float32)
            embedding = embedding._replace(vectors=vectors)
        owners = [shapes.owners[index] for index in found.indices]
        for position, group in groupby(range(len(owners)), owners.__getitem__):
            file, rows = file_of(asked.members[position].shape), list(group)
            queries.append(Query(position, file, embedding.select(rows), radii[rows]))
    return found.with_descriptors(queries)
