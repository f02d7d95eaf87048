"""Writing the files that a user names as outputs, without destroying any of the user's own work."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geojax._base.errors import UsageError
from geojax._base.files import check_reachable, errors_name_path, replacing


class OccupiedError(UsageError):
    """An output would replace a file that was edited, or written by something else."""


@dataclass(frozen=True)
class Output:
    """The destination of an output file. It is checked when built, so before any work is done.

    The cache keeps a receipt for each file that is written, under its kind and its checksum. An
    existing file without a receipt was edited or written by something else, so it is not replaced.

    Attributes:
        path: Where to write.
        kind: What the file holds, such as `report`. It may replace only a file of the same kind.
        suffixes: The extensions that `path` may have.
        overwrite: Replace an existing file even without a receipt.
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
        """Yield a scratch path to write to, which replaces the output if the block succeeds."""
        with replacing(self.path) as scratch:
            yield scratch
            self._check()  # the work may have taken hours
            receipt = self._receipt_key(scratch)
        _receipts().try_put(receipt, {})  # without one, the next run asks for --overwrite

    def _check(self) -> None:
        """Raise an error unless the path is free, or holds a file that may be replaced."""
        with errors_name_path(self.path):
            check_reachable(self.path)
            if not self.path.exists():
                return
            if not self.path.is_file():
                raise UsageError(f"{self.path}: is not a file")
            may_replace = self.overwrite or not self.path.stat().st_size
            if may_replace or _receipts().contains(self._receipt_key(self.path)):
                return
        raise OccupiedError(
            f"{self.path}: holds something else than this command's unchanged output; "
            "choose another name, or pass --overwrite"
        )

    def _receipt_key(self, path: Path) -> str:
        """Return the cache key of the receipt for the file at `path`: the kind and its checksum."""
        with path.open("rb") as file:
            return f"{self.kind}-{hashlib.file_digest(file, 'sha256').hexdigest()}"


def _receipts() -> Any:
    """Return the cache that records each file that geojax wrote, so that it may be replaced."""
    from geojax._base.cache import Cache  # it imports NumPy, which `--help` should not wait for

    return Cache("receipts")


def descriptors_output(path: Path, overwrite: bool) -> Output:
    """Return the checked destination for a file of descriptors."""
    return Output(path, "descriptors", (".csv", ".npz"), overwrite)


def comparison_output(path: Path, overwrite: bool) -> Output:
    """Return the checked destination for the table of a comparison."""
    return Output(path, "comparison", (".md", ".csv", ".tex"), overwrite)


def report_output(path: Path, overwrite: bool) -> Output:
    """Return the checked destination for an HTML report."""
    return Output(path, "report", (".html", ".htm"), overwrite)
