"""What a network needs of one mesh: its vertices, its spectral operators, and input features."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from jaxtyping import Float
from pydantic import Field
from scipy.spatial import KDTree

from geojax._base.settings import Settings
from geojax.descriptors.contract import Arrays, Readout
from geojax.descriptors.vertex_features import INTRINSIC_COUNT, FeatureSet, vertex_features
from geojax.geometry.differential import vertex_normals
from geojax.geometry.spectral.laplacian import Spectrum, laplace_spectrum
from geojax.geometry.tangent_gradients import tangent_gradients
from geojax.mesh.loaded import LoadedMesh
from geojax.mesh.loading import Loading
from geojax.mesh.orientation import wound_outwards
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions
from geojax.mesh.repair.pipeline import resample

# The arrays that have a row for each vertex, with the axis of those rows.
_VERTEX_AXES = {
    "vertices": 0, "normals": 0, "mass": 0, "eigenfunctions": 0, "gradients": 1, "features": 0,
}  # fmt: skip


@dataclass(frozen=True)
class MeshOperators(Settings):
    """The settings of the meshes that a network is given. `compose` takes this as a descriptor.

    Called on a mesh, it returns the arrays of one row of a `geojax.nn.MeshBatch`, unpadded.

    Attributes:
        faces: The resolution. A mesh with more faces is simplified to this many, and long edges are
            divided. So a network sees coarse and fine files alike, and a large one costs no more.
            `own` keeps the file's own vertices and faces, in its order.
        eigenpairs: The number of eigenpairs of the Laplace-Beltrami operator, with the constant.
        features: The input features of each vertex. `intrinsic` ones do not change when a shape
            bends, `all` adds those of the surface in space, and `none` computes none.
        keep_size: Whether the logarithm of the shape's size is a further feature.

    Example:
        >>> import geojax, trimesh
        >>> arrays = geojax.MeshOperators(faces="own")(geojax.load(trimesh.creation.icosphere(2)))
        >>> arrays["eigenfunctions"].shape
        (162, 64)
    """

    name: ClassVar[str] = "mesh-operators"
    version: ClassVar[int] = 3
    repair_options: ClassVar[RepairOptions] = RepairOptions(refine=False)

    faces: Annotated[int, Field(ge=200, le=1_000_000)] | Literal["own"] = 2000
    eigenpairs: Annotated[int, Field(ge=2, le=500)] = 64
    features: FeatureSet = "all"
    keep_size: bool = False

    @property
    def maps_vertices(self) -> bool:
        """Whether it must be called on a `LoadedMesh`, which knows the vertices of its file."""
        return self.faces == "own"

    @property
    def readout(self) -> Readout:
        """The readout for parts that need one row for each shape: its pooled intrinsic features.

        The integral invariants are left out, since resampling changes them by more than it should
        change a ranking.
        """
        return Readout((self,), self._pooled_intrinsic)

    def __call__(self, mesh: Mesh) -> Arrays:
        if self.faces != "own":
            return self.arrays_of(resample(_outwards(mesh), self.faces))
        if not isinstance(mesh, LoadedMesh):
            return self.arrays_of(_outwards(mesh))
        if len(mesh.faces) > len(mesh.stored.faces) > 0:  # `load` has divided its long edges
            mesh = Loading(convert_units=False).loaded(mesh.stored, self.repair_options)[0]
        return _in_file_order(self.arrays_of(_outwards(mesh)), mesh)

    def arrays_of(self, surface: Mesh) -> Arrays:
        """Return the arrays of a `surface` as it is, without winding or resampling it."""
        area, centre = surface.area, surface.vertex_areas @ surface.vertices / surface.area
        unit = Mesh((surface.vertices - centre) / np.sqrt(area), surface.faces, surface.links)
        normals, spectrum = vertex_normals(unit.vertices, unit.faces), self._spectrum(unit)

        # A mesh with too few vertices for all the eigenpairs gets zeros for the rest.
        functions = np.zeros((len(normals), self.eigenpairs))
        values, found = np.zeros(self.eigenpairs), slice(1, 1 + len(spectrum.values))
        functions[:, 0], functions[:, found], values[found] = 1, spectrum.functions, spectrum.values
        features = vertex_features(unit, normals, spectrum, self.features)
        sizes = np.full((len(normals), int(self.keep_size)), np.log(area) / 2)
        arrays = {
            "vertices": unit.vertices,
            "normals": normals,
            "mass": spectrum.weights,
            "eigenvalues": values,
            "eigenfunctions": functions,
            "gradients": tangent_gradients(unit, normals, functions),
            "features": np.hstack([features, sizes]),
        }
        indices = {"faces": unit.faces.astype(np.int32), "links": unit.links.astype(np.int32)}
        rounded = {name: array.astype(np.float32) for name, array in arrays.items()}
        return rounded | indices | {"centre": centre, "area": np.array(area)}

    def _pooled_intrinsic(self, arrays: Arrays) -> Float[np.ndarray, " _features"]:
        """Pool one mesh's intrinsic features into a row, with its size if `keep_size` is set."""
        in_space = slice(INTRINSIC_COUNT, -1 if self.keep_size else None)
        return pooled_features({**arrays, "features": np.delete(arrays["features"], in_space, 1)})

    def _spectrum(self, mesh: Mesh) -> Spectrum:
        """Return the non-constant Laplace eigenpairs, or fewer if the `mesh` has few vertices."""
        if count := min(self.eigenpairs - 1, len(mesh.vertices) - 3):
            return laplace_spectrum(mesh, count, "lumped")
        return Spectrum(np.zeros(0), np.zeros((3, 0)), mesh.vertex_areas / mesh.area)


