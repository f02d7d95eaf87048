"""Measure searches by real photos, which are crops of Linemod-Occluded. File names play no part.

    python scripts/benchmarks/photos.py LMO EVERYDAY [--half 0]

LMO is that data set in BOP's layout, and EVERYDAY holds the everyday objects. The gallery has the
8 models of the photos, and 20 everyday objects. The defaults were chosen on `--half 0`, which is
the first 100 photos, with other everyday objects.
"""

import argparse
import json
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import geojax
from geojax.pretrained.pictures import read_picture

MIN_VISIBLE = 0.8  # an object is cropped if this share of it is visible
MARGIN = 0.1  # the margin around it, as a share of its longer side
PHOTOS = 100  # the number of photos in each half
OTHERS = 20  # the number of everyday objects in the gallery


def crops(lmo: Path, half: int) -> Iterator[tuple[Image.Image, Path]]:
    """Yield the crop of each object that is visible enough in a `half`, with its model's file."""
    scene = lmo / "test" / "000002"
    poses, boxes = (json.loads((scene / f"scene_gt{n}.json").read_bytes()) for n in ("", "_info"))
    for file in sorted((scene / "rgb").iterdir())[half * PHOTOS :][:PHOTOS]:
        photo, key = Image.open(file), str(int(file.stem))
        for pose, box in zip(poses[key], boxes[key], strict=True):
            if box["visib_fract"] >= MIN_VISIBLE:
                corner, sides = np.reshape(box["bbox_visib"], (2, 2))
                margin = round(MARGIN * sides.max())
                low, high = np.clip([corner - margin, corner + sides + margin], 0, photo.size)
                yield (
                    photo.crop((*low.tolist(), *high.tolist())),
                    lmo / "models" / f"obj_{pose['obj_id']:06}.ply",
                )


def other_shapes(everyday: Path, half: int) -> list[Path]:
    """Return some everyday objects of different classes, from one `half` of them."""
    members = geojax.open_collection(everyday).members[half::2]
    by_class = list({member.label: Path(member.shape) for member in members}.values())
    return [by_class[n] for n in np.random.default_rng(half).permutation(len(by_class))[:OTHERS]]


def main() -> None:
    """Print how often the right model comes first, and how often nothing is said to fit."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lmo", type=Path)
    parser.add_argument("everyday", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1), default=1)
    arguments = parser.parse_args()
    logging.getLogger("geojax").setLevel(logging.ERROR)
    images, models = zip(*crops(arguments.lmo.resolve(), arguments.half), strict=True)
    others = other_shapes(arguments.everyday.resolve(), arguments.half)

    def search(shapes: list[Path]) -> geojax.Index:
        with tempfile.TemporaryDirectory() as scratch:
            return geojax.index(shapes, out=scratch, text=True, parts=False).search(list(images))

    found = search([*sorted(set(models)), *others])
    is_right = np.array([r.paths[0] == str(m) for r, m in zip(found, models, strict=True)])
    unfit = np.array([not ranking.fits for ranking in found])
    absent = np.array([not ranking.fits for ranking in search(others)])
    sketches = sum(read_picture(image).kind == "sketch" for image in images)
    print(f"{len(images)} crops, of which {sketches} were taken for sketches")
    print(f"The right model is first: {100 * is_right.mean():.1f}")
    print(f"Nothing is said to fit, of those: {100 * unfit[is_right].mean():.1f}")
    print(f"Nothing is said to fit, without the photos' models: {100 * absent.mean():.1f}")


if __name__ == "__main__":
    main()
