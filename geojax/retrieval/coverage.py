"""Which files an index covers: their names, and which of the old ones are only out of reach."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from geojax._base.files import common_folder, real_path
from geojax.data.records import Collection
from geojax.mesh.io.archives import on_disk, status_of
from geojax.mesh.loading import is_path


def locate(collection: Collection, folder: Path | None) -> list[Path] | None:
    """Each member's absolute path, or None for shapes in memory.

    Links are followed as far as the collection's `folder`, and kept below it.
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


def is_there(path: Path) -> bool:
    """Whether anything has this name, on disk or in an archive."""
    return os.path.lexists(path) or status_of(path) is not None


def moved_root(root: Path, matches: Iterable[tuple[str, Path]]) -> Path:
    """Where an index's folder is now, by its names and the present paths of their contents."""
    votes = Counter(
        path.parents[name.count("/")]
        for name, path in matches
        if path.as_posix().endswith(f"/{name}")
    )
    return root if root in votes or not votes else votes.most_common(1)[0][0]


def mount_points(root: Path, names: Sequence[str]) -> list[str]:
    """The folders under `root`, on the way to these files, at which a disk is mounted."""
    folders = {
        up for folder in {Path(name).parent for name in names} for up in (folder, *folder.parents)
    }
    return sorted(folder.as_posix() for folder in folders if os.path.ismount(root / folder))


def out_of_reach(paths: Sequence[Path], mounts: Sequence[Path]) -> list[bool]:
    """For each file, whether it may well be there although it cannot be read now.

    It is gone only if the last folder on its way can be listed, and lacks the next name. An empty
    folder, a link that leads nowhere and a former mount point are what an absent disk leaves.
    """
    absent = {mount for mount in mounts if not os.path.ismount(mount)}
    listing = cache(os.listdir)

    def is_unreachable(path: Path) -> bool:
        try:
            path.open("rb").close() if path.is_file() else path.stat()
        except (FileNotFoundError, NotADirectoryError):
            last = next(up for up in (path, *path.parents) if os.path.lexists(up))
            try:
                return bool(absent.intersection(path.parents)) or all(
                    name.startswith(".") for name in listing(last)
                )
            except OSError as error:
                return not isinstance(error, NotADirectoryError)
        except OSError:
            return True
        return False

    return [is_unreachable(on_disk(path)) for path in paths]
