import json

import numpy as np
import pytest

import geojax
from geojax._base.errors import DataError
from geojax.data.landmarks.files import ENDINGS, read_specimens
from geojax.data.landmarks.pairing import in_order_of

POINTS = [[1.5, -2, 3], [4, 5, 6.25]]


def markups(*points, **fields):
    return json.dumps({"markups": [{"controlPoints": points, **fields}]})


def read(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return geojax.read_landmarks(folder / name)


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_is_written_reads_back_exactly(ending, tmp_path):
    points = np.vstack([np.random.default_rng(0).normal(size=(3, 3)), [np.nan] * 3])
    given = geojax.Landmarks(points, ('a, "b"', "=1+1", "Öse", "absent"), "RAS")
    geojax.write_landmarks(given, tmp_path / f"one{ending}")
    found = geojax.read_landmarks(tmp_path / f"one{ending}")
    np.testing.assert_array_equal(found.points, points)
    assert ending == ".tps" or (found.labels, found.space) == (given.labels, "RAS")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "name, text, space",
    [
        ("a.mrk.json", markups(*({"position": point} for point in POINTS)), "LPS"),
        (
            "a.fcsv",
            "# CoordinateSystem = 0\r\nn0,1.5,-2,3,0,0,0,1\r\nn1,4,5,6.25,0,0,0,1\r\n",
            "RAS",
        ),
        (
            "a.fcsv",
            "# CoordinateSystem = LPS,,,\n# columns = z,y,x,\n3,-2,1.5,\n6.25,5,4,\n",
            "LPS",
        ),
        ("a.fcsv", "# version = 5\r# CoordinateSystem = LPS\rn,1.5,−2,3\rn,4,5,6.25\r", "LPS"),
        ("a.TPS", "lm3=2\r\n1,5 -2 3\r\n4\t5\t6,25\r\n\r\nIMAGE=C:\\a.ply\r\nID=0\r\n", None),
        ("a.tps", "LM=1\n1.5 -2 3\nCURVES=1\nPOINTS=1\n4 5 6.25\n", None),
        ("a.csv", "1.5,-2,3\n4,5,6.25\n", None),
        ("a.csv", "1,1.5,-2,3\n2,4,5,6.25\n", None),
        ("a.csv", "p;1,5;-2;3\nq;4;5;6,25\n", None),
        ("a.csv", '"","X","Y","Z"\n"1",1.5,-2,3\n"2",4,5,6.25\n', None),
        ("a.csv", "Skull 4\n\nZ (mm)\tY (mm)\tX (mm)\n3\t-2\t1.5\n6.25\t5\t4\n", None),
        ("a.csv", "label,r,a,s,defined\np,1.5,-2,3,1\nq,4,5,6.25,1\n", "RAS"),
    ],
)
def test_files_as_programs_save_them(name, text, space, encoding, tmp_path):
    found = read(tmp_path, name, text, encoding)
    assert (found.points.tolist(), found.space) == (POINTS, space)


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.mrk.json", markups({"position": [0, 0, 0], "positionStatus": "missing"})),
        ("a.mrk.json", markups({"position": "", "positionStatus": "undefined"})),
        ("a.tps", "LM3=1\n-1 -1 -1\n"),
        ("a.tps", "LM3=1\nNA NA NA\n"),
        ("a.csv", "label,x,y,z\np,,,\n"),
        ("a.csv", "label,l,p,s,defined\np,0,0,0,0\n"),
    ],
)
def test_a_missing_landmark_is_not_taken_for_a_position(name, text, tmp_path):
    assert read(tmp_path, name, text).is_missing.tolist() == [True]


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("a.mrk.json", '{"markups": [', "not markups JSON"),
        ("a.mrk.json", markups({"position": [1, 2]}), "controlPoints.0.position"),
        ("a.mrk.json", markups(), "holds no landmarks"),
        ("a.mrk.json", markups({"position": [1, 2, 3]}, coordinateUnits="ell"), "unit 'ell'"),
        ("a.fcsv", "# CoordinateSystem = 2\nn,1,2,3\n", "not in LPS or RAS"),
        ("a.fcsv", "n,1,two,3\n", "line 1 does not give three numbers"),
        ("a.tps", "LM=1\n1 2\n", "line 2 has 2 coordinates"),
        ("a.tps", "LM3=3\n1 2 3\n", "announces 3 points, but 1 follow"),
        ("a.tps", "LM3=1\n1 2 3\nLM3=1\n1 2 3\n", "holds 2 specimens"),
        ("a.csv", "x,y\n1,2\n", "needs the columns x, y and z"),
        ("a.csv", "x,y,z\n1,5,2,5,3,5\n", "line 2 has more cells"),
        ("a.csv", "1,0.5,2\n2,3,4\n3,1,1\n", "a count and two coordinates"),
        ("a.csv", "", "holds no landmarks"),
        ("a.txt", "1 2 3", "is no landmark file"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_cause(name, text, message, tmp_path):
    with pytest.raises(DataError, match=f"{name}: .*{message}"):
        read(tmp_path, name, text)


def test_a_tps_file_names_and_scales_its_specimens(tmp_path):
    (tmp_path / "a.tps").write_text(
        "LM3=1\n1 2 3\nID=x\nSCALE=0,5\nLM3=1\n1 2 3\nIMAGE=d\\y.ply\nID=1"
    )
    assert [(own.name, own.scale) for own in read_specimens(tmp_path / "a.tps")] == [
        ("x", 0.5),
        ("y", 1),
    ]


@pytest.mark.parametrize(
    "labels, rows, decision",
    [
        ("abcdef", [0, 1, 2, 3, 4, 5], ""),
        ("bcdefg", [0, 1, 2, 3, 4, 5], ""),  # numbered on, after a point was deleted
        ("fedcba", [5, 4, 3, 2, 1, 0], "paired by label"),
        ("xBdcef", [0, 1, 3, 2, 4, 5], "paired by label"),
        ("abdcef", [0, 1, 2, 3, 4, 5], "paired by row"),  # moved to their right rows in Slicer
    ],
)
def test_landmarks_are_paired_by_label_or_row_whichever_is_right(labels, rows, decision):
    points = np.random.default_rng(0).normal(size=(6, 3))
    reference = geojax.Landmarks(points, tuple("abcdef"))
    found, said = in_order_of(reference, geojax.Landmarks(2 * points[rows], tuple(labels)))
    assert found.points.tolist() == (2 * points).tolist() and said.partition(",")[0] == decision
