"""The container of a glTF 2.0 file: its JSON, its buffers, and the arrays in them."""

import base64
import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from jaxtyping import Float, Int

from geojax._base.errors import ShapeError
from geojax.mesh.io import meshopt
from geojax.mesh.io.archives import read_bytes
from geojax.mesh.io.limits import check_counts, check_unpacked_size

Tree = Mapping[str, Any]  # the file's JSON, or an object within it

# The two names of the extension for meshopt compression.
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")

_HEADER_BYTES = 12  # the size of a GLB file's header
_CHUNK_HEADER_BYTES = 8  # the size of the header of each of its chunks
# The NumPy type of each `componentType` of an accessor.
_COMPONENT_TYPES = {
    5120: "i1",
    5121: "u1",
    5122: "<i2",
    5123: "<u2",
    5124: "<i4",
    5125: "<u4",
    5126: "<f4",
}
# The number of components in each `type` of accessor.
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_WRONG_VERSION_MESSAGE = "is glTF {}, and only glTF 2.0 is read: convert it, or export it again"


def split_container(content: bytes) -> tuple[Tree, memoryview]:
    """Return the parsed JSON of a glTF or GLB file, and its binary chunk, which only GLB has."""
    text, binary = content, memoryview(b"")
    if content.startswith(b"glTF"):
        version, length, text_length = struct.unpack_from("<3I", content.ljust(16, b"\0"), 4)
        start = _HEADER_BYTES + _CHUNK_HEADER_BYTES
        if len(content) < max(length, start):
            raise ShapeError("ends early: it is shorter than its header declares")
        if version != 2:
            raise ShapeError(_WRONG_VERSION_MESSAGE.format(f"{version}.0"))
        text = content[start : start + text_length].rstrip(b"\0")
        binary = memoryview(content)[start + text_length + _CHUNK_HEADER_BYTES :]
    try:
        tree = dict(json.loads(text))
    except (ValueError, TypeError):
        raise ShapeError("is not a glTF file, or ends early: its JSON is not valid") from None
    # glTF 1.0 need not state its version, but it keeps its meshes in an object, not in a list.
    named = isinstance(tree.get("meshes"), dict)
    stated = str(tree.get("asset", {}).get("version", "1.0" if named else "2.0"))
    if not stated.startswith("2"):
        raise ShapeError(_WRONG_VERSION_MESSAGE.format(stated if "." in stated else f"{stated}.0"))
    return tree, binary


