"""Reading VTK, medical and point-cloud formats. Most files are written by the format's library."""

import gzip

import laspy
import nibabel
import numpy as np
import pyproj
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud
from scipy import ndimage
from scipy.special import ndtr
from shapes import blob, difference, rows, write
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkAppendFilter, vtkStripper
from vtkmodules.vtkFiltersGeneral import vtkShrinkFilter
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter, vtkXMLUnstructuredGridWriter

import geojax
from geojax._base.errors import ShapeError
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.loading import Loading
from geojax.mesh.records import face_areas, surface_samples
from geojax.mesh.solids import is_inside, volumes

VERTICES, FACES = SHAPE = (20 * blob(2)[0], blob(2)[1])


def vtk_writer(writer, through=None, **options):
    """Return a function that saves the shape with a VTK `writer`, after the filter `through`."""

    def save(path):
        data, points, cells = vtkPolyData(), vtkPoints(), vtkCellArray()
        points.SetData(numpy_to_vtk(VERTICES))
        for face in FACES:
            cells.InsertNextCell(3, face)
        data.SetPoints(points), data.SetPolys(cells)
        writer(
            file_name=str(path), input_data=through()(data) if through else data, **options
        ).Write()

    return save


def write_gifti(path):
    arrays = ((VERTICES.astype("f4"), "pointset"), (FACES.astype("i4"), "triangle"))
    nibabel.GiftiImage(darrays=[nibabel.gifti.GiftiDataArray(*a) for a in arrays]).to_filename(path)


def write_fbx(path):
    """Write the shape as text FBX, in centimetres, under a node that scales it by 2."""
    corners, numbers = FACES * [1, 1, -1] - [0, 0, 1], lambda a: ",".join(map(str, a.ravel()))
    path.write_text(f"""; FBX 7.4.0 project file
FBXHeaderExtension: {{\n FBXVersion: 7400\n}}
GlobalSettings: {{\n Properties70: {{\n P: "UnitScaleFactor", "double", "Number", "",1\n}}\n}}
Objects: {{
 Geometry: 1, "Geometry::", "Mesh" {{
  Vertices: *{VERTICES.size} {{\n a: {numbers(VERTICES / 20)}\n}}
  PolygonVertexIndex: *{corners.size} {{\n a: {numbers(corners)}\n}}
 }}
 Model: 2, "Model::blob", "Mesh" {{
  Properties70: {{\n P: "Lcl Scaling", "Lcl Scaling", "", "A",2,2,2\n}}
 }}
}}
Connections: {{\n C: "OO",2,0\n C: "OO",1,2\n}}
""")


def write_collada(path):
    trimesh.Trimesh(VERTICES / 1000, FACES).export(path)


SURFACES = {
    "text.vtk": vtk_writer(vtkDataSetWriter),
    "binary.vtk": vtk_writer(vtkDataSetWriter, file_type=2),
    "old.vtk": vtk_writer(vtkDataSetWriter, file_version=42),
    "strips.vtk": vtk_writer(vtkDataSetWriter, vtkStripper),
    "grid.vtk": vtk_writer(vtkDataSetWriter, vtkAppendFilter),
    "packed.vtp": vtk_writer(vtkXMLPolyDataWriter),
    "text.vtp": vtk_writer(vtkXMLPolyDataWriter, data_mode=0),
    "grid.vtu": vtk_writer(vtkXMLUnstructuredGridWriter, vtkAppendFilter),
    "lh.pial.surf.gii": write_gifti,
    "lh.pial": lambda path: nibabel.freesurfer.write_geometry(path, *SHAPE),
    "rh.sphere.reg": lambda path: nibabel.freesurfer.write_geometry(path, *SHAPE),
    "blob.fbx": write_fbx,
    "blob.dae": write_collada,
}


def write_las(path):
    file = laspy.create(point_format=0)
    file.change_scaling([0.01] * 3, [5e5, 4e6, 0])
    file.xyz = sample_points() + file.header.offsets
    file.write(path)


def sample_points():
    return surface_samples(*SHAPE, 6000)[0]


def pcd_writer(encoding):
    with_gaps = lambda: np.vstack([sample_points(), np.full((9, 3), np.nan)])  # noqa: E731
    return lambda path: PointCloud.from_xyz_points(with_gaps()).save(path, encoding)


CLOUDS = {
    "text.pcd": pcd_writer(Encoding.ASCII),
    "binary.pcd": pcd_writer(Encoding.BINARY),
    "packed.pcd": pcd_writer(Encoding.BINARY_COMPRESSED),
    "far.las": write_las,
    "far.laz": write_las,
}


