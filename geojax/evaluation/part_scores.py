"""The scores of a segmentation: the share of faces and of area that is right, and the IoU."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from geojax.evaluation.results import Evaluation, sample_deviation
from geojax.mesh.file_faces import FaceLabels
from geojax.methods.models.segmentations import Segmentations


class SegmentedShape(NamedTuple):
    """One shape's scores in one repeat: the shares of its faces and its area that are right."""

    repeat: int
    path: str
    accuracy: float
    area_accuracy: float


@dataclass(frozen=True, eq=False)
class PartScores(Evaluation):
    """The result of `evaluate` for segmentation, with all the attributes of an `Evaluation`.

    Every score is on the files' own faces, and a face without a label does not count.

    Attributes:
        parts: The names of the parts.
        outcomes: One record for each scored shape in each repeat, with its `repeat`, `path`,
            `accuracy` and `area_accuracy`.
        confusions: For each repeat, the number of faces of each true part (row) that got each
            predicted part (column).
        predicted: The first repeat's answers, as `predict` returns them.
        truth: For each of those shapes, the true index into `parts` of each face, or −1.
    """

    parts: tuple[str, ...]
    outcomes: tuple[SegmentedShape, ...]
    confusions: Int[np.ndarray, "repeats parts parts"] = field(repr=False)
    predicted: Segmentations = field(repr=False)
    truth: tuple[FaceLabels, ...] = field(repr=False)

    @property
    def confusion(self) -> Int[np.ndarray, "parts parts"]:
        """The `confusions`, summed over the repeats."""
        return self.confusions.sum(axis=0)

    @property
    def accuracies(self) -> tuple[float, ...]:
        """The share of all scored faces that is right, in each repeat."""
        return tuple(float(counts.trace() / counts.sum()) for counts in self.confusions)

    @property
    def accuracy(self) -> float:
        """The mean of the `accuracies`."""
        return float(np.mean(self.accuracies))

    @property
    def deviation(self) -> float | None:
        """The sample standard deviation of the `accuracies`, or None for one repeat."""
        return sample_deviation(self.accuracies)

    @property
    def area_accuracy(self) -> float:
        """The share of a shape's area that is right, averaged over the shapes."""
        return float(np.mean([outcome.area_accuracy for outcome in self.outcomes]))

    @property
    def iou(self) -> dict[str, float]:
        """Each part's intersection over union, counted in faces over all scored shapes.

        A part that is neither true nor predicted anywhere has none.
        """
        right: Float[np.ndarray, " parts"] = self.confusion.diagonal()
        unions = self.confusion.sum(axis=0) + self.confusion.sum(axis=1) - right
        return {name: float(right[i] / unions[i]) for i, name in enumerate(self.parts) if unions[i]}

    @property
    def miou(self) -> float:
        """The mean of `iou` over the parts."""
        return float(np.mean(list(self.iou.values())))

    def as_json(self) -> dict[str, Any]:
        """Return the document that the command prints with `--json`."""
        names = "accuracy", "area_accuracy", "miou", "deviation", "accuracies", "iou", "parts"
        scores = {name: getattr(self, name) for name in names}
        return scores | {"confusion": self.confusion.tolist()} | super().as_json()
