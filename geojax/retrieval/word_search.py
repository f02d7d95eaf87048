"""Score an index's shapes for words, for a photo or a sketch, or for a shape modified by words."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geojax.learning.scaling import unit_rows
from geojax.pretrained import zero_shot
from geojax.pretrained.labelling import pooled
from geojax.pretrained.pictures import Picture, network_images
from geojax.pretrained.references import Row, background_names, name_rows
from geojax.pretrained.siglip import Siglip
from geojax.pretrained.words import NameSearch, split_into_words
from geojax.pretrained.zero_shot import PerShape
from geojax.retrieval.gallery import Gallery

_ARTICLE = re.compile("^(an?|the) ")

# The weights and limits below were chosen on every other everyday object, on some of ModelNet10's
# training shapes, and on TU Berlin sketches that are not scored.

# A query fits the index if some shape has these log odds against the background vocabulary,
_MIN_LOG_ODDS = -1.2
# or if some shape has this final score for words,
_MIN_TEXT_SCORE = -2.5
# or this one for a picture,
_MIN_PICTURE_SCORE = 0.7
# or if the name of some file, folder or part matches this share of the words.
_MIN_NAME_MATCH = 0.95
# What a name that matches all the words adds to a shape's score.
_NAME_BONUS = 12.0
# The weight of a picture's cosine with a shape's views, beside the logits of the picture's names.
_PICTURE_WEIGHT = 20.0
# The weight of the cosine with a query shape, beside the logits of the words that modify it.
_SHAPE_WEIGHT = 10.0
# The share of the logit of "chair" that is taken off the logit of "chair with armrests".
_PLAIN_NAME_SHARE = 0.8
# The number of neighbours that a shape's score is averaged with.
_SMOOTHING_NEIGHBOURS = 8
# Their weight in that average.
_SMOOTHING_WEIGHT = 0.7
# Scores are divided by this before they become distances. It changes no order.
_DISTANCE_SCALE = 4


class WordScores(NamedTuple):
    """A score for each shape, where higher is better, and whether any shape `fits` the query."""

    values: PerShape
    fits: bool

    @property
    def distances(self) -> PerShape:
        """The scores as positive distances, which fall towards 0 as the scores rise."""
        return np.logaddexp(0, -self.values / _DISTANCE_SCALE)


@dataclass(frozen=True, eq=False)
class WordSearch:
    """Scores the shapes of a `gallery` by their view features, which the `encoder` computed."""

    gallery: Gallery
    encoder: Siglip

    def score_text(self, text: str, *, use_names: bool) -> WordScores:
        """Score the shapes for a `text`. With `use_names`, file, folder and part names count
        too.
        """
        words = split_into_words(text)
        words = _ARTICLE.sub("", words) if self.gallery.rules.drops_article else words
        rows = name_rows(self.encoder, [words])
        scores = self._score_embedding(rows[0], 0.0, _MIN_TEXT_SCORE)
        if " " in words and words not in background_names():  # a mere name has no details
            details = zero_shot.shape_logits(self.encoder, self._views, rows)[:, 0]
            scores = self._order_by_details(
                scores, zero_shot.kind_of(self.encoder, rows[0]), details
            )
        if not use_names:
            return scores
        shares = self._name_search.shares(text)
        is_named = bool(shares.max() > _MIN_NAME_MATCH)
        return WordScores(scores.values + _NAME_BONUS * shares**2, scores.fits or is_named)

    def score_picture(self, picture: Picture, text: str | None) -> WordScores:
        """Score the shapes for a photo or a sketch, and for any `text` that modifies it."""
        rows = self.encoder(network_images(picture, self.encoder.size))
        (row,) = unit_rows(rows.sum(axis=0, keepdims=True))
        similarity = _PICTURE_WEIGHT * zero_shot.picture_scores(self._views, row)
        kind = zero_shot.kind_of(self.encoder, row)
        scores = self._score_embedding(kind, similarity, _MIN_PICTURE_SCORE)
        if (least := self.gallery.rules.min_name_overlap) and not scores.fits:
            best = self._views[scores.values.argmax()]
            scores = scores._replace(fits=zero_shot.name_overlap(self.encoder, best, row) > least)
        scores = self._order_by_details(scores, kind, similarity)
        if not text:
            return scores
        modifier = self._modifier_logits(zero_shot.best_name(self.encoder, rows), text)
        return scores._replace(values=scores.values + modifier)

    def score_shape(self, views: np.ndarray, text: str) -> WordScores:
        """Score the shapes by likeness to the one with these `views`, modified by a `text`."""
        centre, rows = self._pooled_views
        (cosines,) = unit_rows(pooled(views[None]) - centre) @ rows.T
        modifier = self._modifier_logits(zero_shot.best_name(self.encoder, views), text)
        return WordScores(_SHAPE_WEIGHT * cosines + modifier, True)

    def _modifier_logits(self, name_index: int, text: str) -> PerShape:
        """Return how much better each shape fits "chair with armrests" than "chair".

        Here "chair" is the name at `name_index` in the background vocabulary, and `text` is the
        rest.
        """
        name = background_names()[name_index]
        words = split_into_words(text).removeprefix("like this").strip(" ,").removeprefix("but ")
        changed, plain = zero_shot.class_logits(
            self.encoder, self._views, [f"{name} {words}", name]
        ).T
        return changed - _PLAIN_NAME_SHARE * plain

    def _score_embedding(
        self, row: np.ndarray, bonus: PerShape | float, min_score: float
    ) -> WordScores:
        """Score the shapes for a text embedding `row`, plus a `bonus`, smoothed over neighbours.

        The query fits if a shape beats the background vocabulary, or scores above `min_score`.
        """
        logits, odds = zero_shot.text_scores(
            self.encoder, self._views, self.gallery.additions["rivals"], row
        )
        values = self._smooth(logits + bonus)
        return WordScores(values, bool(odds.max() > _MIN_LOG_ODDS or values.max() > min_score))

    def _order_by_details(self, scores: WordScores, kind: Row, details: PerShape) -> WordScores:
        """Reorder the shapes that are of the query's `kind` by their scores for its `details`.

        What helps to find a kind, such as averaging over neighbours, blurs the differences within
        it. Those shapes only exchange their scores, so all other shapes keep their places.
        """
        if (margin := self.gallery.rules.kind_margin) is None:
            return scores
        of_kind = self._score_embedding(kind, 0.0, np.inf).values
        rows, values = np.flatnonzero(of_kind > of_kind.max() - margin), scores.values.copy()
        order = np.searchsorted(np.sort(details[rows]), details[rows])  # copies stay tied
        values[rows] = np.sort(values[rows])[order]
        return scores._replace(values=values)

    def _smooth(self, values: PerShape) -> PerShape:
        """Average each shape's score with those of its neighbours, if the index has a graph."""
        graph = self.gallery.ranker.graph
        if graph is None or len(values) < self.gallery.rules.min_smoothed:
            return values
        k = _SMOOTHING_NEIGHBOURS
        nearest, distances = graph.neighbours[:, :k], graph.distances[:, :k]
        return zero_shot.with_neighbours(values, nearest, distances, _SMOOTHING_WEIGHT)

    @property
    def _views(self) -> zero_shot.Views:
        """The features of each view of each shape."""
        return self.gallery.additions["views"]

    @cached_property
    def _pooled_views(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the shapes' pooled view features, and each shape's centred unit vector."""
        centre = (rows := pooled(self._views)).mean(axis=0)
        return centre, unit_rows(rows - centre)

    @cached_property
    def _name_search(self) -> NameSearch:
        """The matcher for the names of files, folders and parts."""
        gallery = self.gallery
        paths = gallery.names if gallery.root else [""] * len(gallery.names)
        return NameSearch(paths, [gallery.parts.get(number) for number in range(len(paths))])
