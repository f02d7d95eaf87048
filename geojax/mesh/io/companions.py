"""The files that a shape's file names besides its geometry: materials, textures and buffers."""

import glob
import html
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from geojax._base.files import decode, digest_of
from geojax.mesh.io.archives import read_bytes, status_of
from geojax.mesh.io.formats import format_of
from geojax.mesh.io.gltf_data import split_container
from geojax.mesh.io.reading import read_file

_COMPANIONS = (
    "mtl", "bmp", "dds", "exr", "gif", "hdr", "jpeg", "jpg", "ktx2", "png", "psd", "tga", "tif",
    "tiff", "webp",
)  # fmt: skip
_NAMING_FORMATS = ("obj", "ply", "dae", "fbx")
_MAX_NAME = 512  # bytes
_BEFORE_A_NAME = re.compile(rb"""[\x00-\x1f"<>]""")


def mentions(content: bytes, extensions: Iterable[str]) -> set[str]:
    """Return the pieces of a file's `content` that end in one of these `extensions`.

    Each starts after a double quotation mark, a tag or a line break, and has forward slashes. It
    may start with other words than the path, since a path may hold spaces: see `readings`.
    """
    ends = re.finditer(rb"\.(?:%b)(?!\w)" % "|".join(extensions).encode(), content, re.IGNORECASE)
    before = (content[max(end.start() - _MAX_NAME, 0) : end.end()] for end in ends)
    pieces = {_BEFORE_A_NAME.split(text)[-1].strip() for text in before}
    return {html.unescape(decode(piece)).replace("\\", "/") for piece in pieces}


def readings(mention: str) -> Iterator[str]:
    """Yield the paths that one of the `mentions` may end in, the longest first."""
    for start in (0, *(mark.end() for mark in re.finditer(r"[\s/:=,(\[']+", mention))):
        yield from dict.fromkeys([mention[start:], unquote(mention[start:])])


def companions_digest(path: Path) -> str | None:
    """Return a hash of the companion files of the shape at `path`, or None if none is there.

    Raises:
        ShapeError: The shape or one of them cannot be read.
    """
    used = list[bytes]()  # which of the materials
    if (kind := format_of(path)) in ("gltf", "glb"):
        tree = split_container(read_file(path).content)[0]
        uris = (own.get("uri") for own in (*tree.get("buffers", ()), *tree.get("images", ())))
        named = [path.parent / unquote(uri) for uri in uris if uri and not uri.startswith("data:")]
        found = list(filter(None, map(_existing, named)))
    elif kind in _NAMING_FORMATS:
        found = _named_by(path, content := read_file(path).content)
        used = re.findall(rb"usemtl[ \t]+(\S[^\r\n]*)", content)
        libraries = [file for file in found if format_of(file) == "mtl"]
        found += [image for file in libraries for image in _named_by(file, read_bytes(file))]
    else:
        return None
    return digest_of([*map(read_bytes, found), *used]) if found else None


def _named_by(path: Path, content: bytes) -> list[Path]:
    """Return the materials and images that the `content` of the file at `path` names, if there."""
    options = (
        (path.parent / name for name in readings(mention))
        for mention in sorted(mentions(content, _COMPANIONS))
    )
    return [file for own in options if (file := next(filter(None, map(_existing, own)), None))]


def _existing(path: Path) -> Path | None:
    """Return the file at a `path` in any letter case, as Windows finds it, if there is one."""
    if status_of(path):
        return path
    letters = (f"[{c.lower()}{c.upper()}]" if c.isalpha() else glob.escape(c) for c in str(path))
    return next(filter(status_of, map(Path, sorted(glob.glob("".join(letters))))), None)  # noqa: PTH207 (the pattern is absolute)
