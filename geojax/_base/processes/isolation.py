"""Running native code in a separate process, so that a crash or a hang costs only one file.

This does not use `ProcessPool`, because it must also work inside Dask's workers. Those are daemonic
processes, which `multiprocessing`, and so loky, forbids to have children. A plain subprocess has no
such limit. It is tied to its parent as the pool's workers are, and is reused for the next call.
"""

import atexit
import faulthandler
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar, cast

from geojax._base.errors import TransientError
from geojax._base.processes.lifetime import follow_parent

Result = TypeVar("Result")

# The subprocesses that are waiting for a call, and the lock that guards the list.
_idle: list[subprocess.Popen[bytes]] = []
_lock = threading.Lock()


def isolated(function: Callable[..., Result], *arguments: Any, seconds: float) -> Result:
    """Call a `function` on these `arguments` in another process, for at most that many `seconds`.

    What it prints is dropped, and its temporary files are removed whatever happens.

    Raises:
        TransientError: The process died, or ran out of time.
    """
    process, start = _acquire_process(), time.monotonic()
    requests, replies = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
    with tempfile.TemporaryDirectory(prefix="geojax-", ignore_cleanup_errors=True) as scratch:
        try:
            pickle.dump((function, arguments, seconds, scratch), requests)
            requests.flush()
            result, failure = pickle.load(replies)
        except BaseException as error:
            _kill(process)
            if not isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise
            if time.monotonic() - start >= seconds:
                raise TransientError(f"was not read within the limit of {seconds:.0f} s") from None
            raise TransientError("crashed its reader: it is damaged, or memory ran out") from None
    with _lock:
        _idle.append(process)
    if failure:
        raise failure
    return result


def answer_requests(parent: int) -> None:
    """Run the subprocess's loop, which answers pickled requests until standard input closes."""
    follow_parent(parent)
    replies, devnull = os.fdopen(os.dup(1), "wb"), os.open(os.devnull, os.O_WRONLY)
    os.dup2(devnull, 1)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        function, arguments, seconds, tempfile.tempdir = pickle.load(sys.stdin.buffer)
        # This watchdog needs no interpreter lock, and fires even if the parent was killed.
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            reply: tuple[Any, Exception | None] = function(*arguments), None
        except Exception as error:  # the parent raises it
            reply = None, error
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(reply, replies)
        replies.flush()
        del reply, arguments


def _acquire_process() -> subprocess.Popen[bytes]:
    """Return an idle subprocess that is still alive, or else start a new one."""
    with _lock:
        while _idle:
            if (process := _idle.pop()).poll() is None:
                return process
            _kill(process)
    program = f"from {__name__} import answer_requests; answer_requests({os.getpid()})"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kill a subprocess, close its pipes, and wait for it."""
    process.kill()
    with suppress(OSError), process:  # closes its pipes, and waits for it
        pass


@atexit.register
def _kill_idle() -> None:
    """Kill all idle subprocesses."""
    while _idle:
        _kill(_idle.pop())


if hasattr(os, "register_at_fork"):  # two processes must not share one pipe
    os.register_at_fork(after_in_child=_idle.clear)
