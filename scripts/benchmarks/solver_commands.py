"""Time whole commands with each hand-written solver, and with SciPy's in its place.

    python scripts/benchmarks/solver_commands.py FOLDER [--shapes 24] [--repeats 3]

Each run describes evenly chosen meshes of the folder with one worker, from an empty cache. Its cost
is the CPU time of the command and its worker together, and the least of the repeats counts. A
solver is replaced in a temporary copy of the package, so that the worker uses the replacement too.
"""

import argparse
import inspect
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import LinearOperator, SuperLU, eigsh, splu


class Swap(NamedTuple):
    """A solver's functions, each with its replacement, and the methods that are timed with both."""

    title: str
    replacements: dict[Callable[..., Any], Callable[..., Any]]
    methods: tuple[str, ...]


def factorise(matrix: csc_array, ordering: str = "MMD_AT_PLUS_A") -> SuperLU:
    """Factorise a matrix without pivoting, with the fastest settings for a mesh's Laplacian."""
    return splu(matrix, ordering, 0, relax=1, options={"SymmetricMode": True})


def arpack_eigenpairs(
    stiffness: csc_array, masses: csc_array, count: int, shift: float, rough: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest eigenpairs by ARPACK. At a looser tolerance it misses repeated ones."""
    solve = factorise((stiffness + shift * masses).tocsc()).solve
    inverse = LinearOperator(stiffness.shape, solve, dtype=float)
    values, vectors = eigsh(stiffness, count, masses.tocsr(), -shift, OPinv=inverse, tol=1e-5)
    return np.sort(values), vectors[:, np.argsort(values)]


class SuperLUFactor(NamedTuple):
    """A Cholesky factor whose triangular solves are SuperLU's."""

    lower: SuperLU
    scales: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, matrix: csc_array) -> Self:
        """Factorise a matrix, and then its triangle, which gives a solver for that alone."""
        factors = factorise(matrix)
        scales = np.sqrt(np.abs(factors.U.diagonal()))[:, None]
        return cls(factorise(factors.L, "NATURAL"), scales, np.argsort(factors.perm_c))

    def solve(self, block: np.ndarray) -> np.ndarray:
        """Solve with the factor, for each column of `block`."""
        return self.lower.solve(block) / self.scales

    def solve_transposed(self, block: np.ndarray) -> np.ndarray:
        """Solve with the factor's transpose, for each column of `block`."""
        return self.lower.solve(block / self.scales, "T")


def as_matrix(graph: Any) -> csr_array:
    """Return a geodesic graph as a sparse matrix of the types that SciPy searches."""
    ends = graph.neighbours.astype(np.int32), graph.starts.astype(np.int32)
    return csr_array((graph.lengths.astype(float), *ends), (len(graph.starts) - 1,) * 2)


def scipy_distances(graph: Any, sources: np.ndarray) -> Iterator[Any]:
    """Yield the distances from every vertex to the `sources` by SciPy's Dijkstra, as one block."""
    from geojax.geometry.geodesics.distances import DistanceBlock

    distances = dijkstra(as_matrix(graph).T.tocsr(), indices=sources)
    yield DistanceBlock(
        slice(0, len(sources)), distances.T.astype(np.uint32, order="C"), graph.unit
    )


