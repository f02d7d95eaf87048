"""`fused`: views and spectra, weighted for the collection at hand, and re-ranked by diffusion."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from geojax._base.settings import WITHOUT_LABELS, NonNegative
from geojax.data.extraction.readout import read_rows
from geojax.data.extraction.results import CachedArrays
from geojax.descriptors.contract import Arrays, Descriptor, Readout
from geojax.descriptors.signatures import HeatKernelSignature, WaveKernelSignature
from geojax.descriptors.spectra import SampledSpectrum
from geojax.descriptors.spectral_summary import (
    FastSimplifiedSummary,
    FineSpectralSummary,
    SpectralSummary,
)
from geojax.learning.block_weights import Weights
from geojax.learning.blocks import SkipMissing, WeightedBlocks
from geojax.learning.chain import Chain
from geojax.learning.contract import Rows
from geojax.learning.neighbour_whitening import NeighbourWhitening
from geojax.learning.neighbours.diffusion import Reranking
from geojax.learning.neighbours.ranker import RankingSettings
from geojax.learning.scaling import Normalise, UnitVariance
from geojax.learning.whitening import Whitening
from geojax.mesh.repair.options import Simplifier
from geojax.methods.pipeline import Pipeline
from geojax.methods.recipes.eigenvalues import ShapeDNA
from geojax.methods.recipes.mvcnn import OnViewBlocks
from geojax.methods.recipes.signatures import HKS, WKS
from geojax.training.run import Run

# The next four constants define the spectral block, and stored models rely on them as they do on
# a descriptor's version. So their numbers are written out, and follow no other method's defaults.

# The spectrum for `spectra="full"`.
_FULL_SPECTRUM = SampledSpectrum(eigenpairs=64, points=512, mass="mean")
# How both point signatures are pooled and whitened. No tuning of the floors is on record.
_POOLING: Any = {"quantiles": 8, "min_signature": 1e-6, "whitening": Whitening(0.3, 0.3, 64)}
# The three methods whose rows make up the block.
_SPECTRAL = (
    HKS(**_POOLING, signature=HeatKernelSignature(times=(0.012, 1.0), channels=16)),
    WKS(**_POOLING, signature=WaveKernelSignature(energies=(4.0, 400.0), channels=16)),
    ShapeDNA(eigenvalues=30),
)
# The transform of the spectral block, in which the three count equally.
_SPECTRAL_BLOCK = SkipMissing(
    WeightedBlocks(
        {m.name: Chain((*m.scaling, UnitVariance(), Normalise())) for m in _SPECTRAL},
        [{m.name: 1 / len(_SPECTRAL) for m in _SPECTRAL}],
    )
)
# The same for `spectra="fine"` without labels, in which the differences between poses are shrunk.
_FINE_SPECTRAL_BLOCK = SkipMissing(Chain((_SPECTRAL_BLOCK.inner, NeighbourWhitening())))
# The weights of the spectra that a fit chooses from, the preferred first. Views always keep a
# share, since spectra cannot tell poses apart.
_SPECTRAL_SHARES = (0.1, 0.3, 0.0, 0.5, 0.7, 0.85)
# The factor on the spectra in the raw descriptor, which no model uses. On everyday shapes it gives
# them about the spread of the views.
_RAW_SPECTRAL_FACTOR = 0.15


@dataclass(frozen=True)
class Fused(OnViewBlocks):
    """The default method: the blocks of `mvcnn`, joined with a block of spectral descriptors.

    Its defaults, with those of the parts that it uses, were chosen on SHREC 2011, SHREC 2007, half
    of the everyday objects, and ModelNet10's training set. It was also scored on McGill and on
    ModelNet10's test split during that tuning.

    Attributes:
        spectral_share: The weight of the spectra. By default it is chosen. At 0 none is computed.
        spectra: `coarse` computes them on a copy of 2,000 faces, and `fine` on up to 80,000 faces.
            With `collection`, a fit chooses between those. `full` takes more eigenpairs of the
            whole mesh, and solves for them exactly.
        simplifier: What makes the copy for `coarse`. The library `fast-simplification` distorts
            meshes with many pieces or boundaries, and is kept for models that were fitted with it.
        neighbours: The size of the graph for re-ranking. 0 turns that off.
        least_distance: What is added to the distance of all but exact copies.
        own_size_first: Whether a search lists a copy of the query's size before other sizes.
        reranking: The numbers that steer diffusion, and that recognise copies.
    """

    name: ClassVar[str] = "fused"

    spectral_share: Annotated[float, Field(ge=0, le=1)] | None = None
    spectra: Literal["collection", "coarse", "fine", "full"] = "collection"
    simplifier: Simplifier = "built-in"
    neighbours: Annotated[int, Field(ge=0, le=100), WITHOUT_LABELS] = 16
    least_distance: Annotated[NonNegative, WITHOUT_LABELS] = 0.01
    own_size_first: Annotated[bool, WITHOUT_LABELS] = True
    reranking: Annotated[Reranking, WITHOUT_LABELS] = Reranking()

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the weighted blocks, with kernel ridge if `supervised` and else re-ranking."""

        view_descriptors = self.view_descriptors

        def inputs(*described: Arrays) -> dict[str, Any]:
            views, spectra = described[: len(view_descriptors)], described[len(view_descriptors) :]
            rows = {"spectra": self._spectral_rows(*spectra)} if spectra else {}
            return self.view_inputs(*views, supervised=supervised) | rows

        blocks, of_views = self.view_blocks(supervised)
        shares = _SPECTRAL_SHARES if self.spectral_share is None else (self.spectral_share,)
        candidates: list[Weights] = [
            {name: round(w * (1 - share), 4) for name, w in weights.items()} | {"spectra": share}
            for share in shares
            for weights in of_views
        ]
        if any(shares):
            is_fine = self.spectra == "fine" and not supervised
            blocks["spectra"] = _FINE_SPECTRAL_BLOCK if is_fine else _SPECTRAL_BLOCK
        readout = Readout((*view_descriptors, *self._spectral_descriptors), inputs)
        pipeline = self.join_blocks(readout, dict(sorted(blocks.items())), candidates, supervised)
        ranking = RankingSettings(
            neighbours=self.neighbours,
            copies_first=not self.keep_size,  # where size counts, a scaled copy is another shape
            least_distance=self.least_distance,
            own_size_first=self.own_size_first,
            **vars(self.reranking),
        )
        return pipeline if supervised else replace(pipeline, ranking=ranking)

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """Return the logarithms of the spectral rows and the pooled views, at fixed weights."""
        logs = []
        for descriptor in self._spectral_descriptors:
            for rows in read_rows(Readout((descriptor,), self._spectral_rows), cached).values():
                scaled = _RAW_SPECTRAL_FACTOR * np.nan_to_num(np.log(rows))
                logs.append(scaled / rows.shape[1] ** 0.5)
        return np.hstack([*logs, super().raw_rows(cached, run)], dtype=np.float32)

    @property
    def _spectral_descriptors(self) -> tuple[Descriptor, ...]:
        """The descriptor of the spectra in a tuple, which is empty if they have no weight."""
        if self.spectral_share == 0:
            return ()
        if self.spectra == "full":
            return (_FULL_SPECTRUM,)
        if self.spectra == "fine":
            return (FineSpectralSummary(),)
        return (SpectralSummary() if self.simplifier == "built-in" else FastSimplifiedSummary(),)

    def _spectral_rows(self, arrays: Arrays) -> Arrays:
        """Return the rows of `hks`, `wks` and `shapedna` by name, from a shape's `arrays`."""
        return {m.name: m.row(arrays) for m in _SPECTRAL} if self.spectra == "full" else arrays
