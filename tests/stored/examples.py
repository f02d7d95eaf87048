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
from siglip import write_siglip

import geojax
from geojax import learning
from geojax.app.library.catalogue import Catalogue
from geojax.app.library.review import DecisionChange, LabelChange, Review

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
    "fused-full": ("fused", {"size": 56, "spectra": "full"}),
    "fused-siglip": ("fused", {"network": "siglip"}),
}
INDEXES = {name: MODELS[name] for name in ("fused", "fused-sized", "gm", "deepgm", "bovf")} | {
    "unpooled": ("mvcnn", {"size": 56, "unpooled": True})
}


def spread(mesh):
    covariance = np.cov(mesh.vertices.T, aweights=mesh.vertex_areas, ddof=0)
    return np.linalg.eigvalsh(covariance) / mesh.area


spread.version = "1"  # so that its models open under any version of Python

# Methods whose code is not stored, by the name of their model or index.
OWN = {
    "function": spread,
    "composed": geojax.compose("shapedna", learning.Normalise(), head=learning.KernelRidge()),
}


def predictions(model, folder):
    found = geojax.predict(model, folder / "queries", method=OWN.get(model.name))
    if hasattr(found, "values"):
        numbers = {"estimates": np.column_stack([found.values, found.low, found.high]).tolist()}
    else:
        numbers = {"probabilities": found.probabilities.tolist()}
    return numbers | {"unfamiliar": list(found.unfamiliar)}


def rankings(index, folder):
    opened, queries = geojax.open_index(index, OWN.get(index.name)), folder / "queries"
    searches = [opened.search(queries, 4, size_within=within) for within in (None, 3)]
    if opened.scope.text:
        searches.append(opened.search(k=4, text="a long stone", names=False))
    if opened.scope.scans:
        searches.append(opened.search(folder / "side.xyz", 4, one_side=True))
    return [
        {"names": [Path(path).name for path in ranking.paths], "distances": ranking.distances}
        for search in searches
        for ranking in search.rankings
    ]


def reviewed(index):
    """The labels, the decisions on two pairs of files, and the batches in an index's folder."""
    catalogue, review = (
        Catalogue.of_index(geojax.open_index(index)),
        Review(index / "review.sqlite"),
    )
    return {
        "labels": {catalogue[key].name: label for key, label in review.labels(catalogue).items()},
        "decisions": json.loads(json.dumps(review.decisions(_pairs(catalogue)))),
        "batches": [batch.as_posix() for batch in review.batches()],
    }


def _pairs(catalogue):
    return [{entry.name: entry.content for entry in catalogue.files[n : n + 2]} for n in (0, 2)]


def write_review(index):
    catalogue, review = (
        Catalogue.of_index(geojax.open_index(index)),
        Review(index / "review.sqlite"),
    )
    labels = [LabelChange(entry, f"größe {entry.folder}", None) for entry in catalogue.files]
    review.set_labels(catalogue, labels)
    first, second = _pairs(catalogue)
    review.decide([DecisionChange(first, (min(first),), None)])
    review.decide([DecisionChange(second, "distinct", None)])
    review.add_batch(Path("/library/.geojax-removed/2027-01-01 12.00.00.000000"))


def write_library(folder):
    """A plate, a file that cannot be read, and a file of each format that has a reader's fix."""
    library = shutil.copytree(folder / "shapes", folder / "library")
    write_off(library / "plate.off", together(blob(1, 60), (blob(1, 61)[0] + 9, blob(1, 61)[1])))
    (library / "broken.off").write_text("OFF\n3 1 0\n")
    for seed, suffix in enumerate(("dae", "3mf", "stl", "obj"), 70):
        trimesh.Trimesh(*blob(1, seed)).export(library / f"a.{suffix}")
    points = trimesh.Trimesh(*blob(3, 3)).subdivide().vertices * [2.5, 1, 1]
    np.savetxt(folder / "side.xyz", points[points[:, 2] > 0], "%.4f")
    return library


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
    os.environ["GEOJAX_SIGLIP_WEIGHTS"] = str(write_siglip(folder.parent / "siglip"))
    for name, (method, settings) in MODELS.items():
        geojax.train(shapes, method, settings=settings, out=folder / "models" / name)
        answers[f"models/{name}"] = predictions(folder / "models" / name, folder)
    paths = sorted(shapes.rglob("*.*"))
    numbers, models = [1.0 + int(path.stem) % 2 + int(path.stem) / 9 for path in paths], {}
    for name in ("morpho", "gm"):
        options = {"labels": numbers, "task": "regress", "settings": _SMALL[name]}
        models[f"regress-{name}"] = geojax.train(paths, name, **options)
    for name, method in OWN.items():
        models[name] = geojax.train(shapes, method)
        geojax.index(shapes, method, out=folder / "indexes" / name)
    described = geojax.describe([shapes, folder / "queries"], spread)
    models["features"] = geojax.train(shapes, described)
    for name, model in models.items():
        model.save(folder / "models" / name)
        answers[f"models/{name}"] = predictions(folder / "models" / name, folder)
    library = write_library(folder)
    geojax.index(library, text=True, out=folder / "indexes" / "words")
    geojax.index(library, "wks", scans=True, out=folder / "indexes" / "scans")
    write_review(folder / "indexes" / "scans")
    answers["review"] = reviewed(folder / "indexes" / "scans")
    for name, (method, settings) in INDEXES.items():
        geojax.index(shapes, method, settings=settings, out=folder / "indexes" / name)
    geojax.index(shapes, model=folder / "models" / "gm", out=folder / "indexes" / "given")
    with patch("geojax.learning.neighbours.ranker.LARGE", 10):
        geojax.index(shapes, "shapedna", out=folder / "indexes" / "faiss")
    for index in sorted((folder / "indexes").iterdir()):
        answers[f"indexes/{index.name}"] = rankings(index, folder)
    rounded = json.loads(json.dumps(answers), parse_float=lambda text: np.round(float(text), 6))
    (folder / "answers.json").write_text(json.dumps(rounded))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_examples(Path(scratch, "examples"))
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", Path(scratch, "examples"))
