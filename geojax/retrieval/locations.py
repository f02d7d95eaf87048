"""Work out where an index's files are, and tell those that are gone from those out of reach."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from geojax._base.files import common_folder, real_path
from geojax.data.records import Collection
from geojax.mesh.io.archives import on_disk, status_of
from geojax.mesh.loading import is_path


def absolute_paths(collection: Collection, folder: Path | None) -> list[Path] | None:
    """Return each member's absolute path, or None if the shapes are in memory.

    Links are resolved down to the collection's `folder`. Links inside it are kept as they are.
    """
    if not all(is_path(member.shape) for member in collection.members):
        return None
    paths = [Path(member.shape) for member in collection.members]
    if folder is None:
        paths = [
            real_path(path.parent) / path.name if ".." in path.parts else path.absolute()
            for path in paths
        ]
    given = folder or common_folder(paths)
    real = real_path(given)
    return [real / path.relative_to(given) for path in paths]


def path_exists(path: Path) -> bool:
    """Return whether anything exists at this `path`, on disk or in an archive."""
    return os.path.lexists(path) or status_of(path) is not None


def moved_root(root: Path, matches: Iterable[tuple[str, Path]]) -> Path:
    """Return where an index's `root` folder is now, in case it has been moved or renamed.

    Each of the `matches` pairs a stored name with the present path of the same content, and votes
    for the folder that would explain it. The old root wins if it has any vote.
    """
    votes = Counter(
        path.parents[name.count("/")]
        for name, path in matches
        if path.as_posix().endswith(f"/{name}")
    )
    return root if root in votes or not votes else votes.most_common(1)[0][0]


def mount_points(root: Path, names: Sequence[str]) -> list[str]:
    """Return the folders under `root` that lead to these file `names` and are mount points."""
    folders = {
        parent
        for folder in {Path(name).parent for name in names}
        for parent in (folder, *folder.parents)
    }
    return sorted(folder.as_posix() for folder in folders if os.path.ismount(root / folder))


def may_be_unmounted(paths: Sequence[Path], mounts: Sequence[Path]) -> list[bool]:
    """Return for each missing file whether it may still exist, such as on an unmounted disk.

    A file counts as deleted only if the deepest existing folder on its path can be listed and holds
    other things. An empty folder, a dangling link and one of the former `mounts` are all signs of
    an absent disk.
    """
    unmounted = {mount for mount in mounts if not os.path.ismount(mount)}
    listing = cache(os.listdir)

    def is_unreachable(path: Path) -> bool:
        try:
            path.open("rb").close() if path.is_file() else path.stat()
        except (FileNotFoundError, NotADirectoryError):
            deepest = next(parent for parent in (path, *path.parents) if os.path.lexists(parent))
            try:
                return bool(unmounted.intersection(path.parents)) or all(
                    name.startswith(".") for name in listing(deepest)
                )
            except OSError as error:
                return not isinstance(error, NotADirectoryError)
        except OSError:
            return True
        return False

    return [is_unreachable(on_disk(path)) for path in paths]
