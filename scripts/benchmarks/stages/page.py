"""The text of the page on speed, and the stages that fill each of its tables."""

import platform
import re
import textwrap
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import loky

from stages.timing import AGAINST_PEERS

# The second paragraph of the page.
READING_THE_TABLES = (
    "Most tables compare geojax with a *peer*, which is another library or another way of doing "
    "the same work, timed in the same run. In those tables, the first column of seconds is "
    "geojax's time, and the second is the peer's. A value above 1 under *Times as fast* means that "
    "geojax is faster, and *Agreement* says how closely the two results match. *Peak GB* is the "
    "peak memory of the whole process. Short times are medians, and leave out compiling."
)


class Section(NamedTuple):
    """One section of the page, with the stages that fill its table.

    Attributes:
        title: Its heading.
        text: The paragraph above its table.
        module: The module in this package that defines its stages.
        stages: The names of the functions that yield its rows.
        header: The table's header. If it is None, the section's one stage yields the header first.
        counts: The sizes that its stages try. If it is None, they are given the mesh instead.
        all_cores: Whether its stages may use all cores, and not only one.
    """

    title: str
    text: str
    module: str
    stages: list[str]
    header: list[str] | None = None
    counts: list[int] | None = None
    all_cores: bool = False


def fill(text: str) -> str:
    """Wrap a paragraph of Markdown at 100 columns, without breaking words or links at hyphens."""
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def introduction(mesh: Path | None, stages: list[str]) -> str:
    """Return the top of the page, which names this machine, the timed `mesh` and the `stages`."""
    cpu_info = Path("/proc/cpuinfo")
    model = cpu_info.exists() and re.search(r"model name\s*: (.*)", cpu_info.read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("jax", "numba", "numpy"))
    machine = (
        "`python scripts/benchmarks/speed.py` prints this page. These times were measured on "
        f"{loky.cpu_count()} cores of {model[1] if model else platform.machine()}, with Python "
        f"{platform.python_version()}, {libraries}. Unless its section says otherwise, a stage "
        f"runs on one core, on {mesh.name if mesh else 'a generated mesh of 10,000 vertices'}."
    )
    names = ", ".join(f"`{stage}`" for stage in stages)
    usage = f"To time only some stages, give the script their names. They are {names}."
    return "\n\n".join(["# Speed", *map(fill, (machine, READING_THE_TABLES, usage))])


