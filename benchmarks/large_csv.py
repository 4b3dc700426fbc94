"""`archbook compare` on a large CSV, against `pandas.read_csv` alone.

The file holds simulated learning curves: 2 variants, 5 seeds and 2 benchmarks, in five columns. Each command
runs as its own process, start-up included, and the fastest of some rounds counts, the commands taking turns.
Times are processor time, and peak memory is the process's largest resident set. `compare` also hashes the
file and prints its findings.

Targets: at most twice pandas' time, no more than its memory, and 12 times its own on a tenth of the rows.
On 20,000 rows, it takes no longer than importing pandas and scipy.stats.

    python benchmarks/large_csv.py [--rows 10000000] [--rounds 3] [--interleaved]
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

TRUE_GAP = 2.0
FEW_ROWS = 20_000


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def write_curves(path: Path, rows: int, interleaved: bool) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    rng = np.random.default_rng(0)
    steps = rows // 20
    if interleaved:
        step, curve = np.divmod(np.arange(rows), 20)
    else:
        curve, step = np.divmod(np.arange(rows), steps)
    variant, benchmark, seed = curve // 10, curve // 5 % 2, curve % 5
    level = 40 + TRUE_GAP * variant + 10 * benchmark + rng.normal(0, 0.1, 20)[curve]
    table = {
        "variant": pa.array(["baseline", "linear"]).take(variant),
        "benchmark": pa.array(["math", "code"]).take(benchmark),
        "seed": seed,
        "step": step,
        "accuracy": (level - 20 * np.exp(-5 * step / steps) + rng.normal(0, 1, rows)).round(4),
    }
    pyarrow.csv.write_csv(pa.table(table), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measure(command: list[str]) -> tuple[Cost, str]:
    """Run a command, and return what it cost and what it printed."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    output = process.stdout.read() if process.stdout else ""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    resident = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, resident / 1e6), output


def compare(path: Path) -> Cost:
    flags = ["--baseline", "baseline", "--margin", "1", "--json"]
    cost, output = measure(
        [sys.executable, "-m", "archbook", "compare", "linear-attention", str(path), *flags]
    )
    gaps = [f["estimate"] for f in json.loads(output)["findings"] if f["kind"] == "gap" and f["slice"]]
    if len(gaps) != 2 or any(abs(gap - TRUE_GAP) > 0.3 for gap in gaps):
        sys.exit(f"compare gave the gaps {gaps}, not about {TRUE_GAP}")
    return cost


def read_csv(path: Path) -> Cost:
    return measure([sys.executable, "-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", str(path)])[0]


def import_libraries() -> Cost:
    return measure([sys.executable, "-c", "import pandas, scipy.stats"])[0]


def print_ratios(title: str, rows: list[tuple[str, float, float, str, float]]) -> None:
    """Print a table of rows: a name, archbook's cost, the other's, their unit and the target ratio."""
    print(f"| {title} | `archbook compare` | Against | Ratio | Target |")
    print("|---|---|---|---|---|")
    for name, cost, other, unit, target in rows:
        outcome = "met" if cost <= target * other else "missed"
        costs = f"{cost:.1f} {unit} | {other:.1f} {unit}"
        print(f"| {name} | {costs} | {cost / other:.2f}× | {target}×, {outcome} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--interleaved", action="store_true", help="order the rows by step, not by run")
    arguments = parser.parse_args()
    rows = arguments.rows // 200 * 200
    with tempfile.TemporaryDirectory() as folder:
        sizes = {Path(folder, f"{size}.csv"): size for size in (rows, rows // 10, FEW_ROWS)}
        large = Path(folder, f"{rows}.csv")
        # In a process of its own, as a child's peak memory starts from its parent's.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.starmap(write_curves, [(path, size, arguments.interleaved) for path, size in sizes.items()])
        megabytes = large.stat().st_size / 1e6
        rounds = [
            (read_csv(large), import_libraries(), *map(compare, sizes)) for _ in range(arguments.rounds)
        ]
    pandas, imports, whole, tenth, few = (min(costs) for costs in zip(*rounds, strict=True))
    ratios = [
        ("Time, against `pandas.read_csv`", whole.seconds, pandas.seconds, "s", 2),
        ("Peak memory, against `pandas.read_csv`", whole.megabytes, pandas.megabytes, "MB", 1),
        (f"Time, against its own on {rows // 10:,} rows", whole.seconds, tenth.seconds, "s", 12),
        (f"Time on {FEW_ROWS:,} rows, against imports alone", few.seconds, imports.seconds, "s", 1),
    ]
    print_ratios(f"{rows:,} rows, {megabytes:.0f} MB", ratios)


if __name__ == "__main__":
    main()
