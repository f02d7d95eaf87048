"""Where a plain folder's index is kept, and finding it again after the folder has been moved."""

from itertools import count
from pathlib import Path

import platformdirs

from geojax._base.files import digest_of
from geojax.app.library.groups import content_now
from geojax.app.library.review import Review
from geojax.retrieval.storage import REVIEW, stored_root

_COMPARED = 20  # files


def usual_place(data: Path) -> Path:
    """The folder for the index of `data`. It holds the labels, so it is not in the cache."""
    home = Path(platformdirs.user_data_dir("geojax")) / "indexes"
    name = f"{data.name[:60]}-{digest_of([bytes(data)])[:12]}"
    roots = {folder: stored_root(folder) for folder in sorted(home.glob("*/"))}
    own = (folder for folder, root in roots.items() if root == data)
    moved = (
        folder
        for folder, root in roots.items()
        if root and (folder.name == name or not root.exists()) and _is_about(folder, data)
    )
    places = (home / (name + "+" * number) for number in count())
    return next(own, None) or next(moved, None) or next(p for p in places if not roots.get(p))


def _is_about(folder: Path, data: Path) -> bool:
    """Whether `data` holds most of the labelled and judged files, by name and content."""
    files = Review(folder / REVIEW).files()
    sample = files[:: 1 + len(files) // _COMPARED]
    return 2 * sum(content_now(data / name) == content for name, content in sample) > len(sample)
