"""What scenes share: a graph of nodes that place surfaces, flattened into one mesh."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts, check_placements, check_repeats
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.io.precision import binary_rounding
from geojax.mesh.records import Faces, Part, Points, RawMesh, Transform

IDENTITY = np.eye(4)
ROOT = None  # the key of the node that holds the whole scene


@dataclass(frozen=True, eq=False)
class Geometry:
    """Triangles as they are stored, which a scene may place many times. Without any, points.

    `rounding` is how far its encoding may have moved a vertex, if that is not binary.
    """

    vertices: Points
    faces: Faces
    rounding: float | None = None

    def __post_init__(self) -> None:
        if self.faces.size and not 0 <= self.faces.min() <= self.faces.max() < len(self.vertices):
            raise ShapeError("a face has a vertex index that is out of range for its part")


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


class _Placement(NamedTuple):
    part: Part
    geometry: Geometry
    transform: Transform


def flatten(nodes: Mapping[Hashable, Node]) -> RawMesh:
    """Merge all surfaces under the node `ROOT` into one mesh, with their transforms applied.

    A scene without any surface gives its points.
    """
    placements = _placements(_without_empty(nodes))
    placements = [p for p in placements if len(p.geometry.faces)] or placements
    if not placements:
        raise ShapeError("holds no surface and no points")
    sizes = np.array([(len(p.geometry.vertices), len(p.geometry.faces)) for p in placements])
    check_counts(vertices=int(sizes[:, 0].sum()), faces=int(sizes[:, 1].sum()))
    stored = sum(max(len(g.faces), len(g.vertices)) for g in {p.geometry for p in placements})
    check_repeats(stored, int(sizes.max(axis=1).sum()))

    vertices, faces, parts = [], [], []
    determinants = np.linalg.det([p.transform for p in placements])
    mirrored = determinants < 0
    starts = (sizes.cumsum(axis=0) - sizes).tolist()
    for (part, geometry, to), flip, (vertex, face) in zip(
        placements, mirrored, starts, strict=True
    ):
        vertices.append(geometry.vertices @ to[:3, :3].T + to[:3, 3])
        faces.append(vertex + (geometry.faces[:, ::-1] if flip else geometry.faces))
        parts.append(part._replace(faces=range(face, face + len(faces[-1]))))
    raw = make_raw_mesh(np.concatenate(vertices), [np.concatenate(faces)])
    errors = {
        own: binary_rounding(own.vertices) if own.rounding is None else own.rounding
        for own in {placement.geometry for placement in placements}
    }
    rounding = np.cbrt(np.abs(determinants)) * [errors[p.geometry] for p in placements]
    return replace(raw, parts=tuple(parts), rounding=float(rounding.max()))


def placed_faces(nodes: Mapping[Hashable, Node]) -> int:
    """The number of triangles that `flatten` would give."""
    return sum(len(placement.geometry.faces) for placement in _placements(_without_empty(nodes)))


def from_trimesh(scene: Any) -> RawMesh:
    """A `trimesh.Scene` as one mesh. Its paths are left out."""
    nodes: dict[Hashable, Node] = {}
    for name, part in scene.geometry.items():
        if np.shape(getattr(part, "vertices", ()))[1:] == (3,) and not hasattr(part, "entities"):
            faces = np.asarray(getattr(part, "faces", []), np.int64).reshape(-1, 3)
            nodes[name] = Node(name, [Geometry(np.asarray(part.vertices), faces)])
    placed = map(scene.graph.get, scene.graph.nodes_geometry)
    nodes[ROOT] = Node(children=[(name, to) for to, name in placed if name in nodes])
    return flatten(nodes)


def _without_empty(nodes: Mapping[Hashable, Node]) -> dict[Hashable, Node]:
    """The graph without cameras, lights and the like.

    It is counted before it is placed, since ten levels of ten copies are a few lines of a file.
    """
    graph = {key: [child for child, _ in node.children] for key, node in nodes.items()}
    counts: dict[Hashable, int] = {}
    kept: dict[Hashable, Node] = {}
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


def _placements(nodes: Mapping[Hashable, Node]) -> list[_Placement]:
    """Depth first, without recursion. A surface that is put twice in one place counts once.

    The items are the children of the first node that branches: exporters wrap a scene in others.
    """
    found: dict[tuple[Geometry, bytes], _Placement] = {}
    pending: list[tuple[Hashable, Transform, str, tuple[int, str] | None, bool]] = [
        (ROOT, IDENTITY, "", None, False)
    ]
    number = items = 0
    while pending:
        key, transform, name, item, has_branched = pending.pop()
        node, number = nodes[key], number + 1
        name = node.name or name
        if item is None and (has_branched or node.geometries):
            item, items = (items, node.name), items + 1
        for geometry in node.geometries:
            part = Part(name, *(item or (0, "")), number, range(0))
            found.setdefault((geometry, transform.tobytes()), _Placement(part, geometry, transform))
        branches = len(node.children) > 1
        pending += [(c, transform @ to, name, item, branches) for c, to in reversed(node.children)]
    return list(found.values())
