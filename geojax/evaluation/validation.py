"""Choosing the shapes on which a network is validated while it trains.

They are the collection's own `val` part, which is neither trained nor tested on, so that using it
changes no result. Or, on request, they are held out from the training shapes. They are never test
shapes, nor copies of those, nor other scans of their subjects.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from geojax.data.splits import Split, random_split
from geojax.evaluation.queries import Indices
from geojax.evaluation.trials import LabelledInputs
from geojax.learning.contract import Targets
from geojax.methods.pipeline import Inputs
from geojax.training.run import HeldOut, Run


def hold_out(shapes: LabelledInputs, split: Split, fraction: float | None, run: Run) -> Split:
    """Return the `split` with a `fraction` of each class's training shapes moved to validation."""
    if fraction is None:
        return split
    members, copies = [shapes.members[row] for row in split.train], shapes.copies[split.train]
    inner = random_split(members, 1 - fraction, run.generator("validation"), copies.tolist())
    return Split(split.train[inner.train], split.test, split.train[inner.test])


def validation_rows(shapes: LabelledInputs, split: Split) -> Indices:
    """Return the rows that the `split` holds out, or else those of the `val` part.

    A shape of that part is left out if its subject is also trained or tested on.
    """
    if len(split.val):
        return split.val
    used = shapes.subjects[np.concatenate([split.train, split.test])]
    is_marked = np.array([member.split == "val" for member in shapes.members])
    return np.flatnonzero(is_marked & ~np.isin(shapes.subjects, used))


def with_validation(
    run: Run, training: LabelledInputs, find: Callable[[], LabelledInputs | None]
) -> Run:
    """Return the `run` with validation data for a fit on the `training` shapes.

    `find` returns the validation shapes. It is called only if a network is trained. Shapes of a
    class that is not trained on are left out.
    """
    number = {label: index for index, label in enumerate(sorted(set(training.labels)))}

    @cache
    def load() -> tuple[Inputs, Targets] | None:
        shapes = find()
        known = [
            row for row, label in enumerate(shapes.labels if shapes else ()) if label in number
        ]
        if shapes is None or not known:
            return None
        chosen = shapes.select(np.array(known))
        return chosen.found.descriptors, np.array([number[n] for n in chosen.labels], np.int32)

    return replace(run, held_out=HeldOut(training.found.descriptors, load))


def select_any(shapes: LabelledInputs, rows: Indices) -> LabelledInputs | None:
    """Return the `shapes` at these `rows`, or None if there are no rows."""
    return shapes.select(rows) if len(rows) else None
