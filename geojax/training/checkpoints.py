"""Saving and restoring the checkpoints of a run.

Only this module uses Orbax, whose interface is still changing. Orbax is slow to import, so this
module is imported only by a run that keeps checkpoints.
"""

import re
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from geojax._base.errors import StorageError, one_line
from geojax._base.files import PathLike, digest_of
from geojax.training.devices import DEVICE_AXIS
from geojax.training.run import CHECKPOINT_PREFIX
from geojax.training.steps import Rows, TrainState, Updater
from geojax.training.streams import Source, Stream


def run_identity(
    updater: Updater, start: TrainState, data: tuple[Source, Source | None], options: list[Any]
) -> str:
    """Return a digest of everything that decides a run's result.

    Args:
        updater: It enters through the traced program of one update.
        start: The state before the first update.
        data: The training examples, and those for validation.
        options: Further plain values, such as the seed.
    """
    first = np.arange(1)
    trace = jax.make_jaxpr(updater, static_argnums=4, axis_env=[(DEVICE_AXIS, 1)])
    rows = Rows(data[0].rows(first), first, first == 0)
    program = trace(start, rows, jax.random.key_data(jax.random.key(0)), 0, data[0].size)
    text = re.sub(r" at 0x\w+", "", repr([program, options]))
    held = [(s.size, s.buckets, s.rows(first)) if isinstance(s, Stream) else s for s in data]
    arrays = map(_as_numpy, jax.tree.leaves([start, held, program.consts]))
    return digest_of([text.encode(), *(array.tobytes() for array in arrays)])


def run_folder(parent: PathLike, identity: str) -> Path:
    """Return the subfolder of `parent` for the checkpoints of the run with this `identity`.

    Orbax treats every subfolder that is named by a number as a checkpoint, so it is not given the
    user's folder itself.

    Raises:
        StorageError: `parent` holds the checkpoint of another run.
    """
    folder = Path(parent).absolute() / f"{CHECKPOINT_PREFIX}{identity[:32]}"
    if others := set(folder.parent.glob(f"{CHECKPOINT_PREFIX}*")) - {folder}:
        raise StorageError(
            f"{min(others)}: is the checkpoint of a run with other data, another model or other "
            "settings: choose another folder, or delete this one"
        )
    return folder


def save(folder: Path, step: int, state: Any) -> None:
    """Write a tree of arrays atomically, as NumPy arrays that any number of devices can restore."""
    with _open_manager(folder) as manager:
        manager.save(step, args=ocp.args.StandardSave(list(map(_as_numpy, jax.tree.leaves(state)))))


def restore(folder: Path, like: Any) -> tuple[int, Any]:
    """Return the last saved step and its tree, or step 0 and the tree `like` if none was saved.

    Raises:
        StorageError: The checkpoint cannot be read. It is left as it is, since the cause may pass.
    """
    leaves, structure = jax.tree.flatten(like)
    target = ocp.args.StandardRestore(list(map(_as_numpy, leaves)))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with _open_manager(folder) as manager:
            if (step := manager.latest_step()) is None:
                return 0, like
            restored = manager.restore(step, args=target)
    except MemoryError:
        raise
    except Exception as error:  # Orbax reports a damaged array as a plain Exception
        raise StorageError(
            f"{folder}: the checkpoint cannot be read ({one_line(error)[:200]}): try again, or "
            "delete this folder to train from the start"
        ) from error
    return step, jax.tree.unflatten(structure, map(_from_numpy, restored, leaves))


def _open_manager(folder: Path) -> Any:
    """Return an Orbax manager for `folder`, which saves synchronously and keeps one checkpoint."""
    options = ocp.CheckpointManagerOptions(
        max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
    )
    return ocp.CheckpointManager(folder, options=options)


def _is_key(leaf: Any) -> bool:
    """Return whether a `leaf` is a JAX random key, as optimisers that add noise hold."""
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _as_numpy(leaf: Any) -> np.ndarray:
    """Convert a `leaf` to a NumPy array. A random key becomes its raw data."""
    return np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)


def _from_numpy(array: Any, original: Any) -> Any:
    """Undo `_as_numpy`: make `array` a random key again if the `original` leaf was one."""
    return jax.random.wrap_key_data(array) if _is_key(original) else np.array(array)
