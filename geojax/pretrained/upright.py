"""SigLIP embeddings of a shape's views, for which the network first finds the shape's up axis.

An object is recognised best when it stands as it usually does. So six up axes are tried. The winner
is the one whose views match a single name of the background vocabulary most clearly.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from jaxtyping import Float

from geojax._base.arrays import map_in_batches
from geojax.descriptors.contract import Arrays
from geojax.descriptors.shaded import seen_from
from geojax.geometry.frames import natural_frame, upright_frames
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import Axis, around
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions
from geojax.pretrained.references import background_embeddings, tipping_direction
from geojax.pretrained.siglip import Siglip

# The number of a shape's views that show it upright. They come first.
UPRIGHT_VIEWS = 4
# Those views, in their order around the up axis.
RING_ORDER = [0, 2, 1, 3]

# Raise this when a change to this module alters the features.
_VERSION = 1
# The number of images that are encoded at once on a CPU, and at least on an accelerator.
_BATCH_SIZE = 2

# The numbers below were chosen on every other shape of the everyday objects, and on some of
# ModelNet10's training shapes.

# The azimuths of the upright views in degrees: from the front, from behind, and from both sides.
_AZIMUTHS = (30, 210, 120, 300)
# The elevation of every view, in degrees.
_ELEVATION = 22
# The number of the six candidate up axes that are also seen from behind.
_SHORTLIST = 4
# The weight of a view's mean similarity to the vocabulary, which is subtracted from its best.
_MEAN_WEIGHT = 1.15
# The weight of a view's similarity to phrases such as "upside down", which is subtracted too.
_TIPPED_WEIGHT = 0.7
# What is added to the score of the file's own y and z, one of which is up in most files.
_FILE_AXIS_BONUS = 0.01


@dataclass(frozen=True)
class UprightViews:
    """The SigLIP embeddings of 12 views of a shape, of which the first four show it upright.

    The other eight are the views that were tried for the losing up axes. They are kept because they
    still show the object, for example from below. Called on a mesh, this returns the `features`,
    the chosen up axis as `top`, and the mesh's `area`.

    Attributes:
        encoder: The network.
        up: The up axis, if it is known. All the views then go around it.
        rings: With `up`, the number of times that four views are taken, each time 30° further on.
    """

    name: ClassVar[str] = "upright-views"
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING
    runs_on_cluster: ClassVar[bool] = True

    encoder: Siglip
    up: Axis | None = None
    rings: int = 3

    @property
    def version(self) -> str:
        """The version of the views and of the weights, so that networks never share features."""
        return f"{_VERSION}, with {self.encoder.version}"

    @property
    def first_stage(self) -> Callable[[Mesh], Arrays]:
        """The function that draws every view of a mesh that may be needed."""
        return partial(_draw_candidates, self.up, self.rings, self.encoder.size)

    def batch_size(self) -> int:
        """Return the number of shapes whose views are encoded together."""
        return self.encoder.batch_factor

    def finish(self, shapes: Sequence[Arrays]) -> list[Arrays]:
        """Return the descriptors of some `shapes`, from the arrays of their first stage."""
        images, bonuses = (np.stack([a[name] for a in shapes]) for name in ("images", "bonuses"))
        if self.up:
            best, features = np.zeros(len(shapes), int), self._encode(images[:, 0])
        else:
            best, features = self._search(images, bonuses)
        return [
            {"features": rows.astype(np.float16), "top": own["up_axes"][axis], "area": own["area"]}
            for own, axis, rows in zip(shapes, best, features, strict=True)
        ]

    def __call__(self, mesh: Mesh) -> Arrays:
        return self.finish([self.first_stage(mesh)])[0]

    def _search(self, images: np.ndarray, bonuses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Choose each shape's up axis, and return its index and the embeddings of the views seen.

        The `images` hold, for each shape, four views for each candidate axis. All candidates are
        scored on their first view, and the best few on their second too. The winner's four views
        are listed first.
        """
        shapes, fronts = np.arange(len(images)), self._encode(images[:, :, 0])
        scores = np.array(list(map(self._uprightness, fronts))) + bonuses
        shortlist = shapes[:, None], np.argsort(-scores, axis=1, kind="stable")[:, :_SHORTLIST]
        backs = self._encode(images[*shortlist, 1])
        totals = scores[shortlist] + list(map(self._uprightness, backs)) + bonuses[shortlist]
        ranks = totals.argmax(axis=1)
        best = shortlist[1][shapes, ranks]
        sides = self._encode(images[shapes, best, 2:])
        features = [
            np.vstack([front[b], back[r], side, np.delete(front, b, 0), np.delete(back, r, 0)])
            for front, back, side, b, r in zip(fronts, backs, sides, best, ranks, strict=True)
        ]
        return best, np.array(features)

    def _encode(self, images: np.ndarray) -> np.ndarray:
        """Embed `images` that are arranged by shape and view, in batches of a few sizes."""
        flat = images.reshape(-1, *images.shape[2:])
        embeddings = map_in_batches(self.encoder, flat, _BATCH_SIZE, self.encoder.batch_factor)
        return embeddings.reshape(*images.shape[:2], -1)

    def _uprightness(self, views: Float[np.ndarray, "views width"]) -> Float[np.ndarray, " views"]:
        """Score how upright each view looks: it matches one name clearly, and not tipped poses."""
        cosines = views @ background_embeddings(self.encoder).T
        clarity = cosines.max(axis=1) - _MEAN_WEIGHT * cosines.mean(axis=1)
        return clarity - _TIPPED_WEIGHT * views @ tipping_direction(self.encoder)


def _draw_candidates(up: Axis | None, rings: int, size: int, mesh: Mesh) -> Arrays:
    """Draw four views of `size` pixels around each of six candidate up axes.

    With `up`, that is the only candidate, and it gets four views for each of the `rings`.

    Returns:
        The `images` by candidate and view, the candidates as `up_axes`, the `bonuses` for their
        scores, and the mesh's `area`.
    """
    vertices = in_unit_ball(mesh, align=False)
    frame = np.eye(3) if up else natural_frame(vertices, mesh.faces)
    frames, azimuths = upright_frames(frame), np.array(_AZIMUTHS)
    if up:
        frames = frames[[2 * "xyz".index(up)]]
        azimuths = np.add.outer(30 * np.arange(rings), azimuths).ravel()
    cameras = around(azimuths.tolist(), _ELEVATION)
    images = np.array([seen_from(vertices, mesh.faces, cameras @ axes, size) for axes in frames])
    up_axes = frames[:, 2]
    bonuses = _FILE_AXIS_BONUS * (up_axes[:, 1:] == 1).any(axis=1)
    return {"images": images, "up_axes": up_axes, "bonuses": bonuses, "area": np.array(mesh.area)}
