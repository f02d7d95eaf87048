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

# The share of true values that an interval is meant to cover. A model stores the margin that
# follows from it.
CONFIDENCE = 0.9

# Logarithms are fitted only if they raise the log evidence by this much, which is a Bayes factor of
# about 7. No tuning is on record.
_MIN_LOG_EVIDENCE_GAIN = 2.0


class Regressor(NamedTuple):
    """A Gaussian process of the numbers or, if `logarithmic`, of their logarithms.

    An interval extends by `margin` on each side of an estimate, on the same scale.
    """

    process: GaussianProcess
    logarithmic: bool
    margin: float = np.inf

    def estimate(self, blocks: Blocks) -> tuple[Values, Values, Values]:
        """Return the estimate for each row of the `blocks`, and the two ends of its interval."""
        values = np.add.outer([0, -self.margin, self.margin], predict_process(self.process, blocks))
        middle, low, high = np.exp(values) if self.logarithmic else values
        return middle, low, high


def fit_regressor(blocks: Blocks, values: Values, subjects: Targets, seed: int) -> Regressor:
    """Fit a process to the `values`, or to their logarithms if those fit clearly better.

    The caller sets the `margin`, from held-out errors.
    """
    plain = fit_process(blocks, values, subjects, np.random.default_rng(seed))
    if values.min() > 0:
        logs = fit_process(blocks, np.log(values), subjects, np.random.default_rng(seed))
        # The density of a number is that of its logarithm, divided by the number.
        if logs.log_evidence - logs.value_sum > plain.log_evidence + _MIN_LOG_EVIDENCE_GAIN:
            return Regressor(logs, True)
    return Regressor(plain, False)


def conformal_margin(errors: Values) -> float:
    """Return the bound that a new error stays within at `CONFIDENCE`, from held-out `errors`."""
    rank = int(np.ceil(round(CONFIDENCE * (len(errors) + 1), 9)))
    return float(np.sort(np.abs(errors))[rank - 1])


def regression_blocks(pipeline: Pipeline, state: PipelineState, inputs: Inputs) -> Blocks:
    """Return the shapes' blocks of features, with their log size as one more block."""
    return pipeline.blocks(state, inputs) | {"size": _log_sizes(inputs)}


def novelty_rows(pipeline: Pipeline, state: PipelineState, inputs: Inputs) -> Rows:
    """Return the rows for detecting unfamiliar shapes: the embedding and the log size.

    The size reveals a file in another unit.
    """
    return np.hstack([one_vector_each(pipeline.embed(state, inputs).vectors), _log_sizes(inputs)])


def _log_sizes(inputs: Inputs) -> Rows:
    """Return the logarithm of each shape's radius, as a column."""
    return np.log(np.asarray(inputs.radii, float))[:, None]
