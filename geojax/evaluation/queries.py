"""Rank a labelled gallery for each query from any source of distances, and score the rankings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from geojax._base.errors import DataError, abbreviate
from geojax._base.progress import progress
from geojax.data.records import Member, subject_key
from geojax.evaluation import metrics
from geojax.evaluation.metrics import Scores
from geojax.learning.neighbours.ranking import Distances, Ranking, Vectors, nearest_first

# How many of each query's nearest shapes the result keeps, for reports.
_NEAREST_KEPT = 10

Indices = Int[np.ndarray, " _indices"]
MicroMacro = Float[np.ndarray, "2 _scores"]


@dataclass(frozen=True, eq=False)
class LabelledGallery:
    """The labelled shapes that are ranked. Each member has its name in place of its shape."""

    members: Sequence[Member]

    @cached_property
    def names(self) -> list[str]:
        """The name of each shape."""
        return [member.shape for member in self.members]

    @cached_property
    def _classes(self) -> tuple[list[str], Indices]:
        """The sorted class names, and the index among them of each shape's class."""
        names, numbers = np.unique([str(m.label) for m in self.members], return_inverse=True)
        return names.tolist(), numbers

    @cached_property
    def _subclasses(self) -> np.ndarray:
        """Each shape's subclass, or its class if it has none."""
        return np.array([member.subclass or member.label for member in self.members])

    @cached_property
    def _subjects(self) -> np.ndarray:
        """Each shape's subject as `subject_key` gives it, or an empty text if it has none.

        If every class is a single subject, the task is to find the subject's other scans. All the
        texts are then empty, so that no scan is left out of a ranking.
        """
        pairs = {(member.label, member.group) for member in self.members}
        subjects_are_classes = len(pairs) == len(self._classes[0])
        groups = ("" if subjects_are_classes else member.group for member in self.members)
        return np.array([subject_key(group or "") for group in groups])

    def of_same_subject(self, query: Member) -> Bool[np.ndarray, " gallery"]:
        """Return which shapes are scans of the query's own subject."""
        return (self._subjects == subject_key(query.group or "")) & bool(query.group)

    def of_same_class(self, query: Member) -> Bool[np.ndarray, " gallery"]:
        """Return which shapes are of the query's class."""
        names, numbers = self._classes
        return numbers == (names.index(query.label) if query.label in names else -1)

    def score_list(self, query: Member, listed: Indices) -> Scores:
        """Return SHREC's measures of the shapes that are `listed` for a `query`.

        A shape of the query's class has a gain of 3 if it has the same subclass, 2 if it has no
        subclass, and 1 if it has another.
        """
        relevant = self.of_same_class(query)
        subclasses, gains = self._subclasses[relevant], np.zeros(len(relevant), int)
        grades = [subclasses == (query.subclass or query.label), subclasses == query.label]
        gains[relevant] = np.select(grades, [3, 2], 1)
        return metrics.list_scores(gains[listed], gains[relevant])


@dataclass(frozen=True, eq=False)
class QueryDistances:
    """The distances from labelled queries to a labelled gallery, computed one row at a time.

    Attributes:
        queries: The queries, each with its name in place of its shape.
        gallery: The shapes that are ranked.
        own_indices: The index in the gallery of each query itself, or -1 if it is not there.
        rows: Given the indices of queries, it yields their distances, so that no matrix is held.
        vectors: The gallery's vectors, if the distances come from any.
        reranked: Whether the distances were re-ranked by diffusion.
    """

    queries: Sequence[Member]
    gallery: LabelledGallery
    own_indices: Indices
    rows: Callable[[Indices], Iterable[Distances]]
    vectors: Vectors | None = None
    reranked: bool = False

    @property
    def has_own_queries(self) -> bool:
        """Whether the queries are a separate set of shapes, and not the gallery itself."""
        return self.queries is not self.gallery.members

    def each_query(self) -> Iterator[tuple[Member, Distances]]:
        """Yield each query with its distances to the gallery."""
        return zip(self.queries, self.rows(np.arange(len(self.queries))), strict=True)


