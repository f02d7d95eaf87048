"""The store of what users decide: labels, decisions on duplicates, and batches of moved files.

A change states the value that it replaces, so two browser tabs cannot overwrite each other
unnoticed. Each goes into the history, from which it can be undone.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path, PurePosixPath
from sqlite3 import Connection
from typing import Any, NamedTuple

from geojax._base.errors import UsageError
from geojax.app.library import history
from geojax.app.library.catalogue import Catalogue, CatalogueEntry
from geojax.app.library.database import ConflictError, revision_of, transaction
from geojax.app.library.decision_rows import (
    Contents,
    Decision,
    as_decision,
    decisions_by_content,
    decisions_on,
    store_decisions,
)
from geojax.app.library.label_rows import (
    Label,
    Labelling,
    Source,
    match_labels,
    newly_gone,
    store_labels,
)

# The most characters in a label.
MAX_LABEL = 200


class LabelChange(NamedTuple):
    """A new `label` from a `source` for an `entry`, in place of the one that it `was`.

    None means no label.
    """

    entry: CatalogueEntry
    label: str | None
    was: str | None
    source: Source = "typed"


class DecisionChange(NamedTuple):
    """A new `decision` on the group with these `members`, in place of the one that it `was`."""

    members: Contents
    decision: Decision
    was: Decision


@dataclass(frozen=True)
class Review:
    """The review file at `path`, which is created when the first thing is decided."""

    path: Path

    @property
    def revision(self) -> int:
        """A number that grows with every change."""
        return revision_of(self.path)

    def labelling(self, catalogue: Catalogue) -> Labelling:
        """Return the stored labels, matched to the files of a `catalogue`."""
        return _labelling_at(self.path, catalogue, self.revision)

    def labels(self, catalogue: Catalogue) -> dict[str, str]:
        """Return the text of the label of each labelled file in a `catalogue`, by its id."""
        return {key: label.text for key, label in self.labelling(catalogue).labels.items()}

    def follow(self, catalogue: Catalogue) -> None:
        """Record which labelled files have been renamed, edited or deleted.

        A label is found by its name or its content, so this lets it survive the next change too.
        """
        found = self.labelling(catalogue)
        if found.unsaved or found.replaced or newly_gone(found, catalogue):
            self.set_labels(catalogue, [])

    def set_labels(
        self, catalogue: Catalogue, changes: Sequence[LabelChange], text: str | None = None
    ) -> None:
        """Make all the `changes`, or none. Files of the same content share their label.

        `text` describes them in the history, and by default is made from them.
        """
        for given in (change.label for change in changes if change.label is not None):
            _check_label(given)
        wanted = {c.entry.content: Label(c.label, c.source) if c.label else None for c in changes}
        for entry, label, *_ in changes:
            if _text_of(wanted[entry.content]) != label:
                raise UsageError(f"{entry.name} and an identical file were given different labels")
        with transaction(self.path, writes=True) as database:
            found = match_labels(database, catalogue)
            for entry, label, was, _ in changes:
                if (present := _text_of(found.labels.get(entry.id))) not in (was, label):
                    how = f"named {present!r}" if present else "left without a label"
                    raise ConflictError(f"{entry.name} was {how} elsewhere, so nothing was changed")
            store_labels(database, catalogue, found, wanted)
            steps = (
                (e.content, e.name, found.labels.get(e.id), wanted[e.content]) for e, *_ in changes
            )
            if made := [step for step in steps if step[2] != step[3]]:
                history.record(database, text or _describe_labels(made), "labels", made)

    def rename_class(self, catalogue: Catalogue, was: str, label: str) -> int:
        """Give the class that `was` so named another `label`, and count the contents that had it.

        Files that are away are renamed too, so that they do not bring the old name back.
        """
        _check_label(label)
        with transaction(self.path, writes=True) as database:
            found = match_labels(database, catalogue)
            rows = {row.content: (row.name, row.label) for row in found.absent}
            rows |= {catalogue[k].content: (catalogue[k].name, v) for k, v in found.labels.items()}
            steps = [
                (content, name, old, old._replace(text=label))
                for content, (name, old) in rows.items()
                if old.text == was != label
            ]
            store_labels(database, catalogue, found, {step[0]: step[3] for step in steps})
            is_merge = any(own.text == label for own in found.labels.values())
            text = f"Merged “{was}” into “{label}”" if is_merge else f"Renamed “{was}” to “{label}”"
            if steps:
                history.record(database, text, "labels", steps)
        return len(steps)

    def decisions(self, groups: Sequence[Contents]) -> list[Decision]:
        """Return the latest decision that applies to each of the `groups`, or None."""
        with transaction(self.path) as database:
            return decisions_on(database, groups)

    def decide(self, changes: Sequence[DecisionChange]) -> None:
        """Make all these `changes` to the decisions on groups, or none.

        Raises:
            ConflictError: A stored decision is neither the new one nor the one that it `was`.
        """
        groups, wanted = [c.members for c in changes], [c.decision for c in changes]
        with transaction(self.path, writes=True) as database:
            present = decisions_on(database, groups)
            if any(own not in (c.was, c.decision) for own, c in zip(present, changes, strict=True)):
                raise ConflictError("this group was decided elsewhere, so nothing was changed")
            store_decisions(database, groups, wanted)
            if made := [s for s in zip(groups, present, wanted, strict=True) if s[1] != s[2]]:
                history.record(database, _describe_decisions(made), "decisions", made)

    def reopen(self, contents: Iterable[str]) -> None:
        """Delete the choices of files to keep, in all groups that hold any of these `contents`."""
        with transaction(self.path, writes=True) as database:
            found = decisions_by_content(database)
            choices = [s[:1] for c in contents for s in found[c] if s.decision != "distinct"]
            database.executemany("DELETE FROM decisions WHERE number = ?", choices)

    def files(self) -> list[tuple[str, str]]:
        """Return the name and digest of each file that is labelled, or was reviewed and kept."""
        with transaction(self.path) as database:
            rows = database.execute("SELECT name, content FROM labels WHERE NOT is_gone")
            files = {(json.loads(name), content) for name, content in rows}
            for _, members, kept in chain(*decisions_by_content(database).values()):
                files |= {(n, members[n]) for n in (members if kept == "distinct" else kept or ())}
        return sorted(files)

    def batches(self) -> list[Path]:
        """Return the folders that files have been moved aside to."""
        with transaction(self.path) as database:
            return [Path(json.loads(text)) for (text,) in database.execute("SELECT * FROM batches")]

    def add_batch(self, folder: Path) -> None:
        """Record the `folder` of a batch. Call this before any file is moved into it."""
        with transaction(self.path, writes=True) as database:
            database.execute("INSERT OR IGNORE INTO batches VALUES (?)", [json.dumps(str(folder))])

    def record_move(self, batch: Path, count: int) -> None:
        """Add to the history that so many files were moved into a `batch`."""
        with transaction(self.path, writes=True) as database:
            history.record(database, f"Moved {_count(count, 'file')} aside", "move", batch.name)

    def record_restore(self, batch: Path) -> None:
        """Mark the move into a `batch` as undone."""
        with transaction(self.path, writes=True) as database:
            query = "UPDATE history SET is_undone = 1 WHERE kind = 'move' AND details = ?"
            database.execute(query, [json.dumps(batch.name)])

    def changes(self, offset: int, limit: int, *, in_effect: bool = False) -> list[history.Change]:
        """Return a page of the changes, the latest first. `in_effect` leaves out undone ones."""
        with transaction(self.path) as database:
            return history.latest(database, offset, limit, in_effect=in_effect)

    def batch_name(self, number: int) -> str | None:
        """Return the name of the batch that the change with this `number` filled, if it moved."""
        with transaction(self.path) as database:
            change, details = history.look_up(database, number)
        return details if change.kind == "move" else None

    def set_undone(self, catalogue: Catalogue, number: int, is_undone: bool) -> int:
        """Undo the change of labels or decisions with this `number`, or make it again.

        Returns:
            How many of its labels or decisions were left alone, because a later change has replaced
            them or their files are gone.
        """
        with transaction(self.path, writes=True) as database:
            change, steps = history.look_up(database, number)
            if change.is_undone == is_undone:
                return 0
            steps = [
                (*key, new, old) if is_undone else (*key, old, new) for *key, old, new in steps
            ]
            if change.kind == "labels":
                made = _replay_labels(database, catalogue, steps)
            else:
                made = _replay_decisions(database, steps)
            # The latest change is always marked, so that undoing can go on to the one before it.
            latest = history.latest(database, 0, 1, in_effect=True)
            if made or (latest and latest[0].number == number):
                history.mark(database, number, is_undone=is_undone)
            return len(steps) - made


@lru_cache(maxsize=2)
def _labelling_at(path: Path, catalogue: Catalogue, revision: int) -> Labelling:
    """Match the labels in the file at `path` to a `catalogue`, once for each `revision`."""
    with transaction(path) as database:
        return match_labels(database, catalogue)


def _check_label(label: str) -> None:
    """Raise a `UsageError` unless a `label` is one line that is not too long."""
    if not 0 < len(label) <= MAX_LABEL or len(label.splitlines()) > 1:
        raise UsageError(f"a label is one line of 1 to {MAX_LABEL} characters")


def _replay_labels(database: Connection, catalogue: Catalogue, steps: Sequence[Any]) -> int:
    """Make those `steps` of the history whose old label is still in place, and count them."""
    found, wanted, made = match_labels(database, catalogue), dict[str, Label | None](), 0
    present: dict[str, Label | None] = {row.content: row.label for row in found.absent}
    present |= {entry.content: found.labels.get(entry.id) for entry in catalogue.files}
    content_at = {entry.name: entry.content for entry in catalogue.files}
    for content, name, old, new in steps:
        # A label may have passed to an edit of the file, which then has it under the same name.
        holders = {content, content_at.get(name, content) if old else content} & present.keys()
        fitting = [own for own in holders if _text_of(present[own]) == _text_of(old)]
        wanted |= dict.fromkeys(fitting, new and Label(*new))
        made += bool(fitting)
    store_labels(database, catalogue, found, wanted)
    return made


def _replay_decisions(database: Connection, steps: Sequence[Any]) -> int:
    """Make those `steps` of the history whose old decision is still in place, and count them."""
    present = decisions_on(database, [members for members, *_ in steps])
    valid = [step for step, own in zip(steps, present, strict=True) if own == as_decision(step[1])]
    store_decisions(database, [step[0] for step in valid], [as_decision(step[2]) for step in valid])
    return len(valid)


def _describe_labels(steps: Sequence[tuple[str, str, Label | None, Label | None]]) -> str:
    """Say in words what some `steps` did to the labels."""
    what = PurePosixPath(steps[0][1]).name if len(steps) == 1 else _count(len(steps), "shape")
    labels = {new for *_, new in steps}
    if labels == {None}:
        return f"Took the label from {what}"
    texts = set(map(_text_of, labels))
    how = f" “{texts.pop()}”" if len(texts) == 1 else ""
    is_accepted = all(label and label.source == "accepted" for label in labels)
    return (
        f"Accepted{how or ' the suggestions'} for {what}" if is_accepted else f"Named {what}{how}"
    )


def _describe_decisions(steps: Sequence[tuple[Contents, Decision, Decision]]) -> str:
    """Say in words what some `steps` did to the decisions."""
    if len(steps) > 1:
        return f"Decided on {len(steps):,} groups of duplicates"
    members, _, decision = steps[0]
    group = f"the {len(members)} copies of {PurePosixPath(next(iter(members))).name}"
    if isinstance(decision, tuple):
        return f"Chose to keep {len(decision)} of {group}"
    return f"Marked {group} as no duplicates" if decision else f"Reopened {group}"


def _count(number: int, noun: str) -> str:
    """Return a `number` with a `noun` in the singular or the plural."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _text_of(label: Sequence[str] | None) -> str | None:
    """Return the text of a `label`, which may have passed through JSON, or None for none."""
    return label[0] if label else None
