"""The commands `geojax datasets list` and `geojax datasets get`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import geojax
from geojax.cli import options
from geojax.cli.command import Command
from geojax.cli.output import show, show_json, tell

app = Typer(help="List and download published benchmarks.", no_args_is_help=True)


@app.command("list")
def list_datasets(json: options.Json = False) -> None:
    """List the data sets, with their authors and their terms of use."""
    if json:
        show_json([{"name": name} | asdict(dataset) for name, dataset in geojax.DATASETS.items()])
        return
    for name, dataset in geojax.DATASETS.items():
        details = (f"  {line}" for line in (dataset.credit, dataset.terms, dataset.url))
        show(f"{name}: {dataset.contents}", *details)


@app.command(cls=Command)
def get(
    name: Annotated[str, Argument(help="A name that geojax datasets list prints.")],
    out: Annotated[Path | None, Option(help="Unpack it here, and not in the cache.")] = None,
    url: Annotated[str | None, Option(help="Download it from this mirror instead.")] = None,
    sha256: Annotated[str | None, Option(help="Expect this checksum of the archive.")] = None,
    password: Annotated[str | None, Option(help="The archive's password, if it has one.")] = None,
    json: options.Json = False,
) -> None:
    """Download, check and unpack a data set, and print its folder."""
    folder = geojax.get_dataset(name, out, url=url, sha256=sha256, password=password)
    dataset = geojax.DATASETS[name]
    if json:
        show_json({"folder": str(folder), "credit": dataset.credit, "terms": dataset.terms})
    else:
        show(str(folder))
    tell(f"note: {name} is by {dataset.credit}. {dataset.terms}")
    if not (sha256 or dataset.sha256):
        tell("note: no checksum is published for this archive, so none was checked")
