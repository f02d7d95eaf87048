"""Aligning a scan with a reference, and finding what was added, removed and not seen.

Only what the scan shows can have changed. A part of the reference with no point near it counts as
not seen. Lengths are in the reference's frame, where its radius of gyration is 1.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8
from scipy.spatial import KDTree

from geojax.geometry.registration import regions
from geojax.geometry.registration.closest import BoxTree, Lengths
from geojax.geometry.registration.scans import changes, fitting
from geojax.geometry.registration.scans.changes import ScanResiduals
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.transforms import Poses, Similarity
from geojax.mesh.records import Faces, Points, face_areas, pair_lengths
from geojax.mesh.repair.refinement import refine
from geojax.mesh.solids import closed_volume
from geojax.mesh.topology import Edges, half_edges

UNCHANGED = 0  # the state of a point or a face where the scan agrees with the reference
ADDED = 1  # where only the scan has material
REMOVED = 2  # where only the reference has material
NOT_SEEN = 3  # where the scan shows nothing

# These were set by judgement while the method was developed, on simulated scans of printed parts
# and of the FreeCAD library.
_LOCATING_POINTS = 40_000  # the most points of a scan that are used to find its pose
_TESTED_POINTS = 300_000  # the most that are tested for changes
_MAX_REFITS = 2  # the most times that the fit is refined away from the changes
# A scan's point sees the reference within this many times the spacing of the points. Random points
# leave few wider gaps.
_SEEN_WITHIN = 1.6
_SPLAT_RADIUS = 1.4  # that of the hexagon which stands for a point in pictures, in the same unit

States = UInt8[np.ndarray, " _states"]


class Scan(NamedTuple):
    """A scan that is to be compared with a reference.

    Attributes:
        points: Its points, in millimetres.
        faces: Its triangles, or None if it is a cloud.
        surface: Returns it as a surface. That is slow for a cloud, and seldom needed.
    """

    points: Points
    faces: Faces | None
    surface: Callable[[], Surface]


class MarkedMesh(NamedTuple):
    """Small triangles, each with one of the `states`: unchanged, added, removed or not seen."""

    vertices: Points
    faces: Faces
    states: States


class ScanComparison(NamedTuple):
    """The result of comparing a scan with its reference.

    Attributes:
        fit: The transform from the scan's millimetres into the reference's frame.
        uniqueness: Whether other poses fit as well: none, only those that the reference's own
            symmetry makes equivalent, or ones that put the scan elsewhere on it.
        noise: The standard deviation of the scan's noise.
        limit: The smallest depth at which a small change is detected.
        largest: The largest distance of the scan from the reference, without stray points.
        mean: The mean distance.
        near_share: The share of the scan that lies on the reference.
        seen_share: The share of the reference's area that the scan shows.
        patches: The changes, the largest first.
        axes: The reference's principal axes in its own file, as columns.
        reference: The reference, for pictures.
        scan: What the scan shows, for pictures.
    """

    fit: Similarity
    uniqueness: fitting.Uniqueness
    noise: float
    limit: float
    largest: float
    mean: float
    near_share: float
    seen_share: float
    patches: list[regions.Patch]
    axes: np.ndarray
    reference: MarkedMesh
    scan: MarkedMesh


def compare_scan(
    reference: Surface, scan: Scan, min_change: float | None = None, *, from_cloud: bool = False
) -> ScanComparison:
    """Align a scan with a reference, and measure what differs.

    Args:
        reference: The surface.
        scan: The scan, in any pose. It is mirrored or scaled only if it does not fit otherwise.
        min_change: The smallest distance that counts as a change. By default the noise sets it.
        from_cloud: Whether the reference is itself a triangulated cloud, which cuts its edges off.
    """
    distinct = np.unique(scan.points, axis=0)  # which also makes the file's order irrelevant
    points = np.random.default_rng(0).permutation(distinct)[:_TESTED_POINTS]
    poses = fitting.best_poses(reference, points[:_LOCATING_POINTS], scan.surface)
    edge = _median_side(reference.vertices, reference.faces) if from_cloud else 0.0
    if scan.faces is not None:
        edge += poses.at(0).factor * _median_side(scan.points, scan.faces) / 2
    nearest = changes.neighbourhoods(poses.at(0)(points))
    test = partial(changes.scan_residuals, reference, nearest=nearest, edge_rounding=edge)
    poses, found = _refit(reference, points, poses, test)
    placed = (fit := poses.at(0))(points)
    uniqueness = fitting.judge_uniqueness(reference, points, poses, found, test)
    found = found if min_change is None else test(placed, min_change=min_change)
    found = _within_boundary(reference, found)

    spacings = nearest[0].clip(max=3 * np.median(nearest[0]))
    step = regions.spacing_for(face_areas(reference.vertices, reference.faces).sum())
    vertices, faces, _ = refine(reference.vertices, reference.faces, step)
    centres, areas = vertices[faces].mean(axis=1), face_areas(vertices, faces)
    step = max(step, float(np.median(spacings)))
    states = _point_states(reference, placed, found, step)
    own_states, gaps = _seen_states(reference, centres, found, states, spacings), 0 * areas
    if scan.faces is not None:
        mesh = fit(scan.points), scan.faces
        own_states, gaps = _states_from_faces(centres, own_states, mesh, found.limit + edge)

    is_lost = gaps > 0  # what a closed scan lacks shows on the reference alone
    is_changed = states != UNCHANGED
    patches = regions.find_patches(
        np.vstack([placed[is_changed], centres[is_lost]])[:, None],
        np.append(states[is_changed], own_states[is_lost]) == ADDED,
        np.append(spacings[is_changed] ** 2, areas[is_lost]),
        np.append(found.distances[is_changed], gaps[is_lost]),
        step,
    )
    # Noise would make a picture of the points rough, so the reference is drawn where they agree.
    splats = _splats(placed, nearest[1], spacings, states)
    agreed = faces[(own_states == UNCHANGED) | (own_states == ADDED)] + len(splats.vertices)
    shown = MarkedMesh(
        np.vstack([splats.vertices, vertices]),
        np.vstack([splats.faces, agreed]),
        np.append(splats.states, np.full(len(agreed), UNCHANGED, np.uint8)),
    )
    distances = np.linalg.norm(found.closest - placed, axis=1)
    return ScanComparison(
        fit,
        uniqueness,
        found.noise,
        float(found.limit),
        float(max(found.distances.max(), gaps.max())),
        float(distances.mean()),
        float(np.mean(distances < regions.NEAR)),
        float(areas[own_states != NOT_SEEN].sum() / areas.sum()),
        patches,
        reference.axes,
        MarkedMesh(vertices, faces, own_states),
        shown,
    )


def _median_side(vertices: Points, faces: Faces) -> float:
    """Return the median length of the sides of a mesh's triangles."""
    return float(np.median(pair_lengths(vertices, half_edges(faces))))


