"""Joining several blocks of features into one row, each with a weight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from geojax._base.arrays import compact, namespace
from geojax.learning.block_weights import Weights, choose_weights
from geojax.learning.contract import Rows, Targets, Transform, row_count, take
from geojax.learning.ridge import KernelRidge
from geojax.training.run import Run


class BlocksState(NamedTuple):
    """The state of each block's transform, and each block's share of the squared distance.

    A block that is left out has None for a weight and not 0, so that the width of the rows follows
    from the structure of the state, as `jit` requires.
    """

    blocks: dict[str, Any]
    weights: dict[str, float | None]

    @classmethod
    def of(cls, blocks: dict[str, Any], weights: Weights) -> "BlocksState":
        """Build the state from `weights` that may be zero."""
        return cls(blocks, {name: weight or None for name, weight in weights.items()})


@dataclass(frozen=True)
class WeightedBlocks(Transform[BlocksState]):
    """A transform that scales several blocks of features by weights, and concatenates them.

    It takes a dictionary of inputs. Each goes through a transform of its own to become a block.

    Attributes:
        blocks: The transform for the input of each name, in the order of the columns.
        candidates: The weights to choose from on the training shapes, the preferred first.
        ridge: With labels, the classifier whose leave-one-out loss makes that choice.
    """

    blocks: Mapping[str, Transform]
    candidates: Sequence[Weights]
    ridge: KernelRidge = KernelRidge()

    def fit(self, inputs: Mapping[str, Any], targets: Targets | None, run: Run) -> BlocksState:
        """Fit each block's transform, and choose the weights."""
        return self.fit_transform(inputs, targets, run)[0]

    def fit_transform(
        self, inputs: Mapping[str, Any], targets: Targets | None, run: Run
    ) -> tuple[BlocksState, Rows]:
        """Return the state and the joined rows, without transforming the blocks twice."""
        states, rows = {}, {}
        for name, block in self.blocks.items():
            states[name], rows[name] = block.fit_transform(inputs[name], targets, run)
        subjects, rng = run.subjects_of(row_count(rows)), run.generator("shares")
        weights = choose_weights(rows, self.candidates, targets, subjects, rng, self.ridge)
        state = BlocksState.of(states, weights)
        return state, _join_blocks(rows, state.weights)

    def transform(self, state: BlocksState, inputs: Mapping[str, Any]) -> Rows:
        """Return the joined rows. A block without a weight is not computed."""
        rows = {
            name: block.transform(state.blocks[name], inputs[name])
            for name, block in self.blocks.items()
            if state.weights[name] is not None
        }
        return _join_blocks(rows, state.weights)

    def transform_separately(
        self, state: BlocksState, inputs: Mapping[str, Any]
    ) -> dict[str, Rows]:
        """Return the rows of every block by its name, without weighting or joining them."""
        return {n: block.transform(state.blocks[n], inputs[n]) for n, block in self.blocks.items()}


def _join_blocks(rows: Mapping[str, Rows], weights: Mapping[str, float | None]) -> Rows:
    """Concatenate the blocks that have a weight, each times the square root of its weight."""
    pairs = ((weights[name], block) for name, block in rows.items())
    weighted = [compact(weight**0.5 * block) for weight, block in pairs if weight is not None]
    return namespace(*weighted).hstack(weighted)


@dataclass(frozen=True)
class SkipMissing(Transform[Any]):
    """A wrapper that lets an `inner` transform ignore the shapes whose inputs hold NaN.

    They are left out of the fit, and their rows are zero, which is the mean of centred rows. So the
    other blocks decide where those shapes rank.
    """

    inner: Transform

    def fit(self, inputs: Mapping[str, Rows], targets: Targets | None, run: Run) -> Any:
        """Fit `inner` on the complete shapes, or on all if fewer than two are complete."""
        present = _is_present(inputs)
        rows = np.flatnonzero(present) if present.sum() > 1 else np.arange(len(present))
        kept_targets = None if targets is None else targets[rows]
        return self.inner.fit(
            take(_fill_missing(inputs), rows), kept_targets, run.select(rows, len(present))
        )

    def transform(self, state: Any, inputs: Mapping[str, Rows]) -> Rows:
        """Return the rows of `inner`, with zeros for the shapes whose inputs hold NaN."""
        return self.inner.transform(state, _fill_missing(inputs)) * _is_present(inputs)[:, None]


def _is_present(inputs: Mapping[str, Rows]) -> Any:
    """Return whether each shape has finite values in all of the `inputs`."""
    xp = namespace(*inputs.values())
    return xp.isfinite(xp.hstack(list(inputs.values()))).all(axis=1)


def _fill_missing(inputs: Mapping[str, Rows]) -> dict[str, Rows]:
    """Replace NaN in the `inputs` by 1, which is safe to take the logarithm of."""
    return {name: namespace(rows).nan_to_num(rows, nan=1) for name, rows in inputs.items()}
