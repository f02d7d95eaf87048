"""Parsing one XML model of a 3MF file. It is streamed, so that no tree of its vertices is built."""

import re
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO, NamedTuple
from xml.parsers import expat

import numpy as np

from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.precision import stored_rounding
from geojax.mesh.io.scenes import affine
from geojax.mesh.records import Faces, Points, Transform, no_faces
from geojax.mesh.units import Unit

# The units that 3MF allows, by their names in the file.
_UNITS: Mapping[str, Unit] = {
    "micron": "um", "millimeter": "mm", "centimeter": "cm",
    "meter": "m", "inch": "in", "foot": "ft",
}  # fmt: skip
# The number of an object's vertices whose digits are used to estimate its rounding error.
_PRINTED_VERTICES = 200
# A sliced object with no more vertices than this has only a bounding box as its mesh.
_BOX_CORNERS = 8
# Extension elements that make an object's shape differ from its triangles, with their descriptions.
_UNREADABLE = {
    "beam": "a beam lattice",
    "ball": "a beam lattice",
    "booleanshape": "a shape made by Boolean operations",
    "displacementmesh": "a displacement map",
    "levelset": "an implicit surface",
    "mirrormesh": "a mesh that is stored as a mirror image",
}

# Extensions that are read, that change no shape, or that are refused where they are used.
_KNOWN_EXTENSIONS = re.compile(
    "production|material|trianglesets|slice|beamlattice|boolean|displacement|volumetric|implicit"
    "|mirroring|securecontent"
)


class ObjectReference(NamedTuple):
    """A build item or a component: an object's id, and the transform that places it.

    `path` names the model file that holds the object, or is None for the same file.
    """

    id: str
    path: str | None
    transform: Transform


@dataclass
class ModelObject:
    """An `<object>` element: a mesh, or an assembly of components.

    Attributes:
        name: Its name, which may be empty.
        type: Its 3MF type, such as `model` or `support`.
        vertices: The positions, in the model's unit.
        faces: The triangles.
        components: The other objects that it places.
        metadata: Its metadata, by name.
        rounding: How far the limited digits in the text may have moved a vertex.
        is_sliced: Whether it has a stack of slices too.
        unreadable: What it has in place of plain triangles, such as a beam lattice, or None.
    """

    name: str = ""
    type: str = "model"
    vertices: Points = field(default_factory=lambda: np.empty((0, 3)))
    faces: Faces = field(default_factory=no_faces)
    components: list[ObjectReference] = field(default_factory=list)
    metadata: dict[str, str] = field(default_factory=dict)
    rounding: float = 0.0
    is_sliced: bool = False
    unreadable: str | None = None


class ModelXml(NamedTuple):
    """One XML model: its unit of length, its objects by id, and its build items."""

    unit: Unit
    objects: dict[str, ModelObject]
    items: list[ObjectReference]


def read_model(stream: IO[bytes]) -> ModelXml:
    """Parse a `stream` of XML into its objects and build items. Materials are ignored."""
    reader = _ModelHandlers()
    try:
        reader.parser.ParseFile(stream)
    except expat.ExpatError as error:
        raise ShapeError(f"has a model that is encrypted, cut short or not XML ({error})") from None
    return ModelXml(reader.unit, reader.objects, reader.items)


