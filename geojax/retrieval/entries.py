"""What an index holds of each file: a row for the whole, and one for each of its parts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from geojax._base.processes.workers import Jobs
from geojax.data.extraction.parts import WithParts
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.records import Collection
from geojax.learning.neighbours.ranker import Embedding
from geojax.methods.contract import Method
from geojax.methods.models.inputs import extract_inputs, parts_for
from geojax.methods.models.model import Model
from geojax.methods.pipeline import Inputs
from geojax.retrieval.additions import Additions, additions_of, further_descriptors
from geojax.retrieval.index import Index
from geojax.retrieval.scope import Scope


class Row(NamedTuple):
    """One shape of an index. `part` is None for a whole file."""

    digest: str
    vector: np.ndarray
    fingerprint: np.ndarray | None
    radius: float
    part: str | None
    additions: Additions


Entry = tuple[Row, ...]  # the whole comes first


class Described(NamedTuple):
    """The inputs that were `found` for some files and their parts.

    Each row has its file's place in the collection as its `owners`, and its name as its `parts`.
    The `additions` have a row for each too.
    """

    found: Descriptors[Inputs]
    owners: list[int]
    parts: list[str | None]
    additions: Additions

    def entries(self, model: Model) -> dict[int, Entry]:
        """The files' entries under a `model`, by their places."""
        if not self.owners:
            return {}
        vectors, fingerprints = model.embed(self.found.descriptors)
        marks = [None] * len(vectors) if fingerprints is None else list(fingerprints)
        radii = np.asarray(self.found.descriptors.radii)
        further = (_additions_at(self.additions, row) for row in range(len(self.owners)))
        rows = defaultdict(list)
        for owner, row in zip(
            self.owners,
            map(Row, self.found.digests, vectors, marks, radii, self.parts, further),
            strict=True,
        ):
            rows[owner].append(row)
        return {owner: tuple(own) for owner, own in rows.items()}


def describe_files(
    method: Method,
    collection: Collection,
    places: Sequence[int],
    jobs: Jobs,
    *,
    scope: Scope,
    supervised: bool,
) -> Described:
    """Describe the members of a `collection` at these `places`, as the index's `scope` says."""
    chosen, further = collection.select(places), further_descriptors(method, scope)
    shapes = (
        parts_for(method, chosen, jobs, further=further) if scope.parts else WithParts.none(chosen)
    )
    found = extract_inputs(
        method, shapes.collection, jobs, supervised=supervised, fingerprints=True, further=further
    )
    additions = dict[str, np.ndarray]()
    for descriptor in further if found.paths else ():
        cached = CachedArrays.of_found(descriptor, method.loading, shapes.collection, found)
        additions |= additions_of(cached)
    owners = [places[shapes.owners[place]] for place in found.indices]
    return Described(found, owners, list(map(shapes.part_name, found.indices)), additions)


def stored_entry(index: Index, row: int) -> Entry:
    """The entry of the file whose whole is at that `row` of an `index`."""
    gallery, (vectors, marks) = index.gallery, index.gallery.ranker.gallery
    return tuple(
        Row(
            index.digests[n],
            vectors[n],
            None if marks is None else marks[n],
            gallery.radii[n],
            gallery.parts.get(n),
            _additions_at(gallery.additions, n),
        )
        for n in gallery.rows_of_file(row)
    )


def embedding_of(rows: Sequence[Row]) -> Embedding:
    """What these `rows` are ranked by."""
    marks = None if rows[0].fingerprint is None else np.array([row.fingerprint for row in rows])
    return Embedding(np.array([row.vector for row in rows], np.float32), marks)


def part_names(rows: Sequence[Row]) -> Mapping[int, str]:
    """The name of each of the `rows` that is a part, by its place."""
    return {place: row.part for place, row in enumerate(rows) if row.part is not None}


def stacked_additions(rows: Sequence[Row]) -> Additions:
    """The further arrays of these `rows`, each with a first axis for them."""
    return {name: np.array([row.additions[name] for row in rows]) for name in rows[0].additions}


def _additions_at(additions: Additions, row: int) -> Additions:
    return {name: array[row] for name, array in additions.items()}
