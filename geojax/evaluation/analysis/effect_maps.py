"""Where on the specimens a column makes a difference: a permutation test at every point.

Procrustes analysis spreads a local difference over all points, since it shifts, turns and scales
each specimen to make up for it (the Pinocchio effect). So the specimens are first superimposed
again, on the points that vary least. That uses no column, so the permutations stay valid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from geojax._base.errors import abbreviate
from geojax.evaluation.analysis.column_tests import ColumnTest, Level, Study
from geojax.evaluation.analysis.morphometrics import Morphometrics
from geojax.evaluation.analysis.permutation import pointwise_test
from geojax.evaluation.analysis.variables import Variable

# A point is marked if its corrected p-value is at most this.
SIGNIFICANCE = 0.05
# The number of times that the points' weights and the superimposition are estimated in turn.
_ITERATIONS = 6

PerPoint = Float[np.ndarray, " _points"]
Displacements = Float[np.ndarray, "_specimens _points _directions"]


@dataclass(frozen=True, eq=False)
class EffectMap:
    """The effect of one column at each point, allowing for size.

    Attributes:
        column: The column's heading.
        groups: Its groups, or none if it holds numbers.
        level: What is compared, as in the column's test.
        effect: In millimetres, at the mean size. On a surface, it is how far outwards the second
            of two groups lies from the first, or the surface moves for each unit of a number. At a
            landmark it is the length of that step. For more groups it is the root mean square of
            their distances from their mean.
        p: The p-value, corrected for the number of points by the greatest F of each permutation.
        labels: The name of each point if they are landmarks, and otherwise none.
    """

    column: str
    groups: tuple[str, ...]
    level: Level
    effect: PerPoint = field(repr=False)
    p: PerPoint = field(repr=False)
    labels: tuple[str, ...] = field(repr=False)

    @property
    def marked(self) -> Bool[np.ndarray, " _points"]:
        """Whether each point differs, at a corrected p-value of 0.05."""
        return self.p <= SIGNIFICANCE

    def __str__(self) -> str:
        name = self.column if self.level == "shapes" else f"{self.column}, {self.level}"
        if not self.marked.any():
            return f"{name}: no place differs"
        largest = np.abs(self.effect[self.marked]).max()
        points = f"{self.marked.sum():,} of {len(self.p):,} points"
        text = f"{name}: {points} differ, by up to {largest:.2g} mm{' a unit' * (not self.groups)}"
        named = [
            label for label, is_marked in zip(self.labels, self.marked, strict=False) if is_marked
        ]
        return f"{text} ({abbreviate(named)})" if named else text

    def as_json(self) -> dict[str, Any]:
        """Return this map's entry in what `geojax analyse --json` prints."""
        arrays = {name: getattr(self, name).tolist() for name in ("effect", "p", "marked")}
        return {"column": self.column, "groups": self.groups, "level": self.level, **arrays}


def effect_maps(
    shapes: Morphometrics, study: Study, variables: Sequence[Variable], tests: Sequence[ColumnTest]
) -> list[EffectMap]:
    """Return a map for each of the `tests` that a `study` made of its size and its `variables`."""
    displacements, growth = stable_displacements(shapes)
    # A local difference also changes the overall size, and allowing for that would hide it.
    size = study.size and study.size._replace(values=np.log(shapes.centroid_sizes) + growth)
    local = replace(study, features=displacements.reshape(len(growth), -1), size=size)
    named, maps = {v.name: v for v in filter(None, (size, *variables))}, []
    labels = () if shapes.scans else shapes.labels
    for test in tests:
        variable = named[test.column]
        given = [] if size is None or variable is size else [size]
        design = local.design_of(variable, given, test.level)
        rng = study.run.generator("permutations")
        if found := design and pointwise_test(design, len(shapes.labels), study.permutations, rng):
            effect = _effect(found.coefficients[design.effect.any(axis=0)])
            maps.append(EffectMap(test.column, test.groups, test.level, effect, found.p, labels))
    return maps


def stable_displacements(shapes: Morphometrics) -> tuple[Displacements, np.ndarray]:
    """Return each specimen's displacements from the mean shape, superimposed on the stable points.

    On a surface only the part along the normal is kept, since sliding along it cannot be seen.
    Each point is weighted by the inverse of its variance, as in Theobald and Wuttke (2006), but no
    more than the median point is.

    Returns:
        The displacements in millimetres, and the change in each specimen's log size.
    """
    mean, normals = shapes.mean(), shapes.normals
    ways = np.tile(np.eye(3), (len(mean), 1, 1)) if normals is None else normals[:, None]
    given = np.einsum("spx,pdx->spd", shapes.size * shapes.coordinates - mean, ways)
    # How a small shift, turn or growth of the mean shape moves each point in each of its ways.
    motions = np.dstack([ways, np.cross(mean[:, None], ways), ways @ mean[:, :, None]])
    displacements = given
    for _ in range(_ITERATIONS):
        variances = (displacements**2).mean(axis=(0, 2))
        roots = variances.clip(min=np.median(variances) + 1e-9 * variances.max())[:, None] ** -0.5
        inverse = np.linalg.pinv((roots[..., None] * motions).reshape(-1, motions.shape[2]))
        steps = (roots * given).reshape(len(given), -1) @ inverse.T
        displacements = given - np.tensordot(steps, motions, (1, 2))
    return displacements, steps[:, -1]


def _effect(coefficients: Float[np.ndarray, "_terms _points _directions"]) -> PerPoint:
    """Return the `effect` of a map, from the `coefficients` of a number or of each group."""
    if len(coefficients) > 2:
        return np.sqrt(coefficients.var(axis=0).sum(axis=1))
    steps = coefficients[0] if len(coefficients) == 1 else coefficients[1] - coefficients[0]
    return steps[:, 0] if steps.shape[1] == 1 else np.linalg.norm(steps, axis=1)
