"""Score and write the result files of SHREC 2016.

There is one file for each query. It is named by the query's id, and has lines of `id distance`.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath

import numpy as np

from geojax._base.errors import DataError, UsageError, abbreviate, one_line
from geojax._base.files import PathLike, check_new_folder, decode, replacing
from geojax.data.records import Collection, Failure, Member
from geojax.evaluation.metrics import MAX_LIST_LENGTH, micro_and_macro
from geojax.evaluation.queries import Indices, LabelledGallery
from geojax.evaluation.results import ListScores, Retrieval, ShrecMeans
from geojax.learning.neighbours.ranking import nearest_first
from geojax.mesh.io.formats import is_shape_file

# The size of the largest result file that is read, far above that of any valid list.
_MAX_BYTES = 2**24


def write_lists(result: Retrieval, folder: PathLike) -> None:
    """Write a SHREC 2016 result file for each query. A shape's id is its file's bare name.

    Args:
        result: The result of `evaluate` for retrieval. Its first repeat is written.
        folder: A new or empty folder.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.write_lists(geojax.evaluate(shapes, "gm", list_length=4), "lists")
    """
    folder, distances = Path(folder), result.distances
    check_new_folder(folder)
    ids, length = _shape_ids(distances.gallery.members), result.list_length or MAX_LIST_LENGTH
    query_ids = _shape_ids(distances.queries)
    with replacing(folder) as scratch:
        scratch.mkdir()
        for name, (_, row) in zip(query_ids, distances.each_query(), strict=True):
            lines = (f"{ids[index]} {row[index]:.7g}\n" for index in nearest_first(row)[:length])
            (scratch / name).write_text("".join(lines), "utf-8", "surrogateescape")


def score_lists(
    folder: Path, listed: Collection, part: str | None, list_length: int | None
) -> ListScores:
    """Score a `folder` of result files with SHREC's measures, as `geojax.score` describes.

    Every labelled shape of `listed` is a query. One whose file is absent or faulty is reported as a
    failure, and scores 0.
    """
    chosen = (listed.part(part) if part else listed).labelled()
    gallery, ids = LabelledGallery(chosen.members), _shape_ids(chosen.members)
    index_of = _id_lookup(ids)
    files = {index_of(path.name.removesuffix(".txt")): path for path in sorted(folder.iterdir())}
    found = [query for index, query in enumerate(chosen.members) if index in files]
    if not found:
        raise DataError(f"{folder}: holds no file that is named by an id, such as {ids[0]}")
    if not part and len({q.split for q in found}) == 1 < len({m.split for m in chosen.members}):
        raise UsageError(f"{folder}: holds one part's lists: pass --part {found[0].split}")

    scores, failures = [], []
    for index, query in enumerate(chosen.members):
        path = files.get(index, folder / ids[index])
        try:
            answers = _read_list(path, index_of)[: list_length or MAX_LIST_LENGTH]
        except (OSError, ValueError) as error:
            answers = np.empty(0, np.int64)
            failures.append(Failure(str(path), one_line(error)))
        scores.append(gallery.score_list(query, answers))
    means = micro_and_macro(scores, [query.label for query in chosen.members])
    years = ShrecMeans.of(means, 2016), ShrecMeans.of(means, 2017)
    return ListScores(None, (), chosen.notes, tuple(failures), *years)


def _id_lookup(ids: Sequence[str]) -> Callable[[str], int]:
    """Return a function that gives the index of a name among the `ids`, or -1.

    As in a label file, the id 137 also matches the name T137.
    """
    exact = {name: index for index, name in enumerate(ids)}
    numbers = {int(name): index for name, index in exact.items() if name.isdecimal()}

    def index_of(name: str) -> int:
        if name in exact:
            return exact[name]
        number = re.fullmatch(r"\D*(\d{1,30})", name)
        return numbers.get(int(number[1]), -1) if number else -1

    return index_of


def _read_list(path: Path, index_of: Callable[[str], int]) -> Indices:
    """Read a result file, and return the indices of the shapes that it lists, in its order."""
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"is past the limit of {_MAX_BYTES:,} bytes")
    lines = map(str.split, decode(path.read_bytes()).splitlines())
    names = [words[0] for words in lines if words]
    indices = np.array([index_of(name) for name in names], np.int64)
    if unknown := [name for name, found in zip(names, indices, strict=True) if found < 0]:
        raise ValueError(f"lists {abbreviate(unknown)}, which is not among the shapes to score")
    if len(set(indices)) < len(indices):
        raise ValueError(f"lists {names[np.argmax(np.bincount(indices)[indices])]} twice")
    return indices


def _shape_ids(members: Sequence[Member]) -> list[str]:
    """Return each member's id: its file name without the extension or a leading `model_`.

    ShapeNet's archives call the shape with the id 000123 `model_000123.obj`. The ids must differ.
    """
    paths = [PurePath(member.shape.replace("\\", "/").removesuffix(".gz")) for member in members]
    names = (path.stem if is_shape_file(path) else path.name for path in paths)
    ids = ["_".join(name.removeprefix("model_").split()) for name in names]
    if shared := [name for name, count in Counter(ids).items() if count > 1]:
        cause = f"several have the id {abbreviate(shared)}"
        raise DataError(f"result files name shapes by id, and {cause}")
    return ids
