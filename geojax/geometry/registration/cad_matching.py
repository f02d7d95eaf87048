"""Testing whether a mesh is a tessellation of a CAD surface.

Two meshes only suggest the curved surface between their vertices, and on fillets and threads that
is too little. A CAD file gives the surface itself: a mesh of it has all its vertices on it, and
its tangent planes there say how far each triangle may fall short.
"""

import numpy as np

from geojax.geometry.registration.alignment import fit_vertices
from geojax.geometry.registration.closest import Lengths, PointMask
from geojax.geometry.registration.deviation import Deviation, measure_deviation
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.tessellation import CREASE_ANGLE
from geojax.geometry.registration.transforms import Similarity
from geojax.mesh.records import Points

# These were set by judgement while the test was developed on the FreeCAD library, which has most
# parts both as STEP and as STL. Lengths are shares of the radius of gyration.
_VERTEX_MARGIN = 8  # a vertex may be off by this many times the sag of the CAD file's own triangles
_VERTEX_SLACK = 0.25  # or by this share of the sag of the mesh, if that is more
_FACE_MARGIN = 3  # a factor on the sag of the CAD file's triangles, when faces are tested
_SAMPLED_VERTICES = 1000  # the vertices that are tested before all are
_MAX_STRAYS = 8  # the most points that may differ without counting as a feature
_MAX_STRAY_DISTANCE = 1e-3  # the farthest that such a point may be off
_INSET = 0.03  # a corner's normal is taken this share of the way into its face, as edges have two
_MAX_LEAN = np.radians(35)  # the largest angle between a coarse step's side and the tangent plane
_MAX_COARSE_SAG = 0.006  # the largest sag of a step that leans by over half of `CREASE_ANGLE`
_MAX_TILT = np.radians(45)  # the largest angle between a face's normal and that of its own surface


def match_to_cad(
    mesh: Surface, cad: Surface, start: Similarity, tolerance: float
) -> tuple[Similarity, tuple[Deviation, Deviation]] | None:
    """Fit a `mesh` rigidly to a `cad` surface from `start`, and test that it tessellates that.

    The `tolerance` is a factor on every distance that is allowed.

    Returns:
        The fit and the deviations of the mesh and of the other, or None if they differ.
    """
    # A coarse mesh's faces bias a fit, and its vertices do not. Another CAD file's mesh is fine.
    fit = start if mesh.solids else fit_vertices(mesh, cad, start)
    rounding = mesh.rounding + cad.rounding

    def lie_on_cad(vertices: Points, slack: Lengths | float) -> bool:
        """Return whether `vertices` lie on the CAD surface, within its own sag or a `slack`."""
        distances = cad.tree.distances(points := fit(vertices))
        fine = cad.sag_near(points, distances + rounding)
        allowed = rounding + np.maximum(_VERTEX_MARGIN * fine, slack)
        return _are_negligible(distances[distances > tolerance * allowed])

    # Most meshes that differ fail on a sample, even with the largest slack.
    sample = mesh.vertices[:: 1 + len(mesh.vertices) // _SAMPLED_VERTICES]
    if not lie_on_cad(sample, _MAX_STRAY_DISTANCE):
        return None
    mesh = _with_sags(mesh, np.maximum(mesh.tessellation.sags, _sags_from_cad(mesh, cad, fit)))
    sags = mesh.sag_near(mesh.vertices, np.full(len(mesh.vertices), rounding))
    if not lie_on_cad(mesh.vertices, (_VERTEX_SLACK * sags).clip(max=_MAX_STRAY_DISTANCE)):
        return None
    cad = _with_sags(cad, _FACE_MARGIN * cad.tessellation.sags)
    if cad.tessellation.sags.any():
        # The vertices have confirmed the dimensions. The faces get more room, since tessellators
        # leave slivers where curved faces meet, also in a mesh whose mean sag is tiny.
        mesh, cad = mesh.with_largest_fit_error(), cad.with_largest_fit_error()
    there = measure_deviation(mesh, cad, fit, tolerance)
    if not _are_negligible(there.distances[there.unexplained]):
        return None
    back = measure_deviation(cad, mesh, fit.inverse(), tolerance)
    off = np.flatnonzero(back.unexplained)
    if not _are_negligible(back.distances[off[~_is_buried(cad, back.points[off])]]):
        return None
    return fit, (there, back._replace(distances=back.distances * ~back.unexplained))


def _with_sags(surface: Surface, sags: Lengths) -> Surface:
    """Return a copy of a `surface` with new `sags`, the chordal deviations of its faces."""
    return surface._replace(tessellation=surface.tessellation._replace(sags=sags))


def _are_negligible(distances: Lengths) -> bool:
    """Return whether points that differ by these `distances` are few and near enough to ignore.

    A tessellator leaves a stray sliver here and there. A real feature is larger, or deeper.
    """
    return len(distances) <= _MAX_STRAYS and bool(np.all(distances < _MAX_STRAY_DISTANCE))


def _is_buried(cad: Surface, points: Points) -> PointMask:
    """Return which `points` of a CAD surface have material on both sides.

    Those lie where two bodies meet, and an export may fuse the bodies and drop such faces.
    """
    steps = _MAX_STRAY_DISTANCE * cad.normals_near(points)
    solids = cad.solids or cad.tree
    return solids.encloses(points + steps) & solids.encloses(points - steps)


def _sags_from_cad(mesh: Surface, cad: Surface, fit: Similarity) -> Lengths:
    """Return the sag of each face of a `mesh`, from the tangent planes of the CAD surface.

    A quadric rises over a triangle by up to a third of the largest depth of one corner under the
    tangent plane at another.
    """
    corners = fit(mesh.vertices)[mesh.faces]
    normals = cad.normals_near(corners + _INSET * (corners.mean(axis=1, keepdims=True) - corners))
    sides = corners[:, None] - corners[:, :, None]
    depths = np.abs(np.einsum("fcx,fcox->fco", normals, sides))
    leans = np.arcsin((depths / np.linalg.norm(sides, axis=3).clip(min=1e-12)).clip(max=1))
    is_step = (leans < CREASE_ANGLE / 2) | ((leans < _MAX_LEAN) & (depths < 3 * _MAX_COARSE_SAG))
    # A normal that is far from the face's own is that of another face, across a sharp edge.
    own = fit.rotate(mesh.tessellation.normals)
    is_step &= np.abs(normals @ own[..., None]) > np.cos(_MAX_TILT)
    return (depths * is_step).max(axis=(1, 2)) / 3
