"""Compute the features that an analysis uses, from a method's inputs.

To rank and classify, methods give their features equal variance. A morphospace is to show which
directions vary most, so an analysis leaves that step out.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from geojax.learning.blocks import SkipMissing, WeightedBlocks
from geojax.learning.chain import Apply, Chain
from geojax.learning.contract import Rows, Transform
from geojax.learning.neighbours.ranking import one_vector_each
from geojax.learning.projection import PCA
from geojax.learning.scaling import NormaliseGroups
from geojax.learning.views import WhitenedViews
from geojax.learning.vocabulary import Vocabulary, root_histograms
from geojax.learning.whitening import Whitening
from geojax.methods.building import for_regression
from geojax.methods.composed import Composed
from geojax.methods.contract import Method
from geojax.methods.pipeline import Inputs
from geojax.training.run import Run


def features_of(method: Method, inputs: Inputs, run: Run, *, standardise: bool) -> Rows:
    """Fit a method without labels, and return a row of features for each shape.

    Args:
        method: The method. Transforms that the user composed it of are applied as they are, and
            so is the whitening of a network's input.
        inputs: Its inputs.
        run: The seed.
        standardise: Whether to whiten or standardise as the method does for its scores.
    """
    pipeline = (for_regression(method) if standardise else method).pipeline(supervised=False)
    has_user_transforms = isinstance(method, Composed) and bool(method.transforms)
    feeds_network = pipeline.head is not None and not isinstance(pipeline.head, PCA)
    if not (standardise or has_user_transforms or feeds_network):
        pipeline = replace(pipeline, transforms=tuple(map(_without_whitening, pipeline.transforms)))
    return one_vector_each(pipeline.embed(pipeline.fit(inputs, None, run), inputs).vectors)


def _without_whitening(step: Transform) -> Transform:
    """Return a `step` without any whitening or standardising that it does."""
    match step:
        case Whitening():
            return Apply(np.log)
        case WhitenedViews():
            mean_view = Apply(lambda views: views.mean(1, float, keepdims=True))
            return Chain((mean_view, NormaliseGroups()))
        case Vocabulary():
            return _RootHistograms(step.words, step.sample)
        case Chain():
            return Chain(tuple(map(_without_whitening, step.steps)))
        case SkipMissing():
            return SkipMissing(_without_whitening(step.inner))
        case WeightedBlocks():
            return replace(step, blocks={n: _without_whitening(b) for n, b in step.blocks.items()})
    return step


class _RootHistograms(Vocabulary):
    """A bag of words that gives the square roots of its histograms, without standardising them."""

    def transform(self, state: Any, inputs: Any) -> Rows:
        """Return the square root of each shape's normalised histogram of words."""
        return root_histograms(state.centres, inputs)
