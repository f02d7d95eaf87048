"""Writing superimposed specimens for geomorph and SlicerMorph."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import trimesh

from geojax._base.files import check_new_folder, replacing
from geojax.data.landmarks.files import landmark_stem
from geojax.data.landmarks.records import Landmarks
from geojax.data.landmarks.slicer import markups_text
from geojax.data.landmarks.tps import tps_text
from geojax.data.shape_outputs import distinct_stems, stems_for
from geojax.evaluation.analysis.morphometrics import Morphometrics
from geojax.mesh.records import Faces, Points, RawMesh
from geojax.methods.models.face_transfer import read_unchanged


def write_aligned(shapes: Morphometrics, paths: Sequence[str], folder: Path) -> None:
    """Write the specimens at these `paths` in one pose, as `Analysis.save_aligned` says."""
    check_new_folder(folder)
    stems = _file_stems(shapes, paths)
    at_own_size = shapes.coordinates * shapes.centroid_sizes[:, None, None]
    sets = [
        Landmarks(p, shapes.labels, "LPS", name=n) for p, n in zip(at_own_size, stems, strict=True)
    ]
    with replacing(folder) as scratch:
        scratch.mkdir()
        (scratch / "coordinates.tps").write_text(tps_text(sets), "utf-8", "backslashreplace")
        _write_markups(scratch / "mean", Landmarks(shapes.mean(), shapes.labels, "LPS"))
        for stem, own in zip(stems, sets, strict=True):
            _write_markups(scratch / "landmarks" / stem, own)
        if scans := shapes.scans:
            mean = shapes.surface()
            _write_mesh(scratch / "mean", mean.vertices, mean.faces)
            for row, (stem, source) in enumerate(zip(stems, scans.sources, strict=True)):
                stored, pose = read_unchanged(*source), shapes.poses.at(row)
                stored = (
                    scans.loading.in_millimetres(stored) if isinstance(stored, RawMesh) else stored
                )
                faces = stored.faces[:, ::-1] if pose.mirrors else stored.faces
                _write_mesh(scratch / "meshes" / stem, pose(stored.vertices), faces)


def _file_stems(shapes: Morphometrics, paths: Sequence[str]) -> list[str]:
    """Return a distinct name for the files of each specimen, with no folder in it."""
    if shapes.scans:
        stems = stems_for(paths, shapes.scans.sources)
    else:  # a specimen of a TPS file is named as if that file were its folder
        files = [Path(re.sub(r"(?i)\.tps: ", "/", path)).absolute() for path in paths]
        stems = distinct_stems([file.with_name(f"{landmark_stem(file)}.txt") for file in files])
    return [stem.replace("/", "_") for stem in stems]


def _write_markups(stem: Path, landmarks: Landmarks) -> None:
    """Write `landmarks` as markups JSON, to the file that has this `stem`."""
    stem.parent.mkdir(exist_ok=True)
    Path(f"{stem}.mrk.json").write_text(markups_text(landmarks, [""] * len(landmarks.labels)))


def _write_mesh(stem: Path, vertices: Points, faces: Faces) -> None:
    """Write a mesh, or a cloud if there are no `faces`, to the PLY file that has this `stem`."""
    stem.parent.mkdir(exist_ok=True)
    vertices = np.nan_to_num(vertices)  # its faces have no area, and other programs refuse NaN
    shape = (
        trimesh.Trimesh(vertices, faces, process=False)
        if len(faces)
        else trimesh.PointCloud(vertices)
    )
    shape.export(f"{stem}.ply")
