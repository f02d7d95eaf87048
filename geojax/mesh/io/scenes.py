"""The scene graph that the readers of scene formats build, and its flattening into one mesh."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts, check_placements, check_repeats
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.io.precision import binary_rounding
from geojax.mesh.records import Faces, Part, Points, RawMesh, Transform
from geojax.mesh.units import Unit

# The transform that moves nothing.
IDENTITY = np.eye(4)
ROOT = None  # the key of the node that holds the whole scene


@dataclass(frozen=True, eq=False)
class Geometry:
    """A stored triangle mesh, which a scene may place many times.

    Attributes:
        vertices: The positions.
        faces: The triangles. Without any, the geometry is a point cloud.
        rounding: How far the file's encoding may have moved a vertex. If it is None, the error of
            binary floating point is assumed.
    """

    vertices: Points
    faces: Faces
    rounding: float | None = None

    def __post_init__(self) -> None:
        check_part_indices(self.faces, len(self.vertices))


class Node(NamedTuple):
    """A node of a scene graph.

    Attributes:
        name: Its name. Without one, its parts take that of the nearest named ancestor.
        geometries: The surfaces that it holds itself.
        children: The keys of other nodes, each with the transform that places it in this one.
    """

    name: str = ""
    geometries: Sequence[Geometry] = ()
    children: Sequence[tuple[Hashable, Transform]] = ()


SceneGraph = dict[Hashable, Node]


class _Placement(NamedTuple):
    """One instance of a geometry in the scene, with its transform to world coordinates."""

    part: Part
    geometry: Geometry
    transform: Transform


def check_part_indices(indices: np.ndarray, vertex_count: int) -> None:
    """Raise `ShapeError` unless all the `indices` of a part refer to one of its vertices."""
    if indices.size and not 0 <= indices.min() <= indices.max() < vertex_count:
        raise ShapeError("a face has a vertex index that is out of range for its part")


def affine(linear: Any, translation: Any = 0) -> Transform:
    """Return the 4 × 4 matrix that applies the 3 × 3 matrix `linear`, and then a `translation`."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, translation
    return matrix


def build_graph(root: Node, read_node: Callable[[Any], Node]) -> SceneGraph:
    """Return the graph of all nodes under a `root`, calling `read_node` once for each child key."""
    nodes: SceneGraph = {ROOT: root}
    pending = list(root.children)
    while pending:
        if (key := pending.pop()[0]) not in nodes:
            nodes[key] = read_node(key)
            pending += nodes[key].children
    return nodes


def flatten(nodes: SceneGraph, unit: Unit | None = None) -> RawMesh:
    """Merge all surfaces under the node `ROOT` into one mesh, with their transforms applied.

    Each instance of a surface becomes a part. A scene without any surface gives its points. `unit`
    is the unit of length of the transformed coordinates.
    """
    placements = _list_placements(nodes)
    placements = [p for p in placements if len(p.geometry.faces)] or placements
    if not placements:
        raise ShapeError("holds no surface and no points")
    sizes = np.array([(len(p.geometry.vertices), len(p.geometry.faces)) for p in placements])
    check_counts(vertices=int(sizes[:, 0].sum()), faces=int(sizes[:, 1].sum()))
    stored = {placement.geometry for placement in placements}
    stored_size = sum(max(len(geometry.faces), len(geometry.vertices)) for geometry in stored)
    check_repeats(stored_size, int(sizes.max(axis=1).sum()))

    vertices, faces, parts = [], [], []
    determinants = np.linalg.det([p.transform for p in placements])
    starts = (sizes.cumsum(axis=0) - sizes).tolist()
    for index, (part, geometry, transform) in enumerate(placements):
        (first_vertex, first_face), is_mirrored = starts[index], determinants[index] < 0
        vertices.append(geometry.vertices @ transform[:3, :3].T + transform[:3, 3])
        faces.append(first_vertex + (geometry.faces[:, ::-1] if is_mirrored else geometry.faces))
        parts.append(part._replace(faces=range(first_face, first_face + len(geometry.faces))))
    raw = make_raw_mesh(np.concatenate(vertices), [np.concatenate(faces)], unit)
    errors = {g: binary_rounding(g.vertices) if g.rounding is None else g.rounding for g in stored}
    rounding = np.cbrt(np.abs(determinants)) * [errors[p.geometry] for p in placements]
    return replace(raw, parts=tuple(parts), rounding=float(rounding.max()))


def count_faces(nodes: SceneGraph) -> int:
    """Return the number of triangles that `flatten` would give, without merging anything."""
    return sum(len(placement.geometry.faces) for placement in _list_placements(nodes))


def from_trimesh(scene: Any) -> RawMesh:
    """Merge the surfaces of a `trimesh.Scene` into one mesh. Its 2D and 3D paths are left out."""
    nodes: SceneGraph = {}
    for name, part in scene.geometry.items():
        if np.shape(getattr(part, "vertices", ()))[1:] == (3,) and not hasattr(part, "entities"):
            faces = np.asarray(getattr(part, "faces", []), np.int64).reshape(-1, 3)
            nodes[name] = Node(name, [Geometry(np.asarray(part.vertices), faces)])
    placed = map(scene.graph.get, scene.graph.nodes_geometry)
    nodes[ROOT] = Node(children=[(name, to) for to, name in placed if name in nodes])
    return flatten(nodes)


def _prune_empty_nodes(nodes: SceneGraph) -> SceneGraph:
    """Return the graph without the nodes that have no geometry under them, such as lights.

    It also counts the instances before any is placed, since a few lines of a file can declare ten
    levels of ten copies each.

    Raises:
        ShapeError: The graph has a cycle, or places too many instances.
    """
    graph = {key: [child for child, _ in node.children] for key, node in nodes.items()}
    counts: dict[Hashable, int] = {}
    kept: SceneGraph = {}
    try:
        for key in TopologicalSorter(graph).static_order():
            below = sum(counts[child] for child in graph[key])
            counts[key] = max(len(nodes[key].geometries), 1) + below
            children = [(child, to) for child, to in nodes[key].children if child in kept]
            if children or nodes[key].geometries or key is ROOT:
                kept[key] = nodes[key]._replace(children=children)
    except CycleError:
        raise ShapeError("has an assembly that contains itself") from None
    check_placements(counts[ROOT])
    return kept


def _list_placements(nodes: SceneGraph) -> list[_Placement]:
    """List every instance of a geometry in the scene, in depth-first order, without recursion.

    A geometry that is placed twice with the same transform counts once. The top-level objects are
    the children of the first node that has several, because exporters often wrap a scene in further
    nodes.
    """
    found: dict[tuple[Geometry, bytes], _Placement] = {}
    # Each entry has a node's key, its world transform, the name that it inherits, the number and
    # name of its top-level object, and whether it has siblings.
    pending: list[tuple[Any, ...]] = [(ROOT, IDENTITY, "", None, False)]
    nodes, number, items = _prune_empty_nodes(nodes), 0, 0
    while pending:
        key, transform, name, item, has_siblings = pending.pop()
        node, number = nodes[key], number + 1
        name = node.name or name
        if item is None and (has_siblings or node.geometries):
            item, items = (items, node.name), items + 1
        for geometry in node.geometries:
            part = Part(name, item[0], item[1], number, range(0))
            found.setdefault((geometry, transform.tobytes()), _Placement(part, geometry, transform))
        branches = len(node.children) > 1
        pending += [(c, transform @ to, name, item, branches) for c, to in reversed(node.children)]
    return list(found.values())
