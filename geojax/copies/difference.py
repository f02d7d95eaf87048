"""Measuring what differs between two shapes, for `geojax diff`."""

from dataclasses import asdict, dataclass, field
from pathlib import PurePath
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from scipy.spatial.transform import Rotation

from geojax._base.errors import ShapeError, UsageError
from geojax.copies.prepared import PreparedShape
from geojax.copies.registration import Registration, match_shapes, register
from geojax.data.extraction.sources import read_source, source_of
from geojax.geometry.registration.regions import NEAR, Patch, SurfaceComparison, compare_surfaces
from geojax.geometry.registration.scans.comparing import ScanComparison
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.transforms import Similarity
from geojax.mesh.loading import Loading, Shape, errors_name_shape, file_of
from geojax.mesh.records import Transform, face_areas
from geojax.mesh.repair.clouds import MIN_POINTS
from geojax.mesh.solids import closed_volume
from geojax.mesh.units import unit_change

Relation = Literal["same", "scaled", "mirrored", "variant", "different"]
Triple = tuple[float, float, float]

# Two shapes are variants, and not different things, if this share of the area of either is near the
# other. Set by judgement.
_MIN_NEAR_SHARE = 0.5
# A smaller rotation, in radians, or shift, as a share of the radius, is reported as none. It is the
# error that a fit may have.
_MIN_MOTION = 1e-4


@dataclass(frozen=True)
class Region:
    """A place where the second shape differs from the first, in the first's coordinates.

    Attributes:
        change: Whether the second has material there that the first lacks, or the reverse.
        centre: The middle of its bounding box, in millimetres.
        extent: The sides of that box.
        area: The area of both surfaces that differs there, in mm².
        deviation: How far apart they lie there, at most.
    """

    change: Literal["added", "removed"]
    centre: Triple
    extent: Triple
    area: float
    deviation: float

    def __str__(self) -> str:
        digits = 2 - int(np.floor(np.log10(max(self.extent) or 1)))
        extent, centre = (
            mark.join(_format_length(round(length, digits)) for length in lengths)
            for mark, lengths in ((" × ", self.extent), (", ", self.centre))
        )
        return f"{self.change}: up to {self.deviation:.3g} mm, over {extent} mm at ({centre})"


@dataclass(frozen=True)
class ScanFit:
    """How a scan fits the other shape of a `diff`. Lengths are in millimetres.

    Attributes:
        which: 0 if the first shape is the scan, and 1 if the second is.
        noise: The standard deviation of its noise.
        least_change: The smallest depth at which a small change can be told from that noise.
        seen: The share of the other shape's area that it shows. The rest is not compared.
        ambiguous: Whether it fits as well at another place or in another pose.
        symmetric: Whether it does so only by a symmetry of the other shape. The figures then hold,
            but a change may lie at any of the places that look alike.
    """

    which: int
    noise: float
    least_change: float
    seen: float
    ambiguous: bool
    symmetric: bool


