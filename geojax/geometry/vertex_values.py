"""Putting per-vertex values in a mesh's own order, when they may come in the order of its file."""

import warnings
from typing import Literal

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from geojax._base.errors import UsageError
from geojax.geometry.registration.closest import BoxTree
from geojax.mesh.loaded import LoadedMesh
from geojax.mesh.records import Mesh, Points, RawMesh, face_areas
from geojax.mesh.topology import half_edges

Order = Literal["mesh", "file"]
Values = Float[np.ndarray, " _vertices"]

# Values are clearly smoother in one order if their mean step along the edges is this many times as
# large in the other. Set by judgement, not tuned.
_SMOOTHNESS_RATIO = 1.5


def in_mesh_order(mesh: Mesh, values: Values, order: Order | None) -> Values:
    """Return a value for each of a mesh's own vertices.

    Args:
        mesh: The mesh.
        values: A number for each of its vertices, or for each vertex of its file.
        order: Which of the two. None tells by their count or, if that is the same, by the order in
            which they vary smoothly over the surface.
    """
    counts = {"mesh": len(mesh.vertices)}
    if isinstance(mesh, LoadedMesh):
        counts["file"] = len(mesh.stored.vertices)
    if order is not None and order not in counts:
        raise UsageError(f"the order of this mesh's values must be {' or '.join(counts)}")
    fitting = [name for name, n in counts.items() if n == len(values) and order in (None, name)]
    if not fitting:
        has = " and ".join(f"the {name} has {count:,}" for name, count in counts.items())
        raise UsageError(f"{len(values):,} values cannot paint these vertices: {has}")
    if fitting == ["mesh"] or not isinstance(mesh, LoadedMesh):
        return values
    carried = _map_from_file(mesh, values)
    return carried if fitting == ["file"] else _choose_smoother(mesh, values, carried)


def _map_from_file(mesh: LoadedMesh, values: Values) -> Values:
    """Carry `values` from the file's vertices to the mesh's, interpolating at the added ones."""
    carried, is_on = np.full(len(mesh.vertices), np.nan), mesh.vertex_map >= 0
    carried[mesh.vertex_map[is_on]] = values[is_on]
    if len(added := np.setdiff1d(np.arange(len(carried)), mesh.vertex_map)):
        carried[added] = _interpolate(mesh.stored, values, mesh.vertices[added])
    return carried


def _interpolate(raw: RawMesh, values: Values, points: Points) -> Values:
    """Interpolate the `values` at a stored shape's vertices to some `points` on it.

    On a mesh this is barycentric interpolation, and on a cloud the nearest point's value.
    """
    if not len(raw.faces):
        finite = np.isfinite(raw.vertices).all(axis=1)
        return values[finite][KDTree(raw.vertices[finite]).query(points)[1]]
    faces = raw.faces[face_areas(raw.vertices, raw.faces) > 0]
    faces = faces[BoxTree.of(raw.vertices, faces).nearest(points)[1]]
    spokes = raw.vertices[faces] - points[:, None]
    weights = np.linalg.norm(np.cross(spokes[:, [1, 2, 0]], spokes[:, [2, 0, 1]]), axis=2)
    return np.average(values[faces], axis=1, weights=weights)


def _choose_smoother(mesh: Mesh, as_given: Values, carried: Values) -> Values:
    """Return whichever of two orders of the values varies less along the mesh's edges.

    The wrong order scatters the values. If neither is clearly smoother, warn and keep `as_given`.
    """
    if np.array_equal(as_given, carried, equal_nan=True):
        return as_given
    ends = half_edges(mesh.faces)
    own, other = (np.nanmean(np.abs(np.diff(values[ends]))) for values in (as_given, carried))
    if own > _SMOOTHNESS_RATIO * other:
        return carried
    if other <= _SMOOTHNESS_RATIO * own:
        warnings.warn(
            "the values could be in the mesh's order or in its file's, and were taken to be in the "
            'mesh\'s: pass order="mesh" or order="file"',
            stacklevel=4,
        )
    return as_given
