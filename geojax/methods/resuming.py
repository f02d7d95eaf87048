"""Fitting into a folder, in such a way that the same command goes on after an interruption."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from geojax.descriptors.contract import Rows
from geojax.errors import DataError, StorageError, TrainingError, UsageError
from geojax.extraction.extract import Descriptions
from geojax.files import clear_scratch, naming, real_path, replacing
from geojax.methods.contract import Inputs, Method
from geojax.methods.model import Model, fit_model
from geojax.methods.storage import MANIFEST, check_destination, load_model, write_model
from geojax.settings import flatten
from geojax.training.run import Run

_UNFINISHED = "checkpoints"
_MARKER = "run.json"


def check_early(folder: Path, overwrite: bool) -> None:
    """Refuse a folder that is not ours before any shape is described."""
    check_destination(folder, overwrite or bool(_finished_run(folder) or _unfinished_run(folder)))


def fit_into(
    folder: Path,
    method: Method,
    found: Descriptions[Inputs],
    labels: Sequence[str] | None,
    run: Run,
    overwrite: bool,
    fingerprints: Rows | None,
) -> Model:
    """Two runs are the same if their method, settings, shapes, labels and seed are."""
    identity = [method.name, flatten(method), method.versions, found.digests, labels]
    run_id = hashlib.sha256(json.dumps([*identity, run.seed]).encode()).hexdigest()
    work = folder / _UNFINISHED
    with naming(folder):
        real_path(folder).mkdir(parents=True, exist_ok=True)
    try:
        with naming(folder), FileLock(folder / ".lock", blocking=False):
            clear_scratch(folder)
            if _finished_run(folder) == run_id and not overwrite:
                return replace(load_model(folder), notes=(f"{folder} already holds this model",))
            resumes = _unfinished_run(folder) == run_id
            if not resumes:
                _start(folder, run_id, overwrite)
            try:
                resumable = replace(run, checkpoints=work, identity=run_id)
                model = fit_model(method, found, labels, resumable, fingerprints=fingerprints)
            except (DataError, TrainingError):
                shutil.rmtree(work)  # it would fail the same way again
                raise
            write_model(model, folder, run_id)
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
