"""All use of Orbax, whose interface is still changing."""

import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from geojax.errors import StorageError
from geojax.files import replacing

# Orbax takes any folder named by a number for its own, so it gets one that holds nothing else.
_OWN_FOLDER, _IDENTITY, _STEPS = "geojax-checkpoint", "identity.txt", "steps"


def _manager(folder: Path) -> ocp.CheckpointManager:
    options = ocp.CheckpointManagerOptions(
        max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
    )
    return ocp.CheckpointManager((folder / _OWN_FOLDER / _STEPS).absolute(), options=options)


def save(folder: Path, step: int, state: Any) -> None:
    """Write atomically. The leaves are NumPy arrays, so any number of devices can resume."""
    leaves = [np.asarray(leaf) for leaf in jax.tree.leaves(state)]
    with _manager(folder) as manager:
        manager.save(step, args=ocp.args.StandardSave(leaves))


def restore(folder: Path, identity: str, like: Any) -> tuple[int, Any]:
    """The last saved step and its state, or step 0 and `like` if there is none that is whole.

    The folder is marked as that of the run with this `identity`, and refused if it is another's.
    """
    _claim(folder / _OWN_FOLDER, identity)
    leaves, structure = jax.tree.flatten(like)
    target = ocp.args.StandardRestore([np.asarray(leaf) for leaf in leaves])
    try:
        with _manager(folder) as manager:
            if (step := manager.latest_step()) is not None:
                return step, jax.tree.unflatten(structure, manager.restore(step, args=target))
    except Exception:  # training is deterministic, so damage costs only time
        shutil.rmtree(folder / _OWN_FOLDER / _STEPS)
    return 0, like


def _claim(own: Path, identity: str) -> None:
    if not own.exists():
        with replacing(own) as scratch:
            scratch.mkdir()
            (scratch / _IDENTITY).write_text(identity)
    if not (own / _IDENTITY).is_file() or (own / _IDENTITY).read_bytes() != identity.encode():
        raise StorageError(
            f"{own}: is the checkpoint of a run with other data, another model or other settings: "
            "choose another folder, or delete this one"
        )
