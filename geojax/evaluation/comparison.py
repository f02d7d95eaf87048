"""The result of comparing methods, and its tables."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from geojax._base.files import PathLike, write_csv
from geojax._base.markup import latex_table, markdown_table, plain_table
from geojax._base.outputs import comparison_output
from geojax.data.records import Failure
from geojax.evaluation.results import Classification, Retrieval

MetricName = Literal["accuracy", "nn", "ft", "st", "e", "dcg", "map"]

TITLES = {
    "accuracy": "Accuracy",
    "nn": "NN",
    "ft": "FT",
    "st": "ST",
    "e": "E",
    "dcg": "DCG",
    "map": "mAP",
}


@dataclass(frozen=True)
class MethodScore:
    """One method in a comparison. Scores are fractions.

    Attributes:
        name: The method's name, with the settings that were varied.
        mean: Its mean score over the repeats.
        low: The lower end of that mean's 95% interval.
        high: The upper end.
        scores: The score in each repeat.
        metrics: The mean of every metric of the task.
        describe_seconds: The time for all descriptors, which is short if the cache had them.
        fit_seconds: The time to fit and score one repeat.
        settings: All its settings.
    """

    name: str
    mean: float
    low: float
    high: float
    scores: tuple[float, ...]
    metrics: Mapping[str, float]
    describe_seconds: float
    fit_seconds: float
    settings: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True)
class PairedTest:
    """Two methods of a comparison.

    Attributes:
        a: The name of one.
        b: The name of the other.
        difference: The mean score of `a` less that of `b`.
        low: The lower end of the difference's own 95% interval.
        high: The upper end.
        p: The two-sided p-value, adjusted for all the pairs by Holm's method.
        p_unadjusted: The same before that.
    """

    a: str
    b: str
    difference: float
    low: float
    high: float
    p: float
    p_unadjusted: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` gives. Printed, it is a table of the methods and one of the pairs.

    Attributes:
        metric: The score that is tested.
        methods: Each one's `name`, `mean`, `low`, `high`, `scores`, `metrics` and times.
        pairs: For each two: `a`, `b`, their `difference` from `low` to `high`, and `p`.
        protocol: The shapes and the splits, in words.
        test: The statistical test, in words.
        results: What `evaluate` would give for each method on these splits, by its name.
        notes: What a reader of the result should know.
        failures: The shapes that some method could not describe. All methods leave them out.
    """

    metric: MetricName
    methods: tuple[MethodScore, ...]
    pairs: tuple[PairedTest, ...]
    protocol: str
    test: str
    results: Mapping[str, Classification | Retrieval]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]

    def __repr__(self) -> str:
        header = ["A", "B", "A − B", "95% interval", "p"]
        pairs = [
            [t.a, t.b, f"{100 * t.difference:+.2f}", _interval(t.low, t.high), _chance(t.p)]
            for t in self.pairs
        ]
        parts = [
            self.protocol,
            plain_table(self._cells()),
            plain_table([header, *pairs]),
            self.test,
        ]
        return "\n\n".join(parts)

    @property
    def metric_title(self) -> str:
        """The `metric` as tables head it."""
        return TITLES[self.metric]

    def table(self, format: Literal["markdown", "latex"] = "markdown") -> str:
        """A row for each method, and a caption, in that `format`. LaTeX needs `booktabs`."""
        writer = {"markdown": markdown_table, "latex": latex_table}[format]
        return writer(self._cells(), f"{self.protocol} {self.test}")

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the table as `.md`, `.tex` or `.csv`, by the suffix of `path`.

        A CSV has fractions at full precision, and a column with the p-value against each method.
        Another file than this function's own is replaced only with `overwrite`.
        """
        with comparison_output(Path(path), overwrite).writing() as scratch:
            if (suffix := Path(path).suffix.lower()) != ".csv":
                scratch.write_text(
                    self.table("latex" if suffix == ".tex" else "markdown"),
                    "utf-8",
                    "backslashreplace",
                )
                return
            names = [m.name for m in self.methods]
            ends = [f"{self.metric} {end}" for end in ("low", "high")]
            header = ["method", *self.methods[0].metrics, *ends, "describe seconds", "fit seconds"]
            rows = (
                [m.name, *m.metrics.values(), m.low, m.high, m.describe_seconds, m.fit_seconds]
                + ["" if other == m.name else self._p(m.name, other) for other in names]
                for m in self.methods
            )
            write_csv(scratch, header + [f"p against {name}" for name in names], rows)  # type: ignore[arg-type]

    def as_json(self) -> dict[str, Any]:
        """The document that `geojax compare --json` prints."""
        lists = {
            name: list(map(asdict, getattr(self, name)))
            for name in ("methods", "pairs", "failures")
        }
        conditions = next(iter(self.results.values())).as_json()
        shared = ("task", "seed", "repeats", "split", "train_shapes", "test_shapes", "labels_used")
        about = {"metric": self.metric, "test": self.test, "notes": self.notes}
        return lists | about | {name: conditions[name] for name in shared}

    def _p(self, first: str, second: str) -> float:
        return next(test.p for test in self.pairs if {test.a, test.b} == {first, second})

    def _cells(self) -> list[list[str]]:
        best = max(self.methods, key=lambda method: method.mean)
        interval = "95% interval" + (
            "" if self.metric == "accuracy" else f" of {self.metric_title}"
        )
        header = ["Method", *(TITLES[name] for name in best.metrics), interval]
        rows = [
            [
                method.name,
                *(f"{100 * score:.2f}" for score in method.metrics.values()),
                _interval(method.low, method.high),
                "best" if method is best else _chance(self._p(method.name, best.name)),
                f"{method.describe_seconds:.1f}",
                f"{method.fit_seconds:.1f}",
            ]
            for method in self.methods
        ]
        return [[*header, "p against the best", "Describing, s", "Fitting, s"], *rows]


def _interval(low: float, high: float) -> str:
    return f"{100 * low:.2f} to {100 * high:.2f}"


def _chance(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
