"""Least-squares fits by a design matrix, for many permutations of its rows."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from geojax.data.splits import Subjects
from geojax.learning.contract import Rows

# The relative size below which a sum of squares or a singular value is taken for rounding error.
ROUNDING = 1e-9
# From this number of groups on, sums over groups are faster than a dense product. Set by timing.
_MIN_GROUPS = 24

DesignMatrix = Float[np.ndarray, "_shapes _terms"]


class Projection(NamedTuple):
    """The orthogonal projection onto the columns of a design, for data centred in its strata.

    The fit by a column of many groups is their means, which take one pass over the data however
    many groups there are. Only the other columns need a dense product.

    Attributes:
        groups: The group of each row, from 0, or None if the design has no column of many groups.
        basis: An orthonormal basis of what the design spans beyond those groups and the strata.
    """

    groups: Subjects | None
    basis: DesignMatrix

    @classmethod
    def of(cls, design: DesignMatrix, strata: Subjects) -> Self:
        """Prepare the projection onto a `design`, within the `strata` of its rows."""
        # Groups that cut across strata are not orthogonal once they are centred.
        groups = None if strata.any() else _find_groups(design)
        return cls(groups, orthonormal_basis(design, strata if groups is None else groups))

    @property
    def terms(self) -> int:
        """The number of columns in the dense product."""
        return self.basis.shape[1]

    def fitted_squares(
        self, rows: Rows, orders: Int[np.ndarray, "orders _shapes"]
    ) -> Float[np.ndarray, "orders _columns"]:
        """Return the fitted sum of squares of each column of `rows`, for each of the `orders`."""
        squares = (np.tensordot(self.basis[orders], rows, (1, 0)) ** 2).sum(axis=1)
        if self.groups is not None:
            weights = 1 / np.bincount(self.groups)
            for own, order in zip(squares, orders, strict=True):
                own += weights @ _sums_by(self.groups[order], rows) ** 2
        return squares


def means_by(subjects: Subjects, rows: Rows) -> Rows:
    """Return the mean of the `rows` of each subject. The ids must run from 0 without gaps."""
    return _sums_by(subjects, rows) / np.bincount(subjects)[:, None]


def orthonormal_basis(
    design: DesignMatrix, strata: Subjects, known: DesignMatrix | None = None
) -> DesignMatrix:
    """Return an orthonormal basis of `design`, with stratum means and `known` projected out."""
    scaled = design / np.linalg.norm(design, axis=0).clip(min=np.finfo(float).tiny)
    varying = scaled - means_by(strata, scaled)[strata]
    if known is not None:
        varying -= known @ (known.T @ varying)
    varying = varying[:, np.linalg.norm(varying, axis=0) > ROUNDING]
    vectors, singular_values, _ = np.linalg.svd(varying, full_matrices=False)
    return vectors[:, singular_values > ROUNDING]


def _sums_by(subjects: Subjects, rows: Rows) -> Rows:
    """Return the sum of the `rows` of each subject."""
    members = csr_array((np.ones(len(rows)), (subjects, np.arange(len(rows)))))
    return members @ rows


def _find_groups(design: DesignMatrix) -> Subjects | None:
    """Return the groups that the longest run of disjoint indicator columns marks, if they are many.

    The rows that no column of the run marks are one more group.
    """
    best = labels = np.zeros(len(design), int)
    for column in design.T:
        is_member = column == 1
        if not np.all(is_member | (column == 0)):
            continue
        if labels[is_member].any():
            labels = np.zeros(len(design), int)
        labels = np.where(is_member, labels.max() + 1, labels)
        best = labels if labels.max() > best.max() else best
    return np.unique(best, return_inverse=True)[1] if best.max() >= _MIN_GROUPS else None
