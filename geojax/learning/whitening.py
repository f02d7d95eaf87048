"""Conditioning for descriptors whose entries are positive and nearly collinear."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from geojax._base.errors import DataError
from geojax._base.settings import WHEN_FITTING, WITH_LABELS, WITHOUT_LABELS, Settings, Share
from geojax.learning.contract import Rows, Targets, Transform
from geojax.training.run import Run

_SHAPES_PER_DIRECTION = 4
_LEAST_SPREAD = 1e-9


class WhiteningState(NamedTuple):
    """Rows become `(log(rows) - centre) @ projection`. `axes` has the principal directions."""

    centre: np.ndarray
    projection: Rows
    axes: Rows


@dataclass(frozen=True)
class Whitening(Settings, Transform[WhiteningState]):
    """Takes logarithms, standardises, and gives the principal directions equal variance.

    A direction that is weaker than a floor is scaled as if it were that strong, so that noise
    stays small. It runs on the host, for float64.

    Attributes:
        floor: That floor with labels, as a share of the strongest direction.
        retrieval_floor: The same without labels. It is higher, since labels can tell which weak
            directions matter, and a plain distance cannot.
        components: The number of directions that are kept.

    Example:
        >>> import numpy as np
        >>> from geojax import learning, training
        >>> rows = np.random.default_rng(0).lognormal(size=(100, 3)) ** [1, 5, 20]
        >>> white = learning.Whitening(components=2).fit_transform(rows, None, training.Run())[1]
        >>> white.std(axis=0).round(1).tolist()
        [1.0, 1.0]
    """

    floor: Annotated[Share, WITH_LABELS] = 1e-5
    retrieval_floor: Annotated[Share, WITHOUT_LABELS] = 1.5e-4
    components: Annotated[int, Field(ge=1, le=4096), WHEN_FITTING] = 64

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> WhiteningState:
        logs = _logarithms(inputs)
        centre, spread = logs.mean(axis=0), logs.std(axis=0)
        # Some entries are constant, and all that varies in them is rounding.
        scale = np.where(spread > _LEAST_SPREAD, 1 / np.maximum(spread, _LEAST_SPREAD), 0)
        _, strengths, directions = np.linalg.svd((logs - centre) * scale, full_matrices=False)
        strengths = strengths / np.sqrt(len(logs))
        # Whitening n shapes in n directions would put all at the same distance from each other.
        supported = strengths[min(len(logs) // _SHAPES_PER_DIRECTION, len(strengths) - 1)]
        share = self.retrieval_floor if targets is None else self.floor
        floor = max(share * strengths[0], supported, _LEAST_SPREAD)
        # A direction's sign is arbitrary; fix it, so that libraries agree.
        signs = np.sign(directions[np.arange(len(directions)), np.abs(directions).argmax(1)])
        axes = np.zeros((self.components, len(centre)))
        kept = np.zeros((len(centre), self.components))
        count = min(self.components, len(logs) - 1, len(strengths))
        axes[:count] = (signs[:, None] * directions)[:count]
        kept[:, :count] = scale[:, None] * axes[:count].T / np.maximum(strengths[:count], floor)
        return WhiteningState(centre, kept, axes)

    def transform(self, state: WhiteningState, inputs: Rows) -> Rows:
        return (_logarithms(inputs) - state.centre) @ state.projection


def _logarithms(rows: Rows) -> Rows:
    if rows.min() <= 0:
        raise DataError("Whitening takes logarithms, so it needs positive rows: use Standardise")
    return np.log(rows)
