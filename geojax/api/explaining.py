"""The function that finds which regions of a shape support its class: `explain`."""

from geojax._base.files import PathLike
from geojax._base.processes.workers import Jobs
from geojax.data.collection import Shapes
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike
from geojax.methods.models.explaining import explain_shapes
from geojax.methods.models.explanations import Explanations
from geojax.methods.models.loading import as_model
from geojax.methods.models.model import Model


def explain(
    model: Model | PathLike,
    shapes: Shapes,
    *,
    label: str | None = None,
    regions: int = 64,
    method: MethodLike = None,
    units: Unit | None = None,
    jobs: Jobs = None,
) -> Explanations:
    """Find the regions of each shape that support the class which a model gives it.

    Each of many overlapping regions is smoothed away in turn, and the model is asked again. So this
    works for every method that describes a mesh, your own included.

    Args:
        model: A model that classifies, or its folder.
        shapes: One shape, or a list of shapes and folders.
        label: The class to explain. By default it is each shape's predicted class.
        regions: The number of regions. More find smaller features, and each costs one prediction.
        method: Your own method, if the stored model was fitted with one.
        units: The unit of length of the shapes that declare none.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        For each shape, the support at each vertex of its file, and the regions that have most.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> model = geojax.train(shapes, "gm")
        >>> (bird,) = geojax.explain(model, shapes / "bird" / "bird-00.off", regions=16).shapes
        >>> bird.label, bird.probability_without < bird.probability
        ('bird', True)
    """
    return explain_shapes(as_model(model, method, units), shapes, label, regions, jobs)
