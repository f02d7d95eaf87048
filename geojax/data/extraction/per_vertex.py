"""Compute point signatures of many shapes, in each file's own vertex order."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from geojax._base.errors import as_shape_error
from geojax._base.files import PathLike, write_csv
from geojax._base.outputs import descriptors_output
from geojax._base.processes.workers import WORKER_DIED, Jobs, map_in_workers
from geojax._base.progress import progress
from geojax.data.extraction.results import Descriptors
from geojax.data.extraction.sources import read_source, source_of
from geojax.data.records import Collection, Failure, log_failures
from geojax.descriptors.per_vertex import SignatureSettings, vertex_signatures
from geojax.descriptors.signatures import Signatures
from geojax.geometry.spectral.laplacian import Spectrum
from geojax.mesh.loading import Loading, Shape, file_of
from geojax.mesh.records import Mesh, Points, RawMesh
from geojax.mesh.repair.report import Repairs, summarise_repairs


class AtVertices(NamedTuple):
    """One shape's signatures, the positions of its vertices as stored, and what was repaired."""

    values: Signatures
    positions: Points
    repairs: Repairs


@dataclass(frozen=True, eq=False, repr=False)
class VertexRows(Descriptors[tuple[Signatures, ...]]):
    """The result of `describe` with `per_vertex`. It also has `paths`, `notes` and `failures`.

    Attributes:
        descriptors: For each path, an array with a row for each vertex of the file.
        positions: For each path, those vertices in the file's own unit.
        method: The name of the signature.
        kind: Always `per vertex`, which distinguishes these from the rows of whole shapes.
    """

    positions: tuple[Points, ...]
    method: str
    kind: Literal["per vertex"] = "per vertex"

    def __repr__(self) -> str:
        vertices = sum(map(len, self.positions))
        return f"<{self.method} at {vertices:,} vertices of {len(self.paths):,} shapes>"

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a `.npz` or `.csv` at `path`. Another file is replaced only with `overwrite`."""
        with descriptors_output(Path(path), overwrite).writing() as scratch:
            if scratch.suffix.lower() == ".csv":
                columns = (f"d{column}" for column in range(self.descriptors[0].shape[1]))
                rows: Iterator[list[Any]] = (
                    [name, vertex, *row.tolist()]
                    for name, values in zip(self.paths, self.descriptors, strict=True)
                    for vertex, row in enumerate(values)
                )
                write_csv(scratch, ["path", "vertex", *columns], rows)
                return
            with scratch.open("wb") as file:
                np.savez(
                    file,
                    paths=np.array(self.paths),
                    counts=np.array(list(map(len, self.positions))),
                    descriptors=np.concatenate(self.descriptors),
                    positions=np.concatenate(self.positions),
                )


def signatures_in_file_order(
    stored: RawMesh | Mesh,
    name: str,
    settings: SignatureSettings,
    loading: Loading,
    spectrum: Spectrum | None = None,
) -> AtVertices:
    """Compute the signature of that `name` at each vertex of a `stored` shape.

    A vertex that repair removed gets a row of NaN.
    """
    if isinstance(stored, Mesh):
        values = vertex_signatures(stored, name, settings, spectrum)
        return AtVertices(values, stored.vertices, Repairs())
    mesh, repairs = loading.loaded(stored, loading.completed(settings.repair_options))
    values = vertex_signatures(mesh, name, settings, spectrum)
    return AtVertices(mesh.in_file_order(values), stored.vertices, repairs)


def extract_per_vertex(
    collection: Collection, name: str, settings: SignatureSettings, loading: Loading, jobs: Jobs
) -> VertexRows:
    """Compute `signatures_in_file_order` for each shape of a `collection`, in worker processes.

    The results are too large to cache.
    """
    names, work = collection.names, partial(_signatures_or_cause, name, settings, loading)
    shapes = (source_of(m.shape) if file_of(m.shape) else m.shape for m in collection.members)
    is_alone = len(names) == 1 and not isinstance(jobs, str)
    results = (
        enumerate(map(work, shapes)) if is_alone else map_in_workers(work, enumerate(shapes), jobs)
    )
    outcomes = {}
    with progress("Describing", len(names)) as advance:
        for index, outcome in results:
            outcomes[index] = outcome or WORKER_DIED
            advance(1)
    done = {i: outcome for i, outcome in sorted(outcomes.items()) if not isinstance(outcome, str)}
    causes = sorted((i, cause) for i, cause in outcomes.items() if isinstance(cause, str))
    failures = (*collection.failures, *(Failure(names[i], cause) for i, cause in causes))
    log_failures(failures)
    found = [shape for _, shape in done.values()]
    repairs = tuple(shape.repairs for shape in found)
    off_surface = sum(int(np.isnan(shape.values[:, 0]).sum()) for shape in found)
    note = f"{off_surface:,} vertices are unused, or of specks or debris, and their rows are NaN"
    return VertexRows(
        paths=tuple(names[index] for index in done),
        descriptors=tuple(shape.values for shape in found),
        indices=tuple(done),
        digests=tuple(digest for digest, _ in done.values()),
        repairs=repairs,
        notes=collection.notes + summarise_repairs(repairs) + (note,) * (off_surface > 0),
        failures=failures,
        positions=tuple(shape.positions for shape in found),
        method=name,
    )


def _signatures_or_cause(
    name: str, settings: SignatureSettings, loading: Loading, shape: Shape
) -> tuple[str, AtVertices] | str:
    """Return one shape's digest and signatures, or the cause if it cannot be described."""
    try:
        digest, stored = read_source(source_of(shape))
        return digest, signatures_in_file_order(stored, name, settings, loading)
    except Exception as error:  # one odd shape must not end the batch
        return str(as_shape_error(error, "described"))
