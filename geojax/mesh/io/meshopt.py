"""Unpacking glTF's meshopt compression, by the bitstream that KHR_meshopt_compression specifies.

The reference library has no wheels for Python, so using it would need a compiler to install.
Each kernel returns the offset at which it stopped reading, or -1 if it ran past the end. The data
is intact only if that offset is exactly the expected end.
"""

import numpy as np
from jaxtyping import Int, UInt8

from geojax._base.compiled import kernel
from geojax._base.errors import ShapeError

Bytes = UInt8[np.ndarray, " _bytes"]
ByteRows = UInt8[np.ndarray, "_count _stride"]

_DAMAGED_MESSAGE = "has meshopt data that is damaged"
_PADDING = 64  # zero bytes that are appended: more than a kernel reads between bounds checks
_LOOKUP_BYTES = 16  # the table of codes that ends a stream of triangles
_SEQUENCE_TAIL = 4  # the bytes of padding that end a stream of indices
# Control modes say how one byte of all the elements in a block is stored. They index `_BITS`.
_ZEROS = 2  # all deltas are zero, and none is stored
_LITERAL = 3  # the deltas are stored as plain bytes
_VERSION_0 = 4  # stands for the one mode of version 0, which has no control bits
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
        return _undo_filter(_decode_attributes(data, size, count, stride), filter).tobytes()
    if stride not in (2, 4) or count > 3 * size:
        raise ShapeError(_DAMAGED_MESSAGE)
    indices = np.empty(count, np.int64)
    if mode == "TRIANGLES" and data[0] == 0xE1 and count % 3 == 0 and size > _LOOKUP_BYTES:
        is_intact = _decode_triangles(data, size - _LOOKUP_BYTES, indices) == size - _LOOKUP_BYTES
    elif mode == "INDICES" and data[0] == 0xD1:
        is_intact = _decode_indices(data, size - _SEQUENCE_TAIL, indices) == size - _SEQUENCE_TAIL
    else:
        is_intact = False
    if not is_intact:
        raise ShapeError(_DAMAGED_MESSAGE)
    return indices.astype(f"<u{stride}").tobytes()


def _decode_attributes(data: Bytes, size: int, count: int, stride: int) -> ByteRows:
    """Decode `count` vertex attributes of `stride` bytes from the first `size` bytes of `data`."""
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
            rotated = steps >> (mode >> 4) | steps << (32 - (mode >> 4)) % 32
            values = np.bitwise_xor.accumulate(rotated) ^ first
        else:
            values = np.cumsum(steps >> 1 ^ -(steps & 1), axis=0, dtype=kind) + first
        deltas[:, columns] = values.view(np.uint8)
    return deltas


def _undo_filter(table: ByteRows, filter: str | None) -> np.ndarray:
    """Convert decoded attributes back from the encoding of meshopt's `filter`.

    The filters for normals and colours are refused, since positions never use them.
    """
    if filter == "EXPONENTIAL":
        words = table.view("<i4")
        return np.ldexp(words << 8 >> 8, words >> 24).astype("<f4")
    if filter == "QUATERNION":
        shorts = table.view("<i2")
        three = shorts[:, :3] / (shorts[:, 3:] | 3) / np.sqrt(2)
        largest = np.sqrt((1 - (three**2).sum(axis=1)).clip(min=0))
        positions = (np.arange(4) - (shorts[:, 3:] & 3)) % 4
        ordered = np.take_along_axis(np.column_stack([largest, three]), positions, axis=1)
        return np.round(32767 * ordered).astype("<i2")
    if filter not in (None, "NONE"):
        raise ShapeError(f"has geometry under meshopt's filter {filter}, which is not for that")
    return table


@kernel
def _decode_deltas(data: Bytes, end: int, version: int, deltas: ByteRows) -> int:
    """Fill `deltas` with the stored byte differences between successive elements.

    Return the offset after them, or -1 if decoding runs past `end`, where the encoded data stops.

    A block stores byte 0 of all its elements, then byte 1, and so on, in groups of 16.
    """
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
def _two_bits(data: Bytes, start: int, index: int) -> int:
    """Return value `index` of the array of 2-bit values that begins at the offset `start`."""
    return _byte(data, start + index // 4) >> 2 * (index % 4) & 3


@kernel
def _decode_group(data: Bytes, at: int, bits: int, deltas: Bytes) -> int:
    """Read 16 values of `bits` bits each into `deltas`, and return the offset after them.

    A value of all ones is an escape: the real byte is stored after the group.
    """
    after, full = at + 2 * bits, (1 << bits) - 1
    for index in range(16 if bits else 0):
        offset = index * bits % 8
        shift = offset if bits == 1 else 8 - bits - offset
        value = _byte(data, at + index * bits // 8) >> shift & full
        if value == full and bits < 8:
            value, after = _byte(data, after), after + 1
        if index < len(deltas):
            deltas[index] = value
    return after


@kernel
def _decode_triangles(data: Bytes, end: int, indices: Int[np.ndarray, " count"]) -> int:
    """Decode a compressed triangle list into `indices`.

    Return the offset after it, or -1 if decoding runs past `end`, where the encoded data stops and
    a table of codes begins. The codes refer to two ring buffers, of the last 16 edges and the last
    16 vertices.
    """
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
                number, at = _read_varint(data, at)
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
    """Decode a compressed index sequence into `indices`.

    Return the offset after it, or -1 if decoding runs past `end`, where the encoded data stops.
    Each index is a zigzag-coded difference from one of two earlier indices.
    """
    last, at = np.zeros(2, np.int64), 1
    for index in range(len(indices)):
        if at > end:
            return -1
        number, at = _read_varint(data, at)
        last[number & 1] += number >> 2 ^ -(number >> 1 & 1)
        indices[index] = last[number & 1]
    return at


@kernel
def _read_varint(data: Bytes, at: int) -> tuple[int, int]:
    """Return the variable-length integer at the offset `at`, and the offset after it."""
    number = 0
    for shift in range(0, 35, 7):
        byte, at = _byte(data, at), at + 1
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return number & 0xFFFFFFFF, at


@kernel
def _byte(data: Bytes, at: int) -> int:
    """Return the byte at the offset `at` as a signed 64-bit integer."""
    return data[at] + np.int64(0)  # with unsigned bytes, Numba would compute in floats
