"""Read and write precomputed features: the files that `describe` writes, matrices, and tables."""

import csv
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from geojax._base.errors import DataError, UsageError, one_line
from geojax._base.files import decode, write_csv
from geojax.data.tables.feature_columns import FeatureColumns, parse_feature_csv, select_features
from geojax.learning.neighbours.ranker import Embedding, RankingSettings
from geojax.mesh.loading import is_path

# The suffixes of the files that features can be read from.
SUFFIXES = (".npz", ".csv", ".npy")

FeatureKind = Literal["raw", "scored", "unknown"]


class DescriptorFile(NamedTuple):
    """A matrix of features, with what is known about its shapes and how to compare its rows.

    Attributes:
        rows: A row for each shape.
        paths: The name of each shape, if the source has names.
        digests: The digest of each shape's content, if the source has them.
        kind: `raw` for a method's descriptors, `scored` for the vectors that it ranks by, or
            `unknown` for features from elsewhere.
        ranking: How that method compares the rows.
        views: If it is not 0, a row holds the vectors of that many views, one after another.
        fingerprints: The shapes' fingerprints, if the ranking uses them.
        notes: What was left out in reading. Notes are not written to a file.
    """

    rows: Float[np.ndarray, "_shapes _features"]
    paths: np.ndarray | None = None
    digests: np.ndarray | None = None
    kind: FeatureKind = "unknown"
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
        """Write everything to a `.npz` file, or only the paths and rows to a `.csv` file."""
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
    """Convert any supported source of features into a validated `DescriptorFile`.

    Args:
        source: A `.npz`, `.csv` or `.npy` file; what `describe` returns; a mapping or a DataFrame
            with a row under each file's name; or a matrix.
    """
    if is_path(source):
        try:
            return _validate(_read_file(Path(source)))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, csv.Error, DataError) as error:
            raise DataError(f"{source}: {one_line(error)}") from error
    if hasattr(source, "as_file"):
        return _validate(source.as_file())
    paths = None
    if isinstance(source, Mapping):
        paths, source = np.array(list(map(str, source))), list(source.values())
    elif hasattr(source, "columns") and hasattr(source, "index"):
        index = [] if source.index.dtype.kind in "iu" else list(source.index)
        columns = [(heading, column.tolist()) for heading, column in source.items()]
        return _validate(_from_table(select_features(columns, index)))
    try:
        rows = np.array(source)
    except ValueError:
        raise DataError("the features need equally long rows") from None
    if rows.ndim == 0:
        raise UsageError(
            f"{source!r} is no method: give a name, a function, or a matrix of features"
        )
    return _validate(DescriptorFile(rows, paths))


def _validate(file: DescriptorFile) -> DescriptorFile:
    """Check that the rows are a finite matrix that matches the paths, and make them floats."""
    rows = file.rows[:, None] if file.rows.ndim == 1 else file.rows
    if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "fiub":
        raise DataError(f"the features must be a matrix of numbers, not {rows.dtype} {rows.shape}")
    if file.paths is not None and len(file.paths) != len(rows):
        raise DataError(f"there are {len(rows):,} rows for {len(file.paths):,} paths")
    if len(bad := np.flatnonzero(~np.isfinite(rows).all(axis=1))):
        raise DataError(f"row {bad[0] + 1:,} of the features holds NaN or infinity")
    floats = rows if rows.dtype in (np.float32, np.float64) else rows.astype(float)
    return file._replace(rows=floats)


def _read_file(path: Path) -> DescriptorFile:
    """Read the features in a `.csv`, `.npy` or `.npz` file, without validating them."""
    if path.suffix.lower() == ".csv":
        return _from_table(parse_feature_csv(decode(path.read_bytes())))
    stored = np.load(path)
    if isinstance(stored, np.ndarray):
        return DescriptorFile(stored)
    with stored:
        if "descriptors" not in stored or "counts" in stored:
            raise DataError("needs the arrays `paths` and `descriptors`, with a row for each shape")
        ranking = {name: stored[name].item() for name in RankingSettings._fields if name in stored}
        scalars = {name: stored[name].item() for name in ("kind", "views") if name in stored}
        fields = scalars | {name: stored.get(name) for name in ("paths", "digests", "fingerprints")}
        return DescriptorFile(stored["descriptors"], ranking=RankingSettings(**ranking), **fields)


def _from_table(table: FeatureColumns) -> DescriptorFile:
    """Convert the features and names that were taken from a table into a `DescriptorFile`."""
    paths = None if table.names is None else np.array(table.names)
    return DescriptorFile(table.rows, paths, notes=table.notes)
