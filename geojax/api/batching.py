"""The function that turns shapes into one padded batch for a network: `batch_meshes`."""

from typing import Literal

from geojax._base.errors import ShapeError, UsageError, abbreviate, check_count
from geojax._base.processes.workers import Jobs
from geojax.data.collection import Shapes, gather
from geojax.data.extraction.extract import extract
from geojax.descriptors.mesh_operators import MeshOperators
from geojax.descriptors.vertex_features import FeatureSet
from geojax.mesh.loading import Loading
from geojax.mesh.units import Unit
from geojax.nn.meshes import MeshBatch


def batch_meshes(
    shapes: Shapes,
    *,
    faces: int | Literal["own"] = MeshOperators.faces,
    eigenpairs: int = MeshOperators.eigenpairs,
    features: FeatureSet = MeshOperators.features,
    pad_to: int | None = None,
    units: Unit | None = None,
    jobs: Jobs = None,
) -> MeshBatch:
    """Load shapes as one batch of padded meshes with their spectral operators.

    The operators are cached by each file's content, so a second call only reads and pads them.

    Args:
        shapes: One shape, or a list of shapes and folders.
        faces: The resolution to which each mesh is simplified or divided, or `"own"` to keep the
            vertices and the faces of its file, in their order.
        eigenpairs: The number of eigenpairs of the Laplace-Beltrami operator.
        features: The input features of each vertex: `"all"`, `"intrinsic"` or `"none"`.
        pad_to: The number of vertices to pad to. By default it is the least of the sizes 64, 96,
            128, 192, 256 and so on that holds every mesh, so that few shapes are compiled.
        units: The unit of length of the shapes that declare none. The default is millimetres.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The batch, with a row for each shape in the order given.

    Raises:
        ShapeError: A shape cannot be read. None is left out, so that rows keep their order.

    Example:
        >>> import geojax, trimesh
        >>> shapes = [trimesh.creation.box(), trimesh.creation.icosphere(2)]
        >>> batch = geojax.batch_meshes(shapes, faces="own")
        >>> batch.vertices.shape, batch.mask.sum(axis=1).tolist()
        ((2, 192, 3), [8, 162])
    """
    check_count("pad_to", pad_to)
    operators = MeshOperators(faces, eigenpairs, features)
    found = extract(gather(shapes), [operators], Loading(units), jobs, quiet=True)
    if found.failures:
        raise ShapeError(abbreviate(list(map(str, found.failures)), 3))
    if not found.paths:
        raise UsageError("a batch needs one shape or more")
    return MeshBatch.of(list(found.descriptors), pad_to)