@pytest.mark.parametrize("name", SURFACES)
def test_a_surface_gives_the_descriptor_and_the_size_of_its_reference(tmp_path, name):
    SURFACES[name](tmp_path / name)
    assert difference(tmp_path / name, SHAPE) < 5e-3
    assert geojax.load(tmp_path / name).area == pytest.approx(face_areas(*SHAPE).sum(), rel=1e-4)


@pytest.mark.parametrize("name", CLOUDS)
def test_a_cloud_gives_its_points(tmp_path, name):
    CLOUDS[name](tmp_path / name)
    found = parse(read_file(tmp_path / name)).vertices[:6000]
    np.testing.assert_allclose(found - found[0], sample_points() - sample_points()[0], atol=0.011)


def test_a_cloud_far_from_the_origin_gives_the_descriptor_of_its_surface(tmp_path):
    write_las(tmp_path / "far.laz")
    assert difference(tmp_path / "far.laz", SHAPE) < 0.02


@pytest.mark.parametrize("name", SURFACES | CLOUDS)
@pytest.mark.parametrize("share", [0.3, 0.9])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name, share):
    (SURFACES | CLOUDS)[name](path := tmp_path / name)
    write(path, path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ShapeError) as refused:
        geojax.load(path)
    assert "crashed" not in str(refused.value) and "geojax-" not in str(refused.value)


def test_a_file_of_per_vertex_values_is_not_a_surface(tmp_path):
    values = nibabel.gifti.GiftiDataArray(np.zeros(9, "f4"), "shape")
    for name in ("curv.gii", "lh.thickness.shape.gii"):
        nibabel.GiftiImage(darrays=[values]).to_filename(tmp_path / name)
    write(tmp_path / "main.c.orig", "int")
    (failure,) = geojax.describe(tmp_path, "gm").failures
    assert failure.path.endswith("curv.gii") and "not the surface" in failure.cause


def voxel_centres(sides, spacing):
    return (np.moveaxis(np.indices(sides), 0, -1) - (np.array(sides) - 1) / 2) * spacing


def write_nifti(path, values, spacing=(1, 1, 1), unit="mm"):
    image = nibabel.Nifti1Image(values, np.diag([*spacing, 1.0]))
    image.header.set_xyzt_units(unit)
    image.to_filename(path)
    return path


def test_a_mask_gives_the_descriptor_of_its_surface_at_any_spacing(tmp_path):
    centres = voxel_centres((76, 44, 24), spacing := (1, 1.2, 1.8))
    mask = is_inside(centres.reshape(-1, 3), VERTICES[FACES]).reshape(centres.shape[:3])
    path = write_nifti(tmp_path / "mask.nii.gz", mask.astype("u1"), spacing)
    assert difference(path, SHAPE) < 0.02
    assert geojax.load(path).area == pytest.approx(face_areas(*SHAPE).sum(), rel=0.02)


RADII = np.linalg.norm(voxel_centres((24, 24, 24), 1), axis=-1)
BALL = RADII < 9
BALLS = {
    "of 255": 255 * BALL.astype("u1"),
    "of one label": 17 * BALL.astype("i2"),
    "with NaN outside": np.where(BALL, 1, np.nan).astype("f4"),
    "with a fourth axis": BALL.astype("u1")[..., None],
    "touching the border": BALL.astype("u1")[3:-3, 3:-3, 3:-3],
    "of probabilities": (0.5 + (9 - RADII) / 2).clip(0, 1).astype("f4"),
    "resampled": (255 * (0.5 + (9 - RADII) / 2).clip(0, 1)).astype("u1"),
    "on a background of -1": np.where(BALL, 1, -1).astype("i2"),
    "on a background of 1": np.where(BALL, 2, 1).astype("u1"),
    "inverted": (~BALL).astype("u1"),
    "moved by splines": ndimage.shift((0.5 + 9 - RADII).clip(0, 1).astype("f4"), 0.4),
}


@pytest.mark.parametrize("kind", BALLS)
def test_every_encoding_of_a_mask_gives_the_same_ball(tmp_path, kind):
    raw = parse(read_file(write_nifti(tmp_path / "ball.nii", BALLS[kind], (-1, 1, 1))))
    (volume,), (leak,) = volumes(raw.vertices, raw.faces, np.zeros(len(raw.faces), int))
    assert leak < 1e-6 and volume == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.02)
    assert face_areas(raw.vertices, raw.faces).sum() == pytest.approx(4 * np.pi * 81, rel=0.02)


