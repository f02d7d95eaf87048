"""A shape as workers are sent it, and the digest by which the cache knows its content."""

from pathlib import Path

from geojax.errors import ShapeError
from geojax.files import digest_of
from geojax.mesh.io.reading import ShapeFile, parse, read_file
from geojax.mesh.loading import Shape, from_memory, is_path
from geojax.mesh.records import Mesh, RawMesh

Source = Path | RawMesh | Mesh
Content = ShapeFile | RawMesh | Mesh


def source_of(shape: Shape) -> Source:
    """A `shape` as arrays or as a path, which is absolute since workers outlive a `chdir`."""
    return Path(shape).absolute() if is_path(shape) else from_memory(shape)


def read_content(source: Source | ShapeFile) -> tuple[str, Content]:
    """The digest of a `source`, and the very bytes or arrays that it is of. Nothing is parsed."""
    content = read_file(source) if isinstance(source, Path) else source
    if isinstance(content, ShapeFile):
        return content.digest, content
    links = [content.links] if isinstance(content, Mesh) else []
    return digest_of(a.tobytes() for a in (content.vertices, content.faces, *links)), content


def read_source(source: Source | ShapeFile) -> tuple[str, RawMesh | Mesh]:
    """The digest of a `source`, and its vertices and triangles."""
    digest, content = read_content(source)
    return digest, parse(content) if isinstance(content, ShapeFile) else content


def digest_if_readable(shape: Shape) -> str | None:
    """The digest of a `shape`, or None if it cannot be read: describing it will report why."""
    try:
        return read_content(source_of(shape))[0]
    except ShapeError:
        return None
