"""Reading a shape file: its bytes, within the size limits, and then the parser of its format."""

import gzip
import io
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

from geojax._base.errors import ShapeError, as_shape_error, is_transient, one_line
from geojax._base.files import digest_of
from geojax._base.processes.isolation import isolated
from geojax.mesh.io.archives import is_archive, list_archive, read_bytes
from geojax.mesh.io.formats import FORMATS, UNREAD, format_of
from geojax.mesh.io.limits import check_unpacked_size, seconds_to_read
from geojax.mesh.io.precision import stored_rounding
from geojax.mesh.records import RawMesh

# The first two bytes of gzipped data.
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class ShapeFile:
    """The unparsed bytes of a shape's file, and of the files that it refers to.

    Attributes:
        format: The file's extension, in lower case.
        content: Its bytes, decompressed if they were gzipped.
        others: The bytes of the files that it refers to, by name: buffers, or an assembly's parts.
    """

    format: str
    content: bytes
    others: Mapping[str, bytes]

    @cached_property
    def digest(self) -> str:
        """The key for caches and indexes: a hash of the bytes, and the reader's revision."""
        content = digest_of([self.format.encode(), self.content, *self.others.values()])
        revision = FORMATS[self.format].revision
        return f"{content}.{revision}" if revision > 1 else content

    @property
    def size(self) -> int:
        """The total number of bytes, including those of the files that it refers to."""
        return len(self.content) + sum(map(len, self.others.values()))


def content_of(digest: str) -> str:
    """Return the content hash in a file's `digest`, without the revision of its reader."""
    return digest.partition(".")[0]


def read_file(path: Path) -> ShapeFile:
    """Read a file's bytes without parsing them. That is enough to compute its cache key.

    Raises:
        ShapeError: It is unreadable, empty, too large or in an unknown format.
    """
    if is_archive(path):
        raise ShapeError(f"is an archive of {len(list_archive(path)):,} files: name one in it")
    extension, content = format_of(path), read_bytes(path)
    if extension in UNREAD:
        raise ShapeError("is in a format that is not read: export it as STEP, STL or glTF")
    if extension not in FORMATS:
        names = dict.fromkeys(file_format.name for file_format in FORMATS.values())
        raise ShapeError(f"is not in a known format ({', '.join(names)})")
    if content.startswith(_GZIP_MAGIC):
        content = _gunzip(content)
    _refuse_failed_download(content)
    references = FORMATS[extension].references
    others = resolve_name(f"{__package__}.{references}")(path, content) if references else {}
    return ShapeFile(extension, content, others)


def parse(file: ShapeFile) -> RawMesh:
    """Parse a file's bytes into an unrepaired mesh, in a separate process if the reader is native.

    Raises:
        ShapeError: The file cannot be parsed. If the cause is a missing library, this is a
            `TransientError` that gives the install command.
    """
    file_format = FORMATS[file.format]
    if file_format.is_native or (file_format.name == "glTF" and b"KHR_draco_mesh" in file.content):
        return isolated(_parse_in_process, file, seconds=seconds_to_read(file.size))
    return _parse_in_process(file)


def _parse_in_process(file: ShapeFile) -> RawMesh:
    """Run the format's parser in the current process, and turn any failure into a `ShapeError`."""
    file_format = FORMATS[file.format]
    parser = resolve_name(f"{__package__}.{file_format.parser}")
    try:
        raw = parser(file.content, file.others) if file_format.references else parser(file.content)
    except ShapeError:
        raise
    except KeyError as error:
        raise ShapeError(f"is not valid {file_format.name}: it lacks {error}") from error
    except Exception as error:  # damaged bytes can lead a parser to any error
        if is_transient(error):  # such as a missing library, which is no fault of the file
            raise as_shape_error(error, "read") from error
        raise ShapeError(f"is not valid {file_format.name}: {one_line(error)}") from error
    if file_format.is_plain:
        return replace(raw, rounding=stored_rounding(file.content, raw.vertices))
    return raw


def _gunzip(content: bytes) -> bytes:
    """Decompress gzipped `content`. Raise `ShapeError` if it is damaged or unpacks too large."""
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
