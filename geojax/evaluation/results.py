"""What an evaluation found, and under which conditions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from geojax.datasets.records import Failure, Member
from geojax.evaluation.comparison import Comparison, MicroMacro, Scored
from geojax.evaluation.metrics import METRICS, ContestScores, RetrievalScores
from geojax.geometry.rendering.cameras import Axis
from geojax.neighbours.ranking import Embedded, Ranking


@dataclass(frozen=True, eq=False)
class Conditions:
    """`split` is `own`, `random`, `none` or `model`; the sizes are those of the first repeat."""

    method: str
    settings: dict[str, Any]
    up: Axis | None
    task: str
    seed: int | None
    repeats: int
    split: str
    train_shapes: int
    test_shapes: int
    queries: int
    labels_used: bool
    fitted_on_scored_shapes: bool

    def __str__(self) -> str:
        repeats = f", {self.repeats} repeats" if self.repeats > 1 else ""
        if self.split == "model":
            labels = "with labels" if self.labels_used else "without labels"
            return (
                f"{self.method}: a model fitted {labels} on {self.train_shapes:,} shapes, "
                f"scored on {self.test_shapes:,} "
                f"{'that include some of them' if self.fitted_on_scored_shapes else 'others'}"
            )
        if not self.labels_used:
            return (
                f"{self.method}: fitted without labels on the {self.test_shapes:,} shapes "
                f"that it ranks{repeats}"
            )
        split = "the collection's own split" if self.split == "own" else "random split"
        return (
            f"{self.method}: trained with labels on {self.train_shapes:,} shapes, "
            f"scored on {self.test_shapes:,} others ({split}{repeats})"
        )


class Outcome(NamedTuple):
    """A scored shape. It is `copied` if the model learned the label of a copy of it."""

    repeat: int
    path: str
    label: str
    predicted: str
    copied: bool


class Prediction(NamedTuple):
    repeat: int
    path: str
    label: str
    predicted: str
    probability: float


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`splits` has, for each repeat, the shapes under their names with the side that each had.

    `weights` has the shares that each repeat gave its parts. Another tool's distances have
    neither conditions nor splits.
    """

    conditions: Conditions | None
    splits: tuple[Sequence[Member], ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]
    weights: tuple[Mapping[str, float], ...] = field(default=(), kw_only=True)

    @property
    def mean_weights(self) -> dict[str, float]:
        names = self.weights[0] if self.weights else ()
        return {name: float(np.mean([w[name] for w in self.weights])) for name in names}

    def as_json(self) -> dict[str, Any]:
        return (asdict(self.conditions) if self.conditions else {}) | {
            "weights": [dict(shares) for shares in self.weights if shares],
            "notes": self.notes,
            "failures": [asdict(failure) for failure in self.failures],
        }


@dataclass(frozen=True, eq=False)
class Classification(Evaluation):
    """`outcomes` has every scored shape of every repeat. `embed()` gives the first's vectors."""

    classes: tuple[str, ...]
    outcomes: tuple[Outcome, ...]
    embed: Callable[[], Embedded] = field(repr=False)
    probabilities: Callable[[], Sequence[float]] = field(repr=False)

    @cached_property
    def predictions(self) -> tuple[Prediction, ...]:
        """The outcomes with calibrated probabilities. For those, a network is trained once more."""
        both = zip(self.outcomes, self.probabilities(), strict=True)
        return tuple(Prediction(*outcome[:4], probability) for outcome, probability in both)

    @property
    def copied(self) -> int:
        """How many scored shapes have a copy among the training shapes."""
        return len({outcome.path for outcome in self.outcomes if outcome.copied})

    @property
    def without_copies(self) -> float | None:
        """The accuracy on the others, or None if there are none."""
        right = [o.predicted == o.label for o in self.outcomes if not o.copied]
        return float(np.mean(right)) if right else None

    @property
    def accuracies(self) -> tuple[float, ...]:
        repeats, right = zip(
            *((p.repeat, p.predicted == p.label) for p in self.outcomes), strict=True
        )
        return tuple((np.bincount(repeats, right)[1:] / np.bincount(repeats)[1:]).tolist())

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.accuracies))

    @property
    def deviation(self) -> float | None:
        return _deviation(self.accuracies)

    @property
    def confusion(self) -> Int[np.ndarray, "classes classes"]:
        """`confusion[i, j]` counts the shapes of class i that were called j, over all repeats."""
        number = {label: index for index, label in enumerate(self.classes)}
        counts = np.zeros((len(number), len(number)), np.int64)
        for outcome in self.outcomes:
            counts[number[outcome.label], number[outcome.predicted]] += 1
        return counts

    def as_json(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "deviation": self.deviation,
            "accuracies": self.accuracies,
            "classes": self.classes,
            "confusion": self.confusion.tolist(),
            "copied": self.copied,
            "without_copies": {"accuracy": self.without_copies} if self.copied else None,
        } | super().as_json()


