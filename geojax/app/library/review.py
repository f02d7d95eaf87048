"""What people have decided about a library: labels, verdicts on duplicates, and moved files.

It lies beside the index. Each change says what it replaces, so two tabs cannot overwrite each other
unawares. Text is stored as JSON, which can hold any file's name.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from geojax._base.errors import GeojaxError, StorageError, UsageError
from geojax.app.library.catalogue import Catalogue, Entry
from geojax.app.library.database import transaction

FORMAT = 1
MAX_LABEL = 200  # characters

_TABLES = (
    "labels (content TEXT, name TEXT, label TEXT NOT NULL, PRIMARY KEY (content, name))",
    "decisions (number INTEGER PRIMARY KEY, members TEXT NOT NULL, kept TEXT NOT NULL)",
    "batches (folder TEXT PRIMARY KEY)",
)

Members = Mapping[str, str]  # the digest of each file of a group, by its name
# The names of the files to keep, or that the group's files are no duplicates, or nothing yet.
Decision = tuple[str, ...] | Literal["distinct"] | None


class ConflictError(GeojaxError):
    """What a change was to replace has been changed meanwhile."""


class LabelChange(NamedTuple):
    """A new `label` for an `entry`, in place of the one that it `was`. None is no label."""

    entry: Entry
    label: str | None
    was: str | None


class _Stored(NamedTuple):
    number: int
    members: Members
    decision: Decision

    def holds_for(self, members: Members) -> bool:
        """Distinct files stay so under any names, until one more comes. A choice goes by name."""
        if self.decision == "distinct":
            return Counter(members.values()) <= Counter(self.members.values())
        return members.items() <= self.members.items() and bool(
            members.keys() & set(self.decision or ())
        )


@dataclass(frozen=True)
class Review:
    """The file at `path`, which is made when the first thing is decided."""

    path: Path

    def labels(self, catalogue: Catalogue) -> dict[str, str]:
        """The label of each file of a `catalogue` that has one, by its id."""
        with self._open() as database:
            return _labels(database, catalogue)[0]

    def follow(self, catalogue: Catalogue) -> None:
        """Note each labelled file's name and content, so that either can change next."""
        with self._open() as database:
            is_behind = _labels(database, catalogue)[1]
        if is_behind:
            self.set_labels(catalogue, [])

    def set_labels(self, catalogue: Catalogue, changes: Sequence[LabelChange]) -> None:
        """Make all the `changes`, or none. Files of the same content share their label."""
        for text in (change.label for change in changes if change.label is not None):
            if not 0 < len(text) <= MAX_LABEL or len(text.splitlines()) > 1:
                raise UsageError(f"a label is one line of 1 to {MAX_LABEL} characters")
        wanted = {change.entry.content: change.label for change in changes}
        if clash := next((e.name for e, label, _ in changes if wanted[e.content] != label), None):
            raise UsageError(f"{clash} and an identical file were given different labels")
        with self._open(writes=True) as database:
            now, followed = _labels(database, catalogue)
            for entry, label, was in changes:
                if (present := now.get(entry.id)) not in (was, label):
                    told = f"named {present!r}" if present else "left without a label"
                    raise ConflictError(
                        f"{entry.name} was {told} elsewhere, so nothing was changed"
                    )
            database.executemany("DELETE FROM labels WHERE content = ? AND name = ?", followed)
            database.executemany("DELETE FROM labels WHERE content = ?", zip(wanted))
            labelled = ((e, wanted.get(e.content, now.get(e.id))) for e in catalogue.files)
            rows = ((e.content, json.dumps(e.name), json.dumps(own)) for e, own in labelled if own)
            database.executemany("INSERT OR IGNORE INTO labels VALUES (?, ?, ?)", rows)

    def decisions(self, groups: Sequence[Members]) -> list[Decision]:
        """What holds for each of the `groups`."""
        with self._open() as database:
            return [found[0].decision if found else None for found in _stored(database, groups)]

    def decide(self, members: Members, decision: Decision, was: Decision) -> None:
        """Record a `decision` on the group with these `members`, in place of what it `was`."""
        with self._open(writes=True) as database:
            (found,) = _stored(database, [members])
            if (found[0].decision if found else None) not in (was, decision):
                raise ConflictError("this group was decided elsewhere, so nothing was changed")
            database.executemany("DELETE FROM decisions WHERE number = ?", [s[:1] for s in found])
            if decision is not None:
                row = json.dumps(members), json.dumps(decision)
                database.execute("INSERT INTO decisions (members, kept) VALUES (?, ?)", row)

    def reopen(self, contents: Iterable[str]) -> None:
        """Take back the choices on the groups that hold any of these `contents`."""
        with self._open(writes=True) as database:
            found = _by_content(database)
            choices = [s[:1] for c in contents for s in found[c] if s.decision != "distinct"]
            database.executemany("DELETE FROM decisions WHERE number = ?", choices)

    def files(self) -> list[tuple[str, str]]:
        """The name and the content of each file that has a label, or was judged and stays."""
        with self._open() as database:
            rows = database.execute("SELECT name, content FROM labels")
            files = {(json.loads(name), content) for name, content in rows}
            for _, members, kept in chain(*_by_content(database).values()):
                files |= {
                    (n, c) for n, c in members.items() if kept == "distinct" or n in (kept or ())
                }
        return sorted(files)

    def batches(self) -> list[Path]:
        """The folders that files have been moved to."""
        with self._open() as database:
            return [Path(json.loads(text)) for (text,) in database.execute("SELECT * FROM batches")]

    def add_batch(self, folder: Path) -> None:
        """Record a `folder`, before any file is moved to it."""
        with self._open(writes=True) as database:
            database.execute("INSERT OR IGNORE INTO batches VALUES (?)", [json.dumps(str(folder))])

    @contextmanager
    def _open(self, *, writes: bool = False) -> Iterator[sqlite3.Connection]:
        if writes:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        path = self.path if writes or self.path.exists() else Path(":memory:")
        with transaction(path, writes=writes) as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise StorageError(f"{self.path}: has format {found}, from a newer geojax: upgrade")
            if not found:
                for table in _TABLES:
                    database.execute(f"CREATE {'' if writes else 'TEMP'} TABLE {table}")
                database.execute(f"PRAGMA {'main' if writes else 'temp'}.user_version = {FORMAT}")
            yield database


