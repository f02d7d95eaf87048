"""Carrying points of a template to a specimen that it has been fitted to."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from geojax.geometry.registration.closest import BoxTree
from geojax.geometry.registration.templates.displacement import plane_precisions
from geojax.geometry.registration.templates.samples import OrientedPoints, PointSearch
from geojax.mesh.records import Points

# These were chosen on the mouse skulls that are meant for tuning.
_PATCH_POINTS = 200  # the number of the template's samples around a landmark that are fitted again
_PATCH_ITERATIONS = 5  # the iterations of that fit
_PATCH_WIDTH = 0.03  # the distance beyond which a pair hardly counts in it
_STIFFNESS = 0.03  # how strongly a landmark is held where the smooth field put it
_AGREEING = 0.03  # a template's estimate within this of the consensus has its full weight
_CONSENSUS_ITERATIONS = 10  # the number of times that the estimates are weighed


def refine_landmarks(
    template: OrientedPoints, landmarks: Points, placed: Points, specimen: OrientedPoints
) -> Points:
    """Shift each `placed` landmark so that the patch around it on the `template` fits best.

    The smooth field cannot follow a single tooth or process, and that is where landmarks are.

    Args:
        template: The template's samples.
        landmarks: The landmarks on it.
        placed: Where the smooth field puts them.
        specimen: The samples of the specimen, aligned with the template.
    """
    distances, rows = KDTree(template.points).query(landmarks, _PATCH_POINTS)
    patches, nearness = template.select(rows), np.exp(-2 * (distances / distances[:, -1:]) ** 2)
    search, shifts = PointSearch(specimen), np.zeros_like(placed)
    for _ in range(_PATCH_ITERATIONS):
        moved = patches._replace(points=patches.points + (placed + shifts - landmarks)[:, None])
        gaps, rows = search.nearest(moved)
        partners, weights = specimen.select(rows), nearness / (1 + (gaps / _PATCH_WIDTH) ** 2)
        precisions = plane_precisions(partners.normals, weights / weights.sum(1, keepdims=True))
        pulls = np.matvec(precisions, partners.points - moved.points).sum(axis=1)
        matrices = precisions.sum(axis=1) + _STIFFNESS * np.eye(3)
        shifts += np.linalg.solve(matrices, (pulls - _STIFFNESS * shifts)[..., None])[..., 0]
    return placed + shifts


def onto_tangent_planes(points: OrientedPoints, specimen: OrientedPoints) -> Points:
    """Move `points` along their normals to the part of a `specimen` that faces as they do."""
    partners = specimen.select(PointSearch(specimen).nearest(points)[1])
    heights = np.vecdot(partners.points - points.points, partners.normals)
    return points.points + heights[:, None] * partners.normals


def onto_surface(points: Points, surface: BoxTree) -> Points:
    """Return the closest point of a `surface` to each of the `points`."""
    return points + surface.nearest(points)[0]


def consensus(
    estimates: Float[np.ndarray, "templates landmarks 3"], is_trusted: Sequence[bool]
) -> tuple[Points, Float[np.ndarray, " landmarks"]]:
    """Combine several templates' `estimates` of some landmarks, of which any may be NaN.

    It is their mean, with less weight on one that strays (Huber). A template that is not marked in
    `is_trusted` counts only where no other has the landmark.

    Returns:
        The landmarks, and the root mean square distance of the estimates from each.
    """
    is_known = np.isfinite(estimates[..., 0])
    is_used = is_known & np.array(is_trusted)[:, None]
    is_used = np.where(is_used.any(axis=0), is_used, is_known)
    estimates, weights = np.nan_to_num(estimates), is_used.astype(float)
    for _ in range(_CONSENSUS_ITERATIONS):
        points = np.einsum("tl,tlx->lx", weights / weights.sum(axis=0), estimates)
        distances = np.linalg.norm(estimates - points, axis=2)
        weights = is_used / distances.clip(min=_AGREEING)
    return points, np.sqrt(np.mean(distances**2, axis=0, where=is_used))
