"""Whitening of logarithms, for descriptors whose entries are positive and nearly collinear."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from geojax._base.arrays import is_jax, matmul, namespace
from geojax._base.errors import DataError
from geojax._base.settings import WHEN_FITTING, WITH_LABELS, WITHOUT_LABELS, Settings, Share
from geojax.learning.contract import Rows, Targets, Transform
from geojax.training.run import Run

# At most one direction is fully whitened for each this many training shapes. No tuning is on
# record.
_SHAPES_PER_DIRECTION = 4
# A column's logarithm counts as constant if its standard deviation is below this, which is well
# above the rounding of float64.
_MIN_STD = 1e-9


class WhiteningState(NamedTuple):
    """A fitted whitening, under which rows become `(log(rows) - centre) @ projection`.

    The rows of `axes` are the principal directions.
    """

    centre: np.ndarray
    projection: Rows
    axes: Rows


class Logarithms(NamedTuple):
    """The logarithms of some rows, which `Whitening` takes in place of the rows themselves.

    Geodesic moments can pass the range of float32, in which JAX computes. Their logarithms cannot.

    Attributes:
        values: The natural logarithm of each entry.

    Example:
        >>> import jax, numpy as np
        >>> from geojax import learning, training
        >>> rows = 1e60 * np.random.default_rng(0).lognormal(size=(100, 3))
        >>> state, white = learning.Whitening().fit_transform(rows, None, training.Run())
        >>> logs = learning.Logarithms(np.log(rows))
        >>> np.allclose(jax.jit(learning.Whitening().transform)(state, logs), white, atol=1e-3)
        True
    """

    values: Rows


@dataclass(frozen=True)
class Whitening(Settings, Transform[WhiteningState]):
    """A transform that takes logarithms, standardises them, and whitens them by PCA.

    A direction whose standard deviation is below a floor is divided by the floor instead, so that
    noise is not amplified. It is fitted in float64.

    Attributes:
        floor: That floor with labels, as a share of the largest standard deviation.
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

    takes_rows: ClassVar[bool] = True

    floor: Annotated[Share, WITH_LABELS] = 1e-5
    retrieval_floor: Annotated[Share, WITHOUT_LABELS] = 1.5e-4
    components: Annotated[int, Field(ge=1, le=4096), WHEN_FITTING] = 64

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> WhiteningState:
        """Find the principal directions of the standardised logarithms, and their scales."""
        logs = _logarithms(inputs)
        centre, std = logs.mean(axis=0), logs.std(axis=0)
        # Some entries are constant, and all that varies in them is rounding.
        scale = np.where(std > _MIN_STD, 1 / np.maximum(std, _MIN_STD), 0)
        _, deviations, directions = np.linalg.svd((logs - centre) * scale, full_matrices=False)
        deviations = deviations / np.sqrt(len(logs))
        # Whitening n shapes in n directions would put all at the same distance from each other.
        supported = deviations[min(len(logs) // _SHAPES_PER_DIRECTION, len(deviations) - 1)]
        share = self.retrieval_floor if targets is None else self.floor
        floor = max(share * deviations[0], supported, _MIN_STD)
        # A direction's sign is arbitrary; fix it, so that libraries agree.
        signs = np.sign(directions[np.arange(len(directions)), np.abs(directions).argmax(1)])
        axes = np.zeros((self.components, len(centre)))
        projection = np.zeros((len(centre), self.components))
        count = min(self.components, len(logs) - 1, len(deviations))
        axes[:count] = (signs[:, None] * directions)[:count]
        projection[:, :count] = (
            scale[:, None] * axes[:count].T / np.maximum(deviations[:count], floor)
        )
        return WhiteningState(centre, projection, axes)

    def transform(self, state: WhiteningState, inputs: Rows | Logarithms) -> Rows:
        """Return the whitened logarithms of the `inputs`."""
        logs = inputs.values if isinstance(inputs, Logarithms) else _logarithms(inputs)
        return matmul(logs - state.centre, state.projection)


def _logarithms(rows: Rows) -> Rows:
    """Return the logarithms of the `rows`, or raise `DataError` unless all are positive.

    JAX's rows cannot be checked while they are traced, and give NaN instead.
    """
    if not is_jax(rows) and rows.min() <= 0:
        raise DataError("Whitening takes logarithms, so it needs positive rows: use Standardise")
    return namespace(rows).log(rows)
