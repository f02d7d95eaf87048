"""Point clouds as text: x, y and z first on each line."""

import re

from geojax.errors import ShapeError
from geojax.mesh.formats.text import content_lines, has_numbers, read_columns
from geojax.mesh.polygons import make_raw_mesh
from geojax.mesh.records import RawMesh

_POSITION = range(3)
_MAX_HEADER_LINES = 3


def parse_xyz(content: bytes) -> RawMesh:
    lines = content_lines(content)
    # Commas separate the numbers, unless something else already does: then they are decimal.
    decimal_commas = bool(lines) and re.match(r"([-+]?\d+(,[\deE+-]+)?[ \t;]+){2}", lines[-1])
    marks = str.maketrans(",;", ". ") if decimal_commas else str.maketrans(",;", "  ")
    lines = [line for line in (line.translate(marks).strip() for line in lines) if line]
    # A count or the names of the columns may come first.
    for start, line in enumerate(lines[: _MAX_HEADER_LINES + 1]):
        if has_numbers(line, _POSITION):
            if start and lines[0].isdigit() and len(lines) - start < int(lines[0]):
                raise ShapeError(f"ends early: {lines[0]} points are declared")
            return make_raw_mesh(read_columns(lines[start:], _POSITION, "point"))
    raise ShapeError("is not an XYZ point cloud: its lines do not start with three numbers")
