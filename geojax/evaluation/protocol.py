"""The protocol of an evaluation: its task, and which shapes are fitted on and which are scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from geojax._base.errors import UsageError
from geojax._base.settings import Count, Settings, Share
from geojax.data.collection import CollectionReader, Data
from geojax.data.records import Collection
from geojax.data.segments.opening import open_segmented
from geojax.data.splits import Split, own_split, random_split
from geojax.evaluation.metrics import MAX_LIST_LENGTH
from geojax.training.run import Run

Task = Literal["classify", "retrieve", "regress", "segment"]
Part = Literal["train", "val", "test"]
ListLength = Annotated[int, Field(ge=1, le=MAX_LIST_LENGTH)]

# The share of each class that a random split trains on by default, as in Luciano 2018.
_DEFAULT_TRAIN_FRACTION = 0.7


def repeat_run(run: Run, repeat: int) -> Run:
    """Derive the `Run`, and so the random keys, of one `repeat`, counted from 0.

    `train` uses the first repeat's, so that it fits the same model as `evaluate` scores.
    """
    return run.stage(f"repeat {repeat}")


@dataclass(frozen=True)
class Protocol(Settings):
    """The settings of an evaluation that do not belong to the method.

    Attributes:
        task: `classify`, `retrieve`, `regress` or `segment`.
        supervised: Whether retrieval learns the labels of a training part.
        train_fraction: The share to train on in a random split. None prefers the collection's own
            split.
        train_per_class: The number of shapes of each class to train on, in place of a share.
        repeats: The number of random splits, or of runs on a fixed one.
        part: The only part of the collection to use, or None for all of it.
        list_length: Adds SHREC's measures, of lists of this length.
        validation_fraction: The share of the training shapes that is held out, to validate a
            network while it trains. None uses the collection's `val` part, if it has one.
    """

    task: Task = "classify"
    supervised: bool = False
    train_fraction: Share | None = None
    train_per_class: Count | None = None
    repeats: Count = 1
    part: Part | None = None
    list_length: ListLength | None = None
    validation_fraction: Share | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.train_per_class and self.train_fraction:
            raise UsageError("give --train-fraction or --train-per-class, not both")
        if self.train_per_class and self.task == "regress":
            raise UsageError("numbers have no classes: use --train-fraction")

    @property
    def asks_for_random_split(self) -> bool:
        """Whether the size of the training part is given, so that the split is drawn at random."""
        return bool(self.train_fraction or self.train_per_class)

    @property
    def uses_labels(self) -> bool:
        """Whether fitting learns labels, as it does in every task but plain retrieval."""
        return self.task != "retrieve" or self.supervised

    def check_validation(self) -> None:
        """Raise a `UsageError` if shapes are to be held out from a fit that learns no classes."""
        if self.validation_fraction is not None and (
            self.task == "regress" or not self.uses_labels
        ):
            raise UsageError("--validation-fraction is for learning classes from labels")

    def open(self, reader: CollectionReader, data: Data) -> Collection:
        """List the shapes of `data` with the kind of labels that the task needs."""
        return open_segmented(reader, data) if self.task == "segment" else reader.open(data)

    def select_members(self, collection: Collection, least: int = 2) -> Collection:
        """Return the members to evaluate: those in `part` that have a label.

        There must be at `least` so many classes. Regression and segmentation keep every member,
        since they read and check their labels later.
        """
        self.check_validation()
        if self.list_length and self.task != "retrieve":
            raise UsageError("--list-length is for --task retrieve")
        collection = collection.part(self.part) if self.part else collection
        return collection if self.task in ("regress", "segment") else collection.labelled(least)

    def split_kind(self, collection: Collection) -> str:
        """Return which kind of split applies: `none`, the collection's `own`, or `random`."""
        if not self.uses_labels:
            if self.asks_for_random_split:
                raise UsageError("retrieval without --supervised ranks all shapes, with no split")
            return "none"
        return "own" if collection.has_own_split and not self.asks_for_random_split else "random"

    def splits(
        self, collection: Collection, kind: str, run: Run, copies: Sequence[int] | None = None
    ) -> list[Split]:
        """Return a split of that `kind` for each repeat. The method has no influence on them.

        A random split keeps together the shapes that have the same id in `copies`. The kind `none`
        puts every shape in both parts.
        """
        members = collection.members
        if kind == "none":
            return [Split(np.arange(len(members)), np.arange(len(members)))] * self.repeats
        if kind == "own":
            return [own_split(members)] * self.repeats
        rng = np.random.default_rng(run.stage("splits").seed)
        size = self.train_per_class or self.train_fraction or _DEFAULT_TRAIN_FRACTION
        return [random_split(members, size, rng, copies) for _ in range(self.repeats)]
