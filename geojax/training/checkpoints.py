"""All use of Orbax, whose interface is still changing."""

import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp


def _manager(folder: Path) -> ocp.CheckpointManager:
    options = ocp.CheckpointManagerOptions(
        max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
    )
    return ocp.CheckpointManager(folder.absolute(), options=options)


def save(folder: Path, step: int, state: Any) -> None:
    """Write atomically. The leaves are NumPy arrays, so any number of devices can resume."""
    leaves = [np.asarray(leaf) for leaf in jax.tree.leaves(state)]
    with _manager(folder) as manager:
        manager.save(step, args=ocp.args.StandardSave(leaves))


def restore(folder: Path, like: Any) -> tuple[int, Any]:
    """The last saved step and its state, or step 0 and `like` if there is none that is whole."""
    leaves, structure = jax.tree.flatten(like)
    target = ocp.args.StandardRestore([np.asarray(leaf) for leaf in leaves])
    try:
        with _manager(folder) as manager:
            if (step := manager.latest_step()) is not None:
                return step, jax.tree.unflatten(structure, manager.restore(step, args=target))
    except Exception:  # training is deterministic, so damage costs only time
        shutil.rmtree(folder)
    return 0, like
