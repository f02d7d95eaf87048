"""What is decided for a whole collection from a sample of it, before all of it is described."""

import numpy as np

from geojax._base.processes.workers import Jobs
from geojax._base.settings import configure
from geojax.data.extraction.extract import extract, with_digests
from geojax.data.extraction.readout import read_rows
from geojax.data.records import Collection
from geojax.methods.contract import Method
from geojax.methods.models.inputs import descriptors_of
from geojax.methods.models.soups import decide_soups
from geojax.methods.recipes.fused import Fused
from geojax.training.run import Run

_LARGE_COLLECTION, _SAMPLE = 3000, 1000


def adapt(
    method: Method, collection: Collection, jobs: Jobs, voters: Collection | None = None
) -> tuple[Method, Collection]:
    """Decide whether shapes are CAD soups, and whether their spectra are worth computing.

    Args:
        method: Any method. One without such settings is returned as it is.
        collection: The shapes that it is about to describe.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        voters: The shapes that decide, if that is only a part of the collection.

    Returns:
        The method, and the collection knowing the digests of the sample.
    """
    method, collection = decide_soups(method, collection, jobs, voters)
    members = len((voters := voters or collection).members)
    is_open = isinstance(method, Fused) and method.spectral_share is None
    if not is_open or members < _LARGE_COLLECTION:
        return method, collection
    sample = voters.select(np.random.default_rng(0).permutation(members)[:_SAMPLE].tolist())
    found = extract(sample, descriptors_of(method, True), method.loading, jobs, quiet=True)
    collection, pipeline = with_digests(collection, found), method.pipeline(supervised=False)
    if len(found.paths) < _SAMPLE // 2:
        return method, collection
    blocks = pipeline.transforms[0].fit(read_rows(pipeline.readout, found.descriptors), None, Run())
    if blocks.weights["spectra"]:
        return method, collection
    note = f"spectra got no weight in a sample of {_SAMPLE:,} shapes, so they are left out"
    return configure(method, {"spectral_share": 0}), collection.with_notes(note)
