"""Reading glTF 2.0 and GLB: the default scene, as a viewer shows it before any animation."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from geojax._base.errors import ShapeError
from geojax.mesh.io.gltf_data import MESHOPT, Accessors, Tree, extension, item, split_container
from geojax.mesh.io.gltf_primitives import DRACO, POINTS, TRIANGLES, Transforms, read_primitive
from geojax.mesh.io.limits import check_counts, check_placements
from geojax.mesh.io.scenes import IDENTITY, ROOT, Geometry, Node, SceneGraph, flatten
from geojax.mesh.records import RawMesh, Transform

_INSTANCING = "EXT_mesh_gpu_instancing"  # the extension that repeats a node's mesh
_VISIBILITY = "KHR_node_visibility"  # the extension that hides a node
# The extensions that affect geometry, and that this reader implements.
_SUPPORTED_EXTENSIONS = (*MESHOPT, DRACO, _INSTANCING, _VISIBILITY, "KHR_mesh_quantization")
# Extensions that a file may require, but that change no shape.
_IGNORED_EXTENSIONS = re.compile(
    r"_(materials?|textures?|lights?|techniques|blend|animation|audio|xmp|interactivity)|_RTC"
    r"|_node_(hover|select)|_gaussian_splatting$|_primitive_outline|_mesh_features|_metadata"
)
# The translation, rotation (a quaternion) and scale of a node that does not state them.
_DEFAULT_TRS = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def parse_gltf(content: bytes, buffers: Mapping[str, bytes]) -> RawMesh:
    """Parse a glTF or GLB file into one mesh of all its visible parts, in metres.

    Args:
        content: The bytes of the file.
        buffers: The bytes of the external buffer files that it names, by URI.
    """
    return flatten(scene_nodes(*split_container(content), buffers), "m")


def scene_nodes(tree: Tree, binary: memoryview, buffers: Mapping[str, bytes]) -> SceneGraph:
    """Return the scene graph of a file's JSON `tree`, `binary` chunk and external `buffers`."""
    for name in tree.get("extensionsRequired", ()):
        if name not in _SUPPORTED_EXTENSIONS and not _IGNORED_EXTENSIONS.search(name):
            raise ShapeError(f"needs the glTF extension {name}: export it without that")
    if "nodes" not in tree:  # a library of meshes
        tree = {**tree, "nodes": [{"mesh": n} for n in range(len(tree.get("meshes", ())))]}
    check_placements(len(tree["nodes"]))
    return _GltfSceneReader(tree, Accessors(tree, binary, buffers)).nodes()


