"""Files that a user names as outputs. Each may replace its own earlier, unchanged output alone."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from geojax._base.errors import UsageError
from geojax._base.files import cache_folder, check_reachable, naming, replacing


@dataclass(frozen=True)
class Output:
    """A place for a file of some `kind`. It is checked when built, so before any work is done.

    The cache keeps a receipt for each output, by its kind and its checksum. A file without one
    was edited or written by something else, and is replaced only with `overwrite`.
    """

    path: Path
    kind: str
    suffixes: tuple[str, ...]
    overwrite: bool

    def __post_init__(self) -> None:
        if self.path.suffix.lower() not in self.suffixes:
            raise UsageError(f"{self.path}: the output must end in {' or '.join(self.suffixes)}")
        self._check()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a path to write to, which takes the output's place if the block succeeds."""
        with replacing(self.path) as scratch:
            yield scratch
            self._check()  # the work may have taken hours
            receipt = self._receipt(scratch)
        with suppress(OSError):  # without a receipt, the next run only asks for --overwrite
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()

    def _check(self) -> None:
        with naming(self.path):
            check_reachable(self.path)
            if not self.path.exists():
                return
            if not self.path.is_file():
                raise UsageError(f"{self.path}: is not a file")
            if self.overwrite or not self.path.stat().st_size or self._receipt(self.path).exists():
                return
        raise UsageError(
            f"{self.path}: holds something else than this command's unchanged output; "
            "choose another name, or pass --overwrite"
        )

    def _receipt(self, path: Path) -> Path:
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        return cache_folder() / "receipts" / f"{self.kind}-{checksum}"


def descriptors_output(path: Path, overwrite: bool) -> Output:
    """The place for a file of descriptors."""
    return Output(path, "descriptors", (".csv", ".npz"), overwrite)


def comparison_output(path: Path, overwrite: bool) -> Output:
    """The place for the table of a comparison."""
    return Output(path, "comparison", (".md", ".csv", ".tex"), overwrite)


def report_output(path: Path, overwrite: bool) -> Output:
    """The place for a page."""
    return Output(path, "report", (".html", ".htm"), overwrite)
