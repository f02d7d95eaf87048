"""PERMANOVA (Anderson 2001), with covariates by permuting residuals (Freedman and Lane 1983)."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from geojax.data.splits import Subjects
from geojax.evaluation.analysis.projections import (
    ROUNDING,
    DesignMatrix,
    Projection,
    means_by,
    orthonormal_basis,
)
from geojax.learning.contract import Rows

# The fewest residual degrees of freedom that a test needs. Set by judgement, not tuned.
_MIN_RESIDUAL_DF = 3
# The size of the largest array in a batch of permutations. It bounds the memory only.
_BATCH_ENTRIES = 2**22
# This share of the greatest variance of any point is added to that of every point, so that a trace
# of an effect is not marked where nothing else varies. Chosen on generated specimens.
_VARIANCE_FLOOR = 0.01


class Effect(NamedTuple):
    """The variation in shape that a column explains, and its significance.

    Attributes:
        r2: Its share of the total sum of squares, beyond what the covariates explain.
        omega2: That share, minus what a meaningless column would get. It can be negative.
        f: The pseudo-F ratio.
        df: The column's degrees of freedom.
        residual_df: The residual degrees of freedom.
        p: The share of permutations whose F is at least as large, with the data counted as one.
    """

    r2: float
    omega2: float
    f: float
    df: int
    residual_df: int
    p: float


class Design(NamedTuple):
    """The data of one test.

    Attributes:
        features: A row for each shape.
        effect: The columns that are tested: a number, or an indicator for each group.
        covariates: The columns that are allowed for. There may be none.
        strata: An id for each row. If given, only rows with the same id are compared and exchanged.
    """

    features: Rows
    effect: DesignMatrix
    covariates: DesignMatrix
    strata: Subjects | None = None


class PointwiseEffect(NamedTuple):
    """The result of `pointwise_test`.

    Attributes:
        coefficients: The regression coefficient of each of the effect's columns, at each point.
        p: Each point's p-value, corrected for the number of points.
    """

    coefficients: Float[np.ndarray, "_terms _points _directions"]
    p: Float[np.ndarray, " _points"]


class _ReducedModel(NamedTuple):
    """What is left of the features once the covariates are allowed for, ready to be permuted.

    Attributes:
        residuals: The features, less their fit by the strata and the covariates.
        effect_basis: An orthonormal basis of the effect, beyond the covariates.
        full: The projection onto the effect and the covariates.
        covariates: The projection onto the covariates alone.
        strata: The stratum of each row, from 0.
        df: The degrees of freedom of the effect.
        residual_df: The residual degrees of freedom of the full model.
        total: The sum of squares of the features within their strata.
    """

    residuals: Rows
    effect_basis: DesignMatrix
    full: Projection
    covariates: Projection
    strata: Subjects
    df: int
    residual_df: int
    total: float

    @classmethod
    def of(cls, design: Design) -> Self | None:
        """Fit the covariates, or return None if they account for the effect or leave too little."""
        features, effect, covariates, strata = design
        strata = np.zeros(len(features), int) if strata is None else strata
        strata = np.unique(strata, return_inverse=True)[1]
        centred = features - means_by(strata, features)[strata]
        covariate_basis = orthonormal_basis(covariates, strata, covariates[:, :0])
        effect_basis = orthonormal_basis(effect, strata, covariate_basis)
        df, total = effect_basis.shape[1], float(np.sum(centred**2))
        residual_df = len(features) - int(strata.max()) - 1 - covariate_basis.shape[1] - df
        residuals = centred - covariate_basis @ (covariate_basis.T @ centred)
        if not df or residual_df < _MIN_RESIDUAL_DF or np.sum(residuals**2) <= ROUNDING * total:
            return None
        full, reduced = (
            Projection.of(own, strata) for own in (np.hstack([effect, covariates]), covariates)
        )
        return cls(residuals, effect_basis, full, reduced, strata, df, residual_df, total)

    def sums_of_squares(
        self, points: int, permutations: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the effect's and the error's sums of squares for the data, then for permutations.

        The features are those of so many `points` in turn. Each array has a row for each of a batch
        of permutations, and a column for each point. It is the design that is permuted, which is
        cheaper than permuting the residuals and is equivalent.
        """
        size, terms = len(self.residuals), max(self.full.terms, self.covariates.terms, 1)
        totals = np.sum(self.residuals.reshape(size, points, -1) ** 2, axis=(0, 2))
        sorted_position = np.argsort(np.argsort(self.strata, kind="stable"))
        step = max(1, _BATCH_ENTRIES // (terms * max(self.residuals.shape)))
        keys = (
            self.strata + rng.random((min(step, permutations - start), size))
            for start in range(0, permutations, step)
        )
        batches = (np.argsort(own)[:, sorted_position] for own in keys)
        for orders in chain([np.arange(size)[None]], batches):
            full, reduced = (
                model.fitted_squares(self.residuals, orders).reshape(len(orders), points, -1).sum(2)
                for model in (self.full, self.covariates)
            )
            yield (full - reduced).clip(min=0), (totals - full).clip(min=ROUNDING * totals)


def permutation_test(design: Design, permutations: int, rng: np.random.Generator) -> Effect | None:
    """Test whether an effect explains any of the features that the covariates do not.

    Args:
        design: The features, the effect and the covariates.
        permutations: The number of permutations to draw.
        rng: The source of randomness.

    Returns:
        The effect, or None if the covariates account for it or too few shapes are left.
    """
    if not (model := _ReducedModel.of(design)):
        return None
    sums = model.sums_of_squares(1, permutations, rng)
    explained, error = (own.item() for own in next(sums))
    ratio, noise = explained / error * (1 - ROUNDING), error / model.residual_df
    extreme = sum(int(np.sum(np.divide(*batch) >= ratio)) for batch in sums)
    return Effect(
        explained / model.total,
        (explained - model.df * noise) / (model.total + noise),
        explained / model.df / noise,
        model.df,
        model.residual_df,
        (extreme + 1) / (permutations + 1),
    )


def pointwise_test(
    design: Design, points: int, permutations: int, rng: np.random.Generator
) -> PointwiseEffect | None:
    """Test an effect at each of so many `points`, whose features follow each other in a row.

    A point's F ratio is compared with the greatest of all points in each permutation (Westfall and
    Young 1993), so a meaningless effect marks any point at all only as often as the level of the
    test. The other arguments, and None as a result, are as for `permutation_test`.
    """
    if not (model := _ReducedModel.of(design)):
        return None
    sums = model.sums_of_squares(points, permutations, rng)
    floor = _VARIANCE_FLOOR * np.sum(model.residuals**2, 0).reshape(points, -1).sum(axis=1).max()
    ratios = (explained / (error + floor) for explained, error in sums)
    observed = next(ratios)[0] * (1 - ROUNDING)
    greatest = np.sort(np.concatenate([batch.max(axis=1) for batch in ratios]))
    extreme = permutations - np.searchsorted(greatest, observed)
    effect_basis = model.effect_basis
    coefficients = np.linalg.pinv(effect_basis.T @ design.effect) @ (
        effect_basis.T @ model.residuals
    )
    coefficients = coefficients.reshape(len(coefficients), points, -1)
    return PointwiseEffect(coefficients, (extreme + 1) / (permutations + 1))
