"""Whether one shape is a copy of another. Workers run this, so it imports no JAX."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from geojax.data.cache import Cache, Entry
from geojax.data.measured import Source, read_source
from geojax.errors import ShapeError
from geojax.files import cache_folder, digest_of
from geojax.geometry.alignment import Surface, fits
from geojax.mesh.loading import as_surface
from geojax.mesh.records import Repairs
from geojax.mesh.repair import FOR_CAMERAS

# As shares of the radius of gyration: for exact surfaces, and for the coarsest.
_RESIDUAL, _WORST = (0.005, 0.02), (0.03, 0.1)
_WORST_PER_SAG = 4
_WIDTH, _FLAT = 0.04, 2e-4
_STARTS = 6


class Likeness(NamedTuple):
    """`scale` is the copy's size over the original's; `residual` is a share of their radius."""

    scale: float
    residual: float
    mirrored: bool


IDENTICAL = Likeness(1.0, 0.0, False)


class Pair(NamedTuple):
    """Each shape with its digest."""

    original: tuple[str, Source]
    copy: tuple[str, Source]


@dataclass(frozen=True)
class Verifier:
    """Called on a pair, it gives their likeness or else False. Verdicts are kept in the cache."""

    tolerance: float
    cache: Cache

    @classmethod
    def of(cls, tolerance: float) -> "Verifier":
        identity = {"descriptor": "alignment", "version": 5, "settings": tolerance}
        return cls(tolerance, Cache(cache_folder(), identity))

    def recall(self, pair: Pair) -> Likeness | bool | None:
        """None if the pair has yet to be aligned."""
        if pair.original[0] == pair.copy[0]:
            return IDENTICAL
        if (entry := self.cache.find(_digest(pair))) is None:
            return None
        found = entry.arrays["likeness"].tolist()
        return bool(found) and Likeness(found[0], found[1], bool(found[2]))

    def remember(self, pair: Pair, likeness: Likeness | bool) -> None:
        self.cache.store(Entry(_digest(pair), {"likeness": np.array(likeness or ())}, Repairs()))

    def __call__(self, pair: Pair) -> Likeness | bool | str:
        """Text is the cause of a failure."""
        try:
            fixed, moved = (_surface(*shape) for shape in pair)
        except ShapeError as error:
            return str(error)
        sag = fixed.sag + moved.sag
        # A slender part's whole thickness may lie within the distances that are allowed.
        widths = np.sqrt(np.abs([fixed.variances, moved.variances]))
        if np.any(np.ptp(widths, axis=0) > self.tolerance * (_WIDTH * widths[0] + _FLAT + sag)):
            return False
        exact = min(_RESIDUAL[0], _WIDTH * widths[0, 1])
        residual = self.tolerance * min(max(exact, sag), _RESIDUAL[1])
        worst = self.tolerance * min(_WORST[0] + _WORST_PER_SAG * sag, _WORST[1])
        best: Likeness | None = None
        for mirrored in (False, True):
            for fit in islice(fits(moved, fixed, mirrored), _STARTS):
                # A symmetric shape fits its mirror image too, and is then not called mirrored.
                better = best is None or fit.residual < best.residual / 2
                if better and fit.residual <= residual and fit.worst <= worst:
                    best = Likeness(fit.scale, fit.residual, mirrored)
                if best and best.residual <= exact:
                    return best
        return best or False


def _surface(digest: str, source: Source) -> Surface:
    now, held = read_source(source)
    if now != digest:
        raise ShapeError("a file changed while it was in use")
    return Surface.of(as_surface(held, FOR_CAMERAS).mesh)


def _digest(pair: Pair) -> str:
    return digest_of(digest.encode() for digest, _ in pair)
