"""Reading 3MF: assemblies, units, slicers' projects, and the files that are refused."""

import pytest
from scenes import mesh_xml, model_xml, package, plain_3mf
from shapes import assert_same_triangles, blob, box, together, write

import geojax
from geojax._base.errors import ShapeError
from geojax.mesh.io.reading import parse, read_file

SHAPE, MODIFIER = blob(1), box((9, 9, 9))
PART = f'<object id="1" name="part">{mesh_xml(*SHAPE)}</object>'
BOTH = '<item objectid="1"/><item objectid="2"/>'


@pytest.fixture
def read(tmp_path):
    return lambda content: parse(read_file(write(tmp_path / "a.3mf", content)))


def translation(x=0, y=0):
    return f'transform="1 0 0 0 1 0 0 0 1 {x} {y} 0"'


def prusa_project(setting):
    volumes = (
        f'<volume firstid="0" lastid="79"/><volume firstid="80" lastid="91">{setting}</volume>'
    )
    model = model_xml(f'<object id="1">{mesh_xml(*together(SHAPE, MODIFIER))}</object>')
    config = f'<config><object id="1">{volumes}</object></config>'
    return package(model, {"Metadata/Slic3r_PE_model.config": config})


def bambu_project(subtype, kind="other"):
    links = "".join(
        f'<component objectid="{n}" p:path="/3D/Jo%27s &amp; co.model"/>' for n in (1, 2)
    )
    stored = model_xml(f'{PART}<object id="2" type="{kind}">{mesh_xml(*MODIFIER)}</object>', "")
    parts = f'<part id="1" subtype="normal_part"/><part id="2" subtype="{subtype}"/>'
    config = f'<config><object id="1">{parts}</object></config>'
    model = model_xml(f'<object id="1"><components>{links}</components></object>')
    return package(model, {"3D/Jo's & co.model": stored, "Metadata/model_settings.config": config})


def project_with_marked_object(attributes="", metadata=""):
    helper = f'<object id="2" {attributes}>{metadata}{mesh_xml(*MODIFIER)}</object>'
    return package(model_xml(PART + helper, BOTH))


def cura_project(name, value="True"):
    return project_with_marked_object(
        metadata=f'<metadatagroup><metadata name="cura:{name}">{value}</metadata></metadatagroup>'
    )


PRUSA_TYPES = ("ParameterModifier", "SupportBlocker", "SupportEnforcer", "NegativeVolume")
BAMBU_TYPES = ("modifier_part", "support_blocker", "support_enforcer", "negative_part")
CURA_MARKS = ("anti_overhang_mesh", "cutting_mesh", "infill_mesh", "support_mesh")
PROJECTS = {
    **{
        kind: prusa_project(f'<metadata key="volume_type" value="{kind}"/>') for kind in PRUSA_TYPES
    },
    "Slic3r": prusa_project('<metadata key="modifier" value="1"/>'),
    **{kind: bambu_project(kind) for kind in BAMBU_TYPES},
    "by its settings alone": bambu_project("modifier_part", "model"),
    **{name: cura_project(name) for name in CURA_MARKS},
    **{
        kind: project_with_marked_object(f'type="{kind}"')
        for kind in ("support", "solidsupport", "other")
    },
}


@pytest.mark.parametrize("name", PROJECTS)
def test_slicer_modifiers_and_supports_are_left_out(read, name):
    raw = read(PROJECTS[name])
    assert_same_triangles(raw, SHAPE)
    assert (raw.slicer_volumes, raw.has_cutters) == (1, "egative" in name)


def test_volumes_that_are_not_modifiers_are_kept(read):
    for project in (
        prusa_project(""),
        bambu_project("normal_part"),
        cura_project("infill_mesh", "False"),
    ):
        assert_same_triangles(read(project), together(SHAPE, MODIFIER))


