"""Fewer triangles for about the same surface, by quadric edge collapse."""

import numpy as np

from geojax.mesh.records import Faces, Points, face_areas
from geojax.mesh.topology import drop_unused, unique_faces, unique_rows

_SLACK = 1.5  # a result with more than this times the faces that were asked for has stalled
_MOST_COLLAPSED = 400_000  # faces; a larger mesh goes through a grid first, which is quicker


def simplify(vertices: Points, faces: Faces, count: int) -> tuple[Points, Faces]:
    """About `count` faces or fewer, in place of the surface with these `vertices` and `faces`.

    Collapsing stalls where there are many boundaries or small pieces. Vertices are then merged on
    a grid, which may join parts that lie close together.
    """
    if len(faces) <= count:
        return vertices, faces
    import fast_simplification

    # The library's thresholds are absolute.
    centre, size = vertices.mean(axis=0), np.sqrt(face_areas(vertices, faces).sum())
    vertices, faces = _on_grid(
        (vertices - centre) / size, faces, _MOST_COLLAPSED // 2, _MOST_COLLAPSED
    )
    vertices, faces = fast_simplification.simplify(vertices, np.array(faces), target_count=count)
    vertices, faces = _on_grid(vertices, faces.astype(np.int64), count, round(_SLACK * count))
    return vertices * size + centre, faces


def _on_grid(vertices: Points, faces: Faces, count: int, allowed: int) -> tuple[Points, Faces]:
    """A surface of unit area with more faces than are `allowed` is brought to about `count`."""
    width = np.sqrt(2 / count)
    while len(faces) > allowed:
        cells = ((vertices - vertices.min(axis=0)) / width).astype(np.int64)
        groups = unique_rows(np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)[:, None])[
            1
        ]
        sums = np.column_stack([np.bincount(groups, column) for column in vertices.T])
        faces = groups[faces]
        faces = faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)]
        faces = faces[unique_faces(faces)]
        vertices, faces = drop_unused(sums / np.bincount(groups)[:, None], faces)
        width *= 1.3
    return vertices, faces
