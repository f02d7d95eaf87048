"""Test each column of a table against shape, allowing for size and for repeated subjects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Bool

from geojax.data.splits import Subjects
from geojax.evaluation.analysis.permutation import Design, Effect, permutation_test
from geojax.evaluation.analysis.projections import means_by
from geojax.evaluation.analysis.variables import Variable
from geojax.evaluation.significance import holm
from geojax.learning.contract import Rows
from geojax.training.run import Run

Level = Literal["shapes", "between subjects", "within subjects"]

# The most groups for which every pair is tested, which makes 28 tests. Set by judgement.
_MAX_PAIRED_GROUPS = 8


class GroupPairTest(NamedTuple):
    """The test of just two groups `a` and `b` of a column, allowing for size.

    `p_holm` is `p` adjusted by Holm's method for all the pairs of that column.
    """

    a: str
    b: str
    r2: float
    p: float
    p_holm: float


@dataclass(frozen=True)
class ColumnTest:
    """The test of one column against shape. Its `r2` and `p` are those of `given_size`.

    Attributes:
        column: The column's heading.
        groups: Its groups, or none if it holds numbers.
        level: What is compared. It is `shapes` if each subject has one. Otherwise it is the means
            of the subjects (`between subjects`), or the shapes of each (`within subjects`).
        shapes: The number of shapes with a value.
        alone: Its effect without covariates: `r2`, `omega2`, `f`, `df`, `residual_df` and `p`.
        given_size: Its effect beyond that of size. It equals `alone` for the size itself, and for
            specimens that were normalised to one size.
        given_all: Its effect beyond size and the other columns, if enough shapes have them all.
        pairs: For three to eight groups, a test of each pair of groups with more than one shape.
        p_holm: `p`, adjusted for the number of tests by Holm's method.
    """

    column: str
    groups: tuple[str, ...]
    level: Level
    shapes: int
    alone: Effect
    given_size: Effect
    given_all: Effect | None
    pairs: tuple[GroupPairTest, ...]
    p_holm: float = 1.0

    @property
    def r2(self) -> float:
        """The share of the variation in shape that the column explains beyond size."""
        return self.given_size.r2

    @property
    def p(self) -> float:
        """The p-value of its effect beyond size."""
        return self.given_size.p

    def as_json(self) -> dict[str, Any]:
        """Return this test's entry in what `geojax analyse --json` prints."""
        effects = {name: getattr(self, name) for name in ("alone", "given_size", "given_all")}
        return (
            vars(self)
            | {"r2": self.r2, "p": self.p, "pairs": [pair._asdict() for pair in self.pairs]}
            | {name: effect and effect._asdict() for name, effect in effects.items()}
        )


@dataclass(frozen=True, eq=False)
class Study:
    """The data and the settings that the tests of all columns share.

    Attributes:
        features: A row for each shape.
        size: The logarithm of each shape's size, or None if the specimens were normalised.
        subjects: The id of each shape's subject.
        permutations: The number to draw for each test.
        run: The seed.
    """

    features: Rows
    size: Variable | None
    subjects: Subjects
    permutations: int
    run: Run

    def test_all(self, variables: Sequence[Variable]) -> list[ColumnTest]:
        """Test the `variables` and the size at every possible level, with Holm's adjustment."""
        has_repeats = len(np.unique(self.subjects)) < len(self.subjects)
        levels: list[Level] = ["between subjects", "within subjects"] if has_repeats else ["shapes"]
        attempts = (
            self._test_column(
                variable, [other for other in variables if other is not variable], level
            )
            for variable in (*variables, *self._covariates)
            for level in levels
        )
        tests = [test for test in attempts if test]
        adjusted = holm([test.p for test in tests])
        return [replace(test, p_holm=p) for test, p in zip(tests, adjusted, strict=True)]

    @property
    def _covariates(self) -> list[Variable]:
        """The variables that a test allows for by default: the size, if there is one."""
        return [self.size] if self.size else []

    def _test_column(
        self, variable: Variable, others: list[Variable], level: Level
    ) -> ColumnTest | None:
        """Test a `variable`'s effect on shape: alone, given size, and given the `others` too.

        Return None if the effect cannot be tested alone or given size.
        """
        size = [] if variable is self.size else self._covariates
        alone = self._test_effect(variable, [], level)
        given_size = self._test_effect(variable, size, level) if size else alone
        if not (alone and given_size):
            return None
        given_all = self._test_effect(variable, size + others, level) if others else None
        shapes, pairs = int(variable.is_known.sum()), self._test_pairs(variable, level)
        effects = alone, given_size, given_all
        return ColumnTest(variable.name, variable.groups, level, shapes, *effects, pairs)

    def _test_pairs(self, variable: Variable, level: Level) -> tuple[GroupPairTest, ...]:
        """Test each pair of a variable's groups, unless it has only two or too many."""
        groups, effects = variable.groups, {}
        paired = [n for n in range(len(groups)) if (variable.values == n).sum() > 1]
        if len(groups) <= 2 or len(paired) > _MAX_PAIRED_GROUPS:
            return ()
        for a, b in combinations(paired, 2):
            two = np.where(np.isin(variable.values, (a, b)), variable.values, np.nan)
            if effect := self._test_effect(variable._replace(values=two), self._covariates, level):
                effects[groups[a], groups[b]] = effect
        adjusted = zip(effects.items(), holm([e.p for e in effects.values()]), strict=True)
        return tuple(GroupPairTest(*names, e.r2, e.p, p) for (names, e), p in adjusted)

    def _test_effect(
        self, variable: Variable, given: list[Variable], level: Level
    ) -> Effect | None:
        """Run one permutation test of a `variable`, with the `given` variables as covariates.

        It returns None if no test is possible.
        """
        design, rng = self.design_of(variable, given, level), self.run.generator("permutations")
        return design and permutation_test(design, self.permutations, rng)

    def design_of(self, variable: Variable, given: list[Variable], level: Level) -> Design | None:
        """Return the data for a test of a `variable`, with the `given` variables as covariates.

        It has the shapes that have all those values, and is None if there are none. Between
        subjects it holds the subjects' means, and within subjects each subject is a stratum.
        """
        known = np.all([v.is_known for v in (variable, *given)], axis=0)
        if not known.any():
            return None
        if level == "between subjects":
            known = self._balance_subjects(known)
        covariates = np.hstack([variable.design[:, :0], *(other.design for other in given)])
        arrays = [array[known] for array in (self.features, variable.design, covariates)]
        subjects = np.unique(self.subjects[known], return_inverse=True)[1]
        is_within = level == "within subjects"
        features, effect, covariates = (a if is_within else means_by(subjects, a) for a in arrays)
        return Design(features, effect, covariates, subjects if is_within else None)

    def _balance_subjects(self, known: Bool[np.ndarray, " shapes"]) -> Bool[np.ndarray, " shapes"]:
        """Return a random subset of the mask `known` that has equally many shapes of each subject.

        A mean of more scans varies less, so means of unequal numbers could not be exchanged.
        """
        rows = self.run.generator("scans").permutation(np.flatnonzero(known))
        rows = rows[np.argsort(self.subjects[rows], kind="stable")]
        _, starts, counts = np.unique(self.subjects[rows], return_index=True, return_counts=True)
        return np.isin(np.arange(len(known)), rows[starts[:, None] + np.arange(counts.min())])
