"""Aligning the surfaces of two files, to verify that they are copies.

Workers run this module, so it imports no JAX.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geojax._base.cache import Cache
from geojax._base.errors import TransientError, as_shape_error
from geojax._base.files import digest_of
from geojax._base.memory import cached_by_size
from geojax._base.settings import flatten
from geojax.copies.prepared import PreparedShape
from geojax.copies.registration import match_face_by_face, match_shapes, register
from geojax.data.extraction.sources import Source, read_source
from geojax.geometry.registration.matching import IDENTICAL, Match
from geojax.mesh.loading import Loading

# Raise this when a change to the alignment could change a verdict, so that none is reused.
_VERSION = 21
# A worker keeps prepared shapes up to this many faces in all, which take about 400 MB.
_MAX_FACES_KEPT = 800_000


class CandidatePair(NamedTuple):
    """Two shapes to align.

    Attributes:
        first: The digest and the source of one shape.
        second: Those of the other.
        variant: Their earlier match, if they are known to be variants and are only to be measured.
    """

    first: tuple[str, Source]
    second: tuple[str, Source]
    variant: Match | None = None


@dataclass(frozen=True)
class Verifier:
    """A callable that aligns a pair of shapes, and the cache of its verdicts.

    Attributes:
        tolerance: The tolerance of the comparison, as `match_shapes` takes it.
        loading: How the shapes are read.
        cache: The verdicts that were reached with these settings.
    """

    tolerance: float
    loading: Loading
    cache: Cache

    @classmethod
    def of(cls, tolerance: float, loading: Loading) -> "Verifier":
        """Return a verifier whose cache holds the verdicts for this `tolerance` and `loading`."""
        identity = {"version": _VERSION, "settings": [tolerance, flatten(loading)]}
        return cls(tolerance, loading, Cache("alignments", identity))

    def cached_match(self, pair: CandidatePair) -> Match | bool | None:
        """Return the cached match of a `pair`, False if it has none, or None if it is untried."""
        if pair.first[0] == pair.second[0]:
            return IDENTICAL
        if (entry := self.cache.get(_pair_digest(pair))) is None:
            return None
        return bool(entry.metadata) and Match(**entry.metadata)

    def cache_match(self, pair: CandidatePair, found: Match | bool) -> None:
        """Store in the cache what was `found` for a `pair`: its match, or False for none."""
        fields = found._asdict() if isinstance(found, Match) else {}
        plain = {name: np.array(value).tolist() for name, value in fields.items()}
        self.cache.put(_pair_digest(pair), {}, **plain)

    def __call__(self, pair: CandidatePair) -> Match | bool | str:
        """Return the match of a `pair`, False if it has none, or the cause of a failure as text."""
        try:
            first, second = (_load(*shape, self.loading) for shape in (pair.first, pair.second))
            if pair.variant:
                return _measure_variant(first, second, pair.variant)
            copy = match_face_by_face(first, second)
            return copy or match_shapes(first, second, self.tolerance) or False
        except Exception as error:  # one odd pair must not end the batch
            return str(as_shape_error(error, "aligned"))


def _measure_variant(first: PreparedShape, second: PreparedShape, variant: Match) -> Match:
    """Align two shapes that are similar but not the same as `diff` does, and update their match.

    This searches more widely for the best alignment than the first verdict did.
    """
    aligned = register(first, second, variant)
    mirrored = aligned.transform.mirrors
    return variant._replace(scale=aligned.scale, mirrored=mirrored, deviation=aligned.deviation)


@cached_by_size(_MAX_FACES_KEPT, lambda shape: len(shape.raw.faces) + len(shape.raw.vertices) // 2)
def _load(digest: str, source: Source, loading: Loading) -> PreparedShape:
    """Read a shape and prepare it for comparison, checking that it still has this `digest`."""
    current_digest, stored = read_source(source)
    if current_digest != digest:
        raise TransientError("a file changed while it was in use")
    return PreparedShape.of(stored, loading)


def _pair_digest(pair: CandidatePair) -> str:
    """Return the cache key of a `pair`: its two digests, and whether it is only to be measured."""
    return digest_of(map(str.encode, [pair.first[0], pair.second[0], str(bool(pair.variant))]))