class Contest(NamedTuple):
    """SHREC 2016's measures, over queries and over classes."""

    micro: ContestScores
    macro: ContestScores

    @classmethod
    def of(cls, scores: MicroMacro) -> "Contest":
        return cls(*(ContestScores(*row) for row in scores.tolist()))

    def as_json(self) -> dict[str, Any]:
        return {"shrec16": {"micro": asdict(self.micro), "macro": asdict(self.macro)}}


@dataclass(frozen=True, eq=False)
class Retrieval(Evaluation):
    """`micro` averages over queries, `macro` over classes. `comparison` is the first repeat's."""

    repeats: tuple[Scored, ...]
    comparison: Comparison
    list_length: int | None

    @property
    def micro(self) -> RetrievalScores:
        return RetrievalScores.of(np.mean([r.princeton[0] for r in self.repeats], axis=0))

    @property
    def macro(self) -> RetrievalScores:
        return RetrievalScores.of(np.mean([r.princeton[1] for r in self.repeats], axis=0))

    @property
    def copied(self) -> int:
        """How many queries have a copy in the gallery or in training, in the first repeat."""
        return self.repeats[0].copied

    @property
    def without_copies(self) -> RetrievalScores | None:
        """As `micro`, with each query's copies left out; None if that leaves nothing to score."""
        scores = [r.without_copies for r in self.repeats if r.without_copies is not None]
        return RetrievalScores.of(np.mean(scores, axis=0)) if scores else None

    @property
    def shrec16(self) -> Contest | None:
        scores = [repeat.contest for repeat in self.repeats if repeat.contest is not None]
        return Contest.of(np.mean(scores, axis=0)) if scores else None

    @property
    def rankings(self) -> tuple[Ranking, ...]:
        """Each query's ten nearest, in the first repeat."""
        return self.repeats[0].rankings

    @property
    def deviation(self) -> dict[str, float | None]:
        return {
            name: _deviation([repeat.princeton[0, column] for repeat in self.repeats])
            for column, name in enumerate(METRICS)
        }

    def as_json(self) -> dict[str, Any]:
        without = self.without_copies
        others = {
            "macro": asdict(self.macro),
            "deviation": self.deviation,
            "reranked": self.comparison.reranked,
            "copied": self.copied,
            "without_copies": asdict(without) if self.copied and without else None,
        }
        contest = self.shrec16.as_json() if self.shrec16 else {}
        return asdict(self.micro) | others | contest | super().as_json()


@dataclass(frozen=True, eq=False)
class ListScores(Evaluation):
    """Of SHREC 2016 result files, whose lists are too short for Princeton's measures."""

    shrec16: Contest

    def as_json(self) -> dict[str, Any]:
        return self.shrec16.as_json() | super().as_json()


def _deviation(values: Sequence[float]) -> float | None:
    """The sample deviation over repeats, which one repeat does not have."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else None
