"""Ranking shapes by how well a scan lies on them, at any size.

The codes of all their views propose shapes and poses. Each proposal is then fitted by iterated
closest points, and judged by what is left over on either side.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from geojax.descriptors.scan_template import CAMERAS, CODE_SCALE, SideCode
from geojax.geometry.registration.alignment import Similarity
from geojax.mesh.records import Points
from geojax.retrieval.scans.sides import Side

# Lengths are in units of the scan's radius in its image.
_ROLLS = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_SHAPES_AT_ONCE = 512
_ROTATIONS = Rotation.from_euler("z", _ROLLS[:, None]).as_matrix().mT @ CAMERAS[:, None]
_SHORTLIST, _RETRIED, _POSES = 120, 10, 8
_SAME_POSE = np.cos(np.radians(30))
_ROUGH, _FINE = (128, 7), (1000, 10)  # points and iterations
_FINALISTS = 16
_FARTHEST = 0.08  # a point that is farther off counts as this far
_MOST_RESCALING = 1.35
_LEAST_FACING = 0.3
_OUTLINE_CELLS, _OUTLINE_WEIGHT, _IN_FRONT = 48, 0.1, 0.15

Templates = Mapping[str, np.ndarray]  # the arrays of `ScanTemplate`, with a first axis of shapes


class _Proposal(NamedTuple):
    place: int
    side: Side
    fit: Similarity


class _Model(NamedTuple):
    points: Points
    normals: Points
    tree: KDTree
    spacing: float


def scan_distances(
    sides: Sequence[Side], templates: Templates, count: int, allowed: Bool[np.ndarray, " shapes"]
) -> dict[int, float]:
    """Find the shapes that a scan may be of.

    Args:
        sides: The ways in which the scan may have been seen.
        templates: Those of all the shapes.
        count: How many are wanted.
        allowed: Which may be among them.

    Returns:
        The misfit of each, by its place, the least first. It is about the mean distance of the
        scan from the shape, as a share of the scan's radius.
    """
    poses = _Poses(sides, templates)
    models = cache(lambda place: _model(templates["points"][place]))
    best: dict[int, tuple[float, _Proposal]] = {}

    def attempt(proposals: Iterable[_Proposal], effort: tuple[int, int]) -> list[int]:
        for proposal in proposals:
            tried = _fitted(proposal, models(proposal.place), *effort)
            best[proposal.place] = min(tried, best.get(proposal.place, tried), key=itemgetter(0))
        return sorted(best, key=lambda place: best[place][0])

    gaps = np.where(allowed, poses.least_gaps(), np.inf)
    shortlist = np.argsort(gaps)[: min(max(_SHORTLIST, 2 * count), int(allowed.sum()))].tolist()
    proposed = {place: poses.best(place) for place in shortlist}
    order = attempt((own[0] for own in proposed.values()), _ROUGH)
    # A nearly symmetric shape fits in several poses, and only one is right.
    likely = dict.fromkeys([*shortlist[:_RETRIED], *order[:_RETRIED]])
    order = attempt((other for place in likely for other in proposed[place][1:]), _ROUGH)
    finalists = [best[place][1] for place in order[: max(_FINALISTS, count)]]
    best.clear()
    return {place: best[place][0] for place in attempt(finalists, _FINE)[:count]}


class _Poses:
    """Compares the codes of a scan's sides, in every roll, with those of the shapes' views."""

    def __init__(self, sides: Sequence[Side], templates: Templates) -> None:
        codes = [SideCode.of(side.points) for side in sides]
        turns = np.exp(-1j * _ROLLS[:, None, None] * np.arange(codes[0].coefficients.shape[1]))
        rolled = np.concatenate([(c.coefficients * turns).reshape(len(_ROLLS), -1) for c in codes])
        self._asked = (CODE_SCALE * rolled.view(float)).astype(np.float32)
        self._templates = templates
        self._sides = [
            Side(
                (side.points - code.centre) / code.radius, (side.eye - code.centre[2]) / code.radius
            )
            for side, code in zip(sides, codes, strict=True)
        ]

    def least_gaps(self) -> np.ndarray:
        """For each shape, the squared distance of its nearest code."""
        codes = self._templates["codes"]
        blocks = (codes[n : n + _SHAPES_AT_ONCE] for n in range(0, len(codes), _SHAPES_AT_ONCE))
        return np.concatenate([self._gaps(block).min(axis=(1, 2)) for block in blocks])

    def best(self, place: int) -> list[_Proposal]:
        """The likeliest poses of the shape at that `place`, of which no two are nearly the same."""
        gaps, found = self._gaps(self._templates["codes"][place, None])[0], list[_Proposal]()
        by_side = gaps.reshape(len(CAMERAS), -1, len(_ROLLS))
        for _ in range(_POSES):
            view, side, roll = np.unravel_index(by_side.argmin(), by_side.shape)
            *centre, radius = self._templates["poses"][place, view].astype(float)
            rotation = _ROTATIONS[view, roll]
            found.append(
                _Proposal(
                    place, self._sides[side], Similarity(radius * rotation, centre @ CAMERAS[view])
                )
            )
            cosines = (_ROTATIONS.reshape(len(CAMERAS), -1, 9) @ rotation.ravel() - 1) / 2
            by_side[:, side][cosines > _SAME_POSE] = np.inf
        return found

    def _gaps(self, codes: np.ndarray) -> np.ndarray:
        flat = codes.reshape(-1, codes.shape[2]).astype(np.float32)
        squares = flat @ (-2 * self._asked.T) + np.sum(self._asked**2, axis=1)
        squares += np.einsum("ij,ij->i", flat, flat)[:, None]
        return squares.reshape(*codes.shape[:2], -1)


def _model(stored: np.ndarray) -> _Model:
    points, normals = np.hsplit(stored.astype(float), 2)
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    return _Model(points, normals, tree, float(np.median(tree.query(points[:64], 4)[0][:, -1])))


def _fitted(
    proposal: _Proposal, model: _Model, count: int, iterations: int
) -> tuple[float, _Proposal]:
    """Point-to-plane ICP with scaling. A little point-to-point keeps a scan from sliding off."""
    every = proposal.side.points
    points = every[np.linspace(0, len(every) - 1, count).astype(int)]
    (linear, shift), first = proposal.fit, proposal.fit.factor
    scale = first
    for iteration in range(iterations + 1):
        local = points @ linear
        distances, nearest = model.tree.query(local + shift, eps=0.1)
        offsets, normals = model.points[nearest] - local - shift, model.normals[nearest]
        # Past the model's edge, the way back is the direction that counts.
        is_beyond = distances > 1.5 * model.spacing
        normals = np.where(
            is_beyond[:, None], offsets / distances[:, None].clip(min=1e-12), normals
        )
        residuals = np.einsum("ij,ij->i", offsets, normals)
        if iteration == iterations:
            break
        weights = 1 / (residuals**2 + (2 * np.mean(np.abs(residuals)) + 1e-6) ** 2)
        jacobian = np.column_stack(
            [np.cross(local, normals), normals, np.einsum("ij,ij->i", local, normals)]
        )
        jacobian[:, 6] += residuals  # distances count in the scan's unit, or it would shrink
        weighted = jacobian.T * weights
        damping = 1e-3 * weights.sum() * np.array([scale**2] * 3 + [1] * 3 + [scale**2])
        step = np.linalg.solve(weighted @ jacobian + np.diag(damping), weighted @ residuals)
        factor = (
            np.clip(scale * np.exp(step[6]), first / _MOST_RESCALING, first * _MOST_RESCALING)
            / scale
        )
        linear, shift = factor * linear @ cv2.Rodrigues(step[:3])[0].T, shift + step[3:6]
        scale *= factor
    fit = Similarity(linear, shift)
    misfit = np.minimum(np.abs(residuals) / scale, _FARTHEST).mean()
    back = fit.inverse()
    # A sensor loses the faces that it sees edge on.
    faces_camera = np.abs(back.rotate(model.normals[: 2 * count])[:, 2]) > _LEAST_FACING
    unseen = np.mean(_is_unexplained(proposal.side, back(model.points[: 2 * count])) & faces_camera)
    return float(misfit + _OUTLINE_WEIGHT * unseen), proposal._replace(fit=fit)


def _is_unexplained(side: Side, points: Points) -> Bool[np.ndarray, " points"]:
    """Which of a shape's `points` the camera would have seen, where the scan has nothing."""

    def projected(points: Points) -> np.ndarray:
        return points[:, :2] / (1 - points[:, 2:] / side.eye).clip(min=0.05)

    own = projected(side.points)
    span, cells = 1.2 * np.abs(own).max(), _OUTLINE_CELLS
    scanned, modelled = (
        ((flat / span + 1) * cells / 2).clip(0, cells - 1).astype(int).T
        for flat in (own, projected(points))
    )
    fronts = np.full((cells, cells), -1e9, np.float32)
    np.maximum.at(fronts, tuple(scanned), side.points[:, 2].astype(np.float32))
    widened = np.asarray(cv2.dilate(fronts, np.ones((3, 3), np.uint8)))
    return points[:, 2] > widened[*modelled] + _IN_FRONT
