"""Score the estimates of a number on shapes that were not learned, usually by cross-validation."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import DataError, abbreviate
from geojax._base.progress import progress
from geojax.data.records import Collection
from geojax.data.splits import Split, folds, held_out_subjects, own_split
from geojax.data.tables.numbers import looks_numeric, parse_numbers
from geojax.evaluation.protocol import Protocol, repeat_run
from geojax.evaluation.results import Evaluation, sample_deviation
from geojax.evaluation.split_scoring import FittedSplit, FittedSplits, conditions_of
from geojax.evaluation.trials import LabelledInputs
from geojax.learning.gaussian_process import Values
from geojax.methods.contract import Method
from geojax.methods.models.fitting import MIN_SUBJECTS, fit_regression, fold_count
from geojax.methods.models.regression import CONFIDENCE
from geojax.training.run import Run

# The independent shapes that cross-validation needs. A fold of so few holds two at most, so this
# leaves enough to fit on.
MIN_TO_SCORE = MIN_SUBJECTS + 2


class Estimate(NamedTuple):
    """One shape's true `value` in one repeat, and its estimate with the ends of the interval."""

    repeat: int
    path: str
    value: float
    predicted: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Regression(Evaluation):
    """The result of `evaluate` for regression, with all the attributes of an `Evaluation`.

    Attributes:
        predictions: One record for each scored shape in each repeat: `repeat`, `path`, `value`,
            `predicted`, and the `low` and `high` ends of its 90% interval.
    """

    predictions: tuple[Estimate, ...]

    @property
    def r2s(self) -> tuple[float, ...]:
        """R² in each repeat: 1 is perfect, and 0 is no better than the scored shapes' own mean."""
        repeats, values, errors = self._column("repeat"), self._column("value"), self._errors
        chosen = (repeats == repeat for repeat in np.unique(repeats))
        return tuple(float(1 - np.mean(errors[c] ** 2) / values[c].var()) for c in chosen)

    @property
    def r2(self) -> float:
        """The mean of the `r2s`."""
        return float(np.mean(self.r2s))

    @property
    def deviation(self) -> float | None:
        """The sample standard deviation of the `r2s`, or None for one repeat."""
        return sample_deviation(self.r2s)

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
        """The first repeat's predictions, the largest absolute error first."""
        first = (p for p in self.predictions if p.repeat == 1)
        return sorted(first, key=lambda p: -abs(p.predicted - p.value))

    def as_json(self) -> dict[str, Any]:
        """Return the document that the command prints with `--json`."""
        names = ("r2", "deviation", "r2s", "mae", "rmse", "coverage", "width")
        scores = {name: getattr(self, name) for name in names}
        return scores | {"confidence": CONFIDENCE} | super().as_json()

    @property
    def _errors(self) -> Values:
        """Each estimate minus its true value."""
        return self._column("predicted") - self._column("value")

    def _column(self, name: str) -> Values:
        """Return one field of all the predictions as an array."""
        return np.array([getattr(prediction, name) for prediction in self.predictions], float)


def with_numbers(collection: Collection, least: int) -> Collection:
    """Parse the labels as numbers, and return the members that have one.

    Each label is rewritten so that `float` can read it. There must be at `least` so many members.
    """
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
    note = f"left out what has no number: {abbreviate([collection.names[i] for i in gaps])}"
    return kept.with_notes(note) if len(gaps) else kept


def numbers_of(shapes: LabelledInputs) -> Values:
    """Return the labels as an array of floats. `with_numbers` must have rewritten them."""
    return np.array(shapes.labels, float)


def regression_splits(
    shapes: LabelledInputs, protocol: Protocol, run: Run
) -> tuple[str, list[list[Split]]]:
    """Draw the splits for scoring a regression.

    Returns:
        The kind of split (`random`, `own` or `folds`), and for each repeat a list of splits. The
        list holds several for cross-validation, and otherwise one.
    """
    subjects, rng = shapes.subjects, run.generator("splits")
    if fraction := protocol.train_fraction:
        drawn = (held_out_subjects(subjects, fraction, rng) for _ in range(protocol.repeats))
        return "random", [[split] for split in drawn]
    if Collection(shapes.members).has_own_split:
        one_class = [replace(member, label="") for member in shapes.members]
        return "own", [[own_split(one_class)]] * protocol.repeats
    if (count := subjects.max() + 1) < MIN_TO_SCORE:
        raise DataError(
            f"cross-validation needs {MIN_TO_SCORE} independent shapes, and there are {count}: "
            "copies count once, and so do the shapes of one subject or group "
            "(if a column `group` holds treatments, rename it)"
        )
    return "folds", [folds(subjects, fold_count(count), rng) for _ in range(protocol.repeats)]


def score_regression(
    method: Method, shapes: LabelledInputs, protocol: Protocol, run: Run
) -> Regression:
    """Fit a regression with `method` on each split of the `shapes`, and score its estimates."""
    kind, repeats = regression_splits(shapes, protocol, run)
    first, subjects = repeats[0], shapes.subjects
    tested = sum(len(split.test) for split in first)
    conditions = conditions_of(method, protocol, run.seed, kind, len(first[0].train), tested)

    def fit_folds(repeat: int, advance: Callable[[int], None]) -> Iterator[FittedSplit]:
        for split in repeats[repeat]:
            train, stage = shapes.select(split.train), repeat_run(run, repeat)
            stage = replace(stage, subjects=subjects[split.train])
            model = fit_regression(method, train.found, numbers_of(train), stage)
            yield FittedSplit(model, shapes.select(split.test), train.copies)
            advance(1)

    marked = tuple(split.mark(shapes.members) for splits in repeats for split in splits)
    base = Evaluation(conditions, marked, shapes.found.notes, shapes.found.failures)
    with progress("Fitting", len(marked)) as advance:
        return score_estimates((fit_folds(n, advance) for n in range(len(repeats))), base)


def score_estimates(repeats: Iterable[FittedSplits], base: Evaluation) -> Regression:
    """Estimate the test shapes of every fold of every repeat, and add that to the `base` record."""
    rows: list[Estimate] = []
    copied: set[str] = set()
    for repeat, fitted in enumerate(repeats, 1):
        own: list[Estimate] = []
        for model, shapes, learned, _ in fitted:
            numbers = np.transpose([numbers_of(shapes), *model.estimates(shapes.found.descriptors)])
            pairs = zip(shapes.found.paths, numbers.tolist(), strict=True)
            own += (Estimate(repeat, path, *row) for path, row in pairs)
            copied.update(np.array(shapes.found.paths)[np.isin(shapes.copies, learned)])
        if len({row.value for row in own}) < 2:
            raise DataError("the scored shapes all have the same number, so there is no R²")
        rows += sorted(own)
    note = f"{len(copied):,} scored shapes have a copy among the training shapes"
    base = replace(base, notes=base.notes + (note,) * bool(copied))
    return Regression(**vars(base), predictions=tuple(rows))
