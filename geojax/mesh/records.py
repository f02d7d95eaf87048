"""The records of a shape as stored (`RawMesh`) and as repaired (`Mesh`), and basic measures."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from geojax._base.compiled import kernel
from geojax._base.errors import ShapeError
from geojax.mesh.units import Unit

Points = Float[np.ndarray, "_vertices 3"]
Faces = Int[np.ndarray, "_faces 3"]
Pairs = Int[np.ndarray, "_pairs 2"]
Transform = Float[np.ndarray, "4 4"]


def no_faces() -> Faces:
    """Return an empty array of triangles."""
    return np.empty((0, 3), np.int64)


def no_pairs() -> Pairs:
    """Return an empty array of index pairs."""
    return np.empty((0, 2), np.int64)


def face_areas(vertices: Points, faces: Faces) -> Float[np.ndarray, " faces"]:
    """Return the area of each triangle."""
    arrays = np.ascontiguousarray(vertices, float).view(), np.ascontiguousarray(faces, "i8").view()
    for array in arrays:
        array.flags.writeable = False  # or Numba would compile again for read-only input
    return _face_areas(*arrays)


@kernel
def _face_areas(vertices: Points, faces: Faces) -> Float[np.ndarray, " faces"]:
    """Compute the area of each triangle in a compiled loop, without temporary arrays."""
    areas = np.empty(len(faces))
    for face in range(len(faces)):
        a, b, c = vertices[faces[face, 0]], vertices[faces[face, 1]], vertices[faces[face, 2]]
        u, v = (b[0] - a[0], b[1] - a[1], b[2] - a[2]), (c[0] - a[0], c[1] - a[1], c[2] - a[2])
        x, y, z = u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]
        areas[face] = np.sqrt(x * x + y * y + z * z) / 2
    return areas


def surface_samples(
    vertices: Points, faces: Faces, count: int
) -> tuple[Points, Int[np.ndarray, " count"]]:
    """Sample `count` points uniformly by area, with a fixed seed.

    Returns:
        The points, and the index of the face that holds each.
    """
    rng, areas = np.random.default_rng(0), face_areas(vertices, faces)
    chosen = rng.choice(len(faces), count, p=areas / areas.sum())
    barycentric = rng.dirichlet(np.ones(3), count)
    return np.einsum("sc,scx->sx", barycentric, vertices[faces[chosen]]), chosen


def pair_lengths(vertices: Points, pairs: Pairs) -> Float[np.ndarray, " pairs"]:
    """Return the Euclidean distance between the two vertices of each pair."""
    steps = vertices.take(pairs[:, 0], axis=0) - vertices.take(pairs[:, 1], axis=0)
    return np.sqrt(np.einsum("ij,ij->i", steps, steps))


def best_rotations(covariances: Float[np.ndarray, "*batch 3 3"]) -> Float[np.ndarray, "*batch 3 3"]:
    """Return the rotations R that minimise Σ ‖xR − y‖², from the `covariances` Σ xᵀy (Kabsch)."""
    left, _, right = np.linalg.svd(covariances)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def rigid_offsets(points: Points, others: Points) -> Points:
    """Return the differences, row by row, once `points` are rotated and shifted onto `others`."""
    points, others = points - points.mean(axis=0), others - others.mean(axis=0)
    return points @ best_rotations(points.T @ others) - others


def principal_spreads(sets: Float[np.ndarray, "sets points 3"]) -> Float[np.ndarray, "sets 3"]:
    """Return the eigenvalues of the scatter matrix of each set of points, in ascending order."""
    centred = sets - sets.mean(axis=1, keepdims=True)
    return np.linalg.eigvalsh(centred.mT @ centred)


def morton_codes(points: Points) -> Int[np.ndarray, " points"]:
    """Return the Morton (Z-order) code of each point, on a grid of 1024 cells along each axis.

    Sorting by this code keeps points that are close in space close in memory.
    """
    offsets = points - points.min(axis=0)
    cells = (offsets / (offsets.max() or 1) * 1023).astype(np.int64)
    bits = np.arange(10)
    spread = (np.arange(1024)[:, None] >> bits & 1) @ 8**bits
    return spread[cells] @ np.array([1, 2, 4])


class Part(NamedTuple):
    """One instance of a surface in a scene, as a range of the merged mesh's faces.

    Attributes:
        name: Its name in the file, which may be empty.
        item: The number of the top-level object that it belongs to.
        item_name: The name of that object.
        node: The number of the node instance that holds it. One node may hold several surfaces,
            such as one for each material.
        faces: Its range among the faces of the whole scene.
    """

    name: str
    item: int
    item_name: str
    node: int
    faces: range


class FaceGroup(NamedTuple):
    """Those faces of a file that have one number of corners, before they are triangulated.

    Attributes:
        rows: The position of each among all the faces of the file.
        corners: The vertex indices of each.
    """

    rows: Int[np.ndarray, " _faces"]
    corners: Int[np.ndarray, "_faces _corners"]


@dataclass(frozen=True, eq=False)
class RawMesh:
    """A shape as it was stored, before any repair.

    Attributes:
        vertices: The positions. Those that a face uses are finite.
        faces: Triangles, with indices in range. A point cloud has none.
        polygons: The number of faces of more than three corners that were triangulated.
        parts: The parts, if the file is a scene.
        unit: The unit of length that the file declares, or None.
        slicer_volumes: The number of a 3D-print slicer's supports, modifiers and cutters that
            were left out.
        has_cutters: Whether any of those is a negative volume, which cuts the print.
        is_assembly: Whether the format defines each part as a separate object, so that the parts
            need not be judged by their geometry.
        is_cad: Whether the reader made the triangles, by meshing a CAD file's curved faces.
        unmeshed_faces: The number of those faces that could not be meshed, and are holes.
        non_finite_faces: The number of faces that used a vertex which is not finite. Each has been
            collapsed to a point.
        rounding: How far the file's encoding may have moved a vertex, in the file's unit.
        listed_faces: The faces as the file lists them, where the reader knows that they differ
            from `faces` in number or in order. Labels of faces refer to these.
    """

    vertices: Points
    faces: Faces
    polygons: int = 0
    parts: tuple[Part, ...] = ()
    unit: Unit | None = None
    slicer_volumes: int = 0
    has_cutters: bool = False
    is_assembly: bool = False
    is_cad: bool = False
    unmeshed_faces: int = 0
    non_finite_faces: int = 0
    rounding: float = 0.0
    listed_faces: tuple[FaceGroup, ...] = ()


@dataclass(frozen=True, eq=False)
class Mesh:
    """An immutable triangle mesh: one connected surface, as `geojax.load` makes it.

    The constructor checks and copies its arrays, but repairs nothing.

    Attributes:
        vertices: Positions, of shape `(n, 3)`. `load` converts them to millimetres, and neither
            centres nor rotates them.
        faces: The three vertex indices of each triangle, of shape `(m, 3)`.
        links: Pairs of vertices, of shape `(k, 2)`, between which a path may pass in a straight
            line although no triangle holds both. They cross cracks and join pieces without adding
            area.

    Raises:
        ShapeError: An array has the wrong shape, an index is out of range, a coordinate is not
            finite, or a vertex has no area around it.

    Example:
        >>> import geojax, numpy as np
        >>> corners = np.array([[0.0, 0, 0], [3, 0, 0], [0, 2, 0]])
        >>> mesh = geojax.Mesh(corners, np.array([[0, 1, 2]]))
        >>> mesh.area, mesh.vertex_areas.tolist()
        (3.0, [1.0, 1.0, 1.0])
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
        # Compiled kernels rely on these checks, and make none of their own.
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
        """The total area of the triangles."""
        return float(self.vertex_areas.sum())
