import io
import json
import struct
import zipfile
import zlib

import numpy as np
import pytest
from scenes import Gltf
from shapes import blob, off_text, write, write_off

import geojax
from geojax._base.errors import DataError, ShapeError
from geojax.mesh.io import limits


def zip_bytes(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def blob_off_text(seed):
    return off_text(*blob(1, seed))


def listed_paths(root, **options):
    return [
        m.shape.relative_to(root).as_posix()
        for m in geojax.open_collection(root, **options).members
    ]


def test_an_archive_is_listed_as_unpacking_would_leave_it(tmp_path):
    shapes = ["files/a.off", "windows\\b.OFF", "../../up.off", "Zahnräder.off"]
    files = {name: blob_off_text(seed) for seed, name in enumerate(shapes)}
    files |= dict.fromkeys(["__MACOSX/files/._a.off", "README.txt", "source.f3d"], "x")
    files["more.zip"] = zip_bytes({"c.off": blob_off_text(4)})
    write(tmp_path / "Kit.ZIP", zip_bytes(files))
    names = ["Zahnräder.off", "files/a.off", "more.zip/c.off", "up.off", "windows/b.OFF"]
    assert listed_paths(tmp_path) == [f"Kit.ZIP/{name}" for name in names]
    assert listed_paths(tmp_path / "Kit.ZIP") == names
    found, loose = (
        geojax.describe(s, "gm") for s in (tmp_path, [blob(1, n) for n in (3, 0, 4, 2, 1)])
    )
    np.testing.assert_allclose(found.descriptors, loose.descriptors)
    assert "1 .f3d" in found.notes[0] and "README.txt" in found.notes[1]
    assert [path.name for path in tmp_path.iterdir()] == ["Kit.ZIP"]


def test_a_file_in_an_archive_finds_the_files_beside_it(tmp_path):
    gltf = Gltf()
    tree = json.loads(gltf.text(gltf.primitive(*blob(1))))
    tree["buffers"][0]["uri"] = "data.bin"
    write(
        tmp_path / "a.zip", zip_bytes({"x/scene.gltf": json.dumps(tree), "x/data.bin": gltf.data})
    )
    assert geojax.inspect(tmp_path / "a.zip" / "x" / "scene.gltf").faces == 80
    with pytest.raises(ShapeError, match="no such file in its archive"):
        geojax.load(tmp_path / "a.zip" / "x" / "other.gltf")


def test_a_bad_archive_or_member_does_not_stop_the_others(tmp_path, monkeypatch):
    whole = zip_bytes({"a.off": blob_off_text(0)})
    write(tmp_path / "cut.zip", whole[:-40])
    write(tmp_path / "flipped.zip", whole[:99] + b"xxxx" + whole[103:])
    flags = whole.rindex(b"PK\1\2") + 8
    write(tmp_path / "locked.zip", whole[:flags] + b"\1" + whole[flags + 1 :])
    write(
        tmp_path / "mixed.zip",
        zip_bytes({"a.off": blob_off_text(1), "large.off": bytes(10**6), "x.zip": "x"}),
    )
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10**5)
    found = geojax.describe(tmp_path, "gm")
    assert found.paths == (str(tmp_path / "mixed.zip" / "a.off"),)
    expected = ["ends early", "damaged", "password", "limit", "damaged"]
    assert all(cause in f.cause for cause, f in zip(expected, found.failures, strict=True))
    with pytest.raises(geojax.GeojaxError, match=r"cut\.zip: the ZIP archive ends early"):
        geojax.open_collection(tmp_path / "cut.zip")


def test_a_download_beside_its_unpacked_files_changes_no_class(tmp_path):
    files = {
        f"{name}/{n}.off": blob_off_text(n + 2 * len(name))
        for name in ("cat", "bird")
        for n in (0, 1)
    }
    for name, text in files.items():
        write(tmp_path / name, text)
    write(tmp_path / "all.zip", zip_bytes({f"all/{name}": text for name, text in files.items()}))
    write(tmp_path / "cat" / "more.zip", zip_bytes({"test/9.off": blob_off_text(9)}))
    labelled = geojax.open_collection(tmp_path).labelled().members
    assert [(m.label, m.split) for m in labelled] == [("bird", None)] * 2 + [("cat", None)] * 3
    assert geojax.open_collection(tmp_path / "all.zip").classes == ("bird", "cat")
    by_file = geojax.open_collection(tmp_path, write(tmp_path / "l.csv", "file,label\nbird/0,x"))
    assert [member.shape for member in by_file.members] == [tmp_path / "bird" / "0.off"]


