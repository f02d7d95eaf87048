"""Writing and reading the checkpoints of a run.

Only this module uses Orbax, whose interface is still changing. Orbax is slow to import, so this
module is imported only by a run that keeps checkpoints.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax import serialization, traverse_util

from geojax._base.errors import StorageError, one_line
from geojax._base.files import PathLike
from geojax.training.devices import as_numpy, is_key
from geojax.training.history import History
from geojax.training.run import CHECKPOINT_PREFIX
from geojax.training.steps import TrainState

# The name of the subfolder for a run's checkpoints. It ends in the version of their format.
_SUBFOLDER = f"{CHECKPOINT_PREFIX}v2"


class CheckpointFolder:
    """The checkpoints of one run, each with a description of that run in JSON.

    Orbax treats every subfolder that is named by a number as a checkpoint, so they are kept in a
    subfolder of the user's folder `parent`.

    Raises:
        StorageError: `parent` holds a checkpoint in another format.
    """

    def __init__(self, parent: PathLike) -> None:
        self.path = Path(parent).absolute() / _SUBFOLDER
        others = set(self.path.parent.glob(f"{CHECKPOINT_PREFIX}*")) - {self.path}
        if others := {other for other in others if any(other.glob("*"))}:
            raise StorageError(
                f"{min(others)}: is a checkpoint of another version of geojax, which this one "
                "cannot read: finish the run with that version, choose another folder, or delete "
                "this one to train from the start"
            )

    def steps(self) -> list[int]:
        """Return the step of each complete checkpoint, in order."""
        if not self.path.is_dir():
            return []
        with self._reading() as manager:
            return sorted(manager.all_steps())

    def about(self, step: int) -> dict[str, Any]:
        """Return the JSON that was saved with the checkpoint at a `step`."""
        with self._reading() as manager:
            return manager.restore(
                step, args=ocp.args.Composite(about=ocp.args.JsonRestore())
            ).about

    def save(self, history: History, about: Mapping[str, Any], replaces: int | None) -> None:
        """Write a checkpoint atomically, and then delete the one at the step that it `replaces`.

        It holds NumPy arrays, which any number of devices can restore.
        """
        flat = traverse_util.flatten_dict(_as_dictionary(history))
        arrays = list(map(as_numpy, flat.values()))
        layout = [(path, a.shape, a.dtype.name) for path, a in zip(flat, arrays, strict=True)]
        about = {**about, "layout": layout, "monitor": history.monitor}
        items = ocp.args.Composite(
            arrays=ocp.args.StandardSave([array for array in arrays if array.size]),
            about=ocp.args.JsonSave(about),
        )
        self.path.mkdir(parents=True, exist_ok=True)
        with self._manager(cleanup_tmp_directories=True) as manager:
            manager.save(history.step, args=items)
            if replaces is not None:
                manager.delete(replaces)

    def restore(self, step: int, like: TrainState | None = None) -> History:
        """Return the history that was saved at a `step`.

        Its state has the structure of `like`. Without that, the variables are nested dictionaries,
        and the optimiser's state is a list of arrays.
        """
        about = self.about(step)
        flat = {tuple(path): np.empty(shape, dtype) for path, shape, dtype in about["layout"]}
        stored = {path: array for path, array in flat.items() if array.size}
        items = ocp.args.Composite(arrays=ocp.args.StandardRestore(list(stored.values())))
        with self._reading() as manager:
            flat |= zip(
                stored, map(np.array, manager.restore(step, args=items).arrays), strict=True
            )
        tree = traverse_util.unflatten_dict(flat)
        variables = tree["variables"], tree.get("best", tree["variables"])
        optimiser = list(tree.get("optimiser", {}).values())
        if like is not None:
            variables = tuple(_restructure(like.variables, each) for each in variables)
            leaves, structure = jax.tree.flatten(like.optimiser)
            optimiser = jax.tree.unflatten(structure, map(_from_numpy, optimiser, leaves))
        collections = dict(variables[0])
        state = TrainState(collections.pop("params"), collections, optimiser)
        records = tree["metrics"], tree["validation"], tree["checks"]
        return History(state, variables[1], *records, about["monitor"])

    @contextmanager
    def _reading(self) -> Iterator[Any]:
        """Yield a manager that changes nothing, and report any error as an unreadable checkpoint.

        The checkpoint is left as it is, since the cause may pass.
        """
        try:
            with self._manager() as manager:
                yield manager
        except MemoryError:
            raise
        except Exception as error:  # Orbax reports a damaged array as a plain Exception
            raise StorageError(
                f"{self.path}: the checkpoint cannot be read ({one_line(error)[:200]}): try again, "
                "or delete this folder to train from the start"
            ) from error

    def _manager(self, cleanup_tmp_directories: bool = False) -> Any:
        """Return an Orbax manager that saves synchronously, and waits for no other process."""
        own = jax.process_index()
        alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes={own})
        options = ocp.CheckpointManagerOptions(
            create=False,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=cleanup_tmp_directories,
            multiprocessing_options=alone,
        )
        handlers = {
            "arrays": ocp.StandardCheckpointHandler(multiprocessing_options=alone),
            "about": ocp.JsonCheckpointHandler(multiprocessing_options=alone),
        }
        return ocp.CheckpointManager(self.path, options=options, item_handlers=handlers)


def _as_dictionary(history: History) -> dict[str, Any]:
    """Return the arrays of a `history` in nested dictionaries, which can be rebuilt from JSON."""
    best = {"best": history.best_variables} if history.monitor else {}
    return serialization.to_state_dict(
        {
            "variables": history.state.variables,
            **best,
            "optimiser": jax.tree.leaves(history.state.optimiser),
            "metrics": history.metrics,
            "validation": history.validation,
            "checks": history.checks,
        }
    )


def _restructure(like: Any, restored: Mapping[str, Any]) -> Any:
    """Put the arrays of `restored` nested dictionaries into the containers of the tree `like`."""
    flat = traverse_util.flatten_dict(serialization.to_state_dict(like), keep_empty_nodes=True)
    for path, array in traverse_util.flatten_dict(restored).items():
        flat[path] = _from_numpy(array, flat[path])
    return serialization.from_state_dict(like, traverse_util.unflatten_dict(flat))


def _from_numpy(array: Any, original: Any) -> Any:
    """Undo `as_numpy`: make `array` a random key again if the `original` leaf was one."""
    return jax.random.wrap_key_data(array) if is_key(original) else array
