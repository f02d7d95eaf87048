"""Unpacking glTF's meshopt compression, by the bitstream that KHR_meshopt_compression specifies.

The reference library has no wheels for Python, so using it would need a compiler to install.
Each kernel gives the place at which it stopped reading, which shows whether the data was whole.
"""

import numpy as np
from jaxtyping import Int, UInt8

from geojax._base.compiled import kernel
from geojax._base.errors import ShapeError

Bytes = UInt8[np.ndarray, " _bytes"]
Table = UInt8[np.ndarray, "_count _stride"]

_DAMAGED_MESSAGE = "has meshopt data that is damaged"
_PADDING = 64  # more than a kernel reads between two checks of its place
_LOOKUP_BYTES = 16  # the table of codes that ends a stream of triangles
_SEQUENCE_TAIL = 4  # the bytes of padding that end a stream of indices
_ZEROS, _LITERAL, _VERSION_0 = 2, 3, 4  # control modes: rows of `_BITS`
# The bits of each delta in a group of 16, by the control mode and the group's own mode.
_BITS = np.array([[0, 1, 2, 4], [1, 2, 4, 8], [0, 0, 0, 0], [8, 8, 8, 8], [0, 2, 4, 8]])


def decode(packed: memoryview, count: int, stride: int, mode: str, filter: str | None) -> bytes:
    """Decompress a buffer view.

    Args:
        packed: The compressed bytes.
        count: The number of elements.
        stride: The size of an element, in bytes.
        mode: `ATTRIBUTES`, `TRIANGLES` or `INDICES`.
        filter: The name of the filter that was applied to attributes, if any.

    Returns:
        `count * stride` bytes.

    Raises:
        ShapeError: The data is damaged.
    """
    data, size = np.frombuffer(bytes(packed) + bytes(_PADDING), np.uint8), len(packed)
    if mode == "ATTRIBUTES" and data[0] in (0xA0, 0xA1) and stride in range(4, 257, 4):
        return _unfiltered(_decode_attributes(data, size, count, stride), filter).tobytes()
    if stride not in (2, 4) or count > 3 * size:
        raise ShapeError(_DAMAGED_MESSAGE)
    indices = np.empty(count, np.int64)
    if mode == "TRIANGLES" and data[0] == 0xE1 and count % 3 == 0 and size > _LOOKUP_BYTES:
        whole = _decode_triangles(data, size - _LOOKUP_BYTES, indices) == size - _LOOKUP_BYTES
    elif mode == "INDICES" and data[0] == 0xD1:
        whole = _decode_indices(data, size - _SEQUENCE_TAIL, indices) == size - _SEQUENCE_TAIL
    else:
        whole = False
    if not whole:
        raise ShapeError(_DAMAGED_MESSAGE)
    return indices.astype(f"<u{stride}").tobytes()


