"""Turn a shape into what a worker is sent, and compute the digest that identifies its content."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float

from geojax._base.errors import ShapeError, TransientError
from geojax._base.files import digest_of
from geojax._base.memory import cached_by_size
from geojax.data.extraction.meshing import parse_once
from geojax.mesh.io.reading import ShapeFile, read_file
from geojax.mesh.loading import Shape, from_memory, is_path
from geojax.mesh.parts.records import FilePart
from geojax.mesh.parts.splitting import FoundPart, find_parts, part_named
from geojax.mesh.records import Mesh, RawMesh

# Files are kept parsed up to this many faces in all, so that one parsing serves all their parts.
_MAX_FACES_KEPT = 2_000_000


@dataclass(frozen=True, eq=False)
class RotatedShape:
    """A shape that is rotated when it is read, and that has cache entries of its own.

    Attributes:
        source: The shape as it is stored.
        source_digest: The digest of that.
        rotation: The matrix that its vertices are multiplied by.
    """

    source: "Source"
    source_digest: str
    rotation: Float[np.ndarray, "3 3"]

    @property
    def digest(self) -> str:
        """The key for caches."""
        return digest_of([self.source_digest.encode(), self.rotation.tobytes()])


# A shape as it is sent to a worker, and the same once a path has been read into bytes.
Source = Path | FilePart | RotatedShape | RawMesh | Mesh
Content = ShapeFile | FilePart | RotatedShape | RawMesh | Mesh


def source_of(shape: Shape) -> Source:
    """Return a `shape` as a worker is sent it: as arrays, or as an absolute path.

    The path is absolute because the working directory may change after a worker has started.
    """
    if isinstance(shape, RotatedShape):
        return shape
    if isinstance(shape, FilePart):
        return replace(shape, path=shape.path.absolute())
    return Path(shape).absolute() if is_path(shape) else from_memory(shape)


def read_content(source: Source | ShapeFile) -> tuple[str, Content]:
    """Return the digest of a `source`, and the bytes or arrays that were hashed, unparsed."""
    content = read_file(source) if isinstance(source, Path) else source
    if isinstance(content, ShapeFile | FilePart | RotatedShape):
        return content.digest, content
    links = [content.links] if isinstance(content, Mesh) else []
    return digest_of(a.tobytes() for a in (content.vertices, content.faces, *links)), content


def read_source(source: Source | ShapeFile) -> tuple[str, RawMesh | Mesh]:
    """Return the digest of a `source`, and its vertices and faces."""
    digest, content = read_content(source)
    if isinstance(content, FilePart):
        return digest, part_named(
            *_parse_with_parts(content.path, content.file_digest), content.name
        )
    if isinstance(content, RotatedShape):
        source_digest, stored = read_source(content.source)
        if source_digest != content.source_digest:
            raise TransientError("has changed while it was being described")
        return digest, replace(stored, vertices=stored.vertices @ content.rotation.T)
    return digest, parse_once(content) if isinstance(content, ShapeFile) else content


def digest_if_readable(shape: Shape) -> str | None:
    """Return the digest of a `shape`, or None if it cannot be read."""
    try:
        return read_content(source_of(shape))[0]
    except ShapeError:
        return None


@cached_by_size(_MAX_FACES_KEPT, lambda parsed: len(parsed[0].faces))
def _parse_with_parts(path: Path, digest: str) -> tuple[RawMesh, dict[str, FoundPart]]:
    """Parse the file at `path` if it still has this `digest`, and return it with its parts."""
    if (file := read_file(path)).digest != digest:
        raise TransientError("its file has changed since its parts were listed")
    raw = parse_once(file)
    return raw, {part.name: part for part in find_parts(raw)}
