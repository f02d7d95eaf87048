"""A library that is open: its present catalogue, and the work that goes on behind it."""

import os
import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import geojax
from geojax._base.errors import DataError, GeojaxError, StorageError, UsageError
from geojax._base.files import (
    cache_folder,
    clear_scratch,
    digest_of,
    real_path,
    replacing,
    scratch_name,
)
from geojax._base.processes.workers import ONE_THREAD, Jobs
from geojax.app.library import queries, removal
from geojax.app.library.catalogue import Catalogue, Entry, shape_id
from geojax.app.library.drawing import Subject
from geojax.app.library.groups import Findings, content_now, find_groups
from geojax.app.library.places import usual_place
from geojax.app.library.previews import Previews
from geojax.app.library.processes import Job, Progress, Workers
from geojax.app.library.review import LabelChange, Review
from geojax.data.exclusions import Exclusions
from geojax.data.listing import holds_files, list_shapes
from geojax.learning.neighbours.ranking import one_vector_each
from geojax.mesh.loading import Loading
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike
from geojax.retrieval.index import Index
from geojax.retrieval.storage import MANIFEST, REVIEW, index_needs_code, is_index, open_index

_WARM_AFTER = 0.8  # seconds, which leaves the first screen to be drawn


class BusyError(GeojaxError):
    """What was asked for needs work that is not finished."""


class Indexing(NamedTuple):
    """The arguments of `geojax.index` by which a plain folder is indexed."""

    method: MethodLike = None
    exclude: tuple[str, ...] = ()
    text: bool = False
    units: Unit | None = None
    jobs: Jobs = None


class Layout(NamedTuple):
    """A map under its `name`, with `points` for the rows of a `catalogue`'s index."""

    name: str
    catalogue: Catalogue
    points: np.ndarray