@dataclass(frozen=True, eq=False)
class Difference:
    """The result of `diff`.

    Lengths are in millimetres. In each pair of values, that of the first shape comes first.

    Attributes:
        paths: The two shapes.
        relation: `same`, `scaled` or `mirrored` if the surfaces are otherwise the same, however
            they are tessellated. If not, `variant`, or `different` if less than half of each
            surface lies near the other.
        transform: The 4 × 4 matrix that moves the second onto the first, for column vectors.
        scale: The second's size over the first's. It is 1 if they fit without scaling.
        mirrored: Whether the second was mirrored.
        angle: How far it was turned, in degrees. None if it was mirrored.
        shift: How far its centroid was moved.
        deviation: The largest distance between the surfaces, once they lie on each other.
        mean_deviation: The mean distance, over the area of both.
        volumes: What each encloses, in mm³, or None if it is not closed.
        areas: The area of each, in mm². A scan has no area and no volume here.
        regions: Where material was added and removed, the largest change first.
        scan: If one shape is a scan of the other: its noise, and how far it can be trusted.
        notes: What a reader of the result should know.
        comparison: The two surfaces, from which the page is drawn.
    """

    paths: tuple[str, str]
    relation: Relation
    transform: Transform
    scale: float
    mirrored: bool
    angle: float | None
    shift: float
    deviation: float
    mean_deviation: float
    volumes: tuple[float | None, float | None]
    areas: tuple[float | None, float | None]
    regions: tuple[Region, ...]
    scan: ScanFit | None
    notes: tuple[str, ...]
    comparison: SurfaceComparison | ScanComparison = field(repr=False)

    @property
    def volume_change(self) -> float | None:
        """The second's volume less the first's, or None unless both are closed."""
        first, second = self.volumes
        return None if first is None or second is None else second - first

    @property
    def area_change(self) -> float | None:
        """The second's area less the first's, or None if one is a scan."""
        first, second = self.areas
        return None if first is None or second is None else second - first

    def summary(self) -> dict[str, str]:
        """Return the figures as text, under the names that the command and the page show."""
        unit = f" ({change})" if (change := unit_change(self.scale)) else ""
        steps = ["mirrored"] if self.mirrored else []
        steps += [f"scaled × {self.scale:.5g}{unit}"] if self.scale != 1 else []
        steps += [f"turned {self.angle:.4g}°"] if self.angle else []
        steps += [f"moved {_format_length(self.shift)} mm"] if self.shift else []
        shared = {
            "Relation": self.relation,
            "Transform": ", ".join(steps) or "none",
            "Largest deviation": f"{_format_length(self.deviation)} mm",
            "Mean deviation": f"{round(self.mean_deviation, 6):.2g} mm",
        }
        if (scan := self.scan) is None:
            volume, area = _format_change(*self.volumes, "mm³"), _format_change(*self.areas, "mm²")
            return shared | {"Volume": volume, "Area": area}
        own, other = "AB"[scan.which], "BA"[scan.which]
        fit = "ambiguous" if scan.ambiguous else "unique"
        is_unchanged = self.relation == "variant" and not self.regions
        return shared | {
            "Relation": "no change where it was scanned" if is_unchanged else self.relation,
            "Fit": fit + f", but only by the symmetry of {other}" * scan.symmetric,
            f"Noise of {own}": f"{scan.noise:.2g} mm; changes show from {scan.least_change:.2g} mm",
            "Not seen": f"{100 * (1 - scan.seen):.0f} % of {other}",
        }

    def as_json(self) -> dict[str, Any]:
        """Return the document that `geojax diff --json` prints."""
        plain = {name: value for name, value in vars(self).items() if name != "comparison"}
        return plain | {
            "transform": self.transform.tolist(),
            "unit_change": unit_change(self.scale),
            "volume_change": self.volume_change,
            "area_change": self.area_change,
            "scan": self.scan and asdict(self.scan),
            "regions": [asdict(region) for region in self.regions],
        }


def find_difference(
    shapes: tuple[Shape, Shape], loading: Loading, min_change: float | None
) -> Difference:
    """Align two `shapes`, and measure what differs; see `geojax.diff`."""
    if min_change is not None and not 0 <= min_change < np.inf:
        raise UsageError(f"--ignore-below is a length in millimetres, not {min_change}")
    paths = tuple(str(s) if file_of(s) else f"shape {index}" for index, s in enumerate(shapes))
    first, second = (_prepare(shape, loading) for shape in shapes)
    # A cloud is no copy of a mesh, whatever it holds, and need not be triangulated to tell that.
    verdict = match_shapes(first, second, 1.0) if first.is_cloud == second.is_cloud else None
    aligned = register(first, second, verdict, min_change)
    if aligned.scan:
        found = _measure_scan(first, second, aligned)
    else:
        found = _measure_surfaces(first.surface, second.surface, aligned, min_change)

    transform, scale = aligned.transform, aligned.scale
    angle = None
    if not transform.mirrors:
        radians = Rotation.from_matrix(transform.linear * scale).magnitude()
        angle = float(np.degrees(radians)) if radians > _MIN_MOTION else 0.0
    centre = second.mesh[0].mean(axis=0) if second.is_cloud else second.surface.centre
    shift = float(np.linalg.norm(transform(centre[None]) - centre))
    is_alike = verdict or found.near_share >= _MIN_NEAR_SHARE
    relation: Relation = "variant" if is_alike else "different"
    if verdict and verdict.same:
        relation = "mirrored" if transform.mirrors else "same" if scale == 1 else "scaled"
    notes = loading.size_notes(str(file_of(shape) or PurePath()) for shape in shapes)
    if first.raw.has_cutters or second.raw.has_cutters:
        notes += ("a slicer's cutters are not subtracted, so what they remove is not compared",)
    if found.scan and found.scan.ambiguous and not found.scan.symmetric:
        notes += ("the fit is ambiguous: the scan fits as well elsewhere, so scan more of it",)
    return Difference(
        (paths[0], paths[1]),
        relation,
        np.vstack([np.column_stack([transform.linear.T, transform.shift]), [0, 0, 0, 1]]),
        scale,
        transform.mirrors,
        angle,
        shift * (shift > _MIN_MOTION * found.radius),
        aligned.deviation,
        found.comparison.mean * found.radius,
        found.volumes,
        found.areas,
        found.regions,
        found.scan,
        notes,
        found.comparison,
    )


