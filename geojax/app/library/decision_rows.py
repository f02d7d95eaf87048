"""Finding and replacing the stored decisions on groups of duplicates."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from sqlite3 import Connection
from typing import Any, Literal, NamedTuple

# The digest of each file of a group, by its name.
Contents = Mapping[str, str]
# The names of the files to keep; or `distinct` if they are not duplicates; or None if undecided.
Decision = tuple[str, ...] | Literal["distinct"] | None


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


def decisions_by_content(database: Connection) -> dict[str, list[_DecisionRow]]:
    """Return the stored decisions under the digest of each of their files, the latest first."""
    by_content = defaultdict(list)
    for number, text, kept in database.execute("SELECT * FROM decisions ORDER BY number DESC"):
        members = json.loads(text)
        row = _DecisionRow(number, members, as_decision(json.loads(kept)))
        for content in set(members.values()):
            by_content[content].append(row)
    return by_content


def _rows_for(database: Connection, groups: Sequence[Contents]) -> list[list[_DecisionRow]]:
    """Return, for each of the `groups`, the decisions that apply to it, the latest first."""
    by_content = decisions_by_content(database)
    return [
        [s.within(group) for s in by_content[next(iter(group.values()))] if s.applies_to(group)]
        for group in groups
    ]


def decisions_on(database: Connection, groups: Sequence[Contents]) -> list[Decision]:
    """Return the latest decision that applies to each of the `groups`, or None."""
    return [rows[0].decision if rows else None for rows in _rows_for(database, groups)]


def store_decisions(
    database: Connection, groups: Sequence[Contents], decisions: Sequence[Decision]
) -> None:
    """Replace whatever was decided on each of the `groups` by its one of the `decisions`."""
    numbers = [row[:1] for rows in _rows_for(database, groups) for row in rows]
    database.executemany("DELETE FROM decisions WHERE number = ?", numbers)
    rows = [tuple(map(json.dumps, pair)) for pair in zip(groups, decisions, strict=True) if pair[1]]
    database.executemany("INSERT INTO decisions (members, kept) VALUES (?, ?)", rows)


def as_decision(value: Any) -> Decision:
    """Return a decision that has passed through JSON, which makes a list of a tuple."""
    return tuple(value) if isinstance(value, list) else value
