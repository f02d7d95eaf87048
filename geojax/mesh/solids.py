"""What a surface encloses: whether it is closed, its volume, and which points are inside."""

import numpy as np
from jaxtyping import Bool, Float

from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Pairs, Points
from geojax.mesh.topology import Edges, Labels, components, group_sums

# The largest leak, as `volumes` defines it, of a surface whose volume is reported. Set by
# judgement.
MAX_LEAK = 2e-3


def consistently_wound(faces: Faces, edges: Edges, twins: Pairs | None = None) -> Faces:
    """Return the `faces`, each flipped if needed to match the winding of most of its patch.

    `edges` is the half-edge table of the faces. A patch is a set of faces that are connected
    through manifold edges or, if `twins` are given, through those pairs of half-edges.
    """
    twins = edges.twin_pairs() if twins is None else twins
    differ = edges.ends[twins[:, 0], 0] == edges.ends[twins[:, 1], 0]
    if not differ.any():
        return faces
    # Node 2f of a graph is face f as it is, and node 2f + 1 is that face flipped. An edge joins the
    # states in which two neighbours agree, so each component is one consistent orientation.
    states = 2 * (twins // 3) + np.outer(differ, [0, 1])
    labels = components(2 * len(faces), np.concatenate([states, states ^ 1]))
    unflipped, flipped = labels[::2], labels[1::2]
    votes = np.bincount(unflipped, minlength=labels.max() + 1)
    lead = votes[flipped] - votes[unflipped]
    must_flip = (lead > 0) | ((lead == 0) & (flipped < unflipped))
    return np.where(must_flip[:, None], faces[:, ::-1], faces)


def closed_volume(vertices: Points, faces: Faces) -> float | None:
    """Return the volume inside consistently wound `faces`, or None if they are not closed."""
    (volume,), (leak,) = volumes(vertices, faces, np.zeros(len(faces), int))
    return abs(float(volume)) if leak < MAX_LEAK else None


def volumes(
    vertices: Points, faces: Faces, groups: Labels
) -> tuple[Float[np.ndarray, " groups"], Float[np.ndarray, " groups"]]:
    """Return the signed volume of each of the `groups` of faces, and how far it is from closed.

    By the divergence theorem, the integral of x nᵀ over a closed surface is its volume times the
    identity, and that of n is zero. A group's leak is the larger relative error of these two
    equations. Holes increase it, while thin cracks and T-junctions do not.

    Returns:
        The volumes, and the leaks. The leak of a group without a volume is infinite.
    """
    a, b, c = vertices[faces.T]
    normals, centres = np.cross(b - a, c - a) / 2, (a + b + c) / 3
    areas = np.linalg.norm(normals, axis=1)
    totals = np.bincount(groups, areas).clip(min=1e-300)
    centres = centres - (group_sums(groups, areas[:, None] * centres) / totals[:, None])[groups]
    tensors = np.stack([group_sums(groups, normals * x[:, None]) for x in centres.T], axis=1)
    enclosed = np.trace(tensors, axis1=1, axis2=2) / 3
    misfits = np.abs(tensors - enclosed[:, None, None] * np.eye(3)).max(axis=(1, 2))
    has_volume = np.abs(enclosed) > 1e-9 * totals**1.5
    net_normals = np.linalg.norm(group_sums(groups, normals), axis=1) / totals
    leaks = np.maximum(misfits / np.where(has_volume, np.abs(enclosed), 1), net_normals)
    return enclosed, np.where(has_volume, leaks, np.inf)


def is_inside(
    points: Points, triangles: Float[np.ndarray, "faces 3 3"]
) -> Bool[np.ndarray, " points"]:
    """Return whether each point is inside the surface that the `triangles` form.

    The test is the generalised winding number (Jacobson, Kavan and Sorkine-Hornung 2013), which
    tolerates holes.
    """
    return np.abs(_winding_numbers(np.array(points, float), np.array(triangles, float))) > 0.5


@kernel
def _winding_numbers(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return the generalised winding number of the `triangles` around each point.

    It is the sum of their solid angles over 4π, by the formula of Van Oosterom and Strackee (1983).
    """
    windings = np.zeros(len(points))
    for index in range(len(points)):
        x, y, z = points[index]
        for t in triangles:
            ax, ay, az = t[0, 0] - x, t[0, 1] - y, t[0, 2] - z
            bx, by, bz = t[1, 0] - x, t[1, 1] - y, t[1, 2] - z
            cx, cy, cz = t[2, 0] - x, t[2, 1] - y, t[2, 2] - z
            a = np.sqrt(ax * ax + ay * ay + az * az)
            b = np.sqrt(bx * bx + by * by + bz * bz)
            c = np.sqrt(cx * cx + cy * cy + cz * cz)
            triple = ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx)
            denominator = a * b * c + c * (ax * bx + ay * by + az * bz)
            denominator += a * (bx * cx + by * cy + bz * cz) + b * (ax * cx + ay * cy + az * cz)
            windings[index] += np.arctan2(triple, denominator) / (2 * np.pi)
    return windings
