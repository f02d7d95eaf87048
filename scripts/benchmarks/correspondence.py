"""Measure `match` on real bodies, and print a Markdown table.

    python scripts/benchmarks/correspondence.py faust FOLDER [--tuning] [--pairs N]
    python scripts/benchmarks/correspondence.py scape FOLDER [--tuning] [--pairs N]
    python scripts/benchmarks/correspondence.py peer FAUST_FOLDER [--pairs N]
    python scripts/benchmarks/correspondence.py large SCAPE_FOLDER
    python scripts/benchmarks/correspondence.py cuts FAUST_FOLDER
    python scripts/benchmarks/correspondence.py classes FOLDER --labels FILE

`faust` scores all pairs of the last 20 remeshed bodies, and `scape` those of the poses from 052 on.
With `--tuning` they score the earlier ones, on which the defaults were chosen. Every shape is
turned at random and renumbered. SCAPE's poses share one triangulation, so each is simplified first.

`peer` times pyfmaps on the same pairs, on one thread. `large` runs the command on two bodies that
are subdivided to 800,000 vertices. `cuts` and `classes` count the verdicts on parts of bodies, and
on pairs of a labelled collection.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
import trimesh
from reporting import table
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

import geojax
from geojax._base.processes.workers import map_in_workers
from geojax.correspondence.pairs.results import Verdict
from geojax.mesh.loading import read_shape
from geojax.mesh.repair.simplification import simplify
from geojax.mesh.topology import drop_unused

FAILED = 10  # a pair with a larger mean error has gone wrong outright
DAMAGED_POSES = (51, 71, 73)  # the files of SCAPE that are left out
CUT_SHARES = (0, 0.03, 0.1, 0.25, 0.5)  # the shares of a body that `cuts` takes away


class Body(NamedTuple):
    """A mesh, with its vertex for each point of the data set's template."""

    vertices: np.ndarray
    faces: np.ndarray
    points: np.ndarray

    def scrambled(self, seed: int) -> "Body":
        """Return the body turned at random, with its vertices in a random order."""
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(self.vertices))
        numbers, turned = np.argsort(order), Rotation.random(rng=rng).apply(self.vertices[order])
        return Body(turned, numbers[self.faces], numbers[self.points])


def faust(folder: Path, tuning: bool) -> list[Body]:
    """Return the first 80 bodies of the remeshed FAUST for `tuning`, or else the last 20."""
    bodies = []
    for number in range(80) if tuning else range(80, 100):
        raw = read_shape(folder / f"tr_reg_{number:03}.off")
        points = np.loadtxt(folder / "corres" / f"tr_reg_{number:03}.vts", int) - 1
        bodies.append(Body(raw.vertices, raw.faces, points).scrambled(number))
    return bodies


def scape(folder: Path, tuning: bool) -> list[Body]:
    """Return the poses of SCAPE before 052 for `tuning`, or else the rest, each meshed anew."""
    bodies = []
    for path in sorted(folder.glob("mesh???.off")):
        if (number := int(path.stem[4:])) not in DAMAGED_POSES and (number < 52) == tuning:
            raw = read_shape(path)
            vertices, faces = simplify(raw.vertices, raw.faces, 10_000)
            points = KDTree(vertices).query(raw.vertices)[1]
            bodies.append(Body(vertices, faces, points).scrambled(number))
    return bodies


def some_pairs(bodies: list[Body], count: int | None) -> list[tuple[Body, Body]]:
    """Return all pairs of the `bodies`, or a random `count` of them."""
    pairs = list(combinations(bodies, 2))
    return [pairs[row] for row in np.random.default_rng(0).permutation(len(pairs))[:count]]


def scored(pair: tuple[Body, Body]) -> tuple[np.ndarray, np.ndarray, str]:
    """Match a `pair`, and return the error and the confidence at each point, and the verdict."""
    a, b = pair
    result = geojax.match(a[:2], b[:2], truth=np.column_stack([a.points, b.points]))
    return result.error.errors, result.confidence[a.points], result.verdict


def accuracy(pairs: list[tuple[Body, Body]]) -> str:
    """Return the table of the errors of all the `pairs`, with those of sure and unsure points."""
    errors, confidence, verdicts = zip(
        *dict(map_in_workers(scored, enumerate(pairs), None)).values(), strict=True
    )
    means, errors, is_sure = np.mean(errors, axis=1), np.hstack(errors), np.hstack(confidence) > 0.5
    cells = {
        "Pairs": str(len(pairs)),
        "Mean error": f"{means.mean():.2f}",
        "Worst pair": f"{means.max():.2f}",
        "Points within 5, %": f"{100 * np.mean(errors <= 5):.1f}",
        "Said to correspond": str(verdicts.count("corresponding")),
        "Confident points, %": f"{100 * is_sure.mean():.1f}",
        "Their error": f"{errors[is_sure].mean():.2f}",
        "That of the others": f"{errors[~is_sure].mean():.2f}",
    }
    return table(list(cells), [list(cells.values())])


def by_pyfmaps(a: Body, b: Body) -> np.ndarray:
    """Map `a` to `b` by wave kernel signatures, an orientation term, and ZoomOut from 20 to 100."""
    from pyFM.functional import FunctionalMapping
    from pyFM.mesh import TriMesh

    meshes = (TriMesh(*body[:2], area_normalize=True, center=True) for body in (b, a))
    model = FunctionalMapping(*meshes)
    model.preprocess(descr_type="WKS", subsample_step=5, k_process=100, k_descr=100)
    model.fit(K=(20, 20), w_orient=1)  # other weights were slower, and no more accurate
    return model.get_p2p(model.zoomout_refine(nit=10, step=8))


