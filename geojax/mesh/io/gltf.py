"""Reading glTF 2.0 and GLB: the default scene, as a viewer shows it before any animation."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from geojax._base.errors import ShapeError
from geojax.mesh.io.gltf_data import MESHOPT, Accessors, Tree, extension, item, split_container
from geojax.mesh.io.gltf_primitives import DRACO, POINTS, TRIANGLES, Joints, read_primitive
from geojax.mesh.io.limits import check_counts, check_placements
from geojax.mesh.io.scenes import IDENTITY, ROOT, Geometry, Node, flatten
from geojax.mesh.records import RawMesh, Transform

_INSTANCING, _VISIBILITY = "EXT_mesh_gpu_instancing", "KHR_node_visibility"
_SUPPORTED_EXTENSIONS = (*MESHOPT, DRACO, _INSTANCING, _VISIBILITY, "KHR_mesh_quantization")
# Extensions that a file may require, but that change no shape.
_IGNORED_EXTENSIONS = re.compile(
    r"_(materials?|textures?|lights?|techniques|blend|animation|audio|xmp|interactivity)|_RTC"
    r"|_node_(hover|select)|_gaussian_splatting$|_primitive_outline|_mesh_features|_metadata"
)
_DEFAULT_TRANSFORM = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def parse_gltf(content: bytes, buffers: Mapping[str, bytes]) -> RawMesh:
    """Parse a glTF or GLB file into one mesh of all its visible parts, in metres.

    Args:
        content: The bytes of the file.
        buffers: The bytes of the external buffer files that it names, by URI.
    """
    return replace(flatten(scene_nodes(*split_container(content), buffers)), unit="m")


def scene_nodes(
    tree: Tree, binary: memoryview, buffers: Mapping[str, bytes]
) -> dict[Hashable, Node]:
    """The scene graph of a file's JSON `tree`, its `binary` chunk and its external `buffers`."""
    for name in tree.get("extensionsRequired", ()):
        if name not in _SUPPORTED_EXTENSIONS and not _IGNORED_EXTENSIONS.search(name):
            raise ShapeError(f"needs the glTF extension {name}: export it without that")
    if "nodes" not in tree:  # a library of meshes
        tree = {**tree, "nodes": [{"mesh": n} for n in range(len(tree.get("meshes", ())))]}
    check_placements(len(tree["nodes"]))
    return _Scene(tree, Accessors(tree, binary, buffers)).nodes()


