"""Naming the files that are written for each of several shapes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from geojax._base.errors import UsageError
from geojax._base.files import PathLike, common_folder, real_path
from geojax._base.outputs import Output
from geojax.data.extraction.sources import Source
from geojax.data.face_label_files import stem_of


def outputs_for(
    names: Sequence[str],
    sources: Sequence[tuple[str, Source]],
    folder: PathLike,
    endings: Sequence[str],
    kind: str,
    overwrite: bool,
) -> list[list[Output]]:
    """Return each shape's outputs in a `folder`, all checked before any is written.

    Args:
        names: The shapes' paths, or their names if they are in memory.
        sources: Each one's digest and source.
        folder: Where to write.
        endings: What follows a shape's stem in the name of each of its outputs.
        kind: The kind of the outputs, as `Output` takes it.
        overwrite: Allow other files to be replaced. The file of a shape itself never is.
    """
    planned = [[Path(folder, stem + end) for end in endings] for stem in stems_for(names, sources)]
    own_files = {real_path(source) for _, source in sources if isinstance(source, Path)}
    for path in (path for own in planned for path in own if real_path(path) in own_files):
        raise UsageError(f"{path}: is one of the shapes; choose another folder")
    return [[Output(path, kind, (path.suffix,), overwrite) for path in own] for own in planned]


def stems_for(names: Sequence[str], sources: Sequence[tuple[str, Source]]) -> list[str]:
    """Return a distinct stem for the outputs of each shape, given as for `outputs_for`."""
    both = zip(names, sources, strict=True)
    return distinct_stems([s if isinstance(s, Path) else Path(name) for name, (_, s) in both])


def distinct_stems(paths: Sequence[Path]) -> list[str]:
    """Return the shortest form of name that tells all the `paths` apart.

    That is a file's stem, or else its path below the folder that all share: without its extension,
    unless another file differs only in that.
    """
    files = [path for path in paths if path.is_absolute()]
    root = common_folder(files) if files else Path()
    below = [path.relative_to(root) if path.is_absolute() else path for path in paths]
    forms = (
        [stem_of(path) for path in below],
        [(path.parent / stem_of(path)).as_posix() for path in below],
    )
    for stems in forms:
        if len(set(map(str.casefold, stems))) == len(set(below)):
            return stems
    counts = Counter(stem.casefold() for stem in dict(zip(below, stems, strict=True)).values())
    return [
        s if counts[s.casefold()] == 1 else p.as_posix() for s, p in zip(stems, below, strict=True)
    ]
