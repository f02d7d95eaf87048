"""glTF and 3MF: parts, each placed by a transform."""

import io
import json
import re
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import trimesh
from lxml import etree

from geojax.errors import ShapeError
from geojax.mesh.limits import check_counts, check_unpacked_size
from geojax.mesh.polygons import make_raw_mesh
from geojax.mesh.records import RawMesh

_GLB_HEADER_BYTES = 20
_TRIANGLE_FAN = 6
_OTHER_PART = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"


def parse_3mf(content: bytes) -> RawMesh:
    if not zipfile.is_zipfile(io.BytesIO(content)):
        raise ShapeError("is not a 3MF file, or ends early: it is not a whole zip archive")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked_size(sum(member.file_size for member in archive.infolist()))
        _check_references(archive)
    return flatten(trimesh.load_scene(io.BytesIO(content), "3mf", process=False))


def parse_gltf(content: bytes, buffers: Mapping[str, bytes]) -> RawMesh:
    """Either form of glTF. `buffers` holds the files that `buffer_names` asks for."""
    _check_readable(_gltf_tree(content))
    # trimesh drops a node that has a camera, with its mesh and its children.
    text = content[_json_span(content)]
    content = content.replace(text, re.sub(rb'"camera"(?=\s*:)', b'"unused"', text), 1)
    scene = trimesh.load_scene(
        io.BytesIO(content),
        "glb" if content.startswith(b"glTF") else "gltf",
        resolver=dict(buffers),
        process=False,
        skip_materials=True,
    )
    return flatten(scene)


def buffer_names(content: bytes) -> dict[str, int]:
    """The other files in which a glTF file keeps its geometry, and their sizes."""
    return {
        buffer["uri"]: buffer["byteLength"]
        for buffer in _gltf_tree(content).get("buffers", [])
        if not buffer.get("uri", "data:").startswith("data:")
    }


def flatten(scene: trimesh.Scene) -> RawMesh:
    """All the surfaces of a scene in their places, or else all its points."""
    placed: list[tuple[Any, np.ndarray]] = [
        (scene.geometry[name], transform)
        for transform, name in map(scene.graph.get, scene.graph.nodes_geometry)
    ]
    has_surface = any(isinstance(part, trimesh.Trimesh) for part, _ in placed)
    kind = trimesh.Trimesh if has_surface else trimesh.PointCloud
    parts = [(part, to) for part, to in placed if isinstance(part, kind)]
    if not parts:
        raise ShapeError("holds no surface and no points")
    faces = [np.asarray(getattr(part, "faces", []), np.int64).reshape(-1, 3) for part, _ in parts]
    sizes = [len(part.vertices) for part, _ in parts]
    check_counts(vertices=sum(sizes), faces=sum(map(len, faces)))
    if any(f.size and not 0 <= f.min() <= f.max() < n for f, n in zip(faces, sizes, strict=True)):
        raise ShapeError("a face has a vertex index that is out of range for its part")
    vertices = [part.vertices @ to[:3, :3].T + to[:3, 3] for part, to in parts]
    offsets = np.cumsum([0, *sizes[:-1]])
    shifted = [f + offset for f, offset in zip(faces, offsets, strict=True)]
    return make_raw_mesh(np.concatenate(vertices), [np.concatenate(shifted)])


def _json_span(content: bytes) -> slice:
    if not content.startswith(b"glTF"):
        return slice(None)
    if len(content) < max(int.from_bytes(content[8:12], "little"), _GLB_HEADER_BYTES):
        raise ShapeError("ends early: it is shorter than its header declares")
    return slice(_GLB_HEADER_BYTES, _GLB_HEADER_BYTES + int.from_bytes(content[12:16], "little"))


def _gltf_tree(content: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(content[_json_span(content)]))
    except (ValueError, TypeError):
        raise ShapeError("is not a glTF file, or ends early: its JSON is not valid") from None


def _check_references(archive: zipfile.ZipFile) -> None:
    """Refuse the references between a 3MF file's objects that trimesh would pass over."""
    defined, wanted = set(), set()
    for name in (name for name in archive.namelist() if name.lower().endswith(".model")):
        tags, own = ("{*}object", "{*}component", "{*}item"), name.lower()
        for _, element in etree.iterparse(archive.open(name), tag=tags, resolve_entities=False):
            kind, part = etree.QName(element).localname, element.get(_OTHER_PART, own)
            if kind == "item" and part.strip("/").lower() != own:
                raise ShapeError("builds items from other parts: export it as plain 3MF or STL")
            if kind == "object":
                defined.add((own, element.get("id")))
                element.clear()
            else:
                wanted.add((part.strip("/").lower(), element.get("objectid")))
    if lacking := wanted - defined:
        part, number = min(lacking)
        raise ShapeError(f"lacks the object {number} of its part {part!r}")


def _check_readable(tree: dict[str, Any]) -> None:
    """Refuse what trimesh would silently leave out or fill with zeros."""
    # Compression that is merely used has a plain fallback; instances have none.
    instancing = [name for name in tree.get("extensionsUsed", []) if "instancing" in name]
    for extension in tree.get("extensionsRequired", []) + instancing:
        if "draco" in extension or "meshopt" in extension or "instancing" in extension:
            raise ShapeError(f"needs the glTF extension {extension}; export it without that")
    accessors = tree.get("accessors", [])
    check_counts(vertices=max((accessor["count"] for accessor in accessors), default=0))
    for part in (part for mesh in tree.get("meshes", []) for part in mesh["primitives"]):
        positions = accessors[part["attributes"]["POSITION"]]
        if part.get("mode") == _TRIANGLE_FAN or "sparse" in positions:
            raise ShapeError("uses triangle fans or sparse positions; export plain triangles")
