"""Reading PCD, the Point Cloud Library's format: text, binary or compressed, of any version."""

import re
import struct

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.optional import require
from geojax.mesh.io.limits import check_counts, check_unpacked_size
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.io.text import content_lines, read_columns
from geojax.mesh.records import RawMesh

# The last line of the header, which gives the encoding of the data.
_DATA_LINE = re.compile(rb"^DATA[ \t]+(ascii|binary_compressed|binary)[ \t]*\r?\n", re.M)


def parse_pcd(content: bytes) -> RawMesh:
    """Parse the bytes of a PCD file into a point cloud."""
    if not (start := _DATA_LINE.search(content, 0, 2**16)):
        raise ShapeError("is not a PCD file, or ends early: it has no DATA line")
    lines = map(str.split, content_lines(content[: start.start()]))
    header = {keyword: values for keyword, *values in lines}
    fields = header.get("FIELDS") or header["COLUMNS"]
    if not {"x", "y", "z"} <= set(fields):
        raise ShapeError(f"holds no positions: its fields are {' '.join(fields)}")
    # Early versions may omit these lines, and each field is then one float32.
    sizes = np.array(header.get("SIZE", [4] * len(fields)), int)
    counts = np.array(header.get("COUNT", [1] * len(fields)), int)
    kinds, axes = header.get("TYPE", "F" * len(fields)), list(map(fields.index, "xyz"))
    declared = header.get("POINTS") or [*header["WIDTH"], *header["HEIGHT"]]
    check_counts(vertices=(count := int(np.prod(np.array(declared, float)))))
    truncated = ShapeError(f"ends early or is damaged: {count:,} points are declared")
    body = content[start.end() :]

    if start[1] == b"ascii":
        # Padding fields, which are named `_`, have no column in a text file.
        columns = (np.cumsum(widths := counts * (np.array(fields) != "_")) - widths)[axes]
        if len(rows := content_lines(body)) < count:
            raise truncated
        table = read_columns(rows[:count], range(max(columns) + 1), "point")
        return make_raw_mesh(table[:, columns])

    widths, is_packed = sizes * counts, start[1] == b"binary_compressed"
    if is_packed:
        body = _decompress(body)
        if len(body) < count * widths.sum():
            widths = widths * (np.array(fields) != "_")  # PCL leaves the padding out
    if len(body) < count * widths.sum():
        raise truncated
    # Compressed data has each field's values together, and plain data each point's.
    offsets = (np.cumsum(widths) - widths) * (count if is_packed else 1)
    strides = widths if is_packed else np.full(len(widths), widths.sum())
    coordinates = [
        np.ndarray(count, f"<{kinds[n].lower()}{sizes[n]}", body, offsets[n], (strides[n],))
        for n in axes
    ]
    return make_raw_mesh(np.column_stack(coordinates))


def _decompress(body: bytes) -> bytes:
    """Return the data in an LZF-compressed `body`, or no bytes if it is cut short."""
    packed, unpacked = struct.unpack_from("<II", body.ljust(8))
    check_unpacked_size(unpacked)
    lzf = require("lzf")
    return (len(body) >= 8 + packed and lzf.decompress(body[8 : 8 + packed], unpacked)) or b""
