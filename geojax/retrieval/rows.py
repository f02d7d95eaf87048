"""The rows of an index: one for each file, followed by one for each of its parts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geojax._base.processes.workers import Jobs
from geojax.data.extraction.parts import WithParts
from geojax.data.extraction.results import Descriptors
from geojax.data.extraction.standing import up_directions
from geojax.data.records import Collection
from geojax.descriptors.dimensions import Dimensions
from geojax.methods.contract import Method
from geojax.methods.models.inputs import extract_for, parts_for, read_inputs
from geojax.methods.models.model import Model
from geojax.methods.pipeline import Inputs
from geojax.retrieval.aspects import aspect_rows
from geojax.retrieval.index import Index
from geojax.retrieval.query_features import QueryFeatures, query_descriptors, query_features
from geojax.retrieval.scope import Scope


class IndexRow(NamedTuple):
    """One shape of an index.

    Attributes:
        digest: The digest of its content.
        vector: What it is ranked by.
        fingerprint: What its copies are recognised by, if the method ranks copies first.
        radius: Its radius of gyration, in millimetres.
        part: Its name within its file, or None for a whole file.
        additions: Its further arrays, such as its dimensions and those for queries by words.
    """

    digest: str
    vector: np.ndarray
    fingerprint: np.ndarray | None
    radius: float
    part: str | None
    additions: QueryFeatures


FileRows = tuple[IndexRow, ...]  # the whole file comes first, and then its parts


class DescribedFiles(NamedTuple):
    """Files and their parts that have been described, but not yet embedded by a model.

    Attributes:
        found: The method's inputs, with a row for each file and for each part.
        owners: For each row, the index of its file in the collection.
        parts: For each row, the name of its part, or None for a whole file.
        additions: The further arrays that do not depend on a model, with the same rows.
    """

    found: Descriptors[Inputs]
    owners: list[int]
    parts: list[str | None]
    additions: QueryFeatures

    def embed(self, model: Model) -> dict[int, FileRows]:
        """Embed the shapes with a `model`, and return each file's rows under the file's index."""
        if not self.owners:
            return {}
        vectors, fingerprints = model.embed(self.found.descriptors)
        arrays = {**self.additions, **aspect_rows(model, self.found.descriptors)}
        radii, files = np.asarray(self.found.descriptors.radii), defaultdict[int, FileRows](tuple)
        for row, (owner, digest) in enumerate(zip(self.owners, self.found.digests, strict=True)):
            fingerprint = None if fingerprints is None else fingerprints[row]
            additions = {name: array[row] for name, array in arrays.items()}
            files[owner] += (
                IndexRow(digest, vectors[row], fingerprint, radii[row], self.parts[row], additions),
            )
        return dict(files)


def describe_files(
    method: Method,
    collection: Collection,
    files: Sequence[int],
    scope: Scope,
    supervised: bool,
    jobs: Jobs,
) -> DescribedFiles:
    """Describe the members of a `collection` at the indices `files`, and their parts.

    The `scope` says whether parts count, and which descriptors for queries are added.
    `supervised` says whether the inputs are for a model that was fitted with labels.
    """
    chosen, further = collection.select(files), [Dimensions(), *query_descriptors(method, scope)]
    shapes = (
        parts_for(method, chosen, jobs, further=further) if scope.parts else WithParts.none(chosen)
    )
    cached = extract_for(method, shapes.collection, jobs, fingerprints=True, further=further)
    found = read_inputs(method, cached, supervised=supervised, fingerprints=True)
    arrays = cached.descriptors[np.flatnonzero(np.isin(cached.indices, found.indices))]
    additions = dict[str, np.ndarray]()
    for descriptor in further if found.paths else ():
        additions |= query_features(arrays.of(descriptor))
    if found.paths and method.upright_examples:
        additions["top"] = up_directions(arrays, method.upright_examples.axis)
    owners = [files[shapes.owners[index]] for index in found.indices]
    return DescribedFiles(found, owners, list(map(shapes.part_name, found.indices)), additions)


def stored_rows(index: Index, first_row: int) -> FileRows:
    """Return the rows that an `index` holds for the file that starts at `first_row`."""
    gallery, (vectors, fingerprints) = index.gallery, index.gallery.ranker.gallery
    return tuple(
        IndexRow(
            index.digests[row],
            vectors[row],
            None if fingerprints is None else fingerprints[row],
            gallery.radii[row],
            gallery.parts.get(row),
            {name: array[row] for name, array in gallery.additions.items()},
        )
        for row in gallery.rows_of_file(first_row)
    )
