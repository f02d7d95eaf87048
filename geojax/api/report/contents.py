"""The contents of the HTML report on each kind of result."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from geojax.api.report.maps import ShapeMap, shape_map
from geojax.api.report.plots import plot_precision_recall, plot_regression
from geojax.api.report.shape_plots import shape_figures
from geojax.copies.results import Duplicates
from geojax.evaluation.analysis.results import Analysis
from geojax.evaluation.regression import Regression
from geojax.evaluation.results import Classification, Retrieval
from geojax.learning.neighbours.ranking import Ranking, distance_text
from geojax.methods.models.results import Matches
from geojax.retrieval.clusters import Clustering

# The largest number of rows of pictures on a page.
_MAX_STRIPS = 5000
# The largest number of pictures of one cluster, or of regression errors.
_MAX_CARDS = 200
# The largest number of classes in the confusion matrix.
_MAX_CLASSES = 60
# The number of examples of each class that are shown beside a misclassified shape.
_EXAMPLES = 3
# The number of morphospace axes whose extreme shapes are shown.
_AXES_SHOWN = 3

PageResult = Classification | Retrieval | Regression | Matches | Duplicates | Clustering | Analysis


class Card(NamedTuple):
    """The picture of one shape on a page.

    Attributes:
        name: The shape's path, or its name if it is in memory.
        caption: The text under the picture.
        mark: The style of its frame: `lead` for the query or the first of a group, `right`,
            `wrong`, or empty.
        part: The name of the part of the file that is shown, or None for the whole file.
    """

    name: str
    caption: str
    mark: str = ""
    part: str | None = None


class Strip(NamedTuple):
    """A row of pictures under a title."""

    title: str
    cards: list[Card]


class Confusion(NamedTuple):
    """A confusion matrix, limited to the classes that are most often confused.

    Attributes:
        classes: The names of those classes.
        counts: A row for each true class, and a column for each predicted class.
        totals: The number of scored shapes in each true class, and at least 1.
    """

    classes: list[str]
    counts: list[list[int]]
    totals: list[int]

    @classmethod
    def of(cls, names: Sequence[str], counts: np.ndarray) -> "Confusion":
        """Return what a page shows of a matrix of `counts`, whose classes have these `names`."""
        mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
        shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MAX_CLASSES])
        totals = counts.sum(axis=1)[shown].clip(min=1).tolist()
        return cls([names[i] for i in shown], counts[np.ix_(shown, shown)].tolist(), totals)


@dataclass(frozen=True)
class Page:
    """The contents that the template `page.html` shows.

    Attributes:
        title: The kind of result.
        subtitle: The conditions under which it was computed.
        scores: The formatted scores, by name.
        heading: The heading above the strips.
        strips: The rows of pictures.
        figures: Plots, by title.
        confusion: The confusion matrix of a classification.
        shape_map: A t-SNE map of the shapes.
        analysis: The analysis whose tests and morphospace are shown.
    """

    title: str
    subtitle: str
    scores: dict[str, str]
    heading: str
    strips: list[Strip]
    figures: dict[str, Figure] = field(default_factory=dict)
    confusion: Confusion | None = None
    shape_map: ShapeMap | None = None
    analysis: Analysis | None = None


def page_contents(result: PageResult) -> Page:
    """Return the contents of the page for a `result` of any kind."""
    match result:
        case Classification():
            return _classification_page(result)
        case Retrieval():
            return _retrieval_page(result)
        case Regression():
            return _regression_page(result)
        case Analysis():
            return _analysis_page(result)
        case Duplicates():
            return _duplicates_page(result)
        case Clustering():
            return _clustering_page(result)
    strips = [_ranking_strip(ranking, result) for ranking in result.rankings[:_MAX_STRIPS]]
    scores = {"Queries": f"{len(result.rankings):,}"}
    return Page("Search", "Nearest first, with their distances", scores, "Results", strips)


def _classification_page(result: Classification) -> Page:
    """Return a page with the accuracy, the confusion matrix and the most confident mistakes."""
    examples: dict[str, dict[str, None]] = defaultdict(dict)
    for prediction in result.predictions:
        if prediction.predicted == prediction.label:
            examples[prediction.label][prediction.path] = None
    wrong = (p for p in result.predictions if p.predicted != p.label)
    # A shape that was misclassified in several repeats is shown once, with its surest mistake.
    worst = {p.path: p for p in sorted(wrong, key=lambda p: p.probability)}
    strips = [
        Strip(
            f"{p.label} taken for {p.predicted}, with {100 * p.probability:.0f} %",
            [Card(p.path, p.label, "wrong")]
            + [Card(n, c) for c in (p.predicted, p.label) for n in list(examples[c])[:_EXAMPLES]],
        )
        for p in sorted(worst.values(), key=lambda p: -p.probability)[:_MAX_STRIPS]
    ]
    spread = "" if result.deviation is None else f" ± {100 * result.deviation:.2f}"
    return Page(
        "Classification",
        str(result.conditions),
        {"Accuracy": f"{100 * result.accuracy:.2f}{spread} %"} | _further_scores(result),
        "Mistakes, the surest first, beside examples of both classes",
        strips,
        confusion=Confusion.of(result.classes, result.confusion),
        shape_map=shape_map(result),
    )


def _retrieval_page(result: Retrieval) -> Page:
    """Return a page with the retrieval measures, and each query beside its nearest shapes."""
    distances, strips = result.distances, []
    label_of = {member.shape: str(member.label) for member in distances.gallery.members}
    for query, ranking in zip(distances.queries, result.rankings, strict=True):
        cards = [Card(ranking.query, str(query.label), "lead")]
        for path in ranking.paths:
            mark = "right" if label_of[path] == query.label else "wrong"
            cards.append(Card(path, label_of[path], mark))
        strips.append(Strip(str(query.label), cards))
    # A wrong result counts as the reciprocal of its rank, and the worst queries come first.
    strips.sort(key=lambda s: -sum((c.mark == "wrong") / r for r, c in enumerate(s.cards[1:], 1)))
    names = ("Nearest neighbour", "First tier", "Second tier", "E-measure", "DCG", "mAP")
    scores = {n: f"{100 * s:.2f} %" for n, s in zip(names, astuple(result.micro), strict=False)}
    return Page(
        "Retrieval",
        f"{result.conditions}{', re-ranked by diffusion' if distances.reranked else ''}",
        scores | _further_scores(result),
        "Queries and their nearest, the worst first",
        strips[:_MAX_STRIPS],
        {"Precision and recall": plot_precision_recall(result)},
        shape_map=shape_map(result),
    )


def _regression_page(result: Regression) -> Page:
    """Return a page with the regression scores, and the shapes with the largest errors."""
    cards = [
        Card(
            p.path,
            f"{p.value:.4g} taken for {p.predicted:.4g}\n({p.low:.4g} to {p.high:.4g})",
            "right" if p.low <= p.value <= p.high else "wrong",
        )
        for p in result.worst_first[:_MAX_CARDS]
    ]
    spread = "" if result.deviation is None else f" ± {result.deviation:.3f}"
    scores = {
        "R²": f"{result.r2:.3f}{spread}",
        "Mean error": f"{result.mae:.4g}",
        "Root mean squared error": f"{result.rmse:.4g}",
        "Held by their 90 % intervals": f"{100 * result.coverage:.0f} %",
    }
    strips = [Strip("A dashed shape lies outside its interval", cards)]
    figures = {"Estimates": plot_regression(result)}
    return Page("Regression", str(result.conditions), scores, "The largest errors", strips, figures)


def _analysis_page(result: Analysis) -> Page:
    """Return a page with the shapes at the ends of the first axes, and the most unusual shapes."""
    strips = []
    for axis in range(min(_AXES_SHOWN, len(result.variances))):
        low, high = result.ends(axis)
        cards = [Card(path, "low") for path in low] + [Card(p, "high", "right") for p in high]
        strips.append(Strip(f"{result.axis_name(axis)}: its two ends", cards))
    strips += [
        Strip(
            "Outlier, beside its nearest ordinary shapes" if flagged else "Unusual, but no outlier",
            [Card(path, f"score {score:.1f}", "wrong" if flagged else "lead")]
            + [Card(other, "") for other in nearest],
        )
        for path, score, flagged, nearest in result.outliers
    ]
    flagged = sum(outlier.flagged for outlier in result.outliers)
    counts = {"Shapes": len(result.paths), "Subjects": result.subjects, "Outliers": flagged}
    points, reason = result.morphometrics, f": {result.reason}" if result.reason else ""
    features = f"the features of {result.method}"
    if points:
        features = f"the Procrustes coordinates of {len(points.labels):,} points"
        counts["Mirrored"] = points.sides.count("mirrored")
    return Page(
        "Analysis",
        f"Of {features}{reason}. Each test has {result.permutations:,} permutations.",
        {name: f"{count:,}" for name, count in counts.items()},
        "The ends of the axes, and the most unusual shapes",
        strips,
        shape_figures(result, min(_AXES_SHOWN, len(result.variances))),
        analysis=result,
    )


def _duplicates_page(result: Duplicates) -> Page:
    """Return a page with a strip for each group of duplicates and for each related pair."""
    groups = [
        Strip(
            f"Duplicates: {1 + len(rest):,} interchangeable files",
            [Card(first.path, "", "lead"), *(Card(copy.path, str(copy), "right") for copy in rest)],
        )
        for first, *rest in result.groups
    ]
    related = [
        Strip(
            f"No duplicate: {pair.relation}",
            [Card(pair.paths[0], "", "lead"), Card(pair.paths[1], str(pair), "wrong")],
        )
        for pair in result.related
    ]
    counts = {
        "Shapes": result.shapes,
        "Groups": len(groups),
        "Further copies": sum(len(group) - 1 for group in result.groups),
        "Related pairs": len(related),
    }
    return Page(
        "Duplicates",
        "A group's files can stand in for each other. Related files cannot",
        {name: f"{count:,}" for name, count in counts.items()},
        "Groups, and then related pairs",
        (groups + related)[:_MAX_STRIPS],
    )


def _clustering_page(result: Clustering) -> Page:
    """Return a page with the scores of a clustering, and a strip for each cluster."""
    strips = [
        Strip(
            f"Cluster {number}: {len(cluster.paths):,} shapes",
            [Card(cluster.representative, "representative", "lead")]
            + [Card(path, "") for path in cluster.paths[1:_MAX_CARDS]],
        )
        for number, cluster in enumerate(result.clusters, 1)
    ]
    measures = {"Silhouette": result.silhouette, "ARI": result.ari, "NMI": result.nmi}
    scores = {"Shapes": f"{len(result.paths):,}", "Clusters": f"{len(strips):,}"}
    scores |= {name: f"{value:.3f}" for name, value in measures.items() if value is not None}
    heading = "Clusters, from the centre outwards"
    return Page("Clusters", "k-means", scores, heading, strips, shape_map=shape_map(result))


def _ranking_strip(ranking: Ranking, matches: Matches) -> Strip:
    """Return a strip with the query of a `ranking`, and then its results with their distances."""
    found = zip(ranking.paths, ranking.parts, ranking.distances, strict=True)
    cards = []
    for rank, (path, part, distance) in enumerate(found):
        lines = distance_text(distance), ranking.dimensions_text(rank), matches.remark(path)
        cards.append(Card(path, "\n".join(filter(None, lines)), part=part))
    title = ranking.query if ranking.fits else f"{ranking.query}: nothing fits well"
    lead = [Card(ranking.query_shape, "query", "lead")] if ranking.query_shape else []
    return Strip(title, lead + cards)


def _further_scores(result: Classification | Retrieval) -> dict[str, str]:
    """Format the scores that leave out duplicate shapes, and the weights of the feature blocks."""
    scores = {}
    if result.copied:
        scores["Shapes with a copy"] = f"{result.copied:,}"
        if isinstance(rest := result.without_copies, float):
            scores["Accuracy without them"] = f"{100 * rest:.2f} %"
        elif rest:
            scores["Nearest neighbour without copies"] = f"{100 * rest.nn:.2f} %"
            scores["First tier without copies"] = f"{100 * rest.ft:.2f} %"
    weights = result.mean_weights if len(result.mean_weights) > 1 else {}
    return scores | {f"Weight of {name}": f"{share:.2f}" for name, share in weights.items()}
