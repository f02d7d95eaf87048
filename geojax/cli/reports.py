"""The page that a command can write. It is checked before the work, and written after it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import geojax
from geojax._base.outputs import report_output
from geojax.cli.output import tell

if TYPE_CHECKING:
    from geojax.api.report.pages import Reportable
    from geojax.geometry.rendering.cameras import Axis


@dataclass(frozen=True)
class Report:
    """The page that a command was asked for, if any."""

    path: Path | None
    overwrite: bool
    jobs: int | str | None

    def __post_init__(self) -> None:
        if self.path is not None:
            report_output(self.path, self.overwrite)

    def write(self, result: "Reportable", up: "Axis | None" = None) -> None:
        if self.path is not None:
            geojax.write_report(result, self.path, up=up, overwrite=self.overwrite, jobs=self.jobs)
            tell(f"note: wrote {self.path}")
