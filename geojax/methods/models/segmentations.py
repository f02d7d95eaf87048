"""The parts that a model gives the faces of some shapes, and the files that hold them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from geojax._base.files import PathLike
from geojax.data.extraction.sources import Source
from geojax.data.records import Failure
from geojax.data.segments import writing
from geojax.data.shape_outputs import outputs_for
from geojax.geometry.rendering.colours import label_colours
from geojax.mesh.file_faces import FaceLabels, FileFaces
from geojax.methods.models.face_transfer import read_unchanged


@dataclass(frozen=True, eq=False, repr=False)
class Segmentations:
    """The result of `predict` for a model that segments.

    Attributes:
        paths: The shapes that could be described.
        parts: The names of the model's parts.
        indices: For each path, an index into `parts` for each face of the file, in the file's
            order. A point cloud has one for each point. A face that is not finite has −1.
        unfamiliar: Whether each shape is unlike all that the model was trained on.
        notes: What a reader of the result should know.
        failures: The shapes that were left out, each with its `path` and `cause`.
    """

    paths: tuple[str, ...]
    parts: tuple[str, ...]
    indices: tuple[FaceLabels, ...]
    unfamiliar: tuple[bool, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]
    # The digest and the source of each shape, from which its faces are read again to be drawn.
    sources: tuple[tuple[str, Source], ...] = field(kw_only=True)

    def __repr__(self) -> str:
        return f"<{len(self.paths):,} shapes in {len(self.parts):,} parts>"

    @property
    def labels(self) -> tuple[np.ndarray, ...]:
        """For each path, each face's label in the form of the training labels: number or name."""
        values = np.array([*self.parts, ""]) if self._has_names else self._numbers
        return tuple(values[indices] for indices in self.indices)

    def faces_of(self, row: int) -> FileFaces:
        """Read the faces of the shape in this `row` again, in its file's own unit."""
        return FileFaces.of(read_unchanged(*self.sources[row]))

    def as_json(self) -> list[dict[str, Any]]:
        """Return the document that `geojax predict --json` prints: each part's count of faces."""
        counts = (np.bincount(own[own >= 0], minlength=len(self.parts)) for own in self.indices)
        return [
            {"path": path, "faces": dict(zip(self.parts, own.tolist(), strict=True))}
            | {"unfamiliar": odd}
            for path, own, odd in zip(self.paths, counts, self.unfamiliar, strict=True)
        ]

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write `NAME.seg` and a coloured `NAME.ply` for each shape.

        If the parts have names, `NAME_labels.txt` is written too.

        Args:
            folder: Where to write. Shapes of one name are kept apart by their own folders.
            overwrite: Allow files that this method did not write to be replaced. The file of a
                shape itself never is.
        """
        endings = (".seg", ".ply", "_labels.txt")[: 2 + self._has_names]
        outputs = outputs_for(self.paths, self.sources, folder, endings, "segments", overwrite)
        for row, (numbered, coloured, *named) in enumerate(outputs):
            indices, numbers = self.indices[row], self._numbers[self.indices[row]]
            with numbered.writing() as scratch:
                writing.write_numbers(scratch, numbers)
            with coloured.writing() as scratch:
                colours = label_colours(indices, len(self.parts))
                writing.write_coloured_ply(scratch, self.faces_of(row), numbers, colours)
            for output in named:
                with output.writing() as scratch:
                    scratch.write_bytes(writing.lists_text(indices, self.parts).encode())

    @property
    def _numbers(self) -> np.ndarray:
        """The number that label files give each part, and then −1 for unlabelled faces."""
        return np.append(writing.part_numbers(self.parts), -1)

    @property
    def _has_names(self) -> bool:
        """Whether the parts have names, and not only numbers."""
        return tuple(map(str, self._numbers[:-1])) != self.parts
