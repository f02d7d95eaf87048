"""Any Flax module as a part of a method.

JAX is imported where a network is needed, so that describing shapes does not wait for it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from geojax import nn, training
from geojax._base.arrays import compact, is_jax, softmax
from geojax._base.errors import UsageError, check_instance
from geojax.learning.contract import (
    Head,
    Probabilities,
    Rows,
    Targets,
    Transform,
    arrays_in,
    is_matrix,
    map_arrays,
    row_count,
)
from geojax.training.run import Run
from geojax.training.schedule import Schedule

# Larger inputs are refused. Raw moments span twenty orders of magnitude, and a network that is
# trained on them fails without any error.
_MAX_INPUT = 1e6
# The number of plain rows that go through a network at once, which bounds the memory in use.
_BLOCK = 4096

Variables = Mapping[str, Any]  # Flax's nested dictionaries of arrays


class NetworkState(NamedTuple):
    """A module's variables: its parameters, and any others such as batch statistics."""

    variables: Variables


@dataclass(frozen=True)
class NetworkClassifier(Head[NetworkState]):
    """A head that trains your Flax module under a softmax layer.

    The module's output is the embedding that `transform` returns.

    Attributes:
        module: Maps a batch of inputs to a batch of features, of any width. The inputs are rows,
            or whatever arrays or dictionary your descriptor returns. If its `__call__` takes
            `train`, it may have dropout and batch statistics.
        optimiser: Any Optax optimiser. By default it is the schedule's Adam.
        schedule: The number of steps and the size of a batch.
        loss: The loss of the logits, as `geojax.training.train` takes it. By default it is
            `CrossEntropy()`.
        augment: A JAX function `(key, inputs, target) -> (inputs, target)` of one example, which
            changes it anew at every step of training, such as by a random rotation.

    Example:
        >>> import flax.linen as nn, numpy as np, optax
        >>> from geojax import learning, training
        >>> module = nn.Sequential((nn.Dense(8), nn.relu))
        >>> head = learning.NetworkClassifier(module, optax.adamw(0.05), training.Schedule(100))
        >>> state = head.fit(np.eye(3), np.arange(3), training.Run())
        >>> head.probabilities(state, np.eye(3)).argmax(axis=1).tolist()
        [0, 1, 2]
    """

    module: Any
    optimiser: Any = None
    schedule: Schedule = Schedule()
    loss: Any = None
    augment: Any = None

    def __post_init__(self) -> None:
        check_instance("a module", self.module)

    def fit(self, inputs: Any, targets: Any, run: Run) -> NetworkState:
        """Train the module and its softmax layer on the `inputs` and their `targets`."""
        classifier = nn.Classifier(self.module, int(targets.max()) + 1)
        loss, stage = self.loss or nn.CrossEntropy(), run.stage("classifier")
        data, held = (_as_network_inputs(inputs), targets), run.validation(inputs, _in_float32)
        variables = train_stage(
            classifier,
            loss,
            data,
            self.schedule,
            stage,
            self.optimiser,
            augment=self.augment,
            validation=held,
        )
        return NetworkState(variables)

    def transform(self, state: NetworkState, inputs: Any) -> Rows:
        """Return the module's output, from before the softmax layer."""
        size = _block_size(inputs, self.schedule)
        return apply_module(self._classifier(state), state.variables, inputs, "embed", size)

    def probabilities(self, state: NetworkState, inputs: Any) -> Probabilities:
        """Return the softmax of the network's logits."""
        size = _block_size(inputs, self.schedule)
        logits = apply_module(self._classifier(state), state.variables, inputs, None, size)
        return softmax(logits)

    def _classifier(self, state: NetworkState) -> Any:
        """Build the module with its softmax layer, for the `state`'s number of classes."""
        return nn.Classifier(self.module, len(state.variables["params"]["softmax"]["bias"]))


