"""The SQLite file in which a library's labels, decisions and history are kept.

Each change survives a kill whole, and writers take turns. Text is stored as JSON, which can hold
any file name.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection

from geojax._base.errors import GeojaxError, StorageError, one_line

# The statements that bring the tables from each format to the next, starting from an empty file.
_MIGRATIONS = (
    (
        "CREATE TABLE labels (content TEXT, name TEXT, label TEXT NOT NULL, "
        "PRIMARY KEY (content, name))",
        "CREATE TABLE decisions (number INTEGER PRIMARY KEY, members TEXT NOT NULL, "
        "kept TEXT NOT NULL)",
        "CREATE TABLE batches (folder TEXT PRIMARY KEY)",
    ),
    (
        "ALTER TABLE labels ADD source TEXT NOT NULL DEFAULT 'unknown'",
        "ALTER TABLE labels ADD fingerprint BLOB",
        "ALTER TABLE labels ADD is_gone INTEGER NOT NULL DEFAULT 0",
        "CREATE TABLE history (number INTEGER PRIMARY KEY, time TEXT NOT NULL, text TEXT NOT NULL, "
        "kind TEXT NOT NULL, is_undone INTEGER NOT NULL, details TEXT NOT NULL)",
        "CREATE TABLE revision (number INTEGER NOT NULL)",
        "INSERT INTO revision VALUES (0)",
    ),
)
# The version of the file's tables, which is stored as SQLite's `user_version`.
FORMAT = len(_MIGRATIONS)
# How long to wait for another writer to finish.
_LOCK_SECONDS = 30


class ConflictError(GeojaxError):
    """The value that a change was to replace has itself been changed in the meantime."""


@contextmanager
def transaction(path: Path, *, writes: bool = False) -> Iterator[Connection]:
    """Yield a connection to the file at `path`, in a transaction and in the current format.

    If it `writes`, other writers wait until it ends. Otherwise the file is never changed: one of an
    earlier format is migrated in a copy in memory.

    Raises:
        StorageError: The file is damaged, cannot be written, or is from a newer geojax.
    """
    if writes:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(_connect(path, writes)) as database:
            database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            if (found := _format_of(database)) > FORMAT:
                raise StorageError(f"{path}: has format {found}, from a newer geojax: upgrade")
            for number, statements in enumerate(_MIGRATIONS[found:], found + 1):
                for statement in (*statements, f"PRAGMA user_version = {number}"):
                    database.execute(statement)
            yield database
            if writes:
                database.execute("UPDATE revision SET number = number + 1")
            database.execute("COMMIT")
    except sqlite3.Error as error:
        raise StorageError(f"{path}: {one_line(error)}") from error


def revision_of(path: Path) -> int:
    """Return a number that grows whenever any process commits a change to the file at `path`."""
    with transaction(path) as database:
        return database.execute("SELECT number FROM revision").fetchone()[0]


def _connect(path: Path, writes: bool) -> Connection:
    """Open the file at `path` or, for reading one that is absent or outdated, a copy in memory."""

    def connect(target: Path | str) -> Connection:
        return sqlite3.connect(target, _LOCK_SECONDS, isolation_level=None)

    if not (writes or path.exists()):
        return connect(":memory:")
    database = connect(path)
    try:
        if writes or _format_of(database) >= FORMAT:
            return database
        database.backup(copy := connect(":memory:"))
    except sqlite3.Error:
        database.close()
        raise
    database.close()
    return copy


def _format_of(database: Connection) -> int:
    """Return the format of a `database`, which is 0 if it is new."""
    return database.execute("PRAGMA user_version").fetchone()[0]
