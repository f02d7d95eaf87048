"""Reading 3MF, a zip archive of XML models, with its production extension."""

import io
import posixpath
import zipfile
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from urllib.parse import unquote
from xml.etree import ElementTree

from geojax._base.errors import ShapeError
from geojax.mesh.io import slicers
from geojax.mesh.io.limits import check_unpacked_size
from geojax.mesh.io.scenes import Geometry, Node, flatten
from geojax.mesh.io.threemf_xml import Model, Object, Reference, read_model
from geojax.mesh.records import RawMesh, Transform
from geojax.mesh.topology import drop_unused
from geojax.mesh.units import MILLIMETRES

_DEFAULT_ROOT = "3d/3dmodel.model"

_Key = tuple[str, str]  # a model's name in the archive, and an object's id in that


def parse_3mf(content: bytes) -> RawMesh:
    """Parse the bytes of a 3MF file into one mesh of its build, without a slicer's modifiers."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        raise ShapeError("is not a 3MF file, or ends early: it is not a whole zip archive")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked_size(sum(member.file_size for member in archive.infolist()))
        package = _Package(archive)
        nodes = package.nodes()
    if not any(node.geometries for node in nodes.values()):
        raise ShapeError(package.why_empty())
    omitted = package.omitted
    return replace(
        flatten(nodes),
        unit=package.model(package.root).unit,
        slicer_volumes=omitted.total(),
        is_assembly=True,
        has_cutters=bool(omitted["cutter"]),
    )


class _Package:
    """Reads each model of an archive when the build first needs it."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {_normalised_name(name): name for name in archive.namelist()}
        self._models: dict[str, Model] = {}
        configs = (self._read(name) for name in self._members if slicers.is_config(name))
        self._configs = {
            key: config for text in configs for key, config in slicers.read_config(text).items()
        }
        self.omitted: Counter[slicers.Role] = Counter()
        self.root = self._find_root()

    def model(self, name: str) -> Model:
        """The parsed model of this name in the archive."""
        if name not in self._models:
            if name not in self._members:
                raise ShapeError(f"lacks its part {name!r}")
            with self._archive.open(self._members[name]) as stream:
                self._models[name] = read_model(stream)
        return self._models[name]

    def nodes(self) -> dict[Hashable, Node]:
        """A node for each object that is built, and the build itself under the key None."""
        items = self._children(self.root, self.model(self.root).items, slicers.Config())
        nodes: dict[Hashable, Node] = {None: Node(children=items)}
        pending = [key for key, _ in items]
        while pending:
            if (key := pending.pop()) in nodes:
                continue
            found, config = self._object(key), self._config(key)
            if found.unreadable:
                raise ShapeError(f"has {found.unreadable}, not triangles: export it as a mesh")
            children = self._children(key[0], found.components, config)
            nodes[key] = Node(config.name or found.name, self._geometries(key), children)
            pending += [child for child, _ in children]
        return nodes

    def why_empty(self) -> str:
        """The error message for an archive that places no triangles."""
        if any(name.endswith("gcode") for name in self._members):
            return "holds no model, only G-code: it is a sliced export, so save the project instead"
        if self.omitted:
            return "holds no model, only supports or a slicer's modifiers"
        return "holds no model: nothing in it places any triangles"

    def _find_root(self) -> str:
        if "_rels/.rels" in self._members:
            for link in ElementTree.fromstring(self._read("_rels/.rels")):
                if link.get("Type", "").endswith("/3dmodel"):
                    return _normalised_name(link.get("Target", ""))
        if _DEFAULT_ROOT not in self._members:
            raise ShapeError(self.why_empty())
        return _DEFAULT_ROOT

    def _read(self, name: str) -> bytes:
        return self._archive.read(self._members[name])

    def _object(self, key: _Key) -> Object:
        name, number = key
        if name not in self._members or number not in self.model(name).objects:
            raise ShapeError(f"lacks the object {number} of its part {name!r}")
        return self.model(name).objects[number]

    def _config(self, key: _Key) -> slicers.Config:
        return (key[0] == self.root and self._configs.get(key[1])) or slicers.Config()

    def _scale(self, name: str) -> float:
        """From a model's own unit to the root's."""
        return MILLIMETRES[self.model(name).unit] / MILLIMETRES[self.model(self.root).unit]

    def _children(
        self, name: str, references: list[Reference], config: slicers.Config
    ) -> list[tuple[_Key, Transform]]:
        children = []
        roles = config.component_roles([reference.id for reference in references])
        for reference, role in zip(references, roles, strict=True):
            key = (_normalised_name(reference.path) if reference.path else name), reference.id
            found = self._object(key)
            role = role or slicers.object_role(found.type, found.metadata)
            if role != "model":
                self.omitted[role] += 1
                continue
            transform = reference.transform.copy()
            transform[:3, 3] *= self._scale(name)
            children.append((key, transform))
        return children

    def _geometries(self, key: _Key) -> list[Geometry]:
        found, ranges = self._object(key), self._config(key).ranges
        scale = self._scale(key[0])
        whole = Geometry(scale * found.vertices, found.faces, scale * found.rounding)
        if not ranges:
            return [whole] if len(whole.faces) else []
        if any(faces.stop > len(whole.faces) for faces, _ in ranges):
            raise ShapeError("has slicer settings for triangles that it lacks: save it again")
        self.omitted.update(role for _, role in ranges if role != "model")
        kept = (whole.faces[faces] for faces, role in ranges if role == "model")
        return [Geometry(*drop_unused(whole.vertices, f), whole.rounding) for f in kept if len(f)]


def _normalised_name(name: str) -> str:
    """Names in a package ignore case, and may be percent-encoded."""
    return posixpath.normpath(unquote(name).replace("\\", "/")).lstrip("/").lower()
