"""The default method beside that of an earlier release, as whole commands on all cores."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from geojax.data.listing import list_shapes
from stages.commands import run_command
from stages.timing import Timed, against, write_blob

RELEASE = "991263f"

_ROOT = Path(__file__).parents[3]
_SHAPES = 200


def release(shapes: Path | None) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, old = Path(scratch), Path(scratch, "release")
        subprocess.run(["git", "-C", _ROOT, "archive", "-o", f"{old}.zip", RELEASE], check=True)
        shutil.unpack_archive(f"{old}.zip", old)
        _gather(shapes, folder / "shapes")
        write_blob(folder / "scan.ply", 1_000_000)

        def describe(code: Path, *arguments: str) -> Timed:
            with tempfile.TemporaryDirectory() as cache:
                command = ["describe", *arguments, "--out", "out.npz", "--overwrite"]
                return run_command(command, folder, Path(cache), code)

        for code in (_ROOT, old):  # compiles the kernels, as the first use after installing does
            describe(code, *map(str, sorted((folder / "shapes").iterdir())[::25]))
        name = f"{_SHAPES} shapes of `{shapes.name}`" if shapes else "Generated shapes"
        before = describe(old, "shapes")
        yield against(name, describe(_ROOT, "shapes"), RELEASE, before)
        in_float32 = describe(_ROOT, "shapes", "--set", "precision=float32")
        yield against("The same in float32", in_float32, RELEASE, before)
        before = describe(old, "scan.ply")
        own = describe(_ROOT, "scan.ply")
        yield against("A million vertices", own, f"{RELEASE}, in {before.peak} GB", before)


def _gather(source: Path | None, folder: Path) -> None:
    folder.mkdir()
    paths = list_shapes(source).shapes if source else ()
    for number in range(_SHAPES):
        if paths:
            path = paths[number * len(paths) // _SHAPES]
            shutil.copy(path, folder / f"{number}-{path.name}")
        else:
            write_blob(folder / f"{number}.ply", 10_000, number)
