"""Reading LAS and LAZ through laspy, in the unit that their coordinate system declares."""

import io
from dataclasses import replace
from typing import Any

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.optional import require
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.records import RawMesh

# The GeoTIFF keys in which LAS versions before 1.4 give the coordinate system.
_MODEL_TYPE = 1024  # whether coordinates are projected or geographic
_HORIZONTAL_UNIT = 3076  # the EPSG code of the unit of x and y
_VERTICAL_SYSTEM = 4096  # the EPSG code of the system of heights
_VERTICAL_UNIT = 4099  # the EPSG code of the unit of z
_PROJECTED = 1  # the model type of x and y as lengths
_GEOGRAPHIC = 2  # the model type of longitude and latitude


def parse_las(content: bytes) -> RawMesh:
    """Parse the bytes of a LAS or LAZ file. It is in metres if it declares any unit."""
    with require("laspy").open(io.BytesIO(content)) as file:
        check_counts(vertices=(count := file.header.point_count))
        if file.header.are_points_compressed:
            require("lazrs")
        metres, steps = _metres_per_unit(file.header), file.header.scales
        try:
            points = file.read().xyz
        except (ValueError, RuntimeError) as error:
            raise ShapeError(f"ends early or is damaged: {count:,} points are declared") from error
    if len(points) < count:
        raise ShapeError(f"ends early: {count:,} points are declared, but {len(points):,} follow")
    factors = np.ones(3) if metres is None else metres
    rounding = float(np.linalg.norm(steps * factors)) / 2
    raw = make_raw_mesh(points * factors, unit=None if metres is None else "m")
    return replace(raw, rounding=rounding)


def _metres_per_unit(header: Any) -> np.ndarray | None:
    """Return the factors that convert x, y and z to metres, or None if no unit is declared.

    Heights without a unit of their own are taken to have that of x and y.
    """
    pyproj = require("pyproj")
    records = (getattr(record, "geo_keys", ()) for record in header.vlrs)
    keys = {key.id: key.value_offset for record in records for key in record}
    try:
        system = header.parse_crs()
    except pyproj.exceptions.CRSError as error:
        if _HORIZONTAL_UNIT not in keys:
            cause = "has a coordinate system that is not valid, so no known unit"
            raise ShapeError(cause) from error
        system = None
    # A custom projection has no code of its own, so laspy reports its geographic base system.
    if system is not None and system.is_geographic and keys.get(_MODEL_TYPE) == _PROJECTED:
        system = None
    if system.is_geographic if system is not None else keys.get(_MODEL_TYPE) == _GEOGRAPHIC:
        raise ShapeError("has x and y as longitude and latitude in degrees: project it first")
    axes = [axis.unit_conversion_factor for axis in system.axis_info] if system else []
    units = pyproj.get_units_map("EPSG", "linear").values()
    by_code = {int(unit.code): unit.conv_factor for unit in units}
    horizontal = by_code.get(keys.get(_HORIZONTAL_UNIT, 0)) or next(iter(axes), None)
    if horizontal is None:
        return None
    vertical = by_code.get(keys.get(_VERTICAL_UNIT, 0)) or next(iter(axes[2:]), None)
    code = str(keys.get(_VERTICAL_SYSTEM))
    if vertical is None and code in pyproj.get_codes("EPSG", "VERTICAL_CRS"):
        vertical = pyproj.CRS.from_epsg(code).axis_info[0].unit_conversion_factor
    return np.array([horizontal, horizontal, vertical or horizontal])
