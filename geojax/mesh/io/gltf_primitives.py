"""One primitive of a glTF mesh → its triangles, morphed and skinned as a viewer first shows it."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from jaxtyping import Float, Int

from geojax.errors import ShapeError
from geojax.mesh.io.gltf_data import Accessors, Tree, as_floats, extension, item
from geojax.mesh.io.scenes import Geometry
from geojax.mesh.records import Faces, Points, no_faces

DRACO = "KHR_draco_mesh_compression"
POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6

Joints = Float[np.ndarray, "_joints 4 4"]


def read_primitive(
    tree: Tree,
    data: Accessors,
    primitive: Tree,
    weights: Sequence[float],
    joints: Joints | None,
    is_shared: bool,
) -> Geometry:
    """`weights` are those of its morph targets, and `joints` the matrices of its skin.

    If its array of vertices `is_shared` with other primitives or mostly unused, only those that
    it uses are read. Otherwise all are, so that they keep their numbers.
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
        shares = np.hstack([attribute(f"WEIGHTS_{n}") for n in sets])
        vertices = _skinned(vertices, bones, shares, joints)
    return Geometry(vertices, _triangles(corners, mode))


def _from_draco(packed: memoryview, ids: Tree) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    import DracoPy

    try:
        mesh = DracoPy.decode(bytes(packed))
    except Exception as error:  # its errors share no base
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
    shares: Float[np.ndarray, "vertices influences"],
    joints: Joints,
) -> Points:
    """Linear blend skinning. As in viewers, a vertex without weights follows its first joint."""
    shares[~shares.any(axis=1), 0] = 1
    shares /= shares.sum(axis=1, keepdims=True)
    posed = np.zeros_like(vertices)
    for bone, share in zip(np.where(shares > 0, bones, 0).T, shares.T, strict=True):
        moved = np.einsum("vij,vj->vi", joints[bone, :3, :3], vertices) + joints[bone, :3, 3]
        posed += share[:, None] * moved
    return posed
