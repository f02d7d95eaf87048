"""Naming the files that are written for each of several shapes."""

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
    both = zip(names, sources, strict=True)
    paths = [source if isinstance(source, Path) else Path(name) for name, (_, source) in both]
    planned = [[Path(folder, stem + end) for end in endings] for stem in distinct_stems(paths)]
    own_files = {real_path(source) for _, source in sources if isinstance(source, Path)}
    for path in (path for own in planned for path in own if real_path(path) in own_files):
        raise UsageError(f"{path}: is one of the shapes; choose another folder")
    return [[Output(path, kind, (path.suffix,), overwrite) for path in own] for own in planned]


def distinct_stems(paths: Sequence[Path]) -> list[str]:
    """Return the shortest form of name that tells all the `paths` apart.

    That is a file's stem, or else its path below the folder that all share: without its extension
    if that is enough.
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
    return [path.as_posix() for path in below]