class _Scene:
    """Builds the scene graph. Each primitive is read once, however many nodes repeat it."""

    def __init__(self, tree: Tree, data: Accessors) -> None:
        self._tree, self._data = tree, data
        self._local = _local_transforms(tree["nodes"])
        self._parents = {
            child: parent
            for parent, node in enumerate(tree["nodes"])
            for child in node.get("children", ())
        }
        primitives = (p for mesh in tree.get("meshes", ()) for p in mesh.get("primitives", ()))
        self._position_uses = Counter(p.get("attributes", {}).get("POSITION") for p in primitives)
        self._world: dict[int, Transform] = {}
        self._skins: dict[int, Joints] = {}
        self._geometries: dict[str, Geometry] = {}
        self._vertices = self._faces = self._placed = 0

    def nodes(self) -> dict[Hashable, Node]:
        """The visible nodes under their indices, and the scene itself under the key `ROOT`."""
        if self._tree.get("scenes"):
            roots = item(self._tree, "scenes", self._tree.get("scene", 0)).get("nodes", [])
        else:
            roots = [index for index in range(len(self._local)) if index not in self._parents]
        nodes: dict[Hashable, Node] = {}
        top, pending = self._visible(roots), list(roots)
        while pending:
            node = item(self._tree, "nodes", index := pending.pop())
            if index in nodes or _is_hidden(node):
                continue
            children = self._visible(node.get("children", []))
            if "mesh" in node:
                nodes["mesh", index] = self._mesh(node)
                # A skin's joints alone place its mesh, wherever the node is.
                if self._is_skinned(node):
                    top.append((("mesh", index), IDENTITY))
                else:
                    children += [(("mesh", index), to) for to in self._instances(node)]
            nodes[index] = Node(str(node.get("name", "")), children=children)
            pending += node.get("children", [])
        return nodes | {ROOT: Node(children=top)}

    def _visible(self, indices: list[int]) -> list[tuple[Hashable, Transform]]:
        shown = (i for i in indices if not _is_hidden(item(self._tree, "nodes", i)))
        return [(index, self._local[index]) for index in shown]

    def _is_skinned(self, node: Tree) -> bool:
        primitives = item(self._tree, "meshes", node["mesh"])["primitives"]
        return "skin" in node and any("JOINTS_0" in p["attributes"] for p in primitives)

    def _mesh(self, node: Tree) -> Node:
        mesh = item(self._tree, "meshes", node["mesh"])
        weights = node.get("weights", mesh.get("weights", ()))
        self._count_placed(len(mesh["primitives"]))
        geometries = [
            self._geometry(primitive, weights, node.get("skin"))
            for primitive in mesh["primitives"]
            if "POSITION" in primitive["attributes"]
            and not POINTS < primitive.get("mode", TRIANGLES) < TRIANGLES  # lines have no area
        ]
        return Node(str(node.get("name") or mesh.get("name", "")), geometries)

    def _geometry(self, primitive: Tree, weights: list[float], skin: int | None) -> Geometry:
        # Accessors that say the same are one, whatever their numbers.
        numbers = primitive["attributes"] | {"indices": primitive.get("indices")}
        arrays = {
            name: {**item(self._tree, "accessors", number), "name": ""}
            for name, number in numbers.items()
            if number is not None and name.startswith(("POSITION", "indices", "JOINTS", "WEIGHTS"))
        }
        rest = primitive.get("mode"), primitive.get("targets"), extension(primitive, DRACO)
        key = json.dumps([arrays, rest, weights, skin])
        if key not in self._geometries:
            check_counts(
                faces=self._faces + arrays.get("indices", arrays["POSITION"])["count"] // 3
            )
            joints = None if skin is None else self._joints(skin)
            is_shared = self._position_uses[numbers["POSITION"]] > 1
            found = read_primitive(self._tree, self._data, primitive, weights, joints, is_shared)
            self._vertices += len(found.vertices)
            self._faces += len(found.faces)
            check_counts(vertices=self._vertices)
            self._geometries[key] = found
        return self._geometries[key]

    def _instances(self, node: Tree) -> Float[np.ndarray, "instances 4 4"]:
        if not (instancing := extension(node, _INSTANCING)):
            return IDENTITY[None]
        given = {name.lower(): index for name, index in instancing["attributes"].items()}
        count = len(self._data.stored(next(iter(given.values()))))
        self._count_placed(count)
        return _composed(
            *(
                self._data.floats(given[name]) if name in given else np.tile(rest, (count, 1))
                for name, rest in _DEFAULT_TRANSFORM.items()
            )
        )

    def _joints(self, index: int) -> Joints:
        if index not in self._skins:
            skin = item(self._tree, "skins", index)
            joints = np.array([self._world_transform(joint) for joint in skin["joints"]])
            if "inverseBindMatrices" in skin:
                unbind = self._data.floats(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
                joints = joints @ unbind[: len(joints)]
            self._skins[index] = joints
        return self._skins[index]

    def _world_transform(self, index: int) -> Transform:
        chain = [index]
        while chain[-1] not in self._world and chain[-1] in self._parents:
            chain.append(self._parents[chain[-1]])
            if len(chain) > len(self._local):
                raise ShapeError("has an assembly that contains itself")
        world = self._world.get(chain[-1], self._local[chain[-1]])
        for node in reversed(chain[:-1]):
            self._world[node] = world = world @ self._local[node]
        return world

    def _count_placed(self, count: int) -> None:
        self._placed += count
        check_placements(self._placed)


def _is_hidden(node: Tree) -> bool:
    return not (extension(node, _VISIBILITY) or {}).get("visible", True)


def _local_transforms(nodes: list[Tree]) -> Float[np.ndarray, "nodes 4 4"]:
    if not nodes:
        return np.empty((0, 4, 4))
    columns = (
        [node.get(name, rest) for node in nodes] for name, rest in _DEFAULT_TRANSFORM.items()
    )
    transforms = _composed(*map(np.array, columns))
    for index, node in enumerate(nodes):
        if "matrix" in node:
            transforms[index] = np.reshape(node["matrix"], (4, 4), order="F")
    return transforms


def _composed(
    translations: np.ndarray, quaternions: np.ndarray, scales: np.ndarray
) -> Float[np.ndarray, "count 4 4"]:
    """The 4 × 4 matrices that scale, then rotate, then translate."""
    # Some exporters write zeros for no rotation, and viewers take them so.
    quaternions = np.where(
        quaternions.any(axis=1, keepdims=True), quaternions, _DEFAULT_TRANSFORM["rotation"]
    )
    transforms = np.tile(IDENTITY, (len(translations), 1, 1))
    transforms[:, :3, :3] = Rotation.from_quat(quaternions).as_matrix() * scales[:, None]
    transforms[:, :3, 3] = translations
    return transforms
