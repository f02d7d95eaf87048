"""An open library: its current catalogue, and the background work that keeps it up to date."""

import os
import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import geojax
from geojax._base.cache import Cache
from geojax._base.errors import DataError, GeojaxError, StorageError, UsageError
from geojax._base.files import cache_folder, clear_scratch, digest_of, real_path, scratch_name
from geojax._base.processes.background import BackgroundJob, JobStatus
from geojax._base.processes.pool import KEEPS_NETWORKS, ProcessPool
from geojax._base.processes.workers import ONE_THREAD, Jobs
from geojax.app.library import removal
from geojax.app.library.catalogue import Catalogue, CatalogueEntry
from geojax.app.library.groups import GroupFindings, current_digest, find_groups
from geojax.app.library.index_folders import default_index_folder
from geojax.app.library.previews import Previews
from geojax.app.library.queries import IndexHandle, SearchAnswer, SearchChoices, run_search
from geojax.app.library.review import LabelChange, Review
from geojax.app.library.shape_tasks import ShapeSpec
from geojax.data.exclusions import Exclusions
from geojax.data.listing import holds_files, list_shapes
from geojax.learning.neighbours.ranking import one_vector_each
from geojax.mesh.loading import Loading
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike
from geojax.retrieval.index import Index
from geojax.retrieval.storage import MANIFEST, REVIEW, index_needs_code, is_index, open_index

# The delay before the warm-up search, which leaves time to serve the first screen.
_WARM_UP_SECONDS = 0.8


class BusyError(GeojaxError):
    """A request needs the result of a background job that has not finished yet."""


class IndexOptions(NamedTuple):
    """The arguments of `geojax.index` with which a plain folder is indexed."""

    method: MethodLike = None
    exclude: tuple[str, ...] = ()
    text: bool = False
    units: Unit | None = None
    jobs: Jobs = None


class MapLayout(NamedTuple):
    """A 2D map of a library.

    Attributes:
        name: An identifier that changes whenever the index does.
        catalogue: The shapes at the time when it was laid out.
        points: A point in the unit square for each row of the catalogue's index.
    """

    name: str
    catalogue: Catalogue
    points: np.ndarray


