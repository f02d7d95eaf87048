"""Comparing the surfaces in two files. Workers run this, so it imports no JAX."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from geojax.copies.laying import lay, verdict_on
from geojax.copies.prepared import Prepared
from geojax.errors import TransientError, as_shape_error
from geojax.extraction.cache import Cache, Entry
from geojax.extraction.sources import Source, read_source
from geojax.files import cache_folder, digest_of
from geojax.geometry.registration.matching import IDENTICAL, Match
from geojax.mesh.loading import Loading
from geojax.mesh.repair.report import Repairs
from geojax.settings import flatten

_VERSION = 15


class Pair(NamedTuple):
    """Each shape with its digest."""

    first: tuple[str, Source]
    second: tuple[str, Source]


@dataclass(frozen=True)
class Verifier:
    """Called on a pair, it gives their match or else False. Verdicts are kept in the cache.

    If it `measures`, a variant gets the scale, the hand and the deviation that `diff` would give.
    That takes a wider search for the fit.
    """

    tolerance: float
    loading: Loading
    cache: Cache
    measures: bool

    @classmethod
    def of(cls, tolerance: float, loading: Loading, *, measures: bool = False) -> "Verifier":
        settings = [tolerance, flatten(loading), measures]
        identity = {"descriptor": "alignment", "version": _VERSION, "settings": settings}
        return cls(tolerance, loading, Cache(cache_folder(), identity), measures)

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
        if (found := verdict_on(first, second, self.tolerance)) is None:
            return False
        if found.same or not self.measures:
            return found
        laid = lay(first, second, found)
        mirrored = laid.transform.mirrors
        return found._replace(scale=laid.scale, mirrored=mirrored, deviation=laid.deviation)


@lru_cache(maxsize=2)  # pairs come in the order of their first shape
def _prepared(digest: str, source: Source, loading: Loading) -> Prepared:
    now, held = read_source(source)
    if now != digest:
        raise TransientError("a file changed while it was in use")
    return Prepared.of(held, loading)


def _digest(pair: Pair) -> str:
    return digest_of(digest.encode() for digest, _ in pair)
