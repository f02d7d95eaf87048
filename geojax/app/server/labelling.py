"""The routes for labels: suggestions, changes, classes and label files."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from geojax._base.errors import DataError, UsageError
from geojax._base.files import write_csv
from geojax.app.library.classes import HEADINGS, read_labels, second_spellings
from geojax.app.library.database import ConflictError
from geojax.app.library.label_rows import Labelling
from geojax.app.library.library import BusyError, Library
from geojax.app.library.review import LabelChange
from geojax.app.library.suggestions import LabelSuggestion
from geojax.app.server.common import (
    JsonReply,
    Limit,
    Offset,
    OpenLibrary,
    PageRequest,
    attachment,
    label_json,
    shape_json,
    version_of,
)

router = APIRouter()

# The lists of shapes: two orders of the unlabelled ones, the labelled ones, and those of them whose
# label is an accepted suggestion.
Shown = Literal["doubtful", "sure", "named", "accepted"]

# The number of shapes on a page.
_PAGE_SIZE = 48


class NewLabel(BaseModel):
    """A request to set a shape's `label`, from a `source`, in place of what it `was`.

    If the shape's `version` is given, it must still be the present one.
    """

    id: str
    label: str | None
    was: str | None = None
    source: Literal["typed", "accepted"] = "typed"
    version: str = ""


class NewClassName(BaseModel):
    """A request to give the class that `was` so named another `label`, which may be in use."""

    was: str
    label: str


@router.get("/labels")
def labels(
    library: OpenLibrary,
    show: Shown = "doubtful",
    label: str | None = None,
    offset: Offset = 0,
    limit: Limit = _PAGE_SIZE,
) -> JsonReply:
    """Return a page of the unlabelled files with their suggestions, or of the labelled files."""
    found = _ShapeList.of(library, show, label)
    return JsonReply(found.as_json(library, found.rows[offset:][:limit]))


@router.post("/labels/page")
def labels_page(
    library: OpenLibrary, page: PageRequest, show: Shown = "doubtful", label: str | None = None
) -> JsonReply:
    """Return the same for a page that is named by the ids and the versions of its shapes."""
    found = _ShapeList.of(library, show, label)
    others = map(LabelSuggestion, library.catalogue.files)
    rows, more = page.choose(
        found.rows, others, lambda row: (row.entry.id, version_of(row.entry)), _PAGE_SIZE
    )
    return JsonReply(found.as_json(library, _distinct(rows)) | {"more": more})


@router.put("/labels")
def set_labels(library: OpenLibrary, changes: list[NewLabel]) -> JsonReply:
    """Set or remove labels. Either all the changes are made, or none."""
    catalogue, _ = library.indexed()
    if any(catalogue[change.id].part is not None for change in changes):
        raise UsageError("a label is for a whole file, and not for a part")
    if any(change.version not in ("", version_of(catalogue[change.id])) for change in changes):
        raise ConflictError("a file has changed since it was shown, so nothing was named")
    wanted = [
        LabelChange(catalogue[c.id], (c.label or "").strip() or None, c.was, c.source)
        for c in changes
    ]
    return JsonReply(_change(library, wanted))


@router.post("/labels/rename")
def rename_class(library: OpenLibrary, change: NewClassName) -> JsonReply:
    """Rename a class. If the new name is in use, the two classes merge."""
    catalogue, _ = library.indexed()
    count = library.review.rename_class(catalogue, change.was, change.label.strip())
    return JsonReply({"changed": count})


@router.post("/labels/import")
async def import_labels(library: OpenLibrary, request: Request, name: str = "") -> JsonReply:
    """Read labels from the uploaded label file of this `name`, or else from the class folders."""
    return JsonReply(await run_in_threadpool(_import, library, name, await request.body()))


@router.get("/labels.csv", response_class=Response)
def label_file(library: OpenLibrary) -> Response:
    """Return the labels as a CSV label file for the library's folder."""
    catalogue, _ = library.indexed()
    given = library.review.labelling(catalogue).labels
    with tempfile.TemporaryDirectory() as folder:
        rows = ((catalogue[key].name, *label) for key, label in given.items())
        write_csv(path := Path(folder, "labels.csv"), HEADINGS, rows)
        return Response(path.read_bytes(), media_type="text/csv", headers=attachment(path.name))


