"""The choice of shapes and kinds of query that an index remembers between updates."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from geojax._base.errors import DataError
from geojax._base.files import real_path
from geojax.data.collection import CollectionReader, Data, Labels
from geojax.data.exclusions import Exclusions
from geojax.data.records import Collection
from geojax.data.tables.label_columns import Columns
from geojax.mesh.loading import is_path


@dataclass(frozen=True)
class Scope:
    """Which shapes an index covers.

    Attributes:
        labels: The label file that selects them, if one does.
        columns: The headings that were chosen in that file.
        exclude: Patterns of the files and folders that are left out.
        parts: Whether the parts of files are shapes too.
        text: Whether they can be found by words and pictures.
        scans: Whether they can be found by depth images and scans of one side.
    """

    labels: Path | None = None
    columns: Columns = Columns()
    exclude: tuple[str, ...] = ()
    parts: bool = True
    text: bool = False
    scans: bool = False

    def with_arguments(
        self, data: Data, reader: CollectionReader, parts: bool | None, text: bool, scans: bool
    ) -> Self:
        """Return this scope with the arguments of a new call to `geojax.index` applied.

        Exclusions and kinds of query add to the earlier ones. The label file is remembered unless
        the `reader` has new labels, or the `data` is a list.
        """
        labels, columns = reader.labels, reader.columns
        is_kept = labels is None and is_path(data)
        label_file = real_path(labels) if is_path(labels) else self.labels if is_kept else None
        if label_file and label_file == self.labels:
            columns = Columns(
                columns.name or self.columns.name, columns.label or self.columns.label
            )
        added = Exclusions.of(Path(data) if is_path(data) else Path(), reader.exclude).patterns
        patterns = (*(pattern for pattern in self.exclude if pattern not in added), *added)
        return type(self)(
            label_file,
            columns,
            patterns,
            self.parts if parts is None else parts,
            self.text or text,
            self.scans or scans or text,
        )

    def list_shapes(self, data: Data, labels: Labels) -> Collection:
        """List the shapes of `data` that are in this scope. `labels` are those of the call, if
        any.
        """
        is_remembered = labels is None and self.labels is not None
        if self.labels and is_remembered and not self.labels.is_file():
            raise DataError(
                f"{self.labels}: selects this index's shapes, and is no longer there: "
                "pass --labels with its new place, or --overwrite to index all"
            )
        labels = self.labels if is_remembered else labels
        found = CollectionReader(labels, self.columns, self.exclude).open(data)
        return found.with_notes(f"selected by {self.labels}, as before") if is_remembered else found