class Library:
    """A collection of shapes that is open in the web app.

    `path` is an index, or a plain folder that is indexed into `out` while it is in use.

    Attributes:
        folder: The index's folder.
        data: The plain folder, or None if an index was opened.
        catalogue: The current shapes, without those moved aside. It is replaced, never changed.
        review: The stored labels and decisions.
        previews: The thumbnails and dimensions.
        workers: The pool for tasks on one shape, for which a user is waiting.
        uploads: A private folder for uploaded queries, and for the search worker's cache.
    """

    def __init__(self, path: Path, out: Path | None, options: IndexOptions) -> None:
        self.data = None if is_index(path) else real_path(path)
        if self.data is None and (out or options.exclude or options.text or options.units):
            raise UsageError(f"{path}: is an index already; `geojax index` changes what it holds")
        if self.data and not holds_files(self.data):
            raise DataError(f"{path}: {'is not a folder' if path.exists() else 'no such folder'}")
        self.folder = real_path(out or (default_index_folder(self.data) if self.data else path))
        self.review, self._options = Review(self.folder / REVIEW), options
        self._lock, self._jobs = threading.RLock(), dict[str, BackgroundJob]()
        self._manifest, self._moved = b"", list[str]()
        self._full = self.catalogue = Catalogue(self.data or path, {})
        self._read_index()
        self.review.batches()  # this refuses a review file from a newer geojax before work starts

        (uploads := cache_folder() / "uploads").mkdir(parents=True, exist_ok=True)
        clear_scratch(uploads)
        self.uploads = uploads / scratch_name()
        self.uploads.mkdir(mode=0o700)
        self.workers = ProcessPool(2, ONE_THREAD)
        # One process may hold an accelerator: the job that indexes, or without one the searcher.
        environment = KEEPS_NETWORKS | {"GEOJAX_CACHE": str(self.uploads / "cache")}
        self._searcher = ProcessPool(1, environment, accelerator=self.data is None)
        self.previews = Previews(self._full.root, self.workers)
        self._publish_catalogue()
        if self.data:
            self.update()

    def close(self) -> None:
        """Stop all jobs and workers, and delete the uploads."""
        for job in self._jobs.values():
            job.stop()
        for part in (self.previews, self.workers, self._searcher):
            part.close()
        shutil.rmtree(self.uploads, ignore_errors=True)

    def update(self) -> None:
        """Start to index the plain folder's changes in the background, unless that is under way."""
        if self.data is None:
            raise UsageError("this is a stored index: `geojax index` brings it up to date")
        with self._lock:
            if (status := self.job_status("index")) and status.state == "running":
                return
            call = partial(_build_index, self.data, self.folder, self._options)
            self._jobs["index"] = BackgroundJob("Indexing", call, accelerator=True)
            if self._full.index is None:
                listing = list_shapes(self.data, Exclusions.of(self.data, self._options.exclude))
                self._full = Catalogue.of_files(self.data, listing.shapes)
                self._publish_catalogue()

    def job_status(self, name: str) -> JobStatus | None:
        """Return the status of the job `index`, `duplicates` or `map`, or None if not started."""
        return job.status if (job := self._jobs.get(name)) else None

    @property
    def failures(self) -> tuple[str, ...]:
        """The files that the last update could not index, each with the cause."""
        return (job.result or ()) if (job := self._jobs.get("index")) else ()

    def refresh(self) -> None:
        """Renew the catalogue if the index has changed, or if moved files have come back.

        The duplicates and the map are then out of date, so their jobs are discarded.
        """
        with self._lock:
            if self._read_index() or any(os.path.lexists(self._full.root / n) for n in self._moved):
                self._publish_catalogue()
                for name in self._jobs.keys() - {"index"}:
                    self._jobs.pop(name).stop()

    def indexed(self) -> tuple[Catalogue, Index]:
        """Return the catalogue and its index, or raise a `BusyError` if there is no index yet."""
        if self.catalogue.index is None:
            self.refresh()
        if (catalogue := self.catalogue).index is None:
            if (status := self.job_status("index")) and status.state == "failed":
                raise DataError(f"the folder could not be indexed: {status.text}")
            raise BusyError("Indexing")
        return catalogue, catalogue.index

    def spec(self, entry: CatalogueEntry) -> ShapeSpec:
        """Return what a worker needs to load and orient the shape of an `entry`."""
        path, index = self.catalogue.path(entry), self.catalogue.index
        if index is None:
            return ShapeSpec(path, entry.part, Loading(self._options.units))
        method, up_vectors = index.model.method, index.gallery.additions.get("top")
        up_vector = None if up_vectors is None else tuple(up_vectors[entry.row].round(2).tolist())
        loading = Loading(method.loading.units, method.loading.convert_units)
        return ShapeSpec(path, entry.part, loading, method.up, up_vector)

    def search(
        self, choices: SearchChoices, upload: Path | None, count: int
    ) -> Future[SearchAnswer]:
        """Start a search for `count` shapes by the words of `choices`, an `upload`, or both."""
        self.indexed()
        handle = IndexHandle(self.folder, self._manifest, self._user_method, cache_folder())
        return self._searcher.submit(run_search, handle, choices, upload, count)

    def duplicates(self) -> GroupFindings:
        """Return the groups of copies and the related pairs.

        The first call starts the job that finds them. Until it is done, this raises a `BusyError`.
        """
        with self._lock:
            catalogue, index = self.indexed()
            names, units = [e.name for e in catalogue.files], index.model.method.loading.units
            call = partial(find_groups, catalogue.root, names, units, self._options.jobs)
            found = self._job_result("duplicates", "Comparing shapes", call)
        return found.among(set(names))

    def layout(self) -> MapLayout:
        """Return the map.

        The first call starts the job that lays it out. Until it is done, this raises a `BusyError`.
        """
        with self._lock:
            catalogue, name = self.indexed()[0], digest_of([self._manifest])[:16]
            call = partial(_map_points, self.folder, self._user_method, name)
            return MapLayout(name, catalogue, self._job_result("map", "Laying out the map", call))

    def batches(self) -> list[Path]:
        """Return the folders that hold files which were moved aside, the latest first."""
        beside = (self._full.root / removal.FOLDER).glob("[!.]*")
        known = {*self.review.batches(), *beside}
        return sorted((b for b in known if any(removal.names_in(b))), key=lambda b: b.name)[::-1]

    def execute_removal(self, steps: Sequence[removal.RemovalStep]) -> removal.MoveReport:
        """Move the files of a plan's `steps` aside.

        A file that stays and has no label takes the first label found in its group.
        """
        catalogue = self.catalogue
        self.review.add_batch(batch := removal.new_batch(catalogue.root))
        labels = self.review.labels(catalogue)
        changes: dict[str, LabelChange] = {}
        for kept, moved in steps:
            label = next(filter(None, (labels.get(m.id) for m in (*kept, *moved))), None)
            for entry in (catalogue[m.id] for m in kept if label and m.id not in labels):
                changes[entry.content] = LabelChange(entry, label, None)
        self.review.set_labels(catalogue, list(changes.values()))
        report = removal.execute_removal(steps, batch)
        with self._lock:
            self._publish_catalogue()
        if self.data and report.left:
            self.update()  # otherwise the plan would keep offering the files that have changed
        return report

    def restore(self, batch: Path) -> removal.MoveReport:
        """Move the files of a `batch` back, and reopen their groups for review."""
        self.review.reopen([current_digest(batch / name) for name in removal.names_in(batch)])
        report = removal.restore(batch)
        self.refresh()
        if self.data:
            self.update()
        return report

    def _job_result(self, name: str, text: str, call: Callable[[], Any]) -> Any:
        """Return the result of the job of this `name`, first starting `call` if there is none.

        Raises:
            BusyError: It is still running. The message is `text`.
            DataError: It failed.
        """
        with self._lock:
            job = self._jobs[name] = self._jobs.get(name) or BackgroundJob(text, call)
            if (status := job.status).state == "failed":
                del self._jobs[name]  # so that asking again tries again
                raise DataError(status.text)
        if status.state == "running":
            raise BusyError(text)
        return job.result

    @property
    def _user_method(self) -> MethodLike:
        """The user's own method if the index cannot be opened without it, and otherwise None."""
        return self._options.method if index_needs_code(self.folder) else None

    def _read_index(self) -> bool:
        """Reload the full catalogue if the index's manifest has changed. Return True if so."""
        manifest = (self.folder / MANIFEST).read_bytes() if is_index(self.folder) else b""
        if not manifest or manifest == self._manifest:
            return False
        self._full = Catalogue.of_index(open_index(self.folder, self._user_method), self.data)
        self._manifest = manifest
        return True

    def _publish_catalogue(self) -> None:
        """Update `catalogue`, leaving out the removed duplicates, and start drawing previews.

        The index itself keeps those files until its next update.
        """
        root = self._full.root
        moved = (removal.root_of(b) / name for b in self.batches() for name in removal.names_in(b))
        gone = [Path(os.path.relpath(p, root)).as_posix() for p in moved if not os.path.lexists(p)]
        self._moved, self.catalogue = gone, self._full.without(gone) if gone else self._full
        if self.catalogue.index:
            with suppress(StorageError):  # an index that is read-only can still be looked through
                self.review.follow(self.catalogue)
        self.previews.draw_all(self.catalogue.files, self.spec)
        for entry in self.catalogue.files[:1]:
            # The first search loads compiled code, so make one before anyone has to wait for it.
            warm_up = threading.Timer(_WARM_UP_SECONDS, self.catalogue.neighbours, [entry, 1, None])
            warm_up.daemon = True
            warm_up.start()


def _build_index(data: Path, out: Path, options: IndexOptions) -> tuple[str, ...]:
    """Index the folder `data` into `out`, and return a line on each file that was left out."""
    index = geojax.index(data, out=out, prune=lambda _: True, **options._asdict())
    causes = sorted(str(failure) for failure in (*index.failures, *index.skipped))
    return tuple(cause.removeprefix(f"{data}{os.sep}") for cause in causes)


def _map_points(folder: Path, method: MethodLike, name: str) -> np.ndarray:
    """Return a 2D point for each row of the index in a `folder`, cached under the map's `name`."""

    def compute_layout() -> np.ndarray:
        from geojax.api.report.maps import place_all  # scikit-learn is slow to import

        return place_all(one_vector_each(open_index(folder, method).gallery.ranker.gallery.vectors))

    return Cache("maps").get_or_compute(name, compute_layout)
