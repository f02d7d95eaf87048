import jax
import numpy as np
import pytest
from scipy.signal import correlate

from geojax.nn.graph_cnn import GraphConvolution
from geojax.nn.graphs import correlation_graph, grid_graph, walk_neighbours

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(("steps", "width"), [(1, 3), (2, 5), (3, 5)])
def test_on_a_grid_it_is_an_ordinary_convolution_away_from_the_border(steps, width):
    side, reach = 13, width // 2
    table = walk_neighbours(grid_graph(side), steps, width**2)
    layer = GraphConvolution(table, filters=1)
    image = jax.random.normal(jax.random.key(1), (side, side, 2))
    params = layer.init(jax.random.key(0), image.reshape(-1, 2))
    window = np.zeros((width, width, 2))
    rows, columns = np.array(np.divmod(table[6 * side + 6], side)) - 6 + reach
    window[rows, columns] = params["params"]["kernel"][..., 0]
    found = layer.apply(params, image.reshape(-1, 2)).reshape(side, side)
    expected = np.pad(correlate(np.array(image), window, "valid")[..., 0], reach)
    inner = np.s_[steps:-steps, steps:-steps]
    np.testing.assert_allclose(found[inner], expected[inner], atol=1e-5)


def test_neighbours_are_ordered_by_expected_visits():
    similarities = RNG.random((9, 9))
    transitions = similarities / similarities.sum(axis=1, keepdims=True)
    visits = sum(np.linalg.matrix_power(transitions, power) for power in range(4))
    np.testing.assert_array_equal(walk_neighbours(similarities, 3, 5), np.argsort(-visits)[:, :5])


def test_rounding_cannot_change_the_order_of_ties():
    grid = grid_graph(9)
    shaken = grid * (1 + 1e-13 * RNG.normal(size=grid.shape))
    np.testing.assert_array_equal(walk_neighbours(grid, 3, 25), walk_neighbours(shaken, 3, 25))


def test_a_constant_entry_is_correlated_with_nothing():
    examples = RNG.normal(size=(50, 4))
    graph = correlation_graph(np.column_stack([examples, np.full(50, 0.5)]))
    np.testing.assert_allclose(graph[:4, :4], np.abs(np.corrcoef(examples.T)))
    assert graph[4].tolist() == [0, 0, 0, 0, 1]


def test_pooling_takes_the_greatest_of_each_square():
    layer = GraphConvolution(tuple((node,) for node in range(25)), 1, pooling=True)
    identity = {"params": {"kernel": np.ones((1, 1, 1), "f4"), "bias": np.zeros(1, "f4")}}
    inputs = np.random.default_rng(0).normal(size=(1, 25, 1)).astype("f4")

    def plain(values):
        return values.reshape(5, 5)[:4, :4].reshape(2, 2, 2, 2).max(axis=(1, 3)).reshape(1, 4, 1)

    np.testing.assert_array_equal(layer.apply(identity, inputs), plain(inputs))
    for jacobian in jax.jacfwd, jax.jacrev:
        found = jacobian(lambda values: layer.apply(identity, values))(inputs)
        np.testing.assert_array_equal(found, jacobian(plain)(inputs))


def test_a_batch_has_the_values_and_gradients_of_the_formula():
    table = walk_neighbours(grid_graph(5), 1, 9)
    layer, inputs = GraphConvolution(table, 3, pooling=True), RNG.normal(size=(2, 3, 25, 2))
    params, weights = layer.init(jax.random.key(0), inputs), RNG.normal(size=(2, 3, 4, 3))

    def formula(params, inputs):
        kernel, bias = (params["params"][name] for name in ("kernel", "bias"))
        grid = (inputs[:, :, np.array(table)][..., None] * kernel).sum(axis=(3, 4)) + bias
        cells = grid.reshape(2, 3, 5, 5, 3)[:, :, :4, :4].reshape(2, 3, 2, 2, 2, 2, 3)
        return cells.max(axis=(3, 5)).reshape(2, 3, 4, 3)

    def value_and_gradients(function):
        value, pull_back = jax.vjp(jax.jit(function), params, inputs.astype("f4"))
        return jax.tree.leaves([value, pull_back(weights.astype("f4"))])

    for found, expected in zip(*map(value_and_gradients, (layer.apply, formula)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
