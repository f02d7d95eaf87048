"""The record of benchmark runs: one file of JSON lines, sorted, with a line for each run.

It is committed, and the results page is written from it. So a partial rerun changes only its rows.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from geojax._base.files import cache_folder, replacing
from geojax.evaluation.metrics import METRICS

Result = dict[str, Any]

_KEPT = (
    "text", "accuracy", *METRICS, "shrec16", "copied", "confidence", "error", "known", "unknown",
    "auroc", "precision", "inputs",
)  # fmt: skip


def read_record(path: Path) -> dict[str, Result]:
    """Return each recorded run's result under its title."""
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return {row.pop("run"): row for row in map(json.loads, lines)}


def write_row(path: Path, title: str, result: Result) -> None:
    """Add or replace one run, with no more of its result than the page shows."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "record.lock"), replacing(path) as scratch:
        rows = sorted((read_record(path) | {title: _summary(result)}).items())
        scratch.write_text(
            "".join(json.dumps({"run": t, **row}) + "\n" for t, row in rows), "utf-8"
        )


def _summary(result: Result) -> Result:
    """Return the parts of a `result` that the results page shows, rounded to six decimals."""
    row = {name: result[name] for name in _KEPT if name in result}
    if "confusion" in result:
        confusion = np.array(result["confusion"])
        tested = confusion.sum(axis=1) > 0
        row["class_mean"] = np.mean(confusion.diagonal()[tested] / confusion.sum(axis=1)[tested])
        row["deviation"] = result["deviation"]
        row["without_copies"] = (result["without_copies"] or {}).get("accuracy")
    if repeats := result.get("weights"):
        row["weights"] = {name: np.mean([each[name] for each in repeats]) for name in repeats[0]}
    row |= {
        "failures": len(result.get("failures", ())) or None,
        "copied": row.get("copied") or None,
    }
    row["seconds"] = round(result["seconds"], 1) if "seconds" in result else None
    text = json.dumps({name: value for name, value in row.items() if value is not None})
    return json.loads(text, parse_float=lambda number: round(float(number), 6))
