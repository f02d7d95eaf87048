"""Scoring estimates of a number, on shapes that were not learned."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import DataError, some_of
from geojax._base.progress import progress
from geojax.data.records import Collection
from geojax.data.splits import Split, folds, held_out_subjects, own_split
from geojax.data.tables.numbers import looks_numeric, parse_numbers
from geojax.evaluation.protocol import Protocol, repeat_run
from geojax.evaluation.results import Conditions, Evaluation
from geojax.evaluation.trials import LabelledInputs, Trial
from geojax.learning.gaussian_process import Values
from geojax.methods.contract import Method
from geojax.methods.models.fitting import FEWEST_SUBJECTS, fit_regression, fold_count
from geojax.methods.models.regression import CONFIDENCE
from geojax.training.run import Run

FEWEST_TO_SCORE = FEWEST_SUBJECTS + 2


class Estimate(NamedTuple):
    """A scored shape in one repeat: its true `value`, and what was `predicted`, `low` to `high`."""

    repeat: int
    path: str
    value: float
    predicted: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Regression(Evaluation):
    """What `evaluate` gives for regression. It has all that an `Evaluation` has too.

    Attributes:
        predictions: Each scored shape of each repeat: `repeat`, `path`, `value`, `predicted`, and
            the `low` and `high` ends of its 90% interval.
    """

    predictions: tuple[Estimate, ...]

    @property
    def r2s(self) -> tuple[float, ...]:
        """R² in each repeat: 1 is perfect, and 0 as good as the scored shapes' own mean."""
        repeats, values, errors = self._column("repeat"), self._column("value"), self._errors
        chosen = (repeats == repeat for repeat in np.unique(repeats))
        return tuple(float(1 - np.mean(errors[c] ** 2) / values[c].var()) for c in chosen)

    @property
    def r2(self) -> float:
        """The mean of the `r2s`."""
        return float(np.mean(self.r2s))

    @property
    def deviation(self) -> float | None:
        """The sample deviation of the `r2s`, or None for one repeat."""
        return float(np.std(self.r2s, ddof=1)) if len(self.r2s) > 1 else None

    @property
    def mae(self) -> float:
        """The mean absolute error, in the number's own unit."""
        return float(np.abs(self._errors).mean())

    @property
    def rmse(self) -> float:
        """The root mean squared error."""
        return float(np.sqrt(np.mean(self._errors**2)))

    @property
    def coverage(self) -> float:
        """The share of the intervals that hold the true value."""
        return float(np.mean([p.low <= p.value <= p.high for p in self.predictions]))

    @property
    def width(self) -> float:
        """The median width of an interval."""
        return float(np.median(self._column("high") - self._column("low")))

    @property
    def worst_first(self) -> list[Estimate]:
        """The first repeat's predictions, by the size of their errors."""
        first = (p for p in self.predictions if p.repeat == 1)
        return sorted(first, key=lambda p: -abs(p.predicted - p.value))

    def as_json(self) -> dict[str, Any]:
        names = ("r2", "deviation", "r2s", "mae", "rmse", "coverage", "width")
        scores = {name: getattr(self, name) for name in names}
        return scores | {"confidence": CONFIDENCE} | super().as_json()

    @property
    def _errors(self) -> Values:
        return self._column("predicted") - self._column("value")

    def _column(self, name: str) -> Values:
        return np.array([getattr(prediction, name) for prediction in self.predictions], float)


def with_numbers(collection: Collection, least: int) -> Collection:
    """The members whose labels are numbers, of which there must be `least`, written plainly."""
    labels = [member.label or "" for member in collection.members]
    try:
        values = parse_numbers(labels)
    except DataError as error:
        if looks_numeric(labels):
            raise DataError(f"in the column to estimate, {error}") from None
        raise DataError(f"{error}: --label-column chooses the column to estimate") from None
    pairs = list(zip(collection.members, values.tolist(), strict=True))
    members = tuple(replace(m, label=repr(value)) for m, value in pairs if not np.isnan(value))
    if len(members) < least:
        raise DataError(
            f"regression needs {least} shapes with a number, and there are {len(members)}"
            + ("" if members else ": give --labels and --label-column")
        )
    kept, gaps = replace(collection, members=members), np.flatnonzero(np.isnan(values))
    note = f"left out what has no number: {some_of([collection.names[i] for i in gaps])}"
    return kept.with_notes(note) if len(gaps) else kept


