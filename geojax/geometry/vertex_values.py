"""Putting values at vertices or faces in a mesh's own order, when they may come in its file's."""

import warnings
from typing import Literal, get_args

import numpy as np
from jaxtyping import Float, Int

from geojax._base.errors import UsageError
from geojax.geometry.barycentric import locate
from geojax.geometry.registration.closest import BoxTree
from geojax.mesh.loaded import LoadedMesh
from geojax.mesh.records import Mesh, Pairs, Points, RawMesh, face_areas
from geojax.mesh.topology import Edges, half_edges

Order = Literal["mesh", "file"]
Per = Literal["vertex", "face"]
# A number, or a row of numbers, for each vertex or each face.
Values = Float[np.ndarray, "_count ..."]

# Values are clearly smoother in one order if their mean step along the edges is this many times as
# large in the other. Set by judgement, not tuned.
_SMOOTHNESS_RATIO = 1.5


def in_mesh_order(
    mesh: Mesh | RawMesh, values: Values, order: Order | None, per: Per | None, blend: bool
) -> tuple[Values, Per]:
    """Return a value for each of a mesh's own vertices or faces, and say for which of those.

    Args:
        mesh: The mesh.
        values: A value for each vertex or each face, of the mesh or of its file.
        order: Whether of the mesh or of the file. None tells by their count or, if that is the
            same, by the order in which they vary smoothly over the surface.
        per: Whether for each vertex or each face. None tells by their count, and prefers vertices.
        blend: Whether to interpolate at the vertices that repair added. Labels cannot be.
    """
    shapes: dict[str, Mesh | RawMesh] = {"mesh": mesh}
    if isinstance(mesh, LoadedMesh):
        shapes["file"] = mesh.stored
    if order is not None and order not in shapes:
        raise UsageError(f"the order of this mesh's values must be {' or '.join(shapes)}")
    per, fitting = _match_count(shapes, len(values), order, per)
    if fitting == ["mesh"] or not isinstance(mesh, LoadedMesh):
        return values, per
    if per == "vertex":
        carried, neighbours = _map_from_file(mesh, values, blend), half_edges(mesh.faces)
    else:
        carried = values[nearest_faces(mesh.stored, mesh.vertices[mesh.faces].mean(axis=1))]
        neighbours = Edges.of(mesh.faces).twin_pairs() // 3
    return (carried if fitting == ["file"] else _choose_smoother(neighbours, values, carried)), per


def nearest_faces(shape: Mesh | RawMesh, points: Points) -> Int[np.ndarray, " points"]:
    """Return the face of a `shape` that is nearest to each of the `points`, and has an area."""
    (usable,) = np.nonzero(face_areas(shape.vertices, shape.faces) > 0)
    return usable[BoxTree.of(shape.vertices, shape.faces[usable]).nearest(points)[1]]


def _match_count(
    shapes: dict[str, Mesh | RawMesh], count: int, order: Order | None, per: Per | None
) -> tuple[Per, list[str]]:
    """Work out from the number of values, `count`, which mesh and which elements they belong to.

    Return "vertex" or "face", and the keys of those `shapes` that have `count` such elements.
    `order` and `per`, if given, allow only that key and that kind of element. Raise a `UsageError`
    if nothing matches.
    """
    if per not in (None, *get_args(Per)):
        raise UsageError(f"per must be vertex or face, not {per!r}")
    for element in [per] if per else get_args(Per):
        fitting = [
            name
            for name, shape in shapes.items()
            if order in (None, name)
            if count == len(shape.vertices if element == "vertex" else shape.faces)
        ]
        if fitting:
            return element, fitting
    sizes = "; ".join(
        f"the {name} has {len(shape.vertices):,} vertices and {len(shape.faces):,} faces"
        for name, shape in shapes.items()
    )
    raise UsageError(f"{count:,} values cannot paint this shape: {sizes}")


def _map_from_file(mesh: LoadedMesh, values: Values, blend: bool) -> Values:
    """Carry `values` from the file's vertices to the mesh's, including those that repair added."""
    carried, is_on = np.full((len(mesh.vertices), *values.shape[1:]), np.nan), mesh.vertex_map >= 0
    carried[mesh.vertex_map[is_on]] = values[is_on]
    if len(added := np.setdiff1d(np.arange(len(carried)), mesh.vertex_map)):
        carried[added] = _interpolate(mesh.stored, values, mesh.vertices[added], blend)
    return carried


def _interpolate(raw: RawMesh, values: Values, points: Points, blend: bool) -> Values:
    """Interpolate the `values` at a stored shape's vertices to some `points` on it.

    On a mesh this is barycentric interpolation or, without `blend`, the value of the corner with
    the most weight. On a cloud it is the nearest point's value.
    """
    corners, weights = locate(raw.vertices, raw.faces, points)
    if not blend:
        return values[corners[np.arange(len(corners)), weights.argmax(axis=1)]]
    return np.einsum("pc,pc...->p...", weights, values[corners])


def _choose_smoother(neighbours: Pairs, as_given: Values, carried: Values) -> Values:
    """Return `as_given` or its reordering `carried`, whichever varies less between `neighbours`.

    Values in the wrong order look like noise on the surface. If neither is clearly smoother, warn
    and return `as_given`.
    """
    if np.array_equal(as_given, carried, equal_nan=True):
        return as_given
    own, other = (np.nanmean(np.abs(np.diff(v[neighbours], axis=1))) for v in (as_given, carried))
    if own > _SMOOTHNESS_RATIO * other:
        return carried
    if other <= _SMOOTHNESS_RATIO * own:
        warnings.warn(
            "the values could be in the mesh's order or in its file's, and were taken to be in the "
            'mesh\'s: pass order="mesh" or order="file"',
            stacklevel=5,
        )
    return as_given
