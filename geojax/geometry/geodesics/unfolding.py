"""Finding chords: straight lines from a vertex across a few triangles, unfolded into the plane.

They are shortcuts for paths along mesh edges. Points of the plane are complex numbers, with the
starting corner at zero. Side 3f + c runs from corner c of face f to the next.
"""

import numpy as np
from jaxtyping import Complex, Float, Int, UInt32

from geojax._base.compiled import kernel

# The widest angle that is left between neighbouring directions out of a vertex. A path's error
# grows with its square, and the graph's size with its inverse. Set by judgement, not tuned.
_MAX_ANGULAR_GAP = np.radians(32)
_MAX_UNFOLDINGS = 128  # the most triangles that are unfolded from one corner, which bounds the work
_MAX_CHORDS = 8  # the most chords from one corner, which bounds the memory
_SAME_POINT = 1e-7  # two points of the plane that are relatively closer differ only by rounding

Sides = Int[np.ndarray, " sides"]
# A row for each chord: the corner that it starts from, and the x and y of its end in that plane.
Aims = Float[np.ndarray, "_chords 3"]


@kernel
def find_chords(
    corners: Sides, twins: Sides, lengths: Float[np.ndarray, " sides"], with_aims: bool
) -> tuple[UInt32[np.ndarray, "chords 3"], Aims]:
    """Find the chords from every corner of every face.

    The search looks out from a corner through the far side of its face, sweeping from right to
    left. The view goes through a window, which is a side, and lies between `swept` and `limit`.

    Args:
        corners: The vertex at which each side starts.
        twins: The side across each side's edge, or -1.
        lengths: The length of each side, in a unit so small that whole numbers suffice.
        with_aims: Whether to record the aims, which only derivatives need.

    Returns:
        A row for each chord: its starting vertex, its other end and its rounded length. Then the
        chords' aims, or an empty array.
    """
    apexes = _apexes(lengths)
    # This is room for the most chords possible. The system allocates only the pages that are used.
    chords, count = np.empty((_MAX_CHORDS * len(corners) + 1, 3), np.uint32), np.uint64(0)
    aims = np.empty((len(chords) * with_aims, 3))
    # A stack of the windows further left, which are still to be searched.
    points = np.empty((_MAX_UNFOLDINGS, 3), np.complex128)
    numbers = np.empty((_MAX_UNFOLDINGS, 3), np.int32)
    for corner in range(np.uint32(len(corners))):
        side, leftward, waiting = _next_side(corner), True, 0
        right = swept = last_kept = complex(lengths[corner], 0)
        left = limit = lengths[corner] * apexes[corner]
        swept_vertex = limit_vertex = -1
        budget, room = _MAX_UNFOLDINGS, _MAX_CHORDS
        while True:
            while budget and twins[side] >= 0 and _is_wide(swept, limit):
                budget, twin = budget - 1, np.uint32(twins[side])
                apex, on_right, on_left, leftward = _unfold(
                    apexes[twin], twin, leftward == (corners[twin] == corners[side]), right, left
                )
                if not _turns_left(swept, apex):
                    side, right = on_left, apex
                    continue
                if _turns_left(apex, limit):
                    top, waiting = np.uint32(waiting), waiting + 1
                    points[top, 0], points[top, 1], points[top, 2] = apex, left, limit
                    numbers[top, 0], numbers[top, 1] = on_left, leftward
                    numbers[top, 2], limit = limit_vertex, apex
                    limit_vertex = corners[_next_side(_next_side(twin))]
                side, left = on_right, apex
            # Keep the last vertex seen only if the gap would be too wide without it.
            keep = (swept_vertex >= 0) & (room > 0) & _is_wide(last_kept, limit)
            chords[count, 0], chords[count, 1] = corners[corner], swept_vertex
            chords[count, 2] = np.sqrt(_squared_norm(swept)) + 0.5
            if with_aims:
                aims[count, 0], aims[count, 1], aims[count, 2] = corner, swept.real, swept.imag
            count, room = count + np.uint64(keep), room - keep
            last_kept, swept, swept_vertex = swept if keep else last_kept, limit, limit_vertex
            if not waiting:
                break
            top, waiting = np.uint32(waiting - 1), waiting - 1
            right, left, limit = points[top, 0], points[top, 1], points[top, 2]
            side, leftward = np.uint32(numbers[top, 0]), numbers[top, 1] > 0
            limit_vertex = numbers[top, 2]
    return chords[:count], aims[:count]


