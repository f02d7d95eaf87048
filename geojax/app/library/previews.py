"""The thumbnails and dimensions of a library's shapes, drawn on demand and kept in the cache.

Each preview is a cache entry. One more entry summarises the dimensions of the whole library, so
that the gallery can filter by size at once, without opening an entry for each shape.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from pathlib import Path

from geojax._base.cache import Cache
from geojax._base.files import digest_of
from geojax._base.processes.pool import ProcessPool
from geojax._base.processes.workers import ONE_THREAD
from geojax.api.report.thumbnails import Thumbnail
from geojax.app.library.catalogue import CatalogueEntry
from geojax.app.library.shape_tasks import Extent, Preview, ShapeSpec, draw_and_cache
from geojax.mesh.io.archives import status_of

# How long a background pass waits, so that it does not compete with the screen that is loading.
_DELAY_SECONDS = 1.0


class Previews:
    """The previews of the shapes under one `root`. `workers` draw those that a user waits for.

    Attributes:
        extents: The sides of each shape's bounding box, by its id, as far as they are known.
        waiting: How many files the background pass has yet to look at.
    """

    def __init__(self, root: Path, workers: ProcessPool) -> None:
        self._cache = Cache("previews", {"version": Thumbnail.version, "root": str(root)})
        self._workers, self._background = workers, ProcessPool(1, ONE_THREAD, low_priority=True)
        self._current_pass: Sequence[CatalogueEntry] | None = None
        summary = found.metadata if (found := self._cache.get("files")) else {}
        self.extents: dict[str, Extent | None] = summary.get("extents", {})
        self._stamps: dict[str, str] = summary.get("stamps", {})  # of the files as they were drawn
        self._files: Sequence[CatalogueEntry] = ()
        self.waiting = 0

    def get(
        self, entry: CatalogueEntry, spec: ShapeSpec, workers: ProcessPool | None = None
    ) -> Future[Preview]:
        """Return a future of an `entry`'s preview, which is drawn anew if the file has changed."""
        stamp, cached = _stamp(spec), self._cache.get(entry.id)
        if cached and cached.metadata["stamp"] == stamp:
            future = Future[Preview]()
            future.set_result(Preview(cached.arrays["webp"].tobytes(), *cached.metadata["facts"]))
        else:
            pool = workers or self._workers
            future = pool.submit(draw_and_cache, spec, self._cache, entry.id, stamp)
        future.add_done_callback(lambda done: self._record(entry.id, stamp, done))
        return future

    def draw_all(
        self, entries: Sequence[CatalogueEntry], spec_of: Callable[[CatalogueEntry], ShapeSpec]
    ) -> None:
        """Start a background pass that draws the `entries` without a preview. End any other."""
        self._files = self._current_pass = this_pass = list(entries)
        self.waiting = len(this_pass)

        def work() -> None:
            time.sleep(_DELAY_SECONDS)
            for number, entry in enumerate(this_pass, 1):
                if self._current_pass is not this_pass:
                    return
                # An error is told to whoever asks for this shape. A closed pool refuses work.
                with suppress(RuntimeError, CancelledError):
                    if self._stamps.get(entry.id) != (stamp := _stamp(spec := spec_of(entry))):
                        self._record(entry.id, stamp, self.get(entry, spec, self._background))
                if self._current_pass is not this_pass:
                    return
                self.waiting = len(this_pass) - number
            self._store_summary()

        threading.Thread(target=work, daemon=True).start()

    def forget(self, key: str) -> None:
        """Drop the bounding box of the shape with the id `key`, whose file has changed."""
        self.extents.pop(key, None)
        self._stamps.pop(key, None)

    def close(self) -> None:
        """End the background pass, and store the summary."""
        self._current_pass = None
        self._background.close()
        self._store_summary()

    def _record(self, key: str, stamp: str, done: Future[Preview]) -> None:
        """Wait for a shape's preview, and remember its bounding box and its file's `stamp`.

        Nothing is remembered if drawing was cancelled, raised an error or failed for a transient
        cause, so the next background pass tries again.
        """
        if not (done.cancelled() or done.exception() or done.result().is_transient):
            self.extents[key], self._stamps[key] = done.result().extent, stamp

    def _store_summary(self) -> None:
        """Write each whole file's bounding box to the cache, with the file's `_stamp`.

        Parts are left out, since no background pass would notice that they have changed.
        """
        known = [e.id for e in self._files if e.id in self._stamps]
        stamps, extents = ({k: own.get(k) for k in known} for own in (self._stamps, self.extents))
        self._cache.try_put("files", {}, stamps=stamps, extents=extents)


def _stamp(spec: ShapeSpec) -> str:
    """Return a digest that changes whenever a shape's preview must be drawn again.

    It covers the file's size and modification time, the loading options and the up direction.
    """
    status = status_of(spec.path)
    version = status and (status.size, status.modified.timestamp())
    return digest_of([repr((version, spec.loading, spec.up, spec.up_vector)).encode()])[:16]
