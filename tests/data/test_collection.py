import unicodedata
from itertools import product

import numpy as np
import pytest
from shapes import blob, write

import geojax
from geojax._base.errors import DataError
from geojax.data.collection import gather


def touch(root, *names):
    """Create empty files with these `names` under `root`, and return `root`."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def labelled(root, text, name="labels.csv"):
    """Write a label file into `root`, and open the collection with it."""
    (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return geojax.open_collection(root, root / name)


def labels_of(collection):
    return {member.shape.name: member.label for member in collection.members}


@pytest.mark.parametrize(
    "layout",
    ["{c}/{s}/{f}", "{s}/{c}/{f}", "unpacked/{c}/{s}/{f}", "{c}/{s}/deeper/{f}", "{s}_set/{c}/{f}"],
)
def test_class_folders_with_a_split(tmp_path, layout):
    expected = [(c, s) for c in ("cat", "dog") for s in ("test", "train")]
    touch(tmp_path, *(layout.format(c=c, s=s.title(), f="a.OFF") for c, s in expected))
    collection = geojax.open_collection(tmp_path)
    assert sorted((member.label, member.split) for member in collection.members) == expected


def test_stray_files_are_passed_over_and_reported(tmp_path):
    strays = [".DS_Store", "cat/._a.obj", "__MACOSX/cat/a.obj", "README.md", ".git/x.obj"]
    touch(tmp_path, "cat/a.obj", "dog/b.ply.gz", "loose.stl", *strays)
    (tmp_path / "cat" / "circle").symlink_to(tmp_path)
    collection = geojax.open_collection(tmp_path).labelled()
    assert labels_of(collection) == {"a.obj": "cat", "b.ply.gz": "dog"}
    assert "README.md" in collection.notes[0] and "loose.stl" in collection.notes[1]
    assert not collection.failures


TABLE = "file,label\na.off,007\nb.c.obj,NA\npièce.stl,1.50\n"
TABLES = {
    "plain": TABLE,
    "semicolons": TABLE.replace(",", ";"),
    "tabs in UTF-16": TABLE.replace(",", "\t").encode("utf-16"),
    "byte order mark": b"\xef\xbb\xbf" + TABLE.replace("\n", "\r\n").encode(),
    "Excel in the West": TABLE.encode("cp1252"),
    "title": "Parts, by class; 2024\n\n" + TABLE,
    "separator line": "sep=;\n" + TABLE.replace(",", ";"),
    "empty rows": TABLE.replace("\n", "\n,\n\n"),
    "other headings": TABLE.replace("file,label", "File Name , CLASS"),
    "unknown headings": TABLE.replace("file,label", "Datei,Klasse"),
    "no header": TABLE.removeprefix("file,label\n"),
    "no extensions": "file,label\na,007\nb.c,NA\npièce,1.50\n",
    "other case": TABLE.replace("a.off", "A.OFF"),
    "decomposed accent": unicodedata.normalize("NFD", TABLE),
    "windows paths": TABLE.replace("a.off", ".\\in\\a.off"),
    "moved": TABLE.replace("a.off", "C:\\old\\in\\a.off"),
    "quotes and spaces": TABLE.replace("a.off,007", '"a.off", "007"'),
    "repeated row": TABLE + "a,007\n",
    "more columns": ",Label,notes,file\n0,007,x,a.off\n1,NA,,b.c.obj\n2,1.50,,pièce.stl\n",
}


@pytest.mark.parametrize("form", TABLES)
def test_a_label_table_as_people_save_it(tmp_path, form):
    collection = labelled(touch(tmp_path, "in/a.off", "b.c.obj", "pièce.stl"), TABLES[form])
    assert labels_of(collection) == {"a.off": "007", "b.c.obj": "NA", "pièce.stl": "1.50"}
    assert not collection.failures


def test_what_does_not_match_is_reported(tmp_path):
    touch(tmp_path, "a.off", "x/b.off", "y/b.off", "c.off", "d.off", "e.off")
    collection = labelled(tmp_path, "file,label\na,A\nb,B\nc,C\nc.off,D\nd,\ngone,E\n")
    assert labels_of(collection) == {"a.off": "A"}
    causes = "\n".join(map(str, collection.failures))
    assert "b: is ambiguous" in causes and "gone: has a label but no file" in causes
    assert "c.off: is listed twice" in causes
    assert any("d.off, e.off" in note for note in collection.notes)


def test_splits_and_groups_come_from_their_columns(tmp_path):
    table = "file,label,Subject,Split\na,x,07,Training\nb,y,7,TEST\n"
    members = labelled(touch(tmp_path, "test/a.off", "b.off"), table).members
    assert {(m.label, m.group, m.split) for m in members} == {
        ("x", "07", "train"),
        ("y", "7", "test"),
    }


@pytest.mark.parametrize(
    "files",
    [
        ("train/model_000012.obj", "val/model_000120.obj"),
        ("02691156/aa1/models/model.obj", "03001627/bb2/models/model.obj"),
    ],
)
def test_the_shapenet_table(tmp_path, files):
    table = "id,synsetId,subSynsetId,modelId,split\n"
    table += "000012,02691156,02690373,aa1,train\n000120,03001627,03001627,bb2,val\n"
    members = labelled(touch(tmp_path, *files), table).members
    assert [(m.label, m.split) for m in members] == [("02691156", "train"), ("03001627", "val")]


CLASSES = "PSB 1\n3 3\n\nanimal 0 0\n\ncat animal 2\n12\n\n1\ndog animal 1\n120\n"


def test_a_class_file_keeps_its_order_and_hierarchy(tmp_path):
    collection = labelled(touch(tmp_path, "T1.obj", "T12.obj", "T120.obj"), CLASSES, "a.CLA")
    assert list(labels_of(collection).items()) == [
        ("T12.obj", "cat"), ("T1.obj", "cat"), ("T120.obj", "dog"),
    ]  # fmt: skip
    assert collection.parents == {"cat": "animal", "dog": "animal"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.cla", CLASSES.removesuffix("120\n"), "declares 3 shapes but lists 2"),
        ("a.cla", CLASSES.replace("animal 2", "animal 3"), "line 10"),
        ("a.cla", TABLE, "PSB"),
        ("a.csv", "", "no header"),
        ("a.csv", "file,label\nz,1\n", "labels no shape"),
        ("a.csv", "file,label\na,chair, folding\n", "line 2 has more cells"),
        ("a.csv", 'file,label\na,"x\nb,y\n', "unclosed quote"),
        ("a.csv", "file,label,split\na,x,tset\n", "line 2 has the split 'tset'"),
        ("a.csv", "file,label,Label\na,x,y\n", "two columns"),
        ("a.csv", "file,split\na,train\n", "no `label` column"),
        ("a.xlsx", "PK", "is no workbook"),
    ],
)
def test_a_bad_label_file_names_its_cause(tmp_path, name, text, cause):
    with pytest.raises(DataError, match=f"{name}: .*{cause}"):
        labelled(touch(tmp_path, "a.off"), text, name)


def test_row_numbers_never_stand_in_for_a_mistyped_name(tmp_path):
    touch(tmp_path, "scan1.off", "scan2.off", "scan3.off")
    collection = labelled(tmp_path, "id,file,label\n1,scan3.off,a\n2,scan1.off,b\n3,scna2.off,c\n")
    assert labels_of(collection) == {"scan3.off": "a", "scan1.off": "b"}
    assert [failure.path for failure in collection.failures] == ["scna2.off"]
    assert "columns file, label, and not id" in collection.notes[0]


def test_labels_in_memory():
    members = geojax.open_collection(list("abcd"), [np.int64(7), None, np.nan, "nan"]).members
    assert [member.label for member in members] == ["7", None, None, "nan"]
    for labels in ({"a": 1, "b": 2}, np.eye(2), [1]):
        with pytest.raises(DataError, match="label"):
            geojax.open_collection(["a", "b"], labels)


def test_one_shape_is_distinguished_from_a_list_of_shapes():
    vertices, faces = blob(1)
    for one in ("a", (vertices, faces), [vertices, faces.tolist()], vertices, vertices.tolist()):
        assert len(gather(one).members) == 1
    for two in (
        ["a", "b"],
        np.array(["a", "b"]),
        iter("ab"),
        [vertices] * 2,
        [(vertices, faces)] * 2,
    ):
        assert len(gather(two).members) == 2


@pytest.mark.parametrize("label", ["Noë Görî-Noçsîdâ", "Giru 👩‍🎨 ✅"])
def test_unusual_labels_in_utf_8_are_read_as_typed(tmp_path, label):
    for name in "ab":
        (tmp_path / f"{name}.off").touch()
    (tmp_path / "labels.csv").write_text(f"file,label\na,{label}\nb,dog\n", "utf-8")
    assert set(geojax.open_collection(tmp_path, tmp_path / "labels.csv").classes) == {label, "dog"}


@pytest.mark.parametrize("layout", ["{kind}", "{kind}/{split}", "{split}/{kind}", "{kind}/{kind}1"])
def test_a_folder_named_train_is_a_class_beside_other_classes(layout, tmp_path):
    expected = list(product(("Bus", "Train"), ("test", "train")))
    for kind, split in expected:
        write(tmp_path / "data" / layout.format(kind=kind, split=split) / f"{kind}{split}.off", "")
    table = write(
        tmp_path / "a.csv", "file,label\n" + "".join(f"{k}{s},{k}\n" for k, s in expected)
    )
    for labels in (None, table):
        members = geojax.open_collection(tmp_path / "data", labels).members
        found = {(m.label, m.split) for m in members}
        assert found == {(kind, split if "split" in layout else None) for kind, split in expected}
