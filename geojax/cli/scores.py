"""An evaluation in words, in percent."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

import numpy as np

from geojax.cli.output import show, show_table
from geojax.evaluation.results import Classification, Conditions, Evaluation, ListScores, Retrieval

_MISTAKES_SHOWN = 5


def show_scores(result: Evaluation) -> None:
    if result.conditions:
        show(_conditions(result.conditions))
    if isinstance(result, Retrieval) and result.comparison.has_own_queries:
        show(f"Ranked for {len(result.comparison.queries):,} separate queries")
    if isinstance(result, Classification):
        _show_classification(result)
    if isinstance(result, Retrieval):
        _show_retrieval(result)
    if isinstance(result, Retrieval | ListScores) and result.shrec16:
        rows = {
            "by query": astuple(result.shrec16.micro),
            "by class": astuple(result.shrec16.macro),
        }
        _show_percentages("SHREC 2016", ("P@N", "R@N", "F1@N", "mAP", "NDCG"), rows)


def _conditions(conditions: Conditions) -> str:
    repeats = f", {conditions.repeats} repeats" if conditions.repeats > 1 else ""
    if conditions.split == "model":
        labels = "with labels" if conditions.labels_used else "without labels"
        return (
            f"{conditions.method}: a model fitted {labels} on {conditions.train_shapes:,} shapes, "
            f"scored on {conditions.test_shapes:,} "
            f"{'that include some of them' if conditions.fitted_on_scored_shapes else 'others'}"
        )
    if not conditions.labels_used:
        return (
            f"{conditions.method}: fitted without labels on the {conditions.test_shapes:,} shapes "
            f"that it ranks{repeats}"
        )
    split = "the collection's own split" if conditions.split == "own" else "random split"
    return (
        f"{conditions.method}: trained with labels on {conditions.train_shapes:,} shapes, "
        f"scored on {conditions.test_shapes:,} others ({split}{repeats})"
    )


def _show_classification(result: Classification) -> None:
    spread = "" if result.deviation is None else f" ± {100 * result.deviation:.2f}"
    show(f"Accuracy {100 * result.accuracy:.2f}{spread} %")
    confusion = result.confusion
    mistakes = confusion - np.diag(confusion.diagonal())
    for index in np.argsort(-mistakes, axis=None, kind="stable")[:_MISTAKES_SHOWN]:
        true, called = divmod(int(index), len(mistakes))
        if mistakes[true, called]:
            show(
                f"  {result.classes[true]} taken for {result.classes[called]}: "
                f"{mistakes[true, called]} of {confusion[true].sum()}"
            )


def _show_retrieval(result: Retrieval) -> None:
    rows = {"by query": astuple(result.micro)[:-1], "by class": astuple(result.macro)[:-1]}
    if len(result.repeats) > 1:
        rows["deviation"] = tuple(result.deviation.values())
    _show_percentages("%", ("NN", "FT", "ST", "E", "DCG", "mAP"), rows)


def _show_percentages(
    title: str, columns: Sequence[str], rows: Mapping[str, Sequence[float]]
) -> None:
    table = [[name, *(f"{100 * value:6.2f}" for value in row)] for name, row in rows.items()]
    show_table([[title, *(f"{name:>6}" for name in columns)], *table])
