"""The HTML report that a command writes with `--report`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import geojax
from geojax._base.optional import require
from geojax._base.outputs import report_output
from geojax.cli.output import tell

if TYPE_CHECKING:
    from geojax.api.report.pages import Reportable
    from geojax.geometry.rendering.cameras import Axis


@dataclass(frozen=True)
class ReportRequest:
    """The report that a command was asked to write, or none if `path` is None.

    Creating it checks the path and the libraries that it needs, so that it fails before the work.
    """

    path: Path | None
    overwrite: bool
    jobs: int | str | None = None

    def __post_init__(self) -> None:
        if self.path is not None:
            report_output(self.path, self.overwrite)
            for library in ("cv2", "PIL", "matplotlib", "jinja2"):
                require(library)

    def write(self, result: "Reportable", up: "Axis | None" = None) -> None:
        """Write the report on a `result`, if one was asked for. `up` is the shapes' up axis."""
        if self.path is not None:
            geojax.write_report(result, self.path, up=up, overwrite=self.overwrite, jobs=self.jobs)
            tell(f"note: wrote {self.path}")
