"""3D Slicer's two formats for landmarks: markups JSON, and the older `.fcsv`."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from geojax._base.errors import DataError
from geojax.data.landmarks.records import Landmarks, Space, coordinate_cells, parse_coordinates

# Slicer recognises a markups file by this name. Nothing is fetched from it.
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/"
    "Schema/markups-schema-v1.0.3.json#"
)
# The columns of an `.fcsv` file, unless its header lists others.
_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
# The ways in which an `.fcsv` header names its coordinates. Old versions of Slicer wrote numbers.
_SPACES: dict[str, Space] = {"0": "RAS", "RAS": "RAS", "1": "LPS", "LPS": "LPS"}
# The millimetres in each unit that markups may have.
_UNITS = {"mm": 1.0, "um": 0.001}


class _ControlPoint(BaseModel):
    """The fields of one landmark in markups JSON that are read."""

    label: str | int = ""
    position: tuple[float, float, float] | Literal[""] | None = None
    positionStatus: Literal["defined", "undefined", "preview", "missing"] = "defined"


class _Markup(BaseModel):
    """The fields of one list of landmarks in markups JSON that are read."""

    coordinateSystem: Space = "LPS"
    coordinateUnits: str | list[str] = "mm"
    controlPoints: list[_ControlPoint] = []


class _MarkupsFile(BaseModel):
    """A whole file of markups JSON."""

    markups: list[_Markup]


def parse_markups(text: str) -> list[Landmarks]:
    """Parse markups JSON. The points of all its lists and curves are joined, in their order."""
    try:
        markups = _MarkupsFile.model_validate_json(text).markups
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{'.'.join(map(str, first['loc'][:5]))}: " for _ in first["loc"][:1])
        raise DataError(f"is not markups JSON of 3D Slicer ({where}{first['msg']})") from None
    frames = {(m.coordinateSystem, _unit_name(m)) for m in markups if m.controlPoints}
    if len(frames) > 1:
        raise DataError("has lists of points in different coordinate systems or units")
    points = [point for markup in markups for point in markup.controlPoints]
    rows = [p.position if p.position and p.positionStatus == "defined" else None for p in points]
    found = Landmarks.of([row or [np.nan] * 3 for row in rows], (str(p.label) for p in points))
    ((space, unit),) = frames
    if unit not in _UNITS:
        raise DataError(f"has the unit {unit!r}, and markups are in {' or '.join(_UNITS)}")
    return [replace(found, space=space, scale=_UNITS[unit])]


def _unit_name(markup: _Markup) -> str:
    """Return the name of a `markup`'s unit, which may be given alone or as the first of a code."""
    units = markup.coordinateUnits
    return units if isinstance(units, str) else "".join(units[:1])


def markups_text(landmarks: Landmarks, remarks: Sequence[str]) -> str:
    """Return the markups JSON of some `landmarks`, with the `remarks` as their descriptions."""
    points: list[dict[str, Any]] = []
    for row, (label, remark) in enumerate(zip(landmarks.labels, remarks, strict=True)):
        placed = {"position": landmarks.points[row].tolist(), "positionStatus": "defined"}
        where = {"positionStatus": "undefined"} if landmarks.is_missing[row] else placed
        points.append({"id": str(row + 1), "label": label, "description": remark, **where})
    markup = {"type": "Fiducial", "coordinateSystem": landmarks.space or "LPS"}
    document = {"@schema": _SCHEMA, "markups": [{**markup, "controlPoints": points}]}
    return json.dumps(document, indent=2) + "\n"


def parse_fcsv(text: str) -> list[Landmarks]:
    """Parse an `.fcsv` file. Without a coordinate system it is in RAS, as the oldest ones are."""
    header = dict(re.findall(r'(?m)^"?#\s*(\w+)\s*=\s*(.*?)[\s,"]*$', text))
    if not (space := _SPACES.get(header.get("CoordinateSystem", "RAS").upper())):
        raise DataError(f"is in the coordinates {header['CoordinateSystem']}, not in LPS or RAS")
    columns = [name.strip(' "') for name in header.get("columns", _COLUMNS).split(",")]
    reader, rows, labels = csv.reader(io.StringIO(text, newline="")), [], []
    for cells in reader:
        if "".join(cells).strip() and not cells[0].lstrip().startswith("#"):
            named = dict(zip(columns, cells, strict=False))
            rows.append(parse_coordinates([named[n] for n in "xyz" if n in named], reader.line_num))
            labels.append(named.get("label", "").strip())
    return [replace(Landmarks.of(rows, labels), space=space)]


def fcsv_text(landmarks: Landmarks, remarks: Sequence[str]) -> str:
    """Return the `.fcsv` text of some `landmarks`, with the `remarks` as their descriptions."""
    text = io.StringIO()
    text.write("# Markups fiducial file version = 4.11\n")
    text.write(f"# CoordinateSystem = {landmarks.space or 'LPS'}\n# columns = {_COLUMNS}\n")
    rows = zip(landmarks.points, landmarks.labels, remarks, strict=True)
    csv.writer(text, lineterminator="\n").writerows(
        [number, *coordinate_cells(point), 0, 0, 0, 1, 1, 1, 0, label, remark, ""]
        for number, (point, label, remark) in enumerate(rows, 1)
    )
    return text.getvalue()
