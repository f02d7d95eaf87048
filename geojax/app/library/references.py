"""Which shapes of a library its other files rely on: links, assemblies, robots and scripts."""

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
from geojax.mesh.io.companions import mentions, readings
from geojax.mesh.io.formats import FORMATS, format_of
from geojax.mesh.io.reading import read_file

# Descriptions of robots and scenes, which break without their meshes.
_DESCRIPTIONS = {
    "aln", "geo", "mjcf", "mlp", "mrml", "osim", "proto", "pvd", "scad", "sdf", "spec", "urdf",
    "usda", "vtm", "wbt", "world", "wrl", "x3d", "xacro", "xml",
}  # fmt: skip
# These may load a shape that they name, or only list it.
_SCRIPTS = {
    "c", "cfg", "cmake", "cpp", "cs", "fcmacro", "ini", "ipynb", "jl", "js", "json", "launch", "m",
    "py", "r", "sh", "toml", "ts", "yaml", "yml",
}  # fmt: skip
_MAX_BYTES = 32 * 2**20  # of a file that is looked through
_VARIABLE = re.compile(rb"\$\{[^}]*\}|\$\([^)]*\)")
_JOINED = re.compile(rb'\bstr\s*\(((?:"[^"\n]*"|[^()"]|\([^()]*\))*)\)')  # OpenSCAD's
_HAS_MESH_FOLDER = re.compile(rb"(mesh|asset)dir\s*=")  # MJCF's

ByName = Mapping[str, Sequence[Path]]  # the shapes of each file name, in lower case


def key_of(path: Path) -> str:
    """Return what stands for a file in the mappings here, whatever its links and its case."""
    return os.fspath(real_path(path)).casefold()


def is_linked(root: Path, name: str) -> bool:
    """Whether a link lies on the way from `root` to the file of that `name`."""
    return real_path(root / name) != real_path(root) / name


def needed_files(root: Path, listing: Listing) -> dict[str, str]:
    """Return each shape that a link, an assembly, a robot or a scene needs, with one that does."""
    needed = _named_in(root, listing, _DESCRIPTIONS)
    for path in listing.shapes:
        name, others = path.relative_to(root).as_posix(), []
        if format_of(path) in ("step", "stp"):
            with suppress(ShapeError):
                others = [path.parent / other for other in read_file(path).others]
        needed |= {key_of(other): name for other in others + [path] * is_linked(root, name)}
    return needed


def scripted_files(root: Path, listing: Listing) -> dict[str, str]:
    """Return each shape that a script or a file of settings names, with one that does."""
    return _named_in(root, listing, _SCRIPTS)


def _named_in(root: Path, listing: Listing, formats: Collection[str]) -> dict[str, str]:
    """Return the shapes that the files of these `formats` name, each with one of those."""
    by_name, named = defaultdict(list), dict[str, str]()
    for shape in listing.shapes:
        by_name[shape.name.casefold()].append(shape)
    for path in listing.others:
        if format_of(path) not in formats or on_disk(path) != path:
            continue
        if (status := status_of(path)) and status.size <= _MAX_BYTES:
            with suppress(ShapeError):  # what cannot be read cannot load a shape either
                meant = _meant_by(path, by_name, has_variables=formats is _DESCRIPTIONS)
                named |= dict.fromkeys(map(key_of, meant), path.relative_to(root).as_posix())
    return named


def _meant_by(path: Path, by_name: ByName, *, has_variables: bool) -> Iterator[Path]:
    """Yield the shapes that the file at `path` may mean, by paths from its folder or otherwise."""
    content, extensions = read_bytes(path), list(FORMATS)
    if has_variables:
        content = _JOINED.sub(_as_pattern, _VARIABLE.sub(b"*", content))
        extensions.append(r"\*")
    has_own_folder = _HAS_MESH_FOLDER.search(content)
    for mention in mentions(content, extensions):
        if not has_own_folder and status_of(path.parent / mention):
            yield path.parent / mention
        elif has_variables or "*" not in mention:
            yield from _ending_like(mention, path.parent, by_name)


def _as_pattern(joined: re.Match[bytes]) -> bytes:
    """Return the arguments of a `joined` string as one, with a star for what is no literal."""
    pieces = joined[1].split(b'"')
    pieces[::2] = [b"*" if between.strip(b", \t\r\n") else b"" for between in pieces[::2]]
    return b'"%b"' % b"".join(pieces)


def _ending_like(mention: str, folder: Path, by_name: ByName) -> Sequence[Path]:
    """Return the shapes whose paths end most like a `mention` in a file of that `folder`.

    It starts at a package or a variable. Of those that a pattern fits, the nearest are meant.
    """
    *folders, last = mention.casefold().split("/")
    shapes = next(filter(None, map(by_name.get, readings(last))), [])
    if is_pattern := "*" in last:
        shapes = [shape for name in fnmatch.filter(by_name, last) for shape in by_name[name]]
    agreements = [len(list(_agreeing(shape, folders))) for shape in shapes]
    if (best := max(agreements, default=0)) == 0 and is_pattern:
        near = ([s for s in shapes if s.is_relative_to(up)] for up in (folder, folder.parent))
        return next(filter(None, near), [])
    return [shape for shape, own in zip(shapes, agreements, strict=True) if own == best]


def _agreeing(shape: Path, folders: Sequence[str]) -> Iterator[str]:
    """Yield the last of the `folders`, for as long as they are those that the `shape` lies in."""
    for own, wanted in zip(shape.parent.parts[::-1], folders[::-1], strict=False):
        if not any(fnmatch.fnmatchcase(own.casefold(), name) for name in readings(wanted) if name):
            return
        yield own
