"""An index as a folder: `index.json` names the subfolder that holds its present state.

An update writes a new subfolder and then replaces that one file, so a reader or an interruption
meets the old state or the new, and never a mixture.
"""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from geojax._base.errors import StorageError, UsageError, one_line
from geojax._base.files import (
    PathLike,
    check_reachable,
    clear_scratch,
    naming,
    real_path,
    replacing,
)
from geojax.data.tables.label_columns import Columns
from geojax.descriptors import fingerprint
from geojax.learning.neighbours.candidates import read_faiss_index, write_faiss_index
from geojax.learning.neighbours.diffusion import NeighbourGraph
from geojax.learning.neighbours.ranker import Embedding, Ranker
from geojax.methods.building import MethodLike
from geojax.methods.models.gallery import Gallery
from geojax.methods.models.loading import load_model, needs_code
from geojax.methods.models.model import Model
from geojax.methods.models.storage import write_model
from geojax.retrieval.coverage import is_there
from geojax.retrieval.index import Index
from geojax.retrieval.scope import Scope

FORMAT = 3
MANIFEST = "index.json"
REVIEW = "review.sqlite"  # what people decide in the web app; no update touches it

_LOOKED_FOR = 100
_DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError, StorageError)
_STATE = re.compile(r"state-[0-9a-f]{32}")


def open_index(folder: PathLike, method: MethodLike = None) -> Index:
    """Open a stored index. It goes on answering from this state, whatever updates follow.

    Args:
        folder: Where `index` stored it.
        method: For an index of your own method: that method, since no code is stored. An
            installed entry point needs none, and ready features only for new queries.

    Returns:
        The index.

    Raises:
        StorageError: It is absent, damaged or from a newer geojax.

    Example:
        >>> import geojax
        >>> _ = geojax.index(geojax.write_creatures("shapes", poses=4), "wks", out="index")
        >>> len(geojax.open_index("index"))
        24
    """
    folder = Path(folder)
    if not is_index(folder):
        cause = "holds no index: if indexing was interrupted, run it again"
        raise StorageError(f"{folder}: {cause if folder.exists() else 'no such index'}")
    while True:
        manifest = (folder / MANIFEST).read_bytes()
        try:
            return _read(folder, json.loads(manifest), method)
        except _DAMAGE as error:
            if manifest == (folder / MANIFEST).read_bytes():  # else an update has just replaced it
                raise StorageError(
                    f"{folder}: the index cannot be opened ({one_line(error)}); "
                    "`geojax index --overwrite` builds it again"
                ) from error


def is_index(folder: Path) -> bool:
    """Whether a `folder` holds an index. Other programs write an `index.json` too."""
    return (folder / MANIFEST).is_file() and any(_STATE.fullmatch(p.name) for p in folder.iterdir())


def stored_root(folder: Path) -> Path | None:
    """Where the shapes were when the index in a `folder` was last written, if there is one."""
    with suppress(*_DAMAGE):
        return Path(json.loads((folder / MANIFEST).read_bytes())["root"])
    return None


def index_needs_code(folder: Path) -> bool:
    """Whether the index in a `folder` is of the user's own method."""
    with suppress(*_DAMAGE):
        return needs_code(folder / Path(json.loads((folder / MANIFEST).read_bytes())["state"]).name)
    return False


@contextmanager
def updating(folder: Path, overwrite: bool) -> Iterator[None]:
    """Hold the folder against other updates."""
    check_reachable(folder)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: is a file, and an index is a folder")
    others = (
        p
        for p in folder.glob("[!.]*")
        if not (_STATE.fullmatch(p.name) or p.name.startswith(REVIEW))
    )
    if not (overwrite or is_index(folder)) and any(others):
        raise UsageError(f"{folder}: holds other files; choose another folder, or pass --overwrite")
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        with naming(folder):
            real_path(folder).mkdir(parents=True, exist_ok=True)
            lock.acquire()
    except Timeout:
        raise StorageError(f"{folder}: another process is updating it") from None
    try:
        yield
    finally:
        _clear_leftovers(folder)
        lock.release()


def write_index(index: Index, folder: Path) -> None:
    """Make this the folder's present state. The caller holds the folder, by `updating`."""
    with naming(folder):
        _write(index, folder)


def _clear_leftovers(folder: Path) -> None:
    """Earlier states, and what a killed update began."""
    clear_scratch(folder)
    with suppress(*_DAMAGE):
        manifest = folder / MANIFEST
        present = json.loads(manifest.read_bytes())["state"] if manifest.exists() else None
        for path in folder.iterdir():
            if _STATE.fullmatch(path.name) and path.name != present:
                shutil.rmtree(path, ignore_errors=True)  # Windows keeps what a reader has open


