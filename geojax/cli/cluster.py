"""The command `geojax cluster`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.options import OutputOption
from geojax.cli.output import OutputOptions, show, show_table
from geojax.cli.reports import ReportRequest
from geojax.cli.tables import write_table

if TYPE_CHECKING:
    from geojax.retrieval.clusters import Clustering


def cluster(
    data: options.Folder,
    folder: options.FolderOptions,
    describing: options.MethodOptions,
    output: OutputOptions,
    k: Annotated[
        int | None,
        Option("-k", "--clusters", help="The number of clusters. By default the best is chosen."),
    ] = None,
    method: options.Method = None,
    model: Annotated[Path | None, Option(help="Use this model in place of a method.")] = None,
    out: Annotated[
        Path | None, OutputOption(metavar="FILE.csv", help="Write each shape's cluster.")
    ] = None,
    report: options.ReportFile = None,
    seed: options.Seed = 0,
) -> None:
    """Sort shapes into clusters, and name a representative of each."""
    page = ReportRequest(report, output.overwrite, describing.workers)
    table = output.table(out, "clusters")
    result = geojax.cluster(
        data, method, k=k, model=model, seed=seed, **vars(folder), **describing.arguments()
    )
    output.show(result, _show_clusters)
    if table:
        rows = ((p, n, c.representative) for n, c in enumerate(result.clusters, 1) for p in c.paths)
        write_table(table, ("path", "cluster", "representative"), rows)
    page.write(result, result.up)
    output.finish(result.notes, result.failures)


def _show_clusters(result: "Clustering") -> None:
    """Print the size and the representative of each cluster, and then the scores."""
    numbered = enumerate(result.clusters, 1)
    rows = ((str(n), f"{len(c.paths):,}", c.representative) for n, c in numbered)
    show_table([("cluster", "shapes", "representative"), *rows])
    measures = {"Silhouette": result.silhouette, "ARI": result.ari, "NMI": result.nmi}
    show(", ".join(f"{name} {v:.3f}" for name, v in measures.items() if v is not None))
