"""Ranking an index for words, a photo or a sketch, or for one of those or a shape with words."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geojax.learning.scaling import unit_rows
from geojax.methods.models.gallery import Gallery
from geojax.pretrained import fits
from geojax.pretrained.fits import PerShape
from geojax.pretrained.labelling import pooled
from geojax.pretrained.pictures import Picture, network_images
from geojax.pretrained.references import name_rows, thing_names
from geojax.pretrained.siglip import Siglip
from geojax.pretrained.words import NameSearch, as_words

# Something fits if one shape has these log odds against all other things, or this final score.
_LEAST_ODDS, _LEAST_FOR_WORDS, _LEAST_FOR_PICTURES = -1.2, -2.5, 0.7
_NAME_BONUS, _WHOLE_NAME = 12.0, 0.95
_LOOK_WEIGHT = 20.0  # of a picture's cosine with the views, beside its things' logits
_LIKENESS_WEIGHT = 10.0  # of the cosine with a shape, beside the words that are added to it
_NEIGHBOURS, _NEIGHBOUR_WEIGHT = 8, 0.7


class Scores(NamedTuple):
    """A score for each shape, the higher the better, and whether any of them `fits` at all."""

    values: PerShape
    fits: bool

    @property
    def distances(self) -> PerShape:
        """They fall towards 0 as the scores rise."""
        return np.logaddexp(0, -self.values / 4)


@dataclass(frozen=True, eq=False)
class WordSearch:
    """The views of a `gallery`, and the `encoder` that made them."""

    gallery: Gallery
    encoder: Siglip

    def words(self, text: str, *, use_names: bool) -> Scores:
        """For a `text`. With `use_names`, those of files, folders and parts count too."""
        scores = self._for_row(name_rows(self.encoder, [as_words(text)])[0], 0.0, _LEAST_FOR_WORDS)
        if not use_names:
            return scores
        shares = self._names.shares(text)
        is_named = bool(shares.max() > _WHOLE_NAME)
        return Scores(scores.values + _NAME_BONUS * shares**2, scores.fits or is_named)

    def picture(self, picture: Picture, text: str | None) -> Scores:
        """For a photo or a sketch, and perhaps a `text` that says how the shape should differ."""
        rows = self.encoder(network_images(picture, self.encoder.size))
        (row,) = unit_rows(rows.sum(axis=0, keepdims=True))
        looks = _LOOK_WEIGHT * fits.picture_fits(self._views, row)
        scores = self._for_row(fits.picture_as_text(self.encoder, row), looks, _LEAST_FOR_PICTURES)
        if not text:
            return scores
        change = self._change(fits.best_name(self.encoder, rows), text)
        return scores._replace(values=scores.values + change)

    def shape(self, views: np.ndarray, text: str) -> Scores:
        """For the shape with these `views`, and a `text` that says how it should differ."""
        centre, rows = self._pooled
        (likeness,) = unit_rows(pooled(views[None]) - centre) @ rows.T
        change = self._change(fits.best_name(self.encoder, views), text)
        return Scores(_LIKENESS_WEIGHT * likeness + change, True)

    def _change(self, thing: int, text: str) -> PerShape:
        """How much better each shape fits "chair with armrests" than "chair"."""
        name = thing_names()[thing]
        words = as_words(text).removeprefix("like this").strip(" ,").removeprefix("but ")
        changed, plain = fits.class_logits(self.encoder, self._views, [f"{name} {words}", name]).T
        return changed - 0.8 * plain

    def _for_row(self, row: np.ndarray, added: PerShape | float, least: float) -> Scores:
        ranked, odds = fits.text_fits(
            self.encoder, self._views, self.gallery.additions["rivals"], row
        )
        values = self._smoothed(ranked + added)
        return Scores(values, bool(odds.max() > _LEAST_ODDS or values.max() > least))

    def _smoothed(self, values: PerShape) -> PerShape:
        if (graph := self.gallery.ranker.graph) is None:
            return values
        nearest, distances = graph.neighbours[:, :_NEIGHBOURS], graph.distances[:, :_NEIGHBOURS]
        return fits.with_neighbours(values, nearest, distances, _NEIGHBOUR_WEIGHT)

    @property
    def _views(self) -> fits.Views:
        return self.gallery.additions["views"]

    @cached_property
    def _pooled(self) -> tuple[np.ndarray, np.ndarray]:
        centre = (rows := pooled(self._views)).mean(axis=0)
        return centre, unit_rows(rows - centre)

    @cached_property
    def _names(self) -> NameSearch:
        gallery = self.gallery
        paths = gallery.names if gallery.root else [""] * len(gallery.names)
        return NameSearch(paths, [gallery.parts.get(place) for place in range(len(paths))])