def _labels(
    database: sqlite3.Connection, catalogue: Catalogue
) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """The labels by id, and the keys of the rows whose files have been renamed or edited.

    A label goes with the content. If no new file has that, the file was edited, and keeps it.
    """
    rows = {row[:2]: json.loads(row[2]) for row in database.execute("SELECT * FROM labels")}
    keys = {(e.content, json.dumps(e.name)): e.id for e in (catalogue.files if rows else ())}
    by_content = {content: label for (content, _), label in rows.items()}
    arrived = [key for key in keys if key not in rows]
    contents = {content for content, _ in arrived}
    names = {name for content, name in arrived if content not in by_content}
    followed = [key for key in rows if key not in keys and (key[0] in contents or key[1] in names)]
    by_name = {name: rows[content, name] for content, name in followed if content not in contents}
    found = {
        key: by_content.get(content, by_name.get(name)) for (content, name), key in keys.items()
    }
    return {key: label for key, label in found.items() if label}, followed


def _by_content(database: sqlite3.Connection) -> dict[str, list[_Stored]]:
    by_content = defaultdict(list)
    for number, text, kept in database.execute("SELECT * FROM decisions ORDER BY number DESC"):
        members, decision = json.loads(text), json.loads(kept)
        stored = _Stored(number, members, decision if decision == "distinct" else tuple(decision))
        for content in set(members.values()):
            by_content[content].append(stored)
    return by_content


def _stored(database: sqlite3.Connection, groups: Sequence[Members]) -> list[list[_Stored]]:
    """For each of the `groups`, the decisions that hold for it, the latest first."""
    by_content = _by_content(database)
    return [
        [
            stored._replace(decision=_within(stored.decision, members))
            for stored in by_content[next(iter(members.values()))]
            if stored.holds_for(members)
        ]
        for members in groups
    ]


def _within(decision: Decision, members: Members) -> Decision:
    return (
        tuple(sorted(members.keys() & set(decision))) if isinstance(decision, tuple) else decision
    )
