"""Decide the settings that depend on the collection, from a sample, before all of it is described.

The outcome is a setting of the method, so it is stored with the model.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from geojax._base.processes.workers import Jobs
from geojax._base.settings import configure
from geojax.data.extraction.extract import extract, with_digests
from geojax.data.extraction.readout import read_rows
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.extraction.standing import (
    MIN_VOTERS,
    UprightExamples,
    common_up_axis,
    extract_upright,
)
from geojax.data.records import Collection
from geojax.descriptors.contract import Descriptor
from geojax.descriptors.soup_vote import IsSoup
from geojax.descriptors.stance import Stance
from geojax.geometry.rendering.cameras import Axis
from geojax.learning.block_agreement import LOOSE_GROUPS, TIGHT_GROUPS, consistency
from geojax.learning.blocks import WeightedBlocks
from geojax.methods.composed import Composed
from geojax.methods.contract import Method
from geojax.methods.models.inputs import descriptors_of
from geojax.methods.recipes.fused import Fused
from geojax.methods.recipes.mvcnn import OnViewBlocks
from geojax.pretrained.upright import UprightViews
from geojax.training.run import Run

# How many shapes vote on whether the collection is of CAD soups. It is odd, so there is no tie.
_SOUP_SAMPLE = 201
# How many shapes vote on the up axis. With these, the mean scores of the vote are good to 0.04.
_UP_SAMPLE = 128
# The most examples of upright shapes. On ModelNet10's training set, 100 stand 84% of rotated shapes
# up, and 600 stand 90%.
_UPRIGHT_EXAMPLES = 512
# How many shapes the weight of the spectra is tried on. Set by judgement, not tuned.
_SPECTRA_SAMPLE = 1000
# A smaller collection is described in full, since the trial would cost about as much as it saves.
_LARGE_COLLECTION = 3 * _SPECTRA_SAMPLE
# The fewest shapes on which that trial says anything.
_MIN_TRIAL = 12
# Fine spectra are computed if the coarse ones get this weight,
_MOST_OF_THE_WEIGHT = 0.5
# or if they form tight groups among at most this many shapes.
_SMALL_COLLECTION = 500


def adapt(
    method: Method,
    collection: Collection,
    jobs: Jobs,
    voters: Collection | None = None,
    further: Sequence[Descriptor] = (),
) -> tuple[Method, Collection]:
    """Decide whether the shapes are CAD soups, which way is up, and which spectra to compute.

    Args:
        method: Any method. One without such settings is returned as it is.
        collection: The shapes that it is about to describe.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        voters: The shapes that decide, if that is only a part of the collection.
        further: Descriptors that the caller will need besides the method's. They are computed
            while the shapes that decide are in memory.

    Returns:
        The method with those settings decided, and the collection with the sample's digests.
    """
    method, collection = _decide_soups(method, collection, voters or collection, jobs)
    if isinstance(method, Composed) and isinstance(method.descriptor, OnViewBlocks):
        own = replace(method.descriptor, loading=method.loading)
        base, collection = adapt(own, collection, jobs, voters, further)
        base = replace(base, loading=method.descriptor.loading)
        return replace(method, descriptor=base), collection
    method, collection = decide_up_axis(method, collection, voters or collection, jobs, further)
    return _decide_spectra(method, collection, voters or collection, jobs, further)


def undecided_settings(method: Method) -> tuple[str, ...]:
    """Return the names of the settings of a `method` that `adapt` is to decide."""
    return tuple(name for name, value in method.settings.items() if value == "collection")


def decide_up_axis(
    method: Method,
    collection: Collection,
    voters: Collection,
    jobs: Jobs,
    further: Sequence[Descriptor] | None,
) -> tuple[Method, Collection]:
    """Replace `upright=collection` by the axis that the `voters` stand along, or by `never`.

    With an axis, the method also gets examples of upright shapes, and the `collection` a note.
    Unless `further` is None, those descriptors and the method's are computed too while the sampled
    shapes are in memory.
    """
    if not isinstance(method, OnViewBlocks) or method.descriptor.up or method.upright_examples:
        return method, collection

    def stances(count: int) -> Descriptors[CachedArrays]:
        likely = [] if further is None else descriptors_of(method, True, further)
        # Views that search for each shape's top would be wasted if there is a common axis.
        likely = [d for d in likely if not isinstance(d, UprightViews)]
        sample = _sample(voters.knowing(collection.digests), count)
        return extract(sample, [Stance()], method.loading, jobs, quiet=True, prefetch=likely)

    axis = None if method.upright in ("collection", "never") else cast(Axis, method.upright)
    if method.upright == "collection" and len(voters.members) >= MIN_VOTERS:
        found = stances(_UP_SAMPLE)
        axis, collection = common_up_axis(list(found.descriptors)), with_digests(collection, found)
    if axis is None:
        return replace(method, upright="never"), collection
    (found := stances(_UPRIGHT_EXAMPLES)).require_some()
    examples = UprightExamples.of(axis, list(found.descriptors))
    note = (
        f"took {axis} for the up axis, since most shapes stand that way (see the setting upright)"
    )
    collection = with_digests(collection, found).with_notes(*[note] * (method.upright != axis))
    return replace(method, upright=axis, examples=examples), collection


def _decide_soups(
    method: Method, collection: Collection, voters: Collection, jobs: Jobs
) -> tuple[Method, Collection]:
    """Replace `soups=collection` by `always` if most sampled shapes are soups, and else by `never`.

    One decision holds for all shapes. If each shape decided alone, one loose bolt would change a
    part's geodesics as much as a different part would.
    """
    undecided = [name for name in undecided_settings(method) if name.split(".")[-1] == "soups"]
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
    method: Method,
    collection: Collection,
    voters: Collection,
    jobs: Jobs,
    further: Sequence[Descriptor],
) -> tuple[Method, Collection]:
    """Choose coarse, fine or no spectra for `fused`, by a trial with coarse ones and no labels.

    Fine ones are taken where they matter and are affordable: if they sort the shapes into groups,
    and get most of the weight or the collection is small. In a large collection, spectra that get
    no weight are left out. The `further` descriptors are computed with the trial's.
    """
    if not isinstance(method, Fused):
        return method, collection
    count, is_undecided = len(voters.members), method.spectra == "collection"
    coarse = replace(method, spectra="coarse") if is_undecided else method
    may_drop = count >= _LARGE_COLLECTION and method.spectral_share is None
    may_refine = _MIN_TRIAL <= count < _LARGE_COLLECTION and is_undecided
    if method.spectral_share == 0 or not (may_drop or may_refine):
        return coarse, collection

    sample = _sample(voters.knowing(collection.digests), _SPECTRA_SAMPLE)
    descriptors, examples = descriptors_of(coarse, True, further), coarse.upright_examples
    found = extract_upright(sample, descriptors, examples, method.loading, jobs, quiet=True)
    collection, pipeline = with_digests(collection, found), coarse.pipeline(supervised=False)
    if len(found.paths) < len(sample.members) // 2:
        return coarse, collection
    blocks = cast(WeightedBlocks, pipeline.transforms[0])
    inputs = read_rows(pipeline.readout, found.descriptors)
    state = blocks.fit(inputs, None, Run())
    share = state.weights["spectra"] or 0
    if may_refine:
        groups = consistency(blocks.transform_separately(state, inputs)["spectra"])
        has_most_weight = share >= _MOST_OF_THE_WEIGHT and groups >= LOOSE_GROUPS
        is_fine = has_most_weight or (count <= _SMALL_COLLECTION and groups >= TIGHT_GROUPS)
        return replace(method, spectra="fine") if is_fine else coarse, collection
    if share:
        return coarse, collection
    note = f"spectra got no weight in a sample of {_SPECTRA_SAMPLE:,} shapes, so they are left out"
    return replace(coarse, spectral_share=0), collection.with_notes(note)


def _sample(collection: Collection, size: int) -> Collection:
    """Return up to `size` members of a `collection`, drawn with a fixed seed."""
    order = np.random.default_rng(0).permutation(len(collection.members))
    return collection.select(order[:size].tolist())
