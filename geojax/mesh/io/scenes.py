"""What glTF and 3MF share: a graph of nodes that place surfaces, flattened into one mesh."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from geojax.errors import ShapeError
from geojax.mesh.io.limits import check_counts, check_placements, check_repeats
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.records import Faces, Part, Points, RawMesh, Transform

IDENTITY = np.eye(4)
ROOT = None  # the key of the node that holds the whole scene


@dataclass(frozen=True, eq=False)
class Geometry:
    """Triangles as they are stored, which a scene may place many times. Without any, points."""

    vertices: Points
    faces: Faces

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
    name: str
    item: int
    geometry: Geometry
    transform: Transform


def flatten(nodes: Mapping[Hashable, Node]) -> RawMesh:
    """Merge all surfaces under the node `ROOT` into one mesh, with their transforms applied.

    A scene without any surface gives its points.
    """
    _check_nesting(nodes)
    placements = _placements(nodes)
    placements = [p for p in placements if len(p.geometry.faces)] or placements
    if not placements:
        raise ShapeError("holds no surface and no points")
    numbers = {g: n for n, g in enumerate(dict.fromkeys(p.geometry for p in placements))}
    sizes = np.array([(len(p.geometry.vertices), len(p.geometry.faces)) for p in placements])
    check_counts(vertices=int(sizes[:, 0].sum()), faces=int(sizes[:, 1].sum()))
    stored = sum(max(len(g.faces), len(g.vertices)) for g in numbers)
    check_repeats(stored, int(sizes.max(axis=1).sum()))

    vertices, faces, parts = [], [], []
    mirrored = np.linalg.det([p.transform for p in placements]) < 0
    starts = (sizes.cumsum(axis=0) - sizes).tolist()
    for (name, item, geometry, to), flip, (vertex, face) in zip(
        placements, mirrored, starts, strict=True
    ):
        vertices.append(geometry.vertices @ to[:3, :3].T + to[:3, 3])
        faces.append(vertex + (geometry.faces[:, ::-1] if flip else geometry.faces))
        parts.append(Part(name, item, numbers[geometry], range(face, face + len(faces[-1]))))
    raw = make_raw_mesh(np.concatenate(vertices), [np.concatenate(faces)])
    return replace(raw, parts=tuple(parts))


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


def _check_nesting(nodes: Mapping[Hashable, Node]) -> None:
    """Count before placing, since ten levels of ten copies are a few lines of a file."""
    graph = {key: [child for child, _ in node.children] for key, node in nodes.items()}
    counts: dict[Hashable, int] = {}
    try:
        for key in TopologicalSorter(graph).static_order():
            below = sum(counts[child] for child in graph[key])
            counts[key] = max(len(nodes[key].geometries), 1) + below
    except CycleError:
        raise ShapeError("has an assembly that contains itself") from None
    check_placements(counts[ROOT])


def _placements(nodes: Mapping[Hashable, Node]) -> list[_Placement]:
    """Depth first, without recursion. A surface that is put twice in one place counts once."""
    found: dict[tuple[Geometry, bytes], _Placement] = {}
    pending = [(key, to, item, "") for item, (key, to) in enumerate(nodes[ROOT].children)][::-1]
    while pending:
        key, transform, item, name = pending.pop()
        node = nodes[key]
        name = node.name or name
        for geometry in node.geometries:
            placement = _Placement(name, item, geometry, transform)
            found.setdefault((geometry, transform.tobytes()), placement)
        pending += [(child, transform @ to, item, name) for child, to in reversed(node.children)]
    return list(found.values())