class CopyIds(NamedTuple):
    """Ids that are the same for all copies of one shape.

    Attributes:
        queries: The id of each query.
        gallery: The id of each shape in the gallery.
        learned: The ids of the shapes whose labels the model learned.
    """

    queries: Indices
    gallery: Indices
    learned: Indices

    def rescore(
        self, query: int, ranked: Indices, relevant: Bool[np.ndarray, " ranks"], scores: Scores
    ) -> tuple[bool, Scores | None]:
        """Return whether a query has a copy, and its scores once its copies are left out.

        Args:
            query: The index of the query.
            ranked: The indices of the gallery's shapes, the nearest first.
            relevant: Whether each of those is of the query's class.
            scores: The scores of that ranking.

        Returns:
            Whether a copy is among the ranked or the training shapes, and the new scores. Those
            are None if a copy was trained on, or if only copies were relevant.
        """
        distinct = self.gallery[ranked] != self.queries[query]
        if self.queries[query] in self.learned or not relevant[distinct].any():
            return True, None
        has_copy = not distinct.all()
        return has_copy, metrics.query_scores(relevant[distinct]) if has_copy else scores


@dataclass(frozen=True, eq=False)
class RankingScores:
    """The scores of one set of queries against one gallery.

    Attributes:
        princeton: Princeton's measures, as the mean over queries and the mean over classes.
        shrec: SHREC's measures in the same form, if they were asked for.
        rankings: The ten nearest shapes to each query.
        notes: What a reader should know.
        copied: The number of queries that have a copy in the gallery or among the training shapes.
        without_copies: Princeton's measures with each query's copies left out of its ranking, as
            the mean over the queries that have no copy among the training shapes.
        by_query: Princeton's measures of each query that has a score, by the name of the query.
    """

    princeton: MicroMacro
    shrec: MicroMacro | None
    rankings: tuple[Ranking, ...]
    notes: tuple[str, ...]
    copied: int
    without_copies: Scores | None
    by_query: Mapping[str, Scores]


def score_queries(
    distances: QueryDistances, list_length: int | None, copies: CopyIds | None = None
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
    rescored, has_repeat_scans = [], False
    with progress("Ranking", len(distances.queries)) as advance:
        for index, (query, row) in enumerate(distances.each_query()):
            order = nearest_first(row)
            others = order[order != distances.own_indices[index]]
            same_subject = gallery.of_same_subject(query)[others]
            others = others[~same_subject]
            has_repeat_scans |= bool(same_subject.any())
            if (relevant := gallery.of_same_class(query)[others]).any():
                scores.append(metrics.query_scores(relevant))
                scored_labels.append(query.label)
                by_query[query.shape] = scores[-1]
                rescored += [copies.rescore(index, others, relevant, scores[-1])] if copies else []
            if list_length:
                lists.append(gallery.score_list(query, order[:list_length]))
            rankings.append(Ranking.of(query.shape, gallery.names, row, others[:_NEAREST_KEPT]))
            advance(1)
    if not scores:
        raise DataError("no class has two shapes among those ranked, so none can be scored")
    labels = [query.label for query in distances.queries]
    shrec = metrics.micro_and_macro(lists, labels) if lists else None
    unscored = sorted(map(str, set(labels) - set(scored_labels)))
    note = (
        f"{len(labels) - len(scores):,} of {len(labels):,} queries have no score, since the "
        f"gallery has no other shape of their class: {abbreviate(unscored)}"
    )
    notes = (note,) * (len(scores) < len(labels))
    notes += ("no query is scored against the other scans of its own subject",) * has_repeat_scans
    princeton = metrics.micro_and_macro(scores, scored_labels, metrics.princeton_mean)
    copied = sum(has_copy for has_copy, _ in rescored)
    clean = [row for _, row in rescored if row is not None]
    without = metrics.princeton_mean(np.array(clean)) if clean else None
    return RankingScores(princeton, shrec, tuple(rankings), notes, copied, without, by_query)
