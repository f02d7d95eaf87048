"""Choosing the folder for a plain folder's index, and finding it again after a move."""

from itertools import count
from pathlib import Path

import platformdirs

from geojax._base.files import digest_of
from geojax.app.library.groups import current_digest
from geojax.app.library.review import Review
from geojax.retrieval.storage import REVIEW, stored_root

# The most files that are read to recognise a folder that has been moved. Set by judgement.
_MAX_COMPARED = 20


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

    A sample of them is compared by name and by content.
    """
    files = Review(folder / REVIEW).files()
    sample = files[:: 1 + len(files) // _MAX_COMPARED]
    return 2 * sum(current_digest(data / name) == content for name, content in sample) > len(sample)
