"""A COLLADA document: its references, its arrays of numbers, and its meshes."""

from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.files import decode
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.polygons import by_corner_count, triangulate, triangulate_with_holes
from geojax.mesh.io.precision import stored_rounding
from geojax.mesh.io.scenes import Geometry
from geojax.mesh.io.text import with_decimal_points, with_plain_nans
from geojax.mesh.records import Faces, Points, no_faces

_SURFACES = ("triangles", "polylist", "polygons", "tristrips", "trifans")


class Document:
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
        """Return the element of that `kind` whose id is `name`, or else any with that id."""
        for spelling in (name, unquote(name)):
            found = self._of_kind.get((kind, spelling), self.ids.get(spelling))
            if found is not None:
                return found
        raise ShapeError(f"is damaged: it refers to the {kind} {name!r}, which it lacks")

    def target(self, element: Element, attribute: str, kind: str = "geometry") -> Element:
        """Return the element of some `kind` that an `element`'s `attribute` refers to."""
        file, mark, name = element.get(attribute, "").partition("#")
        if file and mark:
            raise ShapeError(f"keeps a {kind} in the file {unquote(file)!r}: export it as one file")
        return self.by_id(name or file, kind)

    def input(self, parent: Element, semantic: str) -> Element:
        """Return the source of the first input with that `semantic` under a `parent`."""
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
        values, stride = (
            numbers(array)[int(layout.get("offset", 0)) :],
            int(layout.get("stride", 1)),
        )
        if len(values) < (count := int(layout.get("count", 0))):
            raise ShapeError(f"is damaged: an array has fewer than its {count:,} items")
        return values[: len(values) // stride * stride].reshape(-1, stride)

    def names(self, source: Element) -> list[str]:
        """Return the names or ids in a `source`."""
        return (source.findtext("Name_array") or source.findtext("IDREF_array") or "").split()


def numbers(element: Element | None, kind: type = float) -> np.ndarray:
    """Return the numbers in the text of an `element`, which may be absent."""
    text = "" if element is None else (element.text or "").strip()
    return np.fromstring(with_decimal_points(with_plain_nans(text)), kind, sep=" ")


def read_mesh(document: Document, geometry: Element) -> Geometry:
    """Return the triangles of a `geometry` element. Lines and curves have none."""
    if geometry.find("brep") is not None:
        raise ShapeError("has CAD surfaces (B-rep), not polygons: export it as STEP")
    mesh = geometry.find("mesh")
    if mesh is None or not (primitives := [own for own in mesh if own.tag in _SURFACES]):
        return Geometry(np.empty((0, 3)), no_faces())
    source = document.input(mesh, "POSITION")
    positions = document.floats(source)[:, :3]
    vertices = np.pad(positions, [(0, 0), (0, 3 - positions.shape[1])])  # a drawing has no z
    faces = np.concatenate([no_faces(), *(f for p in primitives for f in _triangles(p, vertices))])
    check_counts(vertices=len(vertices), faces=len(faces))
    printed = source.findtext("float_array", "")[:10_000].encode()
    return Geometry(vertices, faces, stored_rounding(printed, vertices) if len(faces) else 0.0)


def _triangles(primitive: Element, vertices: Points) -> Iterator[Faces]:
    offsets = [(own.get("semantic"), int(own.get("offset", 0))) for own in primitive.iter("input")]
    if not primitive.findall(".//p"):
        return
    own, stride = dict(offsets)["VERTEX"], 1 + max(offset for _, offset in offsets)

    def corners(element: Element) -> np.ndarray:
        return numbers(element, int)[own::stride]

    lists = list(map(corners, primitive.iterfind("p")))
    joined = np.concatenate([np.empty(0, int), *lists])
    if primitive.tag == "triangles":
        yield triangulate(vertices, [joined.reshape(-1, 3)])
    elif primitive.tag in ("polylist", "polygons"):
        is_list = primitive.tag == "polylist"
        sizes = numbers(primitive.find("vcount"), int) if is_list else np.array([*map(len, lists)])
        if sizes.sum() > len(joined):
            raise ShapeError("is damaged: a list of polygons has fewer corners than it declares")
        yield triangulate(vertices, by_corner_count(joined, sizes.cumsum() - sizes, sizes))
        for polygon in primitive.iterfind("ph"):
            yield triangulate_with_holes(vertices, list(map(corners, polygon)))
    else:
        for run in lists:
            first = run[:-2] if primitive.tag == "tristrips" else run[:1].repeat(len(run[2:]))
            faces = np.column_stack([first, run[1:-1], run[2:]])
            if primitive.tag == "tristrips":
                faces[1::2] = faces[1::2, ::-1]
            yield triangulate(vertices, [faces])
