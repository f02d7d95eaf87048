"""The keywords that say how a collection is read."""

import pytest

import geojax

# For each function, the shared keywords that it does not take.
REFUSED = {
    "open_collection": [],
    "evaluate": [],
    "compare": [],
    "train": [],
    "duplicates": ["subject"],
    "cluster": ["subject"],
    "analyse": ["label_column"],
    "label": ["subject", "exclude"],
    "score": ["subject", "exclude"],
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_keyword_that_would_have_no_effect_is_refused(name):
    for keyword in ["name_colum", *REFUSED[name]]:
        with pytest.raises(TypeError, match=f"{name}.. got an unexpected keyword .* '{keyword}'"):
            getattr(geojax, name)("absent", **{keyword: "x"})


def test_every_keyword_reaches_the_collection(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.off").touch()
    (tmp_path / "table.csv").write_text("file,scan,label,kind,who\nb,a,1,x,p\nc,b,2,y,q\na,c,3,z,r")
    options = {"name_column": "scan", "label_column": "kind", "subject": "who", "exclude": "c.off"}
    members = geojax.open_collection(tmp_path, tmp_path / "table.csv", **options).members
    assert [(m.shape.stem, m.label, m.group) for m in members] == [("a", "x", "p"), ("b", "y", "q")]
