"""The SIFT features of many shapes, which are read from disk one shape at a time."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol, Self

import numpy as np
from jaxtyping import Float32, UInt8

from geojax._base.errors import DataError

Features = Float32[np.ndarray, "_features 128"]


class LocalFeatures(Protocol):
    """A sequence of shapes' SIFT features.

    Each item has `features`, with a row for each key point, and `counts`, their number in each
    view.
    """

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Mapping[str, np.ndarray]]: ...

    def __getitem__(self, indices: Iterable[int]) -> Self: ...


def sample_features(shapes: LocalFeatures, count: int, rng: np.random.Generator) -> Features:
    """Draw about `count` distinct RootSIFT features at most, with an equal quota for each shape."""
    quota = -(-count // len(shapes))
    everything = (arrays["features"] for arrays in shapes)
    drawn = np.concatenate([own[rng.permutation(len(own))[:quota]] for own in everything])
    if not len(drawn):
        raise DataError(
            "SIFT finds no key point in any view of the shapes to be fitted on: "
            "use a method on moments or spectra"
        )
    distinct = np.unique(drawn.view(f"V{drawn.shape[1]}"))
    return root_sift(distinct[:, None].view(np.uint8))


def root_sift(features: UInt8[np.ndarray, "features 128"]) -> Features:
    """Convert SIFT `features` to RootSIFT (Arandjelović and Zisserman 2012).

    The Euclidean distance between those is the Hellinger distance between the originals.
    """
    return np.sqrt(features / features.sum(axis=1, keepdims=True, dtype=np.float32).clip(min=1))
