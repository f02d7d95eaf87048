"""The arguments and options that several commands share.

A single option is an annotated type. Options that always come together are a dataclass, which a
command takes as one parameter: see `with_option_groups`.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from geojax._base.errors import UsageError

# These list an option under a heading of its own in `--help`.
CollectionOption = partial(Option, rich_help_panel="Reading the shapes")
OutputOption = partial(Option, rich_help_panel="Output")
WorkerOption = partial(Option, rich_help_panel="Workers")

# The parser does not check that a shape is readable: geojax reports it and goes on with the rest.
Shapes = Annotated[
    list[Path],
    Argument(metavar="PATH...", help="Shape files, folders or ZIP archives.", readable=False),
]
Data = Annotated[
    Path, Argument(help="A folder with a subfolder for each class, or any folder with --labels.")
]
Folder = Annotated[Path, Argument(metavar="DATA", help="A folder of shapes. It needs no labels.")]
Subject = Annotated[
    str | None,
    CollectionOption(metavar="HEADING", help="The column that says which subject each scan is of."),
]
Exclude = Annotated[
    list[str] | None,
    CollectionOption(
        metavar="PATTERN",
        help="Leave out the files and folders that match, as in .gitignore. It can be repeated.",
    ),
]
Units = Annotated[
    Literal["um", "mm", "cm", "m", "in", "ft"] | None,
    CollectionOption(
        help="The unit of length of the files that declare none. The default is mm, or the "
        "unit that a model or an index was made with."
    ),
]
Method = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The method to use. The default is fused. Methods on rendered views are mvcnn, dbn, "
        "bovf and fisher. Those on geodesic moments are deepgm, gm, gan, deepsnf and snf. Spectral "
        "ones are shapedna, cshapedna, gps, f1, f2, f3, hks, sihks, wks, sgws, evd and rbihdm. "
        "Spatial ones are lfd, shd and hapt. diffusionnet is a network on the surface, and the one "
        "that segments. For statistics there is morpho. For your own method, "
        "give MODULE:NAME, its installed name, or a .npz, .csv or .npy file of features.",
    ),
]
OwnMethod = Annotated[
    str | None,
    Option("--method", metavar="MODULE:NAME", help="Your own method, if you fitted with one."),
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="Read the method, protocol and settings from a file.")
]
Part = Annotated[
    Literal["train", "val", "test"] | None,
    CollectionOption(help="Use only this part of the collection."),
]
ListLength = Annotated[
    int | None,
    Option(metavar="N", help="Add the measures of SHREC 2016 and 2017, on the top N results."),
]
Mirror = Annotated[
    bool, Option(help="Reflect a specimen that fits clearly better so, as one of the other side.")
]
Seed = Annotated[int, Option(min=0, help="The seed of all random choices, such as the splits.")]
Jobs = Annotated[
    int | None, WorkerOption(help="The number of worker processes. By default it uses all cores.")
]
ReportFile = Annotated[
    Path | None, OutputOption(metavar="FILE.html", help="Write a web page with pictures.")
]
Json = Annotated[bool, OutputOption("--json", help="Print the result as one JSON document.")]


@dataclass(frozen=True)
class TableOptions:
    """The options that choose a label file, and its column of file names."""

    labels: Annotated[
        Path | None,
        CollectionOption(
            metavar="FILE", help="A label file (.csv, .xlsx, .ods or .cla) that lists the shapes."
        ),
    ] = None
    name_column: Annotated[
        str | None,
        CollectionOption(metavar="HEADING", help="The label file's column that names the files."),
    ] = None


@dataclass(frozen=True)
class LabelOptions(TableOptions):
    """The options that choose a label file, and its columns of file names and of labels."""

    label_column: Annotated[
        str | None,
        CollectionOption(metavar="HEADING", help="The label file's column that holds the labels."),
    ] = None


@dataclass(frozen=True)
class FolderOptions(LabelOptions):
    """The options that say which shapes of a folder are used, and how they are labelled."""

    exclude: Exclude = None


@dataclass(frozen=True)
class SplitOptions(FolderOptions):
    """The options of the commands that split a collection: `evaluate`, `compare` and `train`."""

    subject: Subject = None
    task: Annotated[
        Literal["classify", "retrieve", "regress", "segment"] | None,
        Option(
            help="The task. The default is classify. Use regress if the labels are numbers, and "
            "segment if each face has one."
        ),
    ] = None
    supervised: Annotated[
        bool | None,  # None, and not False, lets a configuration file decide
        Option("--supervised", help="For retrieval, learn from the labels of the training part."),
    ] = None
    train_fraction: Annotated[
        float | None, Option(help="Train on this fraction of each class, drawn at random.")
    ] = None
    train_per_class: Annotated[
        int | None, Option(metavar="N", help="Train on N shapes of each class, drawn at random.")
    ] = None
    part: Part = None
    seed: Seed = 0


@dataclass(frozen=True)
class WorkerOptions:
    """The options that say which workers load and describe the shapes."""

    jobs: Jobs = None
    scheduler: Annotated[
        str | None,
        WorkerOption(metavar="ADDRESS", help="Do the work on the Dask cluster at this address."),
    ] = None

    @property
    def workers(self) -> int | str | None:
        """The `jobs` argument of the Python functions, which stands for both options."""
        if self.jobs is not None and self.scheduler is not None:
            raise UsageError(
                "--jobs is for this machine, and a cluster has its own workers: give one"
            )
        return self.jobs if self.scheduler is None else self.scheduler


@dataclass(frozen=True)
class LoadingOptions(WorkerOptions):
    """The options that say in which unit shapes are loaded, and by which workers."""

    units: Units = None

    def arguments(self) -> dict[str, Any]:
        """Return the options as keyword arguments of the Python functions."""
        return {"units": self.units, "jobs": self.workers}


@dataclass(frozen=True)
class MethodOptions(LoadingOptions):
    """The options of loading, together with changes to the method's settings."""

    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a setting. It can be repeated."),
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Return the options as keyword arguments of the Python functions."""
        return super().arguments() | {"settings": parse_settings(self.settings, self.units)}


def parse_settings(assignments: list[str] | None, units: str | None) -> dict[str, Any]:
    """Parse the values of `--set` into a dictionary of settings.

    `units` is the value of `--units`. If that is given, no setting may give the unit again.
    """
    from geojax._base.settings import parse_assignment

    settings: dict[str, Any] = {}
    for name, value in map(parse_assignment, assignments or []):
        if settings.setdefault(name, value) != value:
            raise UsageError(f"setting {name} is given twice: keep one")
    # A setting `units` that is a number is not a unit but the size of a layer, as in deepsnf.
    if units and ("loading.units" in settings or isinstance(settings.get("units"), str)):
        raise UsageError("the unit is given twice, by --units and by --set: keep one")
    return settings
