"""Reading PLY, the Stanford polygon format, as text or binary in either byte order."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, UInt8

from geojax._base.compiled import kernel
from geojax._base.errors import ShapeError
from geojax._base.files import decode
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.polygons import make_raw_mesh, strip_triangles
from geojax.mesh.io.text import check_last_face, with_decimal_points, with_plain_nans
from geojax.mesh.records import RawMesh

Bytes = UInt8[np.ndarray, " _bytes"]

# A comment line of the header. Lines may end in a bare carriage return.
_COMMENT = re.compile(rb"(?<![^\r\n])\s*(comment|obj_info)[^\r\n]*", re.IGNORECASE)
# The number of bytes that may follow the data, which allows for a line ending.
_MAX_PADDING = 2
# The NumPy types of PLY's C-style type names. NumPy knows the other names, such as `int32`.
_C_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2",
    "int": "i4", "uint": "u4", "float": "f4", "double": "f8",
}  # fmt: skip


class _PlyProperty(NamedTuple):
    """A property that a PLY header declares.

    Attributes:
        name: Its name, such as `x`.
        value: The type of its values.
        length: The type in which a list stores its length, or None if the property is not a list.
    """

    name: str
    value: np.dtype
    length: np.dtype | None


class _PlyElement(NamedTuple):
    """An element that a PLY header declares, such as `vertex`, with its number of rows."""

    name: str
    rows: int
    properties: list[_PlyProperty]


class _PlyColumn(NamedTuple):
    """Where the values of one property lie in the body of a file.

    Attributes:
        element: The name of the element that has the property.
        declared: The property.
        starts: The byte offset of each row's value or list.
        lengths: The number of values in each row.
    """

    element: str
    declared: _PlyProperty
    starts: Int[np.ndarray, " rows"]
    lengths: Int[np.ndarray, " rows"]


def parse_ply(content: bytes) -> RawMesh:
    """Parse the bytes of a PLY file into a mesh, or a point cloud if it has no faces."""
    is_text, elements, data = _split_file(content)
    coordinates, groups, sizes = {}, list[np.ndarray](), None
    for element, (name, dtype, _), starts, lengths in _columns(data, elements, is_text):
        if element == "vertex" and name in ("x", "y", "z"):
            coordinates[name] = _read_values(data, starts, dtype)
        elif element in ("face", "tristrips") and name.startswith("vertex_ind") and len(starts):
            sizes = lengths if element == "face" and not groups else None
            for length in np.unique(lengths):
                firsts = starts[lengths == length, None]
                lists = _read_values(data, firsts + dtype.itemsize * np.arange(length), dtype)
                groups.append(_cut_strips(lists) if element == "tristrips" else lists)
    if len(coordinates) < 3:
        raise ShapeError("has no vertices with x, y and z")
    if not groups and any(element.name == "face" and element.rows for element in elements):
        raise ShapeError("has faces without vertex_indices")
    if any(group.shape[1] == 0 for group in groups):
        raise ShapeError("has faces without corners: it ends early, in zero bytes")
    raw = make_raw_mesh(np.column_stack([coordinates[axis] for axis in "xyz"]), groups, sizes=sizes)
    if is_text:
        check_last_face(content, raw)
    return raw


def read_properties(content: bytes) -> dict[tuple[str, str], np.ndarray]:
    """Return the values of each property that is no list, by the element's name and its own."""
    is_text, elements, data = _split_file(content)
    return {
        (element, declared.name): _read_values(data, starts, declared.value)
        for element, declared, starts, _ in _columns(data, elements, is_text)
        if declared.length is None
    }


def _split_file(content: bytes) -> tuple[bool, list[_PlyElement], Bytes]:
    """Return whether a file is text, the elements that it declares, and its body as binary."""
    end = re.search(rb"end_header[ \t]*(\r\n|\n|\r)", content)
    if not re.match(rb"(\xef\xbb\xbf)?\s*ply", content, re.IGNORECASE) or end is None:
        raise ShapeError("is not a PLY file, or ends early: it has no complete header")
    header = _COMMENT.sub(b"", content[: end.start()])
    is_text, elements = _parse_header(decode(header))
    declared = {element.name: element.rows for element in elements}
    check_counts(vertices=declared.get("vertex", 0), faces=declared.get("face", 0))
    body = content[end.end() :]
    data = _text_as_doubles(body, elements) if is_text else np.frombuffer(body, np.uint8)
    return is_text, elements, data


def _columns(data: Bytes, elements: list[_PlyElement], is_text: bool) -> Iterator[_PlyColumn]:
    """Yield the position of every property's values, and check that nothing else follows them."""
    position = 0
    for element in elements:
        starts, lengths, position = _locate_values(data, position, element, is_text)
        for column, declared in enumerate(element.properties):
            yield _PlyColumn(element.name, declared, starts[:, column], lengths[:, column])
    if len(data) - position > _MAX_PADDING and data[position:].any():
        raise ShapeError("holds more than its header declares")


