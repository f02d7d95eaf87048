"""Laying a scan on a reference, and saying what was added, removed and not seen.

Only what the scan shows can have changed: surface of the reference that no point is near was not
seen. Lengths are in the reference's frame, where its radius of gyration is 1.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8
from scipy.spatial import KDTree

from geojax.geometry.registration.alignment import Poses, Similarity
from geojax.geometry.registration.closest import BoxTree, Lengths
from geojax.geometry.registration.regions import NEAR, Patch, clusters, spacing_for
from geojax.geometry.registration.scans.changes import (
    Marks,
    Neighbours,
    Residuals,
    nearest_points,
    residuals_of,
)
from geojax.geometry.registration.scans.fitting import (
    Uniqueness,
    best_poses,
    uniqueness_of,
    without_changes,
)
from geojax.geometry.registration.surface import Surface
from geojax.mesh.records import Faces, Points, face_areas, pair_lengths
from geojax.mesh.repair.refinement import refine
from geojax.mesh.solids import closed_volume
from geojax.mesh.topology import Edges, sides

UNCHANGED, ADDED, REMOVED, NOT_SEEN = range(4)

_LOCATING_POINTS, _TESTED_POINTS = 40_000, 300_000
_REFITS = 2
_SEEN_WITHIN = 1.6  # times the spacing of the scan's points: random points leave few wider gaps
_SPLAT_RADIUS = 1.4  # times that spacing, of the hexagon that stands for a point in pictures

States = UInt8[np.ndarray, " _states"]


class Scan(NamedTuple):
    """The `points` of a scan in millimetres, its `faces` if it is a mesh, and its `surface`."""

    points: Points
    faces: Faces | None
    surface: Callable[[], Surface]


class Marked(NamedTuple):
    """Small triangles, each with one of the `states`: unchanged, added, removed or not seen."""

    vertices: Points
    faces: Faces
    states: States


class ScanComparison(NamedTuple):
    """A scan on its reference. `ADDED` is material that only the scan has.

    Attributes:
        fit: Takes the scan's millimetres into the reference's frame.
        uniqueness: Whether other poses fit as well: none, only those that the reference's own
            symmetry makes equivalent, or ones that put the scan elsewhere on it.
        noise: The standard deviation of the scan's noise.
        limit: The least depth at which a small change is told.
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
    uniqueness: Uniqueness
    noise: float
    limit: float
    largest: float
    mean: float
    near_share: float
    seen_share: float
    patches: list[Patch]
    axes: np.ndarray
    reference: Marked
    scan: Marked


def compare_scan(
    reference: Surface, scan: Scan, least: float | None = None, *, from_cloud: bool = False
) -> ScanComparison:
    """Lay a scan on a reference, and measure what differs.

    Args:
        reference: The surface.
        scan: The scan, in any pose. It is mirrored or scaled only if it does not fit otherwise.
        least: The least distance that counts as a change. By default it follows from the noise.
        from_cloud: Whether the reference is itself a triangulated cloud, which cuts its edges off.
    """
    distinct = np.unique(scan.points, axis=0)  # which also makes the file's order irrelevant
    points = np.random.default_rng(0).permutation(distinct)[:_TESTED_POINTS]
    poses = best_poses(reference, points[:_LOCATING_POINTS], scan.surface)
    placed, edge = (fit := poses.pick(0))(points), 0.0
    if scan.faces is not None:
        edge = fit.factor * float(np.median(pair_lengths(scan.points, sides(scan.faces)))) / 2
    if from_cloud:
        edge += float(np.median(pair_lengths(reference.vertices, sides(reference.faces))))
    nearest = nearest_points(placed)
    test = partial(residuals_of, reference, nearest=nearest, edge_rounding=edge)
    for _ in range(_REFITS if (found := test(placed)).is_changed.any() else 0):
        refined = without_changes(reference, points, fit, found)
        again = test(refined.pick(0)(points))
        if again.noise > found.noise or not again.is_changed.any():
            break
        poses, found = Poses.joined([refined, poses[np.arange(1, len(poses))]]), again
        placed = (fit := poses.pick(0))(points)
    uniqueness = uniqueness_of(reference, points, poses, found, test)
    found = _within_boundary(reference, found if least is None else test(placed, least=least))

    spacings = nearest[0].clip(max=3 * np.median(nearest[0]))
    step = spacing_for(face_areas(reference.vertices, reference.faces).sum())
    vertices, faces, _ = refine(reference.vertices, reference.faces, step)
    centres, areas = vertices[faces].mean(axis=1), face_areas(vertices, faces)
    step = max(step, float(np.median(spacings)))
    states = _point_states(reference, placed, found, step)
    own_states, gaps = _seen_states(reference, centres, found, states, spacings), 0 * areas
    if scan.faces is not None:
        mesh = fit(scan.points), scan.faces
        own_states, gaps = _with_faces(centres, own_states, mesh, found.limit + edge)

    is_lost = gaps > 0  # what a closed scan lacks shows on the reference alone
    patches = _patches(
        np.vstack([placed, centres[is_lost]]),
        np.append(states, own_states[is_lost]),
        np.append(spacings**2, areas[is_lost]),
        np.append(found.distances, gaps[is_lost]),
        step,
    )
    # Noise would make a picture of the points rough. Where they lie on the reference, it stands in.
    splats = _splats(placed, nearest[1], spacings, states)
    agreed = faces[(own_states == UNCHANGED) | (own_states == ADDED)] + len(splats.vertices)
    shown = Marked(
        np.vstack([splats.vertices, vertices]),
        np.vstack([splats.faces, agreed]),
        np.append(splats.states, np.full(len(agreed), UNCHANGED, np.uint8)),
    )
    distances = np.linalg.norm(found.feet - placed, axis=1)
    return ScanComparison(
        fit,
        uniqueness,
        found.noise,
        float(found.limit),
        float(max(found.distances.max(), gaps.max())),
        float(distances.mean()),
        float(np.mean(distances < NEAR)),
        float(areas[own_states != NOT_SEEN].sum() / areas.sum()),
        patches,
        reference.axes,
        Marked(vertices, faces, own_states),
        shown,
    )


