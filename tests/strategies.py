"""Hypothesis strategies and settings that the property tests share."""

from dataclasses import dataclass

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from shapes import blob


def quick(examples=25):
    """Return a decorator for a property test: few examples, the same in every run, no deadline."""
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


def seeds():
    """Return a strategy for NumPy seeds. A failing test prints its seed, but not a generator."""
    return st.integers(0, 2**32 - 1)


@st.composite
def surfaces(draw, subdivisions=(1, 2)):
    """Draw a closed generic mesh as `(vertices, faces)`, about 3 across and around the origin.

    Subdividing once gives 42 vertices, and twice 162. Noise removes every symmetry and tie.
    """
    seed = draw(seeds())
    vertices, faces = blob(draw(st.sampled_from(subdivisions)), seed)
    return vertices + np.random.default_rng(seed).uniform(-0.01, 0.01, vertices.shape), faces


@dataclass(frozen=True)
class Similarity:
    """A map of vertices: mirror, rotate, shift by `shift`, then multiply by `scale`."""

    rotation_vector: tuple[float, ...]
    mirrored: bool
    scale: float
    shift: tuple[float, ...]

    def __call__(self, vertices):
        mirrored = np.asarray(vertices) * [-1 if self.mirrored else 1, 1, 1]
        rotated = Rotation.from_rotvec(self.rotation_vector).apply(mirrored)
        return self.scale * (rotated + self.shift)


@st.composite
def similarities(draw, mirror=True, decades=3):
    """Draw a similarity transform, a callable on vertices, that scales by up to 10 ** ±`decades`.

    The shift is scaled with the shape, so that it costs the coordinates few digits.
    """
    rng = np.random.default_rng(draw(seeds()))
    return Similarity(
        tuple(Rotation.random(rng=rng).as_rotvec().tolist()),
        mirror and draw(st.booleans()),
        10 ** draw(st.floats(-decades, decades)),
        tuple(rng.uniform(-10, 10, 3).tolist()),
    )
