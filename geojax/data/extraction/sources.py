"""A shape as workers are sent it, and the digest by which the cache knows its content."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from geojax._base.errors import ShapeError, TransientError
from geojax._base.files import digest_of
from geojax.data.extraction.meshing import parse_once
from geojax.mesh.io.reading import ShapeFile, read_file
from geojax.mesh.loading import Shape, from_memory, is_path
from geojax.mesh.parts.records import FilePart
from geojax.mesh.parts.splitting import FoundPart, find_parts, part_named
from geojax.mesh.records import Mesh, RawMesh

Source = Path | FilePart | RawMesh | Mesh
Content = ShapeFile | FilePart | RawMesh | Mesh


def source_of(shape: Shape) -> Source:
    """A `shape` as arrays or by its path, which is absolute since workers outlive a `chdir`."""
    if isinstance(shape, FilePart):
        return replace(shape, path=shape.path.absolute())
    return Path(shape).absolute() if is_path(shape) else from_memory(shape)


def read_content(source: Source | ShapeFile) -> tuple[str, Content]:
    """The digest of a `source`, and the very bytes or arrays that it is of. Nothing is parsed."""
    content = read_file(source) if isinstance(source, Path) else source
    if isinstance(content, ShapeFile | FilePart):
        return content.digest, content
    links = [content.links] if isinstance(content, Mesh) else []
    return digest_of(a.tobytes() for a in (content.vertices, content.faces, *links)), content


def read_source(source: Source | ShapeFile) -> tuple[str, RawMesh | Mesh]:
    """The digest of a `source`, and its vertices and triangles."""
    digest, content = read_content(source)
    if isinstance(content, FilePart):
        return digest, part_named(*_split(content.path, content.file_digest), content.name)
    return digest, parse_once(content) if isinstance(content, ShapeFile) else content


def digest_if_readable(shape: Shape) -> str | None:
    """The digest of a `shape`, or None if it cannot be read: describing it will report why."""
    try:
        return read_content(source_of(shape))[0]
    except ShapeError:
        return None


@lru_cache(maxsize=2)  # a file's parts come one after another, and it is read once for all
def _split(path: Path, digest: str) -> tuple[RawMesh, dict[str, FoundPart]]:
    if (file := read_file(path)).digest != digest:
        raise TransientError("its file has changed since its parts were listed")
    raw = parse_once(file)
    return raw, {part.name: part for part in find_parts(raw)}
