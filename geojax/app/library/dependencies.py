"""Finding the shapes that other files depend on: links, assemblies, robots, scenes and scripts."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from geojax._base.errors import ShapeError
from geojax._base.files import real_path
from geojax.data.listing import Listing
from geojax.mesh.io.archives import on_disk, read_bytes, status_of
from geojax.mesh.io.companions import candidate_paths, file_references
from geojax.mesh.io.formats import FORMATS, format_of
from geojax.mesh.io.reading import read_file

# The extensions of robot and scene descriptions, which break without their meshes.
_SCENE_FORMATS = {
    "aln", "geo", "mjcf", "mlp", "mrml", "osim", "proto", "pvd", "scad", "sdf", "spec", "urdf",
    "usda", "vtm", "wbt", "world", "wrl", "x3d", "xacro", "xml",
}  # fmt: skip
# The extensions of scripts and settings, which may load a shape that they name or only list it.
_SCRIPT_FORMATS = {
    "c", "cfg", "cmake", "cpp", "cs", "fcmacro", "ini", "ipynb", "jl", "js", "json", "launch", "m",
    "py", "r", "sh", "toml", "ts", "yaml", "yml",
}  # fmt: skip
# A larger file is not searched for the names of shapes.
_MAX_BYTES = 32 * 2**20
# A variable in a path, written `${name}` or `$(name)`.
_VARIABLE = re.compile(rb"\$\{[^}]*\}|\$\([^)]*\)")
# OpenSCAD's `str(...)`, which joins strings and variables.
_CONCATENATION = re.compile(rb'\bstr\s*\(((?:"[^"\n]*"|[^()"]|\([^()]*\))*)\)')
# MJCF's attribute for the folder that its mesh paths start from.
_HAS_MESH_FOLDER = re.compile(rb"(mesh|asset)dir\s*=")

# The shapes that have each file name, which is in lower case.
ShapesByName = Mapping[str, Sequence[Path]]


def canonical_path(path: Path) -> str:
    """Return a `path` with links resolved and in lower case. The mappings here have such keys."""
    return os.fspath(real_path(path)).casefold()


def is_linked(root: Path, name: str) -> bool:
    """Return whether the path from `root` to the file of this `name` passes through a link."""
    return real_path(root / name) != real_path(root) / name


def needed_files(root: Path, listing: Listing) -> dict[str, str]:
    """Map each shape that a link, assembly, robot or scene needs to the name of one such file."""
    needed = _referenced_in(root, listing, _SCENE_FORMATS)
    for path in listing.shapes:
        name, others = path.relative_to(root).as_posix(), []
        if format_of(path) in ("step", "stp"):
            with suppress(ShapeError):
                others = [path.parent / other for other in read_file(path).others]
        needed |= {canonical_path(other): name for other in others + [path] * is_linked(root, name)}
    return needed


def scripted_files(root: Path, listing: Listing) -> dict[str, str]:
    """Map each shape that a script or a settings file mentions to the name of one such file."""
    return _referenced_in(root, listing, _SCRIPT_FORMATS)


def _referenced_in(root: Path, listing: Listing, formats: Collection[str]) -> dict[str, str]:
    """Map each shape that is mentioned in a file of these `formats` to the name of that file."""
    by_name, named = defaultdict(list), dict[str, str]()
    for shape in listing.shapes:
        by_name[shape.name.casefold()].append(shape)
    for path in listing.others:
        if format_of(path) not in formats or on_disk(path) != path:
            continue
        if (status := status_of(path)) and status.size <= _MAX_BYTES:
            with suppress(ShapeError):  # what cannot be read cannot load a shape either
                shapes = _resolve_references(path, by_name, has_variables=formats is _SCENE_FORMATS)
                named |= {canonical_path(s): path.relative_to(root).as_posix() for s in shapes}
    return named


def _resolve_references(
    path: Path, by_name: ShapesByName, *, has_variables: bool
) -> Iterator[Path]:
    """Yield the shapes that the text of the file at `path` may refer to.

    A mention is first tried as a path from the file's folder, and then matched by its ending. With
    `has_variables`, a variable in a path is taken as a wildcard.
    """
    content, extensions = read_bytes(path), list(FORMATS)
    if has_variables:
        content = _CONCATENATION.sub(_concatenation_as_glob, _VARIABLE.sub(b"*", content))
        extensions.append(r"\*")
    has_own_folder = _HAS_MESH_FOLDER.search(content)
    for reference in file_references(content, extensions):
        if not has_own_folder and status_of(path.parent / reference):
            yield path.parent / reference
        elif has_variables or "*" not in reference:
            yield from _best_matches(reference, path.parent, by_name)


def _concatenation_as_glob(joined: re.Match[bytes]) -> bytes:
    """Rewrite an OpenSCAD `str(...)` as one quoted string, with `*` for each variable in it."""
    pieces = joined[1].split(b'"')
    pieces[::2] = [b"*" if between.strip(b", \t\r\n") else b"" for between in pieces[::2]]
    return b'"%b"' % b"".join(pieces)


def _best_matches(reference: str, folder: Path, by_name: ShapesByName) -> Sequence[Path]:
    """Return the shapes whose paths share the longest suffix with the path `reference`.

    This resolves paths that start at a package or a variable, such as `package://arm/meshes/a.stl`.
    A wildcard such as `*.stl` could match the whole library. So if none of its folders match, only
    the shapes under `folder` are returned or, if there are none, those under its parent.
    """
    *folders, last = reference.casefold().split("/")
    shapes = next(filter(None, map(by_name.get, candidate_paths(last))), [])
    if is_pattern := "*" in last:
        shapes = [shape for name in fnmatch.filter(by_name, last) for shape in by_name[name]]
    depths = [_shared_folders(shape, folders) for shape in shapes]
    if (best := max(depths, default=0)) == 0 and is_pattern:
        near = ([s for s in shapes if s.is_relative_to(up)] for up in (folder, folder.parent))
        return next(filter(None, near), [])
    return [shape for shape, own in zip(shapes, depths, strict=True) if own == best]


def _shared_folders(shape: Path, folders: Sequence[str]) -> int:
    """Count how many of the last `folders` match the last folders in the path of a `shape`."""
    pairs = list(zip(shape.parent.parts[::-1], folders[::-1], strict=False))
    for count, (own, wanted) in enumerate(pairs):
        if not any(
            fnmatch.fnmatchcase(own.casefold(), name) for name in candidate_paths(wanted) if name
        ):
            return count
    return len(pairs)