def numbers_of(shapes: LabelledInputs) -> Values:
    """The labels of `shapes` that went through `with_numbers`."""
    return np.array(shapes.labels, float)


def regression_splits(
    shapes: LabelledInputs, protocol: Protocol, run: Run
) -> tuple[str, list[list[Split]]]:
    """The kind of split, and those of each repeat: several for cross-validation, and else one."""
    subjects, rng = shapes.subjects, run.generator("splits")
    if fraction := protocol.train_fraction:
        drawn = (held_out_subjects(subjects, fraction, rng) for _ in range(protocol.repeats))
        return "random", [[split] for split in drawn]
    if Collection(shapes.members).has_own_split:
        one_class = [replace(member, label="") for member in shapes.members]
        return "own", [[own_split(one_class)]] * protocol.repeats
    if (count := subjects.max() + 1) < FEWEST_TO_SCORE:
        raise DataError(
            f"cross-validation needs {FEWEST_TO_SCORE} independent shapes, and there are {count}: "
            "copies count once, and so do the shapes of one subject or group "
            "(if a column `group` holds treatments, rename it)"
        )
    return "folds", [folds(subjects, fold_count(count), rng) for _ in range(protocol.repeats)]


def score_regression(
    method: Method, shapes: LabelledInputs, protocol: Protocol, run: Run
) -> Regression:
    """Fit and score a `method` on the `shapes`, under a `protocol`."""
    kind, repeats = regression_splits(shapes, protocol, run)
    first, subjects = repeats[0], shapes.subjects
    tested = sum(len(split.test) for split in first)
    conditions = Conditions(
        method=method.name,
        settings=method.settings,
        up=method.up,
        task=protocol.task,
        seed=run.seed,
        repeats=protocol.repeats,
        split=kind,
        train_shapes=len(first[0].train),
        test_shapes=tested,
        queries=tested,
        labels_used=True,
        fitted_on_scored_shapes=False,
    )

    def trials(repeat: int, advance: Any) -> Iterator[Trial]:
        for split in repeats[repeat]:
            train, stage = shapes.select(split.train), repeat_run(run, repeat)
            stage = replace(stage, subjects=subjects[split.train])
            model = fit_regression(method, train.found, numbers_of(train), stage)
            yield Trial(model, shapes.select(split.test), train.copies)
            advance(1)

    sides = tuple(shapes.sides(split) for splits in repeats for split in splits)
    about = Evaluation(conditions, sides, shapes.found.notes, shapes.found.failures)
    with progress("Fitting", len(sides)) as advance:
        return regress((trials(repeat, advance) for repeat in range(len(repeats))), about)


def regress(repeats: Iterable[Iterable[Trial]], about: Evaluation) -> Regression:
    """The regression that the trials of these `repeats` make, with what `about` says of them."""
    rows: list[Estimate] = []
    copied: set[str] = set()
    for repeat, trials in enumerate(repeats, 1):
        own: list[Estimate] = []
        for model, shapes, learned, _ in trials:
            numbers = np.transpose([numbers_of(shapes), *model.estimates(shapes.found.descriptors)])
            pairs = zip(shapes.found.paths, numbers.tolist(), strict=True)
            own += (Estimate(repeat, path, *row) for path, row in pairs)
            copied.update(np.array(shapes.found.paths)[np.isin(shapes.copies, learned)])
        if len({row.value for row in own}) < 2:
            raise DataError("the scored shapes all have the same number, so there is no R²")
        rows += sorted(own)
    note = f"{len(copied):,} scored shapes have a copy among the training shapes"
    about = replace(about, notes=about.notes + (note,) * bool(copied))
    return Regression(**vars(about), predictions=tuple(rows))
