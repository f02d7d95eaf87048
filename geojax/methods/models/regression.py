"""Estimating a number from a shape's features and its size, with an interval."""

from typing import NamedTuple

import numpy as np

from geojax.learning.contract import Rows, Targets
from geojax.learning.gaussian_process import (
    Blocks,
    GaussianProcess,
    Values,
    fit_process,
    predict_process,
)
from geojax.learning.neighbours.ranking import one_vector_each
from geojax.methods.pipeline import Inputs, Pipeline, PipelineState

CONFIDENCE = 0.9

_PREFERENCE = 2.0  # in log evidence, for the numbers as they are over their logarithms


class Regressor(NamedTuple):
    """A Gaussian process of the numbers or, if `logarithmic`, of their logarithms.

    An interval reaches `margin` to each side, on that scale.
    """

    process: GaussianProcess
    logarithmic: bool
    margin: float = np.inf

    def estimate(self, blocks: Blocks) -> tuple[Values, Values, Values]:
        """The estimate for each row of the `blocks`, and the two ends of its interval."""
        values = np.add.outer([0, -self.margin, self.margin], predict_process(self.process, blocks))
        middle, low, high = np.exp(values) if self.logarithmic else values
        return middle, low, high


def fit_regressor(blocks: Blocks, values: Values, subjects: Targets, seed: int) -> Regressor:
    """Fit the `values`, or their logarithms if those are clearly likelier. It has no margin yet."""
    plain = fit_process(blocks, values, subjects, np.random.default_rng(seed))
    if values.min() > 0:
        logs = fit_process(blocks, np.log(values), subjects, np.random.default_rng(seed))
        # The density of a number is that of its logarithm, over the number.
        if logs.log_evidence - logs.tuned_sum > plain.log_evidence + _PREFERENCE:
            return Regressor(logs, True)
    return Regressor(plain, False)


def conformal_margin(errors: Values) -> float:
    """What a new error stays within, with `CONFIDENCE`, if it is like these held-out `errors`."""
    rank = int(np.ceil(round(CONFIDENCE * (len(errors) + 1), 9)))
    return float(np.sort(np.abs(errors))[rank - 1])


def regression_blocks(pipeline: Pipeline, state: PipelineState, inputs: Inputs) -> Blocks:
    """The blocks of features of some `inputs` with radii, and their size as one more."""
    return pipeline.blocks(state, inputs) | {"size": _log_sizes(inputs)}


def novelty_rows(pipeline: Pipeline, state: PipelineState, inputs: Inputs) -> Rows:
    """The rows by which unfamiliar shapes are told. The size shows a file in another unit."""
    return np.hstack([one_vector_each(pipeline.embed(state, inputs).vectors), _log_sizes(inputs)])


def _log_sizes(inputs: Inputs) -> Rows:
    return np.log(np.asarray(inputs.radii, float))[:, None]
