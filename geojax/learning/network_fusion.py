"""One shape's moment matrix → a fused similarity network (Luciano 2018, section 4.2)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from jaxtyping import Float
from pydantic import Field

from geojax import nn
from geojax._base.settings import Count, Settings
from geojax.descriptors.contract import Arrays
from geojax.descriptors.profiles import band_distances, order_distances

_LEAST_ENTRY = 1e-12  # whitening takes logarithms


@dataclass(frozen=True)
class Fusion(Settings):
    """Called on the arrays of `SampledMoments`, it gives the p × p fused network.

    Attributes:
        nodes: The thesis names no nodes or views. `bands` takes quantiles over the surface as the
            nodes, and `orders` the p moments.
        neighbours: K, the size of each node's neighbourhood.
        rounds: How often the views are updated.
    """

    nodes: Literal["bands", "orders"] = "bands"
    neighbours: Count = 20
    rounds: Annotated[int, Field(ge=0, le=1000)] = 20

    def __call__(self, arrays: Arrays) -> Float[np.ndarray, "p p"]:
        distances = band_distances if self.nodes == "bands" else order_distances
        views = distances(arrays["signatures"], arrays["weights"]).astype(np.float32)
        fused = _compiled(self.neighbours, self.rounds)(views)
        return np.asarray(fused, float).clip(min=_LEAST_ENTRY)


@cache
def _compiled(neighbours: int, rounds: int) -> Callable[..., Any]:
    import jax

    def fuse(distances: jax.Array) -> jax.Array:
        affinities = jax.vmap(nn.affinity, (0, None))(distances, neighbours)
        return nn.fuse_networks(affinities, neighbours, rounds)

    return jax.jit(fuse)
