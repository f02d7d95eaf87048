"""The arguments that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from geojax._base.errors import UsageError

# geojax reports an unreadable file itself, and goes on with the others.
Shapes = Annotated[
    list[Path],
    Argument(
        metavar="PATH...", help="Shape files, or folders or ZIP archives of them.", readable=False
    ),
]
Data = Annotated[Path, Argument(help="A folder of class folders, or any folder with --labels.")]
Folder = Annotated[Path, Argument(metavar="DATA", help="A folder of shapes. It needs no labels.")]
Labels = Annotated[
    Path | None, Option(metavar="FILE", help="A label file: CSV, .xlsx, .ods or .cla.")
]
NameColumn = Annotated[
    str | None, Option(metavar="HEADING", help="The label file's column that names the files.")
]
LabelColumn = Annotated[
    str | None, Option(metavar="HEADING", help="The label file's column that holds the labels.")
]
Subject = Annotated[
    str | None,
    Option(metavar="HEADING", help="The label file's column that names each scan's subject."),
]
Exclude = Annotated[
    list[str] | None,
    Option(
        metavar="PATTERN", help="Leave out these files or folders, as in .gitignore; repeatable."
    ),
]
Method = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="fused (the default). On views: mvcnn, dbn, bovf, fisher. On moments: deepgm, gm, "
        "gan, deepsnf, snf. Spectral: shapedna, cshapedna, gps, f1, f2, f3, hks, sihks, wks, sgws, "
        "evd, rbihdm. In space: lfd, shd, hapt. For statistics: morpho. "
        "Your own: module:name, an installed name, or a .npz, .csv or .npy of features.",
    ),
]
OwnMethod = Annotated[
    str | None,
    Option("--method", metavar="MODULE:NAME", help="Your own method, if it was made with one."),
]
Config = Annotated[Path | None, Option(metavar="FILE", help="An experiment, as in configs/.")]
Task = Annotated[
    Literal["classify", "retrieve", "regress"] | None,
    Option(help="The default is classify. regress is for labels that are numbers."),
]
Supervised = Annotated[
    bool, Option("--supervised", help="For retrieval: rank by a trained classifier's embedding.")
]
TrainFraction = Annotated[
    float | None, Option(help="Train on this share of each class, drawn at random.")
]
Part = Annotated[
    Literal["train", "val", "test"] | None, Option(help="Use only this part of the collection.")
]
ListLength = Annotated[
    int | None,
    Option(metavar="N", help="Add SHREC's measures of 2016 and 2017, of each query's first N."),
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable.")
]
Units = Annotated[
    Literal["um", "mm", "cm", "m", "in", "ft"] | None,
    Option(help="The unit of the files that declare none. The default is mm, or a model's own."),
]
Seed = Annotated[int, Option(min=0, help="Decides the splits and the training.")]
Jobs = Annotated[int | None, Option(help="Worker processes. The default is one for each core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Describe shapes on this Dask cluster.")
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a page with pictures.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what the output already holds.")]


@dataclass(frozen=True)
class SplitOptions:
    """The options of every command that splits a collection: `evaluate`, `compare` and `train`."""

    labels: Labels = None
    name_column: NameColumn = None
    label_column: LabelColumn = None
    subject: Subject = None
    exclude: Exclude = None
    task: Task = None
    supervised: Supervised = False
    train_fraction: TrainFraction = None
    part: Part = None
    settings: Settings = None
    units: Units = None
    seed: Seed = 0
    jobs: Jobs = None
    scheduler: Scheduler = None

    def arguments(self) -> dict[str, Any]:
        """Return them as the keyword arguments of the Python function of the same name."""
        plain = {name: value for name, value in vars(self).items() if name != "scheduler"}
        return plain | {
            "supervised": self.supervised or None,  # so that a configuration file can set it
            "settings": parse_settings(self.settings, self.units),
            "jobs": workers(self.jobs, self.scheduler),
        }


def workers(jobs: int | None, scheduler: str | None) -> int | str | None:
    """The `jobs` of the Python functions, from the two options that set it."""
    if jobs is not None and scheduler is not None:
        raise UsageError("--jobs is for this machine, and a cluster has its own workers: give one")
    return jobs if scheduler is None else scheduler


def parse_settings(assignments: list[str] | None, units: str | None) -> dict[str, Any]:
    """The settings of each --set. `units` is what --units says, which none may repeat."""
    from geojax._base.settings import parse_assignment

    settings: dict[str, Any] = {}
    for name, value in map(parse_assignment, assignments or []):
        if settings.setdefault(name, value) != value:
            raise UsageError(f"setting {name} is given twice: keep one")
    # A number under `units` is the size of a layer, as in deepsnf.
    if units and ("loading.units" in settings or isinstance(settings.get("units"), str)):
        raise UsageError("the unit is given twice, by --units and by --set: keep one")
    return settings
