"""Reading a COLLADA scene: its nodes, and the meshes that they place, with skins and morphs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, reduce
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from geojax._base.errors import ShapeError
from geojax.mesh.io.collada_data import ColladaDocument, input_offsets, read_mesh, read_numbers
from geojax.mesh.io.scenes import IDENTITY, Geometry, Node, SceneGraph, affine, build_graph, flatten
from geojax.mesh.records import Points, RawMesh, Transform


def parse_collada(content: bytes) -> RawMesh:
    """Parse the bytes of a COLLADA file into one mesh in metres, on the file's own axes."""
    nodes = _ColladaSceneReader(ColladaDocument(content)).nodes()
    if not any(node.geometries for node in nodes.values()):
        raise ShapeError("holds no surface: only bones, lines or empty nodes")
    return flatten(nodes, "m")


class _ColladaSceneReader:
    """The builder of a COLLADA file's scene graph, which reads each mesh only once."""

    def __init__(self, document: ColladaDocument) -> None:
        self._document, root = document, document.root
        chosen = root.find("scene/instance_visual_scene")
        self._scene = root.find("library_visual_scenes/visual_scene")
        if chosen is not None:
            self._scene = document.target(chosen, "url", "visual_scene")
        self._parents = {child: parent for parent in root.iter("node") for child in parent}
        self._mesh = cache(lambda geometry: read_mesh(document, geometry))

    def nodes(self) -> SceneGraph:
        """Return the scene graph, scaled to metres. Without a scene, each mesh is placed once."""
        unit = self._document.root.find("asset/unit")
        metres = 1.0 if unit is None else float(unit.get("meter", "1").replace(",", "."))
        return build_graph(Node(children=[("scene", affine(metres * np.eye(3)))]), self._read_node)

    def _read_node(self, key: Element | str) -> Node:
        """Return the node of a `<node>` or `<geometry>` element, or of the key `scene`."""
        if isinstance(key, str):
            if self._scene is not None:
                return Node(children=list(self._children(self._scene)))
            meshes = self._document.root.iter("geometry")
            return Node(children=[(mesh, IDENTITY) for mesh in meshes])
        if key.tag == "geometry":
            return Node(key.get("name", ""), _with_faces([self._mesh(key)]))
        name = key.get("name") or key.get("id", "")
        children = list(self._children(key))
        return Node(name, _with_faces(self._geometries(key)), children)

    def _children(self, parent: Element) -> Iterator[tuple[Element, Transform]]:
        """Yield each visible child node of `parent`, inline or instanced, with its transform."""
        for child in parent:
            if child.tag == "instance_node":
                child = self._document.target(child, "url", "node")
            if child.tag == "node" and child.findtext("extra/technique/visibility", "1") != "0":
                yield child, _local_transform(child)

    def _geometries(self, node: Element) -> Iterator[Geometry]:
        """Yield the meshes that a `node` itself places, directly or through a controller."""
        for instance in node:
            if instance.tag == "instance_geometry":
                yield self._mesh(self._document.target(instance, "url", "geometry"))
            elif instance.tag == "instance_controller":
                controller = self._document.target(instance, "url", "controller")
                yield self._apply_controller(controller, instance, node)

    def _apply_controller(self, source: Element, instance: Element, node: Element) -> Geometry:
        """Return the mesh of a `source`, which is a geometry or a skin or morph of another source.

        `instance` is the `<instance_controller>` element by which the `node` places it.
        """
        if source.tag == "geometry":
            return self._mesh(source)
        (control,) = [*source.iterfind("skin"), *source.iterfind("morph")]
        base = self._apply_controller(self._document.target(control, "source"), instance, node)
        if control.tag == "morph":
            return replace(base, vertices=self._apply_morph(control, base.vertices))
        return replace(base, vertices=self._apply_skin(control, base.vertices, instance, node))

    def _apply_morph(self, morph: Element, base: Points) -> Points:
        """Return the `base` vertices blended with a `morph`'s targets, at their default weights."""
        weights = self._document.floats(self._document.input(morph, "MORPH_WEIGHT"))[:, 0]
        names = self._document.names(self._document.input(morph, "MORPH_TARGET"))
        is_relative = morph.get("method") == "RELATIVE"
        return base + sum(
            weight * (self._mesh(self._document.by_id(name)).vertices - base * (not is_relative))
            for weight, name in zip(weights, names, strict=True)
            if weight
        )

    def _apply_skin(
        self, skin: Element, vertices: Points, instance: Element, node: Element
    ) -> Points:
        """Return the `vertices` posed by linear blend skinning, in the coordinates of `node`.

        The joints alone place a skinned mesh, so the node's own transform is cancelled.
        """
        document, bind_shape = self._document, skin.find("bind_shape_matrix")
        to_bind = IDENTITY if bind_shape is None else read_numbers(bind_shape).reshape(4, 4)
        bound = np.column_stack([vertices, np.ones(len(vertices))]) @ to_bind.T
        joints = self._find_joints(document.names(document.input(skin, "JOINT")), instance)
        table = skin.find("vertex_weights")
        counts = read_numbers(skin.find("vertex_weights/vcount"), int)
        if joints is None or table is None or not len(counts):
            return bound[:, :3]
        inverse_binds = document.floats(document.input(skin, "INV_BIND_MATRIX")).reshape(-1, 4, 4)
        to_node = np.linalg.pinv(self._world_transform(node))
        poses = to_node @ np.array(list(map(self._world_transform, joints))) @ inverse_binds
        poses = np.concatenate([poses, [IDENTITY]])  # the joint −1 is the bind shape itself

        offsets = dict(input_offsets(table))
        influences = read_numbers(table.find("v"), int).reshape(-1, max(offsets.values()) + 1)
        weights = document.floats(document.input(table, "WEIGHT"))[influences[:, offsets["WEIGHT"]]]
        owners = np.repeat(np.arange(len(counts)), counts)
        moved = np.einsum("nij,nj->ni", poses[influences[:, offsets["JOINT"]]], bound[owners])
        posed = np.zeros_like(bound)  # its last column sums the weights
        np.add.at(posed, owners, weights * moved)
        posed = np.where(posed[:, 3:] > 0, posed, bound)
        return posed[:, :3] / posed[:, 3:]

    def _find_joints(self, names: list[str], instance: Element) -> list[Element] | None:
        """Return the node of each named joint, or None if there are no joints or one is missing."""
        document, found = self._document, dict[str | None, Element]()
        skeletons = ((link.text or "").strip("# ") for link in instance.iter("skeleton"))
        roots = [document.ids[name] for name in skeletons if name in document.ids]
        # The instance's own skeletons come last, so their joints override others of the same name.
        for root in (document.root, *roots):
            for key in ("name", "id", "sid"):
                found |= {node.get(key): node for node in root.iter("node")}
        return [found[name] for name in names] if names and set(names) <= found.keys() else None

    def _world_transform(self, node: Element) -> Transform:
        """Return the transform from a `node`'s coordinates to those of the scene."""
        transform = _local_transform(node)
        while (parent := self._parents.get(node)) is not None:
            node, transform = parent, _local_transform(parent) @ transform
        return transform


