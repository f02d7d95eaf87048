"""The routes for deciding: duplicates, the plan, and labels."""

import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Response
from pydantic import BaseModel

from geojax._base.errors import UsageError
from geojax._base.files import write_csv
from geojax.app.library import removal
from geojax.app.library.catalogue import NotFoundError, shape_id
from geojax.app.library.groups import Findings, Group
from geojax.app.library.library import Library
from geojax.app.library.review import ConflictError, Decision, LabelChange
from geojax.app.library.suggestions import Suggestion, suggest
from geojax.app.server.common import Json, Limit, Offset, OpenLibrary, shape_json
from geojax.copies.results import file_cells

router = APIRouter()

Choice = list[str] | Literal["distinct"] | None  # a `Decision`, with ids for names


class NewDecision(BaseModel):
    """A group's `decision`, and what the sender believes that it `was`."""

    decision: Choice
    was: Choice = None


class NewLabel(BaseModel):
    """A shape's `label`, and what the sender believes that it `was`."""

    id: str
    label: str | None
    was: str | None = None


@router.get("/duplicates")
def duplicates(
    library: OpenLibrary,
    show: Literal["open", "decided", "related"] = "open",
    offset: Offset = 0,
    limit: Limit = 20,
) -> Json:
    """The groups that are open or decided, or the pairs that are only related."""
    found, decisions = _findings(library)
    pairs = list(zip(found.groups, decisions, strict=True))
    lists = {"open": [p for p in pairs if not p[1]], "decided": [p for p in pairs if p[1]]}
    groups = [_group_json(library, *pair) for pair in lists.get(show, [])[offset:][:limit]]
    related = [
        {"relation": relation, "text": text, "shapes": [_file_json(library, n) for n in (a, b)]}
        for a, b, relation, text in (found.related[offset:][:limit] if show == "related" else ())
    ]
    counts = {name: len(own) for name, own in lists.items()} | {"related": len(found.related)}
    return Json({"counts": counts, "groups": groups, "related": related, "notes": found.notes})


@router.put("/duplicates/{key}")
def decide(library: OpenLibrary, key: str, change: NewDecision) -> Json:
    """Say which files of a group to keep, or that they are distinct, or take that back."""
    if not (group := next((g for g in _findings(library)[0].groups if g.id == key), None)):
        raise ConflictError("this group's files have changed, so nothing was decided")
    names = {shape_id(member.name): member.name for member in group.members}

    def decision_of(choice: Choice) -> Decision:
        if not isinstance(choice, list):
            return choice
        if not choice or set(choice) - names.keys():
            raise UsageError("keep at least one file, and only files of this group")
        return tuple(sorted({names[each] for each in choice}))

    library.review.decide(
        group.contents, decision := decision_of(change.decision), decision_of(change.was)
    )
    return Json(_group_json(library, group, decision))


@router.get("/plan")
def plan(library: OpenLibrary) -> Json:
    """What the decisions would move, with the `id` that confirms exactly that."""
    steps = _plan(library)
    shown = [
        {side: [_file_json(library, m.name) for m in own] for side, own in step._asdict().items()}
        for step in steps
    ]
    folder = library.catalogue.root / removal.FOLDER
    return Json({"id": removal.plan_id(steps), "steps": shown, "folder": str(folder)})


@router.post("/plan")
def carry_out(library: OpenLibrary, confirm: Annotated[str, Body(embed=True)]) -> Json:
    """Move the files of the plan whose id is confirmed."""
    if removal.plan_id(steps := _plan(library)) != confirm or not steps:
        raise ConflictError("the plan has changed since it was shown, so nothing was moved")
    return Json(library.carry_out(steps)._asdict())


@router.get("/removed")
def removed(library: OpenLibrary) -> Json:
    """The batches of files that were moved aside, the latest first."""
    batches = [
        {"id": removal.batch_id(batch), "folder": str(batch), "names": [*removal.names_in(batch)]}
        for batch in library.batches()
    ]
    return Json({"batches": batches})


@router.post("/removed/{key}/restore")
def restore(library: OpenLibrary, key: str) -> Json:
    """Move a batch's files back."""
    if not (batch := next((b for b in library.batches() if removal.batch_id(b) == key), None)):
        raise NotFoundError("there is no such batch: it may have been restored already")
    return Json(library.restore(batch)._asdict())


@router.get("/labels")
def labels(
    library: OpenLibrary,
    show: Literal["doubtful", "sure", "named"] = "doubtful",
    label: str | None = None,
    offset: Offset = 0,
    limit: Limit = 48,
) -> Json:
    """The files without a label, with suggestions once there are two classes; or the others."""
    catalogue, _ = library.indexed()
    given = library.review.labels(catalogue)
    if show == "named":
        found = [Suggestion(catalogue[key], own) for key, own in given.items()]
    else:
        found = suggest(catalogue, given)[:: 1 if show == "doubtful" else -1]
    # Identical files share their label, so one stands for all.
    rows = list({s.entry.content: s for s in found if label in (None, s.label)}.values())
    shown = [
        shape_json(
            library,
            entry,
            label=given.get(entry.id),
            runner_up=second,
            margin=margin,
            suggestion=None if show == "named" else best,
        )
        for entry, best, second, margin in rows[offset:][:limit]
    ]
    counts = {"unnamed": len(catalogue.files) - len(given), "total": len(rows)}
    return Json({"classes": sorted(Counter(given.values()).items()), **counts, "shapes": shown})


@router.put("/labels")
def set_labels(library: OpenLibrary, changes: list[NewLabel]) -> Json:
    """Give, change or take away labels: all of them, or none."""
    catalogue, _ = library.indexed()
    if any(catalogue[change.id].part is not None for change in changes):
        raise UsageError("a label is for a whole file, and not for a part")
    wanted = [LabelChange(catalogue[c.id], (c.label or "").strip() or None, c.was) for c in changes]
    library.review.set_labels(catalogue, wanted)
    return Json({"changed": len(wanted)})


@router.get("/labels.csv", response_class=Response)
def label_file(library: OpenLibrary) -> Response:
    """The labels that were given or accepted, as a label file for the library's folder."""
    catalogue, _ = library.indexed()
    rows = ((catalogue[key].name, label) for key, label in library.review.labels(catalogue).items())
    with tempfile.TemporaryDirectory() as folder:
        write_csv(path := Path(folder, "labels.csv"), ("path", "label"), rows)
        headers = {"Content-Disposition": 'attachment; filename="labels.csv"'}
        return Response(path.read_bytes(), media_type="text/csv", headers=headers)


def _findings(library: Library) -> tuple[Findings, list[Decision]]:
    found = library.duplicates()
    return found, library.review.decisions([group.contents for group in found.groups])


def _plan(library: Library) -> list[removal.Step]:
    found, decisions = _findings(library)
    return removal.plan_of(found.groups, decisions)


def _file_json(library: Library, name: str, **more: Any) -> Mapping[str, Any]:
    entry = library.catalogue[shape_id(name)]
    return shape_json(library, entry, file=file_cells(str(library.catalogue.path(entry))), **more)


def _group_json(library: Library, group: Group, decision: Decision) -> dict[str, Any]:
    suggestion = group.suggestion
    return {
        "id": group.id,
        "shapes": [
            _file_json(
                library, m.name, remark=m.remark, fixed=m.fixed, reason=suggestion.get(m.name)
            )
            for m in group.members
        ],
        "suggestion": {"keep": list(map(shape_id, suggestion))},
        "decision": list(map(shape_id, decision)) if isinstance(decision, tuple) else decision,
    }
