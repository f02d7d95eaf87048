"""Reading one primitive of a glTF mesh, morphed and skinned as a viewer first shows it."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from jaxtyping import Float, Int

from geojax._base.errors import ShapeError
from geojax._base.optional import require
from geojax.mesh.io.gltf_data import Accessors, Tree, as_floats, extension, item
from geojax.mesh.io.polygons import fan_triangles, strip_triangles
from geojax.mesh.io.scenes import Geometry, check_part_indices
from geojax.mesh.records import Faces, Points, no_faces

DRACO = "KHR_draco_mesh_compression"  # the extension for Draco-compressed primitives
# Values of a primitive's `mode`. Modes 1 to 3 are lines, and mode 5 is a triangle strip.
POINTS = 0
TRIANGLES = 4  # a list of separate triangles
FAN = 6  # a triangle fan

Transforms = Float[np.ndarray, "_count 4 4"]


def read_primitive(
    tree: Tree,
    data: Accessors,
    primitive: Tree,
    weights: Sequence[float],
    joints: Transforms | None,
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
        indices, unpacked = _decode_draco(data.view(packed["bufferView"]), packed["attributes"])
        mode = TRIANGLES if len(indices) else POINTS
    elif "indices" in primitive:
        indices = data.stored(primitive["indices"])[:, 0]
    else:
        indices = np.empty(0, np.int64)
    size = len(unpacked["POSITION"] if packed else data.stored(attributes["POSITION"]))
    used, corners = np.unique(indices if len(indices) else np.arange(size), return_inverse=True)
    check_part_indices(used, size)
    if mode != POINTS and not is_shared and size <= 2 * len(used):
        used, corners = np.arange(size), used[corners].astype(np.int64)

    def attribute(name: str) -> np.ndarray:
        """Return the named vertex attribute as floats, for the vertices that are kept."""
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
        vertices = _apply_skin(vertices, bones, skin_weights, joints)
    return Geometry(vertices, _triangles(corners, mode))


def _decode_draco(packed: memoryview, ids: Tree) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Decode Draco data into a flat array of vertex indices, and the attributes by name.

    `ids` maps the name of each attribute to its id in the Draco data.
    """
    draco = require("DracoPy")
    try:
        mesh = draco.decode(bytes(packed))
    except (draco.FileTypeException, TypeError, ValueError) as error:
        raise ShapeError("has Draco data that is damaged") from error
    attributes = {name: mesh.get_attribute_by_unique_id(ids[name])["data"] for name in ids}
    return np.ravel(getattr(mesh, "faces", no_faces())), attributes


def _triangles(corners: Int[np.ndarray, " corners"], mode: int) -> Faces:
    """Return the triangles that a primitive's vertex indices, `corners`, form in its `mode`."""
    if mode == POINTS:
        return no_faces()
    if mode == TRIANGLES:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    if mode == FAN:
        return fan_triangles(corners)
    faces = strip_triangles(corners)
    faces[1::2] = faces[1::2, [0, 2, 1]]
    return faces


def _apply_skin(
    vertices: Points,
    bones: Int[np.ndarray, "vertices influences"],
    skin_weights: Float[np.ndarray, "vertices influences"],
    joints: Transforms,
) -> Points:
    """Return the `vertices` posed by linear blend skinning.

    `bones` indexes the `joints`. A vertex without weights follows its first joint, as in viewers.
    """
    skin_weights[~skin_weights.any(axis=1), 0] = 1
    skin_weights /= skin_weights.sum(axis=1, keepdims=True)
    posed = np.zeros_like(vertices)
    for bone, weight in zip(np.where(skin_weights > 0, bones, 0).T, skin_weights.T, strict=True):
        moved = np.einsum("vij,vj->vi", joints[bone, :3, :3], vertices) + joints[bone, :3, 3]
        posed += weight[:, None] * moved
    return posed
