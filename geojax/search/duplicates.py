"""Groups of one shape in several files: candidates by fingerprint, verdicts by alignment."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from geojax.data.extraction import extract
from geojax.data.measured import Measured
from geojax.data.records import Collection, Failure
from geojax.data.workers import Jobs, map_in_workers
from geojax.descriptors.contract import Rows
from geojax.descriptors.fingerprint import Fingerprint
from geojax.errors import UsageError, check_size_factor, some_of
from geojax.mesh.loading import is_path
from geojax.progress import progress
from geojax.search.verifying import IDENTICAL, Likeness, Pair, Verifier

_NEAR = 0.05  # between fingerprints
_CANDIDATES = 4

Places = tuple[int, int]


class Copy(NamedTuple):
    """Against the first of its group: the ratio of sizes, and the distance left after alignment."""

    path: str
    scale: float
    residual: float
    mirrored: bool


@dataclass(frozen=True, eq=False)
class Duplicates:
    """`shapes` counts those that were compared."""

    groups: tuple[tuple[Copy, ...], ...]
    shapes: int
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]

    def as_json(self) -> dict[str, Any]:
        return {
            "groups": [[copy.path for copy in group] for group in self.groups],
            "alignments": [[copy._asdict() for copy in group] for group in self.groups],
            "failures": [asdict(failure) for failure in self.failures],
        }


def find_duplicates(
    collection: Collection, mirrored: bool, size_within: float | None, tolerance: float, jobs: Jobs
) -> Duplicates:
    if not 0 < tolerance <= 10:
        raise UsageError(f"--tolerance is a factor above 0 and up to 10, not {tolerance}")
    check_size_factor(size_within, example=1.01)
    found = extract(_each_file_once(collection), [Fingerprint()], jobs)
    found.require_some()
    judge = _Judge(found.descriptors, found.paths, Verifier.of(tolerance), jobs)
    marks = np.array([arrays["values"] for arrays in found.descriptors])
    unsorted = _connected(marks, _NEAR * max(tolerance, 1), judge)

    def belongs(likeness: Likeness | None) -> bool:
        if likeness is None or (likeness.mirrored and not mirrored):
            return False
        return not size_within or max(likeness.scale, 1 / likeness.scale) <= size_within

    # A chain of near copies may end far from its start, so each must match its group's first.
    groups = []
    while unsorted := [places for places in unsorted if len(places) > 1]:
        judge.align((first, other) for first, *others in unsorted for other in others)
        for first, *others in unsorted:
            matched = ((other, judge.verdicts[first, other]) for other in others)
            groups.append({first: IDENTICAL} | {o: v for o, v in matched if v and belongs(v)})
        taken = {place for group in groups[-len(unsorted) :] for place in group}
        unsorted = [[place for place in places if place not in taken] for places in unsorted]
    named = tuple(
        tuple(Copy(found.paths[place], *likeness) for place, likeness in group.items())
        for group in sorted(groups, key=min)
        if len(group) > 1
    )
    return Duplicates(named, len(marks), found.notes, found.failures + tuple(judge.failures))


def _each_file_once(collection: Collection) -> Collection:
    """A link is no copy: whoever deleted the other of the two would be left with nothing."""
    if not all(is_path(member.shape) for member in collection.members):
        return collection
    paths = [Path(member.shape) for member in collection.members]
    links = [sum(step.is_symlink() for step in (path, *path.parents)) for path in paths]
    direct: dict[str, int] = {}
    for place in np.argsort(links, kind="stable").tolist():
        direct.setdefault(os.path.realpath(paths[place]), place)
    others = [paths[place] for place in sorted(set(range(len(paths))) - set(direct.values()))]
    notes = [f"passed over further names of one file: {some_of(others)}"] if others else []
    return collection.select(sorted(direct.values())).noting(*notes)


class _Judge:
    """Aligns each pair once, and keeps the verdicts."""

    def __init__(
        self, shapes: Measured, names: Sequence[str], verifier: Verifier, jobs: Jobs
    ) -> None:
        self.shapes, self.names, self.verifier, self.jobs = shapes.shapes, names, verifier, jobs
        self.verdicts: dict[Places, Likeness | None] = {}
        self.failures: list[Failure] = []

    def align(self, asked: Iterable[Places]) -> None:
        waiting: dict[Places, Pair] = {}
        for first, second in sorted(set(asked) - self.verdicts.keys()):
            pair = Pair(self.shapes[first], self.shapes[second])
            if (known := self.verifier.recall(pair)) is None:
                waiting[first, second] = pair
            self.verdicts[first, second] = known if isinstance(known, Likeness) else None
        places, pairs = list(waiting), list(waiting.values())
        with progress("Aligning", len(pairs)) as advance:
            for task, outcome in map_in_workers(self.verifier, pairs, self.jobs):
                if isinstance(outcome, Likeness | bool):
                    self.verifier.remember(pairs[task], outcome)
                    self.verdicts[places[task]] = outcome if isinstance(outcome, Likeness) else None
                else:
                    self._fail(*places[task], outcome or "the process ended")
                advance(1)

    def _fail(self, first: int, second: int, cause: str) -> None:
        failure = Failure(self.names[second], f"was not compared with {self.names[first]}: {cause}")
        logging.getLogger("geojax").error("%s", failure)
        self.failures.append(failure)


def _connected(marks: Rows, reach: float, judge: _Judge) -> list[list[int]]:
    """Each group's first meets its nearest, then its second nearest, and so on.

    Groups that have merged count as one, so a thousand copies do not hide their next of kin.
    """
    groups = DisjointSet(range(len(marks)))
    first_of: dict[str, int] = {}
    for place, (digest, _) in enumerate(judge.shapes):
        groups.merge(first_of.setdefault(digest, place), place)
    count = 1
    while count <= _CANDIDATES:
        firsts = np.sort([min(group) for group in groups.subsets()])
        gaps, near = KDTree(marks[firsts]).query(marks[firsts], count + 1, 0, 2, reach)
        rows, ranks = np.nonzero(np.isfinite(gaps))
        ends = np.sort([firsts[rows], firsts[near[rows, ranks]]], axis=0).T.tolist()
        pairs = [(first, second) for first, second in ends if first != second]
        judge.align(pairs)
        merged = [groups.merge(*pair) for pair in pairs if judge.verdicts[pair]]
        count += not any(merged)
    return [sorted(group) for group in groups.subsets()]
