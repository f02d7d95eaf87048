"""Models and indexes of every kind, and what they answer.

A release stores its own with `python tests/stored/examples.py FILE.zip`, with `tests` on the path.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import trimesh
from networks import write_network
from shapes import QUICK, blob, box, together, write_off

import geojax

_FEW = {"rotations": 1, "words": 12, "sample": 2000}
_SMALL = QUICK | {
    "gm": {"moments": 8, "components": 6},
    "deepgm": QUICK["deepgm"] | {"moments": 8, "components": 6},
    "snf": {"moments": 8, "components": 6},
    "deepsnf": QUICK["deepsnf"] | {"moments": 8, "components": 6},
    "bovf": _FEW,
    "dbn": QUICK["dbn"] | _FEW | {"layers": (12, 8)},
    "fisher": {"components": 2, "sift_dimensions": 8, "view_dimensions": 4, "sample": 500},
    **{name: {"quantiles": 2, "components": 6} for name in ("hks", "sihks", "wks", "sgws")},
}
MODELS = {name: (name, settings) for name, settings in _SMALL.items()} | {
    "fused-upright": ("fused", {"size": 56, "up": "z"}),
    "fused-sized": ("fused", {"size": 56, "keep_size": True}),
    "gm-sized": ("gm", _SMALL["gm"] | {"keep_size": True}),
    "gm-biharmonic": ("gm", _SMALL["gm"] | {"distance": "biharmonic"}),
}
INDEXES = {name: MODELS[name] for name in ("fused", "fused-sized", "gm", "deepgm", "bovf")} | {
    "unpooled": ("mvcnn", {"size": 56, "unpooled": True})
}


def predictions(model, folder):
    found = geojax.predict(model, folder / "queries")
    return {"probabilities": found.probabilities.tolist(), "unfamiliar": list(found.unfamiliar)}


def rankings(index, folder):
    opened = geojax.open_index(index)
    return [
        {"names": [Path(path).name for path in ranking.paths], "distances": ranking.distances}
        for within in (None, 3)
        for ranking in opened.search(folder / "queries", 4, size_within=within).rankings
    ]


def write_shapes(folder):
    """The queries are of the kinds whose reading or repair is most likely to change."""
    for seed in range(12):
        vertices, faces = blob(1, seed)
        stretched = vertices * [1 + 1.5 * (seed % 2), 1, 1], faces
        name = folder / "shapes" / ("round", "long")[seed % 2] / f"{seed}.off"
        write_off(name, stretched)
        if seed < 2:
            trimesh.Trimesh(*stretched).export(name.with_suffix(".glb"))
            name.unlink()
    walls = [box((4, 2, 0.2), (0, 0, z)) for z in (0, 0.5)]
    write_off(folder / "queries" / "panels.off", together(*walls, box((0.2, 2, 0.7), (2, 0, 0.25))))
    write_off(folder / "queries" / "plain.off", blob(1, 50))
    write_off(folder / "queries" / "stray.off", together(blob(1, 2), box([0.17] * 3, (9, 0, 0))))
    trimesh.Trimesh(*blob(1, 51)).export(folder / "queries" / "metres.glb")


def write_examples(folder):
    write_shapes(folder)
    shapes, answers = folder / "shapes", {}
    geojax.train(shapes, out=folder / "pretrained")
    answers["pretrained"] = predictions(folder / "pretrained", folder)
    os.environ["GEOJAX_WEIGHTS"] = str(write_network(folder.parent / "weights"))
    for name, (method, settings) in MODELS.items():
        geojax.train(shapes, method, settings=settings, out=folder / "models" / name)
        answers[f"models/{name}"] = predictions(folder / "models" / name, folder)
    for name, (method, settings) in INDEXES.items():
        geojax.index(shapes, method, settings=settings, out=folder / "indexes" / name)
    geojax.index(shapes, model=folder / "models" / "gm", out=folder / "indexes" / "given")
    with patch("geojax.neighbours.ranker.LARGE", 10):
        geojax.index(shapes, "shapedna", out=folder / "indexes" / "faiss")
    for index in sorted((folder / "indexes").iterdir()):
        answers[f"indexes/{index.name}"] = rankings(index, folder)
    rounded = json.loads(json.dumps(answers), parse_float=lambda text: np.round(float(text), 6))
    (folder / "answers.json").write_text(json.dumps(rounded))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_examples(Path(scratch, "examples"))
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", Path(scratch, "examples"))
