"""Reading FBX through ufbx: the visible meshes, posed by their skins and blend shapes."""

import ctypes
import traceback
from collections.abc import Hashable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import ufbx

from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts, check_placements
from geojax.mesh.io.polygons import by_corner_count, triangulate
from geojax.mesh.io.scenes import IDENTITY, ROOT, Geometry, Node, flatten
from geojax.mesh.records import RawMesh, Transform

_STORES_VISIBILITY = 6000  # the version; earlier ones have it only in their animation
_NURBS = ufbx.ElementType.NURBS_SURFACE, ufbx.ElementType.NURBS_TRIM_SURFACE


def parse_fbx(content: bytes) -> RawMesh:
    """Parse the bytes of an FBX file, binary or text, into one mesh in metres, on its own axes."""
    try:
        scene = ufbx.load_memory(
            content,
            file_format=ufbx.FileFormat.FBX,
            evaluate_skinning=True,
            ignore_animation=True,
            ignore_embedded=True,
            index_error_handling=ufbx.IndexErrorHandling.ABORT_LOADING,
        )
    except ufbx.OutOfMemoryError as error:
        raise MemoryError from error
    except ufbx.UfbxError as error:
        raise ShapeError(f"ends early or is not valid FBX: {error}") from None
    # The garbage collector crashes on a scene that was freed, or is dropped without that. So no
    # traceback may keep it, and it goes at once.
    try:
        nodes = _nodes(scene)
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)
        raise
    finally:
        scene.free()
        del scene
    return replace(flatten(nodes), unit="m")


def _nodes(scene: Any) -> dict[Hashable, Node]:
    """Return the visible nodes. Each mesh is placed by its world matrix, under its node's name.

    FBX has several rules for what a child inherits, so the parents' matrices cannot be multiplied.
    """
    check_placements(len(scene.nodes))
    meshes, root = list(map(_held, scene.meshes)), _held(scene.root_node)
    check_counts(faces=sum(mesh.num_triangles for mesh in meshes))
    layers = (layer for layer in map(_held, scene.display_layers) if not layer.visible)
    hidden = {_held(node).typed_id for layer in layers for node in layer.nodes}
    if scene.metadata.version >= _STORES_VISIBILITY:
        hidden |= {node.typed_id for node in map(_held, scene.nodes) if not node.visible}
    to_metres = np.diag([*[scene.settings.unit_meters] * 3, 1.0])
    nodes: dict[Hashable, Node] = {ROOT: Node(children=[(root.typed_id, to_metres)])}
    geometries: dict[int, Geometry] = {}
    pending = [root]
    while pending:
        node = pending.pop()
        if node.attrib_type in _NURBS:
            raise ShapeError("has NURBS surfaces: convert them to polygons, or export it as STEP")
        below = list(map(_held, node.children))
        shown = [child for child in below if child.typed_id not in hidden]
        if node.attrib_type == ufbx.ElementType.LOD_GROUP:
            shown = below[:1]  # the finest level of detail
        children: list[tuple[Hashable, Transform]] = [(child.typed_id, IDENTITY) for child in shown]
        if (mesh := _held(node.mesh)) is not None and mesh.num_triangles:
            if mesh.typed_id not in geometries:
                geometries[mesh.typed_id] = _geometry(mesh)
            nodes[node.typed_id, "mesh"] = Node(node.name, [geometries[mesh.typed_id]])
            to_world = _matrix(node.geometry_to_world) if mesh.skinned_is_local else IDENTITY
            children.insert(0, ((node.typed_id, "mesh"), to_world))
        nodes[node.typed_id] = Node(node.name, children=children)
        pending += shown
    if not geometries:
        is_hidden = any(mesh.num_triangles and len(mesh.instances) for mesh in meshes)
        kind = "all its meshes are hidden" if is_hidden else "only bones, lines or empty nodes"
        raise ShapeError(f"holds no surface: {kind}")
    return nodes


def _held(element: Any) -> Any:
    """Return a node, mesh or layer of ufbx with the reference that its bindings fail to count.

    Version 0.0.5 hands out each element as a borrowed reference, so Python would free it while the
    scene still uses it. Every element that is taken from the scene must pass through here.
    """
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(element))
    return element


def _geometry(mesh: Any) -> Geometry:
    posed = mesh.skinned_position
    vertices = np.fromiter(chain.from_iterable(posed.values), float).reshape(-1, 3)
    starts, sizes = np.fromiter(chain.from_iterable(mesh.faces), np.int64).reshape(-1, 2).T
    polygons = by_corner_count(np.fromiter(posed.indices, np.int64), starts, sizes)
    return Geometry(vertices, triangulate(vertices, polygons))


def _matrix(columns: Any) -> Transform:
    return np.vstack([np.transpose(columns), [0, 0, 0, 1]])
