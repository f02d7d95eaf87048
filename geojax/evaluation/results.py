"""What an evaluation found, and under which conditions."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from jaxtyping import Int

from geojax.data.records import Failure
from geojax.evaluation.measures import MEASURES, RetrievalScores
from geojax.neighbours.ranking import Ranking


@dataclass(frozen=True, eq=False)
class Conditions:
    """`split` is `own`, `random` or `none`; the sizes are those of the first repeat."""

    method: str
    settings: dict[str, Any]
    task: str
    seed: int
    repeats: int
    split: str
    train_shapes: int
    test_shapes: int
    labels_used: bool
    fitted_on_scored_shapes: bool


@dataclass(frozen=True, eq=False)
class Evaluation:
    conditions: Conditions
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]

    def as_json(self) -> dict[str, Any]:
        return asdict(self.conditions) | {
            "notes": self.notes,
            "failures": [asdict(failure) for failure in self.failures],
        }


@dataclass(frozen=True, eq=False)
class Classification(Evaluation):
    """`confusion[i, j]` counts the shapes of class i that were called j, over all repeats."""

    accuracies: tuple[float, ...]
    classes: tuple[str, ...]
    confusion: Int[np.ndarray, "classes classes"]

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.accuracies))

    @property
    def deviation(self) -> float | None:
        return _deviation(self.accuracies)

    def as_json(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "deviation": self.deviation,
            "accuracies": self.accuracies,
            "classes": self.classes,
            "confusion": self.confusion.tolist(),
        } | super().as_json()


@dataclass(frozen=True, eq=False)
class Retrieval(Evaluation):
    """`micro` averages over queries and `macro` over classes. `rankings` are the first repeat's."""

    micro: RetrievalScores
    macro: RetrievalScores
    micro_by_repeat: tuple[RetrievalScores, ...]
    rankings: tuple[Ranking, ...]

    @property
    def deviation(self) -> dict[str, float | None]:
        return {
            name: _deviation(tuple(getattr(scores, name) for scores in self.micro_by_repeat))
            for name in MEASURES
        }

    def as_json(self) -> dict[str, Any]:
        others = {"macro": asdict(self.macro), "deviation": self.deviation}
        return asdict(self.micro) | others | super().as_json()


def _deviation(values: tuple[float, ...]) -> float | None:
    """The sample deviation over repeats, which one repeat does not have."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else None
