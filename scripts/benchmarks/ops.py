"""Time each function of `geojax.ops`, alone and with its gradient, on a mesh of 10,242 vertices.

    python scripts/benchmarks/ops.py [MESH]

Prints a Markdown table of processor times in float32, each the least of three runs after
compilation. The default mesh is a bumpy ellipsoid.
"""

import sys
import time
from collections.abc import Callable

import jax
import numpy as np
import trimesh

import geojax
from geojax import ops


def bumpy_ellipsoid() -> geojax.Mesh:
    """Return a smooth closed mesh without symmetry."""
    sphere = trimesh.creation.icosphere(5)
    waves = np.sin(sphere.vertices @ np.random.default_rng(0).normal(0, 2, (3, 3))).sum(axis=1)
    return geojax.Mesh(sphere.vertices * (1 + 0.15 * waves)[:, None] * [1.5, 1, 0.7], sphere.faces)


def milliseconds(function: Callable, *arguments: object) -> float:
    """Return the least processor time of three calls, after one that compiles."""
    times = []
    for _ in range(4):
        start = time.process_time()
        jax.block_until_ready(function(*arguments))
        times.append(time.process_time() - start)
    return 1000 * min(times[1:])


def with_gradient(operation: Callable) -> Callable:
    """Return a function that gives an `operation`'s result, and the gradient of a weighted sum."""

    def both(vertices: jax.Array, faces: jax.Array, weights: jax.Array) -> tuple:
        result, pull_back = jax.vjp(lambda moved: operation(moved, faces), vertices)
        return result, pull_back(weights)

    return both


def main() -> None:
    """Print the table."""
    mesh = geojax.load(sys.argv[1]) if sys.argv[1:] else bumpy_ellipsoid()
    links, key = mesh.links, jax.random.key(0)
    sources = np.linspace(0, len(mesh.vertices) - 1, 128).astype(int)
    operations = {
        "`vertex_normals`": ops.vertex_normals,
        "`cotangent_matrix`, times the vertices": lambda v, f: ops.cotangent_matrix(v, f) @ v,
        "`sample_points`, 10,000": lambda v, f: ops.sample_points(v, f, 10_000, key).points,
        "`eigenvalues`, 20": lambda v, f: ops.eigenvalues(v, f, 20, links=links),
        "`eigenvalues`, 64": lambda v, f: ops.eigenvalues(v, f, links=links),
        "`eigenpairs`, 64": lambda v, f: ops.eigenpairs(v, f, links=links).functions,
        "`heat_kernel_signature`": lambda v, f: ops.heat_kernel_signature(v, f, links=links),
        "`wave_kernel_signature`": lambda v, f: ops.wave_kernel_signature(v, f, links=links),
        "`geodesic_distances`, 128 sources": lambda v, f: ops.geodesic_distances(
            v, f, sources, links=links
        ),
        "`log_moment_descriptor`": lambda v, f: ops.log_moment_descriptor(v, f, links=links),
    }
    arrays = jax.device_put((mesh.vertices, mesh.faces))
    print(f"{len(mesh.vertices):,} vertices\n")
    print("| Function | Value, ms | Value and gradient, ms | Ratio |\n|---|--:|--:|--:|")
    for name, operation in operations.items():
        weights = jax.random.normal(key, jax.eval_shape(operation, *arrays).shape)
        value = milliseconds(jax.jit(operation), *arrays)
        both = milliseconds(jax.jit(with_gradient(operation)), *arrays, weights)
        print(f"| {name} | {value:,.1f} | {both:,.1f} | {both / value:.1f} |", flush=True)
    spectrum = milliseconds(geojax.laplace_spectrum, mesh)
    moments = milliseconds(geojax.moment_descriptor, mesh)
    print(f"\nIn NumPy: laplace_spectrum {spectrum:.0f} ms, moment_descriptor {moments:.0f} ms")


if __name__ == "__main__":
    main()
