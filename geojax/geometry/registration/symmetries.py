"""The symmetries of a surface about its principal axes, which make many alignments equivalent."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from geojax.geometry.registration.alignment import AXIS_FLIPS
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.transforms import Matrices, Poses, Similarity
from geojax.geometry.registration.trials import maps_onto_itself
from geojax.mesh.topology import unique_rows

_MAX_FACES = 4000  # the largest mesh whose symmetries are sought; set by timing
_SAME_ROTATION = 0.02  # two rotation matrices count as one if no entry differs by this much
_ROUND_VARIANCE_RATIO = 0.98  # across an axis of revolution, the variances are at least this equal
# Only a surface of revolution is symmetric under the golden angle, which divides no full turn.
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


class Symmetries(NamedTuple):
    """Some of the transforms under which a surface is the same as itself.

    Attributes:
        flips: The reversals of principal axes that are symmetries, with the identity.
        axes: The directions, as columns, that tell two poses apart: all three principal axes or,
            for a surface of revolution, only the axis of that.
    """

    flips: Matrices
    axes: Float[np.ndarray, "3 _axes"]

    @classmethod
    def of(cls, surface: Surface) -> Self:
        """Find the symmetries of a `surface`, by the same test that decides on duplicates.

        None is sought on a large mesh, where a whole test costs more than the fits that it saves.
        """
        if len(surface.faces) > _MAX_FACES:
            return cls(AXIS_FLIPS[:1], np.eye(3))

        def holds(linear: np.ndarray) -> bool:
            return maps_onto_itself(surface, Similarity(linear, np.zeros(3)))

        for axis in surface.symmetry_axes(_ROUND_VARIANCE_RATIO):
            if holds(Rotation.from_rotvec(_GOLDEN_ANGLE * axis).as_matrix()):
                reversed_axis = np.diag(1 - 2 * axis)
                return cls(
                    np.array([np.eye(3)] + [reversed_axis] * holds(reversed_axis)), axis[:, None]
                )
        flips = AXIS_FLIPS[:1]
        for flip in AXIS_FLIPS[1:]:  # symmetries form a group, so each one found doubles them
            if not (flips == flip).all(axis=(1, 2)).any() and holds(flip):
                flips = np.concatenate([flips, flips @ flip])
        return cls(flips, np.eye(3))

    def equates(self, first: Matrices, second: Matrices) -> Bool[np.ndarray, "first second"]:
        """Return which of two sets of rotations onto the surface differ by a symmetry at most."""
        images = (second[:, None] @ self.flips @ self.axes).reshape(
            len(second) * len(self.flips), -1
        )
        own = (first @ self.axes).reshape(len(first), self.axes.size)
        is_same = cdist(own, images, "chebyshev") < _SAME_ROTATION
        return is_same.reshape(len(first), len(second), len(self.flips)).any(axis=2)

    def equates_poses(self, poses: Poses, row: int, tolerance: float) -> Bool[np.ndarray, " poses"]:
        """Return which `poses` are within a `tolerance` of that in a `row`, up to a symmetry."""
        matrices = np.concatenate([poses.linear, poses.shift[:, None]], axis=1)
        images = matrices[row] @ self.flips @ self.axes
        gaps = np.abs((matrices @ self.axes)[:, None] - images).max(axis=(2, 3)).min(axis=1)
        # About an axis of revolution, the shift across it still counts, but not its direction.
        shifts = np.linalg.norm(poses.shift, axis=1)
        return (gaps < tolerance) & (np.abs(shifts - shifts[row]) < 2 * tolerance)

    def distinct(self, rotations: Matrices) -> Matrices:
        """Return the `rotations` without those that a symmetry makes equal to an earlier one."""
        images = rotations[:, None] @ self.flips @ self.axes
        images = images.reshape(len(rotations) * len(self.flips), self.axes.size)
        kinds = unique_rows(np.rint(100 * images).astype(int) + 100)[1].reshape(-1, len(self.flips))
        return rotations[np.sort(np.unique(kinds.min(axis=1), return_index=True)[1])]