def _parse_header(header: str) -> tuple[bool, list[_PlyElement]]:
    """Return whether the body is text, and the elements that the `header` declares."""
    header = header.lower()
    is_text = "binary" not in header

    def dtype(name: str) -> np.dtype:
        if is_text:
            return np.dtype("<f8")
        return np.dtype(_C_TYPES.get(name, name)).newbyteorder(">" if "big_" in header else "<")

    elements: list[_PlyElement] = []
    for line in header.splitlines():
        match line.split():
            case ["element", name, rows] if rows.isdigit():
                elements.append(_PlyElement(name, int(rows), []))
            case ["property", "list", length, value, name] if elements:
                elements[-1].properties.append(_PlyProperty(name, dtype(value), dtype(length)))
            case ["property", value, name] if elements:
                elements[-1].properties.append(_PlyProperty(name, dtype(value), None))
            case ["element" | "property", *_]:
                raise ShapeError(f"the header line {line[:60]!r} is not valid PLY")
    return is_text, [element for element in elements if element.properties]


def _text_as_doubles(body: bytes, elements: list[_PlyElement]) -> Bytes:
    """Convert a text `body` to binary doubles, so that one reader serves text and binary files."""
    text = with_decimal_points(with_plain_nans(body.rstrip(b"\0\x1a").decode("latin-1")))
    try:
        data = np.fromstring(text, "<f8", sep=" ").view(np.uint8)
        if not _matches_header(data, elements):
            data = np.fromstring(_trim_rows(text, elements), "<f8", sep=" ").view(np.uint8)
    except ValueError:
        raise ShapeError("holds text that is not numbers with decimal points") from None
    return data


def _matches_header(data: Bytes, elements: list[_PlyElement]) -> bool:
    """Return whether a text body, converted to doubles, holds exactly the declared `elements`."""
    position = 0
    with suppress(ShapeError):
        for element in elements:
            position = _locate_values(data, position, element, is_text=True)[2]
        return position == len(data)
    return False


def _trim_rows(text: str, elements: list[_PlyElement]) -> str:
    """Remove from each row of a text body the values beyond those that the header declares.

    That needs one line for each row. Otherwise the `text` is returned unchanged.
    """
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) != sum(element.rows for element in elements):
        return text
    rows, remaining = [], iter(lines)
    for element in elements:
        for words in map(str.split, islice(remaining, element.rows)):
            end = 0
            for column in element.properties:
                end += 1 + (int(words[end]) if column.length and end < len(words) else 0)
            if end > len(words):
                raise ShapeError(f"ends early, or has a {element.name} row that is too short")
            rows.append(" ".join(words[:end]))
    return " ".join(rows)


def _locate_values(
    data: Bytes, position: int, element: _PlyElement, is_text: bool
) -> tuple[Int[np.ndarray, "rows properties"], Int[np.ndarray, "rows properties"], int]:
    """Find the values of an `element` whose data begins at the byte `position`.

    Returns:
        The byte offset of each row's value or list for each property, the number of values there,
        and the offset at which the element ends.
    """
    value_sizes = np.array([p.value.itemsize for p in element.properties])
    length_sizes = np.array([p.length.itemsize if p.length else 0 for p in element.properties])
    shape = (element.rows, len(element.properties))
    end = position + element.rows * int(np.where(length_sizes, length_sizes, value_sizes).sum())
    if end <= len(data):
        starts, lengths = np.empty(shape, np.int64), np.ones(shape, np.int32)
        big_endian = any(p.length and p.length.byteorder == ">" for p in element.properties)
        frozen = np.frombuffer(data.data.toreadonly(), np.uint8)
        layout = value_sizes, length_sizes, is_text, big_endian
        end = _scan_rows(frozen, position, *layout, starts, lengths)
    if end > len(data):
        raise ShapeError(f"ends early, among its {element.rows:,} {element.name} rows")
    return starts, lengths, end


@kernel
def _scan_rows(
    data: Bytes,
    position: int,
    value_sizes: Int[np.ndarray, " properties"],
    length_sizes: Int[np.ndarray, " properties"],
    is_text: bool,
    big_endian: bool,
    starts: Int[np.ndarray, "rows properties"],
    lengths: Int[np.ndarray, "rows properties"],
) -> int:
    """Walk through an element's rows, filling in the `starts` and `lengths` of their properties.

    Return the offset at which the element ends. It lies past the end of `data` if that is cut
    short. `length_sizes` is 0 for a property that is not a list.
    """
    doubles = data[: len(data) // 8 * 8].view(np.float64)
    for row in range(len(starts)):
        for column in range(len(value_sizes)):
            size = length_sizes[column]
            length = 0.0 if size else 1.0
            if position + size > len(data):
                return len(data) + 1
            if size and is_text:
                length = doubles[position // 8]
            else:
                for byte in range(size):
                    offset = byte if big_endian else size - 1 - byte
                    length = 256 * length + data[position + offset]
            if not 0 <= length <= len(data):
                return len(data) + 1
            starts[row, column], lengths[row, column] = position + size, int(length)
            position += size + int(length) * value_sizes[column]
    return position


def _read_values(data: Bytes, starts: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return the values of type `dtype` at the byte offsets `starts`, which need not be aligned."""
    at_every_byte = np.ndarray(max(len(data) - dtype.itemsize + 1, 0), dtype, data, strides=(1,))
    return at_every_byte[starts]


def _cut_strips(strips: np.ndarray) -> np.ndarray:
    """Return the triangles of PLY triangle `strips`, in which the index -1 starts a new strip."""
    if strips.shape[1] < 3:
        return strips
    triangles = strip_triangles(strips)
    return triangles[(triangles != -1).all(axis=1)]
