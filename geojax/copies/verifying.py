"""Comparing the surfaces in two files. Workers run this, so it imports no JAX."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geojax.errors import TransientError, as_shape_error
from geojax.extraction.cache import Cache, Entry
from geojax.extraction.sources import Source, read_source
from geojax.files import cache_folder, digest_of
from geojax.geometry.registration.matching import IDENTICAL, Match, match
from geojax.geometry.registration.surface import Surface
from geojax.mesh.loading import Loading
from geojax.mesh.records import Faces, Mesh, Points, RawMesh, face_areas
from geojax.mesh.repair.options import FOR_RENDERING
from geojax.mesh.repair.pipeline import repairer
from geojax.mesh.repair.report import Repairs
from geojax.mesh.repair.welding import weld_coincident
from geojax.mesh.topology import drop_unused
from geojax.settings import flatten

_VERSION = 14


class Pair(NamedTuple):
    """Each shape with its digest."""

    first: tuple[str, Source]
    second: tuple[str, Source]


class Prepared(NamedTuple):
    """`cloud` has the points of a point cloud. The surface of a file that `is_cut` is not all."""

    surface: Surface
    cloud: Points | None
    is_cut: bool


@dataclass(frozen=True)
class Verifier:
    """Called on a pair, it gives their match or else False. Verdicts are kept in the cache."""

    tolerance: float
    loading: Loading
    cache: Cache

    @classmethod
    def of(cls, tolerance: float, loading: Loading) -> "Verifier":
        settings = [tolerance, flatten(loading)]
        identity = {"descriptor": "alignment", "version": _VERSION, "settings": settings}
        return cls(tolerance, loading, Cache(cache_folder(), identity))

    def recall(self, pair: Pair) -> Match | bool | None:
        """None if the pair has yet to be aligned."""
        if pair.first[0] == pair.second[0]:
            return IDENTICAL
        if (entry := self.cache.find(_digest(pair))) is None:
            return None
        return bool(entry.arrays) and Match(*(entry.arrays[name].item() for name in Match._fields))

    def remember(self, pair: Pair, found: Match | bool) -> None:
        values = found._asdict() if isinstance(found, Match) else {}
        arrays = {name: np.array(value) for name, value in values.items()}
        self.cache.store(Entry(_digest(pair), arrays, Repairs()))

    def __call__(self, pair: Pair) -> Match | bool | str:
        """Text is the cause of a failure."""
        try:
            return self._compare(*(_prepared(*shape, self.loading) for shape in pair))
        except Exception as error:  # one odd pair must not end the batch
            return str(as_shape_error(error, "aligned"))

    def _compare(self, first: Prepared, second: Prepared) -> Match | bool:
        if (found := match(first.surface, second.surface, self.tolerance)) is None:
            return False
        if first.is_cut or second.is_cut:
            return found._replace(same=False, exact=False)
        if first.cloud is None and second.cloud is None:
            return found
        return IDENTICAL if _same_points(first, second) else found._replace(same=False, exact=False)


@lru_cache(maxsize=2)  # pairs come in the order of their first shape
def _prepared(digest: str, source: Source, loading: Loading) -> Prepared:
    now, held = read_source(source)
    if now != digest:
        raise TransientError("a file changed while it was in use")
    return prepare(held, loading)


def prepare(held: RawMesh | Mesh, loading: Loading) -> Prepared:
    """The surface of a shape as it is `held`, in the millimetres that `loading` gives it."""
    if isinstance(held, Mesh):
        return Prepared(Surface.of(held.vertices, held.faces), None, False)
    raw = loading.in_millimetres(held)
    if len(raw.faces):
        surface = Surface.of(*_welded(raw))
        surface = surface.with_solids(raw.vertices, raw.faces) if raw.is_cad else surface
        return Prepared(surface, None, raw.has_cutters)
    mesh = repairer(raw)(FOR_RENDERING).mesh
    points = raw.vertices[np.isfinite(raw.vertices).all(axis=1)]
    return Prepared(Surface.of(mesh.vertices, mesh.faces), points, False)


def _welded(raw: RawMesh) -> tuple[Points, Faces]:
    """No other repair is made, since a speck or a slit is a difference too."""
    vertices, faces = drop_unused(raw.vertices, raw.faces)
    welded = weld_coincident(vertices, faces, float(np.sqrt(face_areas(vertices, faces).sum())))
    return welded.vertices, welded.faces


def _same_points(first: Prepared, second: Prepared) -> bool:
    """A cloud's triangles are a guess, so only the same points in the same place make a copy."""
    if first.cloud is None or second.cloud is None:
        return False
    limit = (first.surface.rounding + second.surface.rounding) * first.surface.radius
    return all(
        KDTree(own).query(other, distance_upper_bound=limit)[0].max() < np.inf
        for own, other in permutations((first.cloud, second.cloud))
    )


def _digest(pair: Pair) -> str:
    return digest_of(digest.encode() for digest, _ in pair)
