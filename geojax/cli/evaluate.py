"""`geojax evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.output import finish, show_json
from geojax.cli.reports import Report


def evaluate(
    data: options.Data,
    shared: options.SplitOptions,
    method: options.Method = None,
    config: options.Config = None,
    model: Annotated[Path | None, Option(help="Score this model, and fit nothing.")] = None,
    zero_shot: Annotated[
        bool, Option("--zero-shot", help="Classify by the classes' names, with no training.")
    ] = False,
    shots: Annotated[
        int,
        Option(
            min=0, metavar="N", help="Use the names together with N labelled shapes of each class."
        ),
    ] = 0,
    repeats: Annotated[int | None, Option(help="How many splits, or runs, to average.")] = None,
    queries: Annotated[
        Path | None, Option(metavar="FOLDER", help="Rank DATA for these shapes, not for its own.")
    ] = None,
    query_labels: Annotated[
        Path | None, Option(metavar="FILE", help="A label file for the queries.")
    ] = None,
    list_length: options.ListLength = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="Write the confusion matrix, or each query's ten nearest."),
    ] = None,
    splits: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write each shape's side in each repeat.")
    ] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write what was predicted for each shape.")
    ] = None,
    matrix: Annotated[
        Path | None, Option(metavar="FILE", help="Write all distances, as .matrix or .npy.")
    ] = None,
    lists: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write SHREC 2016's result files.")
    ] = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Score a method or a model on a labelled collection."""
    from geojax.cli.exports import Exports
    from geojax.cli.scores import show_scores
    from geojax.cli.tables import table_output

    arguments = shared.arguments()
    page = Report(report, overwrite, arguments["jobs"])
    exports = Exports(
        table_output(out, "evaluation", overwrite),
        table_output(splits, "splits", overwrite),
        table_output(predictions, "scored", overwrite),
        matrix,
        lists,
        overwrite,
    )
    exports.check(shared.task, queries is not None, [shared.labels, query_labels])
    arguments["task"] = shared.task or exports.task
    result = geojax.evaluate(
        data,
        method,
        config=config,
        model=model,
        zero_shot=zero_shot,
        shots=shots,
        repeats=repeats,
        queries=queries,
        query_labels=query_labels,
        list_length=list_length,
        **arguments,
    )
    if json:
        show_json(result.as_json())
    else:
        show_scores(result)
    exports.write(result, data)
    page.write(result, result.conditions.up if result.conditions else None)
    finish(result.notes, result.failures)
