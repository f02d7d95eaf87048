"""Which shapes a model is fitted on, and which it is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from geojax._base.errors import UsageError
from geojax._base.settings import Count, Settings, Share
from geojax.data.records import Collection
from geojax.data.splits import Split, own_split, random_split
from geojax.evaluation.metrics import LONGEST_LIST
from geojax.training.run import Run

Task = Literal["classify", "retrieve", "regress"]
Part = Literal["train", "val", "test"]
ListLength = Annotated[int, Field(ge=1, le=LONGEST_LIST)]

_USUAL_FRACTION = 0.7


def repeat_run(run: Run, repeat: int) -> Run:
    """The run of one repeat. `train` uses the first's, so that it fits what `evaluate` scores."""
    return run.stage(f"repeat {repeat}")


@dataclass(frozen=True)
class Protocol(Settings):
    """`part` keeps one part of the collection alone. `list_length` adds SHREC's measures."""

    task: Task = "classify"
    supervised: bool = False
    train_fraction: Share | None = None
    repeats: Count = 1
    part: Part | None = None
    list_length: ListLength | None = None

    @property
    def uses_labels(self) -> bool:
        return self.task != "retrieve" or self.supervised

    def narrow(self, collection: Collection, least: int = 2) -> Collection:
        if self.list_length and self.task != "retrieve":
            raise UsageError("--list-length is for --task retrieve")
        collection = collection.part(self.part) if self.part else collection
        return collection if self.task == "regress" else collection.labelled(least)

    def split_kind(self, collection: Collection) -> str:
        if not self.uses_labels:
            if self.train_fraction is not None:
                raise UsageError("retrieval without --supervised ranks all shapes, with no split")
            return "none"
        return "own" if collection.has_own_split and self.train_fraction is None else "random"

    def splits(
        self, collection: Collection, kind: str, run: Run, copies: Sequence[int] | None = None
    ) -> list[Split]:
        """One for each repeat. They depend on the seed, and not on the method.

        Random ones keep together the shapes that have the same number in `copies`.
        """
        members = collection.members
        if kind == "none":
            return [Split(np.arange(len(members)), np.arange(len(members)))] * self.repeats
        if kind == "own":
            return [own_split(members)] * self.repeats
        rng = np.random.default_rng(run.stage("splits").seed)
        fraction = self.train_fraction or _USUAL_FRACTION
        return [random_split(members, fraction, rng, copies) for _ in range(self.repeats)]
