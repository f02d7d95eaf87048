"""Reading XYZ: point clouds as text, a point on each line."""

import re
from itertools import takewhile

import numpy as np

from geojax._base.errors import ShapeError
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.io.text import content_lines, has_numbers, read_columns
from geojax.mesh.records import RawMesh

# The number of lines that may come before the first point, such as a count or column names.
_MAX_HEADER_LINES = 3


def parse_xyz(content: bytes) -> RawMesh:
    """Parse the bytes of an XYZ file into a point cloud. A short header is allowed."""
    lines = [line.replace('"', "") for line in content_lines(content)]
    # Commas are decimal marks if spaces or semicolons separate the numbers, and else separators.
    decimal_commas = bool(lines) and re.match(r"([-+]?\d+(,[\deE+-]+)?[ \t;]+){2}", lines[-1])
    marks = str.maketrans(",;", ". ") if decimal_commas else str.maketrans(",;", "  ")
    lines = [line for line in (line.translate(marks).strip() for line in lines) if line]

    header = list(takewhile(lambda line: not has_numbers(line, range(3)), lines))
    if len(header) > _MAX_HEADER_LINES or not (body := lines[len(header) :]):
        raise ShapeError("is not an XYZ point cloud: its lines do not start with three numbers")
    if any(line.isdecimal() and len(body) < int(line) for line in header):
        raise ShapeError(f"ends early: it has {len(body):,} points, and declares more")
    first = _column_of_x(header, body)
    return make_raw_mesh(read_columns(body, range(first, first + 3), "point"))


def _column_of_x(header: list[str], body: list[str]) -> int:
    """Return the index of the column that holds x, which y and z follow.

    It is the column that the `header` names `x`. Without such a name it is the first column, or the
    second if the first one numbers the rows.
    """
    width = len(body[0].split())
    for line in header:
        names = re.findall(r"[^\s/]+", line.lower())
        if len(names) == width and "x" in names:
            return names.index("x")
    if width <= 3:
        return 0
    return int(np.all(np.diff(read_columns(body, range(1), "point")[:, 0]) == 1))
