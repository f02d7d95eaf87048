"""The result of matching two shapes."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from jaxtyping import Float, Int

from geojax._base.errors import UsageError
from geojax.correspondence.pairs.file_points import MatchedShape, map_sites
from geojax.correspondence.pairs.geodesic_error import GeodesicErrors
from geojax.geometry.correspondence.dense import DenseMap
from geojax.geometry.correspondence.sampled import SampledSurface
from geojax.geometry.vertex_values import Per
from geojax.mesh.file_faces import FileFaces

Verdict = Literal["corresponding", "ambiguous", "partial", "different"]
Which = Literal["first", "second"]


@dataclass(frozen=True, eq=False, repr=False)
class Correspondence:
    """The result of `match`: a dense map between two shapes, and how far it can be trusted.

    Vertices are numbered from 0, in the files' own order.

    Attributes:
        paths: The two shapes.
        point_map: The vertex of the second shape for each vertex of the first. It is −1 for a
            vertex that is not on the surface, as when no face uses it.
        reverse_map: The vertex of the first shape for each vertex of the second.
        confidence: From 0 to 1 for each vertex of the first shape. Under a half, do not rely on it.
        functional_map: The matrix C that takes the coefficients of a function in the second shape's
            `basis` to those of the same function, carried over, in the first shape's.
        verdict: `"corresponding"`; `"ambiguous"` if another map fits about as well; `"partial"` if
            one shape is cut off where the other goes on; or `"different"`.
        part: For a partial match, which shape is the part: `"first"` or `"second"`. It is None
            if each has a piece that the other lacks.
        mirrored: Whether the map takes one shape to the mirror image of the other.
        distortion: The mean change in geodesic distances, times 100, at unit area.
        error: The geodesic error, if the true map was given.
        notes: What a reader of the result should know.
    """

    paths: tuple[str, str]
    point_map: Int[np.ndarray, " _first"]
    reverse_map: Int[np.ndarray, " _second"]
    confidence: Float[np.ndarray, " _first"]
    functional_map: Float[np.ndarray, "_rows _columns"]
    verdict: Verdict
    part: Which | None
    mirrored: bool
    distortion: float
    error: GeodesicErrors | None
    notes: tuple[str, ...]
    # The two shapes, their resampled surfaces, the map between those, and its confidence there.
    shapes: tuple[MatchedShape, MatchedShape] = field(kw_only=True)
    surfaces: tuple[SampledSurface, SampledSurface] = field(kw_only=True)
    surface_map: DenseMap = field(kw_only=True)
    surface_confidence: Float[np.ndarray, " _resampled"] = field(kw_only=True)

    def __repr__(self) -> str:
        return f"<match of {self.paths[0]} with {self.paths[1]}: {self.verdict}>"

    @property
    def confident_share(self) -> float:
        """The share of the first shape's area on which the confidence is over a half."""
        return float(self.surfaces[0].mesh.vertex_areas @ (self.surface_confidence > 0.5))

    @property
    def sentence(self) -> str:
        """The verdict in plain words."""
        part, whole = self.paths[::-1] if self.part == "second" else self.paths
        part, whole = (part, whole) if self.part else ("Each shape", "the other")
        text = {
            "corresponding": "The shapes correspond",
            "ambiguous": "Another map fits about as well, as on a symmetric or a mirrored shape",
            "partial": f"{part} is cut off where {whole} goes on, so it is at most a part of it: "
            "trust the map only in the confident area",
            "different": "The shapes do not correspond, or one is only a part of the other, so the "
            "map is not to be trusted",
        }[self.verdict]
        return text + ". The map is to the mirror image" * self.mirrored

    def summary(self) -> dict[str, str]:
        """Return the main figures as text, by name."""
        rows = {
            "Confident area": f"{100 * self.confident_share:.0f} %",
            "Distortion": f"{self.distortion:.1f}",
        }
        return rows | ({"Mean geodesic error": f"{self.error.mean:.2f}"} if self.error else {})

    def basis(self, of: Which) -> Float[np.ndarray, "_vertices _functions"]:
        """Return the eigenfunctions in which the `functional_map` is written.

        Args:
            of: `"first"` or `"second"`.

        Returns:
            A row for each vertex of that shape's file, and a column for each function. The first
            is constant. They are orthonormal on the surface at unit area.
        """
        sites = self.shapes[number := _number_of(of)].vertex_sites
        return sites.in_file_order(sites.interpolate(self.surfaces[number].basis), np.nan)

    def transfer(self, values: Any, to: Which = "second", per: Per | None = None) -> np.ndarray:
        """Carry values or part labels from one shape to the other. None is blended.

        Args:
            values: A number, a label or a row for each vertex or each face of one shape's file.
            to: The shape that gets them: `"second"` or `"first"`.
            per: `"vertex"` or `"face"`. By default their number decides, and prefers vertices.

        Returns:
            The same for the other shape's file. A vertex or face that is not on the surface gets
            NaN among real numbers, −1 among signed integers, and otherwise zero or empty text.
        """
        values, number = np.asarray(values), _number_of(to)
        giver, taker = self.shapes[1 - number], self.shapes[number]
        counts = {"vertex": len(giver.stored.vertices), "face": len(FileFaces.of(giver.stored))}
        fitting = [name for name, n in counts.items() if values.shape[:1] == (n,)]
        if not (fitting := [name for name in fitting if per in (None, name)]):
            has = f"{counts['vertex']:,} vertices and {counts['face']:,} faces"
            raise UsageError(
                f"values of shape {values.shape} do not fit {giver.name}: it has {has}"
            )
        if fitting[0] == "vertex" or not len(giver.stored.faces):
            partners = (self.point_map, self.reverse_map)[number]
        else:
            found = self.surface_map.swapped() if number else self.surface_map
            surfaces, targets = (self.surfaces[number], self.surfaces[1 - number]), giver.face_sites
            partners = map_sites(surfaces, found, taker.face_sites, targets)
        carried = values[partners]
        absent = {"f": np.nan, "i": -1}.get(values.dtype.kind, np.zeros((), values.dtype))
        carried[partners < 0] = absent
        return carried

    def as_json(self) -> dict[str, Any]:
        """Return the document that `geojax match --json` prints. The maps are not in it."""
        keys = "paths", "verdict", "part", "mirrored", "distortion", "confident_share", "notes"
        error = self.error and self.error.as_json()
        return {key: getattr(self, key) for key in keys} | {"error": error}


def _number_of(which: Which) -> int:
    """Return 0 for `"first"` and 1 for `"second"`."""
    if which not in get_args(Which):
        raise UsageError(f'the shape must be "first" or "second", not {which!r}')
    return get_args(Which).index(which)
