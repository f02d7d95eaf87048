"""Find the up axis that a collection's shapes share, and stand other shapes along it.

A shape's form says little about its top, but a collection's forms together do. Its upright shapes
then serve as examples: a shape in another pose is rotated to look most like one of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from geojax._base.processes.workers import Jobs
from geojax.data.extraction.extract import extract
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.extraction.sources import RotatedShape
from geojax.data.records import Collection, Failure, Member, log_failures
from geojax.descriptors.contract import Arrays, Descriptor, needs_up_axis
from geojax.descriptors.stance import Grid, Stance
from geojax.geometry.frames import Frame
from geojax.geometry.rendering.cameras import Axis
from geojax.mesh.loading import Loading

_AXES: tuple[Axis, ...] = ("x", "y", "z")
# The 24 rotations that map the axes onto the axes.
_CUBE_ROTATIONS = Rotation.create_group("O").as_matrix().round().astype(int)

# The limits of the vote were chosen on ModelNet10's training shapes, FAUST and SCAPE, which have an
# up axis, and on SHREC 2007, SHREC 2011, everyday objects and printer parts, which are mixed.

# The fewest shapes that can agree on an axis. Fewer may agree by chance, and are too few examples.
MIN_VOTERS = 30
# A shape may stand along an axis if its `Stance` score there is within this of its best.
_MAX_SCORE_GAP = 0.3
# The share of the shapes that may stand along the common axis must be at least this.
_MIN_SHARE = 0.8
# The mean score of the common axis must exceed those of the other two by this.
_MIN_LEAD = 0.25

# A pose counts as upright if the cosine of its tilt is above this.
_UPRIGHT_COSINE = 0.96

# Up to this many shapes are posed before their views are drawn. For more, the views are drawn
# while each file is in memory, and drawn again for the few that turn out to need rotating.
_FEW_SHAPES = 16


def common_up_axis(stances: Sequence[Arrays]) -> Axis | None:
    """Return the axis that most shapes clearly stand along, given the `Stance` of each, or None."""
    if len(stances) < MIN_VOTERS:
        return None
    scores = np.array([stance["scores"] for stance in stances])
    _, second, best = np.argsort(means := scores.mean(axis=0))
    is_clear = means[best] - means[second] >= _MIN_LEAD
    is_shared = np.mean(scores[:, best] >= -_MAX_SCORE_GAP) >= _MIN_SHARE
    return _AXES[best] if is_clear and is_shared else None


@dataclass(frozen=True, eq=False)
class UprightExamples:
    """Shapes that stand along a collection's up axis, by which other shapes are stood up.

    Attributes:
        axis: The up axis.
        grids: The flattened grid of each example's `Stance`, in the axes of its file.
        neighbours: A pose's likeness to the examples is its mean cosine with this many of them.
        min_gain: A shape is rotated only if that raises its likeness by this much. Both numbers
            were chosen on ModelNet10's training shapes.
    """

    axis: Axis
    grids: Float[np.ndarray, "examples cells"]
    neighbours: int = 3
    min_gain: float = 0.04

    @classmethod
    def of(cls, axis: Axis, stances: Sequence[Arrays]) -> "UprightExamples":
        """Take the shapes with these `stances` as examples, but none that the rest would rotate."""
        grids = np.array([stance["grids"][0].ravel() for stance in stances])
        every = cls(axis, grids)
        stands = [every._rotation(stance, row) is None for row, stance in enumerate(stances)]
        return cls(axis, grids[stands]) if any(stands) else every

    def stored(self) -> dict[str, Any]:
        """Return the fields by name, as a model stores them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def rotation(self, stance: Arrays) -> Frame | None:
        """Return the rotation that stands up the shape with this `stance`, or None if it stands."""
        return self._rotation(stance, None)

    def _rotation(self, stance: Arrays, left_out: int | None) -> Frame | None:
        """Return the `rotation` that the examples call for, without the one that is `left_out`.

        The poses that are tried are the 24 along the file's axes and the 24 along the shape's own.
        """
        poses = np.array([_rotated(grid, r) for grid in stance["grids"] for r in _CUBE_ROTATIONS])
        cosines = poses.astype(np.float32) @ self._columns
        if left_out is not None:
            cosines[:, left_out] = 0
        likeness = np.sort(cosines, axis=1)[:, -self.neighbours :].mean(axis=1)
        rotations = np.vstack([_CUBE_ROTATIONS @ frame for frame in stance["frames"]])
        axis = _AXES.index(self.axis)
        keeps_up = rotations[:, axis, axis] > _UPRIGHT_COSINE
        if likeness.max() < likeness[keeps_up].max() + self.min_gain:
            return None
        return rotations[likeness.argmax()]

    @cached_property
    def _columns(self) -> Float[np.ndarray, "cells examples"]:
        """The `grids` as columns of float32."""
        return self.grids.T.astype(np.float32)


