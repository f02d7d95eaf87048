"""The command `geojax inspect`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import geojax
from geojax._base.errors import ShapeError, abbreviate
from geojax.cli import options
from geojax.cli.output import OutputOptions, show, show_json, tell
from geojax.cli.tables import write_inspections


def inspect(
    shapes: options.Shapes,
    output: OutputOptions,
    units: options.Units = None,
    out: Annotated[
        Path | None, options.OutputOption(metavar="FILE.csv", help="Write a row for each file.")
    ] = None,
) -> None:
    """Say what each file holds, and what is repaired when it is read.

    No file is changed. The repairs are always listed in full.
    """
    from geojax.data.collection import gather
    from geojax.mesh.repair.report import summarise_repairs

    table = output.table(out, "inspections")
    collection = gather(shapes)
    failures = [str(failure) for failure in collection.failures]
    reports, repairs = [], []
    for member in collection.members:
        try:
            found = geojax.inspect(member.shape, units=units)
        except ShapeError as error:
            failures.append(str(error))
            continue
        repairs.append(found.repairs)
        reports.append({"path": str(member.shape)} | found.as_json())
        if not output.json:
            _show_inspection(reports[-1], units or "mm")
    if output.json:
        show_json(reports)
    if table and reports:
        write_inspections(table, reports)
    for failure in failures:
        tell(f"error: {failure}")
    notes = collection.notes + (summarise_repairs(repairs) if len(repairs) > 1 else ())
    replace(output, verbose=True).finish(notes, failures)


def _show_inspection(report: dict[str, Any], assumed: str) -> None:
    """Print the JSON `report` on one file as text. `assumed` is its unit if it declares none."""
    from geojax.mesh.repair.report import REPAIR_MEANINGS

    surface = report["surface"]
    show(report["path"])
    if report["faces"]:
        show(f"  holds    {report['vertices']:,} vertices, {report['faces']:,} triangles")
    else:
        show(f"  holds    {report['vertices']:,} points")
    if names := [f"{name} × {n:,}" if n > 1 else name for name, n in report["parts"].items()]:
        show(f"  parts    {abbreviate(names, 12)}")
    unit = "declared by the file" if report["unit"] else f"none declared, so taken as {assumed}"
    show(f"  unit     {unit}")
    for kind, count in report["repairs"].items():
        show(f"  repair   {REPAIR_MEANINGS[kind]}: {count:,}")
    extent = " × ".join(f"{length:.4g}" for length in surface["extent"])
    show(
        f"  surface  {surface['vertices']:,} vertices, {surface['faces']:,} triangles, "
        f"{surface['links']:,} links; area {surface['area']:.4g} mm², extent {extent} mm"
    )
