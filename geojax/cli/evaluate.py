from pathlib import Path
from typing import Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.output import check_output, finish, show_json


def evaluate(
    data: options.Data,
    method: options.Method = None,
    config: options.Config = None,
    labels: options.Labels = None,
    task: options.Task = None,
    supervised: options.Supervised = False,
    train_fraction: Annotated[
        float | None, Option(help="Split each class at random, in place of the folder's own split.")
    ] = None,
    repeats: Annotated[int | None, Option(help="How many splits, or runs, to average.")] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="Write the confusion matrix, or each query's ten nearest."),
    ] = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Score a method on a labelled collection."""
    from geojax.cli.scores import show_scores
    from geojax.evaluation.results import Classification
    from geojax.files import write_csv

    if out is not None:
        check_output(out, (b'"true class",', b'"query","rank",'), overwrite)
    result = geojax.evaluate(
        data,
        method,
        labels=labels,
        config=config,
        settings=options.parse_settings(settings),
        task=task,
        supervised=supervised or None,
        train_fraction=train_fraction,
        repeats=repeats,
        seed=seed,
        jobs=jobs,
    )
    show_json(result.as_json()) if json else show_scores(result)
    if out is not None and isinstance(result, Classification):
        counts = zip(result.classes, result.confusion.tolist(), strict=True)
        write_csv(out, ["true class", *result.classes], ([name, *row] for name, row in counts))
    elif out is not None and not isinstance(result, Classification):
        rows = (
            (ranking.query, place + 1, path, ranking.distances[place])
            for ranking in result.rankings
            for place, path in enumerate(ranking.paths)
        )
        write_csv(out, ["query", "rank", "path", "distance"], rows)
    finish(result.notes, result.failures)
