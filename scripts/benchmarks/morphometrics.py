"""Measure `landmarks` and the dense morphometrics of `analyse`, and print a Markdown table.

    python scripts/benchmarks/morphometrics.py landmarks SKULLS
    python scripts/benchmarks/morphometrics.py peer SKULLS
    python scripts/benchmarks/morphometrics.py morphospace SKULLS
    python scripts/benchmarks/morphometrics.py maps [--studies N]

SKULLS is SlicerMorph's Mouse_Models, or a part of it, with the folders Models and LMs. Every skull
is first turned, moved and scaled at random, and errors are given at its true size. `landmarks` uses
three sets of templates that are drawn at random, and `peer` times pycpd on one thread. `maps`
plants a tubercle on generated bones, and also tests columns that mean nothing.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from reporting import table
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

import geojax
from geojax.data.generated.bones import bone
from geojax.geometry.registration.procrustes import generalised_procrustes
from geojax.mesh.loading import read_shape
from geojax.mesh.records import surface_samples

TEMPLATE_SETS = 3  # the number of disjoint sets of three templates
PEER_POINTS = 5000  # the number of points of each skull that pycpd registers
PEER_SKULLS = 2  # the number of skulls that are timed
BONES = 24  # the number of bones in a generated study
NULL_COLUMNS = 100  # the number of meaningless columns that are tested in each study
NEAR = 0.5  # the tubercle ends within this share of the radius of gyration from its tip


class Skull(NamedTuple):
    """A skull's `shape` and its authors' `landmarks`, both `scale` times their true size."""

    shape: tuple[np.ndarray, np.ndarray]
    landmarks: geojax.Landmarks
    scale: float

    def errors(self, points: np.ndarray) -> np.ndarray:
        """Return the distance of each of the `points` from its true landmark, in millimetres."""
        return np.linalg.norm(points - self.landmarks.points, axis=1) / self.scale


def read_skulls(folder: Path, scramble: bool = True) -> list[Skull]:
    """Return the skulls in a `folder` in a random order, and moved at random if `scramble`."""
    rng, skulls = np.random.default_rng(0), []
    for path in sorted((folder / "Models").glob("*.ply")):
        raw, given = (
            read_shape(path),
            geojax.read_landmarks(folder / "LMs" / f"{path.stem}.mrk.json"),
        )
        turn, shift, scale = Rotation.random(rng=rng), rng.normal(0, 30, 3), rng.uniform(0.5, 2)
        turn, shift, scale = (turn, shift, scale) if scramble else (Rotation.identity(), 0, 1)
        vertices, points = (
            scale * own @ turn.as_matrix() + shift for own in (raw.vertices, given.points)
        )
        skulls.append(Skull((vertices, raw.faces), geojax.Landmarks(points, given.labels), scale))
    return [skulls[row] for row in rng.permutation(len(skulls))]


def landmark_table(skulls: list[Skull]) -> str:
    """Return the table of the errors from one template and from three, on all other skulls."""
    rows = []
    for count in (1, 3):
        errors, flags, problems = [], [], 0
        for start in range(0, 3 * TEMPLATE_SETS, 3):
            chosen, others = skulls[start : start + count], skulls[:start] + skulls[start + count :]
            placed = geojax.landmarks([s.shape for s in others], [s[:2] for s in chosen]).specimens
            errors.append(
                [s.errors(p.landmarks.points) for s, p in zip(others, placed, strict=True)]
            )
            flags.append([np.array(p.doubts) != "" for p in placed])
            problems += sum(bool(p.problem) or p.side == "mirrored" for p in placed)
        errors, flags = np.array(errors), np.array(flags)
        by_set = ", ".join(f"{mean:.3f}" for mean in errors.mean(axis=(1, 2)))
        means = errors.mean(), errors.mean(axis=2).max(), errors[flags].mean()
        mean, worst, flagged = (f"{value:.3f}" for value in means)
        rows.append(
            [str(count), mean, by_set, worst, str(problems), f"{100 * flags.mean():.1f}", flagged]
        )
    header = ["Templates", "Mean error, mm", "For each set of templates", "Worst skull"]
    return table(
        [*header, "Skulls flagged or mirrored", "Landmarks flagged, %", "Their error"], rows
    )


def by_pycpd(template: Skull, skull: Skull) -> np.ndarray:
    """Place the landmarks by coherent point drift, with pycpd's default settings."""
    from pycpd import DeformableRegistration

    shapes = template.shape, skull.shape
    source, target = (surface_samples(np.nan_to_num(v), f, PEER_POINTS)[0] for v, f in shapes)
    landmarks = template.landmarks.points - source.mean(axis=0)
    source -= source.mean(axis=0)
    factor = np.sqrt(target.var(axis=0).sum() / source.var(axis=0).sum())
    source, landmarks = (factor * own + target.mean(axis=0) for own in (source, landmarks))
    fit = DeformableRegistration(X=target, Y=source)
    fit.register()
    kernel = np.exp(-cdist(landmarks, source, "sqeuclidean") / (2 * fit.beta**2))
    return landmarks + kernel @ fit.W