def _within_boundary(reference: Surface, found: Residuals) -> Residuals:
    """Return what was `found`, but for the points that lie past the edge of an open `reference`.

    That is itself a scan, and says nothing of what it did not see.
    """
    edges = Edges.of(reference.faces)
    if not edges.is_open.any() or closed_volume(reference.vertices, reference.faces):
        return found
    boundary = BoxTree.of(reference.vertices, edges.ends[edges.is_open][:, [0, 1, 1]])
    is_within: Marks = boundary.distances(found.feet) > reference.rounding
    return found._replace(
        distances=found.distances * is_within,
        is_changed=found.is_changed & is_within,
        is_raised=found.is_raised & is_within,
    )


def _point_states(reference: Surface, points: Points, found: Residuals, spacing: float) -> States:
    """Return each point's state. A raised one has changed if it lies by some that surely have."""
    states, rows = np.full(len(points), UNCHANGED, np.uint8), np.flatnonzero(found.is_raised)
    if found.is_changed.any():
        is_inside = reference.tree.encloses(points[rows])
        labels = clusters(points[rows], is_inside, spacing)
        # A point's neighbours may have changed while it lies on the surface, or just behind it.
        is_off = np.linalg.norm(points[rows] - found.feet[rows], axis=1) > found.limit / 2
        kept = np.bincount(labels, found.is_changed[rows] & is_off)[labels] >= 2
        states[rows[kept]] = np.where(is_inside[kept], REMOVED, ADDED)
    return states


def _seen_states(
    reference: Surface, centres: Points, found: Residuals, states: States, spacings: Lengths
) -> States:
    """Return the state at some `centres` of the reference: that of a point nearby, or not seen."""
    normals = reference.tessellation.normals[reference.tree.nearest(centres)[1]]
    # With the normals as further coordinates, the front of a thin wall does not show its back.
    reach = _SEEN_WITHIN * float(np.median(spacings))
    tree = KDTree(np.hstack([found.feet, 2 * reach * found.normals]))
    gaps, nearest = tree.query(np.hstack([centres, 2 * reach * normals]), 1, 0, 2, 2 * reach)
    nearest = nearest.clip(max=len(states) - 1)
    is_seen = gaps < np.maximum(_SEEN_WITHIN * spacings[nearest], reach)
    return np.where(is_seen, states[nearest], NOT_SEEN).astype(np.uint8)


def _with_faces(
    centres: Points, states: States, mesh: tuple[Points, Faces], limit: float
) -> tuple[States, Lengths]:
    """Judge the `centres` that no vertex of a scan has seen by the triangles of its `mesh`.

    Returns:
        Their new `states`. If the scan is closed, it has seen everything: then also the distance
        of each centre that is well over the `limit` from it, and else zeros.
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


def _patches(
    points: Points, states: np.ndarray, areas: Lengths, distances: Lengths, spacing: float
) -> list[Patch]:
    """Return the changed `points` in groups of one state that lie together, the largest first."""
    if not len(rows := np.flatnonzero(states != UNCHANGED)):
        return []
    labels = clusters(points[rows], states[rows] == ADDED, spacing)
    groups = (rows[labels == label] for label in range(labels.max() + 1))
    patches = (
        Patch(
            bool(states[g[0]] == ADDED),
            points[g],
            points[g],
            float(areas[g].sum()),
            float(distances[g].max()),
        )
        for g in groups
    )
    return sorted(patches, key=lambda patch: -patch.area * patch.deviation)


def _splats(points: Points, neighbours: Neighbours, spacings: Lengths, states: States) -> Marked:
    """Return a small hexagon for each changed point, in the plane of its nearest `neighbours`."""
    rows, turns = np.flatnonzero(states != UNCHANGED), np.radians(np.arange(0, 360, 60))
    near = points[neighbours[rows, :12]]
    middles = near.mean(axis=1, keepdims=True)
    across = np.linalg.eigh((near - middles).mT @ (near - middles))[1].mT[:, 1:]
    places = (points[rows, None] - middles) @ across.mT
    ring = _SPLAT_RADIUS * np.column_stack([np.cos(turns), np.sin(turns)])
    vertices = middles + (places + spacings[rows, None, None] * ring) @ across
    faces = 6 * np.arange(len(rows))[:, None, None] + [[0, 1, 2], [0, 2, 3], [0, 3, 4], [0, 4, 5]]
    return Marked(vertices.reshape(-1, 3), faces.reshape(-1, 3), states[rows].repeat(4))
