"""Describing a run part by part, so that a checkpoint of another run can say what differs."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from geojax._base.differences import DIGEST_MARK
from geojax._base.files import digest_of
from geojax.training.devices import DEVICE_AXIS, as_numpy
from geojax.training.examples import Examples
from geojax.training.steps import Rows, TrainState, Updater
from geojax.training.streams import Source, Stream

# Each part of a run by its name in a message, as a short text or as a digest.
Description = dict[str, str]

# The longest text of a field that is shown. A longer one is replaced by its digest.
_MAX_TEXT = 80
# How many examples of a stream are read to recognise it.
_STREAM_SAMPLE = 4


def describe_arguments(
    module: nn.Module, loss: Any, data: tuple[Source, Source | None], options: Mapping[str, Any]
) -> Description:
    """Describe what the caller of `train` chose, except for the optimiser and the augmentation.

    Args:
        module: Its class and each of its fields are described.
        loss: The same, if it is a dataclass.
        data: The training examples, and those for validation.
        options: Further arguments by name, such as the seed.
    """
    described = describe_fields("the module", module)
    described |= describe_fields("the loss", loss) if dataclasses.is_dataclass(loss) else {}
    for name, source in zip(("training", "validation"), data, strict=True):
        described |= describe_data(name, source)
    return described | {name: _text(value) for name, value in options.items()}


def describe_fields(name: str, value: Any) -> Description:
    """Describe a `value` called `name`, and if it is a module or a dataclass each field too."""
    return {
        f"{name}'s {path.removeprefix('.')}" if path else name: text
        for path, text in _fields("", value)
    }


def describe_data(name: str, source: Source | None) -> Description:
    """Describe the examples for `name`, which is training or validation.

    Examples in memory are digested whole. Of a stream, only a few spread over it are read.
    """
    size = {f"the number of {name} examples": str(source.size if source else 0)}
    if source is None:
        return size
    samples = [source]
    if isinstance(source, Stream):
        spread = np.unique(np.linspace(0, source.size - 1, _STREAM_SAMPLE).astype(int))
        samples = [source.rows(index) for index in spread[:, None]]
    inputs, targets = zip(*samples, strict=True)
    parts = {"inputs": inputs, "targets": targets, "buckets": source.buckets}
    return size | {f"the {name} {part}": _digest("", tree) for part, tree in parts.items()}


def describe_code(updater: Updater, start: TrainState, example: Examples) -> Description:
    """Describe the computation itself, by the programs that JAX traces for one `example`.

    This notices an edit to a function, which no argument shows.
    """
    objective, key = updater.objective, jax.random.key(0)
    rows = Rows(example, np.arange(1), np.ones(1, bool))

    def loss(state: TrainState, rows: Rows, key: jax.Array) -> Any:
        return objective(state.params, state.collections, rows.as_batch(key, train=True), key)

    return {
        "the code of the module or the loss": _program(loss, start, rows, key),
        "the initial weights": _program(objective.initial_variables, key, example),
        "the augmentation": _program(updater.augmented, rows, key),
    }


def describe_optimiser(optimiser: optax.GradientTransformation, params: Any) -> dict[str, Any]:
    """Describe an `optimiser`, which is a pair of functions and so has no fields to read.

    Returns:
        A digest of its `program`, the decimal `constants` in that, the `layout` of its state, and
        the size of each array after a trial `first_step`. A schedule of the learning rate that is
        stretched over more steps changes only the first two.
    """

    def value(params: Any) -> jax.Array:
        return optax.tree.norm(params, squared=True)

    def step(params: Any, state: Any) -> Any:
        gradients = jax.tree.map(lambda array: jnp.full_like(array, 0.5), params)
        return optax.with_extra_args_support(optimiser).update(
            gradients, state, params, value=value(params), grad=gradients, value_fn=value
        )

    params = jax.tree.map(np.ones_like, params)
    state = optimiser.init(params)
    traced = jax.jit(step).trace(params, state)
    decimals = re.findall(r"\d+\.\d+(?:e-?\d+)?", text := _without_addresses(traced.jaxpr))
    after = map(as_numpy, jax.tree.leaves(traced.lower().compile()(params, state)))
    return {
        "program": _digest(text, [traced.jaxpr.consts, state]),
        "constants": sorted({f"{float(decimal):.6g}" for decimal in decimals}),
        "layout": _digest(str([np.shape(leaf) for leaf in jax.tree.leaves(state)]), []),
        "first_step": [float(np.abs(array.astype(float)).sum()) for array in after],
    }


def starts_alike(stored: Mapping[str, Any], given: Mapping[str, Any]) -> bool:
    """Return whether two described optimisers hold the same state, and take the same first step."""
    is_same_layout = stored["layout"] == given["layout"]
    return is_same_layout and np.allclose(stored["first_step"], given["first_step"], 1e-5, 0, True)


def optimiser_difference(stored: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    """Say that two described optimisers differ, with the constants that only one of them has."""
    old, new = set(stored["constants"]), set(given["constants"])
    if stored["layout"] != given["layout"] or not (old - new and new - old):
        return "the optimiser"
    before, now = (", ".join(sorted(numbers)) for numbers in (old - new, new - old))
    return f"the optimiser (its numbers: {before} there, {now} here)"


def _fields(path: str, value: Any) -> Iterator[tuple[str, str]]:
    """Flatten a Flax module or other dataclass into pairs of a dotted path and a value as text."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield path, type(value).__name__
        for field in dataclasses.fields(value):
            if field.name != "parent":
                yield from _fields(f"{path}.{field.name}", getattr(value, field.name))
    elif isinstance(value, tuple | list) and any(map(dataclasses.is_dataclass, value)):
        yield path, f"{len(value)} parts"
        for index, part in enumerate(value):
            yield from _fields(f"{path}[{index}]", part)
    else:
        yield path, _text(value)


def _text(value: Any) -> str:
    """Return a short text for a `value` that is the same in every process, or else its digest."""
    value = value.item() if isinstance(value, np.generic) else value
    leaves = jax.tree.leaves(value)
    if arrays := [leaf for leaf in leaves if isinstance(leaf, np.ndarray | jax.Array)]:
        return _digest("", arrays)
    if not all(isinstance(leaf, int | float | str | Sequence) for leaf in leaves):
        # Functions and other objects go by name. What they do is seen by `describe_code`.
        return " ".join(getattr(leaf, "__name__", type(leaf).__name__) for leaf in leaves)
    return text if len(text := repr(value)) <= _MAX_TEXT else _digest(text, [])


def _program(function: Callable[..., Any], *arguments: Any) -> str:
    """Return a digest of the program that JAX traces for a `function` of these `arguments`."""
    program = jax.make_jaxpr(function, axis_env=[(DEVICE_AXIS, 1)])(*arguments)
    return _digest(_without_addresses(program), program.consts)


def _without_addresses(program: Any) -> str:
    """Return the text of a traced `program`, without the memory addresses of functions."""
    return re.sub(r" at 0x\w+", "", repr(program))


def _digest(text: str, tree: Any) -> str:
    """Return a digest of a `text`, and of the shapes and the numbers of a `tree` of arrays."""
    arrays = list(map(as_numpy, jax.tree.leaves(tree)))
    shapes = str([array.shape for array in arrays])
    contents = (array.tobytes() for array in arrays)
    return DIGEST_MARK + digest_of(chain([text.encode(), shapes.encode()], contents))
