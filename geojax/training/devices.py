"""Sharing work among devices and processes, and compiling a function once for equal modules."""

import operator
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import jax
import numpy as np
from jax.experimental import multihost_utils

from geojax._base.differences import list_differences
from geojax._base.errors import UsageError

# The name of the axis of devices along which a batch is split.
DEVICE_AXIS = "devices"
# The layout of an array of which every device has a copy.
COPIED = jax.P()
# The layout of an array whose rows are divided among the devices.
SPLIT = jax.P(DEVICE_AXIS)

# Calls a function on hashable arguments, and remembers the result.
_cached_call: Callable[..., Any] = lru_cache(maxsize=128)(operator.call)


@dataclass(frozen=True)
class DeviceGroup:
    """The devices that share each batch, which may belong to several processes.

    Attributes:
        devices: The JAX devices, ordered by process.
    """

    devices: tuple[Any, ...]

    @classmethod
    def of(cls, devices: Sequence[Any] | None) -> Self:
        """Return the group of the given `devices`, or of those of all processes."""
        ordered = sorted(devices or jax.devices(), key=lambda device: device.process_index)
        processes = {device.process_index for device in ordered}
        if processes != {jax.process_index()} and len(processes) != jax.process_count():
            raise UsageError("the devices must be this process's own, or some of every process")
        return cls(tuple(ordered))

    def __len__(self) -> int:
        return len(self.devices)

    @property
    def spans_processes(self) -> bool:
        """Whether some of the devices belong to other processes."""
        return self.devices[0].process_index != self.devices[-1].process_index

    @property
    def is_leader(self) -> bool:
        """Whether this is the group's first process, which alone writes checkpoints and logs."""
        return self.devices[0].process_index == jax.process_index()

    def compile(self, function: Any, inputs: tuple[Any, ...], donate: tuple[int, ...] = ()) -> Any:
        """Jit a `function` that each device runs on its share, with the same result on all.

        Args:
            function: It may use collectives over `DEVICE_AXIS`.
            inputs: The layout of each argument, such as `COPIED` or `SPLIT`.
            donate: The positions of the arguments whose memory the result may reuse.
        """
        mapped = jax.shard_map(
            function, mesh=self._mesh, in_specs=inputs, out_specs=COPIED, check_vma=False
        )
        return jax.jit(mapped, donate_argnums=donate)

    def replicate(self, tree: Any) -> Any:
        """Copy a `tree` of arrays, which is the same in every process, to each device."""
        sharding = jax.NamedSharding(self._mesh, COPIED)
        if not self.spans_processes:
            return jax.device_put(tree, sharding)
        return jax.make_array_from_process_local_data(sharding, tree)

    def share(self, rows: np.ndarray) -> np.ndarray:
        """Return those `rows` of a batch that go to this process's devices."""
        return rows[self._is_local.repeat(len(rows) // len(self))]

    def split(self, tree: Any, rows: int) -> Any:
        """Put this process's `share` of a batch of that many `rows`, a `tree`, on its devices."""
        if len(self) == 1:  # a compiled function takes NumPy arrays faster than `device_put` does
            return tree
        sharding = jax.NamedSharding(self._mesh, SPLIT)
        if not self.spans_processes:
            return jax.device_put(tree, sharding)
        place = jax.make_array_from_process_local_data
        return jax.tree.map(lambda own: place(sharding, own, (rows, *own.shape[1:])), tree)

    def from_leader(self, tree: Any) -> Any:
        """Return the leader's `tree` of arrays in every process. All must pass the same shapes."""
        return multihost_utils.broadcast_one_to_all(tree) if self.spans_processes else tree

    def check_agreement(self, description: Mapping[str, str]) -> None:
        """Raise a `UsageError` in every process unless all give the same `description` of a run."""

        def agrees(*texts: str) -> np.ndarray:
            sums = np.array([zlib.crc32(text.encode()) for text in texts], np.uint32)
            return (multihost_utils.process_allgather(sums) == sums).all(axis=0)

        if agrees(str(list(description))).all():
            is_same = agrees(*description.values())
            changed = [name for name, same in zip(description, is_same, strict=True) if not same]
        else:
            changed = ["the module, the loss or the validation data"]
        if changed:
            raise UsageError(
                f"the processes differ in {list_differences(changed)}: each must make the same "
                "call, with all of the data and with a folder of checkpoints that they share"
            )

    @cached_property
    def _mesh(self) -> jax.sharding.Mesh:
        """The devices as one named axis."""
        return jax.sharding.Mesh(self.devices, (DEVICE_AXIS,))

    @cached_property
    def _is_local(self) -> np.ndarray:
        """Whether each device belongs to this process."""
        return np.array([device.process_index == jax.process_index() for device in self.devices])


def is_key(leaf: Any) -> bool:
    """Return whether a `leaf` is a JAX random key, as optimisers that add noise hold."""
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def as_numpy(leaf: Any) -> np.ndarray:
    """Copy a `leaf` from its device as a NumPy array. A random key becomes its raw data."""
    return np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf)


def compile_once(build: Callable[..., Any], *parts: Any) -> Any:
    """Return `build(*parts)`, reusing an earlier result for equal `parts`.

    So repeated fits share one compiled function. Parts that cannot be hashed, such as a module that
    holds a list or an array, are built again each time.
    """
    try:
        hash(parts)
    except TypeError:
        return build(*parts)
    return _cached_call(build, *parts)