def read_buffers(path: Path, content: bytes) -> dict[str, bytes]:
    """Read the external buffer files that the glTF file at `path` names. Return them by URI."""
    try:
        declared = {
            buffer["uri"]: buffer["byteLength"]
            for buffer in split_container(content)[0].get("buffers", [])
            if not buffer.get("uri", "data:").startswith("data:")
            and not (extension(buffer, *MESHOPT) or {}).get("fallback")
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise ShapeError("is not valid glTF: its list of buffers is damaged") from error
    buffers: dict[str, bytes] = {}
    for name, size in declared.items():
        relative = Path(unquote(name))
        if relative.is_absolute() or ".." in relative.parts:
            raise ShapeError(f"its buffer {name!r} lies outside the file's folder")
        try:
            buffers[name] = read_bytes(path.parent / relative)
        except ShapeError as error:
            raise ShapeError(f"its buffer {name!r}: {error}") from error
        if len(buffers[name]) < size:
            raise ShapeError(f"its buffer {name!r} ends early")
        check_unpacked_size(sum(map(len, buffers.values())))
    return buffers


def extension(holder: Tree, *names: str) -> Tree | None:
    """Return the data of the first of the named extensions that a JSON object has, or None."""
    extensions = holder.get("extensions", {})
    return next((extensions[name] for name in names if name in extensions), None)


def item(tree: Tree, kind: str, index: int) -> Tree:
    """Return element `index` of the file's list `kind`, such as `nodes`, if it exists.

    Raises:
        ShapeError: The index is out of range.
    """
    if not 0 <= index < len(tree.get(kind, ())):
        raise ShapeError(f"refers to number {index} of its {kind}, which it lacks")
    return tree[kind][index]


def as_floats(values: np.ndarray, accessor: Tree) -> Float[np.ndarray, "rows width"]:
    """Convert an `accessor`'s stored `values` to floats.

    Normalised integers are scaled to the range 0 to 1, or −1 to 1 if they are signed.
    """
    if accessor.get("normalized") and values.dtype.kind in "iu":
        return np.maximum(values / np.iinfo(_COMPONENT_TYPES[accessor["componentType"]]).max, -1)
    return values.astype(float)


class Accessors:
    """A reader of a file's accessors, which are glTF's typed arrays.

    The arrays are views of the buffers, so several meshes can share one without a copy.

    Args:
        tree: The file's JSON.
        binary: The binary chunk of a GLB file, or nothing.
        files: The bytes of the external buffers, by URI.
    """

    def __init__(self, tree: Tree, binary: memoryview, files: Mapping[str, bytes]) -> None:
        self._tree, self._binary, self._files = tree, binary, files
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, memoryview] = {}
        self._sparse: dict[int, np.ndarray] = {}
        self._unpacked = 0

    def floats(
        self, index: int, rows: Int[np.ndarray, " _rows"] | slice = slice(None)
    ) -> Float[np.ndarray, "rows width"]:
        """Return these `rows` of accessor `index` as floats, with normalised integers scaled."""
        return as_floats(self.stored(index)[rows], item(self._tree, "accessors", index))

    def stored(self, index: int) -> np.ndarray:
        """Return the values of accessor `index` in their stored type, one element to a row."""
        accessor = item(self._tree, "accessors", index)
        check_counts(vertices=accessor["count"])
        shape = accessor["count"], _WIDTHS[accessor["type"]]
        dtype = np.dtype(_COMPONENT_TYPES[accessor["componentType"]])
        if "bufferView" in accessor:
            values = self._read_array(accessor, shape, dtype)
        else:
            values = np.broadcast_to(dtype.type(0), shape)
        if "sparse" not in accessor:
            return values
        if index not in self._sparse:
            self._count_unpacked(values.nbytes)
            self._sparse[index] = self._apply_sparse(values, accessor["sparse"])
        return self._sparse[index]

    def view(self, index: int) -> memoryview:
        """Return the bytes of buffer view `index`, decompressed if it uses meshopt."""
        if index not in self._views:
            view = item(self._tree, "bufferViews", index)
            if packed := extension(view, *MESHOPT):
                self._count_unpacked(packed["count"] * packed["byteStride"])
                layout = packed["count"], packed["byteStride"], packed["mode"], packed.get("filter")
                self._views[index] = memoryview(meshopt.decode(self._read_bytes(packed), *layout))
            else:
                self._views[index] = self._read_bytes(view)
        return self._views[index]

    def _apply_sparse(self, values: np.ndarray, sparse: Tree) -> np.ndarray:
        """Return a copy of `values` with the rows that a `sparse` accessor lists replaced."""
        count = sparse["count"]
        kind = np.dtype(_COMPONENT_TYPES[sparse["indices"]["componentType"]])
        values, rows = values.copy(), self._read_array(sparse["indices"], (count, 1), kind)[:, 0]
        values[rows] = self._read_array(sparse["values"], (count, values.shape[1]), values.dtype)
        return values

    def _read_array(self, reference: Tree, shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
        """Return an array that views the data at a `reference`'s buffer view and byte offset."""
        data, start = self.view(reference["bufferView"]), reference.get("byteOffset", 0)
        size = shape[1] * dtype.itemsize
        stride = self._tree["bufferViews"][reference["bufferView"]].get("byteStride") or size
        if min(start, stride) < 0 or start + stride * (shape[0] - 1) + size > len(data):
            raise ShapeError("has an accessor that reaches past the end of its data")
        return np.ndarray(shape, dtype, data, start, (stride, dtype.itemsize))

    def _read_bytes(self, reference: Tree) -> memoryview:
        """Return the range of a buffer that a `reference` gives by index, offset and length."""
        index, start = reference["buffer"], reference.get("byteOffset", 0)
        if index not in self._buffers:
            uri = item(self._tree, "buffers", index).get("uri")
            if uri is None:
                self._buffers[index] = self._binary
            elif uri.startswith("data:"):
                self._buffers[index] = memoryview(base64.b64decode(uri.partition(",")[2]))
            else:
                self._buffers[index] = memoryview(self._files[uri])
        if not 0 <= start <= start + reference["byteLength"] <= len(self._buffers[index]):
            raise ShapeError("ends early: a buffer is shorter than it declares")
        return self._buffers[index][start : start + reference["byteLength"]]

    def _count_unpacked(self, size: int) -> None:
        """Add `size` to the number of bytes unpacked so far, and check that against its limit."""
        self._unpacked += size
        check_unpacked_size(self._unpacked)
