from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.output import check_output, finish, show, show_json
from geojax.errors import UsageError

if TYPE_CHECKING:
    from geojax.data.extraction import Descriptions

_OWN_STARTS = {".npz": b"paths.npy", ".csv": b'"path","d0"'}


def describe(
    shapes: options.Shapes,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write: .npz or .csv.")],
    method: options.Method = None,
    model: Annotated[Path | None, Option(help="Write this model's learned descriptors.")] = None,
    settings: options.Settings = None,
    jobs: options.Jobs = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a descriptor for each shape."""
    if out.suffix.lower() not in _OWN_STARTS:
        raise UsageError(f"{out}: the output must end in .npz or .csv")
    check_output(out, [_OWN_STARTS[out.suffix.lower()]], overwrite)
    changes = options.parse_settings(settings)
    found = geojax.describe(shapes, method, model=model, settings=changes, jobs=jobs)
    if found.paths:
        _write(found, out)
    if json:
        written = str(out) if found.paths else None
        failures = [asdict(failure) for failure in found.failures]
        show_json({"out": written, "paths": found.paths, "failures": failures})
    elif found.paths:
        rows, columns = found.descriptors.shape
        show(f"Wrote {rows:,} × {columns:,} numbers to {out}")
    finish(found.notes, found.failures)


def _write(found: "Descriptions", out: Path) -> None:
    import numpy as np

    from geojax.files import replacing, write_csv

    if out.suffix.lower() == ".csv":
        header = ["path", *(f"d{column}" for column in range(found.descriptors.shape[1]))]
        rows = zip(found.paths, found.descriptors, strict=True)
        write_csv(out, header, ([path, *row.tolist()] for path, row in rows))
    else:
        with replacing(out) as scratch, scratch.open("wb") as file:
            np.savez(file, paths=np.array(found.paths), descriptors=found.descriptors)
