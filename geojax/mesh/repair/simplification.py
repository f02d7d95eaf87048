"""Mesh simplification by quadric edge collapse, after vertex clustering for a huge mesh."""

from collections.abc import Callable

import numpy as np

from geojax.mesh.records import Faces, Points, face_areas
from geojax.mesh.repair.edge_collapse import collapse_edges
from geojax.mesh.topology import drop_unused, group_means, unique_faces

# Edge collapse has stalled if it leaves this many times the requested faces. Set by judgement.
_SLACK = 1.5
# A mesh with more faces is first reduced by vertex clustering, which is faster. Set by judgement.
_MAX_COLLAPSED = 400_000

# A function that collapses the edges of a surface of unit area, down to a number of faces.
Collapse = Callable[[Points, Faces, int], tuple[Points, Faces]]


def simplify(
    vertices: Points, faces: Faces, count: int, collapse: Collapse = collapse_edges
) -> tuple[Points, Faces]:
    """Simplify a mesh to about `count` faces or fewer, and return its vertices and faces."""
    if len(faces) <= count:
        return vertices, faces
    centre, size = vertices.mean(axis=0), np.sqrt(face_areas(vertices, faces).sum())
    vertices = (vertices - centre) / size
    vertices, faces = _cluster_vertices(vertices, faces, _MAX_COLLAPSED // 2, _MAX_COLLAPSED)
    vertices, faces = collapse(vertices, faces, count)
    return vertices * size + centre, faces


def collapse_by_threshold(vertices: Points, faces: Faces, count: int) -> tuple[Points, Faces]:
    """Collapse edges with the library fast-simplification, for the models that were fitted so.

    They hold spectra of its meshes, so they cannot change to `collapse_edges`. It stalls where
    there are many boundaries, small pieces or slivers. Vertices are then merged on a grid, which
    may join parts that lie close together.
    """
    import fast_simplification

    vertices, faces = fast_simplification.simplify(vertices, np.array(faces), target_count=count)
    return _cluster_vertices(vertices, faces.astype(np.int64), count, round(_SLACK * count))


def _cluster_vertices(
    vertices: Points, faces: Faces, count: int, allowed: int
) -> tuple[Points, Faces]:
    """Reduce a surface of unit area to about `count` faces, by merging the vertices in grid cells.

    The grid is coarsened until at most `allowed` faces remain. A mesh within that limit is
    unchanged.
    """
    width = np.sqrt(2 / count)
    while len(faces) > allowed:
        cells = ((vertices - vertices.min(axis=0)) / width).astype(np.int64)
        keys = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
        groups = np.unique(keys, return_inverse=True)[1]
        faces = groups[faces]
        faces = faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)]
        faces = faces[unique_faces(faces)]
        vertices, faces = drop_unused(group_means(groups, vertices), faces)
        width *= 1.3
    return vertices, faces
