"""Queries against a gallery, wherever their distances come from, and the scores of that."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from geojax._base.errors import DataError, some_of
from geojax._base.progress import progress
from geojax.data.records import Member
from geojax.evaluation.metrics import (
    Scores,
    list_scores,
    micro_and_macro,
    princeton_mean,
    query_scores,
)
from geojax.learning.neighbours.ranking import Distances, Ranking, Vectors, nearest_first

_RANKS_KEPT = 10

Indices = Int[np.ndarray, " _indices"]
MicroMacro = Float[np.ndarray, "2 _scores"]


@dataclass(frozen=True, eq=False)
class LabelledGallery:
    """Labelled shapes under their names, and which of them answer a query."""

    members: Sequence[Member]

    @cached_property
    def names(self) -> list[str]:
        """The name of each shape."""
        return [member.shape for member in self.members]

    @cached_property
    def _classes(self) -> tuple[list[str], Indices]:
        names, numbers = np.unique([str(m.label) for m in self.members], return_inverse=True)
        return names.tolist(), numbers

    @cached_property
    def _subclasses(self) -> np.ndarray:
        return np.array([member.subclass or member.label for member in self.members])

    @cached_property
    def _subjects(self) -> np.ndarray:
        """Each shape's subject, or nothing if each class is one subject, which is then sought."""
        pairs = {(member.label, member.group) for member in self.members}
        is_sought = len(pairs) == len(self._classes[0])
        return np.array(["" if is_sought else member.group or "" for member in self.members])

    def of_same_subject(self, query: Member) -> Bool[np.ndarray, " gallery"]:
        """Return which shapes are scans of the query's own subject."""
        return (self._subjects == query.group) & bool(query.group)

    def answers(self, query: Member) -> Bool[np.ndarray, " gallery"]:
        """Which shapes are of the query's class."""
        names, numbers = self._classes
        return numbers == (names.index(query.label) if query.label in names else -1)

    def score_list(self, query: Member, listed: Indices) -> Scores:
        """SHREC's measures of the `listed` shapes for a `query`.

        Gains are 3 for the query's subclass, 2 for its bare class, and 1 for a sibling.
        """
        relevant = self.answers(query)
        subclasses, gains = self._subclasses[relevant], np.zeros(len(relevant), int)
        grades = [subclasses == (query.subclass or query.label), subclasses == query.label]
        gains[relevant] = np.select(grades, [3, 2], 1)
        return list_scores(gains[listed], gains[relevant])


@dataclass(frozen=True, eq=False)
class QueryDistances:
    """The distances from labelled queries to a labelled gallery, a row at a time.

    Attributes:
        queries: The queries, under their names.
        gallery: The shapes that are ranked.
        places: Each query's own place in the gallery, or -1.
        rows: Given the indices of queries, it yields their distances, so that no matrix is held.
        vectors: The gallery's vectors, if the distances come from any.
        reranked: Whether the distances were re-ranked by diffusion.
    """

    queries: Sequence[Member]
    gallery: LabelledGallery
    places: Indices
    rows: Callable[[Indices], Iterable[Distances]]
    vectors: Vectors | None = None
    reranked: bool = False

    @property
    def has_own_queries(self) -> bool:
        """Whether the queries are other shapes than the gallery itself."""
        return self.queries is not self.gallery.members

    def each_query(self) -> Iterator[tuple[Member, Distances]]:
        """Each query with its distances."""
        return zip(self.queries, self.rows(np.arange(len(self.queries))), strict=True)


class Copies(NamedTuple):
    """The number of each query and of each shape of the gallery, which its copies share.

    `learned` has the numbers of the shapes whose labels were learned.
    """

    queries: Indices
    gallery: Indices
    learned: Indices


@dataclass(frozen=True, eq=False)
class RankingScores:
    """The scores of one set of queries against one gallery.

    Attributes:
        princeton: Princeton's measures, as the mean over queries and the mean over classes.
        contest: The same of SHREC's measures, if they were asked for.
        rankings: Each query's ten nearest.
        notes: What a reader should know.
        copied: How many queries have a copy in the gallery, or among the training shapes.
        without_copies: The mean without a query's copies, and without learned queries.
        by_query: Princeton's measures of each query that has a score, under its name.
    """

    princeton: MicroMacro
    contest: MicroMacro | None
    rankings: tuple[Ranking, ...]
    notes: tuple[str, ...]
    copied: int
    without_copies: Scores | None
    by_query: Mapping[str, Scores]


def score_queries(
    distances: QueryDistances, list_length: int | None, copies: Copies | None = None
) -> RankingScores:
    """Rank the gallery for each query, and score the rankings.

    Princeton's measures leave out the query and the other scans of its subject, which would give
    its class away. They skip a query that has no other shape of its class.

    Args:
        distances: The queries, the gallery, and the distances between them.
        list_length: Adds SHREC's measures, of lists of this length.
        copies: Which shapes are copies of each other, if that is known.
    """
    gallery = distances.gallery
    scores, scored_labels, lists, rankings, by_query = [], [], [], [], {}
    copied, clean, has_repeats = 0, [], False
    with progress("Ranking", len(distances.queries)) as advance:
        for number, (query, row) in enumerate(distances.each_query()):
            order = nearest_first(row)
            others = order[order != distances.places[number]]
            is_repeat = gallery.of_same_subject(query)[others]
            others, has_repeats = others[~is_repeat], has_repeats or bool(is_repeat.any())
            if (relevant := gallery.answers(query)[others]).any():
                scores.append(query_scores(relevant))
                scored_labels.append(query.label)
                by_query[query.shape] = scores[-1]
                if copies:
                    own = copies.queries[number]
                    distinct, leaked = copies.gallery[others] != own, own in copies.learned
                    copied += bool(leaked or not distinct.all())
                    if not leaked and relevant[distinct].any():
                        clean.append(
                            scores[-1] if distinct.all() else query_scores(relevant[distinct])
                        )
            if list_length:
                lists.append(gallery.score_list(query, order[:list_length]))
            rankings.append(Ranking.of(query.shape, gallery.names, row, others[:_RANKS_KEPT]))
            advance(1)
    if not scores:
        raise DataError("no class has two shapes among those ranked, so none can be scored")
    labels = [query.label for query in distances.queries]
    contest = micro_and_macro(lists, labels) if lists else None
    lone = sorted(map(str, set(labels) - set(scored_labels)))
    note = (
        f"{len(labels) - len(scores):,} of {len(labels):,} queries have no score, since the "
        f"gallery has no other shape of their class: {some_of(lone)}"
    )
    notes = (note,) * (len(scores) < len(labels))
    notes += ("no query is scored against the other scans of its own subject",) * has_repeats
    princeton = micro_and_macro(scores, scored_labels, princeton_mean)
    without = princeton_mean(np.array(clean)) if clean else None
    return RankingScores(princeton, contest, tuple(rankings), notes, copied, without, by_query)
