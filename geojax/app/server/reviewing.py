"""The routes for reviewing: duplicates, the plan that moves them aside, and the history."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Body
from pydantic import BaseModel

from geojax._base.errors import UsageError
from geojax.app.library import removal
from geojax.app.library.catalogue import NotFoundError, shape_id
from geojax.app.library.database import ConflictError
from geojax.app.library.decision_rows import Decision
from geojax.app.library.groups import DuplicateGroup, GroupFindings
from geojax.app.library.library import Library
from geojax.app.library.review import DecisionChange
from geojax.app.server.common import JsonReply, Limit, Offset, OpenLibrary, PageRequest, shape_json
from geojax.copies.results import file_cells
from geojax.mesh.io.archives import status_of

router = APIRouter()

# A `Decision` as the browser sends it, with the files' ids in place of their names.
Choice = list[str] | Literal["distinct"] | None
# The lists of duplicates.
Shown = Literal["open", "decided", "related"]

# The number of groups or pairs on a page.
_PAGE_SIZE = 20


class NewDecision(BaseModel):
    """A request to set a group's `decision`, with what the sender believes that it `was`."""

    decision: Choice
    was: Choice = None


class GroupDecision(NewDecision):
    """The same for the group with this `id`."""

    id: str


@router.get("/duplicates")
def duplicates(
    library: OpenLibrary, show: Shown = "open", offset: Offset = 0, limit: Limit = _PAGE_SIZE
) -> JsonReply:
    """Return a page of the open groups, of the decided groups, or of the related pairs."""
    lists = _Lists.of(library)
    return JsonReply(lists.as_json(library, show, lists.items[show][offset:][:limit]))


@router.post("/duplicates/page")
def duplicates_page(library: OpenLibrary, page: PageRequest, show: Shown = "open") -> JsonReply:
    """Return the same for a page that is named by the ids of its items."""
    lists = _Lists.of(library)
    others = () if show == "related" else lists.items["open"] + lists.items["decided"]
    chosen, more = page.choose(lists.items[show], others, lambda item: (item.id,), _PAGE_SIZE)
    return JsonReply(lists.as_json(library, show, chosen) | {"more": more})


@router.put("/duplicates/{key}")
def decide(library: OpenLibrary, key: str, change: NewDecision) -> JsonReply:
    """Record which files of a group to keep, or that they are distinct, or undo the decision."""
    return JsonReply(_decide(library, {key: change})[0])


@router.put("/duplicates")
def decide_all(library: OpenLibrary, changes: list[GroupDecision]) -> JsonReply:
    """Decide on several groups, as one change."""
    return JsonReply({"groups": _decide(library, {change.id: change for change in changes})})


@router.get("/plan")
def plan(library: OpenLibrary) -> JsonReply:
    """Return the moves that the decisions call for, with the `id` that confirms exactly those."""
    steps = _current_plan(library)
    shown = [
        {side: [_file_json(library, m.name) for m in own] for side, own in step._asdict().items()}
        for step in steps
    ]
    root = library.catalogue.root
    files = (status_of(root / member.name) for step in steps for member in step.moved)
    about = {"folder": str(root / removal.FOLDER), "bytes": sum(f.size for f in files if f)}
    return JsonReply({"id": removal.plan_id(steps), "steps": shown} | about)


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


@router.get("/history")
def history(library: OpenLibrary, offset: Offset = 0, limit: Limit = 100) -> JsonReply:
    """Return a page of the changes to labels, decisions and files, the latest first."""
    return JsonReply({"changes": [c._asdict() for c in library.review.changes(offset, limit)]})


@router.put("/history/{key}")
def set_undone(
    library: OpenLibrary, key: int, is_undone: Annotated[bool, Body(embed=True)]
) -> JsonReply:
    """Undo a change, or make it again. The answer counts what had to be `left` as it was."""
    if (name := library.review.batch_name(key)) is None:
        return JsonReply({"left": library.review.set_undone(library.indexed()[0], key, is_undone)})
    if not is_undone:
        raise UsageError("files are moved only by confirming a plan")
    if batch := next((b for b in library.batches() if b.name == name), None):
        return JsonReply({"left": len(library.restore(batch).left)})
    library.review.record_restore(Path(name))
    raise NotFoundError("those files are no longer aside: they were moved back, or deleted")


class _Lists(NamedTuple):
    """The `items` of each list of duplicates, the `decisions` by group, and the `notes`."""

    items: dict[str, list[Any]]
    decisions: dict[str, Decision]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, library: Library) -> "_Lists":
        """Return the lists of a `library`."""
        found, decisions = _findings(library)
        pairs = list(zip(found.groups, decisions, strict=True))
        items = {"open": [g for g, d in pairs if not d], "decided": [g for g, d in pairs if d]}
        by_group = {group.id: decision for group, decision in pairs}
        return cls({**items, "related": list(found.related)}, by_group, found.notes)

    def as_json(self, library: Library, show: Shown, page: Sequence[Any]) -> dict[str, Any]:
        """Return a `page` of the list to `show` as JSON, with the length of every list."""
        groups, pairs = ((), page) if show == "related" else (page, ())
        return {
            "counts": {name: len(own) for name, own in self.items.items()},
            "groups": [_group_json(library, group, self.decisions[group.id]) for group in groups],
            "related": [
                {"id": pair.id, "relation": pair.relation, "text": pair.text}
                | {"shapes": [_file_json(library, name) for name in pair.names]}
                for pair in pairs
            ],
            "notes": self.notes,
        }


def _decide(library: Library, wanted: Mapping[str, NewDecision]) -> list[dict[str, Any]]:
    """Store the `wanted` decisions, by the ids of their groups, and return those groups as JSON."""
    groups = {group.id: group for group in library.duplicates().groups}
    if wanted.keys() - groups.keys():
        raise ConflictError("this group's files have changed, so nothing was decided")

    def decision_of(group: DuplicateGroup, choice: Choice) -> Decision:
        names = {member.id: member.name for member in group.members}
        if not isinstance(choice, list):
            return choice
        if not choice or set(choice) - names.keys():
            raise UsageError("keep at least one file, and only files of this group")
        return tuple(sorted({names[each] for each in choice}))

    changes = {
        key: DecisionChange(
            groups[key].contents, *(decision_of(groups[key], c) for c in (own.decision, own.was))
        )
        for key, own in wanted.items()
    }
    library.review.decide(list(changes.values()))
    return [_group_json(library, groups[key], own.decision) for key, own in changes.items()]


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
