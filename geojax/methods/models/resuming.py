"""Fit a model into a folder with checkpoints, so that an interrupted run can be resumed."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from geojax._base.differences import DIGEST_MARK, differences, list_differences
from geojax._base.errors import DataError, StorageError, TrainingError, UsageError
from geojax._base.files import clear_scratch, digest_of, errors_name_path, real_path, replacing
from geojax._base.user_code import code_digest
from geojax.data.extraction.results import Descriptors
from geojax.methods.contract import Method
from geojax.methods.models.loading import load_model
from geojax.methods.models.model import Model
from geojax.methods.models.storage import MANIFEST, check_destination, write_model
from geojax.methods.pipeline import Inputs
from geojax.methods.registry import is_built_in
from geojax.training.processes import is_first_process, wait_for_all_processes
from geojax.training.run import CHECKPOINT_PREFIX, Run

_CHECKPOINTS = "checkpoints"
_RUN_FILE = "run.json"


def check_early(folder: Path, overwrite: bool) -> None:
    """Refuse a `folder` that holds other files, before any time is spent on describing shapes."""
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
        labels: Their labels or numbers, as JSON values.
        fit: A function that fits the model under the run that it is given.
        run: The seed and the subjects.
        overwrite: Whether another model or another run in the folder may be replaced.

    Returns:
        The new model, or the one that the same run has stored already.
    """
    own_method = None if is_built_in(method) else method
    code = own_method and code_digest(own_method)
    identity: list[object] = [method.name, method.settings, method.versions, code]
    identity += [found.digests, labels, run.seed]
    subjects = run.subjects_of(len(found.digests)).tolist()
    identity += [subjects] * (len(set(subjects)) < len(subjects))
    run_id = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
    checkpoints = folder / _CHECKPOINTS
    run = replace(run, checkpoints=checkpoints, identity=run_id)
    if not is_first_process():  # it helps to train, and the first one alone changes the folder
        wait_for_all_processes()
        is_finished = _finished_run(folder) == run_id and not overwrite
        return load_model(folder, own_method) if is_finished else fit(run)
    with errors_name_path(folder):
        real_path(folder).mkdir(parents=True, exist_ok=True)
    try:
        with errors_name_path(folder), FileLock(folder / ".lock", blocking=False):
            clear_scratch(folder)
            if _finished_run(folder) == run_id and not overwrite:
                wait_for_all_processes()
                return replace(
                    load_model(folder, own_method), notes=(f"{folder} already holds this model",)
                )
            resumes = _unfinished_run(folder) == run_id
            if not resumes:
                digested: dict[str, object] = {
                    "the method's code": code,
                    "the descriptors' versions": method.versions,
                }
                digested |= {
                    "the shapes": found.digests,
                    "the labels": labels,
                    "the subjects": subjects,
                }
                _start_run(folder, run_id, _describe_run(method, run.seed, digested), overwrite)
            wait_for_all_processes()
            try:
                model = fit(run)
            except (DataError, TrainingError, UsageError):
                if not any(
                    checkpoints.rglob(f"{CHECKPOINT_PREFIX}*/*")
                ):  # no training is lost with it
                    shutil.rmtree(checkpoints)
                raise
            write_model(model.stored(), folder, run_id)
            shutil.rmtree(checkpoints)
    except Timeout:
        raise StorageError(f"{folder}: another process is training into it") from None
    return replace(model, notes=("went on from the last checkpoint",) if resumes else ())


def _describe_run(method: Method, seed: int, digested: dict[str, object]) -> dict[str, str]:
    """Return each part of a run by name, as text or, for the `digested` parts, as a digest."""
    settings = {name: json.dumps(value) for name, value in method.settings.items()}
    digests = {
        name: DIGEST_MARK + digest_of([json.dumps(part).encode()])
        for name, part in {"the seed": seed, **digested}.items()  # a fit's seed is not the user's
    }
    return {"the method": method.name, **settings, **digests}


def _start_run(folder: Path, run_id: str, parts: dict[str, str], overwrite: bool) -> None:
    """Create the checkpoint folder for a new run, replacing another run's only with `overwrite`."""
    checkpoints = folder / _CHECKPOINTS
    if _unfinished_run(folder):
        if not overwrite:
            stored = json.loads((checkpoints / _RUN_FILE).read_bytes()).get("parts", {})
            changed = list_differences(differences(stored, parts)) or "its shapes or settings"
            raise UsageError(
                f"{folder}: holds an unfinished run that differs in {changed}: "
                "choose another folder, or pass --overwrite"
            )
        shutil.rmtree(checkpoints)
    check_destination(folder, overwrite)
    if checkpoints.exists():
        raise UsageError(f"{checkpoints}: is in the way, and geojax did not make it")
    with replacing(checkpoints) as scratch:
        scratch.mkdir()
        (scratch / _RUN_FILE).write_text(json.dumps({"run": run_id, "parts": parts}))


def _finished_run(folder: Path) -> str | None:
    """Return the id of the run whose model is stored in a `folder`, or None."""
    return _run_id_in(folder / MANIFEST)


def _unfinished_run(folder: Path) -> str | None:
    """Return the id of the run whose checkpoints are in a `folder`, or None."""
    return _run_id_in(folder / _CHECKPOINTS / _RUN_FILE)


def _run_id_in(path: Path) -> str | None:
    """Return the run id in the JSON file at `path`, or None if it cannot be read."""
    try:
        return json.loads(path.read_bytes())["run"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
