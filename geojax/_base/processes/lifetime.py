"""Tying a child process to its parent, so that none is left behind."""

import os
import signal
import threading
import time

# How often a child checks that its parent is still there.
_CHECK_SECONDS = 0.5


def follow_parent(parent: int) -> None:
    """Make this process ignore Ctrl-C, and exit when the process with the id `parent` has ended.

    The parent handles Ctrl-C, and ends its children itself.
    """

    def watch() -> None:
        if os.name == "nt":  # there an orphan keeps its parent's id
            import psutil

            psutil.Process(parent).wait()
        while os.name != "nt" and os.getppid() == parent:
            time.sleep(_CHECK_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
