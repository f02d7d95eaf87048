"""Labels for faces, in each form that programs write, and those that do not fit their mesh."""

import numpy as np
import pytest
import trimesh
from shapes import blob, off_text, rows, write, write_off

from geojax._base.errors import DataError, ShapeError
from geojax.data.collection import CollectionReader
from geojax.data.segments import writing
from geojax.data.segments.opening import open_segmented
from geojax.data.segments.reading import read_part_labels
from geojax.mesh.file_faces import FileFaces
from geojax.mesh.loading import read_shape

VERTICES, FACES = blob(3)
AT_VERTICES = np.where(VERTICES[:, 0] > 0, 7, 2)
LABELS = np.where((AT_VERTICES[FACES] == 7).sum(axis=1) > 1, 7, 2)
SHAPE = FileFaces.of(read_shape((VERTICES, FACES)))
# A quad, a triangle without area, a triangle and a pentagon.
CORNERS = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [2, 0, 0], [2, 1, 0], [1.5, 2, 0]]
POLYGONS = [[0, 1, 2, 3], [0, 0, 1], [3, 2, 6], [1, 4, 5, 6, 2]]


def names_of(source, faces=SHAPE):
    indices, names = read_part_labels(source, faces)
    return np.array([*names, ""])[indices].tolist()


def ply_text(vertex_property="", face_property="", at_vertices=(), at_faces=()):
    header = f"ply\nformat ascii 1.0\nelement vertex {len(VERTICES)}\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz") + vertex_property
    header += f"element face {len(FACES)}\nproperty list uchar int vertex_indices\n{face_property}"
    body = rows(np.column_stack([VERTICES, *at_vertices]))
    return f"{header}end_header\n{body}{rows(np.column_stack([FACES, *at_faces]), '3 ')}"


def lists(labels):
    return "".join(f"{k}\n{rows([np.flatnonzero(labels == k) + 1])}" for k in np.unique(labels))


FORMS = {
    "a.seg": rows(LABELS[:, None]),
    "windows.SEG": b"\xef\xbb\xbf" + rows(LABELS[:, None]).replace("\n", "\r\n").encode() + b"\r\n",
    "powershell.seg": rows(LABELS[:, None]).encode("utf-16"),
    "savetxt.seg": "".join(f"{label:.18e}\n" for label in LABELS),
    "vertices.seg": rows([AT_VERTICES]),
    "a_labels.txt": lists(LABELS),
    "faces.ply": ply_text(face_property="property int label\n", at_faces=[LABELS]),
    "compare.ply": ply_text("property float scalar_Classification\n", at_vertices=[AT_VERTICES]),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_labels(name, tmp_path):
    assert names_of(write(tmp_path / name, FORMS[name])) == LABELS.astype(str).tolist()


def test_a_face_takes_the_label_of_most_of_its_edges(tmp_path):
    edges = {}
    for face in FACES.tolist():
        for pair in zip(face, face[1:] + face[:1], strict=True):
            edges.setdefault(frozenset(pair), 1 + int(VERTICES[list(pair), 1].sum() > 0))
    votes = [[edges[frozenset((f[i], f[i - 1]))] for i in range(3)] for f in FACES.tolist()]
    found = names_of(write(tmp_path / "a.eseg", rows([[label] for label in edges.values()])))
    assert found == [str(sorted(own)[1]) for own in votes]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.seg", rows(LABELS[1:, None]), "1,279 labels, but the shape has 1,280 faces"),
        ("a.eseg", rows(LABELS[:, None]), "1,280 labels, but the shape has 1,920 edges"),
        ("a.seg", rows(LABELS[:, None] + 0.5), "only whole numbers"),
        ("a.seg", "", "0 labels"),
        ("a.seg", "-1\n" * 1280, "labels no face"),
        ("a.seg", rows([range(1280)]), "the limit is 1,000"),
        ("a.seg", rows([np.random.default_rng(0).permutation(LABELS)]), "in another order"),
        ("a_labels.txt", "leg\n0 1 2\n", "face 0 in 'leg', but the shape has faces 1 to 1,280"),
        ("a_labels.txt", "leg\n1 2\narm\n2 3\n", "face 2 in two parts"),
        ("a.ply", ply_text(), "no property `label`"),
    ],
    ids=lambda value: value[:20].replace("\n", " "),
)
def test_labels_that_do_not_fit_are_refused_with_their_cause(name, content, cause, tmp_path):
    with pytest.raises(ShapeError, match=f"^{name} .*{cause}"):
        read_part_labels(write(tmp_path / name, content), SHAPE)


@pytest.mark.parametrize("suffix", [".off", ".obj"])
def test_labels_follow_the_polygons_of_a_file_and_survive_a_coloured_ply(suffix, tmp_path):
    obj = rows(CORNERS, "v ") + "".join(rows([np.add(face, 1)], "f ") for face in POLYGONS)
    path = write(tmp_path / f"a{suffix}", obj if suffix == ".obj" else off_text(CORNERS, POLYGONS))
    faces, numbers = FileFaces.of(read_shape(path)), np.array([5, 6, -1, 8])
    np.testing.assert_allclose(faces.areas, [1, 0, 0.5, 1.5])
    writing.write_coloured_ply(tmp_path / "b.ply", faces, numbers, np.zeros((4, 3), np.uint8))
    written = FileFaces.of(read_shape(tmp_path / "b.ply"))
    np.testing.assert_array_equal(written.centres, faces.centres)
    assert names_of(tmp_path / "b.ply", written) == ["5", "6", "", "8"]


def test_another_program_reads_the_colours_of_a_written_ply(tmp_path):
    colours = np.outer(LABELS, [1, 2, 3]).astype(np.uint8)
    writing.write_coloured_ply(tmp_path / "a.ply", SHAPE, LABELS, colours)
    mesh = trimesh.load(tmp_path / "a.ply", process=False)
    np.testing.assert_array_equal(mesh.faces, FACES)
    np.testing.assert_array_equal(mesh.visual.face_colors[:, :3], colours)


def label_files(folder):
    collection = open_segmented(CollectionReader.of("train", None, {}), folder)
    pairs = ((m.shape, m.face_labels) for m in collection.members)
    return dict(tuple(path.relative_to(folder).as_posix() for path in pair) for pair in pairs)


def test_each_shape_gets_its_nearest_label_file_and_never_a_namesakes(tmp_path):
    for name in ("a/1", "b/1", "c/1", "meshes/train/2", "meshes/test/2", "train/3"):
        write_off(tmp_path / f"{name}.off", blob(0))
    with pytest.raises(DataError, match=r"put NAME\.seg"):
        label_files(tmp_path)
    expected = {
        "a/1.off": "a/1.seg",
        "b/1.off": "b/1_labels.txt",
        "meshes/test/2.off": "labels/test/2.seg",
        "meshes/train/2.off": "labels/train/2.seg",
        "train/3.off": "seg/3.eseg",
    }
    for name in (*expected.values(), "b/1.seg"):
        write(tmp_path / name, "0")
    assert label_files(tmp_path) == expected
