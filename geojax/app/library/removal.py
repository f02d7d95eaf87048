"""Moving duplicates aside, and back. Nothing is deleted or overwritten.

A file goes to a batch's folder by one rename, under its own path. So whenever the process is
killed, each file is in one place or the other, and the folder itself says where it belongs.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from geojax._base.errors import one_line
from geojax._base.files import digest_of
from geojax.app.library.catalogue import shape_id
from geojax.app.library.groups import Group, Member, content_now, why_fixed
from geojax.app.library.references import is_linked, needed_files
from geojax.app.library.review import Decision
from geojax.data.listing import list_shapes

FOLDER = ".geojax-removed"  # hidden, so that no listing enters it


class Step(NamedTuple):
    """The members of one group that are `kept`, and those that are `moved`."""

    kept: tuple[Member, ...]
    moved: tuple[Member, ...]


class Outcome(NamedTuple):
    """The names of the files that were `moved`, and those that were `left`, each with the cause."""

    moved: list[str]
    left: list[tuple[str, str]]

    def add(self, name: str, cause: str | None) -> None:
        """Note that the file of that `name` was moved, or was left for some `cause`."""
        if cause:
            self.left.append((name, cause))
        else:
            self.moved.append(name)


def plan_of(groups: Sequence[Group], decisions: Sequence[Decision]) -> list[Step]:
    """A step for each of the `groups` whose decision keeps some of its files, and not all."""
    steps = []
    for group, decision in zip(groups, decisions, strict=True):
        if isinstance(decision, tuple) and decision:
            kept = tuple(m for m in group.members if m.name in decision or m.fixed)
            steps.append(Step(kept, tuple(m for m in group.members if m not in kept)))
    return [step for step in steps if step.moved]


def plan_id(steps: Sequence[Step]) -> str:
    """What a confirmation must name, so that it is of the very plan that was shown."""
    files = [[[(m.name, m.content) for m in side] for side in step] for step in steps]
    return digest_of([ascii(files).encode()])[:16]


def new_batch(root: Path) -> Path:
    """A folder under `root` for the files of one plan. It is not yet made."""
    return root / FOLDER / f"{datetime.now():%Y-%m-%d %H.%M.%S.%f}"


def carry_out(steps: Sequence[Step], batch: Path) -> Outcome:
    """Move the files of the `steps` into a `batch`, but for the groups in which any has changed."""
    root, outcome = origin_of(batch), Outcome([], [])
    batch.parent.mkdir(exist_ok=True)
    # Another server might be moving the very file that this one keeps.
    with FileLock(batch.parent / ".lock"):
        needed = needed_files(root, list_shapes(root))
        for step in steps:
            objection = _objection(root, step)
            for name, *_ in step.moved:
                outcome.add(
                    name, objection or why_fixed(root, name, needed) or _move(root, batch, name)
                )
    return outcome


def restore(batch: Path) -> Outcome:
    """Move the files of a `batch` back, unless another has taken a name since."""
    outcome = Outcome([], [])
    with FileLock(batch.parent / ".lock"):
        for name in list(names_in(batch)):
            outcome.add(name, _move(batch, origin_of(batch), name))
        for folder, _, _ in os.walk(batch, topdown=False):
            with suppress(OSError):  # only empty ones go
                Path(folder).rmdir()
    return outcome


def origin_of(batch: Path) -> Path:
    """The folder that the files of a `batch` came from."""
    return batch.parents[1]


def batch_id(batch: Path) -> str:
    """What stands for a `batch` in addresses."""
    return shape_id(str(batch))


def names_in(batch: Path) -> Iterator[str]:
    """The paths of the files in a `batch`."""
    return (p.relative_to(batch).as_posix() for p in sorted(batch.rglob("*")) if p.is_file())


def _objection(root: Path, step: Step) -> str | None:
    for member in (*step.kept, *step.moved):
        if content_now(root / member.name) != member.content:
            return f"{member.name} has changed or is gone"
    if all(is_linked(root, member.name) for member in step.kept):
        return "only a link would be kept"
    return None


def _move(source: Path, target: Path, name: str) -> str | None:
    """None if it was done, and else the cause."""
    if os.path.lexists(target / name):
        return "another file is in its place"
    try:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).rename(target / name)
    except OSError as error:
        return one_line(error)
    return None
