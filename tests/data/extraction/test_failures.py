"""Which failures fall back, which are remembered, and which are tried again."""

import errno
from unittest.mock import patch

import numpy as np
import pytest
from shapes import QUICK, blob, write, write_off

import geojax
from geojax._base.errors import ShapeError

SPECTRUM = "geojax.descriptors.spectral_summary.laplace_spectrum"


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch, empty_cache):
    def one_by_one(function, tasks, *_):
        return ((key, function(task)) for key, task in tasks)

    monkeypatch.setattr("geojax.data.extraction.extract.map_in_workers", one_by_one)


def describe():
    return geojax.describe(blob(1), "fused", settings=QUICK["fused"])


def test_a_shape_without_a_spectrum_is_counted_and_tried_again():
    with patch(SPECTRUM, side_effect=ShapeError("is too thin")):
        lacking = [describe(), describe()]
    assert all("1 shapes have no spectrum" in " ".join(found.notes) for found in lacking)
    whole = describe()
    assert "spectrum" not in " ".join(whole.notes)
    assert not lacking[0].descriptors[0, :100].any() and whole.descriptors[0, :100].all()


def test_a_fault_of_the_program_is_a_failure_and_leaves_nothing_in_the_cache():
    with patch(SPECTRUM, side_effect=TypeError("oops")):
        (failure,) = describe().failures
    assert "TypeError: oops" in failure.cause
    assert describe().descriptors[0, :100].all()


def test_a_singular_matrix_is_the_shapes_own_failure():
    singular = RuntimeError("Factor is exactly singular")
    with (
        patch("geojax.geometry.spectral.cholesky.splu", side_effect=singular),
        pytest.raises(ShapeError, match="too degenerate"),
    ):
        geojax.laplace_spectrum(geojax.load(blob(1)), 5)


@pytest.mark.parametrize("is_update", [False, True])
@pytest.mark.parametrize("mishap", ["away", "empty", "half", "stale", "memory", "fault"])
def test_a_file_that_fails_for_a_moment_is_in_the_next_update(tmp_path, mishap, is_update):
    library, options = tmp_path / "library", {"method": "shapedna", "out": tmp_path / "index"}
    for seed in range(4):
        write_off(library / f"{seed}.off", blob(1, seed))
    if is_update:
        geojax.index(library, **options)
    late = write_off(library / "late.off", blob(1, 9))
    whole, run_task = late.read_bytes(), geojax.data.extraction.extract.run_task
    errors = {
        "stale": OSError(errno.ESTALE, "Stale"),
        "memory": MemoryError(),
        "fault": TypeError(),
    }

    def troubled(task):
        if task.source != late and getattr(task.source, "content", None) != whole:
            return run_task(task)
        task = task._replace(source=late)
        if mishap in errors:
            with patch("geojax.mesh.loading.repairer", side_effect=errors[mishap]):
                return run_task(task)
        late.unlink() if mishap == "away" else write(late, whole[: 200 * (mishap == "half")])
        result = run_task(task)
        write(late, whole)
        return result

    with patch("geojax.data.extraction.extract.run_task", troubled):
        assert len(geojax.index(library, **options).failures) == 1
    assert len(geojax.index(library, **options)) == 5


def test_an_index_remembers_why_a_file_failed_whatever_the_message_says(tmp_path):
    for seed in range(3):
        write_off(tmp_path / "library" / f"{seed}.off", blob(1, seed))
    write(tmp_path / "library" / "bad.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 OSError: \n3 0 1 2\n")
    first = geojax.index(tmp_path / "library", "shapedna", out=tmp_path / "index")
    again = geojax.index(tmp_path / "library", out=tmp_path / "index")
    assert len(first.failures) == 1 and not again.failures and again.skipped == first.failures
    assert np.array_equal(first.gallery.radii, again.gallery.radii)
