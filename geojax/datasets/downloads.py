"""Download the benchmarks that their publishers offer as one archive."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from filelock import FileLock

from geojax._base.errors import DataError, UsageError, one_line
from geojax._base.files import PathLike, cache_folder, check_new_folder, replacing
from geojax._base.optional import require
from geojax._base.progress import progress
from geojax.datasets.archives import unpack

# A file that holds the data set's name. It is written last, so it marks a folder as complete.
_MARKER_FILE = ".geojax-dataset"
# The terms of use that are shown for a data set by default.
_TERMS = "For academic research, on the publisher's terms. Cite it, and do not redistribute it."


@dataclass(frozen=True)
class Dataset:
    """A benchmark that can be downloaded.

    Attributes:
        contents: What it holds, in a line.
        credit: The papers to cite.
        url: The address of the publisher's archive.
        sha256: The archive's checksum, if it is known.
        terms: The terms of use.
        has_inner_archives: Whether the archive holds zip files that must be unpacked too.
    """

    contents: str
    credit: str
    url: str
    sha256: str | None
    terms: str = _TERMS
    has_inner_archives: bool = False


# The data sets that `get_dataset` can download, by name.
DATASETS: Mapping[str, Dataset] = MappingProxyType(
    {
        "modelnet10": Dataset(
            "CAD models in 10 classes, with a train and test split",
            "Wu et al. 2015",
            "http://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
            "9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51",
        ),
        "modelnet40": Dataset(
            "CAD models in 40 classes, with a train and test split",
            "Wu et al. 2015",
            "http://modelnet.cs.princeton.edu/ModelNet40.zip",
            "42dc3e656932e387f554e25a4eb2cc0e1a1bd3ab54606e2a9eae444c60e536ac",
        ),
        "shrec11": Dataset(
            "600 non-rigid shapes in 30 classes, labelled by test.cla; needs --password",
            "Lian et al. 2011",
            "https://data.nist.gov/od/ds/mds2-2215/SHREC2011_NonRigid.zip",
            "c08ccf56ef1876adc341f58c9f2670515e2ad6b83d21241b7aaa9193eb6f5ec3",
            has_inner_archives=True,
        ),
        "shrec11-simplified": Dataset(
            "SHREC 2011 at 500 faces a shape, with a train and test split",
            "Lian et al. 2011; Hanocka et al. 2019",
            "https://www.dropbox.com/s/w16st84r6wc57u7/shrec_16.tar.gz?dl=1",
            None,
        ),
    }
)


def get_dataset(
    name: str,
    out: PathLike | None = None,
    *,
    url: str | None = None,
    sha256: str | None = None,
    password: str | None = None,
) -> Path:
    """Download, check and unpack a benchmark data set, unless it is already there.

    Args:
        name: `"modelnet10"`, `"modelnet40"`, `"shrec11"` or `"shrec11-simplified"`.
        out: A new or empty folder to unpack into. None means a folder in geojax's cache.
        url: The address of a mirror, in place of the publisher's.
        sha256: The checksum to expect, in place of that of the publisher's archive.
        password: The publisher's password, which `"shrec11"` needs.

    Returns:
        The folder that holds the data set.

    Raises:
        UsageError: The name is unknown.
        DataError: The archive cannot be downloaded, fails its checksum or cannot be unpacked.

    Example:
        >>> import geojax
        >>> from geojax.datasets.downloads import DATASETS
        >>> DATASETS["modelnet10"].contents
        'CAD models in 10 classes, with a train and test split'
        >>> folder = geojax.get_dataset("modelnet10")  # doctest: +SKIP
    """
    if name not in DATASETS:
        raise UsageError(f"unknown data set {name!r}: the data sets are {', '.join(DATASETS)}")
    dataset, downloads = DATASETS[name], cache_folder() / "downloads" / name
    folder = cache_folder() / "datasets" / name if out is None else Path(out)
    downloads.mkdir(parents=True, exist_ok=True)
    with FileLock(downloads / "lock"):
        for partial in downloads.glob("tmp*"):  # what pooch was writing when a run was killed
            partial.unlink()
        if (folder / _MARKER_FILE).is_file() and (folder / _MARKER_FILE).read_text() == name:
            return folder
        check_new_folder(folder)
        archive = _download(url or dataset.url, sha256 or dataset.sha256, downloads / name)
        with replacing(folder) as scratch:
            scratch.mkdir()
            try:
                unpack(archive, scratch)
            except DataError:
                archive.unlink()  # without a checksum, a bad download would be kept for ever
                raise
            for inner in list(scratch.rglob("[!.]*.zip")) if dataset.has_inner_archives else []:
                unpack(inner, inner.with_suffix(""), password)
                inner.unlink()
            (scratch / _MARKER_FILE).write_text(name)
        archive.unlink()
    return folder


def _download(url: str, sha256: str | None, target: Path) -> Path:
    """Download `url` to `target` with a progress bar, verify any checksum, and return the path."""
    pooch = require("pooch")
    pooch.get_logger().setLevel("ERROR")
    with ExitStack() as stack:
        http = pooch.HTTPDownloader(progressbar=_TqdmAdapter(stack), chunk_size=2**16, timeout=30)
        try:
            return Path(pooch.retrieve(url, sha256, target.name, target.parent, downloader=http))
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            offline = f"{type(error).__name__}; are you offline?"
            cause = f"HTTP status {status}" if status else offline
            raise DataError(f"cannot download {url} ({cause}); --url names a mirror") from error
        except ValueError as error:
            raise DataError(f"{url} does not match its checksum: {one_line(error)}") from error


class _TqdmAdapter:
    """An adapter that gives geojax's progress bar the interface of tqdm, which pooch expects."""

    def __init__(self, stack: ExitStack) -> None:
        self.total = 0
        self._stack = stack
        self._advance: Callable[[int], None] | None = None

    def update(self, count: int) -> None:
        """Advance by `count` bytes. The bar opens on the first call, once `total` is known."""
        self._advance = self._advance or self._stack.enter_context(progress("Bytes", self.total))
        self._advance(count)

    def reset(self) -> None:
        """Do nothing. pooch resets and refills the bar at the end, just before it is removed."""

    close = reset
