"""What workers make of one shape for the web app: its picture, its surface and its facts."""

import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import ShapeError, is_transient
from geojax.api.report.thumbnails import as_webp, draw_standing, standing_frames
from geojax.data.extraction.sources import read_content, read_source
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import Axis, Cameras
from geojax.mesh.loading import Loading
from geojax.mesh.parts.records import FilePart
from geojax.mesh.records import Mesh, RawMesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions
from geojax.mesh.repair.report import REPAIR_MEANINGS
from geojax.mesh.repair.simplification import simplify
from geojax.mesh.solids import closed_volume, consistently_wound
from geojax.mesh.topology import Edges

_MOST_FACES = 300_000  # that a browser is sent

Extent = tuple[float, float, float]


class Subject(NamedTuple):
    """A file or its `part`, how it is taken in, and what is known of which way is up."""

    path: Path
    part: str | None
    loading: Loading
    up: Axis | None = None
    top: tuple[float, ...] | None = None

    @property
    def shape(self) -> Path | FilePart:
        """As the API takes it."""
        if self.part is None:
            return self.path
        return FilePart(self.path, self.part, 1, read_content(self.path)[0])

    def stored(self) -> RawMesh | Mesh:
        """Its triangles, before any repair."""
        return read_source(self.shape)[1]

    def drawable(self) -> tuple[Mesh, Cameras]:
        """Its surface with all its pieces, and the frame in which it stands."""
        mesh = self.loading.repairer(self.stored())(FOR_RENDERING).mesh
        frames = standing_frames(mesh, self.up)
        return mesh, frames[[(frames[:, 2] @ (self.top or (0, 0, 0))).argmax()]]


class Preview(NamedTuple):
    """A thumbnail as WebP and the sides of the bounding box, or else why there are none."""

    picture: bytes | None
    extent: Extent | None
    error: str | None
    is_transient: bool = False


def preview(subject: Subject) -> Preview:
    """Draw and measure a `subject`."""
    try:
        mesh, frame = subject.drawable()
    except ShapeError as error:
        return Preview(None, None, str(error), is_transient(error))
    x, y, z = np.ptp(mesh.vertices, axis=0).tolist()
    return Preview(as_webp(draw_standing(mesh, frame)[0]), (x, y, z), None)


def surface(subject: Subject) -> bytes:
    """Upright in the unit ball: the number of vertices, their positions, and the triangles."""
    mesh, (frame,) = subject.drawable()
    vertices, faces = simplify(in_unit_ball(mesh, align=False) @ frame.T, mesh.faces, _MOST_FACES)
    vertices = vertices - (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    vertices /= np.linalg.norm(vertices, axis=1).max()
    arrays = vertices.astype("<f4").tobytes(), faces.astype("<u4").tobytes()
    return b"".join([struct.pack("<I", len(vertices)), *arrays])


def facts(subject: Subject) -> dict[str, Any]:
    """The counts, dimensions and repairs of a `subject`."""
    stored = subject.stored()
    repaired = subject.loading.repairer(stored)(RepairOptions(refine=False))
    mesh = repaired.mesh
    faces = consistently_wound(mesh.faces, Edges.of(mesh.faces))
    return {
        "faces": len(stored.faces),
        "unit": stored.unit if isinstance(stored, RawMesh) else None,
        "extent": np.ptp(mesh.vertices, axis=0).tolist(),
        "area": mesh.area,
        "volume": closed_volume(mesh.vertices, faces),
        "repairs": {REPAIR_MEANINGS[name]: n for name, n in repaired.repairs.made().items()},
    }


def difference(first: Subject, second: Subject) -> dict[str, Any]:
    """What `diff` finds between two subjects, in words and in painted pictures."""
    from geojax.api.report.pages import difference_pictures  # Matplotlib is slow to import
    from geojax.copies.difference import find_difference

    found = find_difference((first.shape, second.shape), first.loading, None)
    return {"summary": found.summary(), "views": difference_pictures(found), "notes": found.notes}
