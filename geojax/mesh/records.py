"""A shape as it was stored, the surface made of it, and what lay between the two."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from geojax.errors import ShapeError
from geojax.mesh.units import Unit

Points = Float[np.ndarray, "_vertices 3"]
Faces = Int[np.ndarray, "_faces 3"]
Pairs = Int[np.ndarray, "_pairs 2"]
Transform = Float[np.ndarray, "4 4"]


def no_faces() -> Faces:
    return np.empty((0, 3), np.int64)


def no_pairs() -> Pairs:
    return np.empty((0, 2), np.int64)


def face_areas(vertices: Points, faces: Faces) -> Float[np.ndarray, " faces"]:
    first, second, third = vertices.take(faces.T, axis=0)  # faster than indexing
    normals = np.cross(second - first, third - first)
    return np.sqrt(np.einsum("ij,ij->i", normals, normals)) / 2


def surface_samples(
    vertices: Points, faces: Faces, count: int
) -> tuple[Points, Int[np.ndarray, " count"]]:
    """Points that are spread at random by area, the same each time, and the face of each."""
    rng, areas = np.random.default_rng(0), face_areas(vertices, faces)
    chosen = rng.choice(len(faces), count, p=areas / areas.sum())
    shares = rng.dirichlet(np.ones(3), count)
    return np.einsum("sc,scx->sx", shares, vertices[faces[chosen]]), chosen


def pair_lengths(vertices: Points, pairs: Pairs) -> Float[np.ndarray, " pairs"]:
    steps = vertices.take(pairs[:, 0], axis=0) - vertices.take(pairs[:, 1], axis=0)
    return np.sqrt(np.einsum("ij,ij->i", steps, steps))


class Part(NamedTuple):
    """One placed surface of a scene, and its `faces` among those of the whole.

    Repeats of a surface have one `geometry`, and the parts of a top-level object one `item`.
    """

    name: str
    item: int
    geometry: int
    faces: range


@dataclass(frozen=True, eq=False)
class RawMesh:
    """Finite vertices and triangles that index them, with no other promise.

    Without triangles it is a point cloud. `polygons` counts the faces of more than three corners
    that were cut into triangles. `unit` is the one that the file declares. `slicer_volumes` counts
    the modifiers and the like that were left out, and `has_cutters` says if any cut the print.
    """

    vertices: Points
    faces: Faces
    polygons: int = 0
    parts: tuple[Part, ...] = ()
    unit: Unit | None = None
    slicer_volumes: int = 0
    has_cutters: bool = False


@dataclass(frozen=True, eq=False)
class Mesh:
    """One connected surface, in the file's own coordinates. `geojax.load` makes one.

    `links` are pairs of vertices between which a path may pass in a straight line, although no
    triangle holds both: they cross cracks and join pieces without adding area.
    """

    vertices: Points
    faces: Faces
    links: Pairs = field(default_factory=no_pairs)

    def __post_init__(self) -> None:
        for name, dtype, width in (("vertices", float, 3), ("faces", "i8", 3), ("links", "i8", 2)):
            array = np.array(getattr(self, name), dtype=dtype, order="C")
            if array.size and array.shape[1:] != (width,):
                raise ShapeError(f"{name} must have the shape (n, {width}), not {array.shape}")
            array = array.reshape(-1, width)
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        # Compiled code trusts all this.
        for indices in (self.faces, self.links):
            if indices.size and not 0 <= indices.min() <= indices.max() < len(self.vertices):
                raise ShapeError("a face or link has a vertex index that is out of range")
        if not np.isfinite(self.vertices).all():
            raise ShapeError("a vertex has a coordinate that is not a finite number")
        if not (len(self.faces) and self.vertex_areas.all()):
            raise ShapeError("has a vertex with no area around it: pass it through geojax.load")

    @cached_property
    def vertex_areas(self) -> Float[np.ndarray, " vertices"]:
        """A third of the area of the triangles around each vertex."""
        thirds = np.repeat(face_areas(self.vertices, self.faces) / 3, 3)
        areas = np.bincount(self.faces.ravel(), thirds, len(self.vertices))
        areas.flags.writeable = False
        return areas

    @property
    def area(self) -> float:
        return float(self.vertex_areas.sum())


def _count(meaning: str) -> int:
    return field(default=0, metadata={"meaning": meaning})


@dataclass(frozen=True)
class Repairs:
    """How often each kind of repair was made. All zero for a clean, fine mesh."""

    slicer_volumes: int = _count("supports and slicers' modifiers or cutters left out")
    polygons: int = _count("polygons cut into triangles")
    points: int = _count("points made into a surface")
    unused_vertices: int = _count("unused vertices removed")
    welded_vertices: int = _count("coincident vertices welded")
    zero_area_faces: int = _count("zero-area faces removed")
    repeated_faces: int = _count("repeated or two-sided faces removed")
    crack_vertices: int = _count("vertices moved to close cracks")
    stitches: int = _count("T-junctions stitched")
    non_manifold_edges: int = _count("non-manifold edges joined")
    open_edges: int = _count("edges of holes and rims left open")
    debris: int = _count("small pieces far from the rest removed")
    specks: int = _count("specks removed")
    soup_links: int = _count("links across narrow spaces of a CAD soup")
    touching_pieces: int = _count("pieces joined where they touch")
    bridged_pieces: int = _count("pieces bridged across a gap")
    refined_faces: int = _count("coarse or thin faces divided")

    def made(self) -> dict[str, int]:
        """The counts that are not zero, by name."""
        return {name: count for name, count in vars(self).items() if count}


REPAIR_MEANINGS: dict[str, str] = {kind.name: kind.metadata["meaning"] for kind in fields(Repairs)}


def summarise_repairs(batch: Sequence[Repairs]) -> tuple[str, ...]:
    """One line for each kind of repair, with the number of shapes that had it."""
    shapes = Counter(kind for repairs in batch for kind in repairs.made())
    return tuple(
        f"{meaning} in {shapes[kind]:,} of {len(batch):,} shapes"
        for kind, meaning in REPAIR_MEANINGS.items()
        if shapes[kind]
    )
