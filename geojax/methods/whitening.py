"""Conditioning for descriptors whose entries are positive and nearly collinear."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from geojax.descriptors.contract import Rows
from geojax.methods.contract import Fitted
from geojax.settings import WHEN_FITTING, WITH_LABELS, WITHOUT_LABELS, Settings, Share

_SHAPES_PER_DIRECTION = 4
_LEAST_SPREAD = 1e-9


@dataclass(frozen=True)
class Whitening(Settings):
    """Take logarithms, standardise, and give the principal directions equal variance.

    A direction weaker than `floor` times the strongest is scaled as if it were that strong, so
    that noise stays small. Labels can tell which weak directions matter and a plain distance
    cannot, so `retrieval_floor` holds without them. This runs on the host, for float64.
    """

    floor: Annotated[Share, WITH_LABELS] = 1e-5
    retrieval_floor: Annotated[Share, WITHOUT_LABELS] = 1.5e-4
    components: Annotated[int, Field(ge=1, le=4096), WHEN_FITTING] = 64

    def fit(self, descriptors: Rows, *, supervised: bool) -> Fitted:
        logs = np.log(descriptors)
        centre, spread = logs.mean(axis=0), logs.std(axis=0)
        # Some entries are constant, and all that varies in them is rounding.
        scale = np.where(spread > _LEAST_SPREAD, 1 / np.maximum(spread, _LEAST_SPREAD), 0)
        _, strengths, directions = np.linalg.svd((logs - centre) * scale, full_matrices=False)
        strengths = strengths / np.sqrt(len(logs))
        # Whitening n shapes in n directions would put all at the same distance from each other.
        supported = strengths[min(len(logs) // _SHAPES_PER_DIRECTION, len(strengths) - 1)]
        share = self.floor if supervised else self.retrieval_floor
        floor = max(share * strengths[0], supported, _LEAST_SPREAD)
        # A direction's sign is arbitrary; fix it, so that libraries agree.
        signs = np.sign(directions[np.arange(len(directions)), np.abs(directions).argmax(1)])
        axes, kept = (
            np.zeros((self.components, len(centre))),
            np.zeros((len(centre), self.components)),
        )
        count = min(self.components, len(logs) - 1, len(strengths))
        axes[:count] = (signs[:, None] * directions)[:count]
        kept[:, :count] = scale[:, None] * axes[:count].T / np.maximum(strengths[:count], floor)
        return {"centre": centre, "projection": kept, "axes": axes}


def whiten(fitted: Fitted, descriptors: Rows) -> Rows:
    return (np.log(descriptors) - fitted["centre"]) @ fitted["projection"]
