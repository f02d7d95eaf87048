"""Scoring the classes that shapes get from names alone, or from names and a few labels."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from geojax._base.errors import DataError
from geojax._base.processes.workers import Jobs
from geojax.copies.sets import find_copy_sets
from geojax.data.extraction.extract import with_digests
from geojax.data.records import Collection, Member
from geojax.data.splits import Split
from geojax.evaluation.protocol import Protocol, repeat_run
from geojax.evaluation.results import Classification, Conditions, Outcome
from geojax.methods.contract import Method
from geojax.methods.models.naming import describe_views, word_descriptor
from geojax.pretrained.labelling import check_classes, name_probabilities, pooled
from geojax.training.run import Run


def score_names(
    collection: Collection, method: Method, protocol: Protocol, shots: int, run: Run, jobs: Jobs
) -> Classification:
    """Name the shapes of a labelled collection by its classes' names; see `geojax.evaluate`.

    Args:
        collection: The shapes. If it has a split of its own, its test part is scored.
        method: Has the settings of the views.
        protocol: The part, and the number of draws of labelled shapes.
        shots: How many shapes of each class are labelled.
        run: Decides which those are.
        jobs: The number of worker processes, or the address of a Dask scheduler.
    """
    collection = protocol.narrow(collection)
    check_classes(classes := collection.classes)
    is_own, repeats = collection.has_own_split, protocol.repeats if shots else 1
    draws = [_draw(collection, shots, repeat_run(run, repeat)) for repeat in range(repeats)]
    wanted = np.unique(np.concatenate([side for draw in draws for side in (draw.train, draw.test)]))
    found = describe_views(method, chosen := collection.select(wanted.tolist()), jobs)
    found.require_some()
    members = [
        replace(chosen.members[i], shape=p) for i, p in zip(found.indices, found.paths, strict=True)
    ]
    targets = np.array([classes.index(str(m.label)) for m in members])
    copies = np.arange(len(members))
    if shots:
        described = with_digests(chosen.select(found.indices), found)
        copies = find_copy_sets(described, method.loading.units, jobs).firsts
    views = found.descriptors
    places = wanted[list(found.indices)]
    encoder = word_descriptor(method).encoder

    outcomes, chances, splits = list[Outcome](), list[float](), []
    for repeat, draw in enumerate(draws, 1):
        train, test = (np.flatnonzero(np.isin(places, side)) for side in (draw.train, draw.test))
        is_copied = np.isin(copies[test], copies[train])
        if not is_own:  # as in any random split, no shape is scored against its own copy
            test, is_copied = test[~is_copied], is_copied[~is_copied]
        if not len(test):
            raise DataError(f"no shape is left to score once {shots} of each class are labelled")
        rows = name_probabilities(encoder, classes, views[test], (views[train], targets[train]))
        named = zip(test, rows.argmax(axis=1), is_copied.tolist(), strict=True)
        outcomes += (
            Outcome(repeat, found.paths[r], classes[targets[r]], classes[c], copied)
            for r, c, copied in named
        )
        chances += rows.max(axis=1).tolist()
        splits.append(Split(train, test))

    sizes = len(splits[0].train), len(splits[0].test), len(splits[0].test)
    conditions = Conditions(
        method.name,
        method.settings,
        method.up,
        "classify",
        run.seed,
        repeats,
        "names",
        *sizes,
        bool(shots),
        bool(shots),
    )
    sides = tuple(list(_sides(members, split)) for split in splits)
    embed = partial(pooled, views[splits[0].test])
    return Classification(
        conditions,
        sides,
        found.notes,
        found.failures,
        classes,
        tuple(outcomes),
        embed,
        chances.copy,
    )


def _draw(collection: Collection, shots: int, run: Run) -> Split:
    """So many shapes of each class to label, and those to score: in no group with the first."""
    members, is_own, rng = collection.members, collection.has_own_split, run.generator("shots")
    train: list[int] = []
    for label in collection.classes:
        own = [
            n
            for n, m in enumerate(members)
            if m.label == label and (not is_own or m.split == "train")
        ]
        train += rng.permutation(own)[:shots].tolist()
    groups, taken = {members[n].group for n in train} - {None}, set(train)
    scored = (n for n, m in enumerate(members) if n not in taken and m.group not in groups)
    return Split(
        np.array(train, int),
        np.array([n for n in scored if not is_own or members[n].split == "test"], int),
    )


def _sides(members: list[Member], split: Split) -> Iterator[Member]:
    side = dict.fromkeys(split.train.tolist(), "train") | dict.fromkeys(split.test.tolist(), "test")
    return (replace(member, split=side.get(row)) for row, member in enumerate(members))