def peer_table(skulls: list[Skull]) -> str:
    """Return the table of times and errors, on `skulls` in their own, nearly equal, poses."""
    template, *others = skulls[: 1 + PEER_SKULLS]

    def by_geojax(template: Skull, skull: Skull) -> np.ndarray:
        with tempfile.TemporaryDirectory() as os.environ["GEOJAX_CACHE"]:
            return geojax.landmarks([skull.shape], [template[:2]]).specimens[0].landmarks.points

    rows = []
    with threadpool_limits(1):
        for name, method in {"geojax": by_geojax, "pycpd": by_pycpd}.items():
            start = time.perf_counter()
            error = np.mean([skull.errors(method(template, skull)) for skull in others])
            rows.append(
                [name, f"{(time.perf_counter() - start) / len(others):.1f}", f"{error:.3f}"]
            )
    return table(["", "Seconds a skull", "Mean error, mm"], rows)


def morphospace_table(skulls: list[Skull]) -> str:
    """Return the table of how well each morphospace agrees with that of the authors' landmarks."""
    true = generalised_procrustes(np.array([s.landmarks.points for s in skulls])).coordinates
    true = (true - true.mean(axis=0)).reshape(len(skulls), -1)
    first_axis, rows = np.linalg.svd(true, full_matrices=False).U[:, 0], []
    for method in (None, "morpho"):
        result = geojax.analyse([skull.shape for skull in skulls], method)
        pairs = (pdist(true), pdist(result.coordinates)), (first_axis, result.coordinates[:, 0])
        rows.append([f"`{result.method}`", *(f"{abs(np.corrcoef(*p)[0, 1]):.3f}" for p in pairs)])
    return table(["Features", "Distances on ten axes", "First axis"], rows)


def map_table(studies: int) -> str:
    """Return the table of where the maps mark, in `studies` of generated bones."""
    found, strays, false_alarms = 0, 0, []
    for seed in range(studies):
        rng, has_tubercle = np.random.default_rng(seed), np.arange(BONES) % 2 == 1
        bones = [bone(rng, own, is_left=rng.random() < 0.3) for own in has_tubercle]
        columns = {"tubercle": np.where(has_tubercle, "yes", "no")}
        columns |= {f"null {n}": rng.permutation(columns["tubercle"]) for n in range(NULL_COLUMNS)}
        result = geojax.analyse([own[:2] for own in bones], labels=columns, seed=seed)
        shapes, (planted, *meaningless) = result.superimposed(), result.maps[: len(columns)]
        sites = shapes.poses(np.array([own.site for own in bones])[:, None])[:, 0]
        site = (sites / shapes.centroid_sizes[:, None]).mean(axis=0) * shapes.size
        distances = np.linalg.norm(shapes.mean() - site, axis=1)
        radius = shapes.size / np.sqrt(len(distances))
        found += bool(planted.marked[distances.argmin()])
        strays += bool(planted.marked[distances > NEAR * radius].any())
        false_alarms += [own.marked.any() for own in meaningless]
    header = [
        "Tubercle marked",
        "Another place marked too",
        "Meaningless columns",
        "With a mark, %",
    ]
    counts = (f"{count} of {studies}" for count in (found, strays))
    return table(
        header, [[*counts, f"{len(false_alarms):,}", f"{100 * np.mean(false_alarms):.1f}"]]
    )


def main() -> None:
    """Print the table that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["landmarks", "peer", "morphospace", "maps"])
    parser.add_argument("skulls", nargs="?", type=Path)
    parser.add_argument("--studies", type=int, default=10)
    given = parser.parse_args()
    if given.table == "maps":
        print(map_table(given.studies))
    else:
        tables = {"landmarks": landmark_table, "peer": peer_table, "morphospace": morphospace_table}
        print(tables[given.table](read_skulls(given.skulls, scramble=given.table != "peer")))


if __name__ == "__main__":
    main()
