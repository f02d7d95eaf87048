"""Whether a mesh is a tessellation of a CAD surface.

Two meshes only suggest the curved surface between their vertices, and on fillets and threads that
is too little. A CAD file gives the surface itself: a mesh of it has all its vertices on it, and
its tangent planes there say how far each triangle may fall short.
"""

import numpy as np
from jaxtyping import Bool

from geojax.geometry.registration.alignment import Similarity, fit_vertices
from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.deviation import Deviation, deviation
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.tessellation import CREASE_ANGLE
from geojax.mesh.records import Points

_VERTEX_MARGIN = 8  # times the sag of the CAD surface's own fine triangles
_VERTEX_SLACK = 0.25  # or times the mesh's
_FACE_MARGIN = 3
_MOST_SLIPS, _DEEPEST_SLIP = 8, 1e-3
_INSET = 0.03  # a corner's normal is taken this far into its face, since edges have two
_MAX_LEAN, _MAX_TILT = np.radians([35, 45])
_MAX_COARSE_SAG = 0.006  # of the radius, for a face that leans more than a curve's steps do


def as_tessellation(
    mesh: Surface, cad: Surface, start: Similarity, tolerance: float
) -> tuple[Similarity, tuple[Deviation, Deviation]] | None:
    """Lay a `mesh` on a `cad` surface from `start`, unscaled, and test it within the `tolerance`.

    Returns:
        The fit and the deviations of the mesh and of the other, or None if they differ.
    """
    fit = fit_vertices(mesh, cad, start)
    mesh = _with_sags(mesh, np.maximum(mesh.tessellation.sags, _true_sags(mesh, cad, fit)))
    points, rounding = fit(mesh.vertices), mesh.rounding + cad.rounding
    distances = cad.tree.distances(points)
    fine = cad.tree.widest_margin(points, distances + rounding, cad.tessellation.sags)
    coarse = mesh.tree.widest_margin(
        mesh.vertices, 0 * distances + rounding, mesh.tessellation.sags
    )
    allowed = rounding + np.maximum(
        _VERTEX_MARGIN * fine, (_VERTEX_SLACK * coarse).clip(max=_DEEPEST_SLIP)
    )
    if not _are_slips(distances[distances > tolerance * allowed]):
        return None
    cad = _with_sags(cad, _FACE_MARGIN * cad.tessellation.sags)
    there = deviation(mesh, cad, fit, tolerance)
    if not _are_slips(there.distances[there.unexplained]):
        return None
    back = deviation(cad, mesh, fit.inverse(), tolerance)
    off = np.flatnonzero(back.unexplained)
    if not _are_slips(back.distances[off[~_is_buried(cad, back.points[off])]]):
        return None
    return fit, (there, back._replace(distances=back.distances * ~back.unexplained))


def _with_sags(surface: Surface, sags: Lengths) -> Surface:
    return surface._replace(tessellation=surface.tessellation._replace(sags=sags))


def _are_slips(distances: Lengths) -> bool:
    """A tessellator leaves a sliver here and there. A real feature is larger, or deeper."""
    return len(distances) <= _MOST_SLIPS and bool(np.all(distances < _DEEPEST_SLIP))


def _is_buried(cad: Surface, points: Points) -> Bool[np.ndarray, " points"]:
    """Whether there is material on both sides: where bodies meet, which an export may fuse."""
    steps = _DEEPEST_SLIP * cad.tessellation.normals[cad.tree.nearest(points)[1]]
    solids = cad.solids or cad.tree
    return solids.encloses(points + steps) & solids.encloses(points - steps)


def _true_sags(mesh: Surface, cad: Surface, fit: Similarity) -> Lengths:
    """A quadric rises over a triangle by up to a third of its corners' depth under each other."""
    corners = fit(mesh.vertices)[mesh.faces]
    inner = corners + _INSET * (corners.mean(axis=1, keepdims=True) - corners)
    normals = cad.tessellation.normals[cad.tree.nearest(inner.reshape(-1, 3))[1]].reshape(-1, 3, 3)
    sides = corners[:, None] - corners[:, :, None]
    depths = np.abs(np.einsum("fcx,fcox->fco", normals, sides))
    leans = np.arcsin((depths / np.linalg.norm(sides, axis=3).clip(min=1e-12)).clip(max=1))
    is_step = (leans < CREASE_ANGLE / 2) | ((leans < _MAX_LEAN) & (depths < 3 * _MAX_COARSE_SAG))
    # A normal that is far from the face's own is that of another face, across a sharp edge.
    own = fit.rotate(mesh.tessellation.normals)
    is_step &= np.abs(normals @ own[..., None]) > np.cos(_MAX_TILT)
    return (depths * is_step).max(axis=(1, 2)) / 3