@kernel
def trace_chords(
    corners: Sides, twins: Sides, lengths: Float[np.ndarray, " sides"], aims: Aims
) -> Float[np.ndarray, "crossings 4"]:
    """Follow the chords that `find_chords` found with the same arguments, across their triangles.

    Returns:
        A row for each edge that a chord crosses, in order: the chord's number, the two vertices of
        the edge, and the crossing's share of the way from the first to the second.
    """
    apexes = _apexes(lengths)
    crossings, count = np.empty((2 * len(aims) + _MAX_UNFOLDINGS, 4)), 0
    for chord in range(len(aims)):
        if count + _MAX_UNFOLDINGS > len(crossings):
            crossings = np.concatenate((crossings, np.empty_like(crossings)))
        corner, aim = np.uint32(aims[chord, 0]), complex(aims[chord, 1], aims[chord, 2])
        side, leftward = _next_side(corner), True
        right, left = complex(lengths[corner], 0), lengths[corner] * apexes[corner]
        for _ in range(_MAX_UNFOLDINGS):
            start, end = corners[side], corners[_next_side(side)]
            share = (right / aim).imag / ((right - left) / aim).imag
            crossings[count, 0], crossings[count, 1], crossings[count, 2] = chord, start, end
            crossings[count, 3], count = share if leftward else 1 - share, count + 1
            twin = np.uint32(twins[side])
            apex, on_right, on_left, leftward = _unfold(
                apexes[twin], twin, leftward == (corners[twin] == start), right, left
            )
            if _squared_norm(apex - aim) < _SAME_POINT**2 * _squared_norm(aim):
                break
            if (apex / aim).imag > 0:
                side, left = on_right, apex
            else:
                side, right = on_left, apex
            if twins[side] < 0:
                break
    return crossings[:count]


@kernel
def _unfold(
    position: complex, side: np.uint32, leftward: bool, right: complex, left: complex
) -> tuple[complex, np.uint32, np.uint32, bool]:
    """Unfold the next triangle of a strip into the plane, across the edge from `right` to `left`.

    The `position` is that of `_apexes`, and `leftward` says whether the side starts at `right`.

    Returns:
        The face's third corner, its sides on the right and on the left, and whether these run
        leftward.
    """
    after, before = _next_side(side), _next_side(_next_side(side))
    on_right, on_left = (before, after) if leftward else (after, before)
    position = 1 - position.conjugate() if leftward else position
    return left + (right - left) * position, on_right, on_left, not leftward


@kernel
def _apexes(lengths: Float[np.ndarray, " sides"]) -> Complex[np.ndarray, " sides"]:
    """Return the third corner of each side's face, in a plane where the side runs from 0 to 1."""
    apexes = np.empty(len(lengths), np.complex128)
    for side in range(len(lengths)):
        from_end = (lengths[_next_side(side)] / lengths[side]) ** 2
        from_start = (lengths[_next_side(_next_side(side))] / lengths[side]) ** 2
        along = (1 + from_start - from_end) / 2
        apexes[side] = complex(along, np.sqrt(max(from_start - along**2, 0.0)))
    return apexes


@kernel
def _next_side(side: int | np.uint32) -> np.uint32:
    """Return the next side of the same face.

    It is unsigned, so that Numba omits its test for a negative index.
    """
    return np.uint32(side - 2 if np.uint32(side) % np.uint32(3) == 2 else side + 1)


@kernel
def _squared_norm(point: complex) -> float:
    """Return the squared distance of a `point` from the origin."""
    return point.real**2 + point.imag**2


@kernel
def _is_wide(first: complex, second: complex) -> bool:
    """Return whether the angle between two directions is above `_MAX_ANGULAR_GAP`."""
    dot = first.real * second.real + first.imag * second.imag
    cosine = np.cos(_MAX_ANGULAR_GAP)
    return dot * abs(dot) < cosine**2 * _squared_norm(first) * _squared_norm(second)


@kernel
def _turns_left(first: complex, second: complex) -> bool:
    """Return whether `second` is anticlockwise of `first` by more than rounding explains."""
    cross = first.real * second.imag - first.imag * second.real
    return cross * abs(cross) > 1e-8 * _squared_norm(first) * _squared_norm(second)
