"""Thumbnails and dimensions, drawn when they are first wanted and kept in the cache."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from pathlib import Path

from geojax._base.files import cache_folder, digest_of
from geojax._base.processes.workers import ONE_THREAD
from geojax.api.report.thumbnails import Thumbnail
from geojax.app.library.catalogue import Entry
from geojax.app.library.drawing import Extent, Preview, Subject, preview
from geojax.app.library.processes import Workers
from geojax.mesh.io.archives import status_of


class Previews:
    """The previews of the shapes under one `root`. `workers` draw those that someone waits for.

    Attributes:
        extents: The dimensions that are known, by the shapes' ids.
        waiting: How many files the pass in the background has yet to look at.
    """

    def __init__(self, root: Path, workers: Workers) -> None:
        name = digest_of([bytes(root), str(Thumbnail.version).encode()])[:32]
        (folder := cache_folder() / "previews").mkdir(parents=True, exist_ok=True)
        self._workers, self._lock = workers, threading.Lock()
        self._background = Workers(1, ONE_THREAD, polite=True)
        self._pass: object = None
        self.waiting = 0
        try:
            self.extents = self._open(folder / f"{name}.sqlite")
        except (sqlite3.DatabaseError, json.JSONDecodeError):  # it is only a cache
            self.extents = self._open(":memory:")

    def get(
        self, entry: Entry, subject: Subject, workers: Workers | None = None
    ) -> Future[Preview]:
        """The preview of an `entry`, which is drawn anew if its `subject` has changed."""
        status = status_of(subject.path)
        stamp = repr((status and (status.size, status.modified.timestamp()), *subject[2:]))
        query = "SELECT picture, extent, error FROM previews WHERE id = ? AND stamp = ?"
        row = None
        with self._lock, suppress(sqlite3.Error):
            row = self._database.execute(query, (entry.id, stamp)).fetchone()
        if row:
            known = Future[Preview]()
            known.set_result(Preview(row[0], json.loads(row[1]), json.loads(row[2])))
            return known
        drawn = (workers or self._workers).submit(preview, subject)
        drawn.add_done_callback(lambda done: self._keep(entry, stamp, done))
        return drawn

    def draw_all(self, entries: Iterable[Entry], subject_of: Callable[[Entry], Subject]) -> None:
        """Go through the `entries` in the background, in place of any earlier pass."""
        self._pass = own = list(entries)
        self.waiting = len(own)

        def work() -> None:
            for number, entry in enumerate(own, 1):
                if self._pass is not own:
                    return
                # Whoever asks for this one is told of its error. A closed pool refuses work.
                with suppress(RuntimeError, CancelledError):
                    self.get(entry, subject_of(entry), self._background).exception()
                if self._pass is own:
                    self.waiting = len(own) - number

        threading.Thread(target=work, daemon=True).start()

    def close(self) -> None:
        """End the pass in the background."""
        self._pass = None
        self._background.close()

    def _open(self, path: Path | str) -> dict[str, Extent]:
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._database.executescript(
            "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS previews "
            "(id TEXT PRIMARY KEY, stamp TEXT, extent TEXT, error TEXT, picture BLOB)"
        )
        rows = self._database.execute("SELECT id, extent FROM previews WHERE extent != 'null'")
        return {key: json.loads(extent) for key, extent in rows}

    def _keep(self, entry: Entry, stamp: str, done: Future[Preview]) -> None:
        if done.cancelled() or done.exception() or done.result().is_transient:
            return
        picture, extent, error, _ = done.result()
        row = entry.id, stamp, json.dumps(extent), json.dumps(error), picture
        with self._lock, suppress(sqlite3.Error):
            self.extents.update({entry.id: extent} if extent else {})
            self._database.execute("INSERT OR REPLACE INTO previews VALUES (?, ?, ?, ?, ?)", row)