class _GltfSceneReader:
    """The builder of a glTF file's scene graph, which reads each primitive only once."""

    def __init__(self, tree: Tree, data: Accessors) -> None:
        self._tree, self._data = tree, data
        self._local = _local_transforms(tree["nodes"])
        families = enumerate(node.get("children", ()) for node in tree["nodes"])
        self._parents = {child: parent for parent, children in families for child in children}
        primitives = (p for mesh in tree.get("meshes", ()) for p in mesh.get("primitives", ()))
        self._position_uses = Counter(p.get("attributes", {}).get("POSITION") for p in primitives)
        self._world: dict[int, Transform] = {}
        self._skins: dict[int, Transforms] = {}
        self._geometries: dict[str, Geometry] = {}
        self._vertices = self._faces = self._placed = 0

    def nodes(self) -> SceneGraph:
        """Return the graph of the default scene's visible nodes, keyed by their indices.

        The mesh of node i is a child node with the key `("mesh", i)`.
        """
        if self._tree.get("scenes"):
            roots = item(self._tree, "scenes", self._tree.get("scene", 0)).get("nodes", [])
        else:
            roots = [index for index in range(len(self._local)) if index not in self._parents]
        nodes: SceneGraph = {}
        top, pending = self._visible_children(roots), list(roots)
        while pending:
            node = item(self._tree, "nodes", index := pending.pop())
            if index in nodes or _is_hidden(node):
                continue
            children = self._visible_children(node.get("children", []))
            if "mesh" in node:
                nodes["mesh", index] = self._read_mesh(node)
                # glTF ignores the transform of a skinned mesh's node: the joints alone place it.
                if self._is_skinned(node):
                    top.append((("mesh", index), IDENTITY))
                else:
                    children += [(("mesh", index), to) for to in self._instance_transforms(node)]
            nodes[index] = Node(str(node.get("name", "")), children=children)
            pending += node.get("children", [])
        return nodes | {ROOT: Node(children=top)}

    def _visible_children(self, indices: list[int]) -> list[tuple[Hashable, Transform]]:
        """Return those of the node `indices` that are not hidden, each with its local transform."""
        shown = (i for i in indices if not _is_hidden(item(self._tree, "nodes", i)))
        return [(index, self._local[index]) for index in shown]

    def _is_skinned(self, node: Tree) -> bool:
        """Return whether a `node` has a skin, and its mesh has joint attributes for it."""
        primitives = item(self._tree, "meshes", node["mesh"])["primitives"]
        return "skin" in node and any("JOINTS_0" in p["attributes"] for p in primitives)

    def _read_mesh(self, node: Tree) -> Node:
        """Return a scene node with the geometry of each primitive of a glTF `node`'s mesh."""
        mesh = item(self._tree, "meshes", node["mesh"])
        weights = node.get("weights", mesh.get("weights", ()))
        self._count_placements(len(mesh["primitives"]))
        geometries = [
            self._read_geometry(primitive, weights, node.get("skin"))
            for primitive in mesh["primitives"]
            if "POSITION" in primitive["attributes"]
            and not POINTS < primitive.get("mode", TRIANGLES) < TRIANGLES  # lines have no area
        ]
        return Node(str(node.get("name") or mesh.get("name", "")), geometries)

    def _read_geometry(self, primitive: Tree, weights: list[float], skin: int | None) -> Geometry:
        """Return a `primitive`'s geometry under these morph `weights` and this `skin`, cached."""
        # The cache key holds the accessors' definitions, so that duplicated ones are read once.
        numbers = primitive["attributes"] | {"indices": primitive.get("indices")}
        arrays = {
            name: {**item(self._tree, "accessors", number), "name": ""}
            for name, number in numbers.items()
            if number is not None and name.startswith(("POSITION", "indices", "JOINTS", "WEIGHTS"))
        }
        rest = primitive.get("mode"), primitive.get("targets"), extension(primitive, DRACO)
        key = json.dumps([arrays, rest, weights, skin])
        if key not in self._geometries:
            corner_count = arrays.get("indices", arrays["POSITION"])["count"]
            check_counts(faces=self._faces + corner_count // 3)
            joints = None if skin is None else self._joint_matrices(skin)
            is_shared = self._position_uses[numbers["POSITION"]] > 1
            found = read_primitive(self._tree, self._data, primitive, weights, joints, is_shared)
            self._vertices += len(found.vertices)
            self._faces += len(found.faces)
            check_counts(vertices=self._vertices)
            self._geometries[key] = found
        return self._geometries[key]

    def _instance_transforms(self, node: Tree) -> Transforms:
        """Return the transform of each GPU instance of a `node`'s mesh, or just the identity."""
        if not (instancing := extension(node, _INSTANCING)):
            return IDENTITY[None]
        given = {name.lower(): index for name, index in instancing["attributes"].items()}
        count = len(self._data.stored(next(iter(given.values()))))
        self._count_placements(count)
        values = {name: np.tile(default, (count, 1)) for name, default in _DEFAULT_TRS.items()}
        values |= {name: self._data.floats(given[name]) for name in values if name in given}
        return _compose_transforms(**values)

    def _joint_matrices(self, index: int) -> Transforms:
        """Return the matrices that move each joint of skin `index` from bind pose to the scene."""
        if index not in self._skins:
            skin = item(self._tree, "skins", index)
            joints = np.array([self._world_transform(joint) for joint in skin["joints"]])
            if "inverseBindMatrices" in skin:
                inverse_binds = self._data.floats(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
                joints = joints @ inverse_binds[: len(joints)]
            self._skins[index] = joints
        return self._skins[index]

    def _world_transform(self, index: int) -> Transform:
        """Return the transform from the coordinates of node `index` to those of the scene."""
        chain = [index]
        while chain[-1] not in self._world and chain[-1] in self._parents:
            chain.append(self._parents[chain[-1]])
            if len(chain) > len(self._local):
                raise ShapeError("has an assembly that contains itself")
        world = self._world.get(chain[-1], self._local[chain[-1]])
        for node in reversed(chain[:-1]):
            self._world[node] = world = world @ self._local[node]
        return world

    def _count_placements(self, count: int) -> None:
        """Add `count` to the number of placed surfaces, and check that against its limit."""
        self._placed += count
        check_placements(self._placed)


def _is_hidden(node: Tree) -> bool:
    """Return whether the visibility extension hides a `node`."""
    return not (extension(node, _VISIBILITY) or {}).get("visible", True)


def _local_transforms(nodes: list[Tree]) -> Transforms:
    """Return the matrix that places each of the `nodes` in its parent."""
    if not nodes:
        return np.empty((0, 4, 4))
    columns = ([node.get(name, usual) for node in nodes] for name, usual in _DEFAULT_TRS.items())
    transforms = _compose_transforms(*map(np.array, columns))
    for index, node in enumerate(nodes):
        if "matrix" in node:
            transforms[index] = np.reshape(node["matrix"], (4, 4), order="F")
    return transforms


def _compose_transforms(
    translation: np.ndarray, rotation: np.ndarray, scale: np.ndarray
) -> Transforms:
    """Return a 4 × 4 matrix for each row, which scales, rotates by a quaternion, and translates."""
    # Some exporters write a zero quaternion for no rotation, and viewers accept that.
    rotation = np.where(rotation.any(axis=1, keepdims=True), rotation, _DEFAULT_TRS["rotation"])
    transforms = np.tile(IDENTITY, (len(translation), 1, 1))
    transforms[:, :3, :3] = Rotation.from_quat(rotation).as_matrix() * scale[:, None]
    transforms[:, :3, 3] = translation
    return transforms
