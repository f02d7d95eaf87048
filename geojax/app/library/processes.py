"""Slow work in other processes, since compiled code holds the interpreter while it runs."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from typing import Any, NamedTuple

import loky
import psutil
from loky.backend import get_context

from geojax._base.errors import GeojaxError, one_line
from geojax._base.processes.workers import follow_parent
from geojax._base.progress import listener

_NICENESS = 10
_SECONDS_BETWEEN_REPORTS = 0.2
_SECONDS_TO_END = 2
DIED = "the process that did the work was killed, or crashed"


class Workers:
    """Processes that start when they are first needed, and are replaced if one dies.

    Those that are `polite` give way to all others.
    """

    def __init__(self, count: int, environment: Mapping[str, str], *, polite: bool = False) -> None:
        self._start = lambda: loky.ProcessPoolExecutor(
            count, initializer=_prepare, initargs=(os.getpid(), polite), env=dict(environment)
        )
        self._pool, self._lock = self._start(), threading.Lock()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Call a `function` with these `arguments` in one of them."""
        with self._lock:
            try:
                return self._pool.submit(function, *arguments)
            except BrokenExecutor:
                self._pool = self._start()
                return self._pool.submit(function, *arguments)

    def close(self) -> None:
        """End the processes at once."""
        self._pool.shutdown(kill_workers=True)


class Progress(NamedTuple):
    """How far a job is. `state` is `running`, `done` or `failed`, and then `text` says why."""

    state: str
    text: str
    done: int = 0
    total: int = 0


class Job:
    """One long call in a process of its own, which gives way to all others.

    Attributes:
        progress: How far it is.
        result: What it returned, once it is done.
    """

    def __init__(self, text: str, function: Callable[..., Any], *arguments: Any) -> None:
        self.progress, self.result = Progress("running", text), None
        context = get_context("loky")
        self._messages, sender = context.Pipe(duplex=False)
        self._process = context.Process(
            target=_run,
            args=(
                sender,
                os.getpid(),
                loky.wrap_non_picklable_objects(lambda: function(*arguments)),
            ),
        )
        self._process.start()
        sender.close()
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    def stop(self) -> None:
        """End it, with its workers, if it is still running."""
        if self._process.is_alive():
            with suppress(psutil.Error):
                whole = psutil.Process(self._process.pid)
                family = [whole, *whole.children(recursive=True)]
                whole.terminate()
                self._follower.join(_SECONDS_TO_END)
                for process in family:
                    with suppress(psutil.Error):
                        process.kill()

    def _follow(self) -> None:
        while self.progress.state == "running":
            # Its workers may hold the pipe open after it has died.
            if self._messages.poll(1) or not self._process.is_alive():
                try:
                    self.result, progress = self._messages.recv()
                except (EOFError, OSError):
                    progress = Progress("failed", DIED)
                self.progress = progress
        self._messages.close()
        self._process.join()


def unexpected(error: Exception) -> str:
    """Return what a page says of an `error` that was not raised on purpose."""
    if isinstance(error, MemoryError):
        return "the memory ran out"
    return f"an unexpected {type(error).__name__} ({one_line(error)}): the terminal has the details"


def _prepare(parent: int, polite: bool) -> None:
    follow_parent(parent)
    logging.getLogger("geojax").disabled = True  # failures are in the results
    if polite and hasattr(os, "nice"):
        os.nice(_NICENESS)


def _run(sender: Any, parent: int, work: Callable[[], Any]) -> None:
    last = 0.0

    def tell(text: str, done: int, total: int) -> None:
        nonlocal last
        if done in (0, total) or time.monotonic() - last > _SECONDS_BETWEEN_REPORTS:
            last = time.monotonic()
            sender.send((None, Progress("running", text, done, total)))

    _prepare(parent, polite=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that its locks and workers go too
    listener.set(tell)
    try:
        sender.send((work(), Progress("done", "")))
    except (GeojaxError, OSError) as error:
        sender.send((None, Progress("failed", one_line(error))))
    except Exception as error:  # the page gets its name, and the terminal its traceback
        sender.send((None, Progress("failed", unexpected(error))))
        raise
    finally:
        loky.get_reusable_executor(reuse=True).shutdown(kill_workers=True)