def _refit(
    reference: Surface, points: Points, poses: Poses, test: Callable[[Points], ScanResiduals]
) -> tuple[Poses, ScanResiduals]:
    """Refine a scan's best pose on its unchanged points alone, for as long as that helps.

    Return the poses, and the residuals that the `test` gives under the first of them.
    """
    found = test(poses.at(0)(points))
    for _ in range(_MAX_REFITS if found.is_changed.any() else 0):
        refined = fitting.refit_unchanged(reference, points, poses.at(0), found)
        again = test(refined.at(0)(points))
        if again.noise > found.noise or not again.is_changed.any():
            break
        poses, found = Poses.concatenate([refined, poses[1:]]), again
    return poses, found


def _within_boundary(reference: Surface, found: ScanResiduals) -> ScanResiduals:
    """Clear the changes `found` at those scan points that lie past an open `reference`'s boundary.

    Such a reference is itself a scan, and says nothing about what it did not see.
    """
    edges = Edges.of(reference.faces)
    if not edges.is_open.any() or closed_volume(reference.vertices, reference.faces):
        return found
    boundary = BoxTree.of(reference.vertices, edges.ends[edges.is_open][:, [0, 1, 1]])
    is_within = boundary.distances(found.closest) > reference.rounding
    return found._replace(
        distances=found.distances * is_within,
        is_changed=found.is_changed & is_within,
        may_be_changed=found.may_be_changed & is_within,
    )


