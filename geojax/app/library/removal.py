"""Moving duplicates aside, and back. Nothing is deleted or overwritten.

The files of one plan go into one folder, called a batch, where each keeps its relative path. A move
is a single rename. So if the process is killed, each file is in one place or the other, and its
path says where it belongs.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock

from geojax._base.errors import one_line
from geojax._base.files import digest_of
from geojax.app.library.catalogue import shape_id
from geojax.app.library.decision_rows import Decision
from geojax.app.library.dependencies import is_linked, needed_files
from geojax.app.library.groups import (
    DuplicateGroup,
    GroupMember,
    current_digest,
    reason_not_to_move,
)
from geojax.data.listing import list_shapes

# The folder in the library that receives moved files. It is hidden, so no listing enters it.
FOLDER = ".geojax-removed"


class RemovalStep(NamedTuple):
    """The plan for one group of duplicates: the members to be `kept`, and those to be `moved`."""

    kept: tuple[GroupMember, ...]
    moved: tuple[GroupMember, ...]


class MoveReport(NamedTuple):
    """The names of the files that were `moved`, and those that were `left`, each with the cause."""

    moved: list[str]
    left: list[tuple[str, str]]

    @classmethod
    def of(cls, causes: Mapping[str, str | None]) -> Self:
        """Return the report for each file's cause of being left, which is None if it was moved."""
        moved = [name for name, cause in causes.items() if not cause]
        return cls(moved, [(name, cause) for name, cause in causes.items() if cause])


def make_plan(groups: Sequence[DuplicateGroup], decisions: Sequence[Decision]) -> list[RemovalStep]:
    """Return a step for each of the `groups` whose decision keeps only some of its files."""
    steps = []
    for group, decision in zip(groups, decisions, strict=True):
        if isinstance(decision, tuple) and decision:
            kept = tuple(m for m in group.members if m.name in decision or m.fixed)
            steps.append(RemovalStep(kept, tuple(m for m in group.members if m not in kept)))
    return [step for step in steps if step.moved]


def plan_id(steps: Sequence[RemovalStep]) -> str:
    """Return a digest of a plan. A confirmation must quote it, to show which plan it is for."""
    files = [[[(m.name, m.content) for m in side] for side in step] for step in steps]
    return digest_of([ascii(files).encode()])[:16]


def new_batch(root: Path) -> Path:
    """Return the path of a new batch under `root`, named by the time. The folder is not made."""
    return root / FOLDER / f"{datetime.now():%Y-%m-%d %H.%M.%S.%f}"


def execute_removal(steps: Sequence[RemovalStep], batch: Path) -> MoveReport:
    """Move the files of the `steps` into a `batch`, skipping groups in which a file has changed."""
    root, causes = root_of(batch), {}
    batch.parent.mkdir(exist_ok=True)
    # Another server might be moving the very file that this one keeps.
    with FileLock(batch.parent / ".lock"):
        needed = needed_files(root, list_shapes(root))
        for step in steps:
            veto = _why_unsafe(root, step)
            for name, *_ in step.moved:
                causes[name] = (
                    veto or reason_not_to_move(root, name, needed) or _move(root, batch, name)
                )
    return MoveReport.of(causes)


def restore(batch: Path) -> MoveReport:
    """Move the files of a `batch` back, except where another file has taken the name since."""
    with FileLock(batch.parent / ".lock"):
        causes = {name: _move(batch, root_of(batch), name) for name in list(names_in(batch))}
        for folder, _, _ in os.walk(batch, topdown=False):
            with suppress(OSError):  # only empty ones go
                Path(folder).rmdir()
    return MoveReport.of(causes)


def root_of(batch: Path) -> Path:
    """Return the library folder that the files of a `batch` came from."""
    return batch.parents[1]


def batch_id(batch: Path) -> str:
    """Return the identifier of a `batch` in URLs."""
    return shape_id(str(batch))


def names_in(batch: Path) -> Iterator[str]:
    """Yield the relative paths of the files in a `batch`."""
    return (p.relative_to(batch).as_posix() for p in sorted(batch.rglob("*")) if p.is_file())


def _why_unsafe(root: Path, step: RemovalStep) -> str | None:
    """Return the reason why a removal `step` is no longer safe, or None if it is still safe."""
    for member in (*step.kept, *step.moved):
        if current_digest(root / member.name) != member.content:
            return f"{member.name} has changed or is gone"
    if all(is_linked(root, member.name) for member in step.kept):
        return "only a link would be kept"
    return None


def _move(source: Path, target: Path, name: str) -> str | None:
    """Move the file `name` from the folder `source` to `target`. Return any cause of failure."""
    if os.path.lexists(target / name):
        return "another file is in its place"
    try:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).rename(target / name)
    except OSError as error:
        return one_line(error)
    return None
