"""Every built-in transform and head works under jit, vmap and grad, and agrees with NumPy."""

import importlib
import pkgutil
import re
import subprocess
import sys

import flax.linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from geojax import learning, nn
from geojax.learning import blocks, layout, scaling, stacks
from geojax.learning.adversarial import AdversarialFeatures
from geojax.learning.chain import Chain
from geojax.learning.contract import arrays_in, map_arrays, take
from geojax.learning.graph_network import GraphNetwork
from geojax.learning.neighbour_whitening import NeighbourWhitening
from geojax.learning.ring import OrderedViews
from geojax.learning.svm import MultiViewSVM
from geojax.learning.views import WhitenedViews
from geojax.training import Run, Schedule

TARGETS = np.arange(24) % 3
NOISE = np.random.default_rng(0).normal(size=(24, 4, 16))
VIEWS = NOISE + np.eye(16)[TARGETS, None]
ROWS = np.exp(VIEWS[:, 0] / 4)
BLOCKS = {"a": ROWS, "b": VIEWS[:, 1]}
BRIEF, WHITENING = Schedule(steps=3, epochs=0), learning.Whitening(components=6)
STACK = stacks.Autoencoders((4,), 1e-4, BRIEF, "sparse", 0.1, 1.0)
JOINED = blocks.WeightedBlocks(dict.fromkeys("ab", learning.Standardise()), [{"a": 1.0, "b": 0.0}])

PARTS = [
    (learning.Apply(np.log), ROWS),
    (learning.Standardise(), ROWS),
    (learning.Normalise(), ROWS),
    (learning.PCA(3), ROWS),
    (WHITENING, ROWS ** np.arange(1, 17) * np.logspace(-30, 30, 16)),
    (scaling.UnitVariance(), ROWS),
    (scaling.UnitMedian(), ROWS),
    (scaling.NormaliseGroups(), VIEWS),
    (scaling.NormaliseViews(), VIEWS),
    (WhitenedViews(), VIEWS),
    (NeighbourWhitening(), ROWS),
    (OrderedViews(dimensions=5), VIEWS),
    (layout.Flatten(), BLOCKS),
    (layout.StandardiseRows(), ROWS),
    (Chain((WHITENING, learning.Normalise())), ROWS),
    (JOINED, BLOCKS),
    (blocks.SkipMissing(JOINED), BLOCKS),
    (learning.SVM(penalty_grid=10, gamma_grid=0.3), ROWS + 100),
    (MultiViewSVM(), VIEWS),
    (learning.KernelRidge(), ROWS),
    (STACK, ROWS),
    (stacks.DeepBeliefNet((4,), 1e-4, BRIEF, "bernoulli", 1), ROWS - 1),
    (stacks.FineTuned(STACK, BRIEF, BRIEF), ROWS),
    (AdversarialFeatures(WHITENING, (2,), 2, BRIEF), ROWS),
    (GraphNetwork(4, 1, WHITENING, "grid", 1, 3, (2,), 4, 0.0, True, 1e-4, BRIEF), ROWS),
    (
        learning.NetworkEncoder(nn.SparseAutoencoder(4), STACK.modules_and_loss()[1], None, BRIEF),
        ROWS,
    ),
    (learning.NetworkClassifier(flax.linen.Dense(4, precision="highest"), None, BRIEF), VIEWS),
]
# These take data whose size depends on the shape, which is the host's work. `Stack` is abstract.
ON_THE_HOST = {"Pad", "Vocabulary", "FisherVectors", "MeshNetwork", "Head", "Stack"}


def pattern(array):
    return np.random.default_rng(1).normal(size=array.shape)


@pytest.mark.parametrize(("part", "inputs"), PARTS, ids=[type(p).__name__ for p, _ in PARTS])
def test_the_contract(part, inputs):
    state, few = part.fit(inputs, TARGETS, Run()), take(inputs, slice(5))

    def outputs(state, inputs):
        heads = [part.probabilities(state, inputs)] if isinstance(part, learning.Head) else []
        return [part.transform(state, inputs), *heads]

    def total(outputs):
        return sum((o * pattern(o)).sum() for o in outputs)

    def everything(state, inputs):
        one_by_one = jax.vmap(lambda one: outputs(state, take(one, None)))(inputs)
        slopes = jax.grad(lambda x: total(outputs(state, x)))(inputs)
        return outputs(state, inputs), one_by_one, slopes

    expected, traced = outputs(state, few), jax.jit(everything).trace(state, few)
    together, one_by_one, slopes = traced.lower().compile()(state, few)
    for wanted, found, single in zip(expected, together, one_by_one, strict=True):
        assert type(wanted) is np.ndarray
        np.testing.assert_allclose(found, wanted, atol=2e-4)
        np.testing.assert_allclose(single[:, 0], wanted, atol=2e-4)

    # The difference is taken on NumPy's side, along a direction that scales with each entry.
    step = map_arrays(lambda x: 1e-3 * np.minimum(abs(x), x.std(0)) * pattern(x), few)
    above, below = (jax.tree.map(lambda x, d, s=s: x + s * d, few, step) for s in (1, -1))
    change = (total(outputs(state, above)) - total(outputs(state, below))) / 2
    slope = sum(np.sum(g * d) for g, d in zip(arrays_in(slopes), arrays_in(step), strict=True))
    assert slope == pytest.approx(change, rel=0.02, abs=2e-6)

    program = str(traced.jaxpr)
    products = len(re.findall(r"\b(dot_general|conv_general_dilated)\[", program))
    assert products == program.count("precision=(Precision.HIGHEST")


def test_the_contract_covers_every_part():
    def descendants(kind):
        return {own for child in kind.__subclasses__() for own in (child, *descendants(child))}

    for module in pkgutil.iter_modules(learning.__path__):
        importlib.import_module(f"geojax.learning.{module.name}")
    kinds = descendants(learning.Transform)
    names = {kind.__name__ for kind in kinds if kind.__module__.startswith("geojax.learning")}
    assert names - ON_THE_HOST == {type(part).__name__ for part, _ in PARTS}


def test_a_row_of_zeros_has_a_finite_gradient():
    slopes = jax.grad(lambda rows: learning.Normalise().transform(None, rows).sum())
    assert np.isfinite(slopes(jnp.zeros((2, 3)))).all()


def test_numpy_rows_stay_in_float64_and_do_not_import_jax():
    program = """
import sys, numpy as np
from geojax import learning, training
rows, run = np.random.default_rng(0).lognormal(size=(9, 4)), training.Run()
rows = learning.Whitening().fit_transform(rows, None, run)[1]
state = learning.KernelRidge().fit(rows, np.arange(9) % 2, run)
assert learning.KernelRidge().probabilities(state, rows).dtype == rows.dtype == np.float64
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
