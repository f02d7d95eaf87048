"""Synthetic specimens with known answers: three species, an effect of age, and three outliers."""

from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from geojax._base.files import PathLike, check_new_folder, replacing, write_csv
from geojax.mesh.records import Faces, Points

# The horns of each species, as directions and heights. The snout points along x.
SPECIES: dict[str, list[tuple[tuple[float, ...], float]]] = {
    "unicornis": [((0, 0, 1), 0.7)],
    "bicornis": [((-0.2, 0.6, 0.8), 0.6), ((-0.2, -0.6, 0.8), 0.6)],
    "inermis": [],
}
# The deformations that make outliers of the last three specimens.
DEFECTS = ("growth", "dent", "crushed")

# The age of the oldest possible specimen.
_MAX_AGE = 20
# The amplitude of the smooth differences between individuals, as a share of the radius.
_VARIATION = 0.02
# The standard deviation of the noise on each coordinate, as a share of the radius.
_SCAN_NOISE = 0.002


def specimen(
    species: str, age: float, rng: np.random.Generator, defect: str = ""
) -> tuple[Points, Faces]:
    """Generate a skull-like mesh whose snout grows with `age`, at a random orientation and size."""
    sphere = trimesh.creation.icosphere(4)
    directions = np.array(sphere.vertices)

    def bump(towards: tuple[float, ...], concentration: float) -> np.ndarray:
        return np.exp(concentration * (directions @ towards / np.linalg.norm(towards) - 1))

    radii = 1 + sum(height * bump(towards, 25) for towards, height in SPECIES[species])
    radii += (0.2 + 0.8 * age / _MAX_AGE) * bump((1, 0, -0.2), 8)
    waves = np.sin(directions @ rng.normal(0, 2, (3, 3)) + rng.uniform(0, 7, 3))
    radii += _VARIATION * waves.sum(axis=1)
    defects = {"growth": 1.5 * bump((-0.3, 1, -0.6), 12), "dent": -0.9 * bump((-1, 0, 0), 5)}
    radii += defects.get(defect, 0)
    vertices = directions * radii[:, None] * [1.2, 0.9, 0.25 if defect == "crushed" else 0.8]
    vertices += rng.normal(0, _SCAN_NOISE, vertices.shape)
    return Rotation.random(rng=rng).apply(vertices) * rng.uniform(25, 35), np.array(sphere.faces)


def write_specimens(folder: PathLike, count: int = 30, seed: int = 0) -> Path:
    """Write synthetic scans with a table, to try `analyse` and regression on known answers.

    Three species differ in their horns, and the snout grows with age. Neither size nor the column
    `site` has to do with shape. The last three specimens are deformed.

    Args:
        folder: A new or empty folder. It gets PLY files and `measurements.csv`.
        count: The number of specimens.
        seed: Decides the specimens.

    Returns:
        The folder.

    Example:
        >>> import geojax
        >>> folder = geojax.write_specimens("scans")
        >>> (folder / "measurements.csv").read_text().splitlines()[0]
        '"file","species","age","site"'
    """
    check_new_folder(Path(folder))
    rng, rows = np.random.default_rng(seed), []
    with replacing(Path(folder)) as scratch:
        scratch.mkdir()
        for number in range(count):
            species, age = list(SPECIES)[number % 3], round(rng.uniform(1, _MAX_AGE), 1)
            defect = DEFECTS[number - count] if count - number <= len(DEFECTS) else ""
            name = f"specimen-{number + 1:02}.ply"
            trimesh.Trimesh(*specimen(species, age, rng, defect)).export(scratch / name)
            rows.append((name, species, age, str(rng.choice(["north", "south"]))))
        write_csv(scratch / "measurements.csv", ("file", "species", "age", "site"), rows)
    return Path(folder)
