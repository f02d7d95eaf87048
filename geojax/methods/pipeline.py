"""The pipeline that every method builds: a descriptor, transforms, and a head."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, cast

import numpy as np
from jaxtyping import Float

from geojax._base.arrays import namespace
from geojax._base.errors import DataError
from geojax.data.extraction.readout import in_memory
from geojax.descriptors.contract import Readout
from geojax.learning.blocks import WeightedBlocks
from geojax.learning.chain import Chain
from geojax.learning.contract import (
    Head,
    Probabilities,
    Rows,
    Targets,
    Transform,
    arrays_in,
    is_matrix,
    row_count,
    take,
)
from geojax.learning.neighbours.ranker import Embedding, RankingSettings
from geojax.learning.neighbours.ranking import Vectors, one_vector_each
from geojax.learning.sampling import random_sample
from geojax.training.run import Run

# The number of shapes that are transformed at once. It bounds the memory in use, since features may
# be far wider than the head's output.
_BATCH = 4096

PerShape = Float[np.ndarray, " _shapes"]


@dataclass(frozen=True, eq=False)
class Inputs:
    """A pipeline's inputs for some shapes. The parts that were not asked for are None.

    Attributes:
        values: The readout of each: an array, a dictionary of arrays, or arrays left on disk.
        log_sizes: The logarithm of the square root of each one's area.
        fingerprints: For each shape, numbers that only its copies share.
        radii: Each one's radius of gyration, in millimetres.
    """

    values: Any
    log_sizes: PerShape | None = None
    fingerprints: Rows | None = None
    radii: PerShape | None = None

    def __len__(self) -> int:
        return row_count(self.values)

    def __getitem__(self, rows: Any) -> Self:
        """Return the inputs of the shapes at these `rows`."""
        parts = {name: take(part, rows) for name, part in vars(self).items() if part is not None}
        return replace(self, **parts)


class PipelineState(NamedTuple):
    """A fitted pipeline: each transform's state, the mean log size, and the head's state."""

    transforms: tuple[Any, ...]
    mean_log_size: float
    head: Any


@dataclass(frozen=True)
class Pipeline:
    """A method's parts, in the order in which a shape passes through them.

    The descriptor's readout goes through the transforms, the size may be appended, and the result
    goes to the head.

    Attributes:
        readout: What is cached of a shape, and what of that the transforms are given.
        transforms: The steps, which are fitted one after another.
        head: With labels, a classifier. Without, a last transform or None.
        ranking: How the resulting vectors are compared.
        keep_size: Whether the logarithm of the size is a further feature for the head.
        fit_limit: With more shapes than this, it is fitted on a sample.
        shaped: Whether the head takes arrays of any shape and dictionaries of them, besides rows.
    """

    readout: Readout
    transforms: tuple[Transform, ...] = ()
    head: Transform | None = None
    ranking: RankingSettings = RankingSettings()
    keep_size: bool = False
    fit_limit: int | None = None
    shaped: bool = False

    @property
    def classifier(self) -> Head:
        """The head, for a pipeline that learns from labels."""
        return cast(Head, self.head)

    @property
    def takes_meshes(self) -> bool:
        """Whether the head is a network on meshes, which reads their arrays as it needs them."""
        return isinstance(self.head, Head) and self.head.takes_meshes

    def fit(self, inputs: Inputs, targets: Targets | None, run: Run) -> PipelineState:
        """Fit each part on the `inputs` of the training shapes, and their `targets` if any."""
        given = inputs
        if self.fit_limit and len(inputs) > self.fit_limit:
            sample = random_sample(len(inputs), self.fit_limit, run.generator("sample"))
            run = run.select(sample, len(inputs))
            inputs, targets = inputs[sample], None if targets is None else targets[sample]
        chain, values = Chain(self.transforms), in_memory(inputs.values)
        size = 0.0 if inputs.log_sizes is None else float(inputs.log_sizes.mean())
        chain_run = run.after(given, values, lambda held_out: in_memory(held_out.values))
        if self.head is None:
            return PipelineState(chain.fit(values, targets, chain_run), size, None)
        states, features = chain.fit_transform(values, targets, chain_run)
        features = self._head_inputs(features, inputs, size)

        def head_inputs(held_out: Inputs) -> Any:
            outputs = chain.transform(states, in_memory(held_out.values))
            return self._head_inputs(outputs, held_out, size)

        run = run.after(given, features, head_inputs)
        return PipelineState(states, size, self.head.fit(features, targets, run))

    def embed(self, state: PipelineState, inputs: Inputs) -> Embedding:
        """Return the vectors and fingerprints by which the shapes with these `inputs` are
        ranked.
        """
        vectors = self._run_batches(self.head.transform if self.head else None, state, inputs)
        fingerprints = inputs.fingerprints if self.ranking.copies_first else None
        return Embedding(vectors, None if fingerprints is None else fingerprints.astype(np.float32))

    def blocks(self, state: PipelineState, inputs: Inputs) -> dict[str, Rows]:
        """Return the unsupervised features by block, unweighted if the method joins several."""
        if len(self.transforms) == 1 and isinstance(blocks := self.transforms[0], WeightedBlocks):
            return blocks.transform_separately(state.transforms[0], in_memory(inputs.values))
        return {"shape": one_vector_each(self.embed(state, inputs).vectors)}

    def probabilities(self, state: PipelineState, inputs: Inputs) -> Probabilities:
        """Return the classifier's probability of each class, for each shape."""
        return self._run_batches(self.classifier.probabilities, state, inputs)

    def novelty(self, state: PipelineState, inputs: Inputs) -> PerShape:
        """Return the classifier's own novelty score for each shape: above 0 if it is unfamiliar."""
        return self._run_batches(lambda *a: self.classifier.novelty(*a)[:, None], state, inputs)[
            :, 0
        ]

    def novelty_features(self, state: PipelineState, inputs: Inputs) -> Rows:
        """Return the rows in which distance from the training shapes marks an unfamiliar shape."""

        def rows(head_state: Any, features: Any) -> Rows:
            # Distances between raw clouds or meshes mean little, so the head's embedding is used.
            if self.shaped and not is_matrix(features):
                return one_vector_each(np.asarray(self.classifier.transform(head_state, features)))
            return self.classifier.novelty_features(head_state, features)

        return self._run_batches(rows, state, inputs)

    def _run_batches(
        self, last: Callable[[Any, Any], Any] | None, state: PipelineState, inputs: Inputs
    ) -> Vectors:
        """Pass the `inputs` through the transforms in batches, and then through `last` if given.

        `last` is a method of the head, and gets the head's state and the features.
        """
        outputs = []
        for rows in np.array_split(np.arange(len(inputs)), -(-len(inputs) // _BATCH)):
            batch = inputs[rows]
            features = Chain(self.transforms).transform(state.transforms, in_memory(batch.values))
            features = self._head_inputs(features, batch, state.mean_log_size)
            outputs.append(_check_rows(last(state.head, features), len(rows)) if last else features)
        return np.concatenate(outputs)

    def _head_inputs(self, features: Any, inputs: Inputs, mean_log_size: float) -> Any:
        """Check the `features` that the transforms made of the `inputs`, and append any size."""
        if self.takes_meshes:
            return features
        if self.shaped and not is_matrix(features):
            for array in arrays_in(features):
                _check_rows(np.reshape(array, (*np.shape(array)[:1], -1)), len(inputs))
            return features
        return self._append_size(_check_rows(features, len(inputs)), inputs, mean_log_size)

    def _append_size(self, features: Vectors, inputs: Inputs, mean: float) -> Vectors:
        """With `keep_size`, append each shape's log size, less the `mean`, to each of its
        vectors.
        """
        if inputs.log_sizes is None or not self.keep_size:
            return features
        return append_column(features, inputs.log_sizes - mean)


def append_column(features: Any, numbers: Any) -> Any:
    """Append one of the `numbers` to each shape's `features`, or to each of its vectors."""
    xp = namespace(features, numbers)
    column = xp.expand_dims(numbers, tuple(range(1, features.ndim)))
    column = xp.broadcast_to(column, (*features.shape[:-1], 1)).astype(features.dtype)
    return xp.concat([features, column], axis=-1)


def _check_rows(outputs: Any, shapes: int) -> Vectors:
    """Return a part's `outputs` as floats, or raise `DataError` unless each shape has finite rows.

    A user's own part may return anything, and NaN would otherwise be ranked silently.
    """
    array = np.asarray(outputs)
    if array.ndim not in (2, 3) or len(array) != shapes or array.dtype.kind not in "fiub":
        raise DataError(
            f"a part of the method must give a row of numbers for each of {shapes:,} shapes, "
            f"and gave {array.dtype} in the shape {array.shape}"
        )
    if not np.isfinite(array).all():
        raise DataError("a part of the method gave NaN or infinity")
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)
