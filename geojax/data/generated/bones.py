"""Synthetic bones with known landmarks and known differences, to try morphometrics on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from geojax._base.files import PathLike, check_new_folder, replacing, write_csv
from geojax.data.landmarks.files import write_landmarks
from geojax.data.landmarks.records import Landmarks
from geojax.geometry.differential import normalised
from geojax.mesh.records import Faces, Points

# The processes that every bone has, as directions and heights. Their tips are the landmarks. No
# plane of symmetry passes through them, so a left bone differs from a right one.
PROCESSES = {
    "head": ((1, 0.1, 0.2), 0.45),
    "neck": ((0.5, -0.8, 0.3), 0.35),
    "heel": ((-1, 0.2, -0.3), 0.4),
    "spine": ((-0.3, 0.3, 1), 0.55),
    "facet": ((0.3, 1, -0.3), 0.3),
    "keel": ((-0.2, -0.5, -1), 0.35),
}
# The direction of the tubercle that only one population has.
TUBERCLE = (-0.6, -0.7, 0.4)

_TUBERCLE_HEIGHT = 0.14  # its height, as a share of the radius
_HEAD_GROWTH = 0.015  # how much the head grows in a year
_MAX_AGE = 20  # the age of the oldest possible bone
_VARIATION = 0.012  # the amplitude of the smooth differences between individuals
_AXES = (1.5, 0.9, 0.7)  # the semi-axes of the body of a bone


class Bone(NamedTuple):
    """A generated bone.

    Attributes:
        vertices: Its vertices.
        faces: Its triangles.
        landmarks: The tips of its `PROCESSES`.
        site: Where its tubercle is, or would be.
    """

    vertices: Points
    faces: Faces
    landmarks: Points
    site: np.ndarray


def bone(
    rng: np.random.Generator, has_tubercle: bool, age: float = 10, is_left: bool = False
) -> Bone:
    """Generate a bone at a random orientation, position and size, with a meshing of its own."""
    sphere = trimesh.creation.icosphere(4)
    marked = normalised(np.array([*(way for way, _ in PROCESSES.values()), TUBERCLE]))
    directions = np.vstack([Rotation.random(rng=rng).apply(np.array(sphere.vertices)), marked])
    heights = np.array(
        [*(height for _, height in PROCESSES.values()), _TUBERCLE_HEIGHT * has_tubercle]
    )
    heights[0] += _HEAD_GROWTH * (age - _MAX_AGE / 2)
    waves = np.sin(directions @ rng.normal(0, 2, (3, 4)) + rng.uniform(0, 7, 4))
    radii = 1 + np.exp(30 * (directions @ marked.T - 1)) @ heights + _VARIATION * waves.sum(axis=1)
    points = directions * radii[:, None] * _AXES * [1, -1 if is_left else 1, 1]
    points = Rotation.random(rng=rng).apply(points) * rng.uniform(9, 12) + rng.normal(0, 20, 3)
    faces = np.array(sphere.faces)[:, :: -1 if is_left else 1]
    return Bone(points[: -len(marked)], faces, points[-len(marked) : -1], points[-1])


def write_bones(folder: PathLike, count: int = 24, seed: int = 0) -> Path:
    """Write a synthetic study, to try `landmarks` and dense morphometrics on known answers.

    The island population has a tubercle that the mainland one lacks, and the head of the bone grows
    with age. Sex has nothing to do with shape. Every third bone is a left one.

    Args:
        folder: A new or empty folder. It gets PLY files in `scans`, the table `specimens.csv`, and
            in `template` one more bone with its landmarks.
        count: The number of scans.
        seed: Decides the bones.

    Returns:
        The folder.

    Example:
        >>> import geojax
        >>> folder = geojax.write_bones("study", count=2)
        >>> sorted(path.name for path in (folder / "template").iterdir())
        ['reference.mrk.json', 'reference.ply']
    """
    check_new_folder(Path(folder))
    rng, rows = np.random.default_rng(seed), []
    with replacing(Path(folder)) as scratch:
        for name in ("template", "scans"):
            (scratch / name).mkdir(parents=True)
        reference = bone(rng, has_tubercle=False)
        trimesh.Trimesh(*reference[:2]).export(scratch / "template" / "reference.ply")
        landmarks = Landmarks(reference.landmarks, tuple(PROCESSES), "LPS")
        write_landmarks(landmarks, scratch / "template" / "reference.mrk.json")
        for number in range(count):
            name, population = f"bone-{number + 1:02}.ply", ("mainland", "island")[number % 2]
            age = round(rng.uniform(1, _MAX_AGE), 1)
            made = bone(rng, population == "island", age, is_left=number % 3 == 2)
            trimesh.Trimesh(*made[:2]).export(scratch / "scans" / name)
            rows.append((name, population, age, "FM"[number // 2 % 2]))
        write_csv(scratch / "specimens.csv", ("file", "population", "age", "sex"), rows)
    return Path(folder)
