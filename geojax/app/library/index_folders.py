"""Choosing the folder for a plain folder's index, and finding it again after a move."""

from collections.abc import Iterable
from functools import cache
from itertools import count
from pathlib import Path

import platformdirs

from geojax._base.files import digest_of
from geojax.app.library.groups import current_digest
from geojax.app.library.review import Review
from geojax.data.listing import list_shapes
from geojax.retrieval.storage import REVIEW, stored_root

# The most reviewed files that are sought to recognise a moved folder. Set by judgement.
_MAX_COMPARED = 20
# The most files that are all read, if their names have changed too. It bounds the time of a start.
_MAX_HASHED = 2000


def default_index_folder(data: Path) -> Path:
    """Return the folder in which to keep the index of the plain folder `data`.

    That is the index that was made of this path; or else one whose reviewed files `data` now holds,
    since the folder was moved; or else a new folder. It lies in the user's data folder and not in
    the cache, because it holds their labels.
    """
    home = Path(platformdirs.user_data_dir("geojax")) / "indexes"
    name = f"{data.name[:60]}-{digest_of([bytes(data)])[:12]}"
    roots = {folder: stored_root(folder) for folder in sorted(home.glob("*/"))}
    exact = (folder for folder, root in roots.items() if root == data)
    moved = (
        folder
        for folder, root in roots.items()
        if root and (folder.name == name or not root.exists()) and _matches_review(folder, data)
    )
    candidates = (home / (name + "+" * number) for number in count())
    return next(exact, None) or next(moved, None) or next(c for c in candidates if not roots.get(c))


def _matches_review(folder: Path, data: Path) -> bool:
    """Return whether `data` holds most of the files that were reviewed in the index `folder`.

    A sample of them is sought by content: under the same paths, then under the same names in any
    subfolder, and then among all the files if those are few.
    """
    files = Review(folder / REVIEW).files()
    sample, digest = files[:: 1 + len(files) // _MAX_COMPARED], cache(current_digest)

    def are_most_among(paths: Iterable[Path]) -> bool:
        found = set(map(digest, paths))
        return 2 * sum(content in found for _, content in sample) > len(sample)

    if not sample or are_most_among(data / name for name, _ in sample):
        return bool(sample)
    names, paths = {Path(name).name for name, _ in sample}, list_shapes(data).shapes
    if are_most_among(path for path in paths if path.name in names):
        return True
    return len(paths) <= _MAX_HASHED and are_most_among(paths)