# The sections of the page, in order.
SECTIONS = [
    Section(
        "The default method",
        "This is the time that `fused` takes to read one shape, describe it, and store the result "
        "in the cache. The first row is the usual mesh. The others are awkward shapes, which are "
        "read from STL files.",
        "kinds",
        ["kinds"],
    ),
    Section(
        "From a file to its descriptors",
        "These are the single steps of describing one mesh. Some peers do less work than geojax. "
        "potpourri3d and SciPy are timed for the distances alone, and SciPy is given geojax's "
        "graph. Embree only finds the triangle under each pixel. trimesh welds vertices and drops "
        "bad faces, but does not join pieces.",
        "shapes",
        ["reading", "moments", "spectrum", "depth", "fused"],
        AGAINST_PEERS,
    ),
    Section(
        "Solvers",
        "These are geojax's own solvers, at the problem sizes of `fused`, of the spectral methods "
        "and of `duplicates`. Open3D is timed too if it is installed. Neither peer for closest "
        "points could replace geojax's solver: libigl contains GPL code, and Open3D supports only "
        "float32 and needs OpenGL's libraries.",
        "solvers",
        ["lanczos", "closest", "alignment"],
        AGAINST_PEERS,
    ),
    Section(
        "Networks",
        "Each network is trained for 100 updates on batches of 50 rows, in float32. The optimiser "
        "is Adam unless the row says otherwise. scikit-learn's autoencoder has no sparsity "
        "penalty. On the grid graph, the GraphCNN is equivalent to a 3 × 3 convolution, so PyTorch "
        "is timed for that convolution.",
        "networks",
        ["training", "pytorch"],
        AGAINST_PEERS,
    ),
    Section(
        "Networks on meshes",
        "This compares `nn.DiffusionNet` with its authors' PyTorch code, which must be on "
        "`PYTHONPATH`. Both have four blocks with two hidden layers each, and make 50 Adam updates "
        "on the faces of one mesh in float32. geojax's time includes initialising the network, and "
        "its mesh is padded to the next of the usual sizes.",
        "surface",
        ["diffusionnet"],
        AGAINST_PEERS,
        [750, 5000],
    ),
    Section(
        "Words and pictures",
        "This compares geojax's SigLIP with the reference implementation in PyTorch, at the same "
        "precision. The agreement is the lowest cosine between geojax's embeddings and the "
        "reference's float32 embeddings. For a whole shape, geojax's time includes reading it, "
        "rendering it and finding its up axis, while PyTorch is timed for the 12 views alone.",
        "siglip",
        ["siglip"],
        AGAINST_PEERS,
    ),
    Section(
        "Commands",
        "These are whole commands, including their start-up, on all cores.",
        "commands",
        ["start", "workers"],
        AGAINST_PEERS,
        all_cores=True,
    ),
    Section(
        "Ten times the size",
        "Each command runs on a job of a usual size and on one ten times as large, on all cores "
        "and in the order of the table, with one cache that starts empty. So `index` computes the "
        "descriptors that the later commands use. The peak memory is that of the command and its "
        "workers together.",
        "growth",
        ["growth"],
        counts=[1, 10],
        all_cores=True,
    ),
    Section(
        "Families of similar parts",
        "These are washers whose two radii and thickness each go in steps of 0.05 mm, from "
        "2, 5 and 1 mm. Both commands start from an empty cache and use all cores.",
        "growth",
        ["washers"],
        counts=[200, 2000],
        all_cores=True,
    ),
    Section(
        "On a Dask cluster",
        "`geojax index` describes generated meshes of 10,000 vertices on two local workers of one "
        "thread each, which also run the image network. What the command's own process does limits "
        "the gain from more workers.",
        "cluster",
        ["cluster"],
        counts=[400],
        all_cores=True,
    ),
    Section(
        "Larger meshes",
        "This is the time to read one binary PLY file, describe it by geodesic moments or by "
        "`fused`, and store the result in the cache.",
        "shapes",
        ["sizes"],
        counts=[10_000, 100_000, 1_000_000],
    ),
    Section(
        "Larger collections",
        "`deepgm` describes generated shapes of about 1,700 vertices in 55 classes, starting from "
        "an empty cache and using all cores. They are then tested for "
        "[copies](../guides/collections.md#copies-of-one-shape), the method is fitted without "
        "labels, and each shape is ranked against all the others for SHREC 2016's measures. That "
        "last job grows with the square of their number. The peak memory is that of the command "
        "and its workers together.",
        "commands",
        ["collections"],
        counts=[5130, 51_300],
        all_cores=True,
    ),
    Section(
        "Assemblies",
        "`geojax index` is run on a single file with many parts, starting from an empty cache and "
        "using all cores. Half of the parts are the same washer, which is described only once. "
        "The other parts are all different.",
        "assemblies",
        ["assemblies"],
        counts=[500, 1000, 2000],
        all_cores=True,
    ),
    Section(
        "Search",
        "The index holds generated vectors of the same length as those of `fused`, in a thousand "
        "overlapping classes. The times for building the index and for adding 10 shapes cover the "
        "neighbour graph and the inverted file. The time of a query includes re-ranking, but not "
        "describing the query. Recall is measured against an exact search on an exact graph or, "
        "beyond 100,000 shapes, on the stored graph. The last column is an exact search by a flat "
        "FAISS index, without re-ranking.",
        "searching",
        ["search"],
        counts=[10_000, 100_000, 1_000_000],
    ),
    Section(
        "The web app",
        "`geojax serve` and Chromium run together on all cores, without a graphics card. The "
        "shapes are small generated files, with vectors like those in the section above, and "
        "half of them are labelled. The "
        "cache starts empty, so the server is drawing pictures throughout. For comparison, the "
        "table also has a small library, and the time of the command `geojax search`.",
        "serving",
        ["serving"],
        counts=[200, 20_000],
        all_cores=True,
    ),
    Section(
        "A million shapes",
        "These figures are extrapolated from the cost of describing one mesh, and of ranking "
        "among 20,000 shapes. Building an index adds the time given under [Search](#search). An "
        "evaluation ranks each query against all the shapes, so its time grows with the square of "
        "their number. To shorten it, pass `--queries` or `--part`.",
        "million",
        ["million"],
    ),
]
