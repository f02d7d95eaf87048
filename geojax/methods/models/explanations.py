"""The regions of some shapes that support the class which a model gives them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from geojax._base.files import PathLike
from geojax.data.extraction.sources import Source
from geojax.data.records import Failure
from geojax.data.shape_outputs import outputs_for
from geojax.mesh.records import Mesh


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why a model gives one shape a class.

    Attributes:
        path: The shape's path, or its name if it is in memory.
        label: The class that is explained.
        probability: The model's probability of that class.
        unfamiliar: Whether the shape is unlike all that the model was trained on.
        support: For each vertex of the file, how much the log odds of the class fall when the
            surface around it is taken away. It is negative where a region speaks against the class.
        marked: For each vertex of the file, whether it is in the regions that support it most.
        marked_share: The share of the area that is marked. It is 0 if no region matters by itself.
        probability_without: The probability when all the marked regions are taken away.
        peak: The position of the greatest support, in millimetres.
        mesh: The resampled surface on which this was computed.
        mesh_support: The support at each vertex of that `mesh`.
    """

    path: str
    label: str
    probability: float
    unfamiliar: bool
    support: Float[np.ndarray, " _vertices"] = field(repr=False)
    marked: Bool[np.ndarray, " _vertices"] = field(repr=False)
    marked_share: float
    probability_without: float
    peak: tuple[float, ...]
    mesh: Mesh = field(repr=False)
    mesh_support: Float[np.ndarray, " _resampled"] = field(repr=False)

    def __str__(self) -> str:
        known = f"{self.label}, with probability {self.probability:.2f}"
        if not self.marked_share:
            return f"{known}. No region supports that by itself"
        marked = f"the marked {100 * self.marked_share:.0f} % of the surface"
        return f"{known}, and {self.probability_without:.2f} without {marked}"


@dataclass(frozen=True, eq=False)
class Explanations:
    """The result of `explain`.

    Attributes:
        shapes: An `Explanation` for each shape that could be described.
        notes: What a reader of the result should know.
        failures: The shapes that were left out, each with its `path` and `cause`.
    """

    shapes: tuple[Explanation, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]
    # The digest and the source of each shape, by which its outputs are named.
    sources: tuple[tuple[str, Source], ...] = field(kw_only=True, repr=False)

    def as_json(self) -> list[dict[str, Any]]:
        """Return the document that `geojax explain --json` prints."""
        keys = "path", "label", "probability", "unfamiliar", "marked_share", "probability_without"
        return [{k: getattr(s, k) for k in keys} | {"peak": list(s.peak)} for s in self.shapes]

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write `NAME.csv` for each shape, with the support and the mark of each of its vertices.

        Args:
            folder: Where to write. Shapes of one name are kept apart by their own folders.
            overwrite: Allow files that this method did not write to be replaced.
        """
        paths = [shape.path for shape in self.shapes]
        outputs = outputs_for(paths, self.sources, folder, [".csv"], "explanation", overwrite)
        for shape, (output,) in zip(self.shapes, outputs, strict=True):
            columns = np.column_stack([shape.support, shape.marked])
            with output.writing() as scratch:
                np.savetxt(scratch, columns, "%.5g", ",", header="support,marked", comments="")
