"""`snf`: an SVM on the fused similarity networks of the moments (Luciano 2018, section 4.2)."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from jaxtyping import Float
from pydantic import Field

from geojax.descriptors.contract import Arrays
from geojax.descriptors.profiles import band_distances, order_distances
from geojax.descriptors.sampled_moments import SampledMoments
from geojax.methods.rows import OnWhitenedRows, Row
from geojax.methods.whitening import Whitening
from geojax.settings import Count, Settings

_FAINTEST = 1e-12  # whitening takes logarithms


@dataclass(frozen=True)
class Fusion(Settings):
    """`nodes` chooses between two readings of the thesis, which names no nodes or views."""

    nodes: Literal["bands", "orders"] = "bands"
    neighbours: Count = 20
    rounds: Annotated[int, Field(ge=0, le=1000)] = 20

    def __call__(self, arrays: Arrays) -> Float[np.ndarray, "p p"]:
        reading = band_distances if self.nodes == "bands" else order_distances
        views = reading(arrays["signatures"], arrays["weights"])
        return np.asarray(_compiled(self)(views.astype(np.float32)), float).clip(min=_FAINTEST)


@dataclass(frozen=True)
class SNF(OnWhitenedRows):
    name: ClassVar[str] = "snf"

    descriptor: SampledMoments = SampledMoments()
    fusion: Fusion = Fusion()
    whitening: Whitening = Whitening(floor=0.1, retrieval_floor=0.3)

    def row(self, arrays: Arrays) -> Row:
        return self.fusion(arrays).ravel()


@cache
def _compiled(fusion: Fusion) -> Any:
    import jax

    from geojax.nn.fusion import affinity, fuse_networks

    def fuse(distances: jax.Array) -> jax.Array:
        affinities = jax.vmap(affinity, (0, None))(distances, fusion.neighbours)
        return fuse_networks(affinities, fusion.neighbours, fusion.rounds)

    return jax.jit(fuse)
