"""`geojax cluster`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.output import finish, show, show_json, show_table
from geojax.cli.reports import Report


def cluster(
    data: options.Folder,
    k: Annotated[
        int | None, Option("-k", "--clusters", help="How many. By default it is chosen.")
    ] = None,
    method: options.Method = None,
    model: Annotated[Path | None, Option(help="Cluster this model's descriptors.")] = None,
    labels: options.Labels = None,
    name_column: options.NameColumn = None,
    label_column: options.LabelColumn = None,
    exclude: options.Exclude = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write each shape's cluster.")
    ] = None,
    report: options.Report = None,
    settings: options.Settings = None,
    units: options.Units = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Sort shapes into clusters, and name a representative of each."""
    from geojax.cli.tables import table_output, write_table

    page = Report(report, overwrite, options.workers(jobs, scheduler))
    table = table_output(out, "clusters", overwrite)
    changes = options.parse_settings(settings, units)
    found = geojax.cluster(
        data,
        method,
        k=k,
        model=model,
        labels=labels,
        name_column=name_column,
        label_column=label_column,
        exclude=exclude,
        settings=changes,
        units=units,
        seed=seed,
        jobs=page.jobs,
    )
    numbered = list(enumerate(found.clusters, 1))
    if json:
        show_json(found.as_json())
    else:
        rows = ((str(number), f"{len(c.paths):,}", c.representative) for number, c in numbered)
        show_table([("cluster", "shapes", "representative"), *rows])
        measures = {"Silhouette": found.silhouette, "ARI": found.ari, "NMI": found.nmi}
        show(", ".join(f"{name} {v:.3f}" for name, v in measures.items() if v is not None))
    if table:
        members = ((p, n, c.representative) for n, c in numbered for p in c.paths)
        write_table(table, ("path", "cluster", "representative"), members)
    page.write(found)
    finish(found.notes, found.failures)