def _with_faces(geometries: Iterable[Geometry]) -> list[Geometry]:
    """Return those `geometries` that have at least one triangle."""
    return [geometry for geometry in geometries if len(geometry.faces)]


def _local_transform(node: Element) -> Transform:
    """Return the product of a `node`'s transform elements, which places it in its parent."""
    return reduce(np.matmul, map(_element_transform, node), IDENTITY)


def _element_transform(element: Element) -> Transform:
    """Return the matrix of one of a node's transforms, or the identity for any other element."""
    match element.tag:
        case "matrix":
            return read_numbers(element).reshape(4, 4)
        case "translate":
            return affine(np.eye(3), read_numbers(element))
        case "scale":
            return affine(np.diag(read_numbers(element)))
        case "rotate" if (values := read_numbers(element))[:3].any():
            turn = values[3] * values[:3] / np.linalg.norm(values[:3])
            return affine(Rotation.from_rotvec(turn, degrees=True).as_matrix())
        case "lookat":
            eye, target, up = read_numbers(element).reshape(3, 3)
            turn = Rotation.align_vectors([target - eye, up], [[0, 0, -1], [0, 1, 0]], [np.inf, 1])
            return affine(turn[0].as_matrix(), eye)
        case "skew" if read_numbers(element)[0]:
            raise ShapeError("has a skew transform: export it with its transforms as matrices")
    return IDENTITY
