"""A reference to one part of a file, which can be passed around without its triangles."""

from dataclasses import dataclass, field
from pathlib import Path

from geojax._base.files import digest_of

# The version of the splitting into parts. Raise it when some file's parts change, to renew caches.
VERSION = 1


@dataclass(frozen=True)
class FilePart:
    """One object of a print plate, a scene or an assembly, usable wherever a shape is.

    Attributes:
        path: The file that holds it.
        name: Its name in the file, or else its number, as `part 3`.
        copies: The number of copies of it in the file.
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
    """Return the display name of a file's `part`, or just the `path` if the part is None.

    >>> part_label("plate.3mf", "clip"), part_label("clip.stl", None)
    ('plate.3mf [clip]', 'clip.stl')
    """
    return path if part is None else f"{path} [{part}]"
