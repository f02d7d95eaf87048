"""Score `deepgm` and `gm` on a collection from an empty cache, with the time and memory it takes.

    python scripts/scores.py DATA [options of `geojax evaluate`]

The first row of the table includes describing the shapes; the second finds them in the cache.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import Any

import psutil
from reporting import accuracy, retrieval


def evaluate(arguments: list[str], cache: str) -> tuple[dict[str, Any], float, float]:
    """The result, the seconds, and the most gigabytes seen in any one worker."""
    command = [sys.executable, "-m", "geojax", "evaluate", *arguments, "--json"]
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as printed:
        process = psutil.Popen(command, stdout=printed, env=os.environ | {"GEOJAX_CACHE": cache})
        while process.poll() is None:
            try:
                peak = max([peak, *(worker.memory_info().rss for worker in process.children())])
            except psutil.Error:
                continue
            time.sleep(0.05)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        printed.seek(0)
        return json.load(printed), time.perf_counter() - start, peak / 1e9


def main() -> None:
    if not sys.argv[1:] or "--help" in sys.argv:
        sys.exit(__doc__)
    print("| Method | Scores | Seconds | GB a worker |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as cache:
        for method in ("deepgm", "gm"):
            result, seconds, peak = evaluate([*sys.argv[1:], "--method", method], cache)
            scores = accuracy(result) if result["task"] == "classify" else retrieval(result)
            print(f"| {method} | {scores} | {seconds:.0f} | {peak:.2f} |", flush=True)


if __name__ == "__main__":
    main()
