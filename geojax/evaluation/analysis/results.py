"""The result of an analysis, and its tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from geojax._base.errors import UsageError
from geojax._base.files import PathLike
from geojax.data.records import Failure
from geojax.evaluation.analysis.column_tests import ColumnTest
from geojax.evaluation.analysis.effect_maps import EffectMap
from geojax.evaluation.analysis.exports import write_aligned
from geojax.evaluation.analysis.morphometrics import Morphometrics
from geojax.evaluation.analysis.outliers import Outlier, flag_outliers
from geojax.evaluation.analysis.permutation import Effect
from geojax.evaluation.analysis.variables import Variable, heading_named
from geojax.geometry.rendering.cameras import Axis
from geojax.mesh.records import Points

# The name of the measure of size that an analysis uses, as tables and plots show it.
SIZE = "radius of gyration"

# The number of shapes that illustrate each end of a principal axis.
_SHAPES_AT_EACH_END = 3

HeaderAndRows = tuple[list[str], list[list[Any]]]


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The result of `analyse`: a morphospace, the tests of the columns, and the outliers.

    Attributes:
        paths: The shapes.
        coordinates: Their positions in the morphospace, on up to ten principal axes.
        variances: The share of the variation in shape that lies along each axis.
        sizes: Each shape's radius of gyration, in millimetres.
        normalised_by: The measure of size that all shapes have in common, such as `area`, or None.
            If there is one, size is neither tested nor allowed for.
        variables: The columns that were read, each with its `name` and its `cells`.
        tests: The test of each of those columns, and of the size.
        outliers: The most unusual shapes, the most unusual first.
        outlier_scores: The outlier score of every shape.
        subjects: The number of independent subjects.
        method: What gave the features: `procrustes` for dense points, `landmarks`, or a method.
        reason: Why that was chosen, if it was the default. Otherwise it is empty.
        settings: All its settings.
        up: The up axis that was given for the shapes, if any.
        permutations: The number of permutations in each test.
        seed: The seed.
        notes: What a reader of the result should know.
        morphometrics: The superimposed points, with each specimen's side. It is None for a method.
        maps: For superimposed points, where on them each tested column makes a difference.
        failures: The shapes that were left out, each with its `path` and `cause`.
    """

    paths: tuple[str, ...]
    coordinates: Float[np.ndarray, "shapes axes"]
    variances: Float[np.ndarray, " axes"]
    sizes: Float[np.ndarray, " shapes"]
    normalised_by: str | None
    variables: tuple[Variable, ...]
    tests: tuple[ColumnTest, ...]
    outliers: tuple[Outlier, ...]
    outlier_scores: Float[np.ndarray, " shapes"]
    subjects: int
    method: str
    reason: str
    settings: dict[str, Any]
    up: Axis | None
    permutations: int
    seed: int
    notes: tuple[str, ...]
    morphometrics: Morphometrics | None
    maps: tuple[EffectMap, ...]
    failures: tuple[Failure, ...]

    def __repr__(self) -> str:
        subjects = f" of {self.subjects:,} subjects" if self.subjects < len(self.paths) else ""
        return f"<analysis of {len(self.paths):,} shapes{subjects}, by {self.method}>"

    def axis_name(self, axis: int) -> str:
        """Return the label of an `axis`, counted from 0, such as `PC1 (41 %)`."""
        return f"PC{axis + 1} ({100 * self.variances[axis]:.0f} %)"

    def ends(self, axis: int) -> tuple[list[str], list[str]]:
        """Return the three lowest and the three highest shapes on an `axis`, in rising order."""
        order = [self.paths[row] for row in np.argsort(self.coordinates[:, axis], kind="stable")]
        return order[:_SHAPES_AT_EACH_END], order[-_SHAPES_AT_EACH_END:]

    def superimposed(self) -> Morphometrics:
        """Return the `morphometrics`, or raise an error that says why there are none."""
        if self.morphometrics is None:
            why = f": {self.reason}" if self.reason else ""
            raise UsageError(f"the features of {self.method} have no points that correspond{why}")
        return self.morphometrics

    def group_means(self, column: str) -> dict[str, Points]:
        """Return the points of the mean shape of each group of a `column`, in millimetres."""
        named = {variable.name: variable for variable in self.variables if variable.groups}
        _, values, groups = named[heading_named(column, named)]
        shapes = self.superimposed()
        return {name: shapes.mean(values == n) for n, name in enumerate(groups) if n in values}

    def shape_along(self, axis: int, deviations: float) -> Points:
        """Return the points of a shape on a principal axis, in millimetres.

        Args:
            axis: The number of the axis, counted from 1.
            deviations: Its distance from the mean shape, in standard deviations of the specimens.
        """
        if not 0 < axis <= len(self.variances):
            raise UsageError(f"the axes are numbered from 1 to {len(self.variances)}")
        shapes, scores = self.superimposed(), self.coordinates[:, axis - 1]
        weights = deviations * scores / (len(scores) * scores.std() or 1)
        return shapes.mean() + shapes.size * np.tensordot(weights, shapes.coordinates, 1)

    def save_aligned(self, folder: PathLike) -> None:
        """Write the specimens in their common pose, each at its own size in millimetres.

        Args:
            folder: A new or empty folder. It gets `coordinates.tps` for geomorph, `landmarks` with
                a `.mrk.json` file for each specimen for SlicerMorph, and `mean.mrk.json`. For
                scans it also gets `meshes` with a PLY file for each, and `mean.ply`.
        """
        write_aligned(self.superimposed(), self.paths, Path(folder))

    def shape_table(self) -> HeaderAndRows:
        """Return a header, and each shape's columns, size, coordinates and outlier score."""
        columns = [
            ("path", self.paths),
            *((v.name, ["" if cell is None else cell for cell in v.cells]) for v in self.variables),
            (SIZE, self.sizes.tolist()),
            *((f"PC{n}", values) for n, values in enumerate(self.coordinates.T.tolist(), 1)),
            ("outlier score", self.outlier_scores.tolist()),
            ("outlier", flag_outliers(self.outlier_scores).tolist()),
        ]
        columns += [("side", self.morphometrics.sides)] if self.morphometrics else []
        header, cells = zip(*columns, strict=True)
        return list(header), [list(row) for row in zip(*cells, strict=True)]

    def test_table(self) -> HeaderAndRows:
        """Return a header, and a row for each test and set of covariates, and for each pair."""
        rows: list[list[Any]] = []
        size = "nothing" if self.normalised_by else "size"
        for test in self.tests:
            start = [test.column, test.level]
            effects = {"nothing": test.alone, size: test.given_size, "all": test.given_all}
            for name, effect in effects.items():
                adjusted = test.p_holm if name == size else ""
                rows += [[*start, "", name, *effect, adjusted]] if effect else []
            for a, b, r2, p, adjusted in test.pairs:
                rows.append([*start, f"{a} against {b}", size, r2, "", "", "", "", p, adjusted])
        return ["column", "level", "pair", "allowing for", *Effect._fields, "p_holm"], rows

    def summary_table(self) -> list[list[str]]:
        """Return the tests as rows of text for display, starting with a header."""

        def cell(effect: Effect | None) -> str:
            return f"R² {effect.r2:.3f}, p {effect.p:.3g}" if effect else ""

        rows = [["Column", "Alone", "Allowing for size", "Holm's p", "And for the other columns"]]
        for test in self.tests:
            name = test.column if test.level == "shapes" else f"{test.column}, {test.level}"
            given = "" if test.given_size == test.alone else cell(test.given_size)
            has_others = any(variable.name != test.column for variable in self.variables)
            beyond = cell(test.given_all) or "not separable" * has_others
            rows.append([name, cell(test.alone), given, f"{test.p_holm:.3g}", beyond])
            rows += (
                [f"  {a} against {b}", "", f"R² {r2:.3f}, p {p:.3g}", f"{adjusted:.3g}", ""]
                for a, b, r2, p, adjusted in test.pairs
            )
        if self.normalised_by:  # nothing is allowed for, so a pair's effect is that of it alone
            return [[name, alone or given, *rest] for name, alone, given, *rest in rows]
        return rows

    def as_json(self) -> dict[str, Any]:
        """Return the document that `geojax analyse --json` prints."""
        about = ("normalised_by", "subjects", "method", "settings", "permutations", "seed", "notes")
        return {
            "paths": self.paths,
            "axes": [
                {"variance": variance, **dict(zip(("low", "high"), self.ends(axis), strict=True))}
                for axis, variance in enumerate(self.variances.tolist())
            ],
            "coordinates": self.coordinates.tolist(),
            "sizes": self.sizes.tolist(),
            "tests": [test.as_json() for test in self.tests],
            "outliers": [outlier._asdict() for outlier in self.outliers],
            **{name: getattr(self, name) for name in about},
            "reason": self.reason,
            "sides": self.morphometrics and self.morphometrics.sides,
            "mean": self.morphometrics and self.morphometrics.mean().tolist(),
            "maps": [found.as_json() for found in self.maps],
            "failures": [failure.as_json() for failure in self.failures],
        }
