"""Matching two shapes densely, from their files to a `Correspondence`."""

from typing import NamedTuple

import numpy as np

from geojax._base.errors import DataError, ShapeError, UsageError
from geojax.correspondence.pairs.file_points import MatchedShape, map_sites
from geojax.correspondence.pairs.geodesic_error import geodesic_error
from geojax.correspondence.pairs.pair_files import KnownPairs, known_pairs
from geojax.correspondence.pairs.results import Correspondence, Verdict, Which
from geojax.geometry.correspondence.coarse import mirror_is_likely
from geojax.geometry.correspondence.dense import DenseMap, dense_map
from geojax.geometry.correspondence.functional_maps import functional_map
from geojax.geometry.correspondence.quality import MapQuality, quality_of
from geojax.geometry.correspondence.sampled import NO_PAIRS, Indices, SampledSurface, VertexPairs
from geojax.mesh.repair.report import summarise_repairs

# The most landmarks that are taken. They are among the samples, and must leave room for others.
_MAX_LANDMARKS = 100

# These were chosen on the first 80 bodies of FAUST, whole and cut, and on SHREC 2007.
_MIN_AGREEMENT = 0.5  # a map is ambiguous if its probability against its rivals is lower
_MIRROR_GAIN = 0.7  # the mirror image is taken only if its misfit is under this share


class _Attempt(NamedTuple):
    """A map from the surface `a` to `b`, which is the mirror image of a shape if `mirrored`."""

    a: SampledSurface
    b: SampledSurface
    found: DenseMap
    quality: MapQuality
    mirrored: bool


def match_shapes(
    first: MatchedShape,
    second: MatchedShape,
    landmarks: KnownPairs | None,
    truth: KnownPairs | None,
    mirror: bool,
) -> Correspondence:
    """Match two shapes, as `geojax.match` describes."""
    known, notes = (NO_PAIRS, []) if landmarks is None else known_pairs(landmarks, first, second)
    _check_landmarks(known)
    true, true_notes = (None, []) if truth is None else known_pairs(truth, first, second)
    anchors = _on_surfaces(known, first, second)
    surfaces = _sampled(first, anchors.first), _sampled(second, anchors.second)
    has_rims = len(first.stored.faces) > 0, len(second.stored.faces) > 0  # a cloud's are a guess
    attempt, remarks = _best_attempt(*surfaces, len(anchors.first), mirror, has_rims)
    a, b, found, quality, mirrored = attempt

    there = map_sites((a, b), found, first.vertex_sites, second.vertex_sites)
    back = map_sites((b, a), found.swapped(), second.vertex_sites, first.vertex_sites)
    there[known.first], back[known.second] = known.second, known.first
    sites = first.vertex_sites
    return Correspondence(
        (first.name, second.name),
        there,
        back,
        sites.in_file_order(sites.interpolate(quality.confidence), 0),
        functional_map(a, b, found.there),
        *_verdict(quality),
        mirrored,
        100 * quality.distortion,
        true and geodesic_error(second.stored, there[true.first], true.second),
        (*remarks, *notes, *true_notes, *summarise_repairs([first.repairs, second.repairs])),
        shapes=(first, second),
        surfaces=(a, b),
        surface_map=found,
        surface_confidence=quality.confidence,
    )


def _check_landmarks(known: VertexPairs) -> None:
    """Raise an error if there are too many `known` pairs, or if a vertex has two partners."""
    if len(known.first) > _MAX_LANDMARKS:
        raise UsageError(f"match takes up to {_MAX_LANDMARKS} landmarks, not {len(known.first):,}")
    for vertex in set(known.first[known.partners(known.first) != known.second].tolist()):
        raise DataError(f"the landmarks give vertex {vertex:,} of the first shape two partners")


def _on_surfaces(known: VertexPairs, first: MatchedShape, second: MatchedShape) -> VertexPairs:
    """Move `known` pairs of the files' vertices to the resampled surfaces, each vertex once."""
    ends = np.array(
        [
            shape.vertex_sites.in_file_order(shape.vertex_sites.nearest_vertices, -1)[vertices]
            for shape, vertices in zip((first, second), known, strict=True)
        ]
    )
    for side in range(2):
        ends = ends[:, np.sort(np.unique(ends[side], return_index=True)[1])]
    return VertexPairs(*ends)


def _sampled(shape: MatchedShape, landmarks: Indices) -> SampledSurface:
    """Prepare a `shape`'s surface for matching, with its name in any error."""
    try:
        return SampledSurface.of(shape.mesh, landmarks)
    except ShapeError as error:
        raise ShapeError(f"{shape.name}: {error}") from error


def _best_attempt(
    a: SampledSurface, b: SampledSurface, landmarks: int, mirror: bool, has_rims: tuple[bool, bool]
) -> tuple[_Attempt, list[str]]:
    """Return the map from `a` to `b`, or with `mirror` to its mirror image, and any note on that.

    A body fits its own mirror image best with left and right exchanged, and so does a left hand a
    right one, but only the hands should be matched so. So a mirror image that fits clearly better
    is taken only if the shapes do not correspond otherwise. If they do, the map is ambiguous.

    Args:
        a: The first surface.
        b: The second surface.
        landmarks: The number of their first samples that are known to correspond.
        mirror: Whether the mirror image was asked for.
        has_rims: For each surface, whether its boundaries are those of its file.
    """

    def attempt(is_mirrored: bool) -> _Attempt:
        other = b.mirrored() if is_mirrored else b
        found = dense_map(a, other, landmarks)
        return _Attempt(
            a, other, found, quality_of(a, other, found, has_rims, landmarks), is_mirrored
        )

    first = attempt(mirror)
    if mirror or (first.quality.corresponds and not mirror_is_likely(a, b, landmarks)):
        return first, []
    second = attempt(True)
    misfits = [own.found.candidates[0].misfit for own in (second, first)]
    if not (second.quality.corresponds and misfits[0] < _MIRROR_GAIN * misfits[1]):
        return first, []
    if not first.quality.corresponds:
        return second, []
    note = "the mirror image fits clearly better: for a left and a right thing, pass --mirror"
    return first._replace(quality=first.quality.with_better_rival()), [note]


def _verdict(quality: MapQuality) -> tuple[Verdict, Which | None]:
    """Say whether two shapes correspond and, if just one is cut off, which that is."""
    first_is_cut, second_is_cut = quality.is_cut
    if first_is_cut != second_is_cut:
        return "partial", "first" if first_is_cut else "second"
    if not quality.corresponds:
        return "different", None
    if first_is_cut:
        return "partial", None
    return "corresponding" if quality.agreement >= _MIN_AGREEMENT else "ambiguous", None
