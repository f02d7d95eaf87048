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

from geojax._base.cache import Cache
from geojax._base.errors import DataError, GeojaxError, StorageError, UsageError
from geojax._base.files import cache_folder, clear_scratch, digest_of, real_path, scratch_name
from geojax._base.processes.background import BackgroundJob, JobStatus
from geojax._base.processes.pool import KEEPS_NETWORKS, ProcessPool
from geojax._base.processes.workers import ONE_THREAD
from geojax.app.library import removal
from geojax.app.library.catalogue import Catalogue, CatalogueEntry
from geojax.app.library.groups import GroupFindings, current_digest, find_groups
from geojax.app.library.index_folders import default_index_folder
from geojax.app.library.previews import Previews
from geojax.app.library.queries import IndexHandle, SearchAnswer, SearchChoices, run_search
from geojax.app.library.review import LabelChange, Review
from geojax.app.library.shape_tasks import ShapeSpec
from geojax.app.library.suggestions import Suggester
from geojax.app.library.updates import IndexOptions, Updater, describe_changes
from geojax.data.exclusions import Exclusions
from geojax.data.listing import holds_files, list_shapes
from geojax.learning.neighbours.ranking import one_vector_each
from geojax.mesh.io.archives import status_of
from geojax.mesh.loading import Loading
from geojax.methods.building import MethodLike
from geojax.retrieval.index import Index
from geojax.retrieval.storage import MANIFEST, REVIEW, index_needs_code, is_index, open_index

# The delay before the warm-up search, which leaves time to serve the first screen.
_WARM_UP_SECONDS = 0.8


