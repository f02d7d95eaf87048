"""PERMANOVA (Anderson 2001), with covariates by permuting residuals (Freedman and Lane 1983)."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from geojax.data.splits import Subjects
from geojax.learning.contract import Rows

_FEWEST_RESIDUAL_DF = 3
_ENTRIES_AT_ONCE = 2**22
_ROUNDING = 1e-9

Design = Float[np.ndarray, "_shapes _terms"]


class Effect(NamedTuple):
    """How much of the variation in shape a column explains.

    Attributes:
        r2: Its share of the total sum of squares, beyond what the covariates explain.
        omega2: That share, less what a meaningless column would get. It can be negative.
        f: The pseudo-F ratio.
        df: The column's degrees of freedom.
        residual_df: Those that are left.
        p: The share of permutations, with the data counted as one, whose F is as large.
    """

    r2: float
    omega2: float
    f: float
    df: int
    residual_df: int
    p: float


def permutation_test(
    features: Rows,
    effect: Design,
    covariates: Design,
    permutations: int,
    rng: np.random.Generator,
    strata: Subjects | None = None,
) -> Effect | None:
    """Test whether an effect explains any of the features that the covariates do not.

    Args:
        features: A row for each shape.
        effect: The columns that are tested: a number, or an indicator for each group.
        covariates: The columns that are allowed for. There may be none.
        permutations: How many are drawn.
        rng: Draws them.
        strata: If given, rows are compared and exchanged only with those of the same number.

    Returns:
        The effect, or None if the covariates account for it or too few shapes are left.
    """
    strata = np.zeros(len(features), int) if strata is None else strata
    strata = np.unique(strata, return_inverse=True)[1]
    centred = features - means_by(strata, features)[strata]
    allowed = _basis(covariates, strata, covariates[:, :0])
    tested = _basis(effect, strata, allowed)
    df, total = tested.shape[1], float(np.sum(centred**2))
    residual_df = len(features) - int(strata.max()) - 1 - allowed.shape[1] - df
    residuals = centred - allowed @ (allowed.T @ centred)
    left = float(np.sum(residuals**2))
    if not df or residual_df < _FEWEST_RESIDUAL_DF or left <= _ROUNDING * total:
        return None

    both = np.hstack([tested, allowed])

    def sums_of_squares(orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the effect and of the error. To permute the design is cheaper, and the same."""
        fitted = np.sum(np.tensordot(both[orders], residuals, (1, 0)) ** 2, axis=2)
        return fitted[:, :df].sum(axis=1), (left - fitted.sum(axis=1)).clip(min=_ROUNDING * left)

    ((explained,), (error,)), extreme = sums_of_squares(np.arange(len(features))[None]), 0
    places = np.argsort(np.argsort(strata, kind="stable"))
    step = max(1, _ENTRIES_AT_ONCE // (both.shape[1] * max(residuals.shape)))
    for start in range(0, permutations, step):
        keys = strata + rng.random((min(step, permutations - start), len(strata)))
        ratios = np.divide(*sums_of_squares(np.argsort(keys)[:, places]))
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
    """The mean of the `rows` of each of the `subjects`, which are numbered from 0 without gaps."""
    sums = np.zeros((subjects.max() + 1, rows.shape[1]))
    np.add.at(sums, subjects, rows)
    return sums / np.bincount(subjects)[:, None]


def _basis(design: Design, strata: Subjects, known: Design) -> Design:
    """Orthonormal columns for what varies in a `design` within `strata`, beyond the `known`."""
    scaled = design / np.linalg.norm(design, axis=0).clip(min=np.finfo(float).tiny)
    varying = scaled - means_by(strata, scaled)[strata]
    vectors, strengths, _ = np.linalg.svd(
        varying - known @ (known.T @ varying), full_matrices=False
    )
    return vectors[:, strengths > _ROUNDING]
