"""Ranking shapes by how well a scan lies on them, at any size.

Each shape has a short code for each of many depth views. The codes nearest to the scan's propose
shapes and poses. Each proposal is then refined by iterative closest points (ICP), and scored by
what is left unexplained in the scan and in the shape.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np
import scipy  # it imports the slow `ndimage` only when that is used
from jaxtyping import Bool
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from geojax._base.arrays import squared_distances
from geojax.descriptors.scan_template import CAMERAS, CODE_SCALE, ViewCode
from geojax.geometry.registration.icp import Correspondences, icp
from geojax.geometry.registration.transforms import Poses, Similarity, best_distinct
from geojax.mesh.records import Points
from geojax.retrieval.scans.partial_views import PartialView

_SHAPES_AT_ONCE = 512  # the number of shapes whose codes are compared in one block, to bound memory

# These were chosen on simulated depth images of every other one of the everyday objects. Lengths
# are in units of the scan's radius in its image.
_ROLLS = np.linspace(0, 2 * np.pi, 48, endpoint=False)  # the angles tried about the line of sight
_SHORTLIST = 120  # the number of shapes with the nearest codes that are fitted roughly
_RETRIED = 10  # this many of the best by code, and by rough fit, are also fitted in other poses
_POSES = 8  # the number of poses that are proposed for each shape
_SAME_POSE = np.cos(np.radians(30))  # two rotations count as one if their angle has a larger cosine
_ROUGH = (128, 7)  # the numbers of points and of iterations in a rough fit
_FINE = (1000, 10)  # the same in a fine fit
_FINALISTS = 16  # the number of shapes that are fitted finely, unless more results are wanted
_PLANE_RADIUS = 1.5  # a template's point stands for its plane within this many times their spacing
_DAMPING = 1e-3  # the damping of each ICP step
_MAX_RESCALING = 1.35  # the largest factor by which ICP may change the proposed scale
_MAX_DISTANCE = 0.08  # a point that is farther off counts as this far
_MIN_FACING = 0.3  # a sensor loses faces whose normals have a smaller cosine with its line of sight
_OUTLINE_CELLS = 48  # the width of the grid on which the scan's outline is compared with a shape
_OUTLINE_WEIGHT = 0.1  # the weight, in the misfit, of the share of a shape that should have shown
_IN_FRONT = 0.15  # a shape's point should have shown if it is this far in front of the scan

# The rotation from a scan to a shape, for each of the templates' cameras and each roll.
_ROTATIONS = Rotation.from_euler("z", _ROLLS[:, None]).as_matrix().mT @ CAMERAS[:, None]

Templates = Mapping[str, np.ndarray]  # the arrays of `ScanTemplate`, with a first axis of shapes


class _Proposal(NamedTuple):
    """A guess that the scan, seen as `view`, lies on the shape in that `row` under this `fit`."""

    row: int
    view: PartialView
    fit: Similarity


class _TemplateCloud(NamedTuple):
    """A shape's visible `points`, with their `normals`, their `tree` and their usual `spacing`."""

    points: Points
    normals: Points
    tree: KDTree
    spacing: float

    @classmethod
    def of(cls, stored: np.ndarray) -> Self:
        """Prepare the `stored` points of a template, each of which has its normal beside it."""
        points, normals = np.hsplit(stored.astype(float), 2)
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        return cls(points, normals, tree, float(np.median(tree.query(points[:64], 4)[0][:, -1])))

    def closest(self, points: Points) -> Correspondences:
        """Pair `points` with about their nearest of the cloud.

        Beyond the cloud's edge the residuals are point-to-point, which keeps a scan from sliding
        off.
        """
        rows = self.tree.query(points, eps=0.1)[1]
        offsets, radius = self.points[rows] - points, _PLANE_RADIUS * self.spacing
        return Correspondences.of(offsets, self.normals[rows], rows, radius)


def scan_distances(
    views: Sequence[PartialView],
    templates: Templates,
    count: int,
    allowed: Bool[np.ndarray, " shapes"],
) -> dict[int, float]:
    """Find the shapes that a scan fits best.

    Args:
        views: The views from which the scan may have been taken.
        templates: The templates of all the shapes.
        count: How many shapes are wanted.
        allowed: Which shapes may be among them.

    Returns:
        The misfit of each, by its index, the lowest first. It is about the mean distance of the
        scan from the shape, as a share of the scan's radius.
    """
    matcher = _CodeMatcher(views, templates)
    cloud_of = cache(lambda row: _TemplateCloud.of(templates["points"][row]))
    best: dict[int, tuple[float, _Proposal]] = {}

    def attempt(proposals: list[_Proposal], effort: tuple[int, int]) -> list[int]:
        """Fit `proposals`, keep each shape's best, and return all shapes so far by their misfit."""
        clouds = [cloud_of(proposal.row) for proposal in proposals]
        for tried in _fit_proposals(proposals, clouds, *effort) if proposals else ():
            row = tried[1].row
            best[row] = min(tried, best.get(row, tried), key=itemgetter(0))
        return sorted(best, key=lambda row: best[row][0])

    gaps = np.where(allowed, matcher.nearest_code_distances(), np.inf)
    shortlist = np.argsort(gaps)[: min(max(_SHORTLIST, 2 * count), int(allowed.sum()))].tolist()
    proposed = {row: matcher.propose(row) for row in shortlist}
    order = attempt([own[0] for own in proposed.values()], _ROUGH)
    # A nearly symmetric shape fits in several poses, and only one is right.
    likely = dict.fromkeys([*shortlist[:_RETRIED], *order[:_RETRIED]])
    order = attempt([other for row in likely for other in proposed[row][1:]], _ROUGH)
    finalists = [best[row][1] for row in order[: max(_FINALISTS, count)]]
    best.clear()
    return {row: best[row][0] for row in attempt(finalists, _FINE)[:count]}