def test_other_volume_formats_and_units_give_the_right_size(tmp_path):
    nibabel.MGHImage(BALL.astype("u1"), np.diag([2, 2, 2, 1])).to_filename(tmp_path / "ball.mgz")
    nibabel.Nifti2Image(BALL.astype("u1"), np.diag([2, 2, 2, 1])).to_filename(tmp_path / "two.nii")
    write_nifti(tmp_path / "microns.nii", BALL.astype("u1"), (2000,) * 3, "micron")
    image = vtkImageData(dimensions=BALL.shape, spacing=(2, 2, 2))
    image.GetPointData().SetScalars(numpy_to_vtk(BALL.ravel().astype("i2")))
    vtkDataSetWriter(file_name=str(tmp_path / "ball.vtk"), input_data=image).Write()
    for path in tmp_path.iterdir():
        assert geojax.load(path).area == pytest.approx(4 * np.pi * 18**2, rel=0.02)


def test_a_feature_one_voxel_thick_is_kept(tmp_path):
    mask = np.zeros((60, 24, 24), "u1")
    mask[:24], mask[12:, 12, 12] = BALL, 1
    found = geojax.inspect(write_nifti(tmp_path / "stalk.nii", mask))
    assert np.ptp(found.mesh.vertices[:, 0]) == pytest.approx(57, abs=0.6)
    assert not found.repairs.bridged_pieces


def test_each_label_is_a_part(tmp_path):
    labels = (BALL * np.where(voxel_centres(BALL.shape, 1)[..., 0] > 3, 17, 53)).astype("i2")
    parts = geojax.parts(write_nifti(tmp_path / "labels.nii", labels))
    assert [part.name for part in parts] == ["label 17", "label 53"]
    assert geojax.load(parts[0]).vertices[:, 0].min() == pytest.approx(14.5, abs=0.3)


NOISE = np.random.default_rng(0).integers(0, 200, BALL.shape)


@pytest.mark.parametrize(
    "values, cause",
    [
        (0 * NOISE, "empty mask"),
        (NOISE * BALL, "shades of grey"),
        (NOISE - 100, "shades of grey"),
        (np.stack([BALL, BALL], axis=-1), "not one volume"),
    ],
)
def test_a_volume_that_is_not_a_mask_is_refused(tmp_path, values, cause):
    with pytest.raises(ShapeError, match=cause):
        geojax.load(write_nifti(tmp_path / "scan.nii", values.astype("i2")))


def test_a_volume_that_ends_early_or_claims_too_much_is_refused(tmp_path):
    content = write_nifti(tmp_path / "ball.nii", BALL.astype("u1")).read_bytes()
    with pytest.raises(ShapeError, match="ends early"):
        geojax.load(write(tmp_path / "cut.nii.gz", gzip.compress(content[:-9])))
    huge = content[:42] + np.full(3, 30_000, "<i2").tobytes() + content[48:]
    with pytest.raises(ShapeError, match="limit"):
        geojax.load(write(tmp_path / "huge.nii", huge))


def test_labels_keep_their_names_under_a_scale_and_an_offset(tmp_path):
    labels = BALL * np.where(voxel_centres(BALL.shape, 1)[..., 0] > 3, 17.0, 53.0)
    image = nibabel.Nifti1Image(labels + 0.0, np.eye(4), dtype="i2")
    image.to_filename(tmp_path / "labels.nii")
    assert 17 not in nibabel.load(tmp_path / "labels.nii").get_fdata()
    parts = geojax.parts(tmp_path / "labels.nii")
    assert [part.name for part in parts] == ["label 17", "label 53"]


@pytest.mark.parametrize("width", [1, 2, 3])
def test_a_blurred_map_of_probabilities_is_cut_at_a_half(tmp_path, width):
    probabilities = ndtr(
        (7 - np.linalg.norm(voxel_centres((40, 40, 40), 1), axis=-1)) / width
    ).astype("f4")
    area = geojax.load(write_nifti(tmp_path / "map.nii", probabilities)).area
    assert area == pytest.approx(4 * np.pi * 7**2, rel=0.02)


def test_a_scan_scaled_to_0_1_is_not_taken_for_probabilities(tmp_path):
    tissues = 0.45 * BALL + 0.5 * (RADII < 4)
    for scan in (tissues + BALL * NOISE / 2000, ndimage.gaussian_filter(tissues, 0.7)):
        with pytest.raises(ShapeError, match="shades of grey"):
            geojax.load(write_nifti(tmp_path / "scan.nii", scan.astype("f4")))


