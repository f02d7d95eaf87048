"""The results of an evaluation: its scores, and the conditions under which they hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from jaxtyping import Int

from geojax.data.records import Failure, Member
from geojax.evaluation.metrics import METRICS, RetrievalScores, ShrecScores
from geojax.evaluation.queries import MicroMacro, QueryDistances, RankingScores
from geojax.geometry.rendering.cameras import Axis
from geojax.learning.neighbours.ranking import Ranking, Vectors


@dataclass(frozen=True, eq=False)
class Conditions:
    """The conditions under which a result was measured. The counts are those of the first repeat.

    Attributes:
        method: The method's name.
        settings: All its settings.
        up: The up axis that was given for the shapes, if any.
        task: `classify`, `retrieve`, `regress` or `segment`.
        seed: The seed, or None for a stored model.
        repeats: The number of splits or runs.
        split: The kind of split: the collection's `own`, `random`, `none`, `model` for the shapes
            that a stored model has not seen, `names` for classification by the names of the
            classes, or `folds` for cross-validation.
        train_shapes: The number of shapes that were fitted on.
        test_shapes: The number that were classified or ranked.
        queries: The number of queries.
        labels_used: Whether labels were learned.
        fitted_on_scored_shapes: Whether fitting saw the scored shapes, without their labels.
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
            shots = f" and {self.train_shapes:,} labelled shapes" if self.labels_used else " alone"
            return f"By the names of the classes{shots}, scored on {self.test_shapes:,}{repeats}"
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


class ClassifiedShape(NamedTuple):
    """One shape's true and predicted class in one repeat.

    It is `copied` if the model learned the label of a copy of it.
    """

    repeat: int
    path: str
    label: str
    predicted: str
    copied: bool


class ClassPrediction(NamedTuple):
    """One shape's true and predicted class in one repeat, with the calibrated `probability`."""

    repeat: int
    path: str
    label: str
    predicted: str
    probability: float


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The attributes that the results of all tasks share. Scores are fractions.

    Attributes:
        conditions: The method, the split and the counts. It is None for distances or descriptors
            that were scored from a file.
        splits: For each repeat, all the shapes, each with its `split` set to `train` or `test`, or
            to None if it was in neither part.
        notes: What a reader of the result should know.
        failures: The shapes that were left out, each with its `path` and `cause`.
        weights: For each repeat, the weight of each block of features, if the method joins several.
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
        """Return the document that the command prints with `--json`."""
        return (asdict(self.conditions) if self.conditions else {}) | {
            "weights": [dict(shares) for shares in self.weights if shares],
            "notes": self.notes,
            "failures": [failure.as_json() for failure in self.failures],
        }


@dataclass(frozen=True, eq=False)
class Classification(Evaluation):
    """The result of `evaluate` for classification, with all the attributes of an `Evaluation`.

    Attributes:
        classes: The labels, sorted.
        outcomes: One record for each scored shape in each repeat, with its `repeat`, `path`,
            `label` and `predicted` class.
        embed: A function that returns the vectors of the first repeat's scored shapes.
        probabilities: A function that returns the calibrated probability of each outcome.
            `predictions` joins them to the outcomes.
    """

    classes: tuple[str, ...]
    outcomes: tuple[ClassifiedShape, ...]
    embed: Callable[[], Vectors] = field(repr=False)
    probabilities: Callable[[], Sequence[float]] = field(repr=False)

    @cached_property
    def predictions(self) -> tuple[ClassPrediction, ...]:
        """The outcomes with calibrated probabilities. A network is trained once more for them."""
        both = zip(self.outcomes, self.probabilities(), strict=True)
        return tuple(ClassPrediction(*outcome[:4], probability) for outcome, probability in both)

    @property
    def copied(self) -> int:
        """The number of scored shapes that have a copy among the training shapes."""
        return len({outcome.path for outcome in self.outcomes if outcome.copied})

    @property
    def without_copies(self) -> float | None:
        """The accuracy on the shapes with no copy in training, or None if there are no such."""
        right = [o.predicted == o.label for o in self.outcomes if not o.copied]
        return float(np.mean(right)) if right else None

    @property
    def accuracies(self) -> tuple[float, ...]:
        """The share of right answers in each repeat."""
        repeats = [outcome.repeat for outcome in self.outcomes]
        right = [outcome.predicted == outcome.label for outcome in self.outcomes]
        return tuple((np.bincount(repeats, right)[1:] / np.bincount(repeats)[1:]).tolist())

    @property
    def accuracy(self) -> float:
        """The mean of the `accuracies`."""
        return float(np.mean(self.accuracies))

    @property
    def deviation(self) -> float | None:
        """The sample standard deviation of the `accuracies`, or None for one repeat."""
        return sample_deviation(self.accuracies)

    @property
    def confusion(self) -> Int[np.ndarray, "classes classes"]:
        """The confusion matrix over all repeats, with true classes as rows.

        `confusion[i, j]` counts the shapes of class i that were predicted to be of class j.
        """
        index = {label: position for position, label in enumerate(self.classes)}
        counts = np.zeros((len(index), len(index)), np.int64)
        for outcome in self.outcomes:
            counts[index[outcome.label], index[outcome.predicted]] += 1
        return counts

    def as_json(self) -> dict[str, Any]:
        """Return the document that the command prints with `--json`."""
        return {
            "accuracy": self.accuracy,
            "deviation": self.deviation,
            "accuracies": self.accuracies,
            "classes": self.classes,
            "confusion": self.confusion.tolist(),
            "copied": self.copied,
            "without_copies": {"accuracy": self.without_copies} if self.copied else None,
        } | super().as_json()