class Library:
    """An index at `path`, or a plain folder that is indexed into `out` while it is in use.

    Attributes:
        folder: The index's folder.
        data: The plain folder, or None.
        catalogue: The shapes now. It is replaced, and never changed.
        review: What people have decided.
        previews: Thumbnails and dimensions.
        workers: For what is made of one shape while someone waits.
        uploads: A folder for the files that are being searched for.
    """

    def __init__(self, path: Path, out: Path | None, indexing: Indexing) -> None:
        self.data = None if is_index(path) else real_path(path)
        if self.data is None and (out or indexing._replace(method=None, jobs=None) != Indexing()):
            raise UsageError(f"{path}: is an index already; `geojax index` changes what it holds")
        if self.data and not holds_files(self.data):
            raise DataError(f"{path}: {'is not a folder' if path.exists() else 'no such folder'}")
        self.folder = real_path(out or (usual_place(self.data) if self.data else path))
        self.review, self._indexing = Review(self.folder / REVIEW), indexing
        self._lock, self._jobs = threading.RLock(), dict[str, Job]()
        self._stamp, self._gone = b"", list[str]()
        self._whole = self.catalogue = Catalogue(self.data or path, {})
        self._read_index()
        self.review.batches()  # one from a newer geojax is refused now

        (uploads := cache_folder() / "uploads").mkdir(parents=True, exist_ok=True)
        clear_scratch(uploads)
        self.uploads = uploads / scratch_name()
        self.uploads.mkdir(mode=0o700)
        self.workers = Workers(2, ONE_THREAD)
        self._searcher = Workers(1, {"GEOJAX_CACHE": str(self.uploads)})
        self.previews = Previews(self._whole.root, self.workers)
        self._publish()
        if self.data:
            self.update()

    def close(self) -> None:
        """End all work."""
        for job in self._jobs.values():
            job.stop()
        for part in (self.previews, self.workers, self._searcher):
            part.close()
        shutil.rmtree(self.uploads, ignore_errors=True)

    def update(self) -> None:
        """Take in what has changed in the plain folder, in the background."""
        if self.data is None:
            raise UsageError("this is a stored index: `geojax index` brings it up to date")
        with self._lock:
            if (progress := self.progress("index")) and progress.state == "running":
                return
            self._jobs["index"] = Job("Indexing", _index, self.data, self.folder, self._indexing)
            if self._whole.index is None:
                exclusions = Exclusions.of(self.data, self._indexing.exclude)
                self._whole = Catalogue.of_files(
                    self.data, list_shapes(self.data, exclusions).shapes
                )
                self._publish()

    def progress(self, name: str) -> Progress | None:
        """How far the job of that `name` is, if it was started."""
        return job.progress if (job := self._jobs.get(name)) else None

    @property
    def failures(self) -> tuple[str, ...]:
        """The files that the last update could not take in, each with the cause."""
        return (job.result or ()) if (job := self._jobs.get("index")) else ()

    def refresh(self) -> None:
        """Follow the index if any process has changed it, and files that were moved back."""
        with self._lock:
            if self._read_index() or any(os.path.lexists(self._whole.root / n) for n in self._gone):
                self._publish()
                for name in self._jobs.keys() - {"index"}:
                    self._jobs.pop(name).stop()

    def indexed(self) -> tuple[Catalogue, Index]:
        """The catalogue and its index. It raises a `BusyError` until there is one."""
        if self.catalogue.index is None:
            self.refresh()
        if (catalogue := self.catalogue).index is None:
            state = self.progress("index")
            if state and state.state == "failed":
                raise DataError(f"the folder could not be indexed: {state.text}")
            raise BusyError("Indexing")
        return catalogue, catalogue.index

    def subject(self, entry: Entry) -> Subject:
        """What a worker needs to draw an `entry` of the present catalogue."""
        path, index = self.catalogue.path(entry), self.catalogue.index
        if index is None:
            return Subject(path, entry.part, Loading(self._indexing.units))
        method, tops = index.model.method, index.gallery.additions.get("top")
        top = None if tops is None else tuple(tops[entry.row].round(2).tolist())
        loading = Loading(method.loading.units, method.loading.convert_units)
        return Subject(path, entry.part, loading, method.up, top)

    def search(self, words: str | None, upload: Path | None, count: int) -> Future[queries.Answer]:
        """Start a search by some `words`, an `upload`, or both."""
        self.indexed()
        source = queries.Source(self.folder, self._stamp, self._own_method, cache_folder())
        return self._searcher.submit(queries.answer, source, words, upload, count)

    def duplicates(self) -> Findings:
        """The copies and related pairs among the files. The first call starts to look for them."""
        with self._lock:
            catalogue, index = self.indexed()
            names, units = (
                [entry.name for entry in catalogue.files],
                index.model.method.loading.units,
            )
            arguments = catalogue.root, names, units, self._indexing.jobs
            found = self._result("duplicates", "Comparing shapes", find_groups, *arguments)
        return found.among(set(names))

    def layout(self) -> Layout:
        """The map. The first call starts to lay it out."""
        with self._lock:
            catalogue, name = self.indexed()[0], digest_of([self._stamp])[:16]
            arguments = self.folder, self._own_method, cache_folder() / "maps" / f"{name}.npy"
            return Layout(
                name, catalogue, self._result("map", "Laying out the map", _map, *arguments)
            )

    def batches(self) -> list[Path]:
        """The folders that hold files which were moved aside, the latest first."""
        beside = (self._whole.root / removal.FOLDER).glob("[!.]*")
        known = {*self.review.batches(), *beside}
        return sorted((b for b in known if any(removal.names_in(b))), key=lambda b: b.name)[::-1]

    def carry_out(self, steps: Sequence[removal.Step]) -> removal.Outcome:
        """Move the files of a plan's `steps` aside. An unlabelled file that stays takes a label."""
        catalogue = self.catalogue
        self.review.add_batch(batch := removal.new_batch(catalogue.root))
        labels = self.review.labels(catalogue)
        changes: dict[str, LabelChange] = {}
        for kept, moved in steps:
            own = (labels[key] for m in (*kept, *moved) if (key := shape_id(m.name)) in labels)
            label, heirs = next(own, None), (catalogue[shape_id(m.name)] for m in kept)
            changes |= {
                e.content: LabelChange(e, label, None)
                for e in heirs
                if label and e.id not in labels
            }
        self.review.set_labels(catalogue, list(changes.values()))
        outcome = removal.carry_out(steps, batch)
        with self._lock:
            self._publish()
        if self.data and outcome.left:
            self.update()  # or the plan would go on offering what has changed
        return outcome

    def restore(self, batch: Path) -> removal.Outcome:
        """Move the files of a `batch` back. Their groups are then to be reviewed again."""
        self.review.reopen([content_now(batch / name) for name in removal.names_in(batch)])
        outcome = removal.restore(batch)
        self.refresh()
        if self.data:
            self.update()
        return outcome

    def _result(self, name: str, text: str, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            job = self._jobs[name] = self._jobs.get(name) or Job(text, function, *arguments)
            if (progress := job.progress).state == "failed":
                del self._jobs[name]  # so that asking again tries again
                raise DataError(progress.text)
        if progress.state == "running":
            raise BusyError(text)
        return job.result

    @property
    def _own_method(self) -> MethodLike:
        return self._indexing.method if index_needs_code(self.folder) else None

    def _read_index(self) -> bool:
        stamp = (self.folder / MANIFEST).read_bytes() if is_index(self.folder) else b""
        if not stamp or stamp == self._stamp:
            return False
        self._whole = Catalogue.of_index(open_index(self.folder, self._own_method), self.data)
        self._stamp = stamp
        return True

    def _publish(self) -> None:
        """An index still has the files that were moved aside, until its next update."""
        root = self._whole.root
        moved = (
            removal.origin_of(b) / name for b in self.batches() for name in removal.names_in(b)
        )
        gone = [Path(os.path.relpath(p, root)).as_posix() for p in moved if not os.path.lexists(p)]
        self._gone, self.catalogue = gone, self._whole.without(gone) if gone else self._whole
        if self.catalogue.index:
            with suppress(StorageError):  # an index that is read-only can still be looked through
                self.review.follow(self.catalogue)
        self.previews.draw_all(self.catalogue.files, self.subject)
        for entry in self.catalogue.files[:1]:
            # The first search loads compiled code, for which no one should wait.
            warming = threading.Timer(
                _WARM_AFTER, list, [self.catalogue.neighbours(entry, 1, None)]
            )
            warming.daemon = True
            warming.start()


def _index(data: Path, out: Path, indexing: Indexing) -> tuple[str, ...]:
    made = geojax.index(data, out=out, prune=lambda _: True, **indexing._asdict())
    causes = sorted(str(failure) for failure in (*made.failures, *made.skipped))
    return tuple(cause.removeprefix(f"{data}{os.sep}") for cause in causes)


def _map(folder: Path, method: MethodLike, kept: Path) -> np.ndarray:
    """Return the map of the index in a `folder`, from the cache file `kept` if that is whole."""
    vectors = open_index(folder, method).gallery.ranker.gallery.vectors
    with suppress(OSError, ValueError, EOFError):
        if (points := np.load(kept)).shape == (len(vectors), 2):
            return points
    from geojax.api.report.maps import place_all  # scikit-learn is slow to import

    points = place_all(one_vector_each(vectors))
    with replacing(kept) as scratch:
        np.save(scratch, points)
    return points
