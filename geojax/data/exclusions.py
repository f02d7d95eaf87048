"""Patterns of files and folders that are left out of a collection, as in `.gitignore`."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from geojax._base.errors import UsageError
from geojax._base.files import PathLike, real_path

Patterns = PathLike | Iterable[PathLike] | None


@dataclass(frozen=True)
class Exclusions:
    """The `patterns`, which go by paths from the folder `root`, in any letter case."""

    root: Path
    patterns: tuple[str, ...] = ()

    @classmethod
    def of(cls, root: Path, given: Patterns) -> Self:
        """From what a user has `given`, where a path to something in `root` stands for that."""
        listed = [given] if isinstance(given, str | os.PathLike) else given or ()
        patterns = [_from_root(os.fspath(pattern), root) for pattern in listed]
        return cls(root, tuple(reversed(dict.fromkeys(reversed(patterns)))))  # the last one counts

    def __contains__(self, path: Path) -> bool:
        return self.holds(path)

    def holds(self, path: Path, *, is_folder: bool = False) -> bool:
        """Whether the file at `path` is left out, or the folder if it `is_folder`."""
        if not (self.patterns and path.is_relative_to(self.root)):
            return False
        name = path.relative_to(self.root).as_posix()
        return self._compiled.match_file(_plain(name) + "/" * is_folder)

    @cached_property
    def _compiled(self) -> Any:
        from pathspec import GitIgnoreSpec  # slow to import, and seldom needed

        try:
            return GitIgnoreSpec.from_lines(re.sub("^#", r"\\#", _plain(p)) for p in self.patterns)
        except (ValueError, re.error) as error:
            raise UsageError(f"--exclude has a pattern that is not valid ({error})") from error


def _from_root(pattern: str, root: Path) -> str:
    """A shell completes `library/old/`, and Windows writes `old\\drafts`."""
    path = Path(pattern)
    if (path.is_absolute() or "/" in pattern or os.sep in pattern) and not pattern.startswith("!"):
        for whole, top in (map(os.path.abspath, (path, root)), map(real_path, (path, root))):
            if Path(top) in Path(whole).parents and not os.path.lexists(root / pattern.lstrip("/")):
                return "/" + _literal(Path(whole).relative_to(top).as_posix(), path)
    return _literal(re.sub(r"^\./", "/", pattern.replace(os.sep, "/")), root / pattern)


def _literal(pattern: str, path: Path) -> str:
    """The name of something that is there means itself, though it has brackets."""
    return re.sub(r"([\[\]])", r"\\\1", pattern) if os.path.lexists(path) else pattern


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()
