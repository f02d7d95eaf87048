"""What a view or a text is judged against: the names of many things, and views of no thing.

Both are encoded once for each set of weights, and kept in the cache.
"""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from jaxtyping import Float32

from geojax._base.files import cache_folder, replacing
from geojax._base.progress import progress
from geojax.descriptors.shaded import seen_from
from geojax.geometry.rendering.cameras import around
from geojax.pretrained.siglip import Siglip

REFERENCES = "references"  # their folder in the cache
PROMPTS = ("a 3d model of a {}", "a {}")

_ASKEW = ("upside down", "lying on its side", "seen from below")
_UPRIGHT = ("standing upright", "standing on the floor")
_HEAPS, _BATCH = 16, 4
_VERSION = 1

Rows = Float32[np.ndarray, "_rows _width"]
Row = Float32[np.ndarray, " _width"]


@cache
def thing_names() -> tuple[str, ...]:
    """Some hundreds of kinds of things."""
    lines = files(__package__).joinpath("things.txt").read_text("utf-8").splitlines()
    return tuple(name.strip() for line in lines if line[0] != "#" for name in line.split(","))


def name_rows(encoder: Siglip, names: Sequence[str]) -> Rows:
    """A row of length 1 for each of the `names`: the mean of its prompts under the `encoder`."""
    rows = encoder.words([prompt.format(name) for name in names for prompt in PROMPTS])
    sums = rows.reshape(len(names), len(PROMPTS), -1).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def things(encoder: Siglip) -> Rows:
    """A row under the `encoder` for each of the `thing_names`."""
    return _kept(encoder.version, _things, " ".join(thing_names()), encoder)


def askew(encoder: Siglip) -> Row:
    """The direction, under the `encoder`, from a view that is upright to one that is not."""
    return _kept(encoder.version, _askew, "", encoder)


def plain_view(encoder: Siglip) -> Row:
    """The mean view of heaps of blocks and rods, under the `encoder`.

    Some names, such as `toy`, fit any grey model a little. Their fit with this says how much.
    """
    return _kept(encoder.version, _plain_view, "", encoder)


@cache
def _kept(
    version: str, compute: Callable[[Siglip], np.ndarray], key: str, encoder: Siglip
) -> np.ndarray:
    name = hashlib.sha256(f"{_VERSION} {version} {compute.__name__} {key}".encode()).hexdigest()
    path = cache_folder() / REFERENCES / f"{name}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    rows = compute(encoder)
    with suppress(OSError), replacing(path) as scratch:
        np.save(scratch, rows)
    return rows


def _things(encoder: Siglip) -> Rows:
    names, rows = thing_names(), []
    with progress("Preparing words", len(names)) as advance:
        for start in range(0, len(names), _BATCH):
            rows.append(
                encoder.words([PROMPTS[0].format(n) for n in names[start : start + _BATCH]])
            )
            advance(len(rows[-1]))
    return np.concatenate(rows)


def _askew(encoder: Siglip) -> Row:
    wrong, right = (
        encoder.words([f"a 3d model {how}" for how in poses]) for poses in (_ASKEW, _UPRIGHT)
    )
    return wrong.mean(axis=0) - right.mean(axis=0)


def _plain_view(encoder: Siglip) -> Row:
    from trimesh import creation, util

    rng, images = np.random.default_rng(0), []
    for number in range(_HEAPS):
        solids = [
            creation.box(rng.lognormal(0, 0.9, 3))
            if rng.random() < 0.6
            else creation.cylinder(*rng.lognormal([-1, 0.5], 0.5))
            for _ in range(1 + number % 6)
        ]
        heap: Any = util.concatenate(
            [solid.apply_translation(rng.normal(0, 0.6, 3)) for solid in solids]
        )
        images += list(
            seen_from(np.array(heap.vertices), np.array(heap.faces), around([30], 22), encoder.size)
        )
    return np.concatenate(
        [encoder(batch) for batch in np.split(np.array(images), _HEAPS // 2)]
    ).mean(axis=0)
