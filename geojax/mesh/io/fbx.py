"""Reading FBX through ufbx: the visible meshes, posed by their skins and blend shapes."""

import ctypes
import traceback
from collections.abc import Hashable
from itertools import chain
from typing import Any

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.optional import LazyModule
from geojax.mesh.io.limits import check_counts, check_placements
from geojax.mesh.io.polygons import group_by_corner_count, triangulate
from geojax.mesh.io.scenes import IDENTITY, ROOT, Geometry, Node, SceneGraph, affine, flatten
from geojax.mesh.records import RawMesh, Transform

ufbx = LazyModule("ufbx")

# The first version of FBX in which nodes store their visibility. Earlier ones only animate it.
_FIRST_VERSION_WITH_VISIBILITY = 6000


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
    # Python crashes if its garbage collector visits a freed scene, or drops one that was not freed.
    # So the scene is freed and deleted here, and no traceback may keep a reference to it.
    try:
        nodes = _read_nodes(scene)
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)
        raise
    finally:
        scene.free()
        del scene
    return flatten(nodes, "m")


def _read_nodes(scene: Any) -> SceneGraph:
    """Return the scene graph of the visible nodes of a ufbx `scene`, scaled to metres.

    FBX has several rules for what a child inherits, so the parents' matrices cannot simply be
    multiplied. Each mesh is placed by the world matrix that ufbx computes, and every other
    transform in the graph is the identity.
    """
    check_placements(len(scene.nodes))
    meshes, root = list(map(_retain, scene.meshes)), _retain(scene.root_node)
    check_counts(faces=sum(mesh.num_triangles for mesh in meshes))
    layers = (layer for layer in map(_retain, scene.display_layers) if not layer.visible)
    hidden = {_retain(node).typed_id for layer in layers for node in layer.nodes}
    if scene.metadata.version >= _FIRST_VERSION_WITH_VISIBILITY:
        hidden |= {node.typed_id for node in map(_retain, scene.nodes) if not node.visible}
    to_metres = affine(scene.settings.unit_meters * np.eye(3))
    nodes: SceneGraph = {ROOT: Node(children=[(root.typed_id, to_metres)])}
    geometries: dict[int, Geometry] = {}
    pending, types = [root], ufbx.ElementType
    while pending:
        node = pending.pop()
        if node.attrib_type in (types.NURBS_SURFACE, types.NURBS_TRIM_SURFACE):
            raise ShapeError("has NURBS surfaces: convert them to polygons, or export it as STEP")
        all_children = list(map(_retain, node.children))
        shown = [child for child in all_children if child.typed_id not in hidden]
        if node.attrib_type == types.LOD_GROUP:
            shown = all_children[:1]  # the finest level of detail
        children: list[tuple[Hashable, Transform]] = [(child.typed_id, IDENTITY) for child in shown]
        if (mesh := _retain(node.mesh)) is not None and mesh.num_triangles:
            if mesh.typed_id not in geometries:
                geometries[mesh.typed_id] = _read_geometry(mesh)
            nodes[node.typed_id, "mesh"] = Node(node.name, [geometries[mesh.typed_id]])
            columns = np.transpose(node.geometry_to_world)
            to_world = affine(columns[:, :3], columns[:, 3]) if mesh.skinned_is_local else IDENTITY
            children.insert(0, ((node.typed_id, "mesh"), to_world))
        nodes[node.typed_id] = Node(node.name, children=children)
        pending += shown
    if not geometries:
        is_hidden = any(mesh.num_triangles and len(mesh.instances) for mesh in meshes)
        kind = "all its meshes are hidden" if is_hidden else "only bones, lines or empty nodes"
        raise ShapeError(f"holds no surface: {kind}")
    return nodes


def _retain(element: Any) -> Any:
    """Increase the reference count of a ufbx node, mesh or layer, and return it.

    Version 0.0.5 hands out each element as a borrowed reference, so Python would free it while the
    scene still uses it. Every element that is taken from the scene must pass through here.
    """
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(element))
    return element


def _read_geometry(mesh: Any) -> Geometry:
    """Return the triangles of a ufbx `mesh`, posed by its skin and blend shapes."""
    posed = mesh.skinned_position
    vertices = np.fromiter(chain.from_iterable(posed.values), float).reshape(-1, 3)
    starts, sizes = np.fromiter(chain.from_iterable(mesh.faces), np.int64).reshape(-1, 2).T
    polygons = group_by_corner_count(np.fromiter(posed.indices, np.int64), starts, sizes)
    return Geometry(vertices, triangulate(vertices, polygons))
