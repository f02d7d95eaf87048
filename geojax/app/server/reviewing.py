"""The routes for reviewing: duplicates, the plan that moves them aside, and labels."""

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
from geojax.app.library.groups import DuplicateGroup, GroupFindings
from geojax.app.library.library import Library
from geojax.app.library.review import ConflictError, Decision, LabelChange
from geojax.app.library.suggestions import LabelSuggestion, suggest
from geojax.app.server.common import JsonReply, Limit, Offset, OpenLibrary, shape_json
from geojax.copies.results import file_cells

router = APIRouter()

# A `Decision` as the browser sends it, with the files' ids in place of their names.
Choice = list[str] | Literal["distinct"] | None


class NewDecision(BaseModel):
    """A request to set a group's `decision`, with what the sender believes that it `was`."""

    decision: Choice
    was: Choice = None


class NewLabel(BaseModel):
    """A request to set a shape's `label`, with what the sender believes that it `was`."""

    id: str
    label: str | None
    was: str | None = None


@router.get("/duplicates")
def duplicates(
    library: OpenLibrary,
    show: Literal["open", "decided", "related"] = "open",
    offset: Offset = 0,
    limit: Limit = 20,
) -> JsonReply:
    """Return a page of the open groups, of the decided groups, or of the related pairs."""
    found, decisions = _findings(library)
    pairs = list(zip(found.groups, decisions, strict=True))
    lists = {"open": [p for p in pairs if not p[1]], "decided": [p for p in pairs if p[1]]}
    groups = [_group_json(library, *pair) for pair in lists.get(show, [])[offset:][:limit]]
    related = [
        {"relation": relation, "text": text, "shapes": [_file_json(library, n) for n in names]}
        for names, relation, text in (found.related[offset:][:limit] if show == "related" else ())
    ]
    counts = {name: len(own) for name, own in lists.items()} | {"related": len(found.related)}
    return JsonReply({"counts": counts, "groups": groups, "related": related, "notes": found.notes})


@router.put("/duplicates/{key}")
def decide(library: OpenLibrary, key: str, change: NewDecision) -> JsonReply:
    """Record which files of a group to keep, or that they are distinct, or undo the decision."""
    if not (group := next((g for g in _findings(library)[0].groups if g.id == key), None)):
        raise ConflictError("this group's files have changed, so nothing was decided")
    names = {member.id: member.name for member in group.members}

    def decision_of(choice: Choice) -> Decision:
        if not isinstance(choice, list):
            return choice
        if not choice or set(choice) - names.keys():
            raise UsageError("keep at least one file, and only files of this group")
        return tuple(sorted({names[each] for each in choice}))

    decision = decision_of(change.decision)
    library.review.decide(group.contents, decision, decision_of(change.was))
    return JsonReply(_group_json(library, group, decision))


@router.get("/plan")
def plan(library: OpenLibrary) -> JsonReply:
    """Return the moves that the decisions call for, with the `id` that confirms exactly those."""
    steps = _current_plan(library)
    shown = [
        {side: [_file_json(library, m.name) for m in own] for side, own in step._asdict().items()}
        for step in steps
    ]
    folder = library.catalogue.root / removal.FOLDER
    return JsonReply({"id": removal.plan_id(steps), "steps": shown, "folder": str(folder)})


@router.post("/plan")
def execute_removal(library: OpenLibrary, confirm: Annotated[str, Body(embed=True)]) -> JsonReply:
    """Move the files of the plan aside, if `confirm` is the id of the current plan."""
    if removal.plan_id(steps := _current_plan(library)) != confirm or not steps:
        raise ConflictError("the plan has changed since it was shown, so nothing was moved")
    return JsonReply(library.execute_removal(steps)._asdict())


@router.get("/removed")
def removed(library: OpenLibrary) -> JsonReply:
    """Return the batches of files that were moved aside, the latest first."""
    batches = [
        {"id": removal.batch_id(batch), "folder": str(batch), "names": [*removal.names_in(batch)]}
        for batch in library.batches()
    ]
    return JsonReply({"batches": batches})


