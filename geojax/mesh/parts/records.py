"""A part of a file, as a shape that can be passed around without its triangles."""

from dataclasses import dataclass, field
from pathlib import Path

from geojax._base.files import digest_of

VERSION = 1  # raised when the parts of some files change


@dataclass(frozen=True)
class FilePart:
    """One object of a plate, a scene or an assembly. It is taken wherever a shape is.

    Attributes:
        path: The file that holds it.
        name: Its name in the file, or else its number, as `part 3`.
        copies: How often the file has it.
        file_digest: The digest of the file's content when the part was found.
    """

    path: Path
    name: str
    copies: int = field(compare=False)
    file_digest: str = field(repr=False)

    def __str__(self) -> str:
        return part_label(str(self.path), self.name)

    @property
    def digest(self) -> str:
        """The key for caches and indexes."""
        texts = (self.file_digest, str(VERSION), self.name)
        return digest_of(text.encode(errors="backslashreplace") for text in texts)


def part_label(path: str, part: str | None) -> str:
    """How a file's `part` is named to people, or the file at `path` itself.

    >>> part_label("plate.3mf", "clip"), part_label("clip.stl", None)
    ('plate.3mf [clip]', 'clip.stl')
    """
    return path if part is None else f"{path} [{part}]"
