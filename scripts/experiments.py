"""What the scripts that score methods share: finding benchmarks, and a record of finished runs."""

import argparse
import hashlib
import json
import re
import sys
import time
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import loky
from filelock import FileLock, Timeout

import geojax
from geojax.copies.sets import find_copy_sets
from geojax.datasets.records import Collection
from geojax.evaluation.experiment import plan
from geojax.files import cache_folder, replacing
from geojax.methods.contract import Method
from geojax.methods.model import method_inputs
from geojax.methods.soups import decide_soups
from geojax.settings import flatten

ROOT = Path(__file__).parents[1]

Result = dict[str, Any]


@dataclass(frozen=True)
class Benchmark:
    """An entry of `benchmarks.toml`, with its shapes if they were found.

    Retrieval without labels ranks `part` of it, or else all. `upright` has the setting that names
    its up axis, for the methods that take one.
    """

    title: str
    credit: str
    paper: str
    source: str
    caveat: str = ""
    part: str | None = None
    upright: dict[str, str] = field(default_factory=dict)
    protocol: dict[str, Any] = field(default_factory=dict)
    quoted: dict[str, str] = field(default_factory=dict)
    quoted_retrieval: dict[str, str] = field(default_factory=dict)
    quoted_contest: dict[str, str] = field(default_factory=dict)
    variants: list[dict[str, Any]] = field(default_factory=list)
    shapes: Collection | None = None
    labels: Path | None = None

    @cached_property
    def contents(self) -> str:
        """Tells one copy from another, wherever it lies."""
        files = [
            (m.shape.name, m.shape.stat().st_size, m.label, m.split) for m in self.shapes.members
        ]
        return _digest(files)

    def training_part(self) -> Self:
        members = tuple(replace(m, split=None) for m in self.shapes.part("train").members)
        return replace(self, title=f"{self.title} validation", shapes=Collection(members))


def find_benchmarks(roots: Sequence[Path]) -> dict[str, Benchmark]:
    """A benchmark is a folder of its name in any case, with class folders or a label file.

    That is `labels/NAME*.csv` or `.cla` in any of the roots.
    """
    table = tomllib.loads((ROOT / "scripts" / "benchmarks.toml").read_text("utf-8"))
    folders = {path.name.lower(): path for root in reversed(roots) for path in root.iterdir()}
    label_files = [path for root in roots for path in sorted(root.glob("labels/*"))]
    found = {}
    for name, about in table.items():
        labels = next((path for path in label_files if path.name.lower().startswith(name)), None)
        shapes = (
            geojax.open_collection(folders[name], labels).labelled() if name in folders else None
        )
        found[name] = Benchmark(**about, shapes=shapes, labels=labels)
    return found


@dataclass(frozen=True)
class Record:
    """Each finished run is a file in `folder`, so a script goes on from where it stopped.

    Several processes may share it: each leaves alone the runs that another is making.
    """

    folder: Path
    only: str = ""

    def evaluate(self, benchmark: Benchmark, **arguments: Any) -> Result | None:
        """The JSON of `geojax.evaluate`, with the `seconds` of a repeat from a full cache."""
        method = method_of(arguments)

        def work() -> Result:
            part = arguments.get("part")
            shapes = benchmark.shapes.part(part) if part else benchmark.shapes
            method_inputs(decide_soups(method, shapes, None), shapes, None)
            find_copy_sets(shapes, None)
            start = time.perf_counter()
            result = geojax.evaluate(benchmark.shapes, **with_config(arguments)).as_json()
            return result | {"seconds": (time.perf_counter() - start) / result["repeats"]}

        return self.recall([benchmark], method, arguments, work)

    def recall(
        self,
        on: Sequence[Benchmark],
        method: Method,
        about: dict[str, Any],
        work: Callable[[], Result],
    ) -> Result | None:
        """None if it has not been run, and is not for this process to run."""
        identity = [
            [b.contents for b in on],
            method.name,
            flatten(method),
            *method.versions.values(),
            about,
        ]
        path = self.folder / f"{_digest(identity)}.json"
        title = f"{' and '.join(b.title for b in on)}: {method.name} {json.dumps(about)}"
        if not path.exists() and re.search(self.only, title):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                with (
                    FileLock(path.with_suffix(".lock"), blocking=False),
                    replacing(path) as scratch,
                ):
                    print(title, file=sys.stderr, flush=True)
                    scratch.write_text(json.dumps(work() | {"cores": loky.cpu_count()}))
            except Timeout:
                return None
        return json.loads(path.read_text()) if path.exists() else None


def with_config(arguments: dict[str, Any]) -> dict[str, Any]:
    """A configuration goes by its bare name, so that the record holds wherever the project lies."""
    if "config" not in arguments:
        return arguments
    return arguments | {"config": ROOT / "configs" / f"{arguments['config']}.toml"}


def method_of(arguments: dict[str, Any]) -> Method:
    given = with_config(arguments)
    return plan(given.get("method"), given.get("config"), given.get("settings"), {}).method


def command_line(description: str, out: str) -> tuple[dict[str, Benchmark], Record, Path]:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=description, formatter_class=formatter)
    parser.add_argument("roots", nargs="+", type=Path, help="folders that hold benchmarks")
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / out)
    parser.add_argument(
        "--record",
        type=Path,
        default=cache_folder() / "results",
        help="where finished runs are kept",
    )
    parser.add_argument("--only", default="", help="make only the runs whose titles match this")
    arguments = parser.parse_args()
    benchmarks = find_benchmarks(arguments.roots)
    if not any(benchmark.shapes for benchmark in benchmarks.values()):
        parser.error(f"found no folder named {', '.join(benchmarks)}")
    return benchmarks, Record(arguments.record, arguments.only), arguments.out


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
