"""Each setting does its job, or says that it does not."""

import pytest
from shapes import QUICK

import geojax
from geojax._base.settings import unused_notes
from geojax.cli.options import parse_settings
from geojax.methods.building import make_method

VARIANTS = [
    ("deepgm", {"autoencoder": "variational"}),
    ("deepgm", {"distance": "biharmonic"}),
    ("dbn", {"visible": "bernoulli", "gibbs_steps": 3, "pretraining.learning_rate": 0.02}),
    ("fisher", {"pooled": True}),
    ("fisher", {"cameras": "ring", "up": "y"}),
    ("snf", {"nodes": "orders"}),
    ("deepsnf", {"graph": "correlation", "walk": 2, "balance": True}),
    ("deepsnf", {"profiles": False, "filters": (4, 4), "walk": 3, "field": 25, "moments": 12}),
]


@pytest.mark.parametrize(("method", "changes"), VARIANTS, ids=str)
@pytest.mark.slow
def test_a_variant_is_far_above_chance(creatures, method, changes):
    settings = QUICK[method] | changes
    assert geojax.evaluate(creatures, method, settings=settings).accuracy > 0.6
    assert geojax.evaluate(creatures, method, settings=settings, task="retrieve").micro.nn > 0.6


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (geojax.GeodesicMoments, {"distance": "geodesic"}),
        (geojax.GeodesicMoments, {"moments": 1}),
        (geojax.GeodesicMoments, {"sources": "some"}),
        (geojax.DepthViews, {"cameras": "sphere"}),
        (geojax.ShadedViews, {"size": 100}),
        (geojax.ShadedViews, {"up": "Z"}),
    ],
)
def test_settings_check_their_values_when_they_are_built(kind, values):
    with pytest.raises(geojax.GeojaxError, match=f"setting {next(iter(values))}=.* must be"):
        kind(**values)


@pytest.mark.parametrize(
    ("method", "changes", "use", "unused"),
    [
        ("deepgm", {"layers": (9,)}, "without labels", ["layers"]),
        ("deepgm", {"layers": (9,)}, "with labels", []),
        ("deepgm", {"softmax.steps": 300}, "without labels", ["softmax.steps"]),
        ("gm", {"floor": 0.1, "moments": 9}, "without a model", ["whitening.floor"]),
        ("gm", {"distance": "biharmonic", "sources": 9}, "with labels", ["descriptor.sources"]),
        ("bovf", {"up": "y"}, "with labels", ["descriptor.up"]),
        ("fused", {"neighbours": 3}, "with labels", ["neighbours"]),
    ],
)
def test_a_setting_without_effect_is_named(method, changes, use, unused):
    notes = unused_notes(make_method(method, changes), changes, use)
    assert [note.split()[2] for note in notes] == unused


@pytest.mark.parametrize(
    "command",
    [
        "evaluate --task retrieve",
        "train --task retrieve --out m",
        "index --out i",
        "cluster",
        "describe --out a.npz",
    ],
)
def test_every_command_tells_of_a_setting_without_effect(run, creatures, command):
    printed = run(*command.split(), creatures, "--method", "gm", "--set", "floor=0.1")
    assert "note: the setting whitening.floor has no effect" in printed.err


@pytest.mark.parametrize(
    "command",
    [
        "evaluate . --method gm --method wks",
        "evaluate . --method gm --set moments=9 --set moments=8",
        "evaluate . --method gm --set moments=9 --set descriptor.moments=8",
        "cluster . --units cm --set units=in",
        "cluster . -k 2 --clusters=3",
        "duplicates . --mirrored --no-mirrored",
    ],
)
def test_an_option_that_is_given_twice_is_refused(run, command):
    assert " is given " in run(*command.split(), status=2).err


def test_the_short_name_of_a_users_setting_is_not_made_ambiguous_by_a_head():
    def descriptor(mesh, gamma=1, c=1, penalty=1, folds=1, damping=1, tolerance=1):
        return mesh.area

    changes = dict.fromkeys(["gamma", "c", "penalty", "folds", "damping", "tolerance"], 2)
    for head in (geojax.learning.SVM(), geojax.learning.KernelRidge()):
        method = make_method(geojax.compose(descriptor, head=head), changes | {"neighbours": 3})
        assert (method.descriptor.arguments, method.neighbours) == (changes, 3)


def test_the_numbers_of_the_default_head_and_of_reranking_are_settings():
    method = make_method("fused", {"kernel_gamma": 2, "walk_damping": 0.5})
    supervised = method.pipeline(supervised=True)
    assert supervised.head.kernel_gamma == supervised.transforms[0].ridge.kernel_gamma == 2
    for ranked in (method, geojax.compose(method)):
        assert ranked.pipeline(supervised=False).ranking.walk_damping == 0.5


def test_a_layer_size_is_not_taken_for_the_unit_of_the_files():
    assert make_method("deepsnf", parse_settings(["units=50"], "in")).units == 50
