"""What a surface encloses: whether it is closed, its volume, and which points are inside."""

import numpy as np
from jaxtyping import Bool, Float

from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Points
from geojax.mesh.topology import Edges, Labels, components

_MAX_LEAK = 2e-3  # of a volume that is reported


def consistently_wound(faces: Faces, edges: Edges) -> Faces:
    """The `faces`, each turned to agree with most of its patch. `edges` is their table."""
    sides = edges.twin_pairs()
    differ = edges.ends[sides[:, 0], 0] == edges.ends[sides[:, 1], 0]
    if not differ.any():
        return faces
    # Each face has two states, as it is and turned. Neighbours join those in which they agree.
    states = 2 * (sides // 3) + np.outer(differ, [0, 1])
    labels = components(2 * len(faces), np.concatenate([states, states ^ 1]))
    own, turned = labels[::2], labels[1::2]
    votes = np.bincount(own, minlength=labels.max() + 1)
    turns = (votes[turned] > votes[own]) | ((votes[turned] == votes[own]) & (turned < own))
    return np.where(turns[:, None], faces[:, ::-1], faces)


def closed_volume(vertices: Points, faces: Faces) -> float | None:
    """The volume inside consistently wound `faces`, or None if they are not closed."""
    (volume,), (leak,) = volumes(vertices, faces, np.zeros(len(faces), int))
    return abs(float(volume)) if leak < _MAX_LEAK else None


def volumes(
    vertices: Points, faces: Faces, groups: Labels
) -> tuple[Float[np.ndarray, " groups"], Float[np.ndarray, " groups"]]:
    """The signed volume of each of the `groups` of faces, and how far it is from closed.

    By the divergence theorem, the integral of x nᵀ over a closed surface is its volume times the
    identity, and that of n is zero. So cracks and T-junctions do not count, and holes do.

    Returns:
        The volumes, and the misfit as a share of each, which is infinite without a volume.
    """
    a, b, c = vertices[faces.T]
    normals, centres = np.cross(b - a, c - a) / 2, (a + b + c) / 3
    areas = np.linalg.norm(normals, axis=1)

    def sums(values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(groups, column) for column in values.T])

    totals = np.bincount(groups, areas).clip(min=1e-300)
    centres = centres - (sums(areas[:, None] * centres) / totals[:, None])[groups]
    tensors = np.stack([sums(normals * column[:, None]) for column in centres.T], axis=1)
    enclosed = np.trace(tensors, axis1=1, axis2=2) / 3
    misfits = np.abs(tensors - enclosed[:, None, None] * np.eye(3)).max(axis=(1, 2))
    has_volume = np.abs(enclosed) > 1e-9 * totals**1.5
    leaks = np.maximum(
        misfits / np.where(has_volume, np.abs(enclosed), 1),
        np.linalg.norm(sums(normals), axis=1) / totals,
    )
    return enclosed, np.where(has_volume, leaks, np.inf)


def is_inside(
    points: Points, triangles: Float[np.ndarray, "faces 3 3"]
) -> Bool[np.ndarray, " points"]:
    """Whether the `triangles` wind around each point (Jacobson, Kavan and Sorkine-Hornung 2013)."""
    return np.abs(_winding_numbers(np.array(points, float), np.array(triangles, float))) > 0.5


@kernel
def _winding_numbers(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """The solid angles are by Van Oosterom and Strackee (1983)."""
    found = np.zeros(len(points))
    for index in range(len(points)):
        x, y, z = points[index]
        for t in triangles:
            ax, ay, az = t[0, 0] - x, t[0, 1] - y, t[0, 2] - z
            bx, by, bz = t[1, 0] - x, t[1, 1] - y, t[1, 2] - z
            cx, cy, cz = t[2, 0] - x, t[2, 1] - y, t[2, 2] - z
            a = np.sqrt(ax * ax + ay * ay + az * az)
            b = np.sqrt(bx * bx + by * by + bz * bz)
            c = np.sqrt(cx * cx + cy * cy + cz * cz)
            spanned = ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx)
            rest = a * b * c + c * (ax * bx + ay * by + az * bz)
            rest += a * (bx * cx + by * cy + bz * cz) + b * (ax * cx + ay * cy + az * cz)
            found[index] += np.arctan2(spanned, rest) / (2 * np.pi)
    return found