def test_an_archive_is_indexed_searched_shown_and_updated(run, tmp_path):
    kit = write(
        tmp_path / "library" / "kit.zip",
        zip_bytes({f"{n}.off": blob_off_text(n) for n in range(4)}),
    )
    query = write(tmp_path / "library" / "loose.off", blob_off_text(2))
    run("index", "library", "--method", "gm", "--out", "index")
    (found,) = json.loads(run("search", "index", query, "--json", "--report", "page.html").out)
    first = found["results"][0]
    assert (first["path"], first["distance"]) == (str(kit / "2.off"), pytest.approx(0))
    assert (tmp_path / "page.html").read_text().count("data:image/webp") == 5
    assert "byte for byte the same as 2.off" in run("duplicates", "library").out

    write(
        kit,
        zip_bytes(
            {"0.off": blob_off_text(0), "1.off": blob_off_text(1), "2.off": blob_off_text(7)}
        ),
    )
    stale = geojax.open_index("index").search(query).stale
    assert stale == {str(kit / "2.off"): "changed", str(kit / "3.off"): "missing"}
    assert (
        "1 shapes are new or changed, and 1 are gone"
        in run("index", "library", "--out", "index").err
    )


def test_formats_that_are_not_read_are_counted(tmp_path):
    for name in ("a.SLDPRT", "b.sldprt", "c.blend", "d.7z"):
        write(tmp_path / name, "x")
    with pytest.raises(DataError, match=r"2 \.sldprt, 1 \.blend, 1 \.7z"):
        geojax.open_collection(tmp_path)
    write_off(tmp_path / "a.off", blob(1))
    for number in range(7):
        write(tmp_path / f"{number}.unheard", "x")
    unread, others = geojax.open_collection(tmp_path).notes
    assert "2 .sldprt" in unread and "7 .unheard" in others


NAMES = ["a.off", "b_old.OFF", "new/old/c.off", "old/d.off", "v[2]/e.off"]


@pytest.mark.parametrize(
    "patterns, left",
    [
        ("old", "abe"), ("/old", "abce"), ("*_OLD.off", "acde"), (["old/", "!d.off"], "abde"),
        ("new/*", "abde"), ("v[2]", "abcd"), ("library/old/", "abce"), ("./old", "abce"),
    ],
)  # fmt: skip
def test_patterns_leave_files_out(tmp_path, monkeypatch, patterns, left):
    monkeypatch.chdir(tmp_path)
    for name in NAMES:
        write(tmp_path / "library" / name, "x")
    write(tmp_path / "labels.csv", "".join(f"{name},x\n" for name in NAMES))
    for labels in (None, "labels.csv"):
        found = geojax.open_collection("library", labels, exclude=patterns)
        assert "".join(m.shape.name[0] for m in found.members) == left and not found.failures


class MemberWithoutUtf8Flag(zipfile.ZipInfo):
    """A member whose name is stored as given bytes, without the flag for UTF-8."""

    def _encodeFilenameFlags(self):
        return self.filename.encode("latin-1"), self.flag_bits


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp850", ["Gehäuse/Boden.off", "Gehäuse/Tür.off", "Zahnräder/groß.off"]),
        ("cp866", ["детали/болт.off", "детали/гайка.off"]),
        ("utf-8", ["Tür.off", "齿轮.off"]),
        ("unicode path", ["Tür.off", "齿轮.off"]),
    ],
)
def test_names_without_the_flag_for_unicode_are_read_as_they_were_meant(tmp_path, encoding, names):
    with zipfile.ZipFile(tmp_path / "kit.zip", "w") as archive:
        for name in names:
            stored = name.encode("cp850" if " " in encoding else encoding, errors="replace")
            member = MemberWithoutUtf8Flag(stored.decode("latin-1"))
            if " " in encoding:
                field = struct.pack("<BI", 1, zlib.crc32(stored)) + name.encode()
                member.extra = struct.pack("<HH", 0x7075, len(field)) + field
            archive.writestr(member, blob_off_text(0))
    assert listed_paths(tmp_path / "kit.zip") == names
    assert geojax.load(tmp_path / "kit.zip" / names[-1]).area > 0
