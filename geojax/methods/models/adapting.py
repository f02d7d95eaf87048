"""Decide the settings that depend on the collection, from a sample, before all of it is described.

The outcome is a setting of the method, so it is stored with the model.
"""

import numpy as np

from geojax._base.processes.workers import Jobs
from geojax._base.settings import configure
from geojax.data.extraction.extract import extract, with_digests
from geojax.data.extraction.readout import read_rows
from geojax.data.records import Collection
from geojax.descriptors.soup_vote import IsSoup
from geojax.methods.contract import Method
from geojax.methods.models.inputs import descriptors_of
from geojax.methods.recipes.fused import Fused
from geojax.training.run import Run

# How many shapes vote on whether the collection is of CAD soups. It is odd, so there is no tie.
_SOUP_SAMPLE = 201
# How many shapes the weight of the spectra is tried on. Set by judgement, not tuned.
_SPECTRA_SAMPLE = 1000
# A smaller collection is described in full, since the trial would cost about as much as it saves.
_LARGE_COLLECTION = 3 * _SPECTRA_SAMPLE


def adapt(
    method: Method, collection: Collection, jobs: Jobs, voters: Collection | None = None
) -> tuple[Method, Collection]:
    """Decide whether the shapes are CAD soups, and whether their spectra are worth computing.

    Args:
        method: Any method. One without such settings is returned as it is.
        collection: The shapes that it is about to describe.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        voters: The shapes that decide, if that is only a part of the collection.

    Returns:
        The method with those settings decided, and the collection with the sample's digests.
    """
    method, collection = _decide_soups(method, collection, voters or collection, jobs)
    return _decide_spectra(method, collection, voters or collection, jobs)


def _decide_soups(
    method: Method, collection: Collection, voters: Collection, jobs: Jobs
) -> tuple[Method, Collection]:
    """Replace `soups=collection` by `always` if most sampled shapes are soups, and else by `never`.

    One decision holds for all shapes. If each shape decided alone, one loose bolt would change a
    part's geodesics as much as a different part would.
    """
    settings = method.settings.items()
    undecided = [n for n, value in settings if (n.split(".")[-1], value) == ("soups", "collection")]
    if not undecided:
        return method, collection
    decided = {
        is_soup: configure(method, dict.fromkeys(undecided, "always" if is_soup else "never"))
        for is_soup in (False, True)
    }
    # Most shapes vote with the majority, so they are described now and need not be read again.
    likely = {is_soup: descriptors_of(m, fingerprints=True) for is_soup, m in decided.items()}
    sample = _sample(voters, _SOUP_SAMPLE)
    found = extract(sample, [IsSoup()], method.loading, jobs, quiet=True, follow_ups=likely)
    # A point cloud never counts as a soup: its patches are an accident of its triangulation.
    shapes = zip(found.descriptors, found.repairs, strict=True)
    votes = sum(bool(arrays["is_soup"]) and not repairs.points for arrays, repairs in shapes)
    return decided[2 * votes > len(found.paths)], with_digests(collection, found)


def _decide_spectra(
    method: Method, collection: Collection, voters: Collection, jobs: Jobs
) -> tuple[Method, Collection]:
    """Turn off the spectra of `fused` for a large collection if a sample gives them no weight."""
    is_undecided = isinstance(method, Fused) and method.spectral_share is None
    if not is_undecided or len(voters.members) < _LARGE_COLLECTION:
        return method, collection
    sample = _sample(voters, _SPECTRA_SAMPLE)
    found = extract(sample, descriptors_of(method, True), method.loading, jobs, quiet=True)
    collection, pipeline = with_digests(collection, found), method.pipeline(supervised=False)
    if len(found.paths) < _SPECTRA_SAMPLE // 2:
        return method, collection
    blocks = pipeline.transforms[0].fit(read_rows(pipeline.readout, found.descriptors), None, Run())
    if blocks.weights["spectra"]:
        return method, collection
    note = f"spectra got no weight in a sample of {_SPECTRA_SAMPLE:,} shapes, so they are left out"
    return configure(method, {"spectral_share": 0}), collection.with_notes(note)


def _sample(collection: Collection, size: int) -> Collection:
    """Return up to `size` members of a `collection`, drawn with a fixed seed."""
    order = np.random.default_rng(0).permutation(len(collection.members))
    return collection.select(order[:size].tolist())