def test_nested_assemblies_are_whole_and_keep_their_parts(read):
    row = "".join(f'<component objectid="1" {translation(x=2 * n)}/>' for n in range(10))
    rows = "".join(f'<component objectid="2" {translation(y=2 * n)}/>' for n in range(10))
    objects = f'<object id="1" name="cube">{mesh_xml(*box())}</object>' + "".join(
        f'<object id="{n}"><components>{inner}</components></object>'
        for n, inner in ((2, row), (3, rows))
    )
    raw = read(package(model_xml(objects, '<item objectid="3"/>')))
    cubes = (box(at=(2 * x, 2 * y, 0)) for x in range(10) for y in range(10))
    assert_same_triangles(raw, together(*cubes))
    assert (raw.parts[99].name, raw.parts[99].item, raw.parts[99].faces) == (
        "cube",
        9,
        range(1188, 1200),
    )


def test_items_with_one_part_number_are_each_placed_by_their_transform(read):
    turned = 'transform="0 1 0 -1 0 0 0 0 1 9 0 0"'
    items = f'<item objectid="1" partnumber="A"/><item objectid="1" partnumber="A" {turned}/>'
    x, y, z = SHAPE[0].T
    expected = together(SHAPE, (SHAPE[0] * 0 + list(zip(9 - y, x, z, strict=True)), SHAPE[1]))
    assert_same_triangles(read(package(model_xml(PART, items))), expected)


def test_an_item_may_lie_in_another_model_with_another_unit(read):
    root = model_xml("", '<item objectid="1" p:path="/3D/part.model"/>')
    raw = read(package(root, {"3D/part.model": model_xml(PART, "", "centimeter")}))
    assert_same_triangles(raw, (10 * SHAPE[0], SHAPE[1]))


@pytest.mark.parametrize(
    ("unit", "side"),
    [
        ("micron", 25400),
        ("millimeter", 25.4),
        ("centimeter", 2.54),
        ("inch", 1),
        ("foot", 1 / 12),
        ("meter", 0.0254),
    ],
)
def test_one_part_has_one_size_in_every_unit(tmp_path, unit, side):
    path = write(tmp_path / "a.3mf", plain_3mf(box([side] * 3), unit))
    assert geojax.load(path, units="m").area == pytest.approx(6 * 25.4**2)


def beam_lattice_file():
    beams = '<b:beamlattice><b:beams><b:beam v1="0" v2="1"/></b:beams></b:beamlattice>'
    return package(model_xml(f'<object id="1">{mesh_xml(*SHAPE, beams)}</object>'))


REFUSED = {
    "a beam lattice": beam_lattice_file(),
    "Boolean operations": package(model_xml('<object id="1"><bo:booleanshape/></object>')),
    "holds no model, only G-code": package(model_xml("", ""), {"Metadata/plate_1.gcode": "G28"}),
    "only supports": package(model_xml(PART.replace("name", 'type="support" name'))),
    "lacks the object 2": package(model_xml(PART, BOTH)),
    "contains itself": package(
        model_xml(
            '<object id="1"><components><component objectid="1"/></components>'
            + mesh_xml(*SHAPE)
            + "</object>"
        )
    ),
    "out of range": package(model_xml(PART.replace('v1="0"', 'v1="99"'))),
    "needs the 3MF extension urn:x": package(
        model_xml(PART).replace("unit", 'xmlns:x="urn:x" requiredextensions="p x" unit')
    ),
    "coarse preview": package(model_xml(PART.replace("name", 's:meshresolution="lowres" name'))),
    "unknown unit": plain_3mf(SHAPE, "furlong"),
    "cut short": package(model_xml(PART)[:-40]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(read, cause):
    with pytest.raises(ShapeError, match=cause):
        read(REFUSED[cause])


def test_a_project_with_a_cutter_is_no_duplicate_of_the_uncut_part(tmp_path):
    for name, content in {
        "a": plain_3mf(SHAPE),
        "b": bambu_project("modifier_part"),
        "c": bambu_project("negative_part"),
    }.items():
        write(tmp_path / f"{name}.3mf", content)
    found = geojax.duplicates(tmp_path)
    assert [[copy.path[-5] for copy in group] for group in found.groups] == [["a", "b"]]
    assert [pair.relation for pair in found.related] == ["variant"]


def test_slices_are_not_taken_for_their_bounding_box(read):
    def sliced(shape):
        return package(model_xml(f'<object id="1" s:slicestackid="2">{mesh_xml(*shape)}</object>'))

    assert_same_triangles(read(sliced(SHAPE)), SHAPE)
    with pytest.raises(ShapeError, match="slices in a bounding box"):
        read(sliced(MODIFIER))