@dataclass(frozen=True)
class NetworkEncoder(Transform[NetworkState]):
    """A transform that trains your Flax module without labels, and gives its output.

    Attributes:
        module: Maps a batch of inputs to a batch of features, as in `NetworkClassifier`.
        loss: Its loss, as `geojax.training.train` takes it.
        optimiser: Any Optax optimiser. By default it is the schedule's Adam.
        schedule: The number of steps and the size of a batch.

    Example:
        >>> import numpy as np
        >>> from geojax import learning, nn, training
        >>> step = learning.NetworkEncoder(nn.SparseAutoencoder(2), nn.SparseReconstruction())
        >>> step.fit_transform(np.eye(5), None, training.Run())[1].shape
        (5, 2)
    """

    module: Any
    loss: Any
    optimiser: Any = None
    schedule: Schedule = Schedule()

    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> NetworkState:
        """Train the module on the `inputs`. The `targets` are not used."""
        data, stage = (_as_network_inputs(inputs), None), run.stage("encoder")
        held = run.validation_inputs(inputs, _in_float32)
        variables = train_stage(
            self.module, self.loss, data, self.schedule, stage, self.optimiser, validation=held
        )
        return NetworkState(variables)

    def transform(self, state: NetworkState, inputs: Any) -> Rows:
        """Return the module's output, flattened to a row for each input."""
        size = _block_size(inputs, self.schedule)
        outputs = apply_module(self.module, state.variables, inputs, None, size)
        return outputs.reshape(row_count(inputs), -1)


def train_stage(
    module: Any,
    loss: Any,
    data: Any,
    schedule: Schedule,
    run: Run,
    optimiser: Any = None,
    params: Variables | None = None,
    augment: Any = None,
    validation: Any = None,
) -> Variables:
    """Train a `module` with `geojax.training.train` under a `schedule`, and return its variables.

    The `data` is `(inputs, targets)` or a `Stream`. Without an `optimiser`, the schedule supplies
    one. `params` are the parameters to start from, and `augment` changes each example. The
    `validation` data is scored in batches of the schedule's size, which are known to fit.
    """
    if not isinstance(schedule, Schedule):
        raise UsageError(
            f"the schedule must be like training.Schedule(steps=100), not {schedule!r}"
        )
    from geojax.training.batching import BatchOrder
    from geojax.training.streams import as_stream

    source = as_stream(data)
    # Each bucket's last batch counts as a full one, so that an epoch shows every example.
    examples = BatchOrder(source.size, source.buckets, schedule.batch_size).per_epoch
    examples *= schedule.batch_size
    return training.train(
        module,
        loss,
        data,
        schedule.optimiser(examples) if optimiser is None else optimiser,
        steps=schedule.total_steps(examples),
        batch_size=schedule.batch_size,
        params=params,
        augment=augment,
        validation=None if validation is None else as_stream(validation),
        run=run,
    ).variables


def apply_module(
    module: Any,
    variables: Variables,
    inputs: Any,
    method: str | None = None,
    batch_size: int = _BLOCK,
) -> Any:
    """Return the output of a `module` or of its named `method`, in batches.

    The `inputs` are an array, which is converted to float32, or any pytree of arrays. If they or
    the `variables` are JAX's, so is the result, and it is computed in one batch.
    """
    import jax

    from geojax.training import results

    inputs = _in_float32(inputs)
    if any(map(is_jax, jax.tree.leaves((variables, inputs)))):
        return results.inference_function(module, method)(variables, inputs)
    return results.apply_module(module, variables, inputs, method, batch_size)


def _as_network_inputs(inputs: Any) -> Any:
    """Convert the `inputs` to float32, or raise `UsageError` if they are too large to train on."""
    floats = (array for array in arrays_in(inputs) if array.dtype.kind == "f")
    if (largest := max((np.abs(array).max() for array in floats), default=0)) > _MAX_INPUT:
        raise UsageError(
            f"the network's inputs reach {largest:.0e}: put Whitening() or Standardise() before it"
        )
    return _in_float32(inputs)


def _in_float32(inputs: Any) -> Any:
    """Convert an array, or the floats of a dictionary, to float32. Other pytrees are kept."""
    if isinstance(inputs, dict):
        return map_arrays(lambda a: compact(a) if a.dtype.kind == "f" else a, inputs)
    return compact(inputs) if hasattr(inputs, "astype") else inputs


def _block_size(inputs: Any, schedule: Schedule) -> int:
    """Return the batch size for running a trained network on the `inputs`.

    A cloud or a mesh takes far more memory than a row of features. Those therefore use the batch
    size of training, which is known to fit.
    """
    return _BLOCK if is_matrix(inputs) else schedule.batch_size
