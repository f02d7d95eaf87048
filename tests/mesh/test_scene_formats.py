"""FBX and COLLADA scenes, written here as text. Lengths are in millimetres."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from shapes import assert_same_triangles, blob, box, write

import geojax
from geojax._base.errors import ShapeError
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.loading import Loading
from geojax.mesh.records import face_areas

BRICK = VERTICES, FACES = box((10, 20, 30), (5, 10, 15))
TOP = np.flatnonzero(VERTICES[:, 2] > 0)
TALL = VERTICES * [1, 1, 2], FACES
ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
DISC = np.column_stack([np.cos(ANGLES), np.sin(ANGLES), 0 * ANGLES]) / 100  # tiny, in any unit


@pytest.fixture
def read(tmp_path):
    def parsed(text):
        name = "scene.dae" if text.startswith("<") else "scene.fbx"
        return Loading().in_millimetres(parse(read_file(write(tmp_path / name, text))))

    return parsed


def joined(values, mark=" "):
    return mark.join(map(str, np.ravel(values).tolist()))


def fbx_array(name, values):
    return f"{name}: *{np.size(values)} {{\n a: {joined(values, ',')}\n}}\n"


def fbx_properties(**values):
    rows = (f'P: "{k.replace("_", " ")}", "", "", "",{joined(v, ",")}\n' for k, v in values.items())
    return f"Properties70: {{\n{''.join(rows)}}}\n"


def fbx_mesh(number, vertices, polygons):
    corners = [n for polygon in polygons for n in (*polygon[:-1], ~polygon[-1])]
    data = fbx_array("Vertices", vertices) + fbx_array("PolygonVertexIndex", corners)
    return f'Geometry: {number}, "Geometry::", "Mesh" {{\n{data}}}\n'


def fbx_node(number, kind="Mesh", **values):
    return f'Model: {number}, "Model::node {number}", "{kind}" {{\n{fbx_properties(**values)}}}\n'


def fbx(objects, links, mesh=BRICK, **settings):
    """Return a text FBX file with mesh 1 under node 2. Each link is a child and its parent."""
    connections = "".join(f'C: "OO",{a},{b}\n' for a, b in [(1, 2), *links])
    return (
        "; FBX 7.4.0 project file\nFBXHeaderExtension: {\nFBXVersion: 7400\n}\n"
        f"GlobalSettings: {{\n{fbx_properties(UnitScaleFactor=0.1, **settings)}}}\n"
        f"Objects: {{\n{fbx_mesh(1, *mesh)}{objects}}}\nConnections: {{\n{connections}}}\n"
    )


def fbx_cluster(number, indices):
    data = fbx_array("Indexes", indices) + fbx_array("Weights", np.ones(len(indices)))
    matrices = fbx_array("Transform", np.eye(4)) + fbx_array("TransformLink", np.eye(4))
    return f'Deformer: {number}, "SubDeformer::", "Cluster" {{\n{data}{matrices}}}\n'


SKIN = 'Deformer: 3, "Deformer::", "Skin" {\n}\n' + fbx_cluster(4, TOP)
BLEND = (
    'Deformer: 3, "Deformer::", "BlendShape" {\n}\n'
    'Deformer: 4, "SubDeformer::", "BlendShapeChannel" {\nDeformPercent: 50\n'
    f"{fbx_properties(DeformPercent=50)}{fbx_array('FullWeights', [100])}}}\n"
    'Geometry: 5, "Geometry::", "Shape" {\n'
    f"{fbx_array('Indexes', TOP)}{fbx_array('Vertices', [[0, 0, 60]] * 4)}}}\n"
)
FBX_SCENES = {
    "z up": (fbx(fbx_node(2), [(2, 0)], UpAxis=2, FrontAxis=1, FrontAxisSign=-1), BRICK),
    "with a line": (fbx(fbx_node(2), [(2, 0)], (VERTICES, [*FACES, (0, 7)])), BRICK),
    "hidden node": (
        fbx(fbx_node(2) + fbx_node(3, Visibility=0, Lcl_Scaling=[2] * 3), [(2, 0), (3, 0), (1, 3)]),
        BRICK,
    ),
    "scale not inherited": (
        fbx(
            fbx_node(2, InheritType=2) + fbx_node(3, "Null", Lcl_Scaling=[3] * 3), [(2, 3), (3, 0)]
        ),
        BRICK,
    ),
    "posed skin": (
        fbx(
            fbx_node(2) + SKIN + fbx_node(5, "LimbNode", Lcl_Translation=[0, 0, 30]),
            [(2, 0), (3, 1), (4, 3), (5, 4), (5, 0)],
        ),
        TALL,
    ),
    "blend shape": (fbx(fbx_node(2) + BLEND, [(2, 0), (3, 1), (4, 3), (5, 4)]), TALL),
}


def source_xml(name, values, stride, kind="float_array"):
    count = f'count="{np.size(values) // stride}" stride="{stride}"'
    accessor = f'<technique_common><accessor source="#{name}s" {count}/></technique_common>'
    return f'<source id="{name}"><{kind} id="{name}s">{joined(values)}</{kind}>{accessor}</source>'


def inputs_xml(**sources):
    named = enumerate(sources.items())
    return "".join(f'<input semantic="{k}" source="#{v}" offset="{n}"/>' for n, (k, v) in named)


CORNERS = inputs_xml(VERTEX="corners")
TRIANGLES = f"<triangles>{CORNERS}<p>{joined(FACES)}</p></triangles>"
PLACED = '<instance_geometry url="#mesh"/>'


def collada(nodes=f"<node>{PLACED}</node>", primitives=TRIANGLES, vertices=VERTICES, more=""):
    corners = f'<vertices id="corners">{inputs_xml(POSITION="xyz")}</vertices>'
    return (
        '<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema"><asset><unit meter="0.001"/>'
        '<up_axis>Z_UP</up_axis></asset><library_geometries><geometry id="mesh"><mesh>'
        f"{source_xml('xyz', vertices, 3)}{corners}{primitives}</mesh></geometry>"
        f"</library_geometries>{more}"
        f'<library_visual_scenes><visual_scene id="scene">{nodes}</visual_scene>'
        '</library_visual_scenes><scene><instance_visual_scene url="#scene"/></scene></COLLADA>'
    )


def skinned_collada(bind, lift):
    """Return a brick whose top follows a bone raised by `lift`, with the bind scale `bind`."""
    weights = joined([(int(vertex in TOP), 0) for vertex in range(8)])
    skin = (
        f'<skin source="#mesh"><bind_shape_matrix>{joined(np.diag([*bind, 1]))}</bind_shape_matrix>'
        f"{source_xml('j', ['low', 'high'], 1, 'Name_array')}{source_xml('m', [np.eye(4)] * 2, 16)}"
        f"{source_xml('w', [1], 1)}<joints>{inputs_xml(JOINT='j', INV_BIND_MATRIX='m')}</joints>"
        f"<vertex_weights>{inputs_xml(JOINT='j', WEIGHT='w')}<vcount>{'1 ' * 8}</vcount>"
        f"<v>{weights}</v></vertex_weights></skin>"
    )
    bones = f'<node sid="low"><node sid="high"><translate>0 0 {lift}</translate></node></node>'
    controller = f'<controller id="skin">{skin}</controller>'
    return collada(
        f'{bones}<node><scale>7 7 7</scale><instance_controller url="#skin"/></node>',
        more=f"<library_controllers>{controller}</library_controllers>",
    )


TURNED = Rotation.from_euler("z", 30, degrees=True).apply(2 * VERTICES) + [1, 2, 3]  # noqa: RUF005
STEPS = "<translate>1 2 3</translate><rotate>0 0 1 30</rotate><scale>2 2 2</scale>"
WITH_NORMALS = joined(np.stack([FACES, 0 * FACES], axis=2))
COLLADA_SCENES = {
    "z up": (collada(), BRICK),
    "with lines": (collada(primitives=f"<lines>{CORNERS}<p>0 7</p></lines>{TRIANGLES}"), BRICK),
    "with normals": (
        collada(
            primitives=f"<polylist>{inputs_xml(VERTEX='corners', NORMAL='xyz')}"
            f"<vcount>{'3 ' * 12}</vcount><p>{WITH_NORMALS}</p></polylist>"
        ),
        BRICK,
    ),
    "instanced node": (
        collada(
            f'<node>{STEPS}<instance_node url="#kept"/></node>',
            more=f'<library_nodes><node id="kept">{PLACED}</node></library_nodes>',
        ),
        (TURNED, FACES),
    ),
    "bind shape": (skinned_collada((1, 1, 2), 0), TALL),
    "posed skin": (skinned_collada((1, 1, 1), 30), TALL),
}
SCENES = {f"fbx, {k}": v for k, v in FBX_SCENES.items()} | COLLADA_SCENES


@pytest.mark.parametrize("name", SCENES)
def test_a_scene_is_read_as_it_is_shown_and_on_its_own_axes(read, name):
    text, expected = SCENES[name]
    assert_same_triangles(read(text), expected)


def primitive_xml(kind, content):
    return f"<{kind}>{CORNERS}{content}</{kind}>"


RING = f"<ph><p>{joined(range(40))}</p><h>{joined(range(40, 80))}</h></ph>"
ZIGZAG = [n // 2 if n % 2 else 39 - n // 2 for n in range(40)]
DISCS = {
    "fbx": (fbx(fbx_node(2), [(2, 0)], (DISC, [range(40)])), 1),
    "polygon": (
        collada(primitives=primitive_xml("polygons", f"<p>{joined(range(40))}</p>"), vertices=DISC),
        1,
    ),
    "fan": (
        collada(primitives=primitive_xml("trifans", f"<p>{joined(range(40))}</p>"), vertices=DISC),
        1,
    ),
    "strip": (
        collada(primitives=primitive_xml("tristrips", f"<p>{joined(ZIGZAG)}</p>"), vertices=DISC),
        1,
    ),
    "hole": (collada(primitives=primitive_xml("polygons", RING), vertices=[DISC, DISC / 2]), 0.75),
}


@pytest.mark.parametrize("name", DISCS)
def test_a_small_polygon_keeps_its_area(read, name):
    raw, share = read(DISCS[name][0]), DISCS[name][1]
    whole = 20 * np.sin(2 * np.pi / 40) / 100**2
    assert face_areas(raw.vertices, raw.faces).sum() == pytest.approx(share * whole)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (collada(f'<node>{PLACED}<instance_node url="#lost"/></node>'), "'lost', which it lacks"),
        (
            collada(f'<node>{PLACED}<instance_node url="arm.dae#a"/></node>'),
            "in the file 'arm.dae'",
        ),
        (collada('<node><instance_geometry url="#lost"/></node>'), "'lost', which it lacks"),
        (collada('<node id="a"><instance_node url="#a"/>' + f"{PLACED}</node>"), "contains itself"),
        (collada("<node/>"), "holds no surface"),
        (fbx(fbx_node(3, "LimbNode"), [(3, 0)]), "holds no surface: only bones"),
        (fbx(fbx_node(2, Visibility=0), [(2, 0)]), "all its meshes are hidden"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_scene_that_is_not_whole_is_refused_by_its_own_cause(read, text, cause):
    with pytest.raises(ShapeError, match="not valid FBX"):
        read("Kaydara")
    with pytest.raises(ShapeError, match=cause):
        read(text)


def test_a_collada_scene_keeps_its_parts(tmp_path):
    meshes = [
        trimesh.Trimesh(*box((1, 2, 3))),
        trimesh.Trimesh(*blob(1)).apply_translation([9, 0, 0]),
    ]
    write(tmp_path / "scene.dae", trimesh.exchange.dae.export_collada(meshes))
    areas = [geojax.load(part).area / 1e6 for part in geojax.parts(tmp_path / "scene.dae")]
    np.testing.assert_allclose(areas, [mesh.area for mesh in meshes], rtol=1e-5)