def _point_states(
    reference: Surface, points: Points, found: ScanResiduals, spacing: float
) -> States:
    """Return whether each of a scan's `points` is unchanged, added or removed.

    The points that may have changed are clustered, and a cluster counts if at least two of its
    points surely have.
    """
    states, rows = np.full(len(points), UNCHANGED, np.uint8), np.flatnonzero(found.may_be_changed)
    if found.is_changed.any():
        is_inside = reference.tree.encloses(points[rows])
        labels = regions.cluster_points(points[rows], is_inside, spacing)
        # A point is judged by its neighbours, so it must also be off the surface itself.
        is_off = np.linalg.norm(points[rows] - found.closest[rows], axis=1) > found.limit / 2
        kept = np.bincount(labels, found.is_changed[rows] & is_off)[labels] >= 2
        states[rows[kept]] = np.where(is_inside[kept], REMOVED, ADDED)
    return states


def _seen_states(
    reference: Surface, centres: Points, found: ScanResiduals, states: States, spacings: Lengths
) -> States:
    """Mark each of the reference's face `centres` as unchanged, added, removed or not scanned.

    It is the state of the scan's nearest point on that side of the surface, or `NOT_SEEN` if no
    point is near.
    """
    normals = reference.normals_near(centres)
    # With the normals as further coordinates, the front of a thin wall does not show its back.
    reach = _SEEN_WITHIN * float(np.median(spacings))
    tree = KDTree(np.hstack([found.closest, 2 * reach * found.normals]))
    gaps, nearest = tree.query(np.hstack([centres, 2 * reach * normals]), 1, 0, 2, 2 * reach)
    nearest = nearest.clip(max=len(states) - 1)
    is_seen = gaps < np.maximum(_SEEN_WITHIN * spacings[nearest], reach)
    return np.where(is_seen, states[nearest], NOT_SEEN).astype(np.uint8)


def _states_from_faces(
    centres: Points, states: States, mesh: tuple[Points, Faces], limit: float
) -> tuple[States, Lengths]:
    """Mark the reference's faces that no scan point is near, by their distance to the scan `mesh`.

    A centre within the `limit` of the mesh is unchanged. A closed scan has seen everything, so a
    centre that is well beyond the limit from one has changed.

    Returns:
        The new `states`, and the distance of each centre that has changed in that way, or else 0.
    """
    tree, states, gaps = BoxTree.of(*mesh), states.copy(), np.zeros(len(centres))
    rows = np.flatnonzero(states == NOT_SEEN)
    distances, is_closed = tree.distances(centres[rows]), closed_volume(*mesh) is not None
    is_near = distances < limit * (2 if is_closed else 1)
    states[rows[is_near]] = UNCHANGED
    if is_closed:
        far = rows[~is_near]
        gaps[far] = distances[~is_near]
        states[far] = np.where(tree.encloses(centres[far]), ADDED, REMOVED)
    return states, gaps


def _splats(points: Points, nearest: np.ndarray, spacings: Lengths, states: States) -> MarkedMesh:
    """Return a small hexagon for each changed point, in the plane of its `nearest` neighbours."""
    rows, turns = np.flatnonzero(states != UNCHANGED), np.radians(np.arange(0, 360, 60))
    near = points[nearest[rows, :12]]
    middles = near.mean(axis=1, keepdims=True)
    across = np.linalg.eigh((near - middles).mT @ (near - middles))[1].mT[:, 1:]
    in_plane = (points[rows, None] - middles) @ across.mT
    ring = _SPLAT_RADIUS * np.column_stack([np.cos(turns), np.sin(turns)])
    vertices = middles + (in_plane + spacings[rows, None, None] * ring) @ across
    faces = 6 * np.arange(len(rows))[:, None, None] + [[0, 1, 2], [0, 2, 3], [0, 3, 4], [0, 4, 5]]
    return MarkedMesh(vertices.reshape(-1, 3), faces.reshape(-1, 3), states[rows].repeat(4))
