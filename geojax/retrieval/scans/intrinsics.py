"""Reading a depth camera's intrinsics from numbers, or from the files of calibration programs."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from geojax._base.errors import ShapeError, UsageError, one_line
from geojax._base.files import PathLike, decode

# The horizontal field of view, in degrees, that is assumed for an unknown camera. Set by judgement.
USUAL_FIELD_OF_VIEW = 60

# What Open3D, OpenCV, ROS and BOP call the 3 × 3 matrix.
_MATRIX_NAMES = ("intrinsic_matrix", "camera_matrix", "cameraMatrix", "K", "k", "cam_K", "mtx")

IntrinsicsLike = PathLike | Sequence[float] | Mapping[str, Any] | np.ndarray | None


class Intrinsics(NamedTuple):
    """A pinhole camera's focal lengths and principal point, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def of(cls, numbers: Any) -> Self:
        """Make intrinsics from the `numbers` fx, fy, cx and cy, or from a 3 × 3 camera matrix."""
        values = np.array(numbers, float).ravel()
        if len(values) == 9:  # Open3D writes it by columns
            values = values[[0, 4, 2, 5] if values[2] or values[5] else [0, 4, 6, 7]]
        if len(values) != 4 or not np.isfinite(values).all() or min(values[:2]) <= 0:
            raise UsageError("--intrinsics needs fx,fy,cx,cy in pixels, with fx and fy above 0")
        return cls(*values.tolist())

    @classmethod
    def usual(cls, rows: int, columns: int) -> Self:
        """Guess the intrinsics for an image of this size, from the usual field of view."""
        focal = columns / 2 / np.tan(np.radians(USUAL_FIELD_OF_VIEW / 2))
        return cls(focal, focal, (columns - 1) / 2, (rows - 1) / 2)


Cameras = Mapping[str, Intrinsics]  # by their keys in a file, such as BOP's numbers of images


def read_cameras(given: IntrinsicsLike) -> Cameras:
    """Return the cameras in what is `given`: numbers, a matrix, a mapping, or a file's path."""
    try:
        if isinstance(given, str) and re.fullmatch(r"[-+\d.eE,\s]+", given):
            given = [float(number) for number in given.replace(",", " ").split()]
        elif isinstance(given, str | Path):
            given = _read_camera_file(Path(given))
        is_tree = isinstance(given[0] if isinstance(given, list) and given else given, Mapping)
        if cameras := dict(_cameras_in(given, "")) if is_tree else {"": Intrinsics.of(given)}:
            return cameras
        raise ValueError("it names no camera matrix, and no fx, fy, cx and cy")
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise UsageError(
            f"--intrinsics needs fx,fy,cx,cy or a camera's file ({one_line(error)})"
        ) from error


def camera_of(image: Path | None, cameras: Cameras) -> Intrinsics:
    """Return which of some `cameras` took the depth `image` at a path.

    Raises:
        ShapeError: They differ, and none has the image's number or is the depth camera.
    """
    number = re.findall(r"\d+", image.stem)[-1:] if image else []
    numbered = [cameras[key] for key in (str(int(n)) for n in number) if key in cameras]
    of_depth = [camera for key, camera in cameras.items() if "depth" in key.lower()]
    if len(found := set(numbered or of_depth or cameras.values())) > 1:
        raise ShapeError(f"has {len(found)} cameras to choose from: pass --intrinsics FX,FY,CX,CY")
    return found.pop()


def cameras_beside(image: Path) -> Cameras | None:
    """Return the cameras in the JSON file that goes with a depth `image`, or None if it has none.

    The file lies beside the image, or one folder up as in BOP's scenes.
    """
    paths = (
        image.with_suffix(".json"),
        image.with_name("intrinsics.json"),
        image.absolute().parent.parent / "scene_camera.json",
    )
    return next(map(read_cameras, filter(Path.is_file, paths)), None)


def _read_camera_file(path: Path) -> Any:
    """Parse a JSON file, or return the first camera matrix in OpenCV's or ROS's YAML or XML."""
    text = decode(path.read_bytes()).strip()
    if text.startswith(("{", "[")):
        return json.loads(text)
    names = "|".join(_MATRIX_NAMES)
    # In YAML and in XML the numbers follow `data`, unless they follow the name itself.
    pattern = rf"(?s)(?<!\w)(?:{names})\b(?:\s*:|.*?\bdata\s*:?)\s*[\[>]([^\]<]*)"
    return {"K": m[1].replace(",", " ").split()} if (m := re.search(pattern, text)) else {}


def _cameras_in(tree: Any, key: str) -> Iterator[tuple[str, Intrinsics]]:
    """Yield each camera in a `tree` of JSON values, with the key that tells it from the others.

    That is the outermost key that is a number, such as an image's, or else the innermost that has
    siblings.
    """
    if isinstance(tree, list):
        tree = {str(number): item for number, item in enumerate(tree)}
    if not isinstance(tree, Mapping):
        return
    if name := next((name for name in _MATRIX_NAMES if name in tree), None):
        matrix = tree[name]["data"] if isinstance(tree[name], Mapping) else tree[name]
        yield key, Intrinsics.of(matrix)
    elif "fx" in tree:
        centre = (tree.get(f"pp{axis}") or tree[f"c{axis}"] for axis in "xy")
        yield key, Intrinsics.of([tree["fx"], tree["fy"], *centre])
    else:
        for inner, item in tree.items():
            names_camera = str(inner).isdigit() or len(tree) > 1
            yield from _cameras_in(item, key if key.isdigit() or not names_camera else str(inner))
