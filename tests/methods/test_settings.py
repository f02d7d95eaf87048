"""Each variant that a setting selects still does the method's job."""

import pytest
from shapes import QUICK

import geojax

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
def test_a_variant_is_far_above_chance(creatures, method, changes):
    settings = QUICK[method] | changes
    assert geojax.evaluate(creatures, method, settings=settings).accuracy > 0.6
    assert geojax.evaluate(creatures, method, settings=settings, task="retrieve").micro.nn > 0.6
