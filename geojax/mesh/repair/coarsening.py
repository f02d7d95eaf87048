"""Bringing a surface to a bounded resolution: simplify it, and then divide its long edges.

Lengths are shares of a shape's `size`, which is the square root of its area.
"""

import numpy as np

from geojax.mesh.records import Faces, Points, face_areas
from geojax.mesh.repair import refinement, welding
from geojax.mesh.repair.edge_collapse import collapse_edges
from geojax.mesh.repair.options import Simplifier
from geojax.mesh.repair.simplification import Collapse, collapse_by_threshold, simplify
from geojax.mesh.topology import drop_unused

# No tuning of these three is on record.
COARSE_FACES = 2000  # a coarse surface is simplified to this many faces
COARSE_EDGE = 0.07  # longer edges of a coarse surface are divided
_MIN_KEPT_AREA = 1e-3  # simplification has failed if it keeps a smaller share of the area

# These two were chosen by the error of the eigenvalues, on samples of every other everyday object,
# of ModelNet10's training set, of printed parts and of the FreeCAD library.
_MAX_ADDED_VERTICES = 3000  # the most vertices that dividing a coarse surface's edges may add
_MAX_HALVINGS = 3  # how often the number of faces may be halved to keep to that


def coarse_surface(
    vertices: Points, faces: Faces, size: float, simplifier: Simplifier
) -> tuple[Points, Faces]:
    """Return a surface of a few thousand faces, which has nearly the spectrum of the given one.

    Long slivers, as on a CAD program's cylinders, need many vertices when they are divided. Such a
    surface is simplified further, since edges that stay long distort a spectrum more.
    """
    if simplifier == "fast-simplification":
        return remesh(vertices, faces, size, COARSE_FACES, collapse_by_threshold)
    longest = COARSE_EDGE * size
    for halvings in range(_MAX_HALVINGS + 1):
        vertices, faces = _simplify_and_weld(vertices, faces, size, COARSE_FACES >> halvings)
        if refinement.vertices_to_add(vertices, faces, longest) <= _MAX_ADDED_VERTICES:
            break
    return refinement.refine(vertices, faces, longest, _MAX_ADDED_VERTICES)[:2]


def remesh(
    vertices: Points, faces: Faces, size: float, count: int, collapse: Collapse = collapse_edges
) -> tuple[Points, Faces]:
    """Simplify a mesh to about `count` faces, and divide its long edges into at most as many."""
    vertices, faces = _simplify_and_weld(vertices, faces, size, count, collapse)
    longest = COARSE_EDGE * np.sqrt(COARSE_FACES / count) * size
    return refinement.refine(vertices, faces, longest, count // 2)[:2]


def _simplify_and_weld(
    vertices: Points, faces: Faces, size: float, count: int, collapse: Collapse = collapse_edges
) -> tuple[Points, Faces]:
    """Simplify a mesh that has more than `count` faces, and weld the vertices that then meet."""
    if len(faces) <= count:
        return vertices, faces
    simple = simplify(vertices, faces, count, collapse)
    # A mesh of many tiny pieces can collapse to almost nothing.
    if face_areas(*simple).sum() < _MIN_KEPT_AREA * size**2:
        simple = drop_unused(vertices, faces[:count])
    welded = welding.weld_coincident(*simple, size)
    return welded.vertices, welded.faces
