"""Checkpoints of a run. This is all use of Orbax, whose interface is still changing."""

import re
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from geojax._base.errors import StorageError, one_line
from geojax._base.files import PathLike, digest_of
from geojax.nn.batch import Batch
from geojax.training.devices import DEVICE_AXIS
from geojax.training.examples import Examples
from geojax.training.run import CHECKPOINT_PREFIX
from geojax.training.steps import Objective, State, update


def identity(
    objective: Objective,
    optimiser: optax.GradientTransformation,
    start: State,
    data: tuple[Examples, Examples | None],
    options: list[Any],
) -> str:
    """A digest of all that decides a run's result.

    Args:
        objective: The module and the loss. They count by the program that an update traces.
        optimiser: It counts in the same way.
        start: The state before the first update.
        data: The training examples, and those for validation.
        options: Further plain values, such as the seed.
    """

    def step(state: State, example: Examples, key: jax.Array) -> Any:
        batch = Batch(*example, key[None], train=True, axis=DEVICE_AXIS)
        return update(objective, optimiser, state, batch, key)

    trace = jax.make_jaxpr(step, axis_env=[(DEVICE_AXIS, 1)])
    program = trace(start, data[0].rows(slice(1)), jax.random.key(0))
    text = re.sub(r" at 0x\w+", "", repr([program, options]))
    arrays = map(_as_numpy, jax.tree.leaves([start, data, program.consts]))
    return digest_of([text.encode(), *(array.tobytes() for array in arrays)])


def own_folder(folder: PathLike, identity: str) -> Path:
    """Where in `folder` the run with this `identity` keeps its checkpoint. Another's is refused.

    Orbax takes any subfolder that is named by a number for its own, so it gets a folder to itself.
    """
    own = Path(folder).absolute() / f"{CHECKPOINT_PREFIX}{identity[:32]}"
    if others := set(own.parent.glob(f"{CHECKPOINT_PREFIX}*")) - {own}:
        raise StorageError(
            f"{min(others)}: is the checkpoint of a run with other data, another model or other "
            "settings: choose another folder, or delete this one"
        )
    return own


def save(own: Path, step: int, state: Any) -> None:
    """Write a tree of arrays atomically, in such a way that any number of devices can resume."""
    import orbax.checkpoint as ocp  # slow to import

    with _manager(own) as manager:
        manager.save(step, args=ocp.args.StandardSave(list(map(_as_numpy, jax.tree.leaves(state)))))


def restore(own: Path, like: Any) -> tuple[int, Any]:
    """Return the last saved step and its tree, or step 0 and the tree `like` if none was saved.

    Raises:
        StorageError: The checkpoint cannot be read. It is left as it is, since the cause may pass.
    """
    import orbax.checkpoint as ocp

    leaves, structure = jax.tree.flatten(like)
    target = ocp.args.StandardRestore(list(map(_as_numpy, leaves)))
    own.mkdir(parents=True, exist_ok=True)
    try:
        with _manager(own) as manager:
            if (step := manager.latest_step()) is None:
                return 0, like
            restored = manager.restore(step, args=target)
    except MemoryError:
        raise
    except Exception as error:  # Orbax reports a damaged array as a plain Exception
        raise StorageError(
            f"{own}: the checkpoint cannot be read ({one_line(error)[:200]}): try again, or "
            "delete this folder to train from the start"
        ) from error
    return step, jax.tree.unflatten(structure, map(_like, restored, leaves))


def _manager(own: Path) -> Any:
    import orbax.checkpoint as ocp

    options = ocp.CheckpointManagerOptions(
        max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
    )
    return ocp.CheckpointManager(own, options=options)


def _is_key(leaf: Any) -> bool:
    """Optimisers that add noise keep a random key, which NumPy cannot hold."""
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _as_numpy(leaf: Any) -> np.ndarray:
    return np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)


def _like(array: Any, original: Any) -> Any:
    return jax.random.wrap_key_data(array) if _is_key(original) else np.array(array)