class BusyError(GeojaxError):
    """A request needs the result of a background job that has not finished yet."""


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
        suggester: The suggestions of labels.
        last_update: A sentence on what the last update of the plain folder found, or None.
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
        self._manifest, self._moved, self._missing = b"", list[str](), list[str]()
        self._updater: Updater | None = None
        self.last_update: str | None = None
        self.suggester, self._published = Suggester(), 0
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
        self._before_update = self.catalogue if self.catalogue.index else None
        if self.data:
            self.update()

    def close(self) -> None:
        """Stop all jobs and workers, and delete the uploads."""
        self._discard_jobs()
        if self._updater:
            self._updater.stop()
        for part in (self.suggester, self.previews, self.workers, self._searcher):
            part.close()
        shutil.rmtree(self.uploads, ignore_errors=True)

    @property
    def revision(self) -> str:
        """Text that changes whenever the shapes, their sizes, the labels or the decisions do."""
        parts = self.uploads.name, self._published, not self.previews.waiting, self.review.revision
        return digest_of([repr(parts).encode()])[:16]

    def update(self) -> None:
        """Index the plain folder's changes in the background, after any update under way."""
        if self.data is None:
            raise UsageError("this is a stored index: `geojax index` brings it up to date")
        with self._lock:
            if self._updater:
                self.refresh()
                self._updater.request()
            else:
                self._updater = Updater(self.data, self.folder, self._options)
            if self._full.index is None:
                listing = list_shapes(self.data, Exclusions.of(self.data, self._options.exclude))
                self._full = Catalogue.of_files(self.data, listing.shapes)
                self._publish_catalogue()

    def job_status(self, name: str) -> JobStatus | None:
        """Return the status of the job `index`, `duplicates` or `map`, or None if not started.

        Indexing counts as running until a `refresh` has seen it end.
        """
        if name == "index" and self._updater:
            return self._updater.status
        return job.status if (job := self._jobs.get(name)) else None

    @property
    def failures(self) -> tuple[str, ...]:
        """The files that the last update could not index, each with the cause."""
        return self._updater.failures if self._updater else ()

    def refresh(self) -> None:
        """Renew the catalogue if the index has changed, or if moved files have come back."""
        with self._lock:
            has_ended = bool(self._updater and self._updater.collect())
            has_changed = self._read_index()
            if has_ended:
                # The index keeps the shapes of an empty folder, which may be an unmounted disk.
                missing = [e.name for e in self._full.files if not status_of(self._full.path(e))]
                has_changed, self._missing = has_changed or missing != self._missing, missing
            if has_changed or any(os.path.lexists(self._full.root / n) for n in self._moved):
                self._publish_catalogue()
                self._discard_jobs()
            if has_ended:
                before = self._before_update or self.catalogue
                self.last_update = describe_changes(before, self.catalogue)
                self._before_update = self.catalogue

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
        """Move the files of a plan's `steps` aside. A group that is refused is reviewed anew.

        A file that stays and has no label takes the first label found in its group.
        """
        catalogue = self.catalogue
        self.review.add_batch(batch := removal.new_batch(catalogue.root))
        labels = self.review.labelling(catalogue).labels
        changes: dict[str, LabelChange] = {}
        for kept, moved in steps:
            if label := next(filter(None, (labels.get(m.id) for m in (*kept, *moved))), None):
                for entry in (catalogue[m.id] for m in kept if m.id not in labels):
                    changes[entry.content] = LabelChange(entry, label.text, None, label.source)
        self.review.set_labels(catalogue, [*changes.values()], "Passed labels to the kept copies")
        report = removal.execute_removal(steps, batch)
        left = dict(report.left)
        self.review.reopen(m.content for step in steps for m in step.moved if m.name in left)
        if report.moved:
            self.review.record_move(batch, len(report.moved))
        with self._lock:
            self._publish_catalogue()
            self._before_update = self.catalogue
            if left:
                self._discard_jobs()
            # An update under way has listed the moved files, and would call them unreadable.
            if self._updater and (left or self._updater.status.state == "running"):
                self.update()
        return report

    def restore(self, batch: Path) -> removal.MoveReport:
        """Move the files of a `batch` back, and reopen their groups for review."""
        report, root = removal.restore(batch), removal.root_of(batch)
        # A file's digest covers the files that it needs, which it finds only in its own place.
        self.review.reopen([current_digest(root / name) for name in report.moved])
        self.review.record_restore(batch)
        self.refresh()
        if self.data:
            self.update()
        return report

    def _discard_jobs(self) -> None:
        """Stop or forget the duplicates and the map, which are out of date."""
        while self._jobs:
            self._jobs.popitem()[1].stop()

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
        """Update `catalogue`, without the files that are moved aside or gone, and start drawing.

        The index itself keeps those files until its next update.
        """
        root = self._full.root
        moved = (removal.root_of(b) / name for b in self.batches() for name in removal.names_in(b))
        gone = [Path(os.path.relpath(p, root)).as_posix() for p in moved if not os.path.lexists(p)]
        before, hidden = self.catalogue, gone + self._missing
        self._moved, self.catalogue = gone, self._full.without(hidden) if hidden else self._full
        for key, entry in self.catalogue.entries.items():
            if key in before.entries and before[key].content not in ("", entry.content):
                self.previews.forget(key)
        if self.catalogue.index:
            with suppress(StorageError):  # an index that is read-only can still be looked through
                self.review.follow(self.catalogue)
        self._published += 1
        self.previews.draw_all(self.catalogue.files, self.spec)
        for entry in self.catalogue.files[:1]:
            warm_up = threading.Timer(_WARM_UP_SECONDS, self._warm_up, [self.catalogue, entry])
            warm_up.daemon = True
            warm_up.start()

    def _warm_up(self, catalogue: Catalogue, entry: CatalogueEntry) -> None:
        """Search for one `entry`, and fit the suggestions, so that no request waits for those."""
        catalogue.neighbours(entry, 1, None)
        if catalogue is self.catalogue and catalogue.index:
            with suppress(RuntimeError, StorageError):  # the library may have been closed
                self.suggester.prepare(catalogue, self.review.labels(catalogue))


def _map_points(folder: Path, method: MethodLike, name: str) -> np.ndarray:
    """Return a 2D point for each row of the index in a `folder`, cached under the map's `name`."""

    def compute_layout() -> np.ndarray:
        from geojax.api.report.maps import place_all  # scikit-learn is slow to import

        return place_all(one_vector_each(open_index(folder, method).gallery.ranker.gallery.vectors))

    return Cache("maps").get_or_compute(name, compute_layout)
