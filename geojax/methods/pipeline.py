"""The composition that every method is: a descriptor, transforms, and a head."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, cast

import numpy as np
from jaxtyping import Float

from geojax._base.errors import DataError
from geojax.data.extraction.readout import in_memory
from geojax.descriptors.contract import Readout
from geojax.learning.blocks import WeightedBlocks
from geojax.learning.chain import Chain
from geojax.learning.contract import Head, Probabilities, Rows, Targets, Transform, row_count, take
from geojax.learning.neighbours.ranker import Embedding, RankingSettings
from geojax.learning.neighbours.ranking import Vectors, one_vector_each
from geojax.training.run import Run

_BLOCK = 4096  # shapes at once, since features may be far wider than what a head makes of them

PerShape = Float[np.ndarray, " _shapes"]


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a pipeline is given of some shapes. Those parts that were not asked for are None.

    Attributes:
        values: The readout of each: an array, a dictionary of arrays, or arrays left on disk.
        log_sizes: The logarithm of the root of each one's area.
        fingerprints: Numbers that each shares with its copies alone.
        radii: Each one's radius of gyration, in millimetres.
    """

    values: Any
    log_sizes: PerShape | None = None
    fingerprints: Rows | None = None
    radii: PerShape | None = None

    def __len__(self) -> int:
        return row_count(self.values)

    def __getitem__(self, rows: Any) -> Self:
        parts = {name: take(part, rows) for name, part in vars(self).items() if part is not None}
        return replace(self, **parts)


class PipelineState(NamedTuple):
    """What was fitted: each transform's state, the shapes' mean log size, and the head's state."""

    transforms: tuple[Any, ...]
    mean_log_size: float
    head: Any


@dataclass(frozen=True)
class Pipeline:
    """A shape's descriptor goes through the transforms, gains its size, and meets the head.

    Attributes:
        readout: What is cached of a shape, and what of that the transforms are given.
        transforms: They are fitted one after another.
        head: With labels, a classifier. Without, a last transform or None.
        ranking: How the resulting vectors are compared.
        keep_size: Whether the logarithm of the size is a further feature for the head.
        fit_limit: With more shapes than this, it is fitted on a sample.
    """

    readout: Readout
    transforms: tuple[Transform, ...] = ()
    head: Transform | None = None
    ranking: RankingSettings = RankingSettings()
    keep_size: bool = False
    fit_limit: int | None = None

    @property
    def classifier(self) -> Head:
        """The head of a pipeline for labels."""
        return cast(Head, self.head)

    def fit(self, inputs: Inputs, targets: Targets | None, run: Run) -> PipelineState:
        """Fit each part on the `inputs` of the training shapes, and their `targets` if any."""
        if self.fit_limit and len(inputs) > self.fit_limit:
            sample = np.sort(run.generator("sample").permutation(len(inputs))[: self.fit_limit])
            run = run.select(sample, len(inputs))
            inputs, targets = inputs[sample], None if targets is None else targets[sample]
        chain, values = Chain(self.transforms), in_memory(inputs.values)
        size = 0.0 if inputs.log_sizes is None else float(inputs.log_sizes.mean())
        if self.head is None:
            return PipelineState(chain.fit(values, targets, run), size, None)
        states, features = chain.fit_transform(values, targets, run)
        features = self._with_size(_checked(features, len(inputs)), inputs, size)
        return PipelineState(states, size, self.head.fit(features, targets, run))

    def embed(self, state: PipelineState, inputs: Inputs) -> Embedding:
        """What the shapes with these `inputs` are ranked by, under a fitted `state`."""
        vectors = self._through(self.head.transform if self.head else None, state, inputs)
        fingerprints = inputs.fingerprints if self.ranking.copies_first else None
        return Embedding(vectors, None if fingerprints is None else fingerprints.astype(np.float32))

    def blocks(self, state: PipelineState, inputs: Inputs) -> dict[str, Rows]:
        """The features without labels, with each block apart if the method joins several."""
        if len(self.transforms) == 1 and isinstance(joining := self.transforms[0], WeightedBlocks):
            return joining.apart(state.transforms[0], in_memory(inputs.values))
        return {"shape": one_vector_each(self.embed(state, inputs).vectors)}

    def probabilities(self, state: PipelineState, inputs: Inputs) -> Probabilities:
        """The classifier's probability of each class, for the shapes with these `inputs`."""
        return self._through(self.classifier.probabilities, state, inputs)

    def novelty(self, state: PipelineState, inputs: Inputs) -> PerShape:
        """The classifier's own judgement of how unfamiliar the shapes with these `inputs` are."""
        return self._through(lambda *a: self.classifier.novelty(*a)[:, None], state, inputs)[:, 0]

    def novelty_features(self, state: PipelineState, inputs: Inputs) -> Rows:
        """The rows by which unfamiliar shapes are told, for the shapes with these `inputs`."""
        return self._through(self.classifier.novelty_features, state, inputs)

    def _through(
        self, last: Callable[[Any, Any], Any] | None, state: PipelineState, inputs: Inputs
    ) -> Vectors:
        outputs = []
        for rows in np.array_split(np.arange(len(inputs)), -(-len(inputs) // _BLOCK)):
            block = inputs[rows]
            features = Chain(self.transforms).transform(state.transforms, in_memory(block.values))
            features = self._with_size(_checked(features, len(rows)), block, state.mean_log_size)
            outputs.append(_checked(last(state.head, features), len(rows)) if last else features)
        return np.concatenate(outputs)

    def _with_size(self, features: Vectors, inputs: Inputs, mean: float) -> Vectors:
        """Where each view has a vector, each gets the size."""
        if inputs.log_sizes is None or not self.keep_size:
            return features
        sizes = np.expand_dims(inputs.log_sizes - mean, tuple(range(1, features.ndim)))
        column = np.broadcast_to(sizes, (*features.shape[:-1], 1))
        return np.concatenate([features, column], axis=-1, dtype=features.dtype)


def _checked(outputs: Any, shapes: int) -> Vectors:
    """A user's own part may give anything, and NaN would be ranked without a word."""
    array = np.asarray(outputs)
    if array.ndim not in (2, 3) or len(array) != shapes or array.dtype.kind not in "fiub":
        raise DataError(
            f"a part of the method must give a row of numbers for each of {shapes:,} shapes, "
            f"and gave {array.dtype} in the shape {array.shape}"
        )
    if not np.isfinite(array).all():
        raise DataError("a part of the method gave NaN or infinity")
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)
