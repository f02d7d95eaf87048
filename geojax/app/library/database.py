"""SQLite files, which keep each change whole through a kill, and take turns between writers."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from geojax._base.errors import StorageError, one_line

_PATIENCE = 30  # seconds


@contextmanager
def transaction(path: Path, *, writes: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection to the file at `path`. If it `writes`, no one else does until the block ends."""
    try:
        with closing(sqlite3.connect(path, _PATIENCE, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield connection
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise StorageError(f"{path}: {one_line(error)}") from error
