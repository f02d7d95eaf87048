"""The store of what users decide: labels, decisions on duplicates, and batches of moved files.

It is an SQLite file beside the index, so each change survives a kill whole, and writers take turns.
A change states the value that it replaces, so two browser tabs cannot overwrite each other
unnoticed. Text is stored as JSON, which can hold any file name.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from sqlite3 import Connection
from typing import Literal, NamedTuple

from geojax._base.errors import GeojaxError, StorageError, UsageError, one_line
from geojax.app.library.catalogue import Catalogue, CatalogueEntry

# The version of the file's tables, which is stored as SQLite's `user_version`.
FORMAT = 1
# The most characters in a label.
MAX_LABEL = 200

# How long to wait for another writer to finish.
_LOCK_SECONDS = 30
# The definitions of the tables. Names, labels, members and folders are stored as JSON.
_TABLES = (
    "labels (content TEXT, name TEXT, label TEXT NOT NULL, PRIMARY KEY (content, name))",
    "decisions (number INTEGER PRIMARY KEY, members TEXT NOT NULL, kept TEXT NOT NULL)",
    "batches (folder TEXT PRIMARY KEY)",
)

# The digest of each file of a group, by its name.
Contents = Mapping[str, str]
# The names of the files to keep; or `distinct` if they are not duplicates; or None if undecided.
Decision = tuple[str, ...] | Literal["distinct"] | None


class ConflictError(GeojaxError):
    """The value that a change was to replace has itself been changed in the meantime."""


class LabelChange(NamedTuple):
    """A new `label` for an `entry`, in place of the one that it `was`. None means no label."""

    entry: CatalogueEntry
    label: str | None
    was: str | None


class _DecisionRow(NamedTuple):
    """A row of the table of decisions: its `number`, the group's `members`, and the `decision`."""

    number: int
    members: Contents
    decision: Decision

    def applies_to(self, members: Contents) -> bool:
        """Return whether this decision still applies to a group with these `members`.

        `distinct` holds through renames, until the group gains a file. A choice of files holds
        while every member has its old name and content, and one of the chosen files remains.
        """
        if self.decision == "distinct":
            return Counter(members.values()) <= Counter(self.members.values())
        keeps_one = not members.keys().isdisjoint(self.decision or ())
        return keeps_one and members.items() <= self.members.items()

    def within(self, members: Contents) -> "_DecisionRow":
        """Return a copy that keeps only those of its files that are among the `members`."""
        if not isinstance(self.decision, tuple):
            return self
        return self._replace(decision=tuple(sorted(members.keys() & set(self.decision))))