def peer(pairs: list[tuple[Body, Body]]) -> str:
    """Return the table of the times and errors of geojax and of pyfmaps, from arrays to the map."""
    methods = {"geojax": lambda a, b: geojax.match(a[:2], b[:2]).point_map, "pyfmaps": by_pyfmaps}
    runs = {name: [] for name in methods}
    with threadpool_limits(1):
        for a, b in [pairs[0], *pairs]:  # the first run loads compiled code, and is not counted
            for name, method in methods.items():
                start, mapped = time.perf_counter(), method(a, b)
                seconds = time.perf_counter() - start
                error = geojax.geodesic_error(b[:2], mapped[a.points], b.points).mean
                runs[name].append((seconds, error))
    rows = []
    for name, own in runs.items():
        seconds, errors = np.transpose(own[1:])
        figures = (f"{x:.2f}" for x in (seconds.mean(), errors.mean(), np.median(errors)))
        rows.append([name, *figures, f"{np.sum(errors > FAILED)} of {len(errors)}"])
    return table(["", "Seconds a pair", "Mean error", "Median", f"Pairs over {FAILED}"], rows)


def large(folder: Path) -> str:
    """Return the table of the command's time, memory and error on two subdivided poses of SCAPE."""
    with tempfile.TemporaryDirectory() as scratch:
        paths, bodies = [Path(scratch, name) for name in ("a.ply", "b.ply", "map.txt")], []
        for number, path in zip((52, 53), paths, strict=False):
            raw = read_shape(folder / f"mesh{number:03}.off")
            fine = trimesh.Trimesh(raw.vertices, raw.faces, process=False).subdivide(iterations=3)
            body = Body(fine.vertices, fine.faces, np.arange(len(raw.vertices))).scrambled(number)
            trimesh.Trimesh(*body[:2], process=False).export(path)
            bodies.append(body)
        start = time.perf_counter()
        command = [sys.executable, "-m", "geojax", "match", *paths[:2], "--out", paths[2]]
        subprocess.run(command, check=True, capture_output=True)
        seconds, (a, b) = time.perf_counter() - start, bodies
        mapped = np.loadtxt(paths[2], int)[a.points]
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    error = geojax.geodesic_error(b[:2], mapped, b.points).mean
    row = [f"{len(a.vertices):,}", f"{seconds:.1f}", f"{peak:.2f}", f"{error:.2f}"]
    return table(["Vertices", "Seconds", "Peak GB", "Mean error"], [row])


def verdict_of(pair: tuple) -> str:
    """Return the verdict on a `pair` of shapes."""
    return geojax.match(*pair).verdict


def verdict_table(heading: str, cases: dict[str, list[tuple]]) -> str:
    """Return a table that counts the verdicts on the pairs of each of the `cases`."""
    rows = []
    for name, pairs in cases.items():
        counts = Counter(dict(map_in_workers(verdict_of, enumerate(pairs), None)).values())
        rows.append([name, *(str(counts[verdict]) for verdict in get_args(Verdict))])
    return table([heading, *get_args(Verdict)], rows)


def cut(body: Body, share: float, rng: np.random.Generator) -> tuple:
    """Return a `body` without the `share` of its faces that is nearest to the tip of a limb."""
    mesh = geojax.load(body[:2])
    anywhere = geojax.geodesic_distances(mesh, rng.integers(len(mesh.vertices), size=1))
    distances = geojax.geodesic_distances(mesh, anywhere.argmax(axis=1))[0][mesh.faces].mean(axis=1)
    return drop_unused(mesh.vertices, mesh.faces[distances >= np.quantile(distances, share)])


def cuts(pairs: list[tuple[Body, Body]]) -> str:
    """Return the table of the verdicts on the `pairs`, with a share of each first body cut off."""
    rng = np.random.default_rng(0)
    cases = {f"{100 * s:.0f}%": [(cut(a, s, rng), b[:2]) for a, b in pairs] for s in CUT_SHARES}
    return verdict_table("Cut off", cases)


def classes(folder: Path, labels: Path | None, count: int) -> str:
    """Return the table of the verdicts on `count` pairs within classes, and as many across them."""
    pairs = some_pairs(list(geojax.open_collection(folder, labels).members), None)
    cases = {
        name: [(a.shape, b.shape) for a, b in pairs if (a.label == b.label) == is_same][:count]
        for name, is_same in (("Of one class", True), ("Of two classes", False))
    }
    return verdict_table("Pairs", cases)


def main() -> None:
    """Print the table that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["faust", "scape", "peer", "large", "cuts", "classes"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the bodies meant for tuning")
    parser.add_argument("--pairs", type=int, help="the number of random pairs")
    given = parser.parse_args()
    if given.table == "large":
        print(large(given.folder))
    elif given.table == "classes":
        print(classes(given.folder, given.labels, given.pairs or 60))
    else:
        bodies = (scape if given.table == "scape" else faust)(given.folder, given.tuning)
        count = given.pairs or {"peer": 30, "cuts": 20}.get(given.table)
        print({"peer": peer, "cuts": cuts}.get(given.table, accuracy)(some_pairs(bodies, count)))


if __name__ == "__main__":
    main()
