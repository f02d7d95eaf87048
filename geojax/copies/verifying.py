"""Comparing the surfaces in two files. Workers run this, so it imports no JAX."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from geojax._base.errors import TransientError, as_shape_error
from geojax._base.files import cache_folder, digest_of
from geojax._base.settings import flatten
from geojax.copies.laying import lay, verdict_on
from geojax.copies.prepared import Prepared
from geojax.data.extraction.cache import Cache, Entry
from geojax.data.extraction.sources import Source, read_source
from geojax.geometry.registration.matching import IDENTICAL, Match
from geojax.mesh.loading import Loading
from geojax.mesh.repair.report import Repairs

_VERSION = 16


class Pair(NamedTuple):
    """Each shape with its digest, and their match if they are known for a `variant`."""

    first: tuple[str, Source]
    second: tuple[str, Source]
    variant: Match | None = None


@dataclass(frozen=True)
class Verifier:
    """Called on a pair, it gives their match or else False. Verdicts are kept in the cache.

    A pair that is known for a variant gets the scale, the hand and the deviation that `diff` would
    give. That takes a wider search for the fit.
    """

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
        return bool(entry.arrays) and Match(
            *(entry.arrays[name].tolist() for name in Match._fields)
        )

    def remember(self, pair: Pair, found: Match | bool) -> None:
        values = found._asdict() if isinstance(found, Match) else {}
        arrays = {name: np.array(value) for name, value in values.items()}
        self.cache.store(Entry(_digest(pair), arrays, Repairs()))

    def __call__(self, pair: Pair) -> Match | bool | str:
        """Text is the cause of a failure."""
        try:
            first, second = (_prepared(*shape, self.loading) for shape in (pair.first, pair.second))
            if pair.variant:
                return _measured(first, second, pair.variant)
            return verdict_on(first, second, self.tolerance) or False
        except Exception as error:  # one odd pair must not end the batch
            return str(as_shape_error(error, "aligned"))


def _measured(first: Prepared, second: Prepared, variant: Match) -> Match:
    laid = lay(first, second, variant)
    mirrored = laid.transform.mirrors
    return variant._replace(scale=laid.scale, mirrored=mirrored, deviation=laid.deviation)


@lru_cache(maxsize=2)  # pairs come in the order of their first shape
def _prepared(digest: str, source: Source, loading: Loading) -> Prepared:
    now, held = read_source(source)
    if now != digest:
        raise TransientError("a file changed while it was in use")
    return Prepared.of(held, loading)


def _digest(pair: Pair) -> str:
    return digest_of(map(str.encode, [pair.first[0], pair.second[0], str(bool(pair.variant))]))
