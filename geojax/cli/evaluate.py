from pathlib import Path
from typing import Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.output import finish, show_json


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
    from geojax.cli import tables
    from geojax.cli.scores import show_scores
    from geojax.evaluation.results import Classification

    if out is not None:
        tables.check_output(out, [tables.CONFUSION, tables.RANKINGS], overwrite)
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
    if json:
        show_json(result.as_json())
    else:
        show_scores(result)
    if out is not None:
        if isinstance(result, Classification):
            tables.write_confusion(out, result)
        else:
            tables.write_rankings(out, result)
    finish(result.notes, result.failures)