class _CodeMatcher:
    """The comparison of a scan's views, in every roll, with the codes of the shapes' views."""

    def __init__(self, views: Sequence[PartialView], templates: Templates) -> None:
        codes = [ViewCode.of(view.points) for view in views]
        turns = np.exp(-1j * _ROLLS[:, None, None] * np.arange(codes[0].coefficients.shape[1]))
        rolled = np.concatenate([(c.coefficients * turns).reshape(len(_ROLLS), -1) for c in codes])
        self._queries = (CODE_SCALE * rolled.view(float)).astype(np.float32)
        self._templates = templates
        self._views = [
            PartialView((view.points - c.centre) / c.radius, (view.eye - c.centre[2]) / c.radius)
            for view, c in zip(views, codes, strict=True)
        ]

    def nearest_code_distances(self) -> np.ndarray:
        """Return the smallest squared distance between each shape's codes and the scan's."""
        codes = self._templates["codes"]
        blocks = (codes[n : n + _SHAPES_AT_ONCE] for n in range(0, len(codes), _SHAPES_AT_ONCE))
        return np.concatenate([self._code_distances(block).min(axis=(1, 2, 3)) for block in blocks])

    def propose(self, row: int) -> list[_Proposal]:
        """Return the likeliest distinct poses of the scan on one shape, the best first."""
        gaps = self._code_distances(self._templates["codes"][row, None])[0]
        triples = np.indices(gaps.shape).reshape(3, -1)  # the camera, view and roll of each gap

        def is_similar(n: int) -> np.ndarray:
            (camera, view, roll), mask = triples[:, n], np.zeros(gaps.shape, bool)
            traces = _ROTATIONS.reshape(len(CAMERAS), -1, 9) @ _ROTATIONS[camera, roll].ravel()
            mask[:, view] = (traces - 1) / 2 > _SAME_POSE
            return mask.ravel()

        proposals = []
        for camera, view, roll in triples.T[best_distinct(gaps.ravel(), _POSES, is_similar)]:
            *centre, radius = self._templates["poses"][row, camera].astype(float)
            fit = Similarity(radius * _ROTATIONS[camera, roll], centre @ CAMERAS[camera])
            proposals.append(_Proposal(row, self._views[view], fit))
        return proposals

    def _code_distances(self, codes: np.ndarray) -> np.ndarray:
        """Compare the `codes`, which describe indexed shapes' depth images, with the scan's.

        The result holds squared distances by shape, camera, view of the scan, and roll.
        """
        flat = codes.reshape(-1, codes.shape[2]).astype(np.float32)
        return squared_distances(flat, self._queries).reshape(*codes.shape[:2], -1, len(_ROLLS))


def _fit_proposals(
    proposals: list[_Proposal], clouds: list[_TemplateCloud], count: int, iterations: int
) -> Iterator[tuple[float, _Proposal]]:
    """Refine each proposal on its cloud by ICP with scaling, and yield its misfit and its new fit.

    The misfit is the mean distance of `count` of the scan's points from the shape, plus a penalty
    for the share of the shape that the camera should have seen and did not.
    """

    def correspond(placed: np.ndarray, _: object = None) -> Correspondences:
        found = map(_TemplateCloud.closest, clouds, placed)
        return Correspondences(*map(np.array, zip(*found, strict=True)))

    def weigh(found: Correspondences) -> np.ndarray:
        widths = 2 * np.abs(found.residuals).mean(axis=1, keepdims=True) + 1e-6
        return 1 / (found.residuals**2 + widths**2)

    scans = [proposal.view.points for proposal in proposals]
    points = np.array([scan[np.linspace(0, len(scan) - 1, count).astype(int)] for scan in scans])
    poses = icp(
        points,
        Poses.of(*(proposal.fit for proposal in proposals)),
        correspond,
        [weigh] * iterations,
        rescale=True,
        max_rescaling=_MAX_RESCALING,
        damping=_DAMPING,
        in_source_frame=True,
    )
    for n, residuals in enumerate(correspond(poses(points)).residuals):
        proposal = proposals[n]._replace(fit=poses.at(n))
        distance = np.minimum(np.abs(residuals) / proposal.fit.factor, _MAX_DISTANCE).mean()
        missed = _missed_share(proposal, clouds[n], 2 * count)
        yield float(distance + _OUTLINE_WEIGHT * missed), proposal


def _missed_share(proposal: _Proposal, cloud: _TemplateCloud, count: int) -> float:
    """Return the share of a shape's first `count` points that should show in the scan, and do not.

    Such a point faces the camera, and lies outside the scan's outline or well in front of it.
    """
    view, back = proposal.view, proposal.fit.inverse()
    points, normals = back(cloud.points[:count]), back.rotate(cloud.normals[:count])
    both = view.points, points  # each is projected into the image, in perspective
    own, other = (p[:, :2] / (1 - p[:, 2:] / view.eye).clip(min=0.05) for p in both)
    span, cells = 1.2 * np.abs(own).max(), _OUTLINE_CELLS
    scanned, modelled = (
        ((flat / span + 1) * cells / 2).clip(0, cells - 1).astype(int).T for flat in (own, other)
    )
    fronts = np.full((cells, cells), -1e9, np.float32)
    np.maximum.at(fronts, tuple(scanned), view.points[:, 2].astype(np.float32))
    is_in_front = points[:, 2] > scipy.ndimage.maximum_filter(fronts, 3)[*modelled] + _IN_FRONT
    return float(np.mean(is_in_front & (np.abs(normals[:, 2]) > _MIN_FACING)))
