"""The history of the changes to a library's labels, decisions and files."""

import json
from datetime import datetime
from sqlite3 import Connection
from typing import Any, Literal, NamedTuple

from geojax.app.library.catalogue import NotFoundError

ChangeKind = Literal["labels", "decisions", "move"]


class Change(NamedTuple):
    """One entry of the history.

    Attributes:
        number: Its position, from 1.
        time: When it was made, in ISO 8601.
        text: What it did, in words.
        kind: What it changed.
        is_undone: Whether it has been undone.
    """

    number: int
    time: str
    text: str
    kind: ChangeKind
    is_undone: bool


def record(database: Connection, text: str, kind: ChangeKind, details: Any) -> None:
    """Add a change to the history, with the JSON `details` by which it can be undone."""
    time = datetime.now().astimezone().isoformat("T", "seconds")
    row = time, json.dumps(text), kind, json.dumps(details)
    database.execute("INSERT INTO history VALUES (NULL, ?, ?, ?, 0, ?)", row)


def latest(database: Connection, offset: int, limit: int, *, in_effect: bool) -> list[Change]:
    """Return a page of the changes, the latest first. `in_effect` leaves out the undone ones."""
    where = "WHERE NOT is_undone" if in_effect else ""
    query = f"SELECT {', '.join(Change._fields)} FROM history {where} ORDER BY number DESC"
    return list(map(_as_change, database.execute(f"{query} LIMIT ? OFFSET ?", (limit, offset))))


def look_up(database: Connection, number: int) -> tuple[Change, Any]:
    """Return the change with this `number`, and its details."""
    if not (row := database.execute("SELECT * FROM history WHERE number = ?", [number]).fetchone()):
        raise NotFoundError("the history has no such change")
    return _as_change(row[:-1]), json.loads(row[-1])


def mark(database: Connection, number: int, *, is_undone: bool) -> None:
    """Record that the change with this `number` has been undone, or made again."""
    database.execute("UPDATE history SET is_undone = ? WHERE number = ?", (is_undone, number))


def _as_change(row: tuple) -> Change:
    """Decode a `row` of the table, without its details."""
    number, time, text, kind, is_undone = row
    return Change(number, time, json.loads(text), kind, bool(is_undone))
