"""Articulated creatures: a round body with limbs that bend at random."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from geojax.files import PathLike
from geojax.mesh.records import Faces, Points
from geojax.mesh.topology import drop_unused, sides

_SEGMENT = 0.2
_BEND = 0.12  # radians a segment
_LENGTH_SPREAD = 0.05


class Limb(NamedTuple):
    azimuth: float  # degrees
    elevation: float
    length: float  # in radii of the body


def _around(count: int, elevation: float, length: float) -> list[Limb]:
    return [Limb(360 * index / count, elevation, length) for index in range(count)]


SPECIES = {
    "tadpole": [Limb(0, 0, 7)],
    "bird": [Limb(90, 0, 5), Limb(270, 0, 5), Limb(0, 0, 1.5)],
    "human": [*_around(2, 20, 3), *_around(2, -60, 4.5), Limb(0, 90, 1)],
    "giraffe": [*_around(4, -35, 3), Limb(0, 60, 6)],
    "starfish": _around(5, 0, 2.5),
    "octopus": _around(8, 0, 4.5),
}


def creature(species: str, rng: np.random.Generator) -> tuple[Points, Faces]:
    """A closed mesh in a random pose, orientation and size."""
    body = trimesh.creation.icosphere(subdivisions=2)
    vertices, faces = np.array(body.vertices), np.array(body.faces)
    for limb in SPECIES[species]:
        turn = Rotation.from_euler("yz", [-limb.elevation, limb.azimuth], degrees=True)
        root = int(np.argmax(body.vertices @ turn.apply([1, 0, 0])))
        length = limb.length * rng.normal(1, _LENGTH_SPREAD)
        vertices, faces = _grow(vertices, faces, root, length, rng)
    vertices, faces = drop_unused(vertices, faces)
    return Rotation.random(rng=rng).apply(vertices) * rng.uniform(0.5, 2), faces


def write_creatures(folder: PathLike, poses: int = 12, seed: int = 0) -> Path:
    """Write a collection with a class folder for each species. No file is replaced."""
    rng = np.random.default_rng(seed)
    for species in SPECIES:
        (Path(folder) / species).mkdir(parents=True, exist_ok=True)
        for pose in range(poses):
            mesh = trimesh.Trimesh(*creature(species, rng), process=False)
            with (Path(folder) / species / f"{species}-{pose:02}.off").open("x") as file:
                file.write(str(mesh.export(file_type="off")))
    return Path(folder)


def _grow(
    vertices: Points, faces: Faces, root: int, length: float, rng: np.random.Generator
) -> tuple[Points, Faces]:
    """Pull the faces around a vertex out into a tube that curves as it goes."""
    around = (faces == root).any(axis=1)
    rim = sides(faces[around])
    rim = rim[(rim != root).all(axis=1)]
    following = (rim[:, 1, None] == rim[:, 0]).argmax(axis=1)
    ring = rim[:, 0]
    centre, heading = vertices[ring].mean(axis=0), vertices[root]
    spokes = vertices[ring] - centre
    segments = max(2, round(length / _SEGMENT))
    parts, curl = [faces[~around]], _curl(rng)
    for segment in range(segments):
        curl = _curl(rng) if segment == segments // 2 else curl  # a joint halfway
        turn = Rotation.from_rotvec(np.cross(heading, curl))
        heading, spokes = turn.apply(heading), turn.apply(spokes)
        centre = centre + heading * length / segments
        outer = len(vertices) + np.arange(len(ring))
        vertices = np.concatenate([vertices, centre + spokes])
        parts.append(np.column_stack([ring, ring[following], outer[following]]))
        parts.append(np.column_stack([ring, outer[following], outer]))
        ring = outer
    parts.append(np.column_stack([ring, ring[following], np.full(len(ring), len(vertices))]))
    return np.concatenate([vertices, [centre + _SEGMENT * heading]]), np.concatenate(parts)


def _curl(rng: np.random.Generator) -> Float[np.ndarray, "3"]:
    return rng.uniform(-_BEND, _BEND, 3)
