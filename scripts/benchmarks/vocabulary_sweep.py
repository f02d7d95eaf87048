"""Reproduce Liu et al.'s Figure 2: the accuracy of `dbn` on SHREC 2007 by vocabulary size.

    python scripts/benchmarks/vocabulary_sweep.py FOLDER...

The folders are searched as in results.py, and the two scripts share their record of finished runs.
"""

import sys
from pathlib import Path

from experiments import Benchmark, Runner, command_line
from reporting import sweep

# The sizes of vocabulary that are tried.
WORDS = (500, 750, 1000, 1500, 2000, 2500, 3000)
# The shares of the shapes that are trained on, each of which gives one curve.
SHARES = (0.2, 0.5, 0.8)


def vocabulary_sweep(benchmark: Benchmark, runner: Runner, path: Path) -> str:
    """Score `dbn` for all `WORDS` and `SHARES`, plot that into `path`, and return the table."""
    curves = {
        f"trained on {share:.0%}": {
            words: runner.evaluate(
                benchmark, method="dbn", settings={"words": words}, train_fraction=share
            )
            for words in WORDS
        }
        for share in SHARES
    }
    return sweep(curves, "Words", f"dbn on {benchmark.title}, one split", path)


if __name__ == "__main__":
    benchmarks, runner, out = command_line(__doc__, "reference/figures/vocabulary.png")
    if not benchmarks["shrec07"].shapes:
        sys.exit("found no folder named shrec07")
    print(vocabulary_sweep(benchmarks["shrec07"], runner, out))
