"""Aligning pairs of a collection's shapes, each pair once."""

from collections.abc import Callable, Iterable, Sequence

from scipy.cluster.hierarchy import DisjointSet

from geojax._base.processes.workers import Jobs, map_in_workers
from geojax._base.progress import progress
from geojax.copies.verifying import CandidatePair, Verifier
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.records import Failure, log_failures
from geojax.geometry.registration.matching import Match

IndexPair = tuple[int, int]
# Decides from a pair's match whether its two shapes count as copies.
CopyTest = Callable[[Match | None], bool]


class Alignments:
    """The pairs of a collection that have been aligned so far.

    Attributes:
        matches: For each pair of indices, the lower first, its match, or None if it has none.
        failures: The pairs that could not be compared.
    """

    def __init__(self, found: Descriptors[CachedArrays], tolerance: float, jobs: Jobs) -> None:
        self._shapes, self._names, self._jobs = found.descriptors.shapes, found.paths, jobs
        self._verifier = Verifier.of(tolerance, found.descriptors.loading)
        self.matches: dict[IndexPair, Match | None] = {}
        self.failures: list[Failure] = []

    def align(self, pairs: Iterable[IndexPair]) -> None:
        """Add those `pairs` to `matches` that are not there yet."""
        self._verify(set(pairs) - self.matches.keys(), "Aligning")

    def measure(self, variants: Iterable[IndexPair]) -> None:
        """Update the `matches` of these `variants` with the figures that `diff` would give."""
        self._verify(variants, "Measuring variants")

    def _verify(self, pairs: Iterable[IndexPair], title: str) -> None:
        """Align the `pairs` of shapes, or read the cache, and store the results in `matches`.

        The `title` labels the progress bar.
        """
        waiting: dict[IndexPair, CandidatePair] = {}
        for first, second in sorted(pairs):
            variant = self.matches.get((first, second))
            pair = CandidatePair(self._shapes[first], self._shapes[second], variant)
            if (known := self._verifier.cached_match(pair)) is None:
                waiting[first, second] = pair
            self.matches[first, second] = known if isinstance(known, Match) else variant
        with progress(title, len(waiting)) as advance:
            for indices, outcome in map_in_workers(self._verifier, waiting.items(), self._jobs):
                if isinstance(outcome, Match | bool):
                    self._verifier.cache_match(waiting[indices], outcome)
                    self.matches[indices] = outcome if isinstance(outcome, Match) else None
                else:
                    self._record_failure(*indices, outcome or "the process ended")
                advance(1)

    def _record_failure(self, first: int, second: int, cause: str) -> None:
        """Record and log that a pair could not be compared, under the name of its second shape."""
        cause = f"was not compared with {self._names[first]}: {cause}"
        self.failures.append(Failure(self._names[second], cause))
        log_failures(self.failures[-1:])


def sets_by_digest(digests: Sequence[str]) -> DisjointSet:
    """Return disjoint sets of the indices of `digests`, in which equal digests share a set."""
    sets, first_of = DisjointSet(range(len(digests))), dict[str, int]()
    for index, digest in enumerate(digests):
        sets.merge(first_of.setdefault(digest, index), index)
    return sets
