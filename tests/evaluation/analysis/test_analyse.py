import csv
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from shapes import blob, write_off

import geojax
from geojax._base.errors import DataError, UsageError

QUICK = ["--method", "shd", "--set", "spheres=6", "--set", "degrees=4", "--permutations", "99"]


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for number in range(16):
        vertices, faces = blob(1, number)
        write_off(folder / f"s{number:02}.off", (vertices * [1 + number % 2, 1, 1], faces))
    return folder


def table(path, header, row, separator=","):
    lines = [header, *(row(n) for n in range(16))]
    path.write_text("\n".join(separator.join(map(str, line)) for line in lines))
    return path


def test_planted_effects_and_outliers_are_found(real_network, run):
    folder = geojax.write_specimens("scans")
    labels = ["--labels", folder / "measurements.csv"]
    found = json.loads(run("analyse", folder, *labels, "--json").out)
    species, age, site, _ = found["tests"]
    assert max(species["p"], age["p"], *(pair["p"] for pair in species["pairs"])) <= 0.02
    assert site["p"] > 0.05
    planted = set(found["paths"][-3:])
    assert {outlier["path"] for outlier in found["outliers"][:3]} == planted
    assert not planted & {path for outlier in found["outliers"] for path in outlier["nearest"]}
    scored = run(
        "evaluate", folder, *labels, "--label-column", "age", "--task", "regress", "--json"
    )
    assert json.loads(scored.out)["r2"] >= 0.8


def test_the_standardised_morphospace_is_the_pca_of_the_scored_rows(scans):
    from sklearn.decomposition import PCA

    result, pca = geojax.analyse(scans, "wks", standardise=True), PCA(10)
    expected = pca.fit_transform(geojax.describe(scans, "wks", scored=True).descriptors)
    np.testing.assert_allclose(result.variances, pca.explained_variance_ratio_, atol=1e-6)
    np.testing.assert_allclose(abs(result.coordinates), abs(expected), atol=1e-5)
    assert result.ends(1)[1][-1] == result.paths[result.coordinates[:, 1].argmax()]
    assert geojax.plot_morphospace(result).axes[0].get_xlabel().startswith("PC1")


def test_tables_as_people_save_them_give_the_same_tests(run, scans, tmp_path):
    def tests(path):
        return json.loads(run("analyse", scans, "--labels", path, *QUICK, "--json").out)["tests"]

    def row(n):
        return f"s{n:02}.off", "ab"[n % 2], "" if n == 3 else n + 0.5

    clean = tests(table(tmp_path / "a.csv", ("file", "kind", "mass"), row))
    assert [(test["column"], test["shapes"]) for test in clean[:2]] == [("kind", 16), ("mass", 15)]

    def german(n):
        return n + 1, f"s{n:02}", "ab"[n % 2], "n/a" if n == 3 else f"{n},5 kg", f"note {n}"

    assert (
        tests(table(tmp_path / "b.csv", ("", "Probe", "kind", "mass", "x"), german, ";")) == clean
    )
    pd.read_csv(tmp_path / "a.csv")[::-1].to_excel(tmp_path / "c.xlsx", startrow=2)
    assert tests(tmp_path / "c.xlsx") == clean
    frame = pd.read_csv(tmp_path / "a.csv")
    settings = {"spheres": 6, "degrees": 4}
    paths = sorted(scans.iterdir())
    result = geojax.analyse(paths, "shd", labels=frame, settings=settings, permutations=99)
    assert json.loads(json.dumps(result.as_json()["tests"])) == clean


def test_subjects_are_found_and_a_group_is_a_treatment(run, scans, tmp_path):
    def row(n):
        return f"s{n:02}", n % 12, "ab"[n % 2], n

    path = table(tmp_path / "a.csv", ("file", "Patient", "Group", "visit"), row)
    found = json.loads(run("analyse", scans, "--labels", path, *QUICK, "--json").out)
    assert found["subjects"] == 12
    group = found["tests"][0]
    assert (group["column"], group["level"]) == ("Group", "between subjects")
    assert group["alone"]["residual_df"] == 10


def test_copies_count_once(scans, tmp_path):
    shutil.copytree(scans, tmp_path / "a")
    shutil.copytree(scans, tmp_path / "b")
    assert geojax.analyse(tmp_path, "wks", permutations=9).subjects == 16


def test_the_tables_keep_text_as_text(run, scans, tmp_path):
    path = table(tmp_path / "a.csv", ("file", "=kind"), lambda n: (f"s{n:02}", f"={n % 3}+1"))
    run("analyse", scans, "--labels", path, *QUICK, "--out", "s.csv", "--tests", "t.csv")
    shapes, tests = (
        list(csv.DictReader((tmp_path / n).read_text().splitlines())) for n in ("s.csv", "t.csv")
    )
    assert shapes[1]["'=kind"] == "'=1+1" and float(shapes[1]["outlier score"]) > 0
    assert next(row["pair"] for row in tests if row["pair"]) == "'=0+1 against =1+1"
    run("analyse", scans, "--labels", path, "--out", path, "--overwrite", status=2)


def test_what_cannot_be_analysed_is_named(scans, tmp_path):
    with pytest.raises(DataError, match="needs 10 to 20,000 shapes, and there are 9"):
        geojax.analyse(sorted(scans.iterdir())[:9])
    path = table(tmp_path / "a.csv", ("file", "age"), lambda n: (f"s{n:02}", n or "ca. 3"))
    with pytest.raises(DataError, match=r"'age' cannot be tested: 'ca\. 3' is not a number"):
        geojax.analyse(scans, labels=path, columns=["Age"])
    with pytest.raises(UsageError, match="no column 'sex': the columns are age"):
        geojax.analyse(scans, labels=path, subject="sex")
    assert any("ca. 3" in note for note in geojax.analyse(scans, "wks", labels=path).notes)


@pytest.mark.parametrize("heading", ["id", "Specimen", "subject", "Mouse"])
def test_splits_and_tests_agree_on_who_is_a_subject(scans, tmp_path, heading):
    def row(n):
        return f"s{n:02}", n + 0.5, "NA" if n > 11 else n % 9

    path = table(tmp_path / "a.csv", ("Study:", "Bones"), row)
    path.write_text(path.read_text().replace("\n", f"\nfile,age,{heading}\n", 1))
    chosen = {"subject": "mouse"} if heading == "Mouse" else {}
    members = geojax.open_collection(scans, path, label_column="age", **chosen).members
    assert [m.group for m in members] == [None if n > 11 else str(n % 9) for n in range(16)]
    assert geojax.analyse(scans, "wks", labels=path, permutations=9, **chosen).subjects == 13


def test_groups_that_share_a_subject_are_not_divided(scans, tmp_path):
    header = "file", "label", "group", "subject"
    path = table(tmp_path / "a.csv", header, lambda n: (f"s{n:02}", n % 2, n // 2, n // 4))
    assert [m.group for m in geojax.open_collection(scans, path).members] == [*"0000222244446666"]
