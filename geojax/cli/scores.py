"""An evaluation in words, in percent."""

import numpy as np

from geojax.cli.output import show, show_table
from geojax.evaluation.measures import MEASURES
from geojax.evaluation.results import Classification, Conditions, Retrieval

_MISTAKES_SHOWN = 5


def show_scores(result: Classification | Retrieval) -> None:
    show(_conditions(result.conditions))
    if isinstance(result, Classification):
        _show_classification(result)
    else:
        _show_retrieval(result)


def _conditions(conditions: Conditions) -> str:
    repeats = f", {conditions.repeats} repeats" if conditions.repeats > 1 else ""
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
    mistakes = result.confusion - np.diag(result.confusion.diagonal())
    for index in np.argsort(-mistakes, axis=None, kind="stable")[:_MISTAKES_SHOWN]:
        true, called = divmod(int(index), len(mistakes))
        if mistakes[true, called]:
            show(
                f"  {result.classes[true]} taken for {result.classes[called]}: "
                f"{mistakes[true, called]} of {result.confusion[true].sum()}"
            )


def _show_retrieval(result: Retrieval) -> None:
    rows = {"by query": vars(result.micro), "by class": vars(result.macro)}
    if result.conditions.repeats > 1:
        rows["deviation"] = result.deviation
    table = [[name, *(f"{100 * row[m]:6.2f}" for m in MEASURES)] for name, row in rows.items()]
    show_table([["%", *(f"{name:>6}" for name in ("NN", "FT", "ST", "E", "DCG", "mAP"))], *table])
