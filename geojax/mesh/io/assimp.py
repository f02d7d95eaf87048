"""Reading FBX and COLLADA through the Open Asset Import Library: a scene as it is stored."""

import tempfile
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any

import assimp_py
import numpy as np

from geojax.errors import ShapeError, one_line
from geojax.mesh.io.scenes import ROOT, Geometry, Node, flatten
from geojax.mesh.records import RawMesh

_STEPS = (
    assimp_py.Process_Triangulate | assimp_py.Process_SortByPType | assimp_py.Process_GlobalScale
)


def parse_fbx(content: bytes) -> RawMesh:
    """Parse the bytes of an FBX file, binary or text, into one mesh in metres."""
    return _parse(content, "fbx", "FBX")


def parse_collada(content: bytes) -> RawMesh:
    """Parse the bytes of a COLLADA file into one mesh in metres."""
    # The library would draw a scene's empty nodes as bones, or leave a part out.
    text = content.replace(b"\0", b"")
    if b"</COLLADA>" not in text:
        raise ShapeError("is not a COLLADA file, or ends early: </COLLADA> is missing")
    if b"<mesh" not in text:
        raise ShapeError("holds no surface")
    return _parse(content, "dae", "COLLADA")


def _parse(content: bytes, extension: str, kind: str) -> RawMesh:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"scene.{extension}")).write_bytes(content)
        try:
            scene = assimp_py.import_file(str(path), _STEPS)
        except RuntimeError as error:
            cause = one_line(error).rpartition(path.name)[2].strip("\"': ")
            raise ShapeError(f"is not valid {kind}: {cause}") from None
    geometries = [
        Geometry(
            np.array(m.vertices, float).reshape(-1, 3), np.array(m.indices, int).reshape(-1, 3)
        )
        if m.num_indices == 3 * m.num_faces
        else None  # lines or points
        for m in scene.meshes
    ]
    root: Any = scene.root_node
    nodes: dict[Hashable, Node] = {ROOT: Node(children=[(id(root), np.array(root.transformation))])}
    pending = [root]
    while pending:
        node = pending.pop()
        held = list(filter(None, (geometries[number] for number in node.mesh_indices)))
        children = [(id(child), np.array(child.transformation)) for child in node.children]
        name = "" if node is root else node.name.partition("_$AssimpFbx$")[0]
        nodes[id(node)] = Node(name, held, children)
        pending += node.children
    return replace(flatten(nodes), unit="m")
