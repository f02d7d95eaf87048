"""Reading PCD, the Point Cloud Library's format: text, binary or compressed, of any version."""

import re
import struct

import lzf
import numpy as np

from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts, check_unpacked_size
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.io.text import content_lines, read_columns
from geojax.mesh.records import RawMesh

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
    # Early versions leave out what is usual.
    sizes, counts = (
        np.array(header.get(name, [usual] * len(fields)), int)
        for name, usual in (("SIZE", 4), ("COUNT", 1))
    )
    kinds, axes = header.get("TYPE", "F" * len(fields)), list(map(fields.index, "xyz"))
    declared = header.get("POINTS") or [*header["WIDTH"], *header["HEIGHT"]]
    check_counts(vertices=(count := int(np.prod(np.array(declared, float)))))
    early = ShapeError(f"ends early or is damaged: {count:,} points are declared")
    body = content[start.end() :]

    if start[1] == b"ascii":
        # Padding has no numbers in text.
        columns = (np.cumsum(widths := counts * (np.array(fields) != "_")) - widths)[axes]
        if len(rows := content_lines(body)) < count:
            raise early
        return make_raw_mesh(
            read_columns(rows[:count], range(max(columns) + 1), "point")[:, columns]
        )

    widths, is_packed = sizes * counts, start[1] == b"binary_compressed"
    if is_packed:
        packed, unpacked = struct.unpack_from("<II", body.ljust(8))
        check_unpacked_size(unpacked)
        body = (len(body) >= 8 + packed and lzf.decompress(body[8 : 8 + packed], unpacked)) or b""
        if len(body) < count * widths.sum():
            widths = widths * (np.array(fields) != "_")  # PCL leaves the padding out
    if len(body) < count * widths.sum():
        raise early
    # Compressed data has each field's values together, and plain data each point's.
    offsets = (np.cumsum(widths) - widths) * (count if is_packed else 1)
    strides = widths if is_packed else np.full(len(widths), widths.sum())
    coordinates = [
        np.ndarray(count, f"<{kinds[n].lower()}{sizes[n]}", body, offsets[n], (strides[n],))
        for n in axes
    ]
    return make_raw_mesh(np.column_stack(coordinates))
