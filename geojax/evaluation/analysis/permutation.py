"""PERMANOVA (Anderson 2001), with covariates by permuting residuals (Freedman and Lane 1983)."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from geojax.data.splits import Subjects
from geojax.learning.contract import Rows

# The fewest residual degrees of freedom that a test needs. Set by judgement, not tuned.
_MIN_RESIDUAL_DF = 3
# The size of the largest array in a batch of permutations. It bounds the memory only.
_BATCH_ENTRIES = 2**22
# The relative size below which a sum of squares or a singular value is taken for rounding error.
_ROUNDING = 1e-9

DesignMatrix = Float[np.ndarray, "_shapes _terms"]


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


def permutation_test(
    features: Rows,
    effect: DesignMatrix,
    covariates: DesignMatrix,
    permutations: int,
    rng: np.random.Generator,
    strata: Subjects | None = None,
) -> Effect | None:
    """Test whether an effect explains any of the features that the covariates do not.

    Args:
        features: A row for each shape.
        effect: The columns that are tested: a number, or an indicator for each group.
        covariates: The columns that are allowed for. There may be none.
        permutations: The number of permutations to draw.
        rng: The source of randomness.
        strata: An id for each row. If given, only rows with the same id are compared and exchanged.

    Returns:
        The effect, or None if the covariates account for it or too few shapes are left.
    """
    strata = np.zeros(len(features), int) if strata is None else strata
    strata = np.unique(strata, return_inverse=True)[1]
    centred = features - means_by(strata, features)[strata]
    covariate_basis = _orthonormal_basis(covariates, strata, covariates[:, :0])
    effect_basis = _orthonormal_basis(effect, strata, covariate_basis)
    df, total = effect_basis.shape[1], float(np.sum(centred**2))
    residual_df = len(features) - int(strata.max()) - 1 - covariate_basis.shape[1] - df
    residuals = centred - covariate_basis @ (covariate_basis.T @ centred)
    residual_sum = float(np.sum(residuals**2))
    if not df or residual_df < _MIN_RESIDUAL_DF or residual_sum <= _ROUNDING * total:
        return None

    both = np.hstack([effect_basis, covariate_basis])

    def sums_of_squares(orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sums of squares of the effect and of the error, for each permutation.

        It permutes the design, which is cheaper than permuting the residuals and is equivalent.
        """
        fitted = np.sum(np.tensordot(both[orders], residuals, (1, 0)) ** 2, axis=2)
        error = (residual_sum - fitted.sum(axis=1)).clip(min=_ROUNDING * residual_sum)
        return fitted[:, :df].sum(axis=1), error

    ((explained,), (error,)), extreme = sums_of_squares(np.arange(len(features))[None]), 0
    sorted_position = np.argsort(np.argsort(strata, kind="stable"))
    step = max(1, _BATCH_ENTRIES // (both.shape[1] * max(residuals.shape)))
    for start in range(0, permutations, step):
        keys = strata + rng.random((min(step, permutations - start), len(strata)))
        ratios = np.divide(*sums_of_squares(np.argsort(keys)[:, sorted_position]))
        extreme += int(np.sum(ratios >= explained / error * (1 - _ROUNDING)))
    noise = error / residual_df
    return Effect(
        float(explained / total),
        float((explained - df * noise) / (total + noise)),
        float(explained / df / noise),
        df,
        residual_df,
        (extreme + 1) / (permutations + 1),
    )


def means_by(subjects: Subjects, rows: Rows) -> Rows:
    """Return the mean of the `rows` of each subject. The ids must run from 0 without gaps."""
    sums = np.zeros((subjects.max() + 1, rows.shape[1]))
    np.add.at(sums, subjects, rows)
    return sums / np.bincount(subjects)[:, None]


def _orthonormal_basis(design: DesignMatrix, strata: Subjects, known: DesignMatrix) -> DesignMatrix:
    """Return an orthonormal basis of `design`, with stratum means and `known` projected out."""
    scaled = design / np.linalg.norm(design, axis=0).clip(min=np.finfo(float).tiny)
    varying = scaled - means_by(strata, scaled)[strata]
    varying -= known @ (known.T @ varying)
    vectors, singular_values, _ = np.linalg.svd(varying, full_matrices=False)
    return vectors[:, singular_values > _ROUNDING]
