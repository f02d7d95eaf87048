"""Printing the scores of an evaluation as text."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

import numpy as np

from geojax.cli.output import show, show_table, show_weights
from geojax.evaluation.part_scores import PartScores
from geojax.evaluation.regression import Regression
from geojax.evaluation.results import Classification, Evaluation, ListScores, Retrieval

# The number of confusions, or of the largest regression errors, that are printed.
_MISTAKES_SHOWN = 5


def show_scores(result: Evaluation) -> None:
    """Print the conditions and the scores of a `result`."""
    if result.conditions:
        show(str(result.conditions))
    show_weights(result.mean_weights)
    if isinstance(result, Retrieval) and result.distances.reranked:
        show("Re-ranked by diffusion among the ranked shapes")
    if isinstance(result, Retrieval) and result.distances.has_own_queries:
        show(f"Ranked for {len(result.distances.queries):,} separate queries")
    if isinstance(result, Classification):
        _show_classification(result)
    if isinstance(result, PartScores):
        _show_part_scores(result)
    if isinstance(result, Regression):
        _show_regression(result)
    if isinstance(result, Retrieval):
        _show_retrieval(result)
    if isinstance(result, Retrieval | ListScores):
        for year, contest in ((2016, result.shrec16), (2017, result.shrec17)):
            if contest:
                rows = {"by query": astuple(contest.micro), "by class": astuple(contest.macro)}
                _show_percentages(f"SHREC {year}", ("P@N", "R@N", "F1@N", "mAP", "NDCG"), rows)


def _show_classification(result: Classification) -> None:
    """Print the accuracy, with and without copies, and the most frequent confusions."""
    spread = "" if result.deviation is None else f" ± {100 * result.deviation:.2f}"
    show(f"Accuracy {100 * result.accuracy:.2f}{spread} %")
    if result.copied:
        rest = result.without_copies
        without = "no others are left" if rest is None else f"without them {100 * rest:.2f} %"
        show(f"{result.copied:,} scored shapes have a copy among the training shapes; {without}")
    confusion = result.confusion
    mistakes = confusion - np.diag(confusion.diagonal())
    for index in np.argsort(-mistakes, axis=None, kind="stable")[:_MISTAKES_SHOWN]:
        true, predicted = divmod(int(index), len(mistakes))
        if mistakes[true, predicted]:
            show(
                f"  {result.classes[true]} taken for {result.classes[predicted]}: "
                f"{mistakes[true, predicted]} of {confusion[true].sum()}"
            )


def _show_part_scores(result: PartScores) -> None:
    """Print the shares of faces and area that are right, each part's IoU and the worst shapes."""
    spread = "" if result.deviation is None else f" ± {100 * result.deviation:.2f}"
    show(
        f"Faces right {100 * result.accuracy:.2f}{spread} %; "
        f"area right {100 * result.area_accuracy:.2f} %; mean IoU {100 * result.miou:.2f} %"
    )
    _show_percentages("Part", ["IoU"], {part: [iou] for part, iou in result.iou.items()})
    for shape in sorted(result.outcomes, key=lambda shape: shape.accuracy)[:_MISTAKES_SHOWN]:
        show(f"  {shape.path}: {100 * shape.accuracy:.1f} % of faces right")


def _show_regression(result: Regression) -> None:
    """Print R², the mean errors, the coverage of the intervals, and the largest errors."""
    spread = "" if result.deviation is None else f" ± {result.deviation:.3f}"
    show(f"R² {result.r2:.3f}{spread}; mean error {result.mae:.4g}, RMSE {result.rmse:.4g}")
    show(
        f"The 90 % intervals are about {result.width:.4g} wide, "
        f"and held {100 * result.coverage:.0f} % of the true values"
    )
    for p in result.worst_first[:_MISTAKES_SHOWN]:
        show(f"  {p.path}: {p.value:.4g} taken for {p.predicted:.4g}")


def _show_retrieval(result: Retrieval) -> None:
    """Print the table of retrieval measures, averaged by query and by class."""
    rows = {"by query": astuple(result.micro)[:-1], "by class": astuple(result.macro)[:-1]}
    if len(result.repeats) > 1:
        rows["deviation"] = tuple(result.deviation.values())
    if result.copied and result.without_copies:
        rows["without copies"] = astuple(result.without_copies)[:-1]
    _show_percentages("%", ("NN", "FT", "ST", "E", "DCG", "mAP"), rows)
    if result.copied:
        among = "the ranked or the training shapes" if result.splits else "the ranked shapes"
        show(f"{result.copied:,} queries have a copy among {among}")


def _show_percentages(
    title: str, columns: Sequence[str], rows: Mapping[str, Sequence[float]]
) -> None:
    """Print a table of fractions as percentages, with the `title` in its top left corner."""
    table = [[name, *(f"{100 * value:6.2f}" for value in row)] for name, row in rows.items()]
    show_table([[title, *(f"{name:>6}" for name in columns)], *table])
