"""Score retrieval on precomputed descriptors, such as those in a file that `describe` wrote."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from geojax._base.errors import DataError
from geojax._base.files import common_folder
from geojax.data.collection import Labels, label_files, open_collection
from geojax.data.extraction.feature_table import RAW_NOTE
from geojax.data.records import Collection
from geojax.data.tables.descriptor_files import DescriptorFile
from geojax.data.tables.label_columns import Columns
from geojax.evaluation.queries import LabelledGallery, QueryDistances, score_queries
from geojax.evaluation.results import Retrieval
from geojax.learning.neighbours.ranker import Ranker
from geojax.learning.neighbours.ranking import Metric
from geojax.mesh.loading import is_path


def score_vectors(
    file: DescriptorFile,
    labels: Labels,
    columns: Columns,
    metric: Metric | None,
    part: str | None,
    list_length: int | None,
) -> Retrieval:
    """Rank each row of a `file` against the others and score that, as `geojax.score` describes."""
    if file.paths is None:
        raise DataError("the descriptors need the `paths` of their shapes, to find their labels")
    listed, rows = _label_rows(file.paths.tolist(), labels, columns)
    chosen = (listed.part(part) if part else listed).labelled()
    members = tuple(chosen.members)
    embedding = file.embedding.select([rows[member.shape] for member in members])
    settings = file.ranking._replace(metric=metric or file.ranking.metric)
    ranker = Ranker.of(embedding, settings)
    distances = QueryDistances(
        members,
        LabelledGallery(members),
        np.arange(len(members)),
        lambda indices: ranker.rows(embedding.select(indices)),
        embedding.vectors,
        ranker.graph is not None,
    )
    scored = score_queries(distances, list_length)
    unknown = f"ranked by {settings.metric} distance as they are: a .npz says what its rows are"
    notes = {"raw": (RAW_NOTE,), "unknown": (unknown,), "scored": ()}[file.kind]
    notes += file.notes + chosen.notes + scored.notes
    return Retrieval(None, (), notes, chosen.failures, (scored,), distances, list_length)


def _label_rows(
    names: list[str], labels: Labels, columns: Columns
) -> tuple[Collection, dict[str, int]]:
    """Find the label of each named row, in a list, a label file or the folders of its path.

    Returns:
        A collection with the `names` in place of the shapes, and the row of each name.
    """
    rows = {name: row for row, name in enumerate(names)}
    if len(rows) < len(names):
        raise DataError("the descriptors have two rows for one path")
    if not (labels is None or is_path(labels)):
        return open_collection(names, labels), rows
    files = {Path(name).absolute(): name for name in names}
    label_file = None if labels is None else Path(labels)
    listed = label_files(common_folder(files), list(files), label_file, columns)
    members = tuple(replace(member, shape=files[member.shape]) for member in listed.members)
    return replace(listed, members=members), rows
