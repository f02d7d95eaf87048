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
    """A set of `.gitignore` patterns, which match paths relative to `root` in any letter case.

    `path in exclusions` tests whether a file is excluded.
    """

    root: Path
    patterns: tuple[str, ...] = ()

    @classmethod
    def of(cls, root: Path, given: Patterns) -> Self:
        """Build the exclusions from the `given` patterns, which may be paths into `root`."""
        listed = [given] if isinstance(given, str | os.PathLike) else given or ()
        patterns = [_as_gitignore_pattern(os.fspath(pattern), root) for pattern in listed]
        # Later patterns override earlier ones, so a repeated pattern keeps its last position.
        return cls(root, tuple(reversed(dict.fromkeys(reversed(patterns)))))

    def __contains__(self, path: Path) -> bool:
        return self.excludes(path)

    def excludes(self, path: Path, *, is_folder: bool = False) -> bool:
        """Return whether the patterns exclude `path`, which is a file unless `is_folder`."""
        if not (self.patterns and path.is_relative_to(self.root)):
            return False
        name = path.relative_to(self.root).as_posix()
        return self._compiled.match_file(_normalise(name) + "/" * is_folder)

    @cached_property
    def _compiled(self) -> Any:
        """The patterns as a `pathspec` matcher. A leading `#` is part of a name, not a comment."""
        from pathspec import GitIgnoreSpec  # slow to import, and seldom needed

        lines = [re.sub("^#", r"\\#", _normalise(pattern)) for pattern in self.patterns]
        try:
            return GitIgnoreSpec.from_lines(lines)
        except (ValueError, re.error) as error:
            raise UsageError(f"--exclude has a pattern that is not valid ({error})") from error


def _as_gitignore_pattern(pattern: str, root: Path) -> str:
    """Convert what a user typed into a `.gitignore` pattern relative to `root`.

    A path that leads into `root`, such as the `library/old/` that a shell completes, becomes the
    anchored pattern `/old`. Windows' backslashes become slashes.
    """
    path = Path(pattern)
    is_path = (path.is_absolute() or "/" in pattern or os.sep in pattern) and pattern[0] != "!"
    if is_path and not os.path.lexists(root / pattern.lstrip("/")):
        for resolve in (os.path.abspath, real_path):
            if (top := Path(resolve(root))) in (full := Path(resolve(path))).parents:
                return "/" + _escape_if_exists(full.relative_to(top).as_posix(), path)
    return _escape_if_exists(re.sub(r"^\./", "/", pattern.replace(os.sep, "/")), root / pattern)


def _escape_if_exists(pattern: str, path: Path) -> str:
    """Escape the brackets in `pattern` if `path` exists, so that `v[2]` matches that very name."""
    return re.sub(r"([\[\]])", r"\\\1", pattern) if os.path.lexists(path) else pattern


def _normalise(text: str) -> str:
    """Return `text` in lower case with composed accents, the form in which paths are matched."""
    return unicodedata.normalize("NFC", text).lower()
