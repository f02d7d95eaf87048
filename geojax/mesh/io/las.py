"""Reading LAS and LAZ through laspy, in the unit that their coordinate system declares."""

import io
from dataclasses import replace

import laspy
import numpy as np
import pyproj

from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.records import RawMesh

# GeoTIFF's keys, in which versions before 1.4 give the coordinate system.
_MODEL_TYPE, _HORIZONTAL_UNIT, _VERTICAL_SYSTEM, _VERTICAL_UNIT = 1024, 3076, 4096, 4099
_PROJECTED, _GEOGRAPHIC = 1, 2  # model types


def parse_las(content: bytes) -> RawMesh:
    """Parse the bytes of a LAS or LAZ file. It is in metres if it declares any unit."""
    with laspy.open(io.BytesIO(content)) as file:
        check_counts(vertices=(count := file.header.point_count))
        metres, steps = _metres_per_unit(file.header), file.header.scales
        try:
            points = file.read().xyz
        except (ValueError, RuntimeError) as error:
            raise ShapeError(f"ends early or is damaged: {count:,} points are declared") from error
    if len(points) < count:
        raise ShapeError(f"ends early: {count:,} points are declared, but {len(points):,} follow")
    factors = np.ones(3) if metres is None else metres
    rounding = float(np.linalg.norm(steps * factors)) / 2
    unit = None if metres is None else "m"
    return replace(make_raw_mesh(points * factors), unit=unit, rounding=rounding)  # type: ignore[arg-type]


def _metres_per_unit(header: laspy.LasHeader) -> np.ndarray | None:
    """Return the length of a unit of x, y and z, or None if the `header` declares none.

    Heights without a unit of their own are taken to have that of x and y.
    """
    records = (getattr(record, "geo_keys", ()) for record in header.vlrs)
    keys = {key.id: key.value_offset for own in records for key in own}
    try:
        system = header.parse_crs()
    except pyproj.exceptions.CRSError as error:
        if _HORIZONTAL_UNIT not in keys:
            raise ShapeError(
                "has a coordinate system that is not valid, so no known unit"
            ) from error
        system = None
    # A projection of the user's own has only the code of the datum that it starts from.
    if system is not None and system.is_geographic and keys.get(_MODEL_TYPE) == _PROJECTED:
        system = None
    if system.is_geographic if system is not None else keys.get(_MODEL_TYPE) == _GEOGRAPHIC:
        raise ShapeError("has x and y as longitude and latitude in degrees: project it first")
    axes = [axis.unit_conversion_factor for axis in system.axis_info] if system else []
    units = pyproj.get_units_map("EPSG", "linear").values()
    by_code = {int(unit.code): unit.conv_factor for unit in units}
    across = by_code.get(keys.get(_HORIZONTAL_UNIT, 0)) or next(iter(axes), None)
    if across is None:
        return None
    up = by_code.get(keys.get(_VERTICAL_UNIT, 0)) or next(iter(axes[2:]), None)
    if up is None and (code := str(keys.get(_VERTICAL_SYSTEM))) in pyproj.get_codes(
        "EPSG", "VERTICAL_CRS"
    ):
        up = pyproj.CRS.from_epsg(code).axis_info[0].unit_conversion_factor
    return np.array([across, across, up or across])
