"""Views of a shape through SigLIP, which also tells which way is up.

A thing is recognised best when it stands as it usually does. So each of six tops is tried, and the
one wins whose views fit some one name far better than they fit names at large.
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
from geojax.pretrained.references import askew, things
from geojax.pretrained.siglip import Siglip

VIEWS, UPRIGHT_VIEWS = 12, 4

_VERSION = 1
_AZIMUTHS, _ELEVATION = (30, 210, 120, 300), 22
_SECOND_LOOKS = 4  # of the six tops, so many are seen from behind too
_MEAN_WEIGHT, _ASKEW_WEIGHT = 1.15, 0.7
_FILE_BONUS = 0.01  # for the file's own y and z, one of which is up in most files
_BATCH = 2


@dataclass(frozen=True)
class UprightViews:
    """`features` for 12 views, of which the first four stand around the shape's `top`.

    The others are those that were tried: a wrong top still shows a chair from below. With `up`,
    all 12 stand around that axis.
    """

    name: ClassVar[str] = "upright-views"
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING
    batch_size: ClassVar[int] = 1

    encoder: Siglip
    up: Axis | None = None

    @property
    def version(self) -> str:
        """It names the weights, so that features of one network never pass for another's."""
        return f"{_VERSION}, with {self.encoder.version}"

    @property
    def first_stage(self) -> Callable[[Mesh], Arrays]:
        """Draws all the views that may be needed."""
        return partial(_draw, self.up, self.encoder.size)

    def finish(self, shapes: Sequence[Arrays]) -> list[Arrays]:
        """The features of the views that the first stage drew of some `shapes`."""
        return list(map(self._finished, shapes))

    def __call__(self, mesh: Mesh) -> Arrays:
        return self._finished(self.first_stage(mesh))

    def _finished(self, arrays: Arrays) -> Arrays:
        images, top = arrays["images"], 0
        if self.up:
            features = self._encoded(images[0])
        else:
            first = self._encoded(images[:, 0])
            scores = self._uprightness(first) + arrays["bonus"]
            likely = np.argsort(-scores, kind="stable")[:_SECOND_LOOKS]
            second = self._encoded(images[likely, 1])
            best = np.argmax(scores[likely] + self._uprightness(second) + arrays["bonus"][likely])
            top = likely[best]
            upright = [first[top], second[best], *self._encoded(images[top, 2:])]
            features = np.vstack([upright, np.delete(first, top, 0), np.delete(second, best, 0)])
        return {
            "features": features.astype(np.float16),
            "top": arrays["tops"][top],
            "area": arrays["area"],
        }

    def _encoded(self, images: np.ndarray) -> np.ndarray:
        """Every batch has one size, so the network is compiled once."""
        return np.concatenate(
            [self.encoder(batch) for batch in np.split(images, len(images) // _BATCH)]
        )

    def _uprightness(self, views: Float[np.ndarray, "views width"]) -> Float[np.ndarray, " views"]:
        fits = views @ things(self.encoder).T
        clarity = fits.max(axis=1) - _MEAN_WEIGHT * fits.mean(axis=1)
        return clarity - _ASKEW_WEIGHT * views @ askew(self.encoder)


def _draw(up: Axis | None, size: int, mesh: Mesh) -> Arrays:
    vertices = in_unit_ball(mesh, align=False)
    frame = np.eye(3) if up else natural_frame(vertices, mesh.faces)
    frames, azimuths = upright_frames(frame), np.array(_AZIMUTHS)
    if up:
        frames = frames[[2 * "xyz".index(up)]]
        azimuths = np.add.outer([0, 30, 60], azimuths).ravel()
    cameras = around(azimuths.tolist(), _ELEVATION)
    return {
        "images": np.array(
            [seen_from(vertices, mesh.faces, cameras @ own, size) for own in frames]
        ),
        "tops": frames[:, 2],
        "bonus": _FILE_BONUS * (frames[:, 2, 1:] == 1).any(axis=1),
        "area": np.array(mesh.area),
    }
