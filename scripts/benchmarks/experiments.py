"""Find the benchmarks, and make or recall their runs, for the scripts that score methods."""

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

from filelock import FileLock, Timeout
from record import Result, read_record, write_row

import geojax
from geojax._base.files import cache_folder
from geojax.copies.sets import find_copy_sets
from geojax.data.records import Collection
from geojax.evaluation.experiment import plan_experiment
from geojax.methods.models.adapting import adapt
from geojax.methods.models.inputs import extract_for

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Benchmark:
    """An entry of `benchmarks.toml`, with its shapes if they were found.

    Retrieval without labels ranks `part` of it, or else all. `upright` has the setting that names
    its up axis, for the methods that take one. `methods` limits those that are run. `measured`
    describes the copy that was run, and is empty if none ever was.
    """

    title: str
    credit: str
    paper: str
    source: str = ""
    caveat: str = ""
    held_out: str = ""
    part: str | None = None
    methods: list[str] = field(default_factory=list)
    upright: dict[str, str] = field(default_factory=dict)
    protocol: dict[str, Any] = field(default_factory=dict)
    quoted: dict[str, str] = field(default_factory=dict)
    quoted_retrieval: dict[str, str] = field(default_factory=dict)
    quoted_contest: dict[str, str] = field(default_factory=dict)
    variants: list[dict[str, Any]] = field(default_factory=list)
    shapes: Collection | None = None
    measured: str = ""

    @cached_property
    def contents(self) -> str:
        """A digest of the files' names, sizes, labels and splits, which identifies this copy of the
        set.
        """
        files = [
            (m.shape.name, m.shape.stat().st_size, m.label, m.split) for m in self.shapes.members
        ]
        return _digest(files)

    def training_part(self) -> Self:
        """Return the training part as a benchmark of its own, for validation."""
        members = self.shapes and [
            replace(m, split=None) for m in self.shapes.part("train").members
        ]
        return replace(
            self, title=f"{self.title} validation", shapes=members and Collection(tuple(members))
        )


def find_benchmarks(roots: Sequence[Path], record: Path) -> dict[str, Benchmark]:
    """Return every benchmark of `benchmarks.toml`, with its shapes if they are under the `roots`.

    A benchmark is a folder of its name in any case, with class folders or with a label file
    `labels/NAME*.csv` or `.cla` in any of the roots.
    """
    table = tomllib.loads(Path(__file__).with_name("benchmarks.toml").read_text("utf-8"))
    folders = {path.name.lower(): path for root in reversed(roots) for path in root.iterdir()}
    label_files = [path for root in roots for path in sorted(root.glob("labels/*"))]
    found = {}
    for name, about in table.items():
        labels = next((path for path in label_files if path.name.lower().startswith(name)), None)
        key, shapes = f"{about['title']}: data", None
        if name in folders:
            shapes = geojax.open_collection(folders[name], labels).labelled()
            source = f"`{labels.name}`" if labels else "its folders"
            text = f"{len(shapes.members):,} shapes in {len(shapes.classes)} classes, from {source}"
            write_row(record, key, {"text": text})
        measured = read_record(record).get(key, {}).get("text", "")
        found[name] = Benchmark(**about, shapes=shapes, measured=measured)
    return found


@dataclass(frozen=True)
class Runner:
    """Returns the recorded result of a run, and makes the run first if the record lacks it.

    Only runs whose titles match `only` are made, and with `again` even those that are recorded.
    Several processes may share the `record`: each leaves alone the runs that another is making.
    """

    record: Path
    only: str = ""
    again: bool = False
    made: set[str] = field(default_factory=set)

    def evaluate(self, benchmark: Benchmark, **arguments: Any) -> Result | None:
        """Return the scores of `geojax.evaluate`, with the processor `seconds` of one repeat."""
        arguments = {name: value for name, value in arguments.items() if value is not None}
        method = method_of(arguments)

        def work() -> Result:
            part = arguments.get("part")
            shapes = benchmark.shapes.part(part) if part else benchmark.shapes
            extract_for(*adapt(method, shapes, None), None, fingerprints=True)
            find_copy_sets(shapes, None, None)
            start = time.process_time()
            result = geojax.evaluate(benchmark.shapes, **with_config(arguments)).as_json()
            return result | {"seconds": (time.process_time() - start) / result["repeats"]}

        return self.recall([benchmark], method, arguments, work)

    def recall(
        self,
        on: Sequence[Benchmark],
        method: geojax.Method,
        about: dict[str, Any],
        work: Callable[[], Result],
    ) -> Result | None:
        """Return the recorded result of a run `on` some benchmarks, after doing the `work` if it is
        due.

        The result is None if the run is not recorded, and is not for this process to make.
        """
        rest = {name: value for name, value in about.items() if name != "method"}
        title = f"{' and '.join(b.title for b in on)}: {method.name} {_words(rest)}".strip()
        if all(b.shapes for b in on) and re.search(self.only, title) and title not in self.made:
            # A run is out of date once its shapes, its settings or a descriptor have changed.
            inputs = _digest([[b.contents for b in on], method.settings, method.versions])[:8]
            (cache_folder() / "runs").mkdir(parents=True, exist_ok=True)
            try:
                with FileLock(cache_folder() / "runs" / _digest(title), blocking=False):
                    if (
                        self.again
                        or read_record(self.record).get(title, {}).get("inputs") != inputs
                    ):
                        print(title, file=sys.stderr, flush=True)
                        write_row(self.record, title, work() | {"inputs": inputs})
                        self.made.add(title)
            except Timeout:
                pass
        return read_record(self.record).get(title)


def with_config(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the `arguments` with a configuration's bare name replaced by its path.

    The record holds the bare name, so that it is valid wherever the project lies.
    """
    if "config" not in arguments:
        return arguments
    return arguments | {"config": ROOT / "configs" / f"{arguments['config']}.toml"}


def method_of(arguments: dict[str, Any]) -> geojax.Method:
    """Return the method that `geojax.evaluate` would use with these `arguments`."""
    given = with_config(arguments)
    return plan_experiment(
        given.get("method"), given.get("config"), given.get("settings"), {}
    ).method


def command_line(description: str, out: str) -> tuple[dict[str, Benchmark], Runner, Path]:
    """Parse the shared command line, and return the benchmarks, the runner and the output path."""
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=description, formatter_class=formatter)
    parser.add_argument("roots", nargs="*", type=Path, help="folders that hold benchmarks")
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / out)
    parser.add_argument("--record", type=Path, default=ROOT / "docs" / "results.jsonl")
    parser.add_argument("--only", default="", help="make only the runs whose titles match this")
    parser.add_argument("--again", action="store_true", help="make them even if they are recorded")
    arguments = parser.parse_args()
    benchmarks = find_benchmarks(arguments.roots, arguments.record)
    if arguments.roots and not any(benchmark.shapes for benchmark in benchmarks.values()):
        parser.error(f"found no folder named {', '.join(benchmarks)}")
    return benchmarks, Runner(arguments.record, arguments.only, arguments.again), arguments.out


def _words(arguments: dict[str, Any]) -> str:
    """Return the `arguments` as sorted `name=value` words, for a run's title."""
    pairs = sorted(arguments.items())
    return " ".join(
        _words(v) if isinstance(v, dict) else f"{name}={v}".lower() for name, v in pairs
    )


def _digest(value: Any) -> str:
    """Return a short digest of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