@router.post("/removed/{key}/restore")
def restore(library: OpenLibrary, key: str) -> JsonReply:
    """Move a batch's files back."""
    if not (batch := next((b for b in library.batches() if removal.batch_id(b) == key), None)):
        raise NotFoundError("there is no such batch: it may have been restored already")
    return JsonReply(library.restore(batch)._asdict())


@router.get("/labels")
def labels(
    library: OpenLibrary,
    show: Literal["doubtful", "sure", "named"] = "doubtful",
    label: str | None = None,
    offset: Offset = 0,
    limit: Limit = 48,
) -> JsonReply:
    """Return a page of the unlabelled files with their suggestions, or of the labelled files."""
    catalogue, _ = library.indexed()
    given = library.review.labels(catalogue)
    if show == "named":
        found = [LabelSuggestion(catalogue[key], own) for key, own in given.items()]
    else:
        found = suggest(catalogue, given)[:: 1 if show == "doubtful" else -1]
    # Identical files share their label, so one stands for all.
    rows = list({s.entry.content: s for s in found if label in (None, s.label)}.values())
    shown = []
    for entry, best, second, margin in rows[offset:][:limit]:
        shape = shape_json(library, entry, label=given.get(entry.id), runner_up=second)
        shown.append({**shape, "margin": margin, "suggestion": None if show == "named" else best})
    counts = {"unnamed": len(catalogue.files) - len(given), "total": len(rows)}
    classes = sorted(Counter(given.values()).items())
    return JsonReply({"classes": classes, **counts, "shapes": shown})


@router.put("/labels")
def set_labels(library: OpenLibrary, changes: list[NewLabel]) -> JsonReply:
    """Set or remove labels. Either all the changes are made, or none."""
    catalogue, _ = library.indexed()
    if any(catalogue[change.id].part is not None for change in changes):
        raise UsageError("a label is for a whole file, and not for a part")
    wanted = [LabelChange(catalogue[c.id], (c.label or "").strip() or None, c.was) for c in changes]
    library.review.set_labels(catalogue, wanted)
    return JsonReply({"changed": len(wanted)})


@router.get("/labels.csv", response_class=Response)
def label_file(library: OpenLibrary) -> Response:
    """Return the labels as a CSV label file for the library's folder."""
    catalogue, _ = library.indexed()
    rows = ((catalogue[key].name, label) for key, label in library.review.labels(catalogue).items())
    with tempfile.TemporaryDirectory() as folder:
        write_csv(path := Path(folder, "labels.csv"), ("path", "label"), rows)
        headers = {"Content-Disposition": 'attachment; filename="labels.csv"'}
        return Response(path.read_bytes(), media_type="text/csv", headers=headers)


def _findings(library: Library) -> tuple[GroupFindings, list[Decision]]:
    """Return the library's duplicates, and the stored decision on each of their groups."""
    found = library.duplicates()
    return found, library.review.decisions([group.contents for group in found.groups])


def _current_plan(library: Library) -> list[removal.RemovalStep]:
    """Return the removal steps that follow from the decisions so far."""
    found, decisions = _findings(library)
    return removal.make_plan(found.groups, decisions)


def _file_json(library: Library, name: str, **more: Any) -> Mapping[str, Any]:
    """Return the shape of this `name` as JSON, with its file's size and date and `more` fields."""
    entry = library.catalogue[shape_id(name)]
    return shape_json(library, entry, file=file_cells(str(library.catalogue.path(entry))), **more)


def _group_json(library: Library, group: DuplicateGroup, decision: Decision) -> dict[str, Any]:
    """Return a `group` as JSON: its files, the suggestion of which to keep, and its `decision`."""
    reasons = group.suggestion
    return {
        "id": group.id,
        "shapes": [
            _file_json(library, m.name, remark=m.remark, fixed=m.fixed, reason=reasons.get(m.name))
            for m in group.members
        ],
        "suggestion": {"keep": list(map(shape_id, reasons))},
        "decision": list(map(shape_id, decision)) if isinstance(decision, tuple) else decision,
    }
