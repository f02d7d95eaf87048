"""What a page says about each kind of result."""

from collections import defaultdict
from dataclasses import astuple, dataclass, field
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from geojax.api.report.maps import ShapeMap, shape_map
from geojax.api.report.plots import plot_precision_recall, plot_regression
from geojax.copies.results import Duplicates
from geojax.evaluation.analysis.results import Analysis
from geojax.evaluation.regression import Regression
from geojax.evaluation.results import Classification, Retrieval
from geojax.learning.neighbours.ranking import Ranking, distance_text
from geojax.methods.models.results import Matches
from geojax.retrieval.clusters import Clustering

_MOST_ROWS = 5000
_MOST_MEMBERS = 200
_MOST_CLASSES = 60
_EXAMPLES = 3
_AXES_SHOWN = 3

Result = Classification | Retrieval | Regression | Matches | Duplicates | Clustering | Analysis


class Card(NamedTuple):
    """The picture of a shape, or of a `part`. `mark` is `lead`, `right`, `wrong` or empty."""

    name: str
    caption: str
    mark: str = ""
    part: str | None = None


class Strip(NamedTuple):
    """A row of pictures under a title."""

    title: str
    cards: list[Card]


class Confusion(NamedTuple):
    """Of many classes, those that are most often mistaken."""

    classes: list[str]
    counts: list[list[int]]
    totals: list[int]


@dataclass(frozen=True)
class Page:
    """All that the template fills in."""

    title: str
    subtitle: str
    scores: dict[str, str]
    heading: str
    strips: list[Strip]
    figures: dict[str, Figure] = field(default_factory=dict)
    confusion: Confusion | None = None
    shape_map: ShapeMap | None = None
    analysis: Analysis | None = None


def page_of(result: Result) -> Page:
    """The page for a `result` of any kind."""
    if isinstance(result, Classification):
        return _classification(result)
    if isinstance(result, Retrieval):
        return _retrieval(result)
    if isinstance(result, Regression):
        return _regression(result)
    if isinstance(result, Analysis):
        return _analysis(result)
    if isinstance(result, Matches):
        strips = [_neighbours(ranking, result) for ranking in result.rankings[:_MOST_ROWS]]
        scores = {"Queries": f"{len(result.rankings):,}"}
        return Page("Search", "Nearest first, with their distances", scores, "Results", strips)
    return _duplicates(result) if isinstance(result, Duplicates) else _clustering(result)


def _classification(result: Classification) -> Page:
    examples: dict[str, dict[str, None]] = defaultdict(dict)
    for prediction in result.predictions:
        if prediction.predicted == prediction.label:
            examples[prediction.label][prediction.path] = None
    wrong = (p for p in result.predictions if p.predicted != p.label)
    surest = {p.path: p for p in sorted(wrong, key=lambda p: p.probability)}
    strips = [
        Strip(
            f"{p.label} taken for {p.predicted}, with {100 * p.probability:.0f} %",
            [Card(p.path, p.label, "wrong")]
            + [Card(n, c) for c in (p.predicted, p.label) for n in list(examples[c])[:_EXAMPLES]],
        )
        for p in sorted(surest.values(), key=lambda p: -p.probability)[:_MOST_ROWS]
    ]
    counts = result.confusion
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MOST_CLASSES])
    confusion = Confusion(
        [result.classes[index] for index in shown],
        counts[np.ix_(shown, shown)].tolist(),
        counts.sum(axis=1)[shown].clip(min=1).tolist(),
    )
    spread = "" if result.deviation is None else f" ± {100 * result.deviation:.2f}"
    return Page(
        "Classification",
        str(result.conditions),
        {"Accuracy": f"{100 * result.accuracy:.2f}{spread} %"} | _copies(result) | _weights(result),
        "Mistakes, the surest first, beside examples of both classes",
        strips,
        confusion=confusion,
        shape_map=shape_map(result),
    )


