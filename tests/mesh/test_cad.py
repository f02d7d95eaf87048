"""Reading STEP and IGES: meshing, units, assemblies, and the isolated reader process."""

import os
import time

import numpy as np
import pytest
import trimesh
from manifold3d import CrossSection, JoinType
from parts import arrays
from shapes import blob, box, difference, together, write
from step_writer import Step
from trimesh.transformations import rotation_matrix, translation_matrix

import geojax
from geojax._base.errors import ShapeError
from geojax._base.processes.isolation import isolated
from geojax.data.extraction import meshing
from geojax.mesh.io import cad, limits
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.records import face_areas


def write_ball(path, radius, unit="mm"):
    step = Step(unit)
    step.ball("ball", radius)
    return write(path, step.text())


def write_assembly(path, *files):
    """Write a STEP assembly that places these other `files` 30 mm apart."""
    step = Step()
    whole = step.product("whole")
    for number, file in enumerate(files):
        step.place(
            whole, step.elsewhere(f"p{number}", file), translation_matrix([30 * number, 0, 0])
        )
    return write(path, step.text())


def write_iges_patch(path, unit_flag, unit_name):
    """Write an IGES file of one bilinear patch, 2 × 3 in the file's own unit."""
    settings = (
        f",,1Ha,1Ha,1Ha,1Ha,32,38,6,308,15,1Ha,1.,{unit_flag},{unit_name},1,1.,,1.E-6,9.,,,11,0;"
    )
    patch = [
        "128,1,1,1,1,0,0,1,0,0,0.,0.,1.,1.,0.,0.,1.,1.,1.,1.,1.,1.,",
        "0.,0.,0.,2.,0.,0.,0.,3.,0.,2.,3.,0.,0.,1.,0.,1.;",
    ]
    entry = [
        "".join(f"{n:>8}" for n in row)
        for row in ([128, 1, *[0] * 6, "00000000"], [128, 0, 0, 2, 0])
    ]
    sections = {
        "S": [""],
        "G": [settings],
        "D": entry,
        "P": [f"{line:<64}{1:>8}" for line in patch],
    }
    sections["T"] = ["".join(f"{letter}{len(lines):>7}" for letter, lines in sections.items())]
    lines = (
        f"{line:<72}{s}{n:>7}\n" for s, rows in sections.items() for n, line in enumerate(rows, 1)
    )
    return write(path, "".join(lines))


def extent(path):
    return np.ptp(geojax.load(path).vertices, axis=0)


def test_a_curved_face_is_meshed_alike_at_any_size_and_in_any_unit(tmp_path):
    sizes = [(0.2, "mm", 0.2), (4000, "mm", 4000), (0.05, "m", 50)]
    found = [geojax.inspect(write_ball(tmp_path / f"{r}.step", r, unit)) for r, unit, _ in sizes]
    for entry, (_, _, radius) in zip(found, sizes, strict=True):
        assert entry.mesh.area == pytest.approx(4 * np.pi * radius**2, rel=2e-3)
        assert entry.faces == pytest.approx(found[0].faces, rel=0.05)


def test_step_gives_the_descriptor_of_its_surface(tmp_path):
    step = Step()
    step.faceted("blob", *blob(1))
    assert difference(write(tmp_path / "blob.STP", step.text()), blob(1)) < 5e-3


@pytest.mark.parametrize("flag, name, factor", [(2, "2HMM", 1), (1, "2HIN", 25.4), (6, "1HM", 1e3)])
def test_iges_is_in_its_own_unit(tmp_path, flag, name, factor):
    geojax.load(write_ball(tmp_path / "before.step", 1, "m"))  # the library keeps its settings
    found = extent(write_iges_patch(tmp_path / "square.igs", flag, name))
    np.testing.assert_allclose(found, [2 * factor, 3 * factor, 0], rtol=1e-6)


def test_an_assembly_places_and_names_its_parts(tmp_path):
    step = Step()
    whole, brick = step.product("whole"), step.faceted("brick", *box((2, 4, 6)))
    step.place(whole, brick, np.eye(4))
    step.place(whole, brick, translation_matrix([0, 0, 5]) @ rotation_matrix(np.pi / 2, [1, 0, 0]))
    step.place(whole, step.ball("ball", 1), translation_matrix([10, 0, 0]))
    path = write(tmp_path / "whole.step", step.text())
    np.testing.assert_allclose(extent(path), [12, 6, 10], atol=0.01)
    assert geojax.inspect(path).parts == {"brick": 2, "ball": 1}


def test_an_assembly_in_several_files_is_read_whole_or_not_at_all(tmp_path):
    top = write_assembly(tmp_path / "top.stp", "C:\\\\work\\\\SMALL.STP", "sub/pair.stp")
    write_ball(tmp_path / "small.stp", 0.001, "m")
    write_assembly(tmp_path / "sub" / "pair.stp", "large.stp", "large.stp")
    large = write_ball(tmp_path / "sub" / "large.stp", 5)
    np.testing.assert_allclose(extent(top), [66, 10, 10], atol=0.02)

    before = read_file(top).digest
    assert read_file(write_ball(large, 6) and top).digest != before
    write(large, large.read_bytes()[:-200])
    with pytest.raises(ShapeError, match=r"top\.stp: its part 'sub/large\.stp' ends early"):
        geojax.load(top)
    large.unlink()
    with pytest.raises(ShapeError, match=r"'sub/large\.stp' is missing"):
        geojax.load(top)


