"""Baselines that make one row of each shape's arrays, and condition the rows."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from geojax.descriptors.contract import Arrays, Rows
from geojax.extraction.tasks import Measured
from geojax.methods.contract import Fitted
from geojax.methods.shallow import Shallow
from geojax.methods.sizes import fit_scale, log_size, scaled, split_size
from geojax.methods.whitening import Whitening, whiten
from geojax.training.run import Run

Row = Float[np.ndarray, " _features"]


@dataclass(frozen=True)
class OnRows(Shallow):
    """With `keep_size`, a row ends in the logarithm of the shape's size."""

    keep_size: bool = False

    @abstractmethod
    def row(self, arrays: Arrays) -> Row:
        """The descriptor as it is defined, which is what `describe` writes."""

    def fit_conditioning(self, rows: Rows, supervised: bool) -> Fitted:
        return {}

    def conditioned(self, fitted: Fitted, rows: Rows) -> Rows:
        """The rows, made fit for a Euclidean distance."""
        return rows

    def prepare(self, measured: Measured) -> Rows:
        return np.array([np.append(self.row(a), [log_size(a)] * self.keep_size) for a in measured])

    def fit_features(self, inputs: Rows, supervised: bool, run: Run) -> tuple[Fitted, Rows]:
        rows, sizes = split_size(inputs, self.keep_size)
        fitted = self.fit_conditioning(rows, supervised)
        fitted |= {"scale": fit_scale(self.conditioned(fitted, rows), sizes)}
        return fitted, self.features(fitted, inputs)

    def features(self, fitted: Fitted, inputs: Rows) -> Rows:
        rows, sizes = split_size(inputs, self.keep_size)
        return scaled(fitted["scale"], self.conditioned(fitted, rows), sizes)


@dataclass(frozen=True)
class OnWhitenedRows(OnRows):
    """For positive rows. The floors are high, and only keep a few directions from ruling."""

    whitening: Whitening = Whitening(floor=0.2, retrieval_floor=0.3)

    def fit_conditioning(self, rows: Rows, supervised: bool) -> Fitted:
        return {"whitening": self.whitening.fit(rows, supervised=supervised)}

    def conditioned(self, fitted: Fitted, rows: Rows) -> Rows:
        return whiten(fitted["whitening"], rows)