def _write(index: Index, folder: Path) -> None:
    state, gallery = folder / f"state-{uuid.uuid4().hex}", index.gallery
    ranker, scope = gallery.ranker, index.scope
    write_model(index.model.stored(), state)
    (state / "shapes.json").write_text(
        json.dumps(
            {
                "names": gallery.names,
                "digests": index.digests,
                "parts": list(gallery.parts.items()),
                "failures": dict(sorted(index.failed.items())),
            }
        )
    )
    graph = ranker.graph._asdict() if ranker.graph else {}
    for name, array in {
        **ranker.gallery._asdict(),
        "radii": gallery.radii,
        **graph,
        **gallery.additions,
    }.items():
        if array is not None:
            np.save(state / f"{name}.npy", array, allow_pickle=False)
    if ranker.faiss_index:
        write_faiss_index(ranker.faiss_index, state / "finder.faiss")
    manifest = {
        "format": FORMAT,
        "state": state.name,
        "seed": index.seed,
        "root": gallery.root and str(gallery.root),
        "root_from_here": gallery.root and _relative(gallery.root, folder),
        "labels": scope.labels and str(scope.labels),
        "labels_from_here": scope.labels and _relative(scope.labels, folder),
        "columns": scope.columns,
        "exclude": scope.exclude,
        "parts": scope.parts,
        "text": scope.text,
        "scans": scope.scans,
        "additions": list(gallery.additions),
        "versions": index.versions,
        "mounts": index.mounts,
        "finder": bool(ranker.faiss_index),
    }
    with replacing(folder / MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest, indent=2) + "\n")
        for path in (*state.iterdir(), scratch):
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _read(folder: Path, manifest: dict[str, Any], method: MethodLike) -> Index:
    if manifest["format"] > FORMAT:
        raise ValueError(f"its format {manifest['format']} is from a newer geojax: upgrade")
    state = folder / Path(manifest["state"]).name

    def array(name: str) -> np.ndarray:
        return np.asarray(np.load(state / f"{name}.npy", mmap_mode="r"))

    model, shapes = load_model(state, method), json.loads((state / "shapes.json").read_bytes())
    settings = model.pipeline.ranking
    if manifest["format"] < 3:
        embedding = _split_off_fingerprints(array("vectors"), model)
    else:
        embedding = Embedding(
            array("vectors"), array("fingerprints") if settings.copies_first else None
        )
    graph = NeighbourGraph(*map(array, NeighbourGraph._fields)) if settings.neighbours else None
    faiss_index = read_faiss_index(state / "finder.faiss") if manifest["finder"] else None
    ranker = Ranker(embedding, settings, graph, faiss_index)
    root = _root(folder, manifest, shapes["names"])
    labels = None
    if manifest.get("labels"):
        beside = real_path(folder / manifest["labels_from_here"])
        labels = beside if beside.is_file() else Path(manifest["labels"])
    columns, exclude = Columns(*manifest.get("columns", ())), tuple(manifest.get("exclude", ()))
    return Index(
        model,
        manifest["seed"],
        Gallery(
            root,
            shapes["names"],
            array("radii"),
            ranker,
            dict(shapes.get("parts", ())),
            {name: array(Path(name).name) for name in manifest.get("additions", ())},
        ),
        shapes["digests"],
        Scope(
            labels,
            columns,
            exclude,
            *(manifest.get(key, False) for key in ("parts", "text", "scans")),
        ),
        tuple(manifest.get("mounts", ())),
        shapes.get("failures", {}),  # what an earlier release listed as `failed` is tried again
        manifest.get("versions", {}),
    )


def _split_off_fingerprints(vectors: np.ndarray, model: Model) -> Embedding:
    """Before format 3, the vectors of `fused` ended in a hundredth of the fingerprint."""
    if model.method.name != "fused" or model.classes:
        return Embedding(vectors)
    features, faint = np.hsplit(vectors, [-fingerprint.LENGTH])
    fingerprints = 100 * faint if model.pipeline.ranking.copies_first else None
    return Embedding(np.ascontiguousarray(features), fingerprints)


def _root(folder: Path, manifest: dict[str, Any], names: list[str]) -> Path | None:
    """Where the shapes are: beside the index as before, if the two moved together."""
    if manifest["root"] is None:
        return None
    beside = real_path(folder / manifest["root_from_here"])
    sample = names[:: 1 + len(names) // _LOOKED_FOR]
    moved = any(is_there(beside / name) for name in sample)
    return beside if moved else Path(manifest["root"])


def _relative(root: Path, folder: Path) -> str:
    here = real_path(folder)
    return Path(os.path.relpath(root, here)).as_posix() if root.drive == here.drive else str(root)
