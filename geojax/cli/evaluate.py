"""The command `geojax evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.monitoring import MonitoringOptions
from geojax.cli.options import OutputOption
from geojax.cli.output import OutputOptions
from geojax.cli.reports import ReportRequest


def evaluate(
    data: options.Data,
    split: options.SplitOptions,
    describing: options.MethodOptions,
    monitoring: MonitoringOptions,
    output: OutputOptions,
    method: options.Method = None,
    config: options.Config = None,
    model: Annotated[Path | None, Option(help="Score this stored model, and fit nothing.")] = None,
    zero_shot: Annotated[
        bool, Option("--zero-shot", help="Classify by the names of the classes, without training.")
    ] = False,
    shots: Annotated[
        int,
        Option(min=0, metavar="N", help="Use the names and N labelled shapes of each class."),
    ] = 0,
    repeats: Annotated[
        int | None, Option(help="Average the scores of this many splits or training runs.")
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FOLDER", help="Rank DATA for these separate query shapes.")
    ] = None,
    query_labels: Annotated[
        Path | None, Option(metavar="FILE", help="A label file for the queries.")
    ] = None,
    list_length: options.ListLength = None,
    out: Annotated[
        Path | None,
        OutputOption(
            metavar="FILE.csv", help="Write the confusion matrix, or each query's top ten."
        ),
    ] = None,
    splits: Annotated[
        Path | None, OutputOption(metavar="FILE.csv", help="Write the split of each repeat.")
    ] = None,
    predictions: Annotated[
        Path | None, OutputOption(metavar="FILE.csv", help="Write the prediction for each shape.")
    ] = None,
    matrix: Annotated[
        Path | None, OutputOption(metavar="FILE", help="Write all distances, as .matrix or .npy.")
    ] = None,
    lists: Annotated[
        Path | None, OutputOption(metavar="FOLDER", help="Write result files as in SHREC 2016.")
    ] = None,
    report: options.ReportFile = None,
) -> None:
    """Fit a method to a labelled collection and score it, or score a stored model."""
    from geojax.cli.exports import Exports
    from geojax.cli.scores import show_scores

    arguments = describing.arguments()
    page = ReportRequest(report, output.overwrite, describing.workers)
    exports = Exports(
        output.table(out, "evaluation"),
        output.table(splits, "splits"),
        output.table(predictions, "scored"),
        matrix,
        lists,
        output.overwrite,
    )
    exports.check(split.task, queries is not None, [split.labels, query_labels])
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
        **vars(replace(split, task=split.task or exports.implied_task)),
        **arguments,
        **monitoring.arguments(),
    )
    output.show(result, show_scores)
    exports.write(result, data)
    page.write(result, result.conditions.up if result.conditions else None)
    output.finish(result.notes + monitoring.notes(), result.failures)