class _ShapeList(NamedTuple):
    """The `rows` of one list of shapes, and the `labelling` that it was made from."""

    rows: list[LabelSuggestion]
    labelling: Labelling

    @classmethod
    def of(cls, library: Library, show: Shown, label: str | None) -> "_ShapeList":
        """Return the list to `show`, with only the shapes that have or may have a `label`."""
        catalogue, _ = library.indexed()
        found = library.review.labelling(catalogue)
        if show in ("named", "accepted"):
            rows = [
                LabelSuggestion(catalogue[key], text)
                for key, (text, source) in found.labels.items()
                if show in ("named", source)
            ]
        else:
            suggested = library.suggester.get(catalogue, library.review.labels(catalogue))
            if suggested is None:
                raise BusyError("Working out suggestions")
            rows = [LabelSuggestion(catalogue[key], text) for key, text in found.former.items()]
            rows += suggested[:: 1 if show == "doubtful" else -1]
        return cls(_distinct([row for row in rows if label in (None, row.label)]), found)

    def as_json(self, library: Library, page: Sequence[LabelSuggestion]) -> dict[str, Any]:
        """Return a `page` of the rows as JSON, with the classes and the counts."""
        given, shapes = self.labelling.labels, []
        for entry, best, *details in page:
            fields = dict(zip(("runner_up", "margin", "probability"), details, strict=True))
            fields |= {"suggestion": None if entry.id in given else best}
            fields |= {"is_former": entry.id in self.labelling.former}
            shapes.append(shape_json(library, entry, **label_json(given.get(entry.id)), **fields))
        classes = Counter(label.text for label in given.values())
        present = {entry.content for entry in library.catalogue.files}
        return {
            "classes": sorted(classes.items()),
            "spellings": second_spellings(classes),
            "unnamed": len(library.catalogue.files) - len(given),
            "accepted": sum(label.source == "accepted" for label in given.values()),
            "absent": len({row.content for row in self.labelling.absent} - present),
            "total": len(self.rows),
            "shapes": shapes,
        }


def _distinct(rows: Sequence[LabelSuggestion]) -> list[LabelSuggestion]:
    """Return the first of the `rows` for each content, since identical files share their label."""
    by_content: dict[str, LabelSuggestion] = {}
    for row in rows:
        by_content.setdefault(row.entry.content, row)
    return list(by_content.values())


def _change(
    library: Library, changes: Sequence[LabelChange], text: str | None = None
) -> dict[str, Any]:
    """Make some `changes` under a `text` in the history, and start to renew the suggestions."""
    catalogue = library.catalogue
    library.review.set_labels(catalogue, changes, text)
    library.suggester.prepare(catalogue, library.review.labels(catalogue))
    return {"changed": len(changes)}


def _import(library: Library, name: str, content: bytes) -> dict[str, Any]:
    """Take the labels of the file with this `name` and `content`, or else those of the folders."""
    catalogue, _ = library.indexed()
    suffix = "".join(filter(str.isalnum, PurePath(name).suffix))[:10]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"labels.{suffix}")).write_bytes(content)
        present = library.review.labelling(catalogue).labels
        try:
            changes, notes = read_labels(catalogue, present, path if name else None)
        except (DataError, UsageError) as error:
            raise UsageError(str(error).replace(str(path), name)) from error
    text = f"Read {len(changes):,} labels from {name or 'the folders'}"
    notes = [note.replace(str(path), name).replace(f"{catalogue.root}/", "") for note in notes]
    return _change(library, changes, text) | {"notes": notes}
