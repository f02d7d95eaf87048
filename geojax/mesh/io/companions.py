"""Finding the companion files that a shape's file refers to: materials, textures and buffers."""

import glob
import html
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from geojax._base.files import decode, digest_of
from geojax.mesh.io.archives import read_bytes, status_of
from geojax.mesh.io.formats import format_of
from geojax.mesh.io.gltf_data import split_container
from geojax.mesh.io.reading import read_file

# Material libraries and textures.
_COMPANION_EXTENSIONS = (
    "mtl", "bmp", "dds", "exr", "gif", "hdr", "jpeg", "jpg", "ktx2", "png", "psd", "tga", "tif",
    "tiff", "webp",
)  # fmt: skip
# The formats, other than glTF, whose files can name such companions.
_FORMATS_WITH_MATERIALS = ("obj", "ply", "dae", "fbx")
# How far before an extension the start of a file name is looked for.
_MAX_NAME_BYTES = 512
# The characters that a file name cannot hold, so it must start after them.
_NAME_DELIMITER = re.compile(rb"""[\x00-\x1f"<>]""")


def file_references(content: bytes, extensions: Iterable[str]) -> set[str]:
    """Return the stretches of a file's `content` that end in one of these file `extensions`.

    Each starts after a double quotation mark, an angle bracket or a control character, and has its
    backslashes turned into slashes. Paths may hold spaces, so a stretch may begin with words that
    are not part of the path. `readings` lists the paths that it could mean.
    """
    ends = re.finditer(rb"\.(?:%b)(?!\w)" % "|".join(extensions).encode(), content, re.IGNORECASE)
    before = (content[max(end.start() - _MAX_NAME_BYTES, 0) : end.end()] for end in ends)
    pieces = {_NAME_DELIMITER.split(text)[-1].strip() for text in before}
    return {html.unescape(decode(piece)).replace("\\", "/") for piece in pieces}


def candidate_paths(reference: str) -> Iterator[str]:
    """Yield each suffix of a `reference` that could be a file's path, the longest first.

    A suffix with percent escapes is also yielded in its decoded form.
    """
    for start in (0, *(mark.end() for mark in re.finditer(r"[\s/:=,(\[']+", reference))):
        yield from dict.fromkeys([reference[start:], unquote(reference[start:])])


def companions_digest(path: Path) -> str | None:
    """Return a hash of the companion files of the shape at `path`, or None if it has none.

    Raises:
        ShapeError: The shape or one of them cannot be read.
    """
    material_names = list[bytes]()
    if (kind := format_of(path)) in ("gltf", "glb"):
        tree = split_container(read_file(path).content)[0]
        uris = (entry.get("uri") for entry in (*tree.get("buffers", ()), *tree.get("images", ())))
        named = [path.parent / unquote(uri) for uri in uris if uri and not uri.startswith("data:")]
        found = list(filter(None, map(_find_ignoring_case, named)))
    elif kind in _FORMATS_WITH_MATERIALS:
        found = _referenced_companions(path, content := read_file(path).content)
        material_names = re.findall(rb"usemtl[ \t]+(\S[^\r\n]*)", content)
        for library in [file for file in found if format_of(file) == "mtl"]:
            found += _referenced_companions(library, read_bytes(library))
    else:
        return None
    return digest_of([*map(read_bytes, found), *material_names]) if found else None


def _referenced_companions(path: Path, content: bytes) -> list[Path]:
    """Return the existing materials and images that the `content` of the file at `path` names."""
    found: list[Path] = []
    for reference in sorted(file_references(content, _COMPANION_EXTENSIONS)):
        candidates = (
            _find_ignoring_case(path.parent / name) for name in candidate_paths(reference)
        )
        found += islice(filter(None, candidates), 1)
    return found


def _find_ignoring_case(path: Path) -> Path | None:
    """Return the existing file whose path matches `path` in any letter case, or None."""
    if status_of(path):
        return path
    letters = (f"[{c.lower()}{c.upper()}]" if c.isalpha() else glob.escape(c) for c in str(path))
    return next(filter(status_of, map(Path, sorted(glob.glob("".join(letters))))), None)  # noqa: PTH207 (the pattern is absolute)
