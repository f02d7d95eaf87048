"""Finding the stored label of each file, through renames, edits and backups.

A label belongs to a file's content. If a labelled name has new content, the label stays only if the
file still holds the same thing.
"""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from sqlite3 import Connection
from typing import Literal, NamedTuple

import numpy as np

from geojax.app.library.catalogue import Catalogue, CatalogueEntry
from geojax.mesh.io.archives import status_of

# How a label came about. Labels of format 1 are `unknown`.
Source = Literal["typed", "accepted", "imported", "unknown"]

# An edited file holds the same thing if its fingerprint moved by less than this. That is so for 90%
# of the pairs of revisions of the Original Prusa i3's parts, and 17% of the pairs of other parts.
_MAX_EDIT = 0.15
# Another export of the same shape moves it by less than this. Set by judgement.
_MAX_EXPORT = 0.003


class Label(NamedTuple):
    """The `text` of a label, and its `source`."""

    text: str
    source: Source


class _Row(NamedTuple):
    """A stored label, with the file that it was last seen on."""

    content: str
    name: str
    label: Label
    fingerprint: bytes | None
    is_gone: bool


class Labelling(NamedTuple):
    """The stored labels, matched to the files of a catalogue.

    Attributes:
        labels: The label of each labelled file, by its id.
        former: For an unlabelled file that changed beyond recognition, the label that it had.
        unsaved: The labelled files whose rows lack their present name, content or fingerprint.
        replaced: The rows that those take the place of.
        absent: The rows whose files are not in the catalogue.
    """

    labels: dict[str, Label]
    former: dict[str, str]
    unsaved: list[CatalogueEntry]
    replaced: list[_Row]
    absent: list[_Row]


def match_labels(database: Connection, catalogue: Catalogue) -> Labelling:
    """Match the labels in a `database` to the files of a `catalogue`."""
    rows = {
        (content, name): _Row(content, name, Label(text, source), *rest)
        for content, name, text, source, *rest in _read_rows(database)
    }
    if not rows:
        return Labelling({}, {}, [], [], [])
    by_content = {row.content: row.label for row in rows.values()}
    present = {(entry.content, entry.name) for entry in catalogue.files}
    left = [row for key, row in rows.items() if key not in present]
    by_name = {row.name: row for row in sorted(left, key=lambda row: not row.is_gone)}
    heirs = {e.content: e.name for e in catalogue.files if (e.content, e.name) not in rows}
    former, edited = {}, set()
    for entry in catalogue.files:
        is_new = entry.content and entry.content not in by_content  # it is empty before indexing
        if is_new and (row := by_name.get(entry.name)):
            if _is_edit(row, catalogue.fingerprint(entry), heirs.get(row.content)):
                by_content[entry.content] = row.label
                edited.add(row)
            elif not row.is_gone and row.content not in heirs:
                former[entry.id] = row.label.text
    labels, unsaved = {}, []
    for entry in catalogue.files:
        if label := by_content.get(entry.content):
            labels[entry.id], row = label, rows.get((entry.content, entry.name))
            lacks = row and not row.fingerprint and catalogue.fingerprint(entry) is not None
            unsaved += [entry] * bool(not row or row.is_gone or lacks)
    replaced = [row for row in left if row in edited or row.content in heirs]
    absent = [row for row in left if not (row in edited or row.content in heirs)]
    return Labelling(labels, former, unsaved, replaced, absent)


def newly_gone(found: Labelling, catalogue: Catalogue) -> list[_Row]:
    """Return the rows whose files have left the disk, and are not marked as gone yet."""
    rows = (row for row in found.absent if not row.is_gone and catalogue.root.exists())
    return [row for row in rows if status_of(catalogue.root / row.name) is None]


def store_labels(
    database: Connection,
    catalogue: Catalogue,
    found: Labelling,
    changes: Mapping[str, Label | None],
) -> None:
    """Bring the rows up to date with what was `found`, and make `changes`, given by content."""

    def keys(rows: Iterable[_Row]) -> list[tuple[str, str]]:
        return [(row.content, json.dumps(row.name)) for row in rows]

    by_key = "WHERE content = ? AND name = ?"
    database.executemany(f"DELETE FROM labels {by_key}", keys(found.replaced))
    gone = keys(newly_gone(found, catalogue))
    database.executemany(f"UPDATE labels SET is_gone = 1 {by_key}", gone)
    database.executemany("DELETE FROM labels WHERE content = ?", zip(changes))
    for row in found.absent:
        if label := changes.get(row.content):
            texts = json.dumps(row.name), json.dumps(label.text)
            stored = row.content, *texts, label.source, row.fingerprint, row.is_gone
            database.execute("INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?)", stored)
    for entry in {*found.unsaved, *(e for e in catalogue.files if e.content in changes)}:
        if label := changes.get(entry.content, found.labels.get(entry.id)):
            values = catalogue.fingerprint(entry)
            fingerprint = None if values is None else values.astype("<f4").tobytes()
            texts = json.dumps(entry.name), json.dumps(label.text)
            new = entry.content, *texts, label.source, fingerprint
            database.execute("INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?, ?, 0)", new)


def _read_rows(database: Connection) -> list[tuple]:
    """Return the rows of the table of labels, with their names and labels decoded."""
    rows = database.execute("SELECT * FROM labels").fetchall()
    # One call decodes all of them several times as fast as a call for each does.
    texts = json.loads("[" + ",".join(f"[{row[1]},{row[2]}]" for row in rows) + "]")
    return [(row[0], *own, *row[3:]) for row, own in zip(rows, texts, strict=True)]


def _is_edit(row: _Row, fingerprint: np.ndarray | None, heir: str | None) -> bool:
    """Return whether the file that now has the name of a `row` is an edit of the row's file.

    `fingerprint` is the new file's, and `heir` is the name of a file that has the old content. One
    that is named after the row's file is its backup. A name that was freed first counts as reused,
    unless the same shape has come back.
    """
    stem = re.escape(PurePosixPath(row.name).stem)
    if (
        heir
        and not row.is_gone
        and re.search(rf"(?<![^\W_]){stem}(?![^\W_])", PurePosixPath(heir).name)
    ):
        return True
    if row.fingerprint and fingerprint is not None:
        gap = np.linalg.norm(np.frombuffer(row.fingerprint, "<f4") - fingerprint)
        return bool(gap < (_MAX_EXPORT if row.is_gone else _MAX_EDIT))
    return not (heir or row.is_gone)
