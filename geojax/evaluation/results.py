"""What an evaluation found, and under which conditions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Int

from geojax.data.records import Failure, Member
from geojax.evaluation.metrics import METRICS, ContestScores, RetrievalScores
from geojax.evaluation.queries import MicroMacro, QueryDistances, RankingScores
from geojax.geometry.rendering.cameras import Axis
from geojax.learning.neighbours.ranking import Ranking, Vectors


@dataclass(frozen=True, eq=False)
class Conditions:
    """How a result came about. The counts are those of the first repeat.

    Attributes:
        method: The method's name.
        settings: All its settings.
        up: The axis that the shapes were said to stand on.
        task: `classify`, `retrieve` or `regress`.
        seed: The seed, or None for a stored model.
        repeats: The number of splits or runs.
        split: `own`, `random`, `none`, `model` for the shapes that a stored model has not seen,
            `names` for classes by their names, or `folds` for cross-validation.
        train_shapes: The number of shapes that were fitted on.
        test_shapes: The number that were classified or ranked.
        queries: The number of queries.
        labels_used: Whether labels were learned.
        fitted_on_scored_shapes: Whether the scored shapes were seen, without their labels.
    """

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
        if self.split == "names":
            labelled = (
                f" and {self.train_shapes:,} labelled shapes" if self.labels_used else " alone"
            )
            return f"By the names of the classes{labelled}, scored on {self.test_shapes:,}{repeats}"
        if self.split == "model":
            labels = "with labels" if self.labels_used else "without labels"
            return (
                f"{self.method}: a model fitted {labels} on {self.train_shapes:,} shapes, "
                f"scored on {self.test_shapes:,} "
                f"{'that include some of them' if self.fitted_on_scored_shapes else 'others'}"
            )
        if self.split == "folds":
            return (
                f"{self.method}: cross-validated on {self.test_shapes:,} shapes, each scored by a "
                f"model of about {self.train_shapes:,} others{repeats}"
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
    """A scored shape in one repeat, with the calibrated `probability` of the predicted class."""

    repeat: int
    path: str
    label: str
    predicted: str
    probability: float


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What the results of all tasks have. Scores are fractions.

    Attributes:
        conditions: The method, the split and the counts. Another tool's distances have none.
        splits: For each repeat, the shapes with the side that each had.
        notes: What a reader of the result should know.
        failures: The shapes that were left out, each with its `path` and `cause`.
        weights: For each repeat, the share of each block of features, if the method joins several.
    """

    conditions: Conditions | None
    splits: tuple[Sequence[Member], ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]
    weights: tuple[Mapping[str, float], ...] = field(default=(), kw_only=True)

    @property
    def mean_weights(self) -> dict[str, float]:
        """The `weights`, averaged over the repeats."""
        names = self.weights[0] if self.weights else ()
        return {name: float(np.mean([w[name] for w in self.weights])) for name in names}

    def as_json(self) -> dict[str, Any]:
        """The document that the command prints with `--json`."""
        return (asdict(self.conditions) if self.conditions else {}) | {
            "weights": [dict(shares) for shares in self.weights if shares],
            "notes": self.notes,
            "failures": [failure.as_json() for failure in self.failures],
        }


@dataclass(frozen=True, eq=False)
class Classification(Evaluation):
    """What `evaluate` gives for classification. It has all that an `Evaluation` has too.

    Attributes:
        classes: The labels, sorted.
        outcomes: Each scored shape of each repeat: `repeat`, `path`, `label`, `predicted`.
        embed: Gives the vectors of the first repeat's scored shapes.
        probabilities: Gives the probability of each outcome: see `predictions`.
    """

    classes: tuple[str, ...]
    outcomes: tuple[Outcome, ...]
    embed: Callable[[], Vectors] = field(repr=False)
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
        """The share of right answers in each repeat."""
        repeats, right = zip(
            *((p.repeat, p.predicted == p.label) for p in self.outcomes), strict=True
        )
        return tuple((np.bincount(repeats, right)[1:] / np.bincount(repeats)[1:]).tolist())

    @property
    def accuracy(self) -> float:
        """The mean of the `accuracies`."""
        return float(np.mean(self.accuracies))

    @property
    def deviation(self) -> float | None:
        """The sample deviation of the `accuracies`, or None for one repeat."""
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
    """SHREC's measures, over queries and over classes."""

    micro: ContestScores
    macro: ContestScores

    @classmethod
    def of(cls, scores: MicroMacro, year: Literal[2016, 2017]) -> "Contest":
        """The measures of that `year`, among the means of `list_scores`."""
        columns = [0, 1, 2, 3, 4] if year == 2016 else [0, 1, 2, 5, 6]
        return cls(*(ContestScores(*row) for row in scores[:, columns].tolist()))

    def as_json(self) -> dict[str, Any]:
        return {"micro": asdict(self.micro), "macro": asdict(self.macro)}


@dataclass(frozen=True, eq=False)
class Retrieval(Evaluation):
    """What `evaluate` gives for retrieval. It has all that an `Evaluation` has too.

    Attributes:
        repeats: The scores of each repeat.
        distances: Computes the first repeat's distances, a query at a time.
        list_length: The length of the lists that `shrec16` and `shrec17` score.
    """

    repeats: tuple[RankingScores, ...]
    distances: QueryDistances
    list_length: int | None

    @property
    def micro(self) -> RetrievalScores:
        """`nn`, `ft`, `st`, `e`, `dcg`, `map` and `precision`, as means over the queries."""
        return RetrievalScores.of(np.mean([r.princeton[0] for r in self.repeats], axis=0))

    @property
    def macro(self) -> RetrievalScores:
        """As `micro`, but as means of the classes' means."""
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
        """SHREC 2016's measures, as `micro` and `macro`, if a `list_length` was given."""
        return self._contest(2016)

    @property
    def shrec17(self) -> Contest | None:
        """The same with the mAP and NDCG of 2017, which count what a list leaves out."""
        return self._contest(2017)

    @property
    def rankings(self) -> tuple[Ranking, ...]:
        """Each query's ten nearest, in the first repeat."""
        return self.repeats[0].rankings

    @property
    def deviation(self) -> dict[str, float | None]:
        """The sample deviation of each metric over the repeats, or None for one repeat."""
        return {
            name: _deviation([repeat.princeton[0, column] for repeat in self.repeats])
            for column, name in enumerate(METRICS)
        }

    def as_json(self) -> dict[str, Any]:
        without = self.without_copies
        others = {
            "macro": asdict(self.macro),
            "deviation": self.deviation,
            "reranked": self.distances.reranked,
            "copied": self.copied,
            "without_copies": asdict(without) if self.copied and without else None,
        }
        return asdict(self.micro) | others | _contests(self) | super().as_json()

    def _contest(self, year: Literal[2016, 2017]) -> Contest | None:
        scores = [repeat.contest for repeat in self.repeats if repeat.contest is not None]
        return Contest.of(np.mean(scores, axis=0), year) if scores else None


@dataclass(frozen=True, eq=False)
class ListScores(Evaluation):
    """Of SHREC 2016 result files, whose lists are too short for Princeton's measures."""

    shrec16: Contest
    shrec17: Contest

    def as_json(self) -> dict[str, Any]:
        return _contests(self) | super().as_json()


def _contests(result: Retrieval | ListScores) -> dict[str, Any]:
    years = {"shrec16": result.shrec16, "shrec17": result.shrec17}
    return {name: contest.as_json() for name, contest in years.items() if contest}


def _deviation(values: Sequence[float]) -> float | None:
    """The sample deviation over repeats, which one repeat does not have."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else None
