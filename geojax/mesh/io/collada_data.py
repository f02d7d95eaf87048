"""Parsing a COLLADA document: its references, its arrays of numbers, and its meshes."""

from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.files import decode
from geojax.mesh.io import polygons
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.precision import stored_rounding
from geojax.mesh.io.scenes import Geometry
from geojax.mesh.io.text import with_decimal_points, with_plain_nans
from geojax.mesh.records import Faces, Points, no_faces

# The kinds of primitive that have area, as opposed to lines.
_SURFACES = ("triangles", "polylist", "polygons", "tristrips", "trifans")


class ColladaDocument:
    """The XML of a COLLADA file, without its namespace.

    Attributes:
        root: The `COLLADA` element.
        ids: The elements that have an id.
    """

    def __init__(self, content: bytes) -> None:
        try:
            self.root = ElementTree.fromstring(decode(content).strip("\0 \t\r\n"))
        except ElementTree.ParseError as error:
            raise ShapeError(f"is not a COLLADA file, or ends early ({error})") from None
        for element in self.root.iter():
            element.tag = element.tag.rpartition("}")[2]
        if self.root.tag != "COLLADA":
            raise ShapeError("is XML, but not a COLLADA file")
        named = [element for element in self.root.iter() if "id" in element.attrib][::-1]
        self.ids = {element.attrib["id"]: element for element in named}
        # Exporters often give a node and its mesh one id, so a reference says which kind it means.
        self._of_kind = {(element.tag, element.attrib["id"]): element for element in named}

    def by_id(self, name: str, kind: str = "geometry") -> Element:
        """Return the element with the tag `kind` and the id `name`, or else any with that id."""
        for spelling in (name, unquote(name)):
            found = self._of_kind.get((kind, spelling), self.ids.get(spelling))
            if found is not None:
                return found
        raise ShapeError(f"is damaged: it refers to the {kind} {name!r}, which it lacks")

    def target(self, element: Element, attribute: str, kind: str = "geometry") -> Element:
        """Return the element with the tag `kind` that an `element`'s URL `attribute` refers to."""
        file, mark, name = element.get(attribute, "").partition("#")
        if file and mark:
            raise ShapeError(f"keeps a {kind} in the file {unquote(file)!r}: export it as one file")
        return self.by_id(name or file, kind)

    def input(self, parent: Element, semantic: str) -> Element:
        """Return the `<source>` of the first `<input>` with that `semantic` under a `parent`."""
        if (found := parent.find(f".//input[@semantic='{semantic}']")) is None:
            raise ShapeError(f"is damaged: one of its <{parent.tag}> elements has no {semantic}")
        return self.target(found, "source", "source")

    def floats(self, source: Element) -> np.ndarray:
        """Return the numbers of a `source`, with a row for each of its items."""
        accessor = source.find("technique_common/accessor")
        layout = {} if accessor is None else accessor.attrib
        array = source.find("float_array")
        if array is None and accessor is not None:
            array = self.target(accessor, "source", "float_array")
        values = read_numbers(array)[int(layout.get("offset", 0)) :]
        stride = int(layout.get("stride", 1))
        if len(values) < (count := int(layout.get("count", 0))):
            raise ShapeError(f"is damaged: an array has fewer than its {count:,} items")
        return values[: len(values) // stride * stride].reshape(-1, stride)

    def names(self, source: Element) -> list[str]:
        """Return the names or ids in a `source`."""
        return (source.findtext("Name_array") or source.findtext("IDREF_array") or "").split()


def read_numbers(element: Element | None, kind: type = float) -> np.ndarray:
    """Return the numbers in the text of an `element`. None gives an empty array."""
    text = "" if element is None else (element.text or "").strip()
    return np.fromstring(with_decimal_points(with_plain_nans(text)), kind, sep=" ")


def input_offsets(parent: Element) -> list[tuple[str | None, int]]:
    """Return the semantic of each `<input>` under `parent`, and its offset in an index list."""
    return [(tag.get("semantic"), int(tag.get("offset", 0))) for tag in parent.iter("input")]


def read_mesh(document: ColladaDocument, geometry: Element) -> Geometry:
    """Return the triangles of a `geometry` element. Lines and curves have none."""
    if geometry.find("brep") is not None:
        raise ShapeError("has CAD surfaces (B-rep), not polygons: export it as STEP")
    mesh = geometry.find("mesh")
    if mesh is None or not (primitives := [child for child in mesh if child.tag in _SURFACES]):
        return Geometry(np.empty((0, 3)), no_faces())
    source = document.input(mesh, "POSITION")
    positions = document.floats(source)[:, :3]
    vertices = np.pad(positions, [(0, 0), (0, 3 - positions.shape[1])])  # a drawing has no z
    faces = np.concatenate([no_faces(), *(f for p in primitives for f in _triangles(p, vertices))])
    check_counts(vertices=len(vertices), faces=len(faces))
    printed = source.findtext("float_array", "")[:10_000].encode()
    return Geometry(vertices, faces, stored_rounding(printed, vertices) if len(faces) else 0.0)


def _triangles(primitive: Element, vertices: Points) -> Iterator[Faces]:
    """Yield arrays of the triangles of one `primitive` element, such as a `<polylist>`."""
    offsets = input_offsets(primitive)
    if not primitive.findall(".//p"):
        return
    first, stride = dict(offsets)["VERTEX"], 1 + max(offset for _, offset in offsets)

    def corners(element: Element) -> np.ndarray:
        return read_numbers(element, int)[first::stride]

    lists = list(map(corners, primitive.iterfind("p")))
    joined = np.concatenate([np.empty(0, int), *lists])
    if primitive.tag == "triangles":
        groups = [joined.reshape(-1, 3)]
    elif primitive.tag == "trifans":
        groups = list(map(polygons.fan_triangles, lists))
    elif primitive.tag == "tristrips":
        groups = list(map(polygons.strip_triangles, lists))
        for faces in groups:
            faces[1::2] = faces[1::2, ::-1]
    else:
        declared = read_numbers(primitive.find("vcount"), int)
        sizes = declared if primitive.tag == "polylist" else np.array([*map(len, lists)])
        if sizes.sum() > len(joined):
            raise ShapeError("is damaged: a list of polygons has fewer corners than it declares")
        groups = polygons.group_by_corner_count(joined, sizes.cumsum() - sizes, sizes)
    yield polygons.triangulate(vertices, groups)
    for polygon in primitive.iterfind("ph"):
        yield polygons.triangulate_with_holes(vertices, list(map(corners, polygon)))
