"""Reading the templates of `geojax landmarks`: shapes that each have a landmark file."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geojax._base.errors import DataError, abbreviate
from geojax._base.files import PathLike, real_path
from geojax.correspondence.specimens.registration import REPAIR, LandmarkedTemplate, SampledSpecimen
from geojax.data.collection import gather
from geojax.data.extraction.sources import read_source, source_of
from geojax.data.face_label_files import stem_of
from geojax.data.landmarks.files import ENDINGS, ending_of, file_beside, read_landmarks
from geojax.data.landmarks.on_shapes import declared_space, on_shape
from geojax.data.landmarks.pairing import in_order_of
from geojax.data.landmarks.records import Landmarks, Space
from geojax.geometry.registration.closest import BoxTree
from geojax.geometry.registration.templates.fitting import Template
from geojax.mesh.loading import Loading, Shape, errors_name_shape, file_of, is_path

# Landmarks are placed in each file's own coordinates, whatever its unit.
AS_STORED = Loading(convert_units=False)

# A landmark this near to its template, as a share of the radius, is put on the specimen's surface.
# Set by judgement.
_ON_SURFACE = 0.02

# A folder or a shape's file, a list of those, or a list of pairs of a shape and its landmarks.
TemplateSources = PathLike | Sequence[PathLike | tuple[Shape, Landmarks | PathLike]]


class Templates(NamedTuple):
    """Templates that are ready to be fitted.

    Attributes:
        fitted: Each one's samples and landmarks.
        names: Their paths.
        files: The real paths of their landmark files.
        labels: The names of the landmarks, which are the first template's.
        ending: The ending of its landmark file.
        space: The space of its coordinates, if that file names one.
        notes: What was passed over, or read otherwise than it was declared.
    """

    fitted: tuple[LandmarkedTemplate, ...]
    names: tuple[str, ...]
    files: tuple[Path, ...]
    labels: tuple[str, ...]
    ending: str
    space: Space | None
    notes: tuple[str, ...]


def read_templates(sources: TemplateSources) -> Templates:
    """Read and check the templates, or raise an error that names the file at fault."""
    pairs, notes = _shapes_with_landmarks(sources)
    names = [
        str(shape) if file_of(shape) else f"template {n}" for n, (shape, _) in enumerate(pairs)
    ]
    files = [str(given) if is_path(given) else names[n] for n, (_, given) in enumerate(pairs)]
    sets = [g if isinstance(g, Landmarks) else read_landmarks(g) for _, g in pairs]
    for file, own in zip(files, sets, strict=True):
        if len(own.labels) != len(sets[0].labels):
            counts = f"{len(own.labels):,} landmarks, but {files[0]} has {len(sets[0].labels):,}"
            raise DataError(f"{file}: has {counts}")
    sets, decisions = map(list, zip(*(in_order_of(sets[0], own) for own in sets), strict=True))
    notes += [f"{file}: was {text}" for file, text in zip(files, decisions, strict=True) if text]
    if absent := np.array(sets[0].labels)[np.all([s.is_missing for s in sets], axis=0)].tolist():
        raise DataError(f"{files[0]}: no template has a position for {abbreviate(absent)}")

    fitted, spaces = [], []
    for (shape, _), file, own in zip(pairs, files, sets, strict=True):
        with errors_name_shape(shape):
            stored = read_source(source_of(shape))[1]
            mesh = AS_STORED.repairer(stored)(AS_STORED.completed(REPAIR)).mesh
        tree, (samples, pose) = BoxTree.of(mesh.vertices, mesh.faces), SampledSpecimen.of(mesh)
        points, space, remarks = on_shape(own, file, mesh, declared_space(file_of(shape)))
        is_near = pose.factor * tree.distances(np.nan_to_num(points)) < _ON_SURFACE
        fitted.append(
            LandmarkedTemplate(Template.of(samples), pose(points), is_near & ~own.is_missing)
        )
        spaces.append(space)
        notes += remarks
    ending = ending_of(Path(files[0])) or ENDINGS[0]
    paths = tuple(real_path(given) for _, given in pairs if is_path(given))
    labels = sets[0].labels
    return Templates(tuple(fitted), tuple(names), paths, labels, ending, spaces[0], tuple(notes))


def _shapes_with_landmarks(
    sources: TemplateSources,
) -> tuple[list[tuple[Shape, Landmarks | PathLike]], list[str]]:
    """Pair each shape of the `sources` with its landmarks, and note those that have none."""
    items = [sources] if is_path(sources) else list(sources)  # type: ignore[arg-type]
    pairs, without = [item for item in items if isinstance(item, tuple)], []
    for folder in (Path(item) for item in items if is_path(item)):
        if not folder.exists():
            raise DataError(f"{folder}: no such file or folder")
        if ending_of(folder):
            raise DataError(f"{folder}: is a landmark file; give its shape, or the folder of both")
        for shape in (Path(member.shape) for member in gather(folder).members):
            if file := file_beside(shape.with_name(stem_of(shape))):
                pairs.append((shape, file))
            else:
                without.append(shape)
    if not pairs:
        raise DataError(
            f"{abbreviate(items) or 'templates'}: a template is a shape with a landmark file of "
            f"the same name beside it ({', '.join(ENDINGS)}), and there is none"
        )
    return pairs, [f"no landmark file, so no template: {abbreviate(without)}"] * bool(without)