def _retrieval(result: Retrieval) -> Page:
    distances, strips = result.distances, []
    label_of = {member.shape: str(member.label) for member in distances.gallery.members}
    for query, ranking in zip(distances.queries, result.rankings, strict=True):
        labels = [label_of[path] for path in ranking.paths]
        cards = [
            Card(path, label, "right" if label == query.label else "wrong")
            for path, label in zip(ranking.paths, labels, strict=True)
        ]
        strips.append(
            Strip(str(query.label), [Card(ranking.query, str(query.label), "lead"), *cards])
        )
    strips.sort(key=lambda s: -sum((c.mark == "wrong") / r for r, c in enumerate(s.cards[1:], 1)))
    names = ("Nearest neighbour", "First tier", "Second tier", "E-measure", "DCG", "mAP")
    scores = {n: f"{100 * s:.2f} %" for n, s in zip(names, astuple(result.micro), strict=False)}
    return Page(
        "Retrieval",
        f"{result.conditions}{', re-ranked by diffusion' if distances.reranked else ''}",
        scores | _copies(result) | _weights(result),
        "Queries and their nearest, the worst first",
        strips[:_MOST_ROWS],
        {"Precision and recall": plot_precision_recall(result)},
        shape_map=shape_map(result),
    )


def _regression(result: Regression) -> Page:
    cards = [
        Card(
            p.path,
            f"{p.value:.4g} taken for {p.predicted:.4g}\n({p.low:.4g} to {p.high:.4g})",
            "right" if p.low <= p.value <= p.high else "wrong",
        )
        for p in result.worst_first[:_MOST_MEMBERS]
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


def _analysis(result: Analysis) -> Page:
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
    return Page(
        "Analysis",
        f"Of the features of {result.method}, with {result.permutations:,} permutations a test",
        {name: f"{count:,}" for name, count in counts.items()},
        "The ends of the axes, and the most unusual shapes",
        strips,
        analysis=result,
    )


def _duplicates(result: Duplicates) -> Page:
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
        (groups + related)[:_MOST_ROWS],
    )


def _clustering(result: Clustering) -> Page:
    strips = [
        Strip(
            f"Cluster {number}: {len(cluster.paths):,} shapes",
            [Card(cluster.representative, "representative", "lead")]
            + [Card(path, "") for path in cluster.paths[1:_MOST_MEMBERS]],
        )
        for number, cluster in enumerate(result.clusters, 1)
    ]
    measures = {"Silhouette": result.silhouette, "ARI": result.ari, "NMI": result.nmi}
    scores = {"Shapes": f"{len(result.paths):,}", "Clusters": f"{len(strips):,}"}
    scores |= {name: f"{value:.3f}" for name, value in measures.items() if value is not None}
    heading = "Clusters, from the centre outwards"
    return Page("Clusters", "k-means", scores, heading, strips, shape_map=shape_map(result))


def _neighbours(ranking: Ranking, matches: Matches) -> Strip:
    found = zip(ranking.paths, ranking.parts, ranking.distances, strict=True)
    cards = [
        Card(path, f"{distance_text(distance)}\n{matches.remark(path)}".strip(), part=part)
        for path, part, distance in found
    ]
    title = ranking.query if ranking.fits else f"{ranking.query}: nothing fits well"
    lead = [Card(ranking.query_shape, "query", "lead")] if ranking.query_shape else []
    return Strip(title, lead + cards)


def _copies(result: Classification | Retrieval) -> dict[str, str]:
    if not result.copied:
        return {}
    scores, rest = {"Shapes with a copy": f"{result.copied:,}"}, result.without_copies
    if isinstance(rest, float):
        scores["Accuracy without them"] = f"{100 * rest:.2f} %"
    elif rest:
        scores["Nearest neighbour without copies"] = f"{100 * rest.nn:.2f} %"
        scores["First tier without copies"] = f"{100 * rest.ft:.2f} %"
    return scores


def _weights(result: Classification | Retrieval) -> dict[str, str]:
    shares = result.mean_weights if len(result.mean_weights) > 1 else {}
    return {f"Weight of {name}": f"{share:.2f}" for name, share in shares.items()}
