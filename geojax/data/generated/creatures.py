"""A synthetic demo collection of articulated creatures: round bodies with limbs bent at random."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from geojax._base.errors import StorageError
from geojax._base.files import PathLike, replacing
from geojax.data.segments.writing import lists_text
from geojax.mesh.file_faces import FaceLabels
from geojax.mesh.records import Faces, Points
from geojax.mesh.topology import drop_unused, half_edges

# The length of one segment of a limb, in radii of the body.
_SEGMENT_LENGTH = 0.2
# The largest rotation about each axis from one segment to the next, in radians.
_MAX_BEND = 0.12
# The standard deviation of a limb's length, relative to that length.
_LENGTH_SPREAD = 0.05


class Limb(NamedTuple):
    """The direction in which a limb leaves the body, and its length."""

    azimuth: float  # in degrees
    elevation: float  # in degrees
    length: float  # in radii of the body


def _limb_ring(count: int, elevation: float, length: float) -> list[Limb]:
    """Return `count` equal limbs, evenly spaced around the body at one `elevation`."""
    return [Limb(360 * index / count, elevation, length) for index in range(count)]


# The parts of a creature. A limb is divided halfway along its length.
PARTS = ("body", "inner limb", "outer limb")

# The limbs of each species.
SPECIES = {
    "tadpole": [Limb(0, 0, 7)],
    "bird": [Limb(90, 0, 5), Limb(270, 0, 5), Limb(0, 0, 1.5)],
    "human": [*_limb_ring(2, 20, 3), *_limb_ring(2, -60, 4.5), Limb(0, 90, 1)],
    "giraffe": [*_limb_ring(4, -35, 3), Limb(0, 60, 6)],
    "starfish": _limb_ring(5, 0, 2.5),
    "octopus": _limb_ring(8, 0, 4.5),
}


def creature(species: str, rng: np.random.Generator) -> tuple[Points, Faces]:
    """Generate the mesh of one of the `SPECIES`, in a random pose, orientation and size."""
    return segmented_creature(species, rng)[:2]


def segmented_creature(species: str, rng: np.random.Generator) -> tuple[Points, Faces, FaceLabels]:
    """Generate a `creature`, with each face's index into `PARTS`."""
    body = trimesh.creation.icosphere(subdivisions=2)
    vertices, faces = np.array(body.vertices), np.array(body.faces)
    vertex_parts = [0] * len(vertices)
    for limb in SPECIES[species]:
        rotation = Rotation.from_euler("yz", [-limb.elevation, limb.azimuth], degrees=True)
        base_vertex = int(np.argmax(body.vertices @ rotation.apply([1, 0, 0])))
        length = limb.length * rng.normal(1, _LENGTH_SPREAD)
        vertices, faces = _extrude_limb(vertices, faces, base_vertex, length, rng)
        added = len(vertices) - len(vertex_parts)  # in rings, from the body outwards
        vertex_parts += [1] * (added // 2) + [2] * (added - added // 2)
    parts = np.array(vertex_parts)[faces].max(axis=1)
    vertices, faces = drop_unused(vertices, faces)
    return Rotation.random(rng=rng).apply(vertices) * rng.uniform(0.5, 2), faces, parts


def write_creatures(folder: PathLike, poses: int = 12, seed: int = 0, parts: bool = False) -> Path:
    """Write a small labelled collection of synthetic shapes, to try geojax without a download.

    Each of six species gets a class folder of OFF files: closed meshes in random poses,
    orientations and sizes.

    Args:
        folder: Where to write. It is created if needed.
        poses: The number of shapes of each species.
        seed: The seed of the poses.
        parts: Whether to write `NAME_labels.txt` beside each shape, for segmentation. It puts each
            face in the `body`, an `inner limb` or an `outer limb`.

    Returns:
        The folder.

    Raises:
        StorageError: One of the files exists with other content. None is replaced.

    Example:
        >>> import geojax
        >>> folder = geojax.write_creatures("creatures", poses=1)
        >>> sorted(path.name for path in folder.iterdir())
        ['bird', 'giraffe', 'human', 'octopus', 'starfish', 'tadpole']
    """
    rng = np.random.default_rng(seed)
    for species in SPECIES:
        (Path(folder) / species).mkdir(parents=True, exist_ok=True)
        for pose in range(poses):
            vertices, faces, labels = segmented_creature(species, rng)
            stem = Path(folder) / species / f"{species}-{pose:02}"
            mesh = trimesh.Trimesh(vertices, faces, process=False)
            _write_new(Path(f"{stem}.off"), str(mesh.export(file_type="off")))
            if parts:
                _write_new(Path(f"{stem}_labels.txt"), lists_text(labels, PARTS))
    return Path(folder)


def _write_new(path: Path, text: str) -> None:
    """Write the `text` at `path`, or raise `StorageError` if a file there has another."""
    if not path.exists():
        with replacing(path) as scratch:
            scratch.write_bytes(text.encode())
    elif path.read_bytes() != text.encode():
        raise StorageError(f"{path}: holds another shape; choose another folder")


def _extrude_limb(
    vertices: Points, faces: Faces, base_vertex: int, length: float, rng: np.random.Generator
) -> tuple[Points, Faces]:
    """Return the mesh with the faces around `base_vertex` replaced by a closed, curving tube."""
    around = (faces == base_vertex).any(axis=1)
    boundary = half_edges(faces[around])
    boundary = boundary[(boundary != base_vertex).all(axis=1)]
    following = (boundary[:, 1, None] == boundary[:, 0]).argmax(axis=1)
    ring = boundary[:, 0]
    centre, heading = vertices[ring].mean(axis=0), vertices[base_vertex]
    spokes = vertices[ring] - centre
    segments = max(2, round(length / _SEGMENT_LENGTH))
    parts, bend = [faces[~around]], _random_bend(rng)
    for segment in range(segments):
        bend = _random_bend(rng) if segment == segments // 2 else bend  # a joint halfway
        rotation = Rotation.from_rotvec(np.cross(heading, bend))
        heading, spokes = rotation.apply(heading), rotation.apply(spokes)
        centre = centre + heading * length / segments
        outer = len(vertices) + np.arange(len(ring))
        vertices = np.concatenate([vertices, centre + spokes])
        parts.append(np.column_stack([ring, ring[following], outer[following]]))
        parts.append(np.column_stack([ring, outer[following], outer]))
        ring = outer
    parts.append(np.column_stack([ring, ring[following], np.full(len(ring), len(vertices))]))
    return np.concatenate([vertices, [centre + _SEGMENT_LENGTH * heading]]), np.concatenate(parts)


def _random_bend(rng: np.random.Generator) -> Float[np.ndarray, "3"]:
    """Draw the vector that sets the direction and the amount of bending in each segment."""
    return rng.uniform(-_MAX_BEND, _MAX_BEND, 3)
