"""Joining several blocks of features into one row, each with a weight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from geojax.learning.block_weights import Weights, choose_weights
from geojax.learning.contract import Rows, Targets, Transform
from geojax.training.run import Run


class BlocksState(NamedTuple):
    """The state of each block's transform, and each block's share of the squared distance."""

    blocks: dict[str, Any]
    weights: dict[str, float]


@dataclass(frozen=True)
class WeightedBlocks(Transform[BlocksState]):
    """Transforms each input of a dictionary to rows of length 1, and joins those side by side.

    Attributes:
        blocks: The transform for the input of each name, in the order of the columns.
        candidates: The weights to choose from on the training shapes, the safest first.
    """

    blocks: Mapping[str, Transform]
    candidates: Sequence[Weights]

    def fit(self, inputs: Mapping[str, Any], targets: Targets | None, run: Run) -> BlocksState:
        return self.fit_transform(inputs, targets, run)[0]

    def fit_transform(
        self, inputs: Mapping[str, Any], targets: Targets | None, run: Run
    ) -> tuple[BlocksState, Rows]:
        states, rows = {}, {}
        for name, block in self.blocks.items():
            states[name], rows[name] = block.fit_transform(inputs[name], targets, run)
        weights = choose_weights(rows, self.candidates, targets, run.generator("shares"))
        return BlocksState(states, dict(weights)), _joined(rows, weights)

    def transform(self, state: BlocksState, inputs: Mapping[str, Any]) -> Rows:
        rows = {
            name: block.transform(state.blocks[name], inputs[name])
            for name, block in self.blocks.items()
            if state.weights[name]
        }
        return _joined(rows, state.weights)


def _joined(rows: Mapping[str, Rows], weights: Weights) -> Rows:
    weighted = [weights[name] ** 0.5 * block for name, block in rows.items() if weights[name]]
    return np.hstack(weighted, dtype=np.float32)
