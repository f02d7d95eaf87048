"""Reading one primitive of a glTF mesh, morphed and skinned as a viewer first shows it."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from jaxtyping import Float, Int

from geojax._base.errors import ShapeError
from geojax.mesh.io.gltf_data import Accessors, Tree, as_floats, extension, item
from geojax.mesh.io.scenes import Geometry
from geojax.mesh.records import Faces, Points, no_faces

DRACO = "KHR_draco_mesh_compression"
POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6  # values of a primitive's `mode`

Joints = Float[np.ndarray, "_joints 4 4"]


def read_primitive(
    tree: Tree,
    data: Accessors,
    primitive: Tree,
    weights: Sequence[float],
    joints: Joints | None,
    is_shared: bool,
) -> Geometry:
    """Read the vertices and triangles of a primitive.

    Unused vertices are kept, so that all keep their numbers, unless the array of positions is
    shared or mostly unused.

    Args:
        tree: The file's JSON.
        data: The reader of its accessors.
        primitive: The primitive's JSON.
        weights: The weights of its morph targets.
        joints: The joint matrices of its skin, if it has one.
        is_shared: Whether other primitives use the same array of positions.

    Returns:
        The geometry, which has no faces if the primitive holds points.
    """
    attributes, mode = primitive["attributes"], primitive.get("mode", TRIANGLES)
    unpacked: dict[str, np.ndarray] = {}
    if packed := extension(primitive, DRACO):
        indices, unpacked = _from_draco(data.view(packed["bufferView"]), packed["attributes"])
        mode = TRIANGLES if len(indices) else POINTS
    elif "indices" in primitive:
        indices = data.stored(primitive["indices"])[:, 0]
    else:
        indices = np.empty(0, np.int64)
    size = len(unpacked["POSITION"] if packed else data.stored(attributes["POSITION"]))
    used, corners = np.unique(indices if len(indices) else np.arange(size), return_inverse=True)
    if len(used) and not 0 <= used[0] <= used[-1] < size:
        raise ShapeError("a face has a vertex index that is out of range for its part")
    if mode != POINTS and not is_shared and size <= 2 * len(used):
        used, corners = np.arange(size), used[corners].astype(np.int64)

    def attribute(name: str) -> np.ndarray:
        if name in unpacked:
            return as_floats(unpacked[name][used], item(tree, "accessors", attributes[name]))
        return data.floats(attributes[name], used)

    vertices = attribute("POSITION")
    for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
        if weight and "POSITION" in target:
            vertices += weight * data.floats(target["POSITION"], used)
    if joints is not None and "JOINTS_0" in attributes:
        sets = range(next(n for n in count() if f"JOINTS_{n}" not in attributes))
        bones = np.hstack([attribute(f"JOINTS_{n}") for n in sets]).astype(np.int64)
        skin_weights = np.hstack([attribute(f"WEIGHTS_{n}") for n in sets])
        vertices = _skinned(vertices, bones, skin_weights, joints)
    return Geometry(vertices, _triangles(corners, mode))


def _from_draco(packed: memoryview, ids: Tree) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    import DracoPy

    try:
        mesh = DracoPy.decode(bytes(packed))
    except (DracoPy.FileTypeException, TypeError, ValueError) as error:
        raise ShapeError("has Draco data that is damaged") from error
    attributes = {name: mesh.get_attribute_by_unique_id(ids[name])["data"] for name in ids}
    return np.ravel(getattr(mesh, "faces", no_faces())), attributes


def _triangles(corners: Int[np.ndarray, " corners"], mode: int) -> Faces:
    if mode == POINTS:
        return no_faces()
    if mode == TRIANGLES:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    first = np.arange(len(corners) - 2)
    if mode == FAN:
        return corners[np.column_stack([0 * first, first + 1, first + 2])]
    # Every other triangle of a strip runs the other way.
    return corners[np.column_stack([first, first + 1 + first % 2, first + 2 - first % 2])]


def _skinned(
    vertices: Points,
    bones: Int[np.ndarray, "vertices influences"],
    skin_weights: Float[np.ndarray, "vertices influences"],
    joints: Joints,
) -> Points:
    """Linear blend skinning. As in viewers, a vertex without weights follows its first joint."""
    skin_weights[~skin_weights.any(axis=1), 0] = 1
    skin_weights /= skin_weights.sum(axis=1, keepdims=True)
    posed = np.zeros_like(vertices)
    for bone, weight in zip(np.where(skin_weights > 0, bones, 0).T, skin_weights.T, strict=True):
        moved = np.einsum("vij,vj->vi", joints[bone, :3, :3], vertices) + joints[bone, :3, 3]
        posed += weight[:, None] * moved
    return posed
