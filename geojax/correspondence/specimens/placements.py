"""The landmarks that were placed on some specimens."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from geojax._base.errors import UsageError, abbreviate
from geojax._base.files import PathLike, real_path
from geojax._base.outputs import OccupiedError, Output
from geojax.data.extraction.sources import Source
from geojax.data.landmarks.files import ENDINGS, write_with_remarks
from geojax.data.landmarks.records import Landmarks
from geojax.data.records import Failure
from geojax.data.shape_outputs import stems_for
from geojax.geometry.registration.templates.fitting import Side
from geojax.geometry.registration.transforms import Similarity


@dataclass(frozen=True, eq=False)
class Placement:
    """The landmarks of one specimen, and how far they can be trusted.

    Attributes:
        path: The specimen's path, or its name if it is in memory.
        landmarks: Their `points` in the specimen's own coordinates, and their `labels`.
        side: `"same"` or `"mirrored"`, compared with the first template, or `"symmetric"` if both
            fit about equally well. Then it is not mirrored.
        misfit: The mean distance between the specimen and the best deformed template, in its unit.
        problem: Why the specimen as a whole needs checking, or empty text.
        disagreements: For each landmark, the root mean square distance of the templates' estimates
            from it, in the specimen's unit. With one template it is 0.
        doubts: For each landmark, why it needs checking, or empty text.
    """

    path: str
    landmarks: Landmarks = field(repr=False)
    side: Side
    misfit: float
    problem: str
    disagreements: Float[np.ndarray, " _landmarks"] = field(repr=False)
    doubts: tuple[str, ...] = field(repr=False)
    # The transform that puts the specimen on the first template, in which pose it is drawn.
    pose: Similarity = field(kw_only=True, repr=False)

    @property
    def flagged(self) -> list[str]:
        """The labels of the landmarks that need checking."""
        return [
            label for label, doubt in zip(self.landmarks.labels, self.doubts, strict=True) if doubt
        ]

    def __str__(self) -> str:
        check = f"landmarks to check: {abbreviate(self.flagged, 8)}" if self.flagged else ""
        return self.problem or check or "fits well"


@dataclass(frozen=True, eq=False)
class Placements:
    """The result of `landmarks`.

    Attributes:
        specimens: A `Placement` for each specimen that could be read.
        templates: The templates' paths.
        ending: The ending of the first template's landmark file, such as `.mrk.json`.
        notes: What a reader of the result should know.
        failures: The specimens that were left out, each with its `path` and `cause`.
    """

    specimens: tuple[Placement, ...]
    templates: tuple[str, ...]
    ending: str
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]
    # The digest and the source of each specimen, by which its output is named and it is drawn.
    sources: tuple[tuple[str, Source], ...] = field(kw_only=True, repr=False)
    # The templates' landmark files, with all links resolved.
    template_files: tuple[Path, ...] = field(kw_only=True, repr=False)

    def as_json(self) -> list[dict[str, Any]]:
        """Return the document that `geojax landmarks --json` prints."""
        return [
            {key: getattr(own, key) for key in ("path", "side", "misfit", "problem", "flagged")}
            | {"labels": own.landmarks.labels, "points": own.landmarks.points.tolist()}
            | {"disagreements": own.disagreements.tolist(), "doubts": own.doubts}
            for own in self.specimens
        ]

    def save(
        self, folder: PathLike, ending: str | None = None, *, overwrite: bool = False
    ) -> list[Path]:
        """Write a landmark file for each specimen. A flag goes into the landmark's description.

        Args:
            folder: Where to write. Specimens of one name are kept apart by their own folders.
            ending: `.mrk.json`, `.fcsv`, `.tps` or `.csv`. By default it is the templates'.
            overwrite: Also replace files that were corrected since, or that something else wrote.
                A template's own file is never replaced.

        Returns:
            The files that were kept as they are, in place of being written.
        """
        if ending not in (None, *ENDINGS):
            raise UsageError(f"the ending must be {' or '.join(ENDINGS)}, not {ending!r}")
        stems, kept = stems_for([own.path for own in self.specimens], self.sources), []
        for own, stem in zip(self.specimens, stems, strict=True):
            path = Path(folder, stem + (ending or self.ending))
            if real_path(path) in self.template_files:
                kept.append(path)
                continue
            try:
                output = Output(path, "placed", (path.suffix,), overwrite)
                write_with_remarks(output, own.landmarks, [own.problem or d for d in own.doubts])
            except OccupiedError:
                kept.append(path)
        return kept
