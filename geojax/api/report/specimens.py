"""Pictures of specimens in one common pose, and the contents of the page on placed landmarks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import trimesh

from geojax._base.errors import GeojaxError
from geojax._base.processes.workers import Jobs, map_in_workers
from geojax._base.progress import progress
from geojax.api.report.colouring import Painting
from geojax.api.report.portraits import PLAIN_COLOUR, Angles, picture_uri, within_unit_ball
from geojax.correspondence.specimens.placements import Placements
from geojax.correspondence.specimens.templates import AS_STORED
from geojax.data.extraction.sources import Source, read_source
from geojax.evaluation.analysis.morphometrics import Morphometrics
from geojax.geometry.registration.transforms import Similarity
from geojax.mesh.loading import Loading
from geojax.mesh.records import Mesh, Points
from geojax.mesh.repair.options import FOR_RENDERING

# The cameras for a specimen along its principal axes: three quarters from above, then from below,
# and from the side.
CAMERAS: tuple[Angles, ...] = ((-70.0, 50.0), (-110.0, -50.0), (90.0, 5.0))

_SIZE = 360  # the width of a picture on the page on landmarks, in pixels
_MAX_SHOWN = 200  # the most specimens on that page
_DOT_RADIUS = 0.022  # the radius of a landmark's dot, as a share of the specimen's
_LONE_DOT_RADIUS = 0.06  # the same without a specimen, as a share of the landmarks' own radius
_DOT_COLOURS = np.array([(1.0, 0.85, 0.1), (0.9, 0.1, 0.1)])  # of a sound and of a flagged landmark


class PosedSpecimen(NamedTuple):
    """A specimen to draw.

    Attributes:
        source: Its shape.
        loading: How that is read.
        pose: The transform from its coordinates into the common pose.
        landmarks: The points to mark, in its own coordinates.
        is_flagged: Which of those are marked in red.
    """

    source: Source
    loading: Loading
    pose: Similarity
    landmarks: Points = np.zeros((0, 3))
    is_flagged: Sequence[bool] = ()


def dots(centres: Points, radius: float) -> Mesh:
    """Return a small sphere around each of the `centres`, one after another, as one mesh."""
    sphere = trimesh.creation.icosphere(1, radius)
    starts = len(sphere.vertices) * np.arange(len(centres))[:, None, None]
    vertices = centres[:, None] + sphere.vertices
    return Mesh(vertices.reshape(-1, 3), (sphere.faces + starts).reshape(-1, 3))


def landmark_dots(points: Points) -> Mesh:
    """Return the `dots` that show centred `points` without any surface."""
    return dots(points, _LONE_DOT_RADIUS * float(np.sqrt(np.vecdot(points, points).mean())))


def posed_pictures(
    specimens: Sequence[PosedSpecimen], cameras: Sequence[Angles], size: int, jobs: Jobs
) -> list[list[str]]:
    """Return the data URIs of each specimen's pictures, or none for one that cannot be read."""
    tasks = ((row, (specimen, cameras, size)) for row, specimen in enumerate(specimens))
    pictures: list[list[str]] = [[] for _ in specimens]
    with progress("Drawing", len(specimens)) as advance:
        for row, drawn in map_in_workers(_draw, tasks, jobs):
            pictures[row] = drawn or []
            advance(1)
    return pictures


def _draw(task: tuple[PosedSpecimen, Sequence[Angles], int]) -> list[str]:
    """Draw a specimen with its landmarks from some cameras, at some size. This runs in a worker."""
    (source, loading, pose, landmarks, is_flagged), cameras, size = task
    try:
        mesh = loading.repairer(read_source(source)[1])(loading.completed(FOR_RENDERING)).mesh
    except GeojaxError:  # its file has gone since, and the page shows its name alone
        return []
    placed = within_unit_ball(pose(np.vstack([mesh.vertices, landmarks])))
    vertices, faces = placed[: len(mesh.vertices)], mesh.faces
    colours = np.tile(PLAIN_COLOUR, (len(faces), 1))
    if len(landmarks):
        marks = dots(placed[len(vertices) :], _DOT_RADIUS)
        own = _DOT_COLOURS[np.array(is_flagged, int)].repeat(len(marks.faces) // len(landmarks), 0)
        faces, colours = np.vstack([faces, marks.faces + len(vertices)]), np.vstack([colours, own])
        vertices = np.vstack([vertices, marks.vertices]) / (1 + _DOT_RADIUS)
    painting = Painting(Mesh(vertices, faces), np.broadcast_to(colours[:, None], (*faces.shape, 3)))
    return [picture_uri(painting, vertices, camera, size) for camera in cameras]


def aligned_pictures(
    shapes: Morphometrics, rows: Sequence[int], size: int, jobs: Jobs
) -> list[str | None]:
    """Return the data URI of a picture of each of some `rows` of an analysis, in its one pose."""
    if scans := shapes.scans:
        posed = [
            PosedSpecimen(scans.sources[r][1], scans.loading, shapes.poses.at(r)) for r in rows
        ]
        return [next(iter(own), None) for own in posed_pictures(posed, CAMERAS[:1], size, jobs)]
    meshes = (landmark_dots(shapes.coordinates[row]) for row in rows)
    return [
        picture_uri(Painting(m), within_unit_ball(m.vertices), CAMERAS[0], size) for m in meshes
    ]


def placement_page(result: Placements, jobs: Jobs) -> dict[str, Any]:
    """Return what the template `landmarks.html` shows. The specimens to check come first."""
    both = zip(result.specimens, result.sources, strict=True)
    shown = sorted(both, key=lambda pair: (not pair[0].problem, -len(pair[0].flagged)))[:_MAX_SHOWN]
    posed = [
        PosedSpecimen(
            source, AS_STORED, s.pose, s.landmarks.points, [bool(s.problem or d) for d in s.doubts]
        )
        for s, (_, source) in shown
    ]
    counts = {
        "Specimens": len(result.specimens),
        "Templates": len(result.templates),
        "Mirrored": sum(own.side == "mirrored" for own in result.specimens),
        "Specimens to check": sum(bool(own.problem) for own in result.specimens),
        "Landmarks to check": sum(len(own.flagged) for own in result.specimens),
    }
    pictures = posed_pictures(posed, CAMERAS, _SIZE, jobs)
    return {
        "counts": counts,
        "specimens": [(own, drawn) for (own, _), drawn in zip(shown, pictures, strict=True)],
        "notes": [*map(str, result.failures), *result.notes],
    }
