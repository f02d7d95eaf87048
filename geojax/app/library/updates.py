"""Keeping a plain folder's index up to date in the background, and saying what an update found."""

import os
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

import geojax
from geojax._base.processes.background import BackgroundJob, JobStatus
from geojax._base.processes.workers import Jobs
from geojax.app.library.catalogue import Catalogue
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike


class IndexOptions(NamedTuple):
    """The arguments of `geojax.index` with which a plain folder is indexed."""

    method: MethodLike = None
    exclude: tuple[str, ...] = ()
    text: bool = False
    units: Unit | None = None
    jobs: Jobs = None


class Updater:
    """Runs one update at a time of the index in `out`, which is of the folder `data`.

    Attributes:
        failures: The files that the last update could not index, each with the cause.
    """

    def __init__(self, data: Path, out: Path, options: IndexOptions) -> None:
        self._start = partial(
            BackgroundJob, "Indexing", partial(_build_index, data, out, options), accelerator=True
        )
        self._job, self._is_running, self._is_outdated = self._start(), True, False
        self.failures: tuple[str, ...] = ()

    @property
    def status(self) -> JobStatus:
        """The progress. An update counts as running until `collect` has seen it end."""
        status = self._job.status
        is_uncollected = self._is_running and status.state != "running"
        return JobStatus("running", "Indexing") if is_uncollected else status

    def request(self) -> None:
        """Start an update or, since one under way has listed the files already, queue another."""
        if self._is_running:
            self._is_outdated = True
        else:
            self._job, self._is_running = self._start(), True

    def collect(self) -> bool:
        """Return whether the last update that was asked for has ended since the previous call."""
        if not self._is_running or self._job.status.state == "running":
            return False
        if self._is_outdated:  # its failures may be files that were moved while it ran
            self._job, self._is_outdated = self._start(), False
            return False
        self._is_running, self.failures = False, self._job.result or ()
        return True

    def stop(self) -> None:
        """End the update that is under way."""
        self._job.stop()


def describe_changes(before: Catalogue, after: Catalogue) -> str:
    """Say in words how the files of two catalogues differ."""
    old, new = ({e.name: e.content for e in own.files} for own in (before, after))
    gone, added = (Counter(a[name] for name in a.keys() - b) for a, b in ((old, new), (new, old)))
    counts = {
        "new": (added - gone).total(),
        "changed": sum(old[name] not in ("", new[name]) for name in old.keys() & new),
        "renamed": (added & gone).total(),
        "gone": (gone - added).total(),
    }
    found = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    return f"Looked for changes: {found}." if found else "Looked for changes, and found none."


def _build_index(data: Path, out: Path, options: IndexOptions) -> tuple[str, ...]:
    """Index the folder `data` into `out`, and return a line on each file that was left out."""
    index = geojax.index(data, out=out, prune=lambda _: True, **options._asdict())
    causes = sorted(str(failure) for failure in (*index.failures, *index.skipped))
    return tuple(cause.removeprefix(f"{data}{os.sep}") for cause in causes)
