"""Reading COLLADA's scene: its nodes, and the meshes that they place, posed by their skins."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cache, reduce
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from geojax._base.errors import ShapeError
from geojax.mesh.io.collada_data import Document, numbers, read_mesh
from geojax.mesh.io.scenes import IDENTITY, ROOT, Geometry, Node, flatten
from geojax.mesh.records import Points, RawMesh, Transform


def parse_collada(content: bytes) -> RawMesh:
    """Parse the bytes of a COLLADA file into one mesh in metres, on the file's own axes."""
    document = Document(content)
    nodes = _Scene(document).nodes()
    if not any(node.geometries for node in nodes.values()):
        raise ShapeError("holds no surface: only bones, lines or empty nodes")
    return replace(flatten(nodes), unit="m")


class _Scene:
    """Builds the scene graph. Each mesh is read once, however many nodes place it."""

    def __init__(self, document: Document) -> None:
        self._document, root = document, document.root
        chosen = root.find("scene/instance_visual_scene")
        self._scene = root.find("library_visual_scenes/visual_scene")
        if chosen is not None:
            self._scene = document.target(chosen, "url", "visual_scene")
        self._parents = {child: parent for parent in root.iter("node") for child in parent}
        self._mesh = cache(lambda geometry: read_mesh(document, geometry))

    def nodes(self) -> dict[Hashable, Node]:
        """Return a node for each that the scene reaches. Without a scene, each mesh has one."""
        unit = self._document.root.find("asset/unit")
        metres = 1.0 if unit is None else float(unit.get("meter", "1").replace(",", "."))
        nodes: dict[Hashable, Node] = {
            ROOT: Node(children=[("scene", np.diag([metres] * 3 + [1]))])
        }
        if self._scene is None:
            for geometry in self._document.root.iter("geometry"):
                nodes[geometry] = Node(geometry.get("name", ""), _surfaces([self._mesh(geometry)]))
            return nodes | {"scene": Node(children=[(key, IDENTITY) for key in [*nodes][1:]])}
        nodes["scene"] = Node(children=list(self._children(self._scene)))
        pending = [key for key, _ in nodes["scene"].children]
        while pending:
            if (element := pending.pop()) not in nodes and isinstance(element, Element):
                name = element.get("name") or element.get("id", "")
                children = list(self._children(element))
                nodes[element] = Node(name, _surfaces(self._geometries(element)), children)
                pending += [key for key, _ in children]
        return nodes

    def _children(self, parent: Element) -> Iterator[tuple[Element, Transform]]:
        for child in parent:
            if child.tag == "instance_node":
                child = self._document.target(child, "url", "node")
            if child.tag == "node" and child.findtext("extra/technique/visibility", "1") != "0":
                yield child, _local_transform(child)

    def _geometries(self, node: Element) -> Iterator[Geometry]:
        for instance in node:
            if instance.tag == "instance_geometry":
                yield self._mesh(self._document.target(instance, "url", "geometry"))
            elif instance.tag == "instance_controller":
                controller = self._document.target(instance, "url", "controller")
                yield self._controlled(controller, instance, node)

    def _controlled(self, source: Element, instance: Element, node: Element) -> Geometry:
        """Return the mesh of a `source`, which may be a morph or a skin of another source."""
        if source.tag == "geometry":
            return self._mesh(source)
        (control,) = [*source.iterfind("skin"), *source.iterfind("morph")]
        base = self._controlled(self._document.target(control, "source"), instance, node)
        if control.tag == "morph":
            return replace(base, vertices=self._morphed(control, base.vertices))
        return replace(base, vertices=self._skinned(control, base.vertices, instance, node))

    def _morphed(self, morph: Element, base: Points) -> Points:
        weights = self._document.floats(self._document.input(morph, "MORPH_WEIGHT"))[:, 0]
        names = self._document.names(self._document.input(morph, "MORPH_TARGET"))
        is_relative = morph.get("method") == "RELATIVE"
        return base + sum(
            weight * (self._mesh(self._document.by_id(name)).vertices - base * (not is_relative))
            for weight, name in zip(weights, names, strict=True)
            if weight
        )

    def _skinned(self, skin: Element, vertices: Points, instance: Element, node: Element) -> Points:
        """Apply linear blend skinning. Joints place a skin, so its `node`'s transform is undone."""
        document, given = self._document, skin.find("bind_shape_matrix")
        to_bind = IDENTITY if given is None else numbers(given).reshape(4, 4)
        bound = np.column_stack([vertices, np.ones(len(vertices))]) @ to_bind.T
        joints = self._joints(document.names(document.input(skin, "JOINT")), instance)
        table = skin.find("vertex_weights")
        if joints is None or table is None or not len(counts := numbers(table.find("vcount"), int)):
            return bound[:, :3]
        unbind = document.floats(document.input(skin, "INV_BIND_MATRIX")).reshape(-1, 4, 4)
        to_node = np.linalg.pinv(self._world_transform(node))
        poses = to_node @ np.array([self._world_transform(joint) for joint in joints]) @ unbind
        poses = np.concatenate([poses, [IDENTITY]])  # the joint −1 is the bind shape itself

        offsets = {own.get("semantic"): int(own.get("offset", 0)) for own in table.iter("input")}
        influences = numbers(table.find("v"), int).reshape(-1, max(offsets.values()) + 1)
        weights = document.floats(document.input(table, "WEIGHT"))[influences[:, offsets["WEIGHT"]]]
        owners = np.repeat(np.arange(len(counts)), counts)
        moved = np.einsum("nij,nj->ni", poses[influences[:, offsets["JOINT"]]], bound[owners])
        posed = np.zeros_like(bound)  # its last column sums the weights
        np.add.at(posed, owners, weights * moved)
        posed = np.where(posed[:, 3:] > 0, posed, bound)
        return posed[:, :3] / posed[:, 3:]

    def _joints(self, names: list[str], instance: Element) -> list[Element] | None:
        """Return the node of each joint, or None if the file has no whole skeleton to pose by."""
        document, found = self._document, dict[str | None, Element]()
        roots = [
            document.ids.get((own.text or "").strip("# ")) for own in instance.iter("skeleton")
        ]
        # A joint's own skeleton comes last, so it wins over others with the same names.
        for root in (document.root, *(root for root in roots if root is not None)):
            for key in ("name", "id", "sid"):
                found |= {node.get(key): node for node in root.iter("node")}
        return [found[name] for name in names] if names and set(names) <= found.keys() else None

    def _world_transform(self, node: Element) -> Transform:
        transform = _local_transform(node)
        while (parent := self._parents.get(node)) is not None:
            node, transform = parent, _local_transform(parent) @ transform
        return transform


def _surfaces(geometries: Iterator[Geometry] | list[Geometry]) -> list[Geometry]:
    return [geometry for geometry in geometries if len(geometry.faces)]


def _local_transform(node: Element) -> Transform:
    return reduce(np.matmul, map(_step, node), IDENTITY)


def _step(element: Element) -> Transform:
    """Return the matrix of one of a node's transforms, or the identity for any other element."""
    matrix = np.eye(4)
    match element.tag:
        case "matrix":
            return numbers(element).reshape(4, 4)
        case "translate":
            matrix[:3, 3] = numbers(element)
        case "scale":
            matrix[:3, :3] = np.diag(numbers(element))
        case "rotate" if (values := numbers(element))[:3].any():
            turn = values[3] * values[:3] / np.linalg.norm(values[:3])
            matrix[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix()
        case "lookat":
            eye, target, up = numbers(element).reshape(3, 3)
            turn = Rotation.align_vectors([target - eye, up], [[0, 0, -1], [0, 1, 0]], [np.inf, 1])
            matrix[:3, :3], matrix[:3, 3] = turn[0].as_matrix(), eye
        case "skew" if numbers(element)[0]:
            raise ShapeError("has a skew transform: export it with its transforms as matrices")
    return matrix
