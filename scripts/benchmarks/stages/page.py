"""The sections of the page on speed: what each says, and which stages fill its table."""

import platform
import re
import textwrap
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import loky

from stages.timing import AGAINST_PEERS


class Section(NamedTuple):
    """Without a `header`, its one stage gives that first. With `counts`, it takes no mesh."""

    title: str
    text: str
    module: str
    stages: list[str]
    header: list[str] | None = None
    counts: list[int] | None = None
    all_cores: bool = False
    takes_shapes: bool = False


def introduction(mesh: Path | None, stages: list[str]) -> str:
    about = Path("/proc/cpuinfo")
    named = about.exists() and re.search(r"model name\s*: (.*)", about.read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("jax", "numba", "numpy"))
    text = (
        f"`python scripts/benchmarks/speed.py` prints this page, on {loky.cpu_count()} cores of "
        f"{named[1] if named else platform.machine()} with Python {platform.python_version()}, "
        f"{libraries}. A stage runs on one core unless its section says otherwise, on "
        f"{mesh.name if mesh else 'a generated mesh of 10,000 vertices'}. Short times are "
        "medians, and leave out compiling. The peak is that of the whole process. "
        "Name stages to run those alone: "
        f"{', '.join(f'`{stage}`' for stage in stages)}."
    )
    return f"# Speed\n\n{textwrap.fill(text, 100)}"


SECTIONS = [
    Section(
        "The default",
        "`geojax describe` from an empty cache, as a whole command on all cores, beside the first "
        "release. `--shapes FOLDER` gives the shapes. The peak includes the workers.",
        "release",
        ["release"],
        AGAINST_PEERS,
        all_cores=True,
        takes_shapes=True,
    ),
    Section(
        "Awkward shapes",
        "From an STL file into the cache, for `fused`.",
        "kinds",
        ["kinds"],
    ),
    Section(
        "From a file to its descriptors",
        "potpourri3d and SciPy are timed for the distances alone, and SciPy is given geojax's "
        "graph. Embree only finds each pixel's triangle. trimesh welds and drops bad faces, and "
        "joins no pieces.",
        "shapes",
        ["reading", "moments", "spectrum", "depth", "fused"],
        AGAINST_PEERS,
    ),
    Section(
        "Solvers",
        "The hand-written ones, at the sizes of `fused`, of the spectral methods and of "
        "`duplicates`. Open3D is timed if it is installed. Neither of the peers for closest "
        "points can serve at run time: libigl holds GPL parts, and Open3D has float32 only and "
        "needs OpenGL's libraries.",
        "solvers",
        ["lanczos", "closest", "alignment"],
        AGAINST_PEERS,
    ),
    Section(
        "Networks",
        "Training is 100 updates of 50 rows in float32, by Adam unless the row says otherwise. "
        "scikit-learn's autoencoder is not sparse. On the grid the GraphCNN is a 3 × 3 "
        "convolution, and PyTorch is given that.",
        "networks",
        ["training", "pytorch"],
        AGAINST_PEERS,
    ),
    Section(
        "Words and pictures",
        "SigLIP beside its reference in PyTorch, at the same precision. The agreement is the "
        "least cosine with the reference's rows in float32. A whole shape includes reading, "
        "drawing and finding its top, and PyTorch is timed for its 12 views alone.",
        "siglip",
        ["siglip"],
        AGAINST_PEERS,
    ),
    Section(
        "Commands",
        "Whole commands with their start, on all cores.",
        "commands",
        ["start", "workers"],
        AGAINST_PEERS,
        all_cores=True,
    ),
    Section(
        "Larger meshes",
        "From a binary PLY file into the cache.",
        "shapes",
        ["sizes"],
        counts=[10_000, 100_000, 1_000_000],
    ),
    Section(
        "Larger collections",
        "Generated shapes of about 1,700 vertices in 55 classes go through `deepgm` from an empty "
        "cache, on all cores. It is then fitted without labels, and each shape is ranked against "
        "all for SHREC 2016's measures. The shapes of a class are nearly equal, so most of that "
        "time goes to testing them for [copies](collections.md#copies), which the cache then "
        "keeps. The peak is that of the command and its workers together.",
        "commands",
        ["collections"],
        counts=[5130],
        all_cores=True,
    ),
    Section(
        "Assemblies",
        "`geojax index` of one file from an empty cache, on all cores. Half of its parts are the "
        "same washer, which is described once, and the others all differ.",
        "assemblies",
        ["assemblies"],
        counts=[500, 1000, 2000],
        all_cores=True,
    ),
    Section(
        "Search",
        "The index holds generated vectors as wide as those of `fused`, in a thousand overlapping "
        "classes. Building and adding are of the graph and the inverted file. "
        "A query includes re-ranking, and not its descriptor. Recall is against an exact "
        "search on an exact graph; past 100,000 shapes, on the stored graph. Flat FAISS is an "
        "exact search without re-ranking.",
        "searching",
        ["search"],
        counts=[10_000, 100_000, 1_000_000],
    ),
    Section(
        "The web app",
        "`geojax serve` and Chromium, with no graphics card, on all cores. The shapes are small "
        "generated files, with vectors as in the search above. The cache is empty, so pictures are "
        "drawn all the while. The small library and `geojax search` are the peers.",
        "serving",
        ["serving"],
        counts=[200, 20_000],
        all_cores=True,
    ),
    Section(
        "A million shapes",
        "Worked out from the cost of one such mesh, and of ranking among 20,000. Building the "
        "index takes the time under [Search](#search) on top. An evaluation ranks each query "
        "against all, so its time grows with the square of the count: give it `--queries`, or a "
        "`--part`.",
        "million",
        ["million"],
    ),
]
