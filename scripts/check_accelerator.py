"""Compare every JAX path of geojax on a GPU or a TPU with the CPU's result, and time both.

python scripts/check_accelerator.py [--quick] [--only PATTERN]

The checks run twice, in one process after the other: first on the CPU, and then on the devices that
JAX chooses. Nothing is downloaded, and the image networks get random weights. The exit status is 1
if a check fails, or differs from the CPU by more than rounding.
"""

import argparse
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# A row of the table: the check, its error, the limit of that, three times, and the verdict.
_ROW = "{:<34} {:>8} {:>8} {:>9} {:>9} {:>10}  {}"
# A check is repeated, up to five times, until that has taken this long. Its best time is reported.
_REPEAT_SECONDS = 0.5


class Measurement(NamedTuple):
    """One check's `arrays`, its `tolerance`, and the seconds of its `first` and its `best` call."""

    arrays: list[np.ndarray]
    tolerance: float
    first: float
    best: float


def measure(options: argparse.Namespace) -> None:
    """Run the checks on this process's devices, and write the outcomes to `options.record`."""
    import jax
    from accelerator_checks import GROUPS, Workspace

    workspace = Workspace(options.record.parent, options.quick)
    outcomes: dict[str, Measurement | str] = {}
    for group in (group for group in GROUPS if re.search(options.only, group.__name__)):
        print(f"{options.record.stem}: {group.__name__}", file=sys.stderr, flush=True)
        name = group.__name__
        try:
            for name, call, tolerance in group(workspace):
                seconds: list[float] = []
                while len(seconds) < 2 or (len(seconds) < 6 and sum(seconds[1:]) < _REPEAT_SECONDS):
                    start = time.perf_counter()
                    arrays = list(map(np.asarray, jax.tree.leaves(call())))
                    seconds.append(time.perf_counter() - start)
                outcomes[name] = Measurement(arrays, tolerance, seconds[0], min(seconds[1:]))
        except Exception as error:  # the other groups should still be checked
            traceback.print_exc()
            name = f"{group.__name__}, after {name}" if name in outcomes else name
            outcomes[name] = f"FAILED with {type(error).__name__}, which ended its group"
    device = jax.local_devices()[0]
    about = f"{jax.local_device_count()} x {device.device_kind}, JAX {jax.__version__}"
    options.record.write_bytes(pickle.dumps((device.platform, about, outcomes)))


def run_process(record: Path, environment: dict[str, str]) -> Any:
    """Run `measure` in a new process with this `environment`, and return what it recorded."""
    command = [sys.executable, __file__, *sys.argv[1:], "--record", str(record)]
    cache = {"GEOJAX_CACHE": str(record.with_name("cache"))}
    if subprocess.run(command, env=os.environ | cache | environment, check=False).returncode:
        sys.exit(f"The checks on the {record.stem} crashed: see the messages above.")
    return pickle.loads(record.read_bytes())


def relative_error(found: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """Return the largest difference in any array, as a share of that array's largest entry."""
    pairs = zip(found, expected, strict=True)
    return float(np.max([np.abs(a - b).max() / (np.abs(b).max() or 1) for a, b in pairs]))


def report(on_cpu: dict[str, Any], on_device: dict[str, Any]) -> int:
    """Print a row for each check, and return the number that did not pass."""
    print(_ROW.format("Check", "Error", "Limit", "CPU ms", "Device ms", "First call", "").rstrip())
    failures = 0
    for name in on_cpu | on_device:
        cpu, device = (side.get(name, "NOT RUN") for side in (on_cpu, on_device))
        if isinstance(cpu, str) or isinstance(device, str):
            cells, verdict = [""] * 5, device if isinstance(device, str) else f"{cpu} on the CPU"
        else:
            error = relative_error(device.arrays, cpu.arrays)
            times = (f"{1000 * seconds:,.1f}" for seconds in (cpu.best, device.best))
            cells = [f"{error:.0e}", f"{cpu.tolerance:.0e}", *times, f"{device.first:.2f} s"]
            verdict = "ok" if error <= cpu.tolerance else "DIFFERS"
        failures += verdict != "ok"
        print(_ROW.format(name, *cells, verdict))
    return failures


def main() -> None:
    """Run the checks on both sides, and compare them."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--quick", action="store_true", help="use tiny inputs, to try the script")
    parser.add_argument("--only", default="", metavar="PATTERN", help="run the groups that match")
    parser.add_argument("--record", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.record:
        measure(options)
        return
    with tempfile.TemporaryDirectory() as folder:
        *_, on_cpu = run_process(Path(folder, "CPU"), {"JAX_PLATFORMS": "cpu"})
        platform, about, on_device = run_process(Path(folder, "device"), {})
    if not on_cpu:
        parser.error(f"no group of scripts/accelerator_checks.py matches {options.only!r}")
    print(f"Device: {about}")
    if platform == "cpu":
        print("JAX finds no accelerator here, so the CPU is compared with itself.")
    failures = report(on_cpu, on_device)
    print(f"{failures} of {len(on_cpu | on_device)} checks did not pass.")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