def test_overlays_in_a_freesurfer_folder_are_skipped(tmp_path):
    for name in ("lh.area.pial", "lh.curv.pial", "lh.thickness"):
        nibabel.freesurfer.write_morph_data(tmp_path / name, np.ones(len(VERTICES)))
    nibabel.freesurfer.write_geometry(tmp_path / "lh.pial", *SHAPE)
    found = geojax.describe(tmp_path, "gm")
    assert len(found.paths) == 1 and not found.failures
    with pytest.raises(ShapeError, match="not the surface"):
        geojax.load(tmp_path / "lh.area.pial")


@pytest.mark.parametrize("kind", ["shared points", "points for each cell", "annotated"])
def test_a_volume_mesh_gives_only_its_outer_surface(tmp_path, kind):
    grid = vtkAppendFilter()(vtkImageData(dimensions=(3, 3, 3), spacing=(5, 10, 15)))
    grid = vtkShrinkFilter(shrink_factor=1)(grid) if "each" in kind else grid
    path = tmp_path / "grid.vtu"
    vtkXMLUnstructuredGridWriter(file_name=str(path), input_data=grid, data_mode=0).Write()
    if kind == "annotated":
        key = '<InformationKey name="KEY" location="vtkUnknownReader">1</InformationKey>'
        write(path, path.read_text().replace("</DataArray>", f"{key}</DataArray>", 1))
    assert geojax.load(path).area == pytest.approx(2200)


def test_a_mask_may_have_its_values_in_the_cells(tmp_path):
    image = vtkImageData(dimensions=np.add(BALL.shape, 1).tolist())
    image.GetCellData().AddArray(numpy_to_vtk(BALL.ravel().astype("i2")))
    vtkDataSetWriter(file_name=str(tmp_path / "ball.vtk"), input_data=image).Write()
    assert geojax.load(tmp_path / "ball.vtk").area == pytest.approx(4 * np.pi * 81, rel=0.02)


PCD_HEADERS = {
    "version 0.5": "VERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 60\nHEIGHT 1",
    "the earliest": "COLUMNS x y z\nPOINTS 60",
    "empty padding": "FIELDS x _ y z\nSIZE 4 1 4 4\nTYPE F U F F\nCOUNT 1 0 1 1\nPOINTS 60",
}


@pytest.mark.parametrize("name", PCD_HEADERS)
@pytest.mark.parametrize("kind", ["ascii", "binary"])
def test_a_pcd_of_any_version_gives_its_points(tmp_path, name, kind):
    cloud = sample_points()[:60].astype("<f4")
    body = cloud.tobytes() if kind == "binary" else rows(cloud).replace(" ", "\t").encode()
    path = write(tmp_path / "a.pcd", f"{PCD_HEADERS[name]}\nDATA {kind}\n".encode() + body)
    np.testing.assert_array_equal(parse(read_file(path)).vertices, cloud)


US_FOOT = 1200 / 3937 * 1000


@pytest.mark.parametrize(
    ("version", "system", "millimetres"),
    [
        ("1.2", None, (1, 1, 1)),
        ("1.2", "EPSG:32631", (1000,) * 3),
        ("1.2", "EPSG:2263", (US_FOOT,) * 3),
        ("1.4", "EPSG:2263+5703", (US_FOOT, US_FOOT, 1000)),
        ("1.2", "EPSG:4326", None),
        ("1.4", "EPSG:4326", None),
    ],
)
def test_a_las_file_is_in_the_units_of_its_coordinate_system(
    tmp_path, version, system, millimetres
):
    file = laspy.create(point_format=6 if version == "1.4" else 0, file_version=version)
    if system:
        file.header.add_crs(pyproj.CRS(system))
    file.xyz = sample_points()
    file.write(path := tmp_path / "cloud.las")
    if millimetres is None:
        with pytest.raises(ShapeError, match="longitude and latitude"):
            geojax.load(path)
    else:
        found = Loading().in_millimetres(parse(read_file(path))).vertices
        np.testing.assert_allclose(found / millimetres, sample_points(), atol=0.006)


@pytest.mark.parametrize("suffix", ["ply", "stl", "obj"])
def test_a_few_faces_on_a_broken_vertex_are_dropped_and_more_are_refused(tmp_path, suffix):
    vertices, faces = blob(5)
    vertices[[100, 5000]] = np.nan
    trimesh.Trimesh(vertices, faces, process=False).export(path := tmp_path / f"skull.{suffix}")
    found = geojax.inspect(path)
    assert (found.repairs.non_finite_faces, found.repairs.zero_area_faces) == (12, 0)
    assert found.mesh.area == pytest.approx(np.nansum(face_areas(vertices, faces)), rel=1e-5)
    vertices[[200, 6000]] = np.nan
    with pytest.raises(ShapeError, match="not a finite number"):
        geojax.load((vertices, faces))
