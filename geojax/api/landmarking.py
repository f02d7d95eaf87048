"""The function that places the landmarks of templates on specimens: `landmarks`."""

from geojax._base.processes.workers import Jobs
from geojax.correspondence.specimens.placements import Placements
from geojax.correspondence.specimens.placing import place_landmarks
from geojax.correspondence.specimens.templates import TemplateSources, read_templates
from geojax.data.collection import Shapes, gather
from geojax.data.exclusions import Patterns


def landmarks(
    shapes: Shapes,
    templates: TemplateSources,
    *,
    mirror: bool = True,
    exclude: Patterns = None,
    jobs: Jobs = None,
) -> Placements:
    """Place the landmarks of one or more templates on each specimen.

    Each template is aligned with the specimen, from any pose, size and side, and is then deformed
    smoothly onto it. That suits things that do not bend, such as bones. For bodies, use `match`.

    Args:
        shapes: One specimen, or a list of specimens and folders.
        templates: A folder of shapes that each have a landmark file of the same name, or the file
            of one such shape, or a list of those. The list may also hold pairs of a shape and its
            `Landmarks`.
        mirror: Reflect a specimen that fits clearly better so, as a left bone does on a right one.
        exclude: Patterns of the files and folders to leave out, as in a `.gitignore` file.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        Each specimen's landmarks in its own coordinates, with its side, and with flags on what
        needs checking. Its `save` writes them.

    Example:
        >>> import geojax
        >>> study = geojax.write_bones("study", count=2)
        >>> result = geojax.landmarks(study / "scans", study / "template")
        >>> result.specimens[0].landmarks.points.shape
        (6, 3)
    """
    return place_landmarks(gather(shapes, exclude), read_templates(templates), mirror, jobs)
