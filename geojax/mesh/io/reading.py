"""Reading a shape file: its bytes, within the size limits, and then the parser of its format."""

import gzip
import io
import re
import stat
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path, PurePath
from urllib.parse import unquote

from geojax.errors import ShapeError, one_line
from geojax.files import digest_of
from geojax.mesh.io.limits import check_file_size, check_unpacked_size
from geojax.mesh.records import RawMesh

# Parsers are imported on demand, so that no format waits for the libraries of another.
_PARSERS = {
    "off": "off", "obj": "obj", "stl": "stl", "ply": "ply", "xyz": "xyz",
    "3mf": "threemf", "glb": "gltf", "gltf": "gltf",
}  # fmt: skip
# Increased when a fix changes what some files of a format are read as. The rest are at 1.
_REVISIONS = {"off": 2, "obj": 2, "ply": 2, "3mf": 2, "glb": 2, "gltf": 2}
_FORMATS_WITH_UNITS = ("3mf", "glb", "gltf")
_CAD_FORMATS = {"step": "STEP", "stp": "STEP", "iges": "IGES", "igs": "IGES"}
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class ShapeFile:
    """All the bytes that decide a shape, not yet parsed.

    Attributes:
        format: The file's extension, in lower case.
        content: Its bytes, decompressed if they were gzipped.
        buffers: The bytes of a glTF file's external buffers, by URI.
    """

    format: str
    content: bytes
    buffers: Mapping[str, bytes]

    @cached_property
    def digest(self) -> str:
        """The key for caches and indexes: a hash of the bytes, then the reader's revision."""
        content = digest_of([self.format.encode(), self.content, *self.buffers.values()])
        return f"{content}.{_REVISIONS[self.format]}" if self.format in _REVISIONS else content


def content_of(digest: str) -> str:
    """A file's digest without the revision of its reader."""
    return digest.partition(".")[0]


def format_of(path: PurePath) -> str:
    """The extension in lower case, looking through `.gz`."""
    return PurePath(path.name.lower().removesuffix(".gz")).suffix.removeprefix(".")


def is_shape_file(path: PurePath) -> bool:
    """Whether the extension is a shape's. STEP and IGES count, so that they get an error."""
    return format_of(path) in _PARSERS.keys() | _CAD_FORMATS.keys()


def declares_unit(path: PurePath) -> bool:
    """Whether the file's format says what its unit of length is."""
    return format_of(path) in _FORMATS_WITH_UNITS


def read_file(path: Path) -> ShapeFile:
    """Read a file without parsing it, which is all that the cache needs.

    Raises:
        ShapeError: It is unreadable, empty, too large or in an unknown format.
    """
    extension = format_of(path)
    content = _read_bytes(path)
    if extension in _CAD_FORMATS:
        raise ShapeError(
            f"{_CAD_FORMATS[extension]} holds curved CAD surfaces, not a mesh: export it as STL "
            "from your CAD program or FreeCAD, or run `gmsh -2 FILE -o FILE.stl`"
        )
    if extension not in _PARSERS:
        raise ShapeError(f"is not in a known format ({', '.join(_PARSERS).upper()})")
    if content.startswith(_GZIP_MAGIC):
        content = _gunzip(content)
    _refuse_failed_download(content)
    buffers = _read_buffers(path, content) if extension in ("gltf", "glb") else {}
    return ShapeFile(extension, content, buffers)


def parse(file: ShapeFile) -> RawMesh:
    """Parse a file's bytes into an unrepaired mesh. Every failure is a `ShapeError`."""
    module = import_module(f"geojax.mesh.io.{_PARSERS[file.format]}")
    try:
        if file.format in ("gltf", "glb"):
            return module.parse_gltf(file.content, file.buffers)
        return getattr(module, f"parse_{file.format}")(file.content)
    except ShapeError:
        raise
    except KeyError as error:
        raise ShapeError(f"is not valid {file.format.upper()}: it lacks {error}") from error
    except Exception as error:  # damaged bytes can lead a parser to any error
        raise ShapeError(f"is not valid {file.format.upper()}: {one_line(error)}") from error


def _read_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ShapeError("is not a regular file")
        check_file_size(status.st_size)
        return path.read_bytes()
    except OSError as error:
        raise ShapeError(one_line(error)) from error


def _gunzip(content: bytes) -> bytes:
    try:
        # Measure first, so that a file past the limit never fills the memory.
        with gzip.open(io.BytesIO(content)) as stream:
            while stream.read(2**24):
                check_unpacked_size(stream.tell())
        return gzip.decompress(content)
    except (EOFError, OSError, zlib.error) as error:
        raise ShapeError("ends early or is damaged: its gzip data cannot be unpacked") from error


def _refuse_failed_download(content: bytes) -> None:
    """Raise `ShapeError` for an empty file, a Git LFS pointer or a web page."""
    if not content or content.isspace():
        raise ShapeError("is empty")
    if content.startswith(b"version https://git-lfs"):
        raise ShapeError("is a Git LFS pointer, not the mesh: run `git lfs pull`")
    if re.match(rb"\s*<(!doctype html|html)", content, re.IGNORECASE):
        raise ShapeError("is a web page (HTML), not a mesh: download it again")


def _read_buffers(path: Path, content: bytes) -> dict[str, bytes]:
    from geojax.mesh.io.gltf_data import buffer_names

    try:
        declared = buffer_names(content)
    except (KeyError, TypeError, AttributeError) as error:
        raise ShapeError("is not valid glTF: its list of buffers is damaged") from error
    buffers: dict[str, bytes] = {}
    for name, size in declared.items():
        relative = Path(unquote(name))
        if relative.is_absolute() or ".." in relative.parts:
            raise ShapeError(f"its buffer {name!r} lies outside the file's folder")
        try:
            buffers[name] = _read_bytes(path.parent / relative)
        except ShapeError as error:
            raise ShapeError(f"its buffer {name!r}: {error}") from error
        if len(buffers[name]) < size:
            raise ShapeError(f"its buffer {name!r} ends early")
        check_unpacked_size(sum(map(len, buffers.values())))
    return buffers