def _decode_attributes(data: Bytes, size: int, count: int, stride: int) -> Table:
    version = int(data[0]) & 1
    tail = stride + version * stride // 4
    end = size - max(tail, 24 if version else 32)
    deltas = np.zeros((count, stride), np.uint8)
    if end < 1 or _decode_deltas(data, end, version, deltas) != end:
        raise ShapeError(_DAMAGED_MESSAGE)
    baseline, modes = np.split(data[size - tail : size], [stride])
    for channel in range(stride // 4):
        columns, mode = slice(4 * channel, 4 * channel + 4), int(modes[channel]) if version else 0
        kind = ("u1", "<u2", "<u4")[mode & 3]
        steps, first = deltas[:, columns].copy().view(kind), baseline[columns].copy().view(kind)
        if mode & 3 == 2:
            rotation = mode >> 4
            values = (
                np.bitwise_xor.accumulate(steps >> rotation | steps << (32 - rotation) % 32) ^ first
            )
        else:
            values = np.cumsum(steps >> 1 ^ -(steps & 1), axis=0, dtype=kind) + first
        deltas[:, columns] = values.view(np.uint8)
    return deltas


def _unfiltered(table: Table, filter: str | None) -> np.ndarray:
    """Undo a filter. Those for normals and colours are refused, since no shape needs them."""
    if filter == "EXPONENTIAL":
        words = table.view("<i4")
        return np.ldexp(words << 8 >> 8, words >> 24).astype("<f4")
    if filter == "QUATERNION":
        shorts = table.view("<i2")
        three = shorts[:, :3] / (shorts[:, 3:] | 3) / np.sqrt(2)
        largest = np.sqrt((1 - (three**2).sum(axis=1)).clip(min=0))
        places = (np.arange(4) - (shorts[:, 3:] & 3)) % 4
        ordered = np.take_along_axis(np.column_stack([largest, three]), places, axis=1)
        return np.round(32767 * ordered).astype("<i2")
    if filter not in (None, "NONE"):
        raise ShapeError(f"has geometry under meshopt's filter {filter}, which is not for that")
    return table


@kernel
def _decode_deltas(data: Bytes, end: int, version: int, deltas: Table) -> int:
    """Fill `deltas`. A block stores byte 0 of all its elements, then byte 1, in groups of 16."""
    count, stride = deltas.shape
    block, at = min(8192 // stride & ~15, 256), 1
    for first in range(0, count, block):
        size, controls = min(block, count - first), at
        at += version * stride // 4
        for byte in range(stride):
            if at > end:
                return -1
            control = _two_bits(data, controls, byte) if version else _VERSION_0
            column = deltas[first : first + size, byte]
            if control == _LITERAL:
                if at + size > end:
                    return -1
                column[:] = data[at : at + size]
                at += size
            elif control != _ZEROS:
                groups, header = (size + 15) // 16, at
                at += (groups + 3) // 4
                for group in range(groups):
                    if at > end:
                        return -1
                    bits = _BITS[control, _two_bits(data, header, group)]
                    at = _decode_group(data, at, bits, column[16 * group : 16 * group + 16])
    return at


@kernel
def _two_bits(data: Bytes, start: int, place: int) -> int:
    return _byte(data, start + place // 4) >> 2 * (place % 4) & 3


@kernel
def _decode_group(data: Bytes, at: int, bits: int, deltas: Bytes) -> int:
    """Read 16 values of `bits` bits. All ones is an escape: the byte follows the group."""
    after, full = at + 2 * bits, (1 << bits) - 1
    for place in range(16 if bits else 0):
        offset = place * bits % 8
        shift = offset if bits == 1 else 8 - bits - offset
        value = _byte(data, at + place * bits // 8) >> shift & full
        if value == full and bits < 8:
            value, after = _byte(data, after), after + 1
        if place < len(deltas):
            deltas[place] = value
    return after


@kernel
def _decode_triangles(data: Bytes, end: int, indices: Int[np.ndarray, " count"]) -> int:
    """Fill `indices`. Codes refer to two ring buffers of the last 16 edges and vertices."""
    edges, vertices = np.zeros((16, 2), np.int64), np.zeros(16, np.int64)
    edge_count = vertex_count = fresh = last = 0
    at = 1 + len(indices) // 3
    for face in range(len(indices) // 3):
        if at > end:
            return -1
        corners = indices[3 * face : 3 * face + 3]
        high, low = divmod(_byte(data, 1 + face), 16)
        # For each corner: 0 is a fresh vertex, 15 an explicit one, and the rest a recent one.
        if high < 15:
            corners[:2] = edges[(edge_count - 1 - high) & 15]
            known, codes, newest = 2, (0, 0, low), vertex_count - 1
        else:
            both = _byte(data, end + low if low < 14 else at)
            at += low >= 14
            fresh = 0 if low >= 14 and both == 0 else fresh
            known, codes, newest = 0, (15 * (low == 15), both >> 4, both & 15), vertex_count
        recent = vertices.copy() if known == 0 else vertices
        for corner in range(known, 3):
            code = codes[corner]
            if code == 0:
                corners[corner], fresh = fresh, fresh + 1
            elif code == 15:
                number, at = _varint(data, at)
                corners[corner] = last = last + (number >> 1 ^ -(number & 1))
            elif known and code >= 13:
                corners[corner] = last = last + 2 * code - 27
            else:
                corners[corner] = recent[(newest - code) & 15]
                continue
            vertices[vertex_count & 15] = corners[corner]
            vertex_count += 1
        for side in range(known // 2, 3):
            edges[edge_count & 15, 0] = corners[(side + 1) % 3]
            edges[edge_count & 15, 1] = corners[side]
            edge_count += 1
    return at


@kernel
def _decode_indices(data: Bytes, end: int, indices: Int[np.ndarray, " count"]) -> int:
    """Fill `indices`. Each is a zigzag-coded step from one of two earlier ones."""
    last, at = np.zeros(2, np.int64), 1
    for place in range(len(indices)):
        if at > end:
            return -1
        number, at = _varint(data, at)
        last[number & 1] += number >> 2 ^ -(number >> 1 & 1)
        indices[place] = last[number & 1]
    return at


@kernel
def _varint(data: Bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 35, 7):
        byte, at = _byte(data, at), at + 1
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return number & 0xFFFFFFFF, at


@kernel
def _byte(data: Bytes, at: int) -> int:
    return data[at] + np.int64(0)  # signed, or Numba would make floats of differences
