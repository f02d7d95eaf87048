"""Find which files of an index are unchanged, edited, gone or out of reach."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from geojax._base.errors import UsageError, abbreviate
from geojax._base.files import common_folder
from geojax.data.extraction.sources import digest_if_readable
from geojax.data.records import Collection
from geojax.mesh.io.reading import content_of
from geojax.mesh.loading import is_path
from geojax.retrieval.index import Index
from geojax.retrieval.locations import may_be_unmounted, moved_root, path_exists
from geojax.retrieval.rows import FileRows, stored_rows

# An update asks before it drops this share of the index, since that suggests a mistake.
_LARGE_LOSS_SHARE = 0.5
# It never asks about fewer shapes than this.
_MIN_LARGE_LOSS = 5

# True drops whatever is missing. A function is asked, with a question, before a large loss.
Prune = bool | Callable[[str], bool]


class IndexChanges(NamedTuple):
    """What became of an index's files. An integer key is a file's index in the collection now.

    Attributes:
        unchanged: The stored rows of the files whose content is already in the index.
        unreachable: The stored rows of the files that may still exist but cannot be read, by path.
        gone: The files that no longer exist.
        edited: The paths of the files whose content has changed.
    """

    unchanged: dict[int, FileRows]
    unreachable: dict[Path, FileRows]
    gone: list[Path]
    edited: dict[int, Path]


def hash_files(collection: Collection) -> Collection:
    """Return the `collection` with the digest of every file that can be read."""
    files = (str(member.shape) for member in collection.members if is_path(member.shape))
    digests = {name: collection.digests.get(name) or digest_if_readable(name) for name in files}
    return collection.knowing({name: digest for name, digest in digests.items() if digest})


def find_changes(
    old: Index,
    collection: Collection,
    paths: list[Path] | None,
    is_excluded: Callable[[Path], bool],
    *,
    drop_unreachable: bool,
) -> IndexChanges:
    """Compare an index with its collection as that is now.

    Shapes are matched by content, so a file that was renamed or moved is not described again.

    Args:
        old: The index.
        collection: The shapes now, after `hash_files`.
        paths: Their absolute paths, or None for shapes in memory.
        is_excluded: Tells the files that the user has now excluded. They are not counted as lost.
        drop_unreachable: Count the files that are out of reach as gone.

    Raises:
        UsageError: The collection is a different one, and the update would empty the index.
    """
    gallery = old.gallery
    file_rows = [row for row in range(len(old.digests)) if row not in gallery.parts]
    row_of = {old.digests[row]: row for row in file_rows}
    digests = [
        collection.digests.get(name) if is_path(member.shape) else digest_if_readable(member.shape)
        for name, member in zip(collection.names, collection.members, strict=True)
    ]
    readable = {file: digest for file, digest in enumerate(digests) if digest}
    matched = {file: row_of[digest] for file, digest in readable.items() if digest in row_of}
    unchanged = {file: stored_rows(old, row) for file, row in matched.items()}

    now = paths or list(map(Path, collection.names))
    matches = ((gallery.names[row], now[file]) for file, row in matched.items())
    root = gallery.root and moved_root(gallery.root, matches)
    before = {(root or Path()) / gallery.names[row]: row for row in file_rows}
    before = {path: row for path, row in before.items() if not is_excluded(path)}
    in_place = {now[file]: file for file in readable if paths and now[file] in before}
    edited = {file: path for path, file in in_place.items() if file not in unchanged}
    # A missing file has moved if its content is in a new file. An old copy of it does not count.
    arrived = {content_of(d) for file, d in readable.items() if now[file] not in in_place}
    missing = (path for path in before if path not in in_place)
    lost = [path for path in missing if content_of(old.digests[before[path]]) not in arrived]
    if drop_unreachable:
        return IndexChanges(unchanged, {}, lost, edited)

    unreachable = {}
    if root and paths:
        judged = zip(
            lost, may_be_unmounted(lost, [root / name for name in old.mounts]), strict=True
        )
        unreachable = {path: stored_rows(old, before[path]) for path, is_away in judged if is_away}
    gone = [path for path in lost if path not in unreachable]
    is_elsewhere = (common_folder([*paths, *unreachable]) if paths else None) != gallery.root
    any_left_behind = any(path_exists(Path(gallery.path(before[path]))) for path in gone)
    if is_elsewhere and (len(lost) == len(old) or any_left_behind):
        raise UsageError(
            f"the index is of another collection ({gallery.root or 'shapes in memory'}), and would "
            f"lose {len(lost):,} shapes: choose another folder, or pass --overwrite"
        )
    return IndexChanges(unchanged, unreachable, gone, edited)


def confirm_loss(gone: list[Path], size: int, ask: Prune) -> None:
    """Refuse to drop a large share of an index of `size` shapes, unless the user agrees to
    `ask`.
    """
    if len(gone) >= max(_MIN_LARGE_LOSS, _LARGE_LOSS_SHARE * size):
        examples = abbreviate(gone, 2)
        loss = f"{len(gone):,} of the index's {size:,} shapes are gone or damaged ({examples})"
        if not (callable(ask) and ask(f"{loss}. Drop them?")):
            raise UsageError(f"{loss}, so it is left as it is: pass --prune to drop them")