@pytest.mark.parametrize(
    "file, cause",
    [("top.stp", "contains itself"), ("a.CATPart", "not STEP"), ("../b.stp", "missing")],
)
def test_an_assembly_that_cannot_be_whole_is_refused(tmp_path, file, cause):
    write_ball(tmp_path / "b.stp", 1)
    with pytest.raises(ShapeError, match=cause):
        geojax.load(write_assembly(tmp_path / "inner" / "top.stp", file))


def test_a_solid_that_touches_itself_keeps_all_its_faces(tmp_path):
    cubes = together(*(box(at=(n, n % 2, 0)) for n in range(4)), box((0.5,) * 3))
    step, welded = Step(), trimesh.Trimesh(*cubes)
    step.faceted("cubes", np.array(welded.vertices), np.array(welded.faces))
    assert geojax.inspect(write(tmp_path / "cubes.step", step.text())).faces == 60


def test_a_file_without_surfaces_says_so(tmp_path):
    step = Step()
    step.product("nothing")
    with pytest.raises(ShapeError, match=r"holds no (surface|geometry)"):
        geojax.load(write(tmp_path / "empty.step", step.text()))


def test_a_file_with_a_damaged_face_is_refused(tmp_path):
    step = Step()
    step.faceted("brick", *box())
    lines = step.text().splitlines(keepends=True)
    lines.remove(next(line for line in lines if "POLY_LOOP" in line))
    with pytest.raises(ShapeError, match="damaged"):
        geojax.load(write(tmp_path / "brick.step", "".join(lines)))


def test_a_large_assembly_is_meshed_more_coarsely(tmp_path, monkeypatch):
    content = write_ball(tmp_path / "ball.step", 1).read_bytes()
    fine = len(cad.parse_step(content, {}).faces)
    monkeypatch.setattr(cad, "_MAX_FINE_FACES", fine - 1)
    assert 100 < len(cad.parse_step(content, {}).faces) < fine / 4


def test_an_isolated_crash_or_hang_fails_only_that_call():
    with pytest.raises(ShapeError, match="crashed its reader"):
        isolated(os.abort, seconds=30)
    with pytest.raises(ShapeError, match="within the limit of 1 s"):
        isolated(time.sleep, 60, seconds=1)
    assert isolated(os.getpid, seconds=30) == isolated(os.getpid, seconds=30) != os.getpid()
    assert isolated(print, "noise", seconds=30) is None


def test_a_file_that_takes_too_long_is_refused(tmp_path, monkeypatch):
    path = write_ball(tmp_path / "ball.step", 1)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "READING_SECONDS", 1e-3)
        patch.setattr(limits, "READING_SECONDS_PER_MB", 0)
        with pytest.raises(ShapeError, match="was not read within the limit"):
            parse(read_file(path))
    assert len(parse(read_file(path)).faces)


def test_the_mesh_of_a_large_file_is_cached(tmp_path, empty_cache, monkeypatch):

    file = read_file(write_ball(tmp_path / "ball.step", 1))
    first = meshing.parse_once(file)
    monkeypatch.setattr(meshing, "parse", None)
    np.testing.assert_equal(vars(meshing.parse_once(file)), vars(first))


def test_a_thicker_wall_is_not_mistaken_for_another_tessellation(tmp_path):
    def tube(wall, sides):
        outer = CrossSection.square((230, 230)).offset(2 * wall, JoinType.Round, 2, sides)
        return arrays(
            (outer - outer.offset(-wall, JoinType.Round, 2, sides))
            .scale([250 / (230 + 4 * wall)] * 2)
            .extrude(50)
        )

    step = Step()
    step.faceted("tube", *tube(5, 40))
    thin = write(tmp_path / "thin.step", step.text())
    assert geojax.diff(thin, tube(6, 40)).relation == "variant"


def test_a_coarse_export_is_a_duplicate_but_a_dented_or_smaller_one_is_not(tmp_path):
    write_ball(tmp_path / "ball.step", 10)
    trimesh.creation.uv_sphere(10, [12, 12]).export(tmp_path / "export.stl")
    trimesh.creation.uv_sphere(9.9, [24, 24]).export(tmp_path / "smaller.stl")
    dented = trimesh.creation.icosphere(3, 10)
    dented.vertices[:1] *= 0.97
    dented.export(tmp_path / "dented.stl")
    (group,) = geojax.duplicates(tmp_path).groups
    assert [copy.path for copy in group] == [str(tmp_path / n) for n in ("ball.step", "export.stl")]


def test_a_face_lost_to_numerical_noise_is_meshed_again_or_reported(monkeypatch):
    def read(noise):
        step = Step()
        step.frustum("cone", noise)
        return cad.parse_step(step.text().encode(), {})

    noises = np.arange(-8, 9) * 1e-15
    areas = [face_areas(raw.vertices, raw.faces).sum() * 1e6 for raw in map(read, noises)]
    np.testing.assert_allclose(areas, np.pi * (4 + 64 + 10 * 45**0.5), 2e-3)
    monkeypatch.setattr(cad, "_RETRY_DECIMALS", ())
    with pytest.raises(ShapeError, match="1 of 3 faces that OpenCASCADE cannot mesh"):
        list(map(read, noises))
    monkeypatch.setattr(cad, "_MAX_MISSING_SHARE", 1)
    assert max(geojax.inspect(read(noise)).repairs.unmeshed_faces for noise in noises) == 1
