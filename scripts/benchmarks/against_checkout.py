"""Time one command with this checkout and with another, each from an empty cache.

    python scripts/benchmarks/against_checkout.py CHECKOUT index /path/to/shapes --out index

The command runs in a scratch folder, so give its inputs as absolute paths. Numba compiles its
kernels on their first use in a checkout, so run a small job before the one that counts.
"""

import argparse
import tempfile
from pathlib import Path

from stages.commands import run_command


def main() -> None:
    """Print the time and the peak memory with each checkout, and the ratio of the times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments, seconds = parser.parse_args(), []
    for name, code in (
        ("This checkout", Path(__file__).parents[2]),
        ("The other", arguments.checkout),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            run = run_command(arguments.command, folder, folder / "cache", code.resolve())
        seconds.append(run.seconds)
        print(f"{name}: {run.seconds:.1f} s, {run.peak} GB", flush=True)
    print(f"Times as fast: {seconds[1] / seconds[0]:.2f}")


if __name__ == "__main__":
    main()