def scipy_cells(graph: Any, first: list[int], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sample farthest points by SciPy's Dijkstra, each search stopping at the widest gap."""
    matrix, samples = as_matrix(graph), list(first)
    nearest, cells = np.full(matrix.shape[0], np.inf), np.zeros(matrix.shape[0], np.int64)
    for cell in range(count):
        distances = dijkstra(matrix, indices=samples[cell], limit=nearest[samples[cell]])
        cells[distances < nearest] = cell
        samples.append(int(np.minimum(nearest, distances, out=nearest).argmax()))
    return np.array(samples[:count]), cells


def scipy_orders(graph: Any, count: int) -> np.ndarray:
    """Order the vertices by their distance from far-apart ones, by SciPy's Dijkstra."""
    matrix, source, nearest, orders = as_matrix(graph), 0, np.inf, []
    for _ in range(count):
        outwards = np.argsort(distances := dijkstra(matrix, indices=source))
        orders += [outwards[::-1], outwards]
        source = int((nearest := np.minimum(nearest, distances)).argmax())
    return np.array(orders, np.uint32)


def swaps() -> list[Swap]:
    """Return the comparisons. geojax is imported late, since its copies import this file."""
    from geojax.geometry.geodesics.distances import graph_distances
    from geojax.geometry.geodesics.farthest_points import farthest_points, sweep_orders
    from geojax.geometry.spectral.cholesky import CholeskyFactor
    from geojax.geometry.spectral.lanczos import lowest_pairs

    searches = {farthest_points: scipy_cells, sweep_orders: scipy_orders}
    return [
        Swap("Block Lanczos", {lowest_pairs: arpack_eigenpairs}, ("shapedna",)),
        Swap("Triangular solves", {CholeskyFactor: SuperLUFactor}, ("shapedna",)),
        Swap("Relaxation", {graph_distances: scipy_distances}, ("gm",)),
        Swap("Farthest points", searches, ("gm", "shapedna")),
    ]


def copy_package(folder: Path, replacements: dict[Any, Any]) -> Path:
    """Copy geojax into a `folder`, with the `replacements` made, and return that folder."""
    import geojax

    package = Path(geojax.__file__).parent
    shutil.copytree(package, folder / "geojax")
    for own, replacement in replacements.items():
        module = Path(inspect.getfile(own)).relative_to(package.parent)
        with (folder / module).open("a") as file:
            names = f"{replacement.__name__} as {own.__name__}"
            file.write(f"from {Path(__file__).stem} import {names}\n")
    return folder


def describe(code: Path, files: list[Path], method: str) -> tuple[float, np.ndarray]:
    """Run `geojax describe` with the package in `code`. Return its CPU seconds and descriptors."""
    with tempfile.TemporaryDirectory() as scratch:
        search_path = os.pathsep.join(map(str, [code, Path(__file__).resolve().parent]))
        settings = {"PYTHONPATH": search_path, "GEOJAX_CACHE": scratch, "OMP_NUM_THREADS": "1"}
        options = ["--method", method, "--jobs", "1", "--out", "out.npz"]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [sys.executable, "-m", "geojax", "describe", *files, *options],
            cwd=scratch,
            env=os.environ | settings,
            check=True,
            capture_output=True,
        )
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        with np.load(Path(scratch, "out.npz")) as written:
            return seconds, written["descriptors"]


def main() -> None:
    """Print a row for each solver and method."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shapes", type=int, default=24)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    files = sorted(options.folder.resolve().rglob("*.off"))
    files = files[:: max(len(files) // options.shapes, 1)][: options.shapes]

    print("| Solver | Method | CPU seconds | With SciPy's | Times as fast | Agreement |")
    print("|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        unchanged = copy_package(Path(scratch, "unchanged"), {})
        for swap in swaps():
            versions = unchanged, copy_package(Path(scratch, swap.title), swap.replacements)
            for method in swap.methods:
                for code in versions:
                    describe(code, files[:1], method)  # compiles the kernels
                # The two take turns, so that a change in the machine's load affects both.
                runs = [
                    [describe(code, files, method) for code in versions]
                    for _ in range(options.repeats)
                ]
                own, peer = np.min([[seconds for seconds, _ in both] for both in runs], axis=0)
                (_, own_rows), (_, peer_rows) = runs[0]
                error = np.abs(own_rows - peer_rows).max() / np.abs(own_rows).max()
                figures = f"{own:.2f} | {peer:.2f} | {peer / own:.2f} | {error:.0e}"
                print(f"| {swap.title} | `{method}` | {figures} |", flush=True)


if __name__ == "__main__":
    main()
