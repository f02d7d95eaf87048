"""Fitting into a folder, in such a way that the same command goes on after an interruption."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from geojax._base.errors import DataError, StorageError, TrainingError, UsageError
from geojax._base.files import clear_scratch, naming, real_path, replacing
from geojax._base.user_code import code_digest
from geojax.data.extraction.results import Descriptors
from geojax.methods.contract import Method
from geojax.methods.models.loading import load_model
from geojax.methods.models.model import Model
from geojax.methods.models.storage import MANIFEST, check_destination, write_model
from geojax.methods.pipeline import Inputs
from geojax.methods.registry import is_built_in
from geojax.training.run import CHECKPOINT_PREFIX, Run

_UNFINISHED = "checkpoints"
_MARKER = "run.json"


def check_early(folder: Path, overwrite: bool) -> None:
    """Refuse a `folder` that is not ours before any shape is described."""
    check_destination(folder, overwrite or bool(_finished_run(folder) or _unfinished_run(folder)))


def fit_into(
    folder: Path,
    method: Method,
    found: Descriptors[Inputs],
    labels: object,
    fit: Callable[[Run], Model],
    run: Run,
    overwrite: bool,
) -> Model:
    """Fit a model with checkpoints, and store it.

    Two runs are the same if their method, settings, shapes, labels, subjects and seed are.

    Args:
        folder: Where the checkpoints and then the model are kept.
        method: The method.
        found: Its inputs for the training shapes.
        labels: All that it learns of them, as JSON values.
        fit: Does the work, under the run that it is given.
        run: The seed and the subjects.
        overwrite: Whether another model or another run in the folder may be replaced.

    Returns:
        The new model, or the one that the same run has stored already.
    """
    own = None if is_built_in(method) else method
    identity: list[object] = [
        method.name,
        method.settings,
        method.versions,
        own and code_digest(own),
    ]
    identity += [found.digests, labels, run.seed]
    subjects = run.subjects_of(len(found.digests)).tolist()
    identity += [subjects] * (len(set(subjects)) < len(subjects))
    run_id = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
    work = folder / _UNFINISHED
    with naming(folder):
        real_path(folder).mkdir(parents=True, exist_ok=True)
    try:
        with naming(folder), FileLock(folder / ".lock", blocking=False):
            clear_scratch(folder)
            if _finished_run(folder) == run_id and not overwrite:
                return replace(
                    load_model(folder, own), notes=(f"{folder} already holds this model",)
                )
            resumes = _unfinished_run(folder) == run_id
            if not resumes:
                _start(folder, run_id, overwrite)
            try:
                model = fit(replace(run, checkpoints=work, identity=run_id))
            except (DataError, TrainingError, UsageError):
                if not any(work.rglob(f"{CHECKPOINT_PREFIX}*/*")):  # no training is lost with it
                    shutil.rmtree(work)
                raise
            write_model(model.stored(), folder, run_id)
            shutil.rmtree(work)
    except Timeout:
        raise StorageError(f"{folder}: another process is training into it") from None
    return replace(model, notes=("went on from the last checkpoint",) if resumes else ())


def _start(folder: Path, run_id: str, overwrite: bool) -> None:
    work = folder / _UNFINISHED
    if _unfinished_run(folder):
        if not overwrite:
            raise UsageError(
                f"{folder}: holds an unfinished run with other shapes or settings; "
                "choose another folder, or pass --overwrite"
            )
        shutil.rmtree(work)
    check_destination(folder, overwrite)
    if work.exists():
        raise UsageError(f"{work}: is in the way, and geojax did not make it")
    with replacing(work) as scratch:
        scratch.mkdir()
        (scratch / _MARKER).write_text(json.dumps({"run": run_id}))


def _finished_run(folder: Path) -> str | None:
    return _run_id_in(folder / MANIFEST)


def _unfinished_run(folder: Path) -> str | None:
    return _run_id_in(folder / _UNFINISHED / _MARKER)


def _run_id_in(path: Path) -> str | None:
    try:
        return json.loads(path.read_bytes())["run"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