def pooled_features(arrays: Arrays) -> Float[np.ndarray, " _features"]:
    """Return the mean and the standard deviation of each input feature over one mesh's area.

    A mesh without input features is summarised by its eigenvalues.
    """
    mass, features = arrays["mass"].astype(float), arrays["features"].astype(float)
    if not features.size:
        return arrays["eigenvalues"][1:].astype(float)
    means = mass @ features
    return np.concatenate([means, np.sqrt(mass @ (features - means) ** 2)])


def _outwards(mesh: Mesh) -> Mesh:
    """Return the `mesh` with its normals pointing outwards."""
    return Mesh(mesh.vertices, wound_outwards(mesh.vertices, mesh.faces), mesh.links)


def _in_file_order(arrays: Arrays, mesh: LoadedMesh) -> Arrays:
    """Return the per-vertex `arrays` reindexed from the repaired mesh to the file's own vertices.

    Vertices that repair welded into one get the same values, and divide its mass equally. A vertex
    that repair removed gets zeros. The mass of a vertex that repair added goes to the nearest
    original vertex. The result has the file's faces, and no links.
    """
    vertex_map, faces = mesh.vertex_map, mesh.stored.faces
    sharing = np.bincount(vertex_map[vertex_map >= 0], minlength=len(arrays["mass"]))
    kept, mass = np.flatnonzero(sharing), arrays["mass"].copy()
    if len(added := np.flatnonzero(sharing == 0)):
        nearest = KDTree(arrays["vertices"][kept]).query(arrays["vertices"][added])[1]
        np.add.at(mass, kept[nearest], mass[added])
    mapped = {**arrays, "mass": (mass / sharing.clip(min=1)).astype(np.float32)}
    for name, axis in _VERTEX_AXES.items():
        mapped[name] = mapped[name].take(vertex_map, axis)
        np.moveaxis(mapped[name], axis, 0)[vertex_map < 0] = 0
    faces = faces * (vertex_map[faces] >= 0).all(axis=1, keepdims=True)
    return mapped | {"faces": faces.astype(np.int32), "links": np.zeros((0, 2), np.int32)}
