"""The command `geojax demo`."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

import geojax
from geojax._base.files import check_new_folder
from geojax.cli import options
from geojax.cli.output import show, show_table


def demo(
    out: Annotated[Path | None, Option(help="Keep the shapes in this new folder.")] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Try geojax on generated shapes: train, score and search. Nothing is downloaded."""
    if out is not None:
        check_new_folder(out)
    with tempfile.TemporaryDirectory() as scratch:
        _run_demo(out or Path(scratch), seed, jobs)
    show("", "Next, on your own folder: geojax cluster FOLDER --report clusters.html")


def _run_demo(folder: Path, seed: int, jobs: int | None) -> None:
    """Generate creatures in a `folder`, score a classifier on them, and search among them."""
    import numpy as np

    from geojax.cli.scores import show_scores
    from geojax.data.generated.creatures import SPECIES, creature
    from geojax.learning.neighbours.ranking import distance_text

    geojax.write_creatures(folder, seed=seed)
    show(f"1. Generated creatures in random poses: {', '.join(SPECIES)}.")
    show("", "2. Train on half of them, and classify the other half.")
    show_scores(geojax.evaluate(folder, "deepgm", train_fraction=0.5, seed=seed, jobs=jobs))
    show("", "3. Search for a giraffe in a new pose, with a model that has seen no labels.")
    small = {"retrieval_layers": (200, 100)}
    model = geojax.train(folder, "deepgm", task="retrieve", settings=small, seed=seed, jobs=jobs)
    query = creature("giraffe", np.random.default_rng([seed, 1]))
    (ranking,) = model.search(query, folder, k=5, jobs=jobs)
    found = zip(ranking.paths, ranking.distances, strict=True)
    show_table([("nearest", "distance"), *((Path(p).name, distance_text(d)) for p, d in found)])
