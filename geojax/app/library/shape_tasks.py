"""The tasks that the web app's workers run on single shapes: drawing, measuring and comparing."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geojax._base.cache import Cache
from geojax._base.errors import ShapeError, is_transient
from geojax.api.report.surfaces import surface_bytes
from geojax.api.report.thumbnails import as_webp, axis_for_top, draw_upright, ranked_upright_frames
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

# A larger mesh is simplified to this many triangles before it is sent to a browser.
MAX_FACES = 300_000

# The sides of a bounding box, in millimetres.
Extent = tuple[float, float, float]


class ShapeSpec(NamedTuple):
    """What a worker needs to load a shape and stand it upright.

    Attributes:
        path: Its file.
        part: The name of one part of the file, or None for the whole.
        loading: How it is read and repaired.
        up: The axis that the library's shapes stand on, if it has one.
        up_vector: The direction that the index took to be up for this shape, if it has one.
    """

    path: Path
    part: str | None
    loading: Loading
    up: Axis | None = None
    up_vector: tuple[float, ...] | None = None

    @property
    def shape(self) -> Path | FilePart:
        """The file or the part, in the form that the public functions take."""
        if self.part is None:
            return self.path
        return FilePart(self.path, self.part, 1, read_content(self.path)[0])

    def read(self) -> RawMesh | Mesh:
        """Return the shape's triangles as they are stored, before any repair."""
        return read_source(self.shape)[1]

    def load_upright(self) -> tuple[Mesh, Cameras]:
        """Return the mesh, repaired for rendering, and the frame in which it stands upright."""
        mesh = self.loading.repairer(self.read())(FOR_RENDERING).mesh
        frames = ranked_upright_frames(mesh, axis_for_top(self.up, self.up_vector))
        return mesh, frames[[(frames[:, 2] @ (self.up_vector or (0, 0, 0))).argmax()]]


class Preview(NamedTuple):
    """A shape's thumbnail and size, or the reason why it has none.

    Attributes:
        picture: The thumbnail as WebP. It is empty if there was an error.
        extent: The sides of the bounding box.
        error: Why the shape could not be drawn.
        is_transient: Whether the cause lay outside the file, so that another try may succeed.
    """

    picture: bytes
    extent: Extent | None
    error: str | None
    is_transient: bool = False


def preview(spec: ShapeSpec) -> Preview:
    """Draw a shape's thumbnail, and measure its bounding box."""
    try:
        mesh, frame = spec.load_upright()
    except ShapeError as error:
        return Preview(b"", None, str(error), is_transient(error))
    x, y, z = np.ptp(mesh.vertices, axis=0).tolist()
    return Preview(as_webp(draw_upright(mesh, frame)[0]), (x, y, z), None)


def draw_and_cache(spec: ShapeSpec, cache: Cache, key: str, stamp: str) -> Preview:
    """Draw a shape's preview, and cache it under a `key` unless the failure was transient."""
    if not (drawn := preview(spec)).is_transient:
        webp = np.frombuffer(drawn.picture, np.uint8)
        cache.try_put(key, {"webp": webp}, stamp=stamp, facts=[drawn.extent, drawn.error])
    return drawn


def surface(spec: ShapeSpec) -> bytes:
    """Return a shape as bytes for the 3D viewer, upright and scaled into the unit ball."""
    mesh, (frame,) = spec.load_upright()
    vertices, faces = simplify(in_unit_ball(mesh, align=False) @ frame.T, mesh.faces, MAX_FACES)
    vertices = vertices - (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    vertices /= np.linalg.norm(vertices, axis=1).max()
    return surface_bytes(vertices, faces)


def facts(spec: ShapeSpec) -> dict[str, Any]:
    """Return a shape's number of faces, unit, extent, area, volume and repairs, as JSON values."""
    stored = spec.read()
    repaired = spec.loading.repairer(stored)(RepairOptions(refine=False))
    mesh = repaired.mesh
    faces = consistently_wound(mesh.faces, Edges.of(mesh.faces))
    repairs = repaired.repairs.made()
    if len(stored.vertices) == 3 * len(stored.faces):  # STL has no way to share a vertex
        repairs.pop("welded_vertices", None)
    return {
        "faces": len(stored.faces),
        "unit": stored.unit if isinstance(stored, RawMesh) else None,
        "extent": np.ptp(mesh.vertices, axis=0).tolist(),
        "area": mesh.area,
        "volume": closed_volume(mesh.vertices, faces),
        "repairs": {REPAIR_MEANINGS[name]: n for name, n in repairs.items()},
    }


def difference(first: ShapeSpec, second: ShapeSpec) -> dict[str, Any]:
    """Return what `diff` finds between two shapes: a summary, painted views and notes."""
    from geojax.api.report.pages import difference_pictures  # Matplotlib is slow to import
    from geojax.copies.difference import find_difference

    found = find_difference((first.shape, second.shape), first.loading, None)
    return {"summary": found.summary(), "views": difference_pictures(found), "notes": found.notes}
