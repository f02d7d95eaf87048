"""The results of `duplicates`: interchangeable files, and files that are only related."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self

from rich.filesize import decimal

from geojax.data.records import Failure
from geojax.geometry.registration.matching import Match
from geojax.mesh.io.archives import status_of
from geojax.mesh.units import unit_change


def file_cells(path: str) -> tuple[str, str] | None:
    """Return the size and the date of a file as text for a table, or None if it is missing."""
    status = status_of(Path(path))
    return None if status is None else (decimal(status.size), f"{status.modified:%Y-%m-%d %H:%M}")


@dataclass(frozen=True)
class Copy:
    """A member of a group of duplicates, measured against the group's first member.

    Attributes:
        path: Its file.
        scale: Its size over the first's.
        residual: Their root mean square distance after alignment, as a share of the radius.
        mirrored: Whether it is the first's mirror image.
        deviation: Their largest distance after alignment, in millimetres.
        identical_to: An earlier member that is byte for byte the same, with the same materials
            and textures, if there is one.
    """

    path: str
    scale: float
    residual: float
    mirrored: bool
    deviation: float
    identical_to: str | None

    def __str__(self) -> str:
        if self.identical_to:
            return f"byte for byte the same as {Path(self.identical_to).name}"
        return ", ".join(["same surface", *_change_phrases(self.scale, self.mirrored)])


@dataclass(frozen=True)
class Related:
    """Two files that cannot stand in for each other, and how the second differs from the first.

    Attributes:
        paths: The two files.
        relation: `part` if the first's shape is a part of the second, `variant` if the surfaces
            differ, `mirrored` if the second is a mirror image, and `scaled` if only sizes differ.
        scale: The second's size over the first's.
        mirrored: Whether the second was mirrored to fit the first.
        deviation: Their largest distance after alignment, in millimetres.
        unit_change: The conversion of units that the `scale` equals, if there is one.
        part: The name of that part. Where the first has several, their names are joined by `+`.
    """

    paths: tuple[str, str]
    relation: Literal["mirrored", "scaled", "variant", "part"]
    scale: float
    mirrored: bool
    deviation: float
    unit_change: str | None
    part: str | None = None

    @classmethod
    def of(cls, first: str, second: str, match: Match) -> Self:
        """Describe how the file `second` differs from `first`, from their `match`."""
        relation: Literal["mirrored", "scaled", "variant"] = "variant"
        if match.same and (match.mirrored or match.scale != 1):
            relation = "mirrored" if match.mirrored else "scaled"
        change = unit_change(match.scale)
        return cls((first, second), relation, match.scale, match.mirrored, match.deviation, change)

    @classmethod
    def within(cls, first: str, second: str, part: str, deviation: float) -> Self:
        """Record that the file `first` was found as a `part` of the file `second`."""
        return cls((first, second), "part", 1.0, False, deviation, None, part)

    def __str__(self) -> str:
        if self.relation == "part":
            return f"the first is a part of the second: {self.part}"
        variant = [f"variant, off by up to {self.deviation:.3g} mm"] * (self.relation == "variant")
        return ", ".join(variant + _change_phrases(self.scale, self.mirrored))


@dataclass(frozen=True, eq=False)
class Duplicates:
    """The result of `duplicates`.

    Attributes:
        groups: The sets of interchangeable files.
        related: Pairs of which one is a part of the other, mirrored, scaled or a variant. One file
            of a group stands for all.
        shapes: The number of shapes that were compared.
        notes: What a reader of the result should know.
        failures: The shapes that were left out, each with its `path` and `cause`.
    """

    groups: tuple[tuple[Copy, ...], ...]
    related: tuple[Related, ...]
    shapes: int
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]

    def as_json(self) -> dict[str, Any]:
        """Return the document that `geojax duplicates --json` prints."""
        named = [copy.path for group in self.groups for copy in group]
        named += [path for pair in self.related for path in pair.paths]
        return {
            "groups": [[copy.path for copy in group] for group in self.groups],
            "alignments": [[asdict(copy) for copy in group] for group in self.groups],
            "related": [asdict(pair) for pair in self.related],
            "files": {
                path: {"bytes": facts.size, "modified": facts.modified.isoformat("T", "seconds")}
                for path in dict.fromkeys(named)
                if (facts := status_of(Path(path)))
            },
            "notes": self.notes,
            "failures": [failure.as_json() for failure in self.failures],
        }


def _change_phrases(scale: float, mirrored: bool) -> list[str]:
    """Return a phrase for each of mirroring and scaling that applies."""
    unit = f" (a change of unit, {change})" if (change := unit_change(scale)) else ""
    return ["mirrored"] * mirrored + [f"scaled × {scale:.5g}{unit}"] * (scale != 1)
