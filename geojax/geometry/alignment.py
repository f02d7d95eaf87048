"""Laying one surface on another by a similarity, and measuring what is left between them."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from geojax.geometry.closest import BoxTree
from geojax.geometry.pose import centre_and_radius, covariance
from geojax.mesh.records import Faces, Mesh, Points, face_areas, pair_lengths
from geojax.mesh.topology import Edges

_SAMPLES, _FITTED, _PROBES, _TELLING = 4096, 384, 24, 4
_ALIKE = 0.85  # of two variances; their axes could then lie anywhere in their plane
_SPINS, _TUMBLES = 72, 400
_STEPS, _SETTLED = 20, 1e-5
_NEARLY_ALL = 0.999  # simplifiers leave a spike here and there
_HOPELESS = 0.15
_CREASE = np.radians(50)

Matrices = Float[np.ndarray, "_turns 3 3"]
Matrix = Float[np.ndarray, "3 3"]
Shift = Float[np.ndarray, "3"]


class Surface(NamedTuple):
    """Along its principal axes, in units of its radius of gyration.

    `sag` is how far its flat triangles may lie from the curved surface that they stand for.
    """

    tree: BoxTree
    samples: Points
    variances: Float[np.ndarray, "3"]
    radius: float
    sag: float

    @classmethod
    def of(cls, mesh: Mesh) -> Self:
        centre, radius = centre_and_radius(mesh)
        vertices, faces = (mesh.vertices - centre) / radius, mesh.faces
        variances, axes = np.linalg.eigh(covariance(vertices, faces))
        vertices = vertices @ (axes * np.linalg.det(axes))
        tree, samples = BoxTree.of(vertices, faces), _samples(vertices, faces)
        return cls(tree, samples, variances, radius, _sag(vertices, faces))


class Fit(NamedTuple):
    """`scale` is the moved surface's size over the fixed one's.

    `residual` is the root mean square distance, both ways, and all but 0.1% are within `worst`.
    """

    scale: float
    residual: float
    worst: float


def fits(moved: Surface, fixed: Surface, mirrored: bool) -> Iterator[Fit]:
    """Iterated closest points from one start after another, the likeliest first.

    A nearly symmetric part fits almost as well in many ways. So the points that one fit misses
    most help to choose the next start.
    """
    starts = _starts(fixed.variances)
    starts = starts[(np.linalg.det(starts) < 0) == mirrored]
    misfits = _misfits(moved.samples[:_PROBES], starts, fixed)
    starts, misfits = (array[misfits < _HOPELESS**2 * _PROBES] for array in (starts, misfits))
    for _ in starts:
        best = int(misfits.argmin())
        linear, shift = _settle(moved.samples[:_FITTED], starts[best], fixed)
        inverse = np.linalg.inv(linear)
        there = _distances(moved.samples @ linear + shift, fixed)
        back = _distances((fixed.samples - shift) @ inverse, moved)
        both, growth = np.concatenate([there, back]), np.cbrt(abs(np.linalg.det(linear)))
        scale = moved.radius / fixed.radius / growth
        yield Fit(
            float(scale), float(np.sqrt(np.mean(both**2))), float(np.quantile(both, _NEARLY_ALL))
        )
        misfits[best] = np.inf
        for own, missed, turns, other in (
            (moved, there, starts, fixed),
            (fixed, back, starts.mT, moved),
        ):
            telling = own.samples[np.argsort(-missed)[:_TELLING]]
            misfits += _PROBES / _TELLING * _misfits(telling, turns, other)


def _starts(variances: Float[np.ndarray, "3"]) -> Matrices:
    flips = np.array([np.diag(signs) for signs in product((1.0, -1.0), repeat=3)])
    alike = variances[:2] > _ALIKE * variances[1:]
    angles = np.linspace(0, np.pi, _SPINS // 2, endpoint=False)[1:]
    turns = [np.eye(3)[None]]
    turns += [
        Rotation.from_rotvec(np.outer(angles, a)).as_matrix() for a in np.eye(3)[[2, 0]][alike]
    ]
    turns += [Rotation.random(_TUMBLES, rng=0).as_matrix()] if alike.all() else []
    return (np.concatenate(turns)[:, None] @ flips).reshape(-1, 3, 3)


def _misfits(points: Points, turns: Matrices, fixed: Surface) -> Float[np.ndarray, " turns"]:
    distances = _distances((points @ turns).reshape(-1, 3), fixed)
    return (distances**2).reshape(len(turns), -1).sum(axis=1)


def _settle(points: Points, linear: Matrix, fixed: Surface) -> tuple[Matrix, Shift]:
    """Gauss-Newton steps on the distances, in rotation, shift and scale."""
    shift = np.zeros(3)
    for _ in range(_STEPS):
        placed = points @ linear + shift
        offsets = fixed.tree.offsets(placed)
        gaps = np.linalg.norm(offsets, axis=1)
        normals = offsets / gaps.clip(min=1e-12)[:, None]
        slopes = np.column_stack([np.cross(placed, normals), normals, (placed * normals).sum(1)])
        # The damping holds still what the surface leaves free, as a cylinder does its spin.
        damping = len(points) * (gaps.mean() / 10 + 1e-6) * np.eye(7)
        step = np.linalg.solve(slopes.T @ slopes + damping, slopes.T @ gaps)
        change = np.exp(step[6]) * Rotation.from_rotvec(step[:3]).as_matrix().T
        linear, shift = linear @ change, shift @ change + step[3:6]
        if np.abs(step).max() < _SETTLED:
            break
    return linear, shift


def _distances(points: Points, surface: Surface) -> Float[np.ndarray, " points"]:
    return np.linalg.norm(surface.tree.offsets(points), axis=1)


def _samples(vertices: Points, faces: Faces) -> Points:
    rng, areas = np.random.default_rng(0), face_areas(vertices, faces)
    chosen = rng.choice(faces, _SAMPLES, p=areas / areas.sum())
    return np.einsum("sc,scx->sx", rng.dirichlet(np.ones(3), _SAMPLES), vertices[chosen])


def _sag(vertices: Points, faces: Faces) -> float:
    """A chord of length h that turns by θ at its ends lies hθ/8 from its arc; the mean of that.

    Creases are meant to be there. The narrower of two faces counts, since a fillet bends neither
    the large flat face beside it nor itself by more than its own width allows.
    """
    edges, areas = Edges.of(faces), face_areas(vertices, faces)
    first, second, third = vertices[faces.T]
    normals = np.cross(second - first, third - first) / (2 * areas[:, None])
    sides = np.flatnonzero(edges.twins >= 0)
    own, other = sides // 3, edges.twins[sides] // 3
    same_way = (edges.ends[sides, 0] == edges.ends[edges.twins[sides], 0]) * 2 - 1
    turns = np.arccos((-same_way * (normals[own] * normals[other]).sum(axis=1)).clip(-1, 1))
    narrower = np.minimum(areas[own], areas[other])
    widths = 2 * narrower / pair_lengths(vertices, edges.ends[sides])
    return float((narrower * widths * turns * (turns < _CREASE)).sum() / 8 / areas.sum())
