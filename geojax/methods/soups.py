"""Deciding once, for a whole collection, whether its shapes are treated as CAD soups.

Decided shape by shape, one loose bolt would change a part's geodesics as much as another part.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geojax.datasets.records import Collection
from geojax.descriptors.contract import Arrays
from geojax.extraction.extract import extract
from geojax.extraction.workers import Jobs
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions
from geojax.mesh.repair.pipeline import looks_like_soup
from geojax.methods.contract import Method
from geojax.settings import configure, flatten

_SETTING = "descriptor.soups"
_SAMPLE = 201


@dataclass(frozen=True)
class _IsSoup:
    name: ClassVar[str] = "is-soup"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = RepairOptions(refine=False)

    def __call__(self, mesh: Mesh) -> Arrays:
        return {"is_soup": np.array(looks_like_soup(mesh))}


def decide_soups(method: Method, collection: Collection, jobs: Jobs) -> Method:
    """The method with `soups=collection` replaced: by `always` if most shapes are soups."""
    if flatten(method).get(_SETTING) != "collection":
        return method
    sample = np.random.default_rng(0).permutation(len(collection.members))[:_SAMPLE]
    found = extract(
        collection.select(sample.tolist()), [_IsSoup()], method.loading, jobs, quiet=True
    )
    # A point cloud's patches are an accident of its triangulation.
    shapes = zip(found.descriptors, found.repairs, strict=True)
    votes = sum(bool(arrays["is_soup"]) and not repairs.points for arrays, repairs in shapes)
    return configure(method, {_SETTING: "always" if 2 * votes > len(found.paths) else "never"})
