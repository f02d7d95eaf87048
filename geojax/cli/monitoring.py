"""The options with which `train`, `evaluate` and `compare` watch a network as it trains."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from geojax import training
from geojax.cli.options import OutputOption


@dataclass(frozen=True)
class MonitoringOptions:
    """The options that say on which shapes a network is validated, and where it is logged."""

    validation_fraction: Annotated[
        float | None,
        Option(help="Hold out this share of the training shapes, to validate a network on."),
    ] = None
    tensorboard: Annotated[
        Path | None,
        OutputOption(metavar="FOLDER", help="Log a network's training for TensorBoard."),
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments for the function that the command calls."""
        return {"validation_fraction": self.validation_fraction, "callback": self._board}

    def notes(self) -> tuple[str, ...]:
        """Return, after the work, a note if a log was asked for and there was nothing to log."""
        is_empty = self._board is not None and not self._board.checks
        return (f"no network was trained, so nothing was logged in {self.tensorboard}",) * is_empty

    @cached_property
    def _board(self) -> "training.TensorBoard | None":
        """The callback that writes the log."""
        return None if self.tensorboard is None else training.TensorBoard(self.tensorboard)
