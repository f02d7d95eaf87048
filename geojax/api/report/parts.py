"""The contents of the page on a segmentation: each shape with its parts painted."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_hex

from geojax._base.progress import progress
from geojax.api.report.colouring import Style, paint
from geojax.api.report.contents import Confusion
from geojax.api.report.markup import data_uri
from geojax.api.report.portraits import DEFAULT_CAMERA, draw_painting, stand_upright
from geojax.api.report.thumbnails import as_webp
from geojax.data.segments.reading import PartLabels
from geojax.evaluation.part_scores import PartScores
from geojax.geometry.rendering.cameras import Axis
from geojax.geometry.rendering.colours import label_colours
from geojax.mesh.file_faces import FaceLabels, FileFaces
from geojax.methods.models.segmentations import Segmentations

# The largest number of shapes that a page paints.
_MAX_SHAPES = 100
# The width of a picture, in pixels.
_SIZE = 240
# The cameras of a shape's two pictures, which face each other.
_CAMERAS = DEFAULT_CAMERA, (DEFAULT_CAMERA[0] + 180, -DEFAULT_CAMERA[1])
# Wrong faces are painted in the colour of this label, which is red.
_WRONG = 3


class PaintedShape(NamedTuple):
    """One shape on the page: its `path`, a `remark`, and the pictures under each caption."""

    path: str
    remark: str
    pictures: dict[str, list[str]]


def segmentation_page(result: PartScores | Segmentations, up: Axis | None) -> dict[str, Any]:
    """Return what the template `segmentation.html` shows of a `result`.

    `up` is the shapes' up axis, or None to guess each one's.
    """
    is_scored = isinstance(result, PartScores)
    predicted = result.predicted if isinstance(result, PartScores) else result
    rows, page = np.arange(len(predicted.paths)), dict[str, Any]()
    if isinstance(result, PartScores):
        rows = np.argsort([shape.accuracy for shape in result.outcomes[: len(rows)]], kind="stable")
        page = _scores(result)
    shapes = []
    with progress("Pictures", min(len(rows), _MAX_SHAPES)) as advance:
        for row in rows[:_MAX_SHAPES].tolist():
            shapes.append(_painted_shape(result, predicted, row, up))
            advance(1)
    colours = label_colours(np.arange(len(result.parts)), len(result.parts)) / 255
    heading = "Truth beside prediction, the worst first" if is_scored else "Shapes"
    return page | {
        "legend": dict(zip(result.parts, map(to_hex, colours), strict=True)),
        "heading": heading + f" ({len(shapes)} of {len(rows):,})" * (len(shapes) < len(rows)),
        "shapes": shapes,
        "notes": [*map(str, result.failures), *result.notes],
    }


def _scores(result: PartScores) -> dict[str, Any]:
    """Return the template variables that show a `result`'s scores and its confusion matrix."""
    spread = "" if result.deviation is None else f" ± {100 * result.deviation:.2f}"
    scores = {
        "Faces right": f"{100 * result.accuracy:.2f}{spread} %",
        "Area right": f"{100 * result.area_accuracy:.2f} %",
        "Mean IoU": f"{100 * result.miou:.2f} %",
    }
    return {
        "subtitle": str(result.conditions),
        "scores": scores,
        "iou": {part: f"{100 * iou:.1f} %" for part, iou in result.iou.items()},
        "confusion": Confusion.of(result.parts, result.confusion),
    }


def _painted_shape(
    result: PartScores | Segmentations, predicted: Segmentations, row: int, up: Axis | None
) -> PaintedShape:
    """Paint the shape in one `row` of what was `predicted`, beside its truth if that is known."""
    given = PartLabels(predicted.indices[row], predicted.parts).numbered_as(result.parts)
    labels, remarks = {"Prediction": given}, []
    if isinstance(result, PartScores):
        truth = result.truth[row]
        wrong = np.where((truth >= 0) & (truth != given), _WRONG, -1)
        labels = {"Truth": truth, **labels, "Wrong faces": wrong}
        remarks.append(f"{100 * result.outcomes[row].accuracy:.1f} % of faces right")
    remarks += ["unlike all training shapes"] * predicted.unfamiliar[row]
    pictures = _pictures(predicted.faces_of(row), labels, up)
    return PaintedShape(predicted.paths[row], "; ".join(remarks), pictures)


def _pictures(
    faces: FileFaces, labels: dict[str, FaceLabels], up: Axis | None
) -> dict[str, list[str]]:
    """Draw the `faces` from both cameras under each set of `labels`, and return the data URIs."""
    # Faces are triangulated once, for each combination of labels that occurs.
    combinations, numbers = np.unique(
        np.column_stack([*labels.values()]), axis=0, return_inverse=True
    )
    shape: Any = faces.vertices
    if not faces.is_cloud:
        triangles, numbers = faces.triangles(numbers)
        shape = faces.vertices, triangles
    style = Style("labels", "vertex" if faces.is_cloud else "face")
    paintings = [paint(shape, column, style, bound=False) for column in combinations[numbers].T]
    vertices = stand_upright(paintings[0].mesh, up)
    return {
        caption: [
            data_uri("webp", as_webp(draw_painting(painting, vertices, camera, _SIZE), _SIZE))
            for camera in _CAMERAS
        ]
        for caption, painting in zip(labels, paintings, strict=True)
    }
