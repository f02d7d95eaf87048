"""A callback that writes the metrics of training to event files for TensorBoard."""

import os
import re
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geojax._base.files import PathLike, errors_name_path
from geojax._base.optional import require

if TYPE_CHECKING:
    from geojax.training.results import Progress


class TensorBoard:
    """A callback that logs the metrics of each check, for `tensorboard --logdir FOLDER`.

    A metric is tagged `STAGE/METRIC`, and on the validation data `STAGE/validation METRIC`. Each
    method of a comparison and each repeat gets a subfolder, which TensorBoard shows as a run. It
    needs the extra `geojax[tensorboard]`.

    Args:
        folder: Where to write. It is made if need be, and nothing in it is replaced.

    Attributes:
        checks: The number of checks that have been logged.

    Example:
        >>> import numpy as np
        >>> from geojax import nn, training
        >>> board, loss = training.TensorBoard("logs"), nn.ContrastiveDivergence()
        >>> _ = training.train(nn.RBM(3), loss, np.eye(4), steps=200, callback=board)
        >>> board.checks
        2
    """

    def __init__(self, folder: PathLike) -> None:
        self._events = require("tensorboardX.event_file_writer")
        self._summaries = require("tensorboardX.summary")
        self._folder, self.checks = Path(folder).absolute(), 0
        self._writer: Any = None
        self._close: Callable[[], Any] = lambda: None
        self._context: tuple[str, ...] | None = None
        with errors_name_path(
            self._folder
        ):  # a bad path is refused before any time is spent on training
            self._folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, progress: "Progress") -> None:
        """Log one check. It is on the disk when this returns."""
        validation = {f"validation {name}": value for name, value in progress.validation.items()}
        with errors_name_path(self._folder):
            if progress.context != self._context:
                self._open(progress.context)
            for name, value in {**progress.training, **validation}.items():
                summary = self._summaries.scalar("metric", value)
                summary.value[0].tag = f"{progress.stage}/{name}"  # `scalar` would drop the spaces
                event = self._events.event_pb2.Event(
                    wall_time=time.time(), step=progress.step, summary=summary
                )
                self._writer.write_event(event)
            self._writer.flush()
        self.checks += 1

    def _open(self, context: tuple[str, ...]) -> None:
        """Close the current event file, and start one in the subfolder for a `context`."""
        self._close()
        folder = self._folder.joinpath(*map(_folder_name, context))
        folder.mkdir(parents=True, exist_ok=True)
        # The file's name tells only the second, and so could be that of an earlier file.
        suffix = f".{time.time_ns()}.{os.getpid()}"
        self._writer = self._events.EventsWriter(str(folder / "events"), suffix)
        self._context, self._close = context, weakref.finalize(self, self._writer.close)


def _folder_name(name: str) -> str:
    """Return `name` as a portable folder name, shortened and with `_` for unsafe characters."""
    return re.sub(r"[^\w=,.+() -]|^\.|[. ]$", "_", name)[:100] or "_"
