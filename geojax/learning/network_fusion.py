"""Similarity network fusion of one shape's geodesic moments (Luciano 2018, section 4.2)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from jaxtyping import Float
from pydantic import Field

from geojax import nn
from geojax._base.settings import Count, Positive, Settings
from geojax.descriptors.contract import Arrays
from geojax.descriptors.profiles import band_distances, order_distances


@dataclass(frozen=True)
class Fusion(Settings):
    """A function from the arrays of `SampledMoments` to the p × p fused network.

    Attributes:
        nodes: What the nodes are, which the thesis leaves open. `bands` takes quantiles over the
            surface, and `orders` takes the p moments.
        neighbours: K, the size of each node's neighbourhood.
        rounds: How often the views are updated.
        min_similarity: Smaller entries are raised to this, because whitening takes logarithms.
    """

    nodes: Literal["bands", "orders"] = "bands"
    neighbours: Count = 20
    rounds: Annotated[int, Field(ge=0, le=1000)] = 20
    min_similarity: Positive = 1e-12

    def __call__(self, arrays: Arrays) -> Float[np.ndarray, "p p"]:
        """Return the fused network of one shape's cached `arrays`."""
        distances = band_distances if self.nodes == "bands" else order_distances
        views = distances(arrays["signatures"], arrays["weights"]).astype(np.float32)
        fused = _jitted_fusion(self.neighbours, self.rounds)(views)
        return np.asarray(fused, float).clip(min=self.min_similarity)


@cache
def _jitted_fusion(neighbours: int, rounds: int) -> Callable[..., Any]:
    """Return a jitted function from a stack of distance matrices to their fused network."""
    import jax

    def fuse(distances: jax.Array) -> jax.Array:
        affinities = jax.vmap(nn.affinity, (0, None))(distances, neighbours)
        return nn.fuse_networks(affinities, neighbours, rounds)

    return jax.jit(fuse)
