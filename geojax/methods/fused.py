"""`fused`: views and spectra, weighted for the collection at hand, and re-ranked by diffusion."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geojax.descriptors import fingerprint
from geojax.descriptors.contract import Arrays, Descriptor, Rows
from geojax.descriptors.fingerprint import Fingerprint
from geojax.descriptors.spectra import SampledSpectrum
from geojax.extraction.tasks import Measured
from geojax.methods.contract import Fitted, Parts
from geojax.methods.eigenvalues import ShapeDNA
from geojax.methods.joined import Blocks
from geojax.methods.lengths import unit_rows
from geojax.methods.mvcnn import OnViews
from geojax.methods.pooled import HKS, WKS
from geojax.methods.rows import OnRows
from geojax.methods.weighting import Shares
from geojax.neighbours.ranker import FAINT, RankingSettings
from geojax.neighbours.ranking import Embedded
from geojax.settings import WHEN_FITTING, WITHOUT_LABELS, NonNegative
from geojax.training.run import Run

_SPECTRAL: tuple[OnRows, ...] = (HKS(), WKS(), ShapeDNA())
# The safest first. Views always keep a share, since spectra cannot tell poses apart.
_SPECTRAL_SHARES = (0.15, 0.3, 0.0, 0.5, 0.7, 0.85)


@dataclass(frozen=True)
class Fused(OnViews):
    """`spectral_share` fixes what is otherwise chosen. `neighbours=0` turns re-ranking off.

    A shape that is no exact copy of the query is at `least_distance` or more.
    """

    name: ClassVar[str] = "fused"

    spectral_share: Annotated[Annotated[float, Field(ge=0, le=1)] | None, WHEN_FITTING] = None
    neighbours: Annotated[int, Field(ge=0, le=100), WITHOUT_LABELS] = 16
    least_distance: Annotated[NonNegative, WITHOUT_LABELS] = 0.01

    @property
    def measurements(self) -> tuple[Descriptor, ...]:
        return self.descriptor, SampledSpectrum(), Fingerprint()

    def each_shape(self, measured: Measured) -> Iterator[Arrays]:
        others = measured.by(SampledSpectrum()), measured.by(Fingerprint())
        for views, spectrum, marks in zip(super().each_shape(measured), *others, strict=True):
            spectral = {method.name: method.row(spectrum) for method in _SPECTRAL}
            yield {**views, **spectral, "fingerprint": marks["values"]}

    def rows(self, inputs: Parts, run: Run) -> Rows:
        """Fixed factors give the parts about the spread that they have among everyday shapes."""
        logs = [np.log(inputs.arrays[method.name]) for method in _SPECTRAL]
        spectral = [0.15 * rows / rows.shape[1] ** 0.5 for rows in logs]
        return np.hstack([*spectral, super().rows(inputs, run)], dtype=np.float32)

    def fit_blocks(self, inputs: Parts, supervised: bool, run: Run) -> Fitted:
        spectral = {m.name: m.fit_features(inputs.arrays[m.name], False, run)[0] for m in _SPECTRAL}
        return super().fit_blocks(inputs, supervised, run) | spectral

    def blocks(self, fitted: Fitted, inputs: Parts, training: bool) -> Blocks:
        spectral = [unit_rows(m.features(fitted[m.name], inputs.arrays[m.name])) for m in _SPECTRAL]
        joined = np.hstack(spectral) / len(spectral) ** 0.5
        return super().blocks(fitted, inputs, training) | {"spectra": joined}

    def options(self, fitted: Fitted) -> list[Shares]:
        shares = _SPECTRAL_SHARES if self.spectral_share is None else (self.spectral_share,)
        of_views = super().options(fitted)
        return [
            {name: round(part * (1 - share), 4) for name, part in views.items()}
            | {"spectra": share}
            for share in shares
            for views in of_views
        ]

    def embed(self, fitted: Fitted, inputs: Parts) -> Embedded:
        parts = [super().embed(fitted, inputs), FAINT * inputs.arrays["fingerprint"]]
        return np.hstack(parts[: 1 if "head" in fitted else 2], dtype=np.float32)

    def rules(self, fitted: Fitted) -> RankingSettings:
        if "head" in fitted:
            return RankingSettings()
        # A copy in another size is not the same thing, where the size counts.
        length = 0 if self.keep_size else fingerprint.LENGTH
        return RankingSettings(self.metric, self.neighbours, length, self.least_distance)