class _ModelHandlers:
    """The handlers of a streaming XML parser, and what they have collected."""

    def __init__(self) -> None:
        self.unit: Unit = "mm"
        self.objects: dict[str, ModelObject] = {}
        self.items: list[ObjectReference] = []
        self._object, self._coordinates, self._corners = ModelObject(), array("d"), array("q")
        self._printed: list[str] = []
        self._core = self._vertex = self._triangle = self._key = ""
        # Namespaces are not resolved, as in slicers, since some programs do not declare theirs.
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._start_model
        self.parser.EndElementHandler = self._end

    def _start_model(self, tag: str, attributes: dict[str, str]) -> None:
        """Handle the root element: read its unit, and check the extensions that it requires.

        Its namespace prefix is kept, because extensions have elements named `vertex` too.
        """
        self._core = tag.removesuffix("model")
        self._vertex, self._triangle = f"{self._core}vertex", f"{self._core}triangle"
        if (unit := attributes.get("unit", "millimeter").lower()) not in _UNITS:
            raise ShapeError(f"has the unknown unit {unit!r}")
        for prefix in attributes.get("requiredextensions", "").split():
            extension = attributes.get(f"xmlns:{prefix}", "production")
            if not _KNOWN_EXTENSIONS.search(extension):
                raise ShapeError(f"needs the 3MF extension {extension}: export it without that")
        self.unit, self.parser.StartElementHandler = _UNITS[unit], self._start

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        """Handle the start of an element within the model, taking vertices and triangles first."""
        if tag == self._triangle:
            corners = int(attributes["v1"]), int(attributes["v2"]), int(attributes["v3"])
            self._corners.extend(corners)
        elif tag == self._vertex:
            point = float(attributes["x"]), float(attributes["y"]), float(attributes["z"])
            self._coordinates.extend(point)
            if len(self._printed) < _PRINTED_VERTICES:
                self._printed.append("{x} {y} {z} ".format_map(attributes))
        else:
            self._start_other(tag.removeprefix(self._core), attributes)

    def _start_other(self, tag: str, attributes: dict[str, str]) -> None:
        """Handle the start of an object, component, build item, metadata or extension element."""
        if tag == "object":
            self._object = ModelObject(attributes.get("name", ""), attributes.get("type", "model"))
            self.objects[attributes["id"]] = self._object
            self._object.is_sliced = _extension_attribute(attributes, "slicestackid") is not None
            if _extension_attribute(attributes, "meshresolution") == "lowres":
                self._object.unreadable = "slices with a coarse preview"
        elif tag in ("component", "item"):
            listed = self.items if tag == "item" else self._object.components
            transform = _parse_transform(attributes.get("transform", ""))
            path = _extension_attribute(attributes, "path")
            listed.append(ObjectReference(attributes["objectid"], path, transform))
        elif tag in ("metadata", "setting"):
            self._key = attributes.get("name") or attributes.get("key", "")
            self.parser.CharacterDataHandler = self._text
        elif cause := _UNREADABLE.get(tag.rpartition(":")[2]):
            self._object.unreadable = cause

    def _text(self, text: str) -> None:
        """Append character data to the value of the metadata entry that is being read."""
        self._object.metadata[self._key] = self._object.metadata.get(self._key, "") + text

    def _end(self, tag: str) -> None:
        """Handle the end of an element. At the end of an object, store its collected mesh in it."""
        if tag == self._triangle or tag == self._vertex:
            return
        self.parser.CharacterDataHandler = None
        if tag == f"{self._core}object":
            check_counts(faces=len(self._corners) // 3)
            self._object.vertices = np.array(self._coordinates).reshape(-1, 3)
            self._object.faces = np.array(self._corners, np.int64).reshape(-1, 3)
            printed, self._printed = "".join(self._printed).encode(), []
            self._object.rounding = stored_rounding(printed, self._object.vertices)
            if self._object.is_sliced and len(self._object.vertices) <= _BOX_CORNERS:
                self._object.unreadable = "slices in a bounding box"
            self._object, self._coordinates, self._corners = ModelObject(), array("d"), array("q")


def _parse_transform(text: str) -> Transform:
    """Parse a 3MF `transform` attribute into a 4 × 4 matrix. Empty `text` gives the identity.

    The attribute lists a 4 × 3 matrix row by row, and that matrix acts on row vectors.
    """
    rows = np.array(text.split(), float).reshape(4, 3) if text.strip() else np.eye(4, 3)
    return affine(rows[:3].T, rows[3])


def _extension_attribute(attributes: dict[str, str], name: str) -> str | None:
    """Return the value of the attribute with this `name` under any namespace prefix, or None."""
    return next((text for key, text in attributes.items() if key.endswith(f":{name}")), None)
