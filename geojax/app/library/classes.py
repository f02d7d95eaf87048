"""Work on whole classes of labels: reading them in, and pointing out second spellings."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, cast, get_args

from geojax._base.files import decode, from_text
from geojax.app.library.catalogue import Catalogue, CatalogueEntry
from geojax.app.library.label_rows import Label, Source
from geojax.app.library.review import LabelChange
from geojax.data.collection import label_files
from geojax.data.tables.label_columns import Columns

# The headings of the label file that the app saves.
HEADINGS = "path", "label", "source"
# Shorter names that differ in one letter are often different words, such as "nut" and "cut".
_MIN_TYPO_LENGTH = 5


class LabelImport(NamedTuple):
    """The `changes` that reading labels calls for, and `notes` on what was left out."""

    changes: list[LabelChange]
    notes: list[str]


def read_labels(catalogue: Catalogue, present: dict[str, Label], file: Path | None) -> LabelImport:
    """Read the labels of a `catalogue`'s files from a label `file`, or else from their folders.

    A file's labels replace the `present` ones, and those of folders only fill the gaps.
    """
    entry_at = {catalogue.path(entry): entry for entry in catalogue.files}
    found = label_files(catalogue.root, list(entry_at), file, Columns())
    sources, by_content = _saved_sources(file), defaultdict[str, dict[str, CatalogueEntry]](dict)
    for member in found.members:
        if member.label and (entry := entry_at.get(cast(Path, member.shape))):
            by_content[entry.content][member.label.strip()] = entry
    # The reader's note on the column that it left out does not hold for a file of the app's own.
    notes = [note for note in found.notes if not (sources and note.endswith(f"not {HEADINGS[2]}"))]
    changes, notes = [], [*notes, *map(str, found.failures)]
    for entries in by_content.values():
        (text, entry), was = next(iter(entries.items())), None
        if entry.id in present:
            was = present[entry.id].text
        if len(entries) > 1:
            names = " and ".join(other.name for other in entries.values())
            notes.append(f"{names} are identical but have different labels, so they got none")
        elif text != was and (file or not was):
            changes.append(LabelChange(entry, text, was, sources.get(entry.name, "imported")))
    return LabelImport(changes, notes)


def second_spellings(classes: Iterable[str]) -> list[tuple[str, str]]:
    """Return the pairs of `classes` that seem to be one name.

    They differ in case, in punctuation, in a plural's s, or in one letter of a longer word. Numbers
    are never taken for typing errors.
    """
    by_key = defaultdict(list)
    for name in sorted(classes):
        plain = re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", name.casefold()).removesuffix("s")
        # Two words within one edit of each other share a word with at most one letter left out.
        positions = range(len(plain)) if len(plain) >= _MIN_TYPO_LENGTH else ()
        shorter = (plain[:n] + plain[n + 1 :] for n in positions if plain[n].isalpha())
        for key in {plain or name, *shorter}:
            by_key[key].append(name)
    return sorted({pair for names in by_key.values() for pair in combinations(names, 2)})


def _saved_sources(file: Path | None) -> dict[str, Source]:
    """Return the source of each label by its path, if the app itself saved the label `file`."""
    is_table = file and file.suffix.lower() == ".csv"
    rows = csv.reader(decode(file.read_bytes()).splitlines() if file and is_table else [])
    if tuple(next(rows, ())) != HEADINGS:
        return {}
    known = (row for row in rows if len(row) == len(HEADINGS) and row[2] in get_args(Source))
    return {from_text(path): cast(Source, source) for path, _, source in known}
