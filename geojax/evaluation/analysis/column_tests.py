"""Testing each column of a table against shape, allowing for size and for repeated subjects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Bool

from geojax.data.splits import Subjects
from geojax.evaluation.analysis.permutation import Effect, means_by, permutation_test
from geojax.evaluation.analysis.variables import Variable
from geojax.evaluation.significance import holm
from geojax.learning.contract import Rows
from geojax.training.run import Run

Level = Literal["shapes", "between subjects", "within subjects"]

_MOST_PAIRED = 8  # groups


class Pair(NamedTuple):
    """Two groups `a` and `b` alone, allowing for size. `p_holm` allows for the column's pairs."""

    a: str
    b: str
    r2: float
    p: float
    p_holm: float


@dataclass(frozen=True)
class ColumnTest:
    """The test of one column. Its `r2` and `p` are those of `given_size`.

    Attributes:
        column: Its heading.
        groups: Its groups, or none if it holds numbers.
        level: What is compared: `shapes` or, where subjects have several, either their means
            (`between subjects`) or each one's shapes (`within subjects`).
        shapes: The number of shapes with a value.
        alone: Its effect, allowing for nothing: `r2`, `omega2`, `f`, `df`, `residual_df` and `p`.
        given_size: Its effect beyond that of size. For the size itself, and for normalised
            specimens, it is `alone`.
        given_all: Its effect beyond size and the other columns, if enough shapes have them all.
        pairs: For three to eight groups, the test of each two that have more than one shape.
        p_holm: `p`, adjusted for the number of tests by Holm's method.
    """

    column: str
    groups: tuple[str, ...]
    level: Level
    shapes: int
    alone: Effect
    given_size: Effect
    given_all: Effect | None
    pairs: tuple[Pair, ...]
    p_holm: float = 1.0

    @property
    def r2(self) -> float:
        """The share of the variation in shape that it explains beyond size."""
        return self.given_size.r2

    @property
    def p(self) -> float:
        """The p-value of that."""
        return self.given_size.p

    def as_json(self) -> dict[str, Any]:
        """Its entry in what `geojax analyse --json` prints."""
        effects = {name: getattr(self, name) for name in ("alone", "given_size", "given_all")}
        return (
            vars(self)
            | {"r2": self.r2, "p": self.p, "pairs": [pair._asdict() for pair in self.pairs]}
            | {name: effect and effect._asdict() for name, effect in effects.items()}
        )


@dataclass(frozen=True, eq=False)
class Study:
    """The shapes' features, log sizes and subjects, and how their tests are drawn.

    The `size` is None for normalised specimens.
    """

    features: Rows
    size: Variable | None
    subjects: Subjects
    permutations: int
    run: Run

    def test_all(self, variables: Sequence[Variable]) -> list[ColumnTest]:
        """The tests of the `variables` and of the size, at each level at which there can be one."""
        has_repeats = len(np.unique(self.subjects)) < len(self.subjects)
        levels: list[Level] = ["between subjects", "within subjects"] if has_repeats else ["shapes"]
        trials = (
            self._test(variable, [other for other in variables if other is not variable], level)
            for variable in (*variables, *self._covariates)
            for level in levels
        )
        tests = [test for test in trials if test]
        adjusted = holm([test.p for test in tests])
        return [replace(test, p_holm=p) for test, p in zip(tests, adjusted, strict=True)]

    @property
    def _covariates(self) -> list[Variable]:
        return [self.size] if self.size else []

    def _test(self, variable: Variable, others: list[Variable], level: Level) -> ColumnTest | None:
        size = [] if variable is self.size else self._covariates
        alone = self._effect(variable, [], level)
        given_size = self._effect(variable, size, level) if size else alone
        if not (alone and given_size):
            return None
        given_all = self._effect(variable, size + others, level) if others else None
        shapes, pairs = int(variable.is_known.sum()), self._pairs(variable, level)
        return ColumnTest(
            variable.name, variable.groups, level, shapes, alone, given_size, given_all, pairs
        )

    def _pairs(self, variable: Variable, level: Level) -> tuple[Pair, ...]:
        groups, effects = variable.groups, {}
        paired = [n for n in range(len(groups)) if (variable.values == n).sum() > 1]
        if len(groups) <= 2 or len(paired) > _MOST_PAIRED:
            return ()
        for a, b in combinations(paired, 2):
            two = np.where(np.isin(variable.values, (a, b)), variable.values, np.nan)
            if effect := self._effect(variable._replace(values=two), self._covariates, level):
                effects[groups[a], groups[b]] = effect
        adjusted = zip(effects.items(), holm([e.p for e in effects.values()]), strict=True)
        return tuple(Pair(*names, e.r2, e.p, p) for (names, e), p in adjusted)

    def _effect(self, variable: Variable, allowed: list[Variable], level: Level) -> Effect | None:
        known: Bool[np.ndarray, " shapes"] = np.all([v.is_known for v in (variable, *allowed)], 0)
        if not known.any():
            return None
        if level == "between subjects":
            known = self._equally_many(known)
        covariates = np.hstack([variable.design[:, :0], *(other.design for other in allowed)])
        arrays = [array[known] for array in (self.features, variable.design, covariates)]
        subjects = np.unique(self.subjects[known], return_inverse=True)[1]
        is_within = level == "within subjects"
        features, effect, covariates = (
            arrays if is_within else (means_by(subjects, a) for a in arrays)
        )
        rng, strata = self.run.generator("permutations"), subjects if is_within else None
        return permutation_test(features, effect, covariates, self.permutations, rng, strata)

    def _equally_many(self, known: Bool[np.ndarray, " shapes"]) -> Bool[np.ndarray, " shapes"]:
        """As many of each subject's as the one with fewest has: a mean of more would vary less."""
        rows = self.run.generator("scans").permutation(np.flatnonzero(known))
        rows = rows[np.argsort(self.subjects[rows], kind="stable")]
        _, starts, counts = np.unique(self.subjects[rows], return_index=True, return_counts=True)
        return np.isin(np.arange(len(known)), rows[starts[:, None] + np.arange(counts.min())])
