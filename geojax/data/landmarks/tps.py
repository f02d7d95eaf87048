"""The TPS format of Rohlf's programs and of geomorph, which may hold many specimens."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from geojax._base.errors import DataError
from geojax.data.landmarks.records import Landmarks, coordinate_cells, parse_coordinates

# A line such as `LM3=51` or `ID=skull 4`.
_KEYWORD = re.compile(r"([A-Za-z]\w*)\s*=\s*(.*)")
# The keywords that give the number of the lines of coordinates that follow them.
_COUNTS = ("LM", "LM3", "POINTS")

# The lines of one specimen, each with its number in the file.
_Lines = list[tuple[int, str]]


def parse_tps(text: str) -> list[Landmarks]:
    """Parse each specimen of a TPS file. The points of its curves follow its landmarks."""
    specimens: list[_Lines] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if re.match(r"(?i)LM3?\s*=", line):
            specimens.append([])
        if line and not specimens:
            raise DataError(f"line {number} comes before any line LM3=")
        if line:
            specimens[-1].append((number, line))
    return list(map(_parse_specimen, specimens or [[]]))


def _parse_specimen(lines: _Lines) -> Landmarks:
    """Parse the `lines` of one specimen, and check that it has as many points as it announces."""
    rows, announced, scale, fields = [], 0, 1.0, {}
    for number, line in lines:
        if not (keyword := _KEYWORD.fullmatch(line)):
            rows.append(parse_coordinates(line.split(), number))
            continue
        key = keyword[1].upper()
        fields[key] = keyword[2]
        try:
            announced += int(keyword[2]) if key in _COUNTS else 0
            scale = float(keyword[2].replace(",", ".")) if key == "SCALE" else scale
        except ValueError:
            raise DataError(f"line {number} gives no number for {key}") from None
    if len(rows) != announced:
        raise DataError(f"line {lines[0][0]} announces {announced} points, but {len(rows)} follow")
    if not 0 < scale < float("inf"):
        raise DataError(f"the specimen at line {lines[0][0]} has the SCALE {scale:g}")
    # tpsDig numbers the specimens itself, and then only the image has the specimen's name.
    name, image = fields.get("ID", ""), PureWindowsPath(fields.get("IMAGE", "")).stem
    name = image if image and (not name or name.isdecimal()) else name
    return replace(Landmarks.of(rows), scale=scale, name=name)


def tps_text(specimens: Sequence[Landmarks]) -> str:
    """Return the TPS text of some `specimens`, each with its name as its ID."""
    lines = []
    for specimen in specimens:
        lines.append(f"LM3={len(specimen.points)}")
        lines += (" ".join(coordinate_cells(point)) for point in specimen.points)
        lines.append(f"ID={' '.join(specimen.name.split())}")
    return "\n".join(lines) + "\n"
