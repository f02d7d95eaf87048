"""The files that `geojax match` writes: its arrays, and values that it carries from A to B."""

from pathlib import Path

import numpy as np

from geojax._base.errors import DataError, ShapeError, UsageError, one_line
from geojax._base.outputs import Output
from geojax.correspondence.pairs.pair_files import read_lines
from geojax.correspondence.pairs.results import Correspondence
from geojax.data.face_label_files import is_label_file
from geojax.data.segments.reading import read_part_labels
from geojax.data.segments.writing import lists_text, part_numbers, write_numbers
from geojax.mesh.file_faces import FileFaces


def write_map(result: Correspondence, output: Output) -> None:
    """Write the point map as text or, to an `.npz` file, all the arrays of a `result`."""
    with output.writing() as scratch:
        if output.path.suffix.lower() == ".npz":
            names = "point_map", "reverse_map", "confidence", "functional_map"
            arrays = {name: getattr(result, name) for name in names}
            arrays |= {"first_basis": result.basis("first"), "second_basis": result.basis("second")}
            with scratch.open("wb") as file:
                np.savez(file, **arrays)
        else:
            write_numbers(scratch, result.point_map)


def transfer_endings(source: Path) -> tuple[str, ...]:
    """Return the extensions that the output may have, when the file `source` is transferred."""
    return (".seg", ".txt") if _holds_parts(source) else (source.suffix.lower(),)


def transfer_file(result: Correspondence, source: Path, output: Output) -> None:
    """Carry the first shape's values in the file `source` to the second, and write them."""
    try:
        with output.writing() as scratch:
            if _holds_parts(source):
                _transfer_parts(result, source, scratch, output.path.suffix.lower() == ".txt")
            elif source.suffix.lower() == ".npy":
                with scratch.open("wb") as file:
                    np.save(file, result.transfer(_read_array(source)))
            else:
                scratch.write_text(_transfer_lines(result, read_lines(source)), "utf-8")
    except UsageError as error:
        raise DataError(f"{source}: {error}") from error


def _holds_parts(source: Path) -> bool:
    """Return whether a file is one from which segmentation reads the part of each face."""
    return is_label_file(source) or source.suffix.lower() == ".ply"


def _transfer_parts(result: Correspondence, source: Path, path: Path, as_lists: bool) -> None:
    """Write the second shape's parts to `path`, `as_lists` of faces by name or else as numbers."""
    try:
        indices, names = read_part_labels(source, FileFaces.of(result.shapes[0].stored))
    except ShapeError as error:
        raise DataError(f"{result.paths[0]}: {error}") from error
    carried = result.transfer(indices, per="face")
    if as_lists:
        path.write_text(lists_text(carried, names), "utf-8")
    else:
        write_numbers(path, np.append(part_numbers(names), -1)[carried])


def _read_array(path: Path) -> np.ndarray:
    """Read the array in an `.npy` file, or raise a `DataError` that names it."""
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise DataError(f"{path}: {one_line(error)}") from error


def _transfer_lines(result: Correspondence, lines: list[str]) -> str:
    """Carry a line of text for each vertex or face, after any one line of headings, as it is."""
    stored = result.shapes[0].stored
    counts = len(stored.vertices), len(FileFaces.of(stored))
    has_header = len(lines) not in counts and len(lines) - 1 in counts
    header, rows = lines[:has_header], [*lines[has_header:], "NA"]
    return (
        "\n".join([*header, *(rows[n] for n in result.transfer(np.arange(len(rows) - 1)))]) + "\n"
    )