@dataclass(frozen=True)
class Review:
    """The review file at `path`, which is created when the first thing is decided."""

    path: Path

    def labels(self, catalogue: Catalogue) -> dict[str, str]:
        """Return the label of each labelled file in a `catalogue`, by its id."""
        with self._transaction() as database:
            return _match_labels(database, catalogue)[0]

    def follow(self, catalogue: Catalogue) -> None:
        """Update the stored names and digests of labelled files that were renamed or edited.

        A label is found by either one, so this lets it survive the next change too.
        """
        with self._transaction() as database:
            outdated = _match_labels(database, catalogue)[1]
        if outdated:
            self.set_labels(catalogue, [])

    def set_labels(self, catalogue: Catalogue, changes: Sequence[LabelChange]) -> None:
        """Make all the `changes`, or none. Files of the same content share their label."""
        for text in (change.label for change in changes if change.label is not None):
            if not 0 < len(text) <= MAX_LABEL or len(text.splitlines()) > 1:
                raise UsageError(f"a label is one line of 1 to {MAX_LABEL} characters")
        wanted = {change.entry.content: change.label for change in changes}
        if clash := next((e.name for e, label, _ in changes if wanted[e.content] != label), None):
            raise UsageError(f"{clash} and an identical file were given different labels")
        with self._transaction(writes=True) as database:
            current, outdated = _match_labels(database, catalogue)
            for entry, label, was in changes:
                if (present := current.get(entry.id)) not in (was, label):
                    how = f"named {present!r}" if present else "left without a label"
                    raise ConflictError(f"{entry.name} was {how} elsewhere, so nothing was changed")
            database.executemany("DELETE FROM labels WHERE content = ? AND name = ?", outdated)
            database.executemany("DELETE FROM labels WHERE content = ?", zip(wanted))
            labelled = ((e, wanted.get(e.content, current.get(e.id))) for e in catalogue.files)
            rows = ((e.content, json.dumps(e.name), json.dumps(own)) for e, own in labelled if own)
            database.executemany("INSERT OR IGNORE INTO labels VALUES (?, ?, ?)", rows)

    def decisions(self, groups: Sequence[Contents]) -> list[Decision]:
        """Return the latest decision that applies to each of the `groups`, or None."""
        with self._transaction() as database:
            return [rows[0].decision if rows else None for rows in _decisions_for(database, groups)]

    def decide(self, members: Contents, decision: Decision, was: Decision) -> None:
        """Record a `decision` on the group with these `members`.

        Raises:
            ConflictError: The stored decision is neither the new one nor the one that it `was`.
        """
        with self._transaction(writes=True) as database:
            (found,) = _decisions_for(database, [members])
            if (found[0].decision if found else None) not in (was, decision):
                raise ConflictError("this group was decided elsewhere, so nothing was changed")
            database.executemany("DELETE FROM decisions WHERE number = ?", [s[:1] for s in found])
            if decision is not None:
                row = json.dumps(members), json.dumps(decision)
                database.execute("INSERT INTO decisions (members, kept) VALUES (?, ?)", row)

    def reopen(self, contents: Iterable[str]) -> None:
        """Delete the choices of files to keep, in all groups that hold any of these `contents`."""
        with self._transaction(writes=True) as database:
            found = _decisions_by_content(database)
            choices = [s[:1] for c in contents for s in found[c] if s.decision != "distinct"]
            database.executemany("DELETE FROM decisions WHERE number = ?", choices)

    def files(self) -> list[tuple[str, str]]:
        """Return the name and digest of each file that is labelled, or was reviewed and kept."""
        with self._transaction() as database:
            rows = database.execute("SELECT name, content FROM labels")
            files = {(json.loads(name), content) for name, content in rows}
            for _, members, kept in chain(*_decisions_by_content(database).values()):
                files |= {(n, members[n]) for n in (members if kept == "distinct" else kept or ())}
        return sorted(files)

    def batches(self) -> list[Path]:
        """Return the folders that files have been moved aside to."""
        with self._transaction() as database:
            return [Path(json.loads(text)) for (text,) in database.execute("SELECT * FROM batches")]

    def add_batch(self, folder: Path) -> None:
        """Record the `folder` of a batch. Call this before any file is moved into it."""
        with self._transaction(writes=True) as database:
            database.execute("INSERT OR IGNORE INTO batches VALUES (?)", [json.dumps(str(folder))])

    @contextmanager
    def _transaction(self, *, writes: bool = False) -> Iterator[Connection]:
        """Yield a connection in a transaction. If it `writes`, other writers wait until it ends."""
        if writes:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        path = self.path if writes or self.path.exists() else Path(":memory:")
        try:
            with closing(sqlite3.connect(path, _LOCK_SECONDS, isolation_level=None)) as database:
                database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                self._prepare_tables(database, writes)
                yield database
                database.execute("COMMIT")
        except sqlite3.Error as error:
            raise StorageError(f"{path}: {one_line(error)}") from error

    def _prepare_tables(self, database: Connection, writes: bool) -> None:
        """Create the tables if the database is new, or raise `StorageError` for a newer format.

        A connection that only reads gets temporary tables, so that it does not change the file.
        """
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise StorageError(f"{self.path}: has format {found}, from a newer geojax: upgrade")
        if not found:
            for table in _TABLES:
                database.execute(f"CREATE {'' if writes else 'TEMP'} TABLE {table}")
            database.execute(f"PRAGMA {'main' if writes else 'temp'}.user_version = {FORMAT}")


def _match_labels(
    database: Connection, catalogue: Catalogue
) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """Match the stored labels to a `catalogue`'s files.

    A label follows its file's content through a rename. If no new file has that content, the file
    was edited, and the label follows its name.

    Returns:
        The labels by id, and the (content, name) keys of the rows that are out of date.
    """
    rows = {row[:2]: json.loads(row[2]) for row in database.execute("SELECT * FROM labels")}
    keys = {(e.content, json.dumps(e.name)): e.id for e in (catalogue.files if rows else ())}
    by_content = {content: label for (content, _), label in rows.items()}
    new = [key for key in keys if key not in rows]
    contents = {content for content, _ in new}
    names = {name for content, name in new if content not in by_content}
    outdated = [key for key in rows if key not in keys and (key[0] in contents or key[1] in names)]
    by_name = {name: rows[content, name] for content, name in outdated if content not in contents}
    found = ((key, by_content.get(c, by_name.get(name))) for (c, name), key in keys.items())
    return {key: label for key, label in found if label}, outdated


def _decisions_by_content(database: Connection) -> dict[str, list[_DecisionRow]]:
    """Return the stored decisions under the digest of each of their files, the latest first."""
    by_content = defaultdict(list)
    for number, text, kept in database.execute("SELECT * FROM decisions ORDER BY number DESC"):
        members, decision = json.loads(text), json.loads(kept)
        row = _DecisionRow(number, members, decision if decision == "distinct" else tuple(decision))
        for content in set(members.values()):
            by_content[content].append(row)
    return by_content


def _decisions_for(database: Connection, groups: Sequence[Contents]) -> list[list[_DecisionRow]]:
    """Return, for each of the `groups`, the decisions that apply to it, the latest first."""
    by_content = _decisions_by_content(database)
    return [
        [s.within(group) for s in by_content[next(iter(group.values()))] if s.applies_to(group)]
        for group in groups
    ]
