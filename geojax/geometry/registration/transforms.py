"""Similarity transforms, one at a time and in batches. They act on row vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from geojax.mesh.records import Points

Matrices = Float[np.ndarray, "_matrices 3 3"]
PlacedPoints = Float[np.ndarray, "_poses _points 3"]


class Similarity(NamedTuple):
    """The similarity transform that takes x to `x @ linear + shift`.

    Attributes:
        linear: An orthogonal matrix times a scale factor.
        shift: The translation.
    """

    linear: Float[np.ndarray, "3 3"]
    shift: Float[np.ndarray, "3"]

    def __call__(self, points: Points) -> Points:
        return points @ self.linear + self.shift

    @property
    def factor(self) -> float:
        """The factor by which lengths are scaled."""
        return float(np.cbrt(abs(np.linalg.det(self.linear))))

    @property
    def mirrors(self) -> bool:
        """Whether the transform includes a reflection."""
        return bool(np.linalg.det(self.linear) < 0)

    def inverse(self) -> "Similarity":
        """Return the transform that undoes this one."""
        linear = np.linalg.inv(self.linear)
        return Similarity(linear, -self.shift @ linear)

    def then(self, second: "Similarity") -> "Similarity":
        """Return the transform that applies this one first, and the `second` after it."""
        return Similarity(self.linear @ second.linear, self.shift @ second.linear + second.shift)

    def rotate(self, directions: Points) -> Points:
        """Apply only the rotation or reflection, as for normals."""
        return directions @ self.linear / self.factor


# The transform that moves nothing.
IDENTITY = Similarity(np.eye(3), np.zeros(3))


@dataclass(frozen=True, eq=False)
class Poses:
    """A batch of similarity transforms, each with a matrix in `linear` and a row of `shift`."""

    linear: Matrices
    shift: Points

    @classmethod
    def of(cls, *transforms: Similarity) -> "Poses":
        """Stack single `transforms` into a batch."""
        return cls(*map(np.array, zip(*transforms, strict=True)))

    @classmethod
    def without_shifts(cls, linear: Matrices) -> "Poses":
        """Return the transforms that apply the matrices `linear` about the origin."""
        return cls(linear, np.zeros((len(linear), 3)))

    @classmethod
    def concatenate(cls, parts: Sequence["Poses"]) -> "Poses":
        """Join several batches into one."""
        return cls(np.concatenate([p.linear for p in parts]), np.vstack([p.shift for p in parts]))

    def __len__(self) -> int:
        return len(self.shift)

    def __getitem__(self, rows: np.ndarray | slice | list[int]) -> "Poses":
        return Poses(self.linear[rows], self.shift[rows])

    def __call__(self, points: Points | PlacedPoints) -> PlacedPoints:
        """Apply every transform to the same `points`, or each to its own set of them."""
        return points @ self.linear + self.shift[:, None]

    def at(self, row: int) -> Similarity:
        """Return the single transform in that `row`."""
        return Similarity(self.linear[row], self.shift[row])


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` to length 1 along their last axis."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def orthonormal_frames(first: Points, second: Points) -> Matrices:
    """Return a right-handed frame, as rows, for each pair of vectors.

    Its first axis is the unit vector `first`, and its second is the part of `second` that is
    perpendicular to that.
    """
    third = unit_vectors(np.cross(first, second))
    return np.stack([first, np.cross(third, first), third], axis=1)


def best_distinct(
    costs: np.ndarray, count: int, is_similar: Callable[[int], np.ndarray]
) -> list[int]:
    """Choose up to `count` candidates of low cost that all differ, by non-maximum suppression.

    Args:
        costs: The cost of each candidate.
        count: The largest number to choose.
        is_similar: Given a candidate's index, returns a mask of those that are nearly the same as
            it, itself included.

    Returns:
        The indices of the chosen candidates, the lowest cost first.
    """
    chosen: list[int] = []
    while len(chosen) < count and np.isfinite(costs).any():
        chosen.append(int(costs.argmin()))
        costs = np.where(is_similar(chosen[-1]), np.inf, costs)
    return chosen
