"""The descriptors that `geojax.ops` can compute, as differentiable functions of a mesh."""

from typing import Any

import jax.numpy as jnp

from geojax import ops
from geojax._base.errors import UsageError
from geojax.descriptors.moments import GeodesicMoments
from geojax.learning.whitening import Logarithms
from geojax.methods.composed import Composed
from geojax.methods.contract import Method
from geojax.methods.recipes.eigenvalues import OnEigenvalues


def traced_row(method: Method, vertices: Any, faces: Any, links: Any) -> Any:
    """Return a `method`'s descriptor of one mesh, as a matrix with one row or as its `Logarithms`.

    Raises:
        UsageError: `geojax.ops` cannot compute that descriptor.
    """
    descriptor = getattr(method, "descriptor", None)
    if isinstance(method, Composed) and isinstance(descriptor, Method):
        return traced_row(descriptor, vertices, faces, links)
    if isinstance(method, OnEigenvalues):
        mass = method.descriptor.mass
        values = ops.eigenvalues(vertices, faces, method.eigenvalues, mass, links=links)
        return method.row({"values": values})[None]  # type: ignore[dict-item]
    if not isinstance(descriptor, GeodesicMoments):
        raise UsageError(
            f"the descriptor of {method.name} has no counterpart in geojax.ops. Use a method on "
            "geodesic moments or eigenvalues, such as deepgm or shapedna, or compute the "
            "descriptor in JAX yourself and call `probabilities` or `embed`"
        )
    if descriptor.distance != "graph" or descriptor.literal:
        raise UsageError(
            "geojax.ops computes geodesic moments only with distance=graph and literal=false: "
            "train the model with those settings"
        )
    logs = ops.log_moment_descriptor(
        vertices,
        faces,
        descriptor.moments,
        sources=descriptor.sources,
        keep_size=descriptor.keep_size,
        links=links,
    )
    return Logarithms(logs.reshape(1, -1))


def traced_log_size(vertices: Any, faces: Any) -> Any:
    """Return the logarithm of the square root of a mesh's area, in an array of one entry."""
    return jnp.log(ops.face_areas(vertices, faces).sum(keepdims=True)) / 2
