"""Reading 3MF, a zip archive of XML models, with its production extension."""

import io
import posixpath
import zipfile
from collections import Counter
from dataclasses import replace
from urllib.parse import unquote
from xml.etree import ElementTree

from geojax._base.errors import ShapeError
from geojax.mesh.io import slicers
from geojax.mesh.io.limits import check_unpacked_size
from geojax.mesh.io.scenes import Geometry, Node, SceneGraph, build_graph, flatten
from geojax.mesh.io.threemf_xml import ModelObject, ModelXml, ObjectReference, read_model
from geojax.mesh.records import RawMesh, Transform
from geojax.mesh.topology import drop_unused
from geojax.mesh.units import MILLIMETRES

# The name of the root model in an archive that does not declare one.
_DEFAULT_ROOT = "3d/3dmodel.model"

_Key = tuple[str, str]  # a model's name in the archive, and the id of an object in that model


def parse_3mf(content: bytes) -> RawMesh:
    """Parse the bytes of a 3MF file into one mesh of its build, without a slicer's modifiers."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        raise ShapeError("is not a 3MF file, or ends early: it is not a whole zip archive")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked_size(sum(member.file_size for member in archive.infolist()))
        package = _PackageReader(archive)
        nodes = package.nodes()
    if not any(node.geometries for node in nodes.values()):
        raise ShapeError(package.explain_emptiness())
    raw, omitted = flatten(nodes, package.model(package.root).unit), package.omitted
    has_cutters = bool(omitted["cutter"])
    return replace(raw, slicer_volumes=omitted.total(), is_assembly=True, has_cutters=has_cutters)


class _PackageReader:
    """A reader of a 3MF archive, which parses each model file when the build first needs it.

    Attributes:
        root: The name of the root model, which holds the build.
        omitted: The number of volumes of each role that have been left out so far.
    """

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {_normalise_name(name): name for name in archive.namelist()}
        self._models: dict[str, ModelXml] = {}
        self._configs: dict[str, slicers.ObjectConfig] = {}
        for name in filter(slicers.is_config, self._members):
            self._configs |= slicers.read_config(self._read(name))
        self.omitted: Counter[slicers.Role] = Counter()
        self.root = self._find_root()

    def model(self, name: str) -> ModelXml:
        """Return the parsed model with this `name` in the archive."""
        if name not in self._models:
            if name not in self._members:
                raise ShapeError(f"lacks its part {name!r}")
            with self._archive.open(self._members[name]) as stream:
                self._models[name] = read_model(stream)
        return self._models[name]

    def nodes(self) -> SceneGraph:
        """Return the scene graph of the build, with a node for each object that it places."""
        items = self._children(self.root, self.model(self.root).items, slicers.ObjectConfig())
        return build_graph(Node(children=items), self._read_node)

    def _read_node(self, key: _Key) -> Node:
        """Return the scene node of an object, with its triangles and its components."""
        found, config = self._object(key), self._config(key)
        if found.unreadable:
            raise ShapeError(f"has {found.unreadable}, not triangles: export it as a mesh")
        children = self._children(key[0], found.components, config)
        return Node(config.name or found.name, self._geometries(key), children)

    def explain_emptiness(self) -> str:
        """Return the error message for an archive that places no triangles."""
        if any(name.endswith("gcode") for name in self._members):
            return "holds no model, only G-code: it is a sliced export, so save the project instead"
        if self.omitted:
            return "holds no model, only supports or a slicer's modifiers"
        return "holds no model: nothing in it places any triangles"

    def _find_root(self) -> str:
        """Return the name of the root model that the archive declares, or else the usual one."""
        if "_rels/.rels" in self._members:
            for link in ElementTree.fromstring(self._read("_rels/.rels")):
                if link.get("Type", "").endswith("/3dmodel"):
                    return _normalise_name(link.get("Target", ""))
        if _DEFAULT_ROOT not in self._members:
            raise ShapeError(self.explain_emptiness())
        return _DEFAULT_ROOT

    def _read(self, name: str) -> bytes:
        """Return the bytes of the member with this normalised `name`."""
        return self._archive.read(self._members[name])

    def _object(self, key: _Key) -> ModelObject:
        """Return the object with this `key`, or raise `ShapeError` if it is missing."""
        name, number = key
        if name not in self._members or number not in self.model(name).objects:
            raise ShapeError(f"lacks the object {number} of its part {name!r}")
        return self.model(name).objects[number]

    def _config(self, key: _Key) -> slicers.ObjectConfig:
        """Return the slicer's settings for an object. Only those of the root model have any."""
        configs = self._configs if key[0] == self.root else {}
        return configs.get(key[1], slicers.ObjectConfig())

    def _unit_scale(self, name: str) -> float:
        """Return the factor that converts lengths in the model `name` to the root model's unit."""
        return MILLIMETRES[self.model(name).unit] / MILLIMETRES[self.model(self.root).unit]

    def _children(
        self, name: str, references: list[ObjectReference], config: slicers.ObjectConfig
    ) -> list[tuple[_Key, Transform]]:
        """Return the key and transform of each object that `references` in the model `name` place.

        Cutters and modifiers are left out, and counted in `omitted`.
        """
        children = []
        roles = config.component_roles([reference.id for reference in references])
        for reference, role in zip(references, roles, strict=True):
            key = (_normalise_name(reference.path) if reference.path else name), reference.id
            found = self._object(key)
            role = role or slicers.object_role(found.type, found.metadata)
            if role != "model":
                self.omitted[role] += 1
                continue
            transform = reference.transform.copy()
            transform[:3, 3] *= self._unit_scale(name)
            children.append((key, transform))
        return children

    def _geometries(self, key: _Key) -> list[Geometry]:
        """Return an object's own meshes in the root model's unit, without cutters and modifiers.

        There is one for each range of triangles that the slicer's settings mark as part of the
        model.
        """
        found, ranges = self._object(key), self._config(key).ranges
        scale = self._unit_scale(key[0])
        whole = Geometry(scale * found.vertices, found.faces, scale * found.rounding)
        if not ranges:
            return [whole] if len(whole.faces) else []
        if any(faces.stop > len(whole.faces) for faces, _ in ranges):
            raise ShapeError("has slicer settings for triangles that it lacks: save it again")
        self.omitted.update(role for _, role in ranges if role != "model")
        kept = (whole.faces[faces] for faces, role in ranges if role == "model")
        return [Geometry(*drop_unused(whole.vertices, f), whole.rounding) for f in kept if len(f)]


def _normalise_name(name: str) -> str:
    """Return a member's `name` in lower case, percent-decoded and without a leading slash."""
    return posixpath.normpath(unquote(name).replace("\\", "/")).lstrip("/").lower()
