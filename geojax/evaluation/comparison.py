"""The result of comparing methods, and its tables."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import stdev
from typing import Any, Literal

from geojax._base.errors import UsageError
from geojax._base.files import PathLike, write_csv
from geojax._base.markup import Bold, latex_table, markdown_table, plain_table
from geojax._base.outputs import comparison_output
from geojax.data.records import Failure
from geojax.evaluation.metrics import METRICS
from geojax.evaluation.part_scores import PartScores
from geojax.evaluation.results import Classification, Retrieval
from geojax.evaluation.variants import format_setting

MetricName = Literal["accuracy", "nn", "ft", "st", "e", "dcg", "map"]

# The heading of each metric in tables and plots.
TITLES = {"accuracy": "Accuracy", **{name: name.upper() for name in METRICS}, "map": "mAP"}
# The same, with the scores of a segmentation that are shown but not tested.
_HEADINGS = TITLES | {"area_accuracy": "Area right", "miou": "mIoU"}

# What a table shows where a method has no value.
_ABSENT = "–"


@dataclass(frozen=True)
class MethodScore:
    """The scores of one method in a comparison, as fractions.

    Attributes:
        name: The method's name, with the settings that were varied.
        mean: Its mean score over the repeats.
        low: The lower end of the 95% confidence interval of that mean.
        high: The upper end of that interval.
        scores: The score in each repeat.
        metrics: The mean of every metric of the task.
        describe_seconds: The time to describe all shapes, which is short if they were cached.
        fit_seconds: The time to fit and score one repeat.
        settings: All its settings.
        title: The method's name alone.
        varied: Its value of each setting that varies in the comparison, if it has that setting.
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
    title: str = field(default="", repr=False)
    varied: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class PairedTest:
    """The test of the difference between two methods of a comparison.

    Attributes:
        a: The name of one method.
        b: The name of the other.
        difference: The mean score of `a` minus that of `b`.
        low: The lower end of the difference's 95% confidence interval, which is not adjusted for
            the number of pairs.
        high: The upper end of that interval.
        p: The two-sided p-value, adjusted for all the pairs by Holm's method.
        p_unadjusted: The p-value before that adjustment.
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
    """The result of `compare`. It prints as a table of the methods and a table of the pairs.

    Attributes:
        metric: The score that is tested.
        methods: For each method: its `name`, `mean`, `low`, `high`, `scores`, `metrics` and times.
        pairs: For each pair of methods: their names `a` and `b`, their `difference` with its
            interval from `low` to `high`, and `p`.
        protocol: A sentence that describes the shapes and the splits.
        test: A sentence that describes the statistical test.
        results: What `evaluate` would give for each method on these splits, by its name.
        notes: What a reader of the result should know.
        failures: The shapes that some method could not describe. All methods leave them out.
    """

    metric: MetricName
    methods: tuple[MethodScore, ...]
    pairs: tuple[PairedTest, ...]
    protocol: str
    test: str
    results: Mapping[str, Classification | Retrieval | PartScores]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]

    def __repr__(self) -> str:
        pairs = [["A", "B", "A − B", "95% interval", "p"]]
        for test in self.pairs:
            difference = f"{100 * test.difference:+.2f}", _format_interval(test.low, test.high)
            pairs.append([test.a, test.b, *difference, _format_p(test.p)])
        tables = plain_table(self._method_table()), plain_table(pairs)
        return "\n\n".join([self.protocol, *tables, self.test])

    @property
    def metric_title(self) -> str:
        """The heading of the `metric` in tables, such as `mAP`."""
        return TITLES[self.metric]

    @property
    def varied(self) -> tuple[str, ...]:
        """The names of the settings that vary among the methods."""
        return tuple(dict.fromkeys(name for method in self.methods for name in method.varied))

    def table(self, format: Literal["markdown", "latex"] = "markdown") -> str:
        """Return a captioned table for a paper, as Markdown or as LaTeX that needs `booktabs`.

        It has a row for each method, and a column for each setting that varies. The tested score is
        given ± its standard deviation over the repeats, and the best of each score is in bold.
        """
        if format not in ("markdown", "latex"):
            raise UsageError(f"the format must be markdown or latex, not {format!r}")
        caption = [self.protocol, "The best is in bold."]
        if self._is_repeated:
            caption[1] = "± is the standard deviation over the repeats, and the best is in bold."
        of_metric = "" if self.metric == "accuracy" else f" {self.metric_title}"
        caption += [f"Each p is against the best{of_metric}.", self.test]
        writer = latex_table if format == "latex" else markdown_table
        return writer(self._paper_table(), " ".join(caption))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the table as `.md`, `.tex` or `.csv`, by the suffix of `path`.

        A CSV file has fractions at full precision, the times, a column with the p-value against
        each method, and one for each setting that varies.

        An existing file that this function did not write is replaced only with `overwrite`.
        """
        with comparison_output(Path(path), overwrite).writing() as scratch:
            if (suffix := Path(path).suffix.lower()) == ".csv":
                self._write_csv(scratch)
            else:
                text = self.table("latex" if suffix == ".tex" else "markdown")
                scratch.write_text(text, "utf-8", "backslashreplace")

    def as_json(self) -> dict[str, Any]:
        """Return the document that `geojax compare --json` prints."""
        records = ("methods", "pairs", "failures")
        lists = {name: list(map(asdict, getattr(self, name))) for name in records}
        conditions = next(iter(self.results.values())).as_json()
        shared = ("task", "seed", "repeats", "split", "train_shapes", "test_shapes", "labels_used")
        about = {"metric": self.metric, "test": self.test, "notes": self.notes}
        return lists | about | {name: conditions[name] for name in shared}

    def _write_csv(self, path: Path) -> None:
        """Write a row for each method: its scores, its times and its pairwise p-values."""
        names = [m.name for m in self.methods]
        ends = [f"{self.metric} {end}" for end in ("low", "high")]
        header = ["method", *self.methods[0].metrics, *ends, "describe seconds", "fit seconds"]
        rows = (
            [m.name, *m.metrics.values(), m.low, m.high, m.describe_seconds, m.fit_seconds]
            + ["" if other == m.name else self._p_value(m.name, other) for other in names]
            + [self._setting_cell(m, name, "") for name in self.varied]
            for m in self.methods
        )
        header += [*(f"p against {name}" for name in names), *self.varied]
        write_csv(path, header, rows)  # type: ignore[arg-type]

    def _p_value(self, first: str, second: str) -> float:
        """Return the adjusted p-value of the pair of methods with these names."""
        return next(test.p for test in self.pairs if {test.a, test.b} == {first, second})

    @property
    def _is_repeated(self) -> bool:
        """Whether each method has several scores, and so a standard deviation."""
        return len(self.methods[0].scores) > 1

    @staticmethod
    def _setting_cell(method: MethodScore, name: str, absent: str = _ABSENT) -> str:
        """Format a `method`'s value of a varied setting, or return `absent` if it has none."""
        return format_setting(method.varied[name]) if name in method.varied else absent

    def _paper_table(self) -> list[list[str]]:
        """Return the cells of the table for a paper: the methods' scores, with the best in bold.

        A single run has no standard deviation, so it gets a column for its interval.
        """
        methods, best = self.methods, max(self.methods, key=lambda method: method.mean)
        columns = [["Method", *(method.title or method.name for method in methods)]]
        columns += [[name, *(self._setting_cell(m, name) for m in methods)] for name in self.varied]
        digits = 2 if len(best.metrics) == 1 else 1  # so that six metrics fit on a page
        for metric in best.metrics:
            means = [round(100 * method.metrics[metric], digits) for method in methods]
            cells = [f"{mean:.{digits}f}" for mean in means]
            if metric == self.metric and self._is_repeated:
                spreads = (100 * stdev(method.scores) for method in methods)
                cells = [f"{c} ± {s:.{digits}f}" for c, s in zip(cells, spreads, strict=True)]
            marked = (Bold(c) if m == max(means) else c for c, m in zip(cells, means, strict=True))
            columns.append([_HEADINGS[metric], *marked])
            if metric == self.metric and not self._is_repeated:
                ends = (f"{100 * m.low:.{digits}f}–{100 * m.high:.{digits}f}" for m in methods)
                columns.append(["95% CI", *ends])
        tests = (
            _ABSENT if m is best else _format_p(self._p_value(m.name, best.name)) for m in methods
        )
        return [list(row) for row in zip(*columns, ["p", *tests], strict=True)]

    def _method_table(self) -> list[list[str]]:
        """Return the header and the rows of the printed table, which has the times too."""
        best = max(self.methods, key=lambda method: method.mean)
        of_metric = "" if self.metric == "accuracy" else f" of {self.metric_title}"
        header = ["Method", *(_HEADINGS[name] for name in best.metrics), f"95% interval{of_metric}"]
        rows = [
            [
                method.name,
                *(f"{100 * score:.2f}" for score in method.metrics.values()),
                _format_interval(method.low, method.high),
                "best" if method is best else _format_p(self._p_value(method.name, best.name)),
                f"{method.describe_seconds:.1f}",
                f"{method.fit_seconds:.1f}",
            ]
            for method in self.methods
        ]
        return [[*header, "p against the best", "Describing, s", "Fitting, s"], *rows]


def _format_interval(low: float, high: float) -> str:
    """Format an interval of fractions in percent."""
    return f"{100 * low:.2f} to {100 * high:.2f}"


def _format_p(p: float) -> str:
    """Format a p-value to three decimals."""
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