def extract_upright(
    collection: Collection,
    descriptors: Sequence[Descriptor],
    examples: UprightExamples | None,
    loading: Loading,
    jobs: Jobs,
    *,
    quiet: bool = False,
) -> Descriptors[CachedArrays]:
    """Do as `extract`, but rotate the shapes that do not stand as the `examples` do.

    Only the `descriptors` that need an up axis see the rotated shapes. Without examples, no shape
    is rotated.
    """
    if examples is None:
        return extract(collection, descriptors, loading, jobs, quiet=quiet)
    upright = [d for d in descriptors if needs_up_axis(d)]
    early = first_pass(collection, descriptors)
    others, prefetch = [d for d in early if d not in upright], [d for d in early if d in upright]
    found = extract(collection, others, loading, jobs, quiet=quiet, prefetch=prefetch)
    cached, rotated = found.descriptors, {}
    for (digest, source), stance in zip(cached.shapes, cached, strict=True):
        if (rotation := examples.rotation(stance)) is not None:
            rotated[digest] = RotatedShape(source, digest, rotation)

    standing = Collection(tuple(Member(rotated.get(d, source)) for d, source in cached.shapes))
    digests = (rotated[d].digest if d in rotated else d for d in found.digests)
    standing = standing.knowing(dict(zip(standing.names, digests, strict=True)))
    drawn = extract(standing, upright, loading, jobs, quiet=True)
    by_name = dict(zip(standing.names, zip(found.paths, found.digests, strict=True), strict=True))
    failures = tuple(
        Failure(path, failure.cause, failure.digest and digest)
        for failure in drawn.failures
        for path, digest in [by_name[failure.path]]
    )
    log_failures(() if quiet else failures)
    # What either pass has read from the cache is not read again.
    kept = cached.kept + drawn.descriptors.kept
    arrays = replace(cached, descriptor=descriptors[0], kept=kept, rotated=rotated)
    return replace(found, descriptors=arrays, failures=found.failures + failures).select(
        drawn.indices
    )


def first_pass(collection: Collection, descriptors: Sequence[Descriptor]) -> list[Descriptor]:
    """Return what `extract_upright` computes of a `collection` before any shape is rotated."""
    is_few = len(collection.members) <= _FEW_SHAPES
    return [Stance(), *(d for d in descriptors if not (is_few and needs_up_axis(d)))]


def up_directions(cached: CachedArrays, axis: Axis) -> Float[np.ndarray, "shapes 3"]:
    """Return the direction in each shape's file that points along `axis` once it is stood up."""
    rotated = (cached.rotated.get(digest) for digest, _ in cached.shapes)
    return np.array([(s.rotation if s else np.eye(3))[_AXES.index(axis)] for s in rotated])


def _rotated(grid: Grid, rotation: np.ndarray) -> Float[np.ndarray, " cells"]:
    """Return the flattened `grid` of a shape after a `rotation` that maps axes onto axes."""
    axes = np.abs(rotation).argmax(axis=1)
    reversed_axes = tuple(np.flatnonzero(rotation.sum(axis=1) < 0).tolist())
    return np.flip(grid.transpose(*axes, 3), reversed_axes)[..., axes].ravel()
