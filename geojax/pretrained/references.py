"""Fixed SigLIP embeddings that serve as baselines when a view is scored against a text.

They are the embeddings of a background vocabulary of common objects, the direction in which a
view changes when its object is tipped over, and the mean view of meaningless shapes. Each is
computed once for each set of weights, and kept in the cache.
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from jaxtyping import Float32

from geojax._base.cache import Cache
from geojax._base.progress import progress
from geojax.descriptors.shaded import seen_from
from geojax.geometry.rendering.cameras import around
from geojax.pretrained.siglip import Siglip

# The subfolder of the cache that holds these embeddings.
REFERENCES = "references"
# The templates that turn a name into a text. The background vocabulary uses only the first.
PROMPTS = ("a 3d model of a {}", "a {}")

# Phrases for an object that is tipped over, and for one that stands as it should.
_TIPPED_PHRASES = ("upside down", "lying on its side", "seen from below")
_UPRIGHT_PHRASES = ("standing upright", "standing on the floor")
# The number of random shapes in the mean view. No tuning of it, or of the shapes, is on record.
_RANDOM_SHAPES = 16
# The azimuth from which each random shape is seen, in degrees.
_AZIMUTH = 30
# The elevation of that view, in degrees.
_ELEVATION = 22
# The number of names that are encoded between two steps of the progress bar.
_BATCH_SIZE = 4
# Raise this when a change here alters an embedding, so that cached ones are not reused.
_VERSION = 1

Rows = Float32[np.ndarray, "_rows _width"]
Row = Float32[np.ndarray, " _width"]


@cache
def background_names() -> tuple[str, ...]:
    """Return the background vocabulary: the names of some hundreds of common objects."""
    lines = files(__package__).joinpath("background_vocabulary.txt").read_text("utf-8").splitlines()
    return tuple(name.strip() for line in lines if line[0] != "#" for name in line.split(","))


def name_rows(encoder: Siglip, names: Sequence[str]) -> Rows:
    """Embed each of the `names` as the mean over its `PROMPTS`, scaled to unit length."""
    rows = encoder.words([prompt.format(name) for name in names for prompt in PROMPTS])
    sums = rows.reshape(len(names), len(PROMPTS), -1).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def background_embeddings(encoder: Siglip) -> Rows:
    """Return the text embedding of each name in the background vocabulary."""
    return _cached(_embed_vocabulary, encoder, encoder.version, " ".join(background_names()))


def tipping_direction(encoder: Siglip) -> Row:
    """Return the direction in embedding space from an upright object to a tipped one."""
    return _cached(_embed_tipping, encoder, encoder.version)


def generic_view_embedding(encoder: Siglip) -> Row:
    """Return the mean image embedding of random heaps of boxes and cylinders.

    Some names, such as `toy`, fit any grey model a little. A name's similarity to this embedding
    measures that bias.
    """
    return _cached(_embed_random_shapes, encoder, encoder.version)


@cache
def _cached(compute: Callable[[Siglip], np.ndarray], encoder: Siglip, *key: str) -> np.ndarray:
    """Return `compute(encoder)`, from memory or from the disk cache if it is there under `key`."""
    embeddings = Cache(REFERENCES, {"version": _VERSION, "function": compute.__name__})
    return embeddings.get_or_compute(" ".join(key), lambda: compute(encoder))


def _embed_vocabulary(encoder: Siglip) -> Rows:
    """Encode each name of the background vocabulary with the first prompt, showing progress."""
    texts, batches = [PROMPTS[0].format(name) for name in background_names()], []
    with progress("Preparing words", len(texts)) as advance:
        for start in range(0, len(texts), _BATCH_SIZE):
            batches.append(encoder.words(texts[start : start + _BATCH_SIZE]))
            advance(len(batches[-1]))
    return np.concatenate(batches)


def _embed_tipping(encoder: Siglip) -> Row:
    """Return the mean embedding of the tipped phrases less that of the upright phrases."""
    tipped = encoder.words([f"a 3d model {phrase}" for phrase in _TIPPED_PHRASES])
    upright = encoder.words([f"a 3d model {phrase}" for phrase in _UPRIGHT_PHRASES])
    return tipped.mean(axis=0) - upright.mean(axis=0)


def _embed_random_shapes(encoder: Siglip) -> Row:
    """Render random heaps of one to six boxes and cylinders, and return their mean embedding."""
    from trimesh import creation, util

    rng, cameras, images = np.random.default_rng(0), around([_AZIMUTH], _ELEVATION), []
    for number in range(_RANDOM_SHAPES):
        solids = [
            creation.box(rng.lognormal(0, 0.9, 3))
            if rng.random() < 0.6
            else creation.cylinder(*rng.lognormal([-1, 0.5], 0.5))
            for _ in range(1 + number % 6)
        ]
        heap: Any = util.concatenate([s.apply_translation(rng.normal(0, 0.6, 3)) for s in solids])
        vertices, faces = np.array(heap.vertices), np.array(heap.faces)
        images += list(seen_from(vertices, faces, cameras, encoder.size))
    batches = np.split(np.array(images), _RANDOM_SHAPES // 2)
    return np.concatenate([encoder(batch) for batch in batches]).mean(axis=0)
