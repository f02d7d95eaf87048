"""Check the retrieval measures against the programs of the benchmarks' organisers.

    python scripts/benchmarks/organisers.py [--princeton FOLDER] [--shrec FOLDER]

The first folder holds psbTable and psbPlot, compiled from the Princeton Shape Benchmark's
utilities. The second holds SHREC 2017's evaluator, which needs Node.js. Both programs and geojax
score the same generated rankings. The exit status is 1 if they differ by more than rounding.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

import geojax

# The class sizes are uneven, since small classes leave the precision-recall curve early.
PRINCETON_SIZES = (3, 4, 7, 12, 20, 21, 50, 90)
# The largest of these passes SHREC's limit of 1,000 results.
SHREC_SIZES = (2, 8, 60, 1100)
EVALUATE = """
const Evaluator = require(process.argv[1]), evaluator = new Evaluator("labels.csv");
evaluator.init(() => {
  const means = evaluator.evaluateRankedLists("test_normal/");
  console.log(JSON.stringify([means.microALL.getAverages(), means.macroALL.getAverages()]));
});
"""


class Check(NamedTuple):
    """One comparison: its `name`, the largest `difference`, and what the program's `rounding`
    allows.
    """

    name: str
    difference: float
    rounding: float


def generated(sizes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return classes of these `sizes`, and distances between overlapping clusters, some of them
    tied.
    """
    rng, classes = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    points = rng.normal(size=(len(sizes), 4))[classes] + rng.normal(size=(len(classes), 4))
    return classes, cdist(points, points).round(2).astype(np.float32)


def princeton(programs: Path, work: Path) -> Iterator[Check]:
    """Yield the checks against the Princeton `programs`, using the folder `work` for their
    files.
    """
    classes, distances = generated(PRINCETON_SIZES)
    lines = ["PSB 1", f"{len(PRINCETON_SIZES)} {len(classes)}"]
    for label, size in enumerate(PRINCETON_SIZES):
        lines += [f"class{label} 0 {size}", *map(str, np.flatnonzero(classes == label))]
    (work / "test.cla").write_text("\n".join(lines) + "\n")
    ours = geojax.score(distances, work / "test.cla")
    np.fill_diagonal(distances, np.finfo(np.float32).max)  # psbPlot counts the query's own place
    distances.tofile(work / "test.matrix")

    def run(program: str, *flags: str) -> list[str]:
        command = [programs / program, "test.cla", "test.matrix", *flags]  # they exit with 1
        return subprocess.run(command, cwd=work, capture_output=True, text=True).stdout.split()

    for kind, flags, scores in (("query", (), ours.micro), ("class", ("-macro",), ours.macro)):
        theirs = np.array(run("psbTable", *flags), float)
        yield Check(f"psbTable, by {kind}", np.abs(theirs - astuple(scores)[:5]).max(), 6e-4)
    run("psbPlot")
    curve = np.loadtxt(work / "test.plot")[:, 1]
    yield Check("psbPlot, by query", np.abs(curve - ours.micro.precision).max(), 1e-5)


def shrec(evaluator: Path, work: Path) -> Iterator[Check]:
    """Yield the checks against SHREC 2017's `evaluator`, using the folder `work` for its files."""
    classes, distances = generated(SHREC_SIZES)
    rng, ids = np.random.default_rng(1), [f"{number:06}" for number in range(len(classes))]
    subclasses = 10 * (classes + 1) + rng.integers(3, size=len(classes))  # 0 is the bare class
    rows = zip(ids, 10 * (classes + 1), subclasses, strict=True)
    lines = [f"{name},{label},{subclass},m{name},test" for name, label, subclass in rows]
    (work / "labels.csv").write_text("\n".join(["id,synsetId,subSynsetId,modelId,split", *lines]))
    (lists := work / "test_normal").mkdir()
    for name, row in zip(ids, distances, strict=True):
        listed = np.argsort(row)[: rng.choice([1, 5, 50, 1000, 1100])]
        (lists / name).write_text("".join(f"{ids[other]} {row[other]}\n" for other in listed))
    command = ["node", "-e", EVALUATE, evaluator / "lib" / "Evaluator.js"]
    printed = subprocess.run(command, cwd=work, capture_output=True, text=True, check=True).stdout
    ours = geojax.score(lists, work / "labels.csv", name_column="id").shrec17
    means = zip(("query", "class"), ours, json.loads(printed.splitlines()[-1]), strict=True)
    for kind, scores, theirs in means:
        values = [theirs[name] for name in ("P@N", "R@N", "F1@N", "mAP", "NDCG")]
        yield Check(
            f"SHREC 2017, by {kind}", np.abs(np.subtract(values, astuple(scores))).max(), 1e-9
        )


def main() -> None:
    """Run the checks, print them, and exit with 1 if any fails."""
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("--princeton", type=Path)
    parser.add_argument("--shrec", type=Path)
    arguments = parser.parse_args()
    if not (arguments.princeton or arguments.shrec):
        parser.error("give the folder of one program or both")
    checks: list[Check] = []
    with tempfile.TemporaryDirectory() as work:
        for check, folder in ((princeton, arguments.princeton), (shrec, arguments.shrec)):
            checks += check(folder.resolve(), Path(work)) if folder else ()
    for name, difference, rounding in checks:
        print(f"{name}: differs by {difference:.1e} at most; rounding allows {rounding:.0e}")
    sys.exit(any(check.difference > check.rounding for check in checks))


if __name__ == "__main__":
    main()