class _Measurements(NamedTuple):
    """The fields of a `Difference` that depend on whether one shape is a scan.

    `radius` is the unit of the `comparison`, in the first shape's millimetres. `near_share` is the
    larger share of either shape that lies near the other.
    """

    comparison: SurfaceComparison | ScanComparison
    radius: float
    near_share: float
    volumes: tuple[float | None, float | None]
    areas: tuple[float | None, float | None]
    regions: tuple[Region, ...]
    scan: ScanFit | None = None


def _prepare(shape: Shape, loading: Loading) -> PreparedShape:
    """Read and prepare a `shape`, and put its name in any error that this raises."""
    with errors_name_shape(shape):
        prepared = PreparedShape.of(read_source(source_of(shape))[1], loading)
        points = prepared.mesh[0]  # welding refuses a mesh without area
        if prepared.is_cloud and len(np.unique(points, axis=0)) < MIN_POINTS:
            raise ShapeError(f"has no faces, and fewer than {MIN_POINTS} points")
    return prepared


def _measure_surfaces(
    fixed: Surface, moved: Surface, aligned: Registration, min_change: float | None
) -> _Measurements:
    """Measure what differs between two aligned surfaces, neither of which is a scan."""
    same = bool(aligned.verdict and aligned.verdict.same)
    fit, largest = cast(Similarity, aligned.fit), aligned.deviation / fixed.radius
    min_change = min_change and min_change / fixed.radius
    found = compare_surfaces(fixed, moved, fit, largest, same=same, min_change=min_change)
    shares = (
        np.average(side.distances < NEAR, weights=face_areas(side.vertices, side.faces))
        for side in found.sides
    )
    regions = (_region(patch, fixed.to_original, fixed.radius) for patch in found.patches)
    volumes, areas = (_volume(fixed), _volume(moved)), (fixed.area, moved.area)
    return _Measurements(found, fixed.radius, float(max(shares)), volumes, areas, tuple(regions))


def _measure_scan(
    first: PreparedShape, second: PreparedShape, aligned: Registration
) -> _Measurements:
    """Express the comparison of a scan with the other shape in the first shape's millimetres."""
    found, is_first = cast(ScanComparison, aligned.scan), aligned.scan_is_first
    reference = (second if is_first else first).surface
    to_first = found.fit.inverse() if is_first else reference.to_original
    radius = 1 / found.fit.factor if is_first else reference.radius
    # What only the scan has was removed, if the scan is the earlier shape.
    patches = (patch._replace(is_added=patch.is_added != is_first) for patch in found.patches)
    regions = tuple(_region(patch, to_first, radius) for patch in patches)
    sizes = _volume(reference), reference.area
    volumes, areas = ((None, size) if is_first else (size, None) for size in sizes)
    noise, limit = found.noise * radius, found.limit * radius
    ambiguous, symmetric = found.uniqueness != "unique", found.uniqueness == "symmetric"
    scan = ScanFit(int(not is_first), noise, limit, found.seen_share, ambiguous, symmetric)
    return _Measurements(found, radius, found.near_share, volumes, areas, regions, scan)


def _region(patch: Patch, to_first: Similarity, radius: float) -> Region:
    """Convert a `patch` from normalised coordinates to a `Region` in the first shape's millimetres.

    `to_first` maps its points, and `radius` scales its area and its deviation.
    """
    points = to_first(patch.points)
    low, high = points.min(axis=0), points.max(axis=0)
    centre, extent = (tuple(vector.tolist()) for vector in ((low + high) / 2, high - low))
    sizes = patch.area * radius**2, patch.deviation * radius
    return Region("added" if patch.is_added else "removed", centre, extent, *sizes)


def _volume(surface: Surface) -> float | None:
    """Return the volume that a `surface` encloses in its original units, or None if it is open."""
    volume = closed_volume(surface.vertices, surface.faces)
    return None if volume is None else volume * surface.radius**3


def _format_length(value: float) -> str:
    """Format a number to four digits and at most four decimals, or as a whole one from 1,000."""
    return f"{round(value, 4) + 0.0:.4g}" if abs(value) < 1000 else f"{value:.0f}"


def _format_change(first: float | None, second: float | None, unit: str) -> str:
    """Describe in words how a volume or an area changed from `first` to `second`."""
    if first is None or second is None:
        return "not closed"
    if abs(second - first) < 1e-6 * first:
        return f"unchanged, {_format_length(first)} {unit}"
    change = f"{'+' * (second > first)}{_format_length(second - first)} {unit}"
    return f"{change} ({100 * (second / first - 1):+.3g} %) from {_format_length(first)}"
