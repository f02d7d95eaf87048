"""Joining several blocks of features into one row, each with a weight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from geojax.learning.block_weights import Weights, choose_weights
from geojax.learning.contract import Rows, Targets, Transform, row_count, take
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
        candidates: The weights to choose from on the training shapes, the preferred first.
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
        subjects = run.subjects_of(row_count(rows))
        weights = choose_weights(rows, self.candidates, targets, subjects, run.generator("shares"))
        return BlocksState(states, dict(weights)), _joined(rows, weights)

    def transform(self, state: BlocksState, inputs: Mapping[str, Any]) -> Rows:
        rows = {
            name: block.transform(state.blocks[name], inputs[name])
            for name, block in self.blocks.items()
            if state.weights[name]
        }
        return _joined(rows, state.weights)

    def apart(self, state: BlocksState, inputs: Mapping[str, Any]) -> dict[str, Rows]:
        """The rows of each block, whatever its weight."""
        return {n: block.transform(state.blocks[n], inputs[n]) for n, block in self.blocks.items()}


def _joined(rows: Mapping[str, Rows], weights: Weights) -> Rows:
    weighted = [weights[name] ** 0.5 * block for name, block in rows.items() if weights[name]]
    return np.hstack(weighted, dtype=np.float32)


@dataclass(frozen=True)
class SkipMissing(Transform[Any]):
    """Keeps the shapes with NaN in a dictionary of inputs away from an `inner` transform.

    Their rows are zero, which is the mean of centred rows. So other blocks decide about them.
    """

    inner: Transform

    def fit(self, inputs: Mapping[str, Rows], targets: Targets | None, run: Run) -> Any:
        present = _is_present(inputs)
        rows = np.flatnonzero(present) if present.sum() > 1 else np.arange(len(present))
        own = None if targets is None else targets[rows]
        return self.inner.fit(take(_filled(inputs), rows), own, run.select(rows, len(present)))

    def transform(self, state: Any, inputs: Mapping[str, Rows]) -> Rows:
        return self.inner.transform(state, _filled(inputs)) * _is_present(inputs)[:, None]


def _is_present(inputs: Mapping[str, Rows]) -> np.ndarray:
    return np.isfinite(np.hstack(list(inputs.values()))).all(axis=1)


def _filled(inputs: Mapping[str, Rows]) -> dict[str, Rows]:
    return {name: np.nan_to_num(rows, nan=1) for name, rows in inputs.items()}
