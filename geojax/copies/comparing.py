"""Which pairs of a collection are worth aligning, and aligning each once."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from geojax._base.processes.workers import Jobs, map_in_workers
from geojax._base.progress import progress
from geojax.copies.verifying import Pair, Verifier
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.records import Failure, log_failures
from geojax.geometry.registration.matching import Match
from geojax.learning.contract import Rows

Places = tuple[int, int]


class Alignments:
    """The `matches` of the pairs that have been aligned so far, each with its lower place first."""

    def __init__(self, found: Descriptors[CachedArrays], tolerance: float, jobs: Jobs) -> None:
        self._shapes, self._names, self._jobs = found.descriptors.shapes, found.paths, jobs
        self._verifier = Verifier.of(tolerance, found.descriptors.loading)
        self.matches: dict[Places, Match | None] = {}
        self.failures: list[Failure] = []

    def align(self, asked: Iterable[Places]) -> None:
        """Add the pairs that are `asked` for to `matches`, from the cache or by the workers."""
        self._verify(set(asked) - self.matches.keys(), "Aligning")

    def measure(self, variants: Iterable[Places]) -> None:
        """Give the `matches` of these `variants` the figures that `diff` would give."""
        self._verify(variants, "Measuring variants")

    def _verify(self, asked: Iterable[Places], title: str) -> None:
        waiting: dict[Places, Pair] = {}
        for first, second in sorted(asked):
            variant = self.matches.get((first, second))
            pair = Pair(self._shapes[first], self._shapes[second], variant)
            if (known := self._verifier.recall(pair)) is None:
                waiting[first, second] = pair
            self.matches[first, second] = known if isinstance(known, Match) else variant
        with progress(title, len(waiting)) as advance:
            for places, outcome in map_in_workers(self._verifier, waiting.items(), self._jobs):
                if isinstance(outcome, Match | bool):
                    self._verifier.remember(waiting[places], outcome)
                    self.matches[places] = outcome if isinstance(outcome, Match) else None
                else:
                    self._fail(*places, outcome or "the process ended")
                advance(1)

    def merge(
        self,
        sets: DisjointSet,
        keys: Rows,
        reach: float,
        most: int,
        joins: Callable[[Match | None], bool],
    ) -> None:
        """Align each set's first with its `most` nearest by `keys`, and merge those that join.

        Sets that have merged count as one, so a thousand copies do not hide their next of kin.
        """
        count = 1
        while count <= most:
            firsts = np.sort([min(members) for members in sets.subsets()])
            gaps, near = KDTree(keys[firsts]).query(keys[firsts], count + 1, 0, 2, reach)
            rows, ranks = np.nonzero(np.isfinite(gaps))
            ends = np.sort([firsts[rows], firsts[near[rows, ranks]]], axis=0).T.tolist()
            pairs = [(first, second) for first, second in ends if first != second]
            self.align(pairs)
            merged = [sets.merge(*pair) for pair in pairs if joins(self.matches[pair])]
            if not any(merged):
                if np.isinf(gaps[:, -1]).all():
                    return  # every pair within reach has been tried
                count += 1

    def _fail(self, first: int, second: int, cause: str) -> None:
        cause = f"was not compared with {self._names[first]}: {cause}"
        self.failures.append(Failure(self._names[second], cause))
        log_failures(self.failures[-1:])


def same_content(digests: Sequence[str]) -> DisjointSet:
    """The places of these digests, with equal ones merged."""
    sets, first_of = DisjointSet(range(len(digests))), dict[str, int]()
    for place, digest in enumerate(digests):
        sets.merge(first_of.setdefault(digest, place), place)
    return sets
