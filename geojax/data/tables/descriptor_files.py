"""Rows of features from elsewhere: the files that `describe` writes, matrices, and tables."""

import csv
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from geojax._base.errors import DataError, UsageError, one_line
from geojax._base.files import decode, write_csv
from geojax.data.tables.feature_columns import FeatureColumns, feature_columns, parse_feature_csv
from geojax.learning.neighbours.ranker import Embedding, RankingSettings
from geojax.mesh.loading import is_path

SUFFIXES = (".npz", ".csv", ".npy")

Kind = Literal["raw", "scored", "unknown"]


class DescriptorFile(NamedTuple):
    """Features, with all that is known of their shapes and of how to compare them.

    Attributes:
        rows: A row for each shape.
        paths: Their shapes' names, if the source has any.
        digests: Their shapes' contents, if it has those too.
        kind: Whether they are a method's `raw` descriptors, or what it is `scored` by.
        ranking: How that method compares them.
        views: If it is not 0, a row holds the vectors of that many views, one after another.
        fingerprints: The shapes' fingerprints, if the ranking uses them.
        notes: What was left out in reading them. They are not written.
    """

    rows: Float[np.ndarray, "_shapes _features"]
    paths: np.ndarray | None = None
    digests: np.ndarray | None = None
    kind: Kind = "unknown"
    ranking: RankingSettings = RankingSettings()
    views: int = 0
    fingerprints: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    @property
    def embedding(self) -> Embedding:
        """The rows in the form that a `Ranker` takes."""
        vectors = self.rows.reshape(len(self.rows), self.views, -1) if self.views else self.rows
        return Embedding(vectors, self.fingerprints)

    def write(self, path: Path) -> None:
        """Write all of it as `.npz`, or the paths and rows as `.csv`, by the suffix of `path`."""
        if path.suffix.lower() == ".csv":
            header = ["path", *(f"d{column}" for column in range(self.rows.shape[1]))]
            named = zip(np.asarray(self.paths).tolist(), self.rows, strict=True)
            write_csv(path, header, ([name, *row.tolist()] for name, row in named))
            return
        arrays = {"descriptors": self.rows, **self._asdict(), **self.ranking._asdict()}
        unwritten = ("rows", "ranking", "notes")
        kept = {k: v for k, v in arrays.items() if v is not None and k not in unwritten}
        with path.open("wb") as file:
            np.savez(file, **kept)


def as_descriptor_file(source: Any) -> DescriptorFile:
    """Check features that a caller gives.

    Args:
        source: A `.npz`, `.csv` or `.npy` file; what `describe` returns; a mapping or a DataFrame
            with a row under each file's name; or a matrix.
    """
    if is_path(source):
        try:
            return _checked(_read(Path(source)))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, csv.Error, DataError) as error:
            raise DataError(f"{source}: {one_line(error)}") from error
    if hasattr(source, "as_file"):
        return _checked(source.as_file())
    names = None
    if isinstance(source, Mapping):
        names, source = list(source), list(source.values())
    elif hasattr(source, "columns") and hasattr(source, "index"):
        index = [] if source.index.dtype.kind in "iu" else list(source.index)
        columns = [(heading, column.tolist()) for heading, column in source.items()]
        return _checked(_of_table(feature_columns(columns, index)))
    try:
        rows = np.array(source)
    except ValueError:
        raise DataError("the features need equally long rows") from None
    if rows.ndim == 0:
        raise UsageError(
            f"{source!r} is no method: give a name, a function, or a matrix of features"
        )
    return _checked(
        DescriptorFile(rows, None if names is None else np.array(list(map(str, names))))
    )


def _checked(file: DescriptorFile) -> DescriptorFile:
    rows = file.rows[:, None] if file.rows.ndim == 1 else file.rows
    if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "fiub":
        raise DataError(f"the features must be a matrix of numbers, not {rows.dtype} {rows.shape}")
    if file.paths is not None and len(file.paths) != len(rows):
        raise DataError(f"there are {len(rows):,} rows for {len(file.paths):,} paths")
    if len(bad := np.flatnonzero(~np.isfinite(rows).all(axis=1))):
        raise DataError(f"row {bad[0] + 1:,} of the features holds NaN or infinity")
    floats = rows if rows.dtype in (np.float32, np.float64) else rows.astype(float)
    return file._replace(rows=floats)


def _read(path: Path) -> DescriptorFile:
    if path.suffix.lower() == ".csv":
        return _of_table(parse_feature_csv(decode(path.read_bytes())))
    stored = np.load(path)
    if isinstance(stored, np.ndarray):
        return DescriptorFile(stored)
    with stored:
        if "descriptors" not in stored or "counts" in stored:
            raise DataError("needs the arrays `paths` and `descriptors`, with a row for each shape")
        ranking = {name: stored[name].item() for name in RankingSettings._fields if name in stored}
        scalars = {name: stored[name].item() for name in ("kind", "views") if name in stored}
        arrays = {name: stored.get(name) for name in ("paths", "digests", "fingerprints")}
        return DescriptorFile(
            stored["descriptors"], ranking=RankingSettings(**ranking), **arrays, **scalars
        )


def _of_table(table: FeatureColumns) -> DescriptorFile:
    paths = None if table.names is None else np.array(table.names)
    return DescriptorFile(table.rows, paths, notes=table.notes)
