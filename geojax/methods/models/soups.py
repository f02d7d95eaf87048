"""Deciding once, for a whole collection, whether its shapes are treated as CAD soups.

Decided shape by shape, one loose bolt would change a part's geodesics as much as another part.
"""

import numpy as np

from geojax._base.processes.workers import Jobs
from geojax._base.settings import configure
from geojax.data.extraction.extract import extract, with_digests
from geojax.data.records import Collection
from geojax.descriptors.soup_vote import IsSoup
from geojax.methods.contract import Method
from geojax.methods.models.inputs import descriptors_of

_SAMPLE = 201


def decide_soups(
    method: Method, collection: Collection, jobs: Jobs, voters: Collection | None = None
) -> tuple[Method, Collection]:
    """Replace the setting `soups=collection`: by `always` if most of a sample are soups.

    Args:
        method: Any method. One without that setting is returned as it is.
        collection: The shapes that it is about to describe.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        voters: The shapes that decide, if that is only a part of the collection.

    Returns:
        The method, and the collection knowing the digests of the sample.
    """
    open_settings = [
        n for n, v in method.settings.items() if (n.split(".")[-1], v) == ("soups", "collection")
    ]
    if not open_settings:
        return method, collection
    decided = {
        is_soup: configure(method, dict.fromkeys(open_settings, "always" if is_soup else "never"))
        for is_soup in (False, True)
    }
    voters = voters or collection
    sample = voters.select(
        np.random.default_rng(0).permutation(len(voters.members))[:_SAMPLE].tolist()
    )
    # Most shapes vote with the majority, so they are described now and need not be read again.
    likely = {is_soup: descriptors_of(m, fingerprints=True) for is_soup, m in decided.items()}
    found = extract(sample, [IsSoup()], method.loading, jobs, quiet=True, follow_ups=likely)
    # A point cloud's patches are an accident of its triangulation.
    shapes = zip(found.descriptors, found.repairs, strict=True)
    votes = sum(bool(arrays["is_soup"]) and not repairs.points for arrays, repairs in shapes)
    return decided[2 * votes > len(found.paths)], with_digests(collection, found)
