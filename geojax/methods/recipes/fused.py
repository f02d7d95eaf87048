"""`fused`: views and spectra, weighted for the collection at hand, and re-ranked by diffusion."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from geojax._base.settings import WITHOUT_LABELS, NonNegative
from geojax.data.extraction.readout import read_rows
from geojax.data.extraction.results import CachedArrays
from geojax.descriptors.contract import Arrays, Descriptor, Readout
from geojax.descriptors.spectra import SampledSpectrum
from geojax.descriptors.spectral_summary import SpectralSummary
from geojax.learning.blocks import SkipMissing, WeightedBlocks
from geojax.learning.chain import Chain
from geojax.learning.contract import Rows
from geojax.learning.neighbours.ranker import RankingSettings
from geojax.learning.scaling import Normalise, UnitVariance
from geojax.learning.whitening import Whitening
from geojax.methods.pipeline import Pipeline
from geojax.methods.recipes.eigenvalues import ShapeDNA
from geojax.methods.recipes.mvcnn import OnViews
from geojax.methods.recipes.signatures import HKS, WKS
from geojax.training.run import Run

_WHITENING = Whitening(floor=0.3, retrieval_floor=0.3)
_SPECTRAL = (HKS(whitening=_WHITENING), WKS(whitening=_WHITENING), ShapeDNA())
# The three count equally.
_SPECTRA = SkipMissing(
    WeightedBlocks(
        {m.name: Chain((*m.scaling, UnitVariance(), Normalise())) for m in _SPECTRAL},
        [{m.name: 1 / len(_SPECTRAL) for m in _SPECTRAL}],
    )
)
# The preferred first. Views always keep a share, since spectra cannot tell poses apart.
_SPECTRAL_SHARES = (0.1, 0.3, 0.0, 0.5, 0.7, 0.85)
_RAW_SPECTRAL_FACTOR = 0.15  # gives raw spectra about the spread of the views, on everyday shapes


@dataclass(frozen=True)
class Fused(OnViews):
    """The blocks of `mvcnn`, and a block of spectral descriptors.

    Attributes:
        spectral_share: The weight of the spectra. By default it is chosen. At 0 none is computed.
        spectra: Whether they are those of a `coarse` copy of the mesh, or of the `full` one.
        neighbours: The size of the graph for re-ranking. 0 turns that off.
        least_distance: What is added to the distance of all but exact copies.
        own_size_first: Whether a search lists a copy of the query's size before other sizes.
    """

    name: ClassVar[str] = "fused"

    spectral_share: Annotated[float, Field(ge=0, le=1)] | None = None
    spectra: Literal["coarse", "full"] = "coarse"
    neighbours: Annotated[int, Field(ge=0, le=100), WITHOUT_LABELS] = 16
    least_distance: Annotated[NonNegative, WITHOUT_LABELS] = 0.01
    own_size_first: Annotated[bool, WITHOUT_LABELS] = True

    def pipeline(self, supervised: bool) -> Pipeline:
        def inputs(views: Arrays, *spectra: Arrays) -> dict[str, Any]:
            rows = {"spectra": self._spectral_rows(*spectra)} if spectra else {}
            return self.view_inputs(views, supervised) | rows

        blocks, of_views = self.view_blocks(supervised)
        shares = _SPECTRAL_SHARES if self.spectral_share is None else (self.spectral_share,)
        candidates = [
            {name: round(w * (1 - share), 4) for name, w in weights.items()} | {"spectra": share}
            for share in shares
            for weights in of_views
        ]
        in_order = dict(sorted((blocks | ({"spectra": _SPECTRA} if any(shares) else {})).items()))
        readout = Readout((self.view_features, *self._spectral_descriptors), inputs)
        pipeline = self.with_head(readout, WeightedBlocks(in_order, candidates), supervised)
        # Where the size counts, a copy in another size is not the same thing.
        ranking = RankingSettings(
            "euclidean",
            self.neighbours,
            not self.keep_size,
            self.least_distance,
            self.own_size_first,
        )
        return pipeline if supervised else replace(pipeline, ranking=ranking)

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """The logarithms of the spectral descriptors and the pooled views, at fixed weights."""
        logs = []
        for descriptor in self._spectral_descriptors:
            for rows in read_rows(Readout((descriptor,), self._spectral_rows), cached).values():
                logs.append(
                    _RAW_SPECTRAL_FACTOR * np.nan_to_num(np.log(rows)) / rows.shape[1] ** 0.5
                )
        return np.hstack([*logs, super().raw_rows(cached, run)], dtype=np.float32)

    @property
    def _spectral_descriptors(self) -> tuple[Descriptor, ...]:
        if self.spectral_share == 0:
            return ()
        return (SpectralSummary() if self.spectra == "coarse" else SampledSpectrum(),)

    def _spectral_rows(self, arrays: Arrays) -> Arrays:
        return arrays if self.spectra == "coarse" else {m.name: m.row(arrays) for m in _SPECTRAL}