class ShrecMeans(NamedTuple):
    """SHREC's measures, as means over the queries (`micro`) and over the classes (`macro`)."""

    micro: ShrecScores
    macro: ShrecScores

    @classmethod
    def of(cls, scores: MicroMacro, year: Literal[2016, 2017]) -> Self:
        """Pick the measures of one `year` from the micro and macro means of `list_scores`."""
        columns = [0, 1, 2, 3, 4] if year == 2016 else [0, 1, 2, 5, 6]
        return cls(*(ShrecScores(*row) for row in scores[:, columns].tolist()))

    def as_json(self) -> dict[str, Any]:
        """Return both means as they appear in what `--json` prints."""
        return {"micro": asdict(self.micro), "macro": asdict(self.macro)}


@dataclass(frozen=True, eq=False)
class Retrieval(Evaluation):
    """The result of `evaluate` for retrieval, with all the attributes of an `Evaluation`.

    Attributes:
        repeats: The scores of each repeat.
        distances: Computes the first repeat's distances, one query at a time.
        list_length: The length of the lists that `shrec16` and `shrec17` score.
    """

    repeats: tuple[RankingScores, ...]
    distances: QueryDistances
    list_length: int | None

    @property
    def micro(self) -> RetrievalScores:
        """The means over all queries of `nn`, `ft`, `st`, `e`, `dcg`, `map` and `precision`."""
        return RetrievalScores.of(np.mean([r.princeton[0] for r in self.repeats], axis=0))

    @property
    def macro(self) -> RetrievalScores:
        """The measures of `micro`, averaged within each class and then over the classes."""
        return RetrievalScores.of(np.mean([r.princeton[1] for r in self.repeats], axis=0))

    @property
    def copied(self) -> int:
        """The number of queries with a copy in the gallery or in training, in the first repeat."""
        return self.repeats[0].copied

    @property
    def without_copies(self) -> RetrievalScores | None:
        """The measures of `micro` with each query's copies left out, or None if none is left."""
        scores = [r.without_copies for r in self.repeats if r.without_copies is not None]
        return RetrievalScores.of(np.mean(scores, axis=0)) if scores else None

    @property
    def shrec16(self) -> ShrecMeans | None:
        """SHREC 2016's measures, as `micro` and `macro`, if a `list_length` was given."""
        return self._shrec_means(2016)

    @property
    def shrec17(self) -> ShrecMeans | None:
        """SHREC 2017's measures, whose mAP and NDCG also count the relevant shapes not listed."""
        return self._shrec_means(2017)

    @property
    def rankings(self) -> tuple[Ranking, ...]:
        """The ten nearest shapes to each query, in the first repeat."""
        return self.repeats[0].rankings

    @property
    def deviation(self) -> dict[str, float | None]:
        """Each metric's sample standard deviation over the repeats, or None for one repeat."""
        return {
            name: sample_deviation([repeat.princeton[0, column] for repeat in self.repeats])
            for column, name in enumerate(METRICS)
        }

    def as_json(self) -> dict[str, Any]:
        """Return the document that the command prints with `--json`."""
        without = self.without_copies
        others = {
            "macro": asdict(self.macro),
            "deviation": self.deviation,
            "reranked": self.distances.reranked,
            "copied": self.copied,
            "without_copies": asdict(without) if self.copied and without else None,
        }
        return asdict(self.micro) | others | _shrec_json(self) | super().as_json()

    def _shrec_means(self, year: Literal[2016, 2017]) -> ShrecMeans | None:
        """Return SHREC's measures of one `year` over the repeats, or None without a list length."""
        scores = [repeat.shrec for repeat in self.repeats if repeat.shrec is not None]
        return ShrecMeans.of(np.mean(scores, axis=0), year) if scores else None


@dataclass(frozen=True, eq=False)
class ListScores(Evaluation):
    """The result of `score` for SHREC result files, whose lists are too short for other measures.

    Attributes:
        shrec16: SHREC 2016's measures, as `micro` and `macro`.
        shrec17: SHREC 2017's measures, in the same form.
    """

    shrec16: ShrecMeans
    shrec17: ShrecMeans

    def as_json(self) -> dict[str, Any]:
        """Return the document that the command prints with `--json`."""
        return _shrec_json(self) | super().as_json()


def _shrec_json(result: Retrieval | ListScores) -> dict[str, Any]:
    """Return the `shrec16` and `shrec17` entries of the JSON document, if the `result` has them."""
    years = {"shrec16": result.shrec16, "shrec17": result.shrec17}
    return {name: shrec.as_json() for name, shrec in years.items() if shrec}


def sample_deviation(values: Sequence[float]) -> float | None:
    """Return the sample standard deviation of the `values`, or None if there is only one."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else None
