"""Running one long call in a worker process, while its parent follows its progress."""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NamedTuple

from loky.backend import get_context
from loky.process_executor import ShutdownExecutorError

from geojax._base.errors import GeojaxError, one_line
from geojax._base.processes.pool import ProcessPool, close_shared_pool
from geojax._base.progress import listener

# The shortest time between two reports of progress, except for the first and the last of a stage.
_REPORT_SECONDS = 0.2
# How long the parent waits for a report before it checks whether the call has ended.
_POLL_SECONDS = 0.05
# How long a stopped job may take to release its locks and its own workers before it is killed.
_GRACE_SECONDS = 2


class JobStatus(NamedTuple):
    """The progress of a `BackgroundJob`.

    Attributes:
        state: Whether it is still running, and if not how it ended.
        text: The name of the current stage, or the cause of a failure.
        done: The number of the stage's steps that are finished.
        total: The number of all its steps, or 0 if that is unknown.
    """

    state: Literal["running", "done", "failed"]
    text: str
    done: int = 0
    total: int = 0


class BackgroundJob:
    """One `call` without arguments, run in a pool of one worker with low priority.

    With `accelerator`, it may use a GPU or a TPU, which is free again once the job has ended.

    Attributes:
        status: Its progress. The text is `title` until the call opens a progress bar.
        result: What the call returned, once it is done.
    """

    def __init__(self, title: str, call: Callable[[], Any], *, accelerator: bool = False) -> None:
        self.status, self.result, self._worker_id = JobStatus("running", title), None, 0
        self._reports, sender = get_context("loky").Pipe(duplex=False)
        setup, self._accelerator = partial(_report_progress_to, sender), accelerator
        self._pool = ProcessPool(1, low_priority=True, accelerator=accelerator, setup=setup)
        self._future = self._pool.submit(_call_and_clean_up, call)
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    def stop(self) -> None:
        """End the job and its own workers if it is still running, by force if it does not obey."""
        if self._worker_id and not self._future.done():
            with suppress(OSError):
                os.kill(self._worker_id, signal.SIGTERM)
            self._follower.join(_GRACE_SECONDS)
        if not self._future.done():
            self._pool.close()

    def _follow(self) -> None:
        """Keep `status` up to date until the call ends, then record how it ended."""
        while not self._future.done():
            if self._reports.poll(_POLL_SECONDS):
                self._worker_id, status = self._reports.recv()
                self.status = status or self.status
        if self._accelerator:  # the next job may start as soon as the status changes
            self._pool.close(kill=False)
        if (error := self._future.exception()) is None:
            self.result, self.status = self._future.result(), JobStatus("done", "")
        else:
            self.status = JobStatus("failed", failure_message(error))
            if not isinstance(error, GeojaxError | OSError | SystemExit | ShutdownExecutorError):
                traceback.print_exception(error)
        self._pool.close(kill=False)


def failure_message(error: BaseException) -> str:
    """Return one line that tells a user why some work failed with this `error`."""
    if isinstance(error, GeojaxError | OSError):
        return one_line(error)
    if isinstance(error, BrokenExecutor | SystemExit):
        return "the process that did the work was killed, or crashed"
    if isinstance(error, MemoryError):
        return "the memory ran out"
    return f"an unexpected {type(error).__name__} ({one_line(error)}): the terminal has the details"


def _report_progress_to(sender: Any) -> None:
    """Make this worker send its id and its progress through the pipe `sender`, and draw no bar."""
    last_report = 0.0

    def report(text: str, done: int, total: int) -> None:
        nonlocal last_report
        if done in (0, total) or time.monotonic() - last_report > _REPORT_SECONDS:
            last_report = time.monotonic()
            sender.send((os.getpid(), JobStatus("running", text, done, total)))

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # unwinding releases locks and workers
    listener.set(report)
    sender.send((os.getpid(), None))


def _call_and_clean_up(call: Callable[[], Any]) -> Any:
    """Return `call()`, and end any workers that it started."""
    try:
        return call()
    finally:
        close_shared_pool()
