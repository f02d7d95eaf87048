"""What has become of the shapes of an index since it was made."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from geojax._base.errors import UsageError, some_of
from geojax._base.files import common_folder
from geojax.data.extraction.sources import digest_if_readable
from geojax.data.records import Collection
from geojax.mesh.io.reading import content_of
from geojax.mesh.loading import is_path
from geojax.retrieval.coverage import is_there, moved_root, out_of_reach
from geojax.retrieval.entries import Entry, stored_entry
from geojax.retrieval.index import Index

_LARGE_SHARE, _FEW = 0.5, 5

# Whether to drop what is out of reach, or a large share; or else a function that asks about that.
Prune = bool | Callable[[str], bool]


class IndexChanges(NamedTuple):
    """What became of an index's entries. A place is one among the collection's members now.

    Attributes:
        unchanged: The entries that serve again, by their places.
        unreachable: Those whose files may well be there but cannot be read, by their paths.
        gone: The files that are no longer there.
        edited: The files whose content is new, by their places.
    """

    unchanged: dict[int, Entry]
    unreachable: dict[Path, Entry]
    gone: list[Path]
    edited: dict[int, Path]


def find_changes(
    old: Index,
    collection: Collection,
    paths: list[Path] | None,
    is_excluded: Callable[[Path], bool],
    drop_all: bool,
) -> IndexChanges:
    """Compare an `old` index with the `collection` now, whose files are at `paths`.

    Shapes go by content, so a file that is renamed or moved is not described again. The collection
    must know its files' digests. A file that `is_excluded` now is dropped without more ado. With
    `drop_all`, what is out of reach counts as gone.
    """
    gallery = old.gallery
    wholes = [row for row in range(len(old.digests)) if row not in gallery.parts]
    rows = {old.digests[row]: row for row in wholes}
    digests = [
        collection.digests.get(name) if is_path(member.shape) else digest_if_readable(member.shape)
        for name, member in zip(collection.names, collection.members, strict=True)
    ]
    unchanged = {p: stored_entry(old, rows[d]) for p, d in enumerate(digests) if d and d in rows}
    now = paths or list(map(Path, collection.names))
    readable = {now[place]: place for place, digest in enumerate(digests) if digest}
    root = gallery.root and moved_root(
        gallery.root, ((gallery.names[rows[e[0].digest]], now[p]) for p, e in unchanged.items())
    )
    before = {(root or Path()) / gallery.names[row]: row for row in wholes}
    before = {path: row for path, row in before.items() if not is_excluded(path)}
    # A shape has moved if its content is in a file that is new, and not just in another copy.
    arrived = {
        content_of(d)
        for path, d in zip(now, digests, strict=True)
        if d and (path not in before or not paths)
    }
    absent = (path for path in before if path not in readable or not paths)
    lost = [path for path in absent if content_of(old.digests[before[path]]) not in arrived]
    edited = {
        p: path for path, p in readable.items() if paths and path in before and p not in unchanged
    }
    if drop_all:
        return IndexChanges(unchanged, {}, lost, edited)

    unreachable = {}
    if root and paths:
        judged = out_of_reach(lost, [root / name for name in old.mounts])
        unreachable = {
            p: stored_entry(old, before[p]) for p, away in zip(lost, judged, strict=True) if away
        }
    gone = [path for path in lost if path not in unreachable]
    elsewhere = (common_folder([*paths, *unreachable]) if paths else None) != gallery.root
    left_behind = any(is_there(Path(gallery.path(before[path]))) for path in gone)
    if elsewhere and (len(lost) == len(old) or left_behind):
        raise UsageError(
            f"the index is of another collection ({gallery.root or 'shapes in memory'}), and would "
            f"lose {len(lost):,} shapes: choose another folder, or pass --overwrite"
        )
    return IndexChanges(unchanged, unreachable, gone, edited)


def confirm_loss(gone: list[Path], size: int, ask: Prune) -> None:
    """Stop before a large share of an index of `size` shapes is dropped, unless `ask` agrees."""
    if len(gone) >= max(_FEW, _LARGE_SHARE * size):
        loss = (
            f"{len(gone):,} of the index's {size:,} shapes are gone or damaged ({some_of(gone, 2)})"
        )
        if not (callable(ask) and ask(f"{loss}. Drop them?")):
            raise UsageError(f"{loss}, so it is left as it is: pass --prune to drop them")
