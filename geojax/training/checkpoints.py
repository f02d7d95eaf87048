"""All use of Orbax, whose interface is still changing."""

import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from geojax.errors import StorageError

_PREFIX = "geojax-checkpoint-"


def own_folder(folder: Path, identity: str) -> Path:
    """Where in `folder` the run with this digest keeps its checkpoint. Another's is refused.

    Orbax takes any subfolder that is named by a number for its own, so it gets a folder to itself.
    """
    own = folder.absolute() / f"{_PREFIX}{identity[:32]}"
    if others := set(folder.absolute().glob(f"{_PREFIX}*")) - {own}:
        raise StorageError(
            f"{min(others)}: is the checkpoint of a run with other data, another model or other "
            "settings: choose another folder, or delete this one"
        )
    return own


def save(own: Path, step: int, state: Any) -> None:
    """Write atomically. The leaves are NumPy arrays, so any number of devices can resume."""
    leaves = [np.asarray(leaf) for leaf in jax.tree.leaves(state)]
    with _manager(own) as manager:
        manager.save(step, args=ocp.args.StandardSave(leaves))


def restore(own: Path, like: Any) -> tuple[int, Any]:
    """The last saved step and its state, or step 0 and `like` if there is none that is whole."""
    leaves, structure = jax.tree.flatten(like)
    target = ocp.args.StandardRestore([np.asarray(leaf) for leaf in leaves])
    own.mkdir(parents=True, exist_ok=True)
    try:
        with _manager(own) as manager:
            if (step := manager.latest_step()) is not None:
                return step, jax.tree.unflatten(structure, manager.restore(step, args=target))
    except Exception:  # training is deterministic, so damage costs only time
        shutil.rmtree(own)
    return 0, like


def _manager(own: Path) -> ocp.CheckpointManager:
    options = ocp.CheckpointManagerOptions(
        max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
    )
    return ocp.CheckpointManager(own, options=options)
