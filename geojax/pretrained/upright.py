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

# Raise this when a change to this module alters the features.
_VERSION = 1
# The number of images in every batch. It is fixed, so that the network is compiled only once.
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
        up: The up axis, if it is known. All 12 views then go around it.
    """

    name: ClassVar[str] = "upright-views"
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING
    batch_size: ClassVar[int] = 1

    encoder: Siglip
    up: Axis | None = None

    @property
    def version(self) -> str:
        """The version of the views and of the weights, so that networks never share features."""
        return f"{_VERSION}, with {self.encoder.version}"

    @property
    def first_stage(self) -> Callable[[Mesh], Arrays]:
        """The function that draws every view of a mesh that may be needed."""
        return partial(_draw_candidates, self.up, self.encoder.size)

    def finish(self, shapes: Sequence[Arrays]) -> list[Arrays]:
        """Return the descriptors of some `shapes`, from the arrays of their first stage."""
        return list(map(self._finish_shape, shapes))

    def __call__(self, mesh: Mesh) -> Arrays:
        return self._finish_shape(self.first_stage(mesh))

    def _finish_shape(self, arrays: Arrays) -> Arrays:
        """Return the descriptor of one shape, from the `arrays` of its first stage."""
        images, bonuses = arrays["images"], arrays["bonuses"]
        best, features = (0, self._encode(images[0])) if self.up else self._search(images, bonuses)
        top = arrays["up_axes"][best]
        return {"features": features.astype(np.float16), "top": top, "area": arrays["area"]}

    def _search(self, images: np.ndarray, bonuses: np.ndarray) -> tuple[int, np.ndarray]:
        """Choose the up axis, and return its index and the embeddings of all views that were seen.

        The `images` hold four views for each candidate axis. All candidates are scored on their
        first view, and the best few on their second too. The winner's four views are listed first.
        """
        fronts = self._encode(images[:, 0])
        scores = self._uprightness(fronts) + bonuses
        shortlist = np.argsort(-scores, kind="stable")[:_SHORTLIST]
        backs = self._encode(images[shortlist, 1])
        rank = np.argmax(scores[shortlist] + self._uprightness(backs) + bonuses[shortlist])
        best = int(shortlist[rank])
        upright = [fronts[best], backs[rank], *self._encode(images[best, 2:])]
        return best, np.vstack([upright, np.delete(fronts, best, 0), np.delete(backs, rank, 0)])

    def _encode(self, images: np.ndarray) -> np.ndarray:
        """Embed the `images`, in batches of one fixed size."""
        return np.concatenate(list(map(self.encoder, np.split(images, len(images) // _BATCH_SIZE))))

    def _uprightness(self, views: Float[np.ndarray, "views width"]) -> Float[np.ndarray, " views"]:
        """Score how upright each view looks: it matches one name clearly, and not tipped poses."""
        cosines = views @ background_embeddings(self.encoder).T
        clarity = cosines.max(axis=1) - _MEAN_WEIGHT * cosines.mean(axis=1)
        return clarity - _TIPPED_WEIGHT * views @ tipping_direction(self.encoder)


def _draw_candidates(up: Axis | None, size: int, mesh: Mesh) -> Arrays:
    """Draw four views of `size` pixels around each of six candidate up axes, or 12 around `up`.

    Returns:
        The `images` by candidate and view, the candidates as `up_axes`, the `bonuses` for their
        scores, and the mesh's `area`.
    """
    vertices = in_unit_ball(mesh, align=False)
    frame = np.eye(3) if up else natural_frame(vertices, mesh.faces)
    frames, azimuths = upright_frames(frame), np.array(_AZIMUTHS)
    if up:
        frames = frames[[2 * "xyz".index(up)]]
        azimuths = np.add.outer([0, 30, 60], azimuths).ravel()
    cameras = around(azimuths.tolist(), _ELEVATION)
    images = np.array([seen_from(vertices, mesh.faces, cameras @ axes, size) for axes in frames])
    up_axes = frames[:, 2]
    bonuses = _FILE_AXIS_BONUS * (up_axes[:, 1:] == 1).any(axis=1)
    return {"images": images, "up_axes": up_axes, "bonuses": bonuses, "area": np.array(mesh.area)}
