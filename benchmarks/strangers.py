"""How often the guide's command is right on other people's results, and how often after one pasted command.

    python benchmarks/strangers.py CLONES [--half untouched] [--only TEXT] [--show]

CLONES has a folder OWNER+NAME for each repository of strangers.csv, at the commit given there. `right` lists
the gap between two of its arms on each score that a reader could fairly choose, worked out in plain pandas:
the difference of the means over seeds, at each run's end or at the last step that all of them reach.
"""

import argparse
import csv
import json
import math
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

FIRST, PASTED, WARNED, WRONG, STUCK = OUTCOMES = (
    "right at the first try",
    "right after one pasted command",
    "another number, with a warning",
    "a wrong number, with no warning",
    "no answer",
)


def run(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    program = [sys.executable, "-m", "archbook", *command[1:], "--json"]
    return subprocess.run(program, cwd=folder, capture_output=True, text=True, check=False)


def judged(done: subprocess.CompletedProcess[str], row: dict[str, str]) -> str:
    findings = [] if done.returncode else json.loads(done.stdout)["findings"]
    gaps = [f for f in findings if f["kind"] == "gap" and row["slice"] in (f["slice"] or row["slice"])]
    # An arm's name may keep or lose what all the names share.
    named = [f for f in gaps if row["variant"] in f["variant"] or f["variant"] in row["variant"]]
    gap = min(
        named,
        key=lambda f: (abs(len(f["variant"]) - len(row["variant"])), len(f["slice"] or "")),
        default=None,
    )
    if gap is None or gap["estimate"] is None:
        return STUCK
    scale = (1, 100) if gap["unit"] == "points" else (1,)
    right = [float(one.rpartition("=")[2]) * times for one in row["right"].split("; ") for times in scale]
    if any(math.isclose(gap["estimate"], value, rel_tol=1e-4, abs_tol=1e-9) for value in right):
        return FIRST
    # That there are few seeds is no warning of a misreading.
    doubts = [e for e in gap["audit"] if e["status"] in ("warning", "failed") and e["name"] != "replicates"]
    return WARNED if doubts else WRONG


def outcome(row: dict[str, str], clones: Path, show: bool) -> str:
    folder = clones / row["repository"].replace("/", "+")
    done = run(["archbook", "compare", "ablation", row["path"], *shlex.split(row["flags"])], folder)
    if (first := judged(done, row)) != FIRST and show:
        print(done.stderr[:2500])
    offered = (line.strip() for line in done.stderr.splitlines())
    pasted = (run(shlex.split(line), folder) for line in offered if line.startswith("archbook compare "))
    return PASTED if first == STUCK and any(judged(one, row) == FIRST for one in pasted) else first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--half", choices=("developed", "untouched"))
    parser.add_argument("--only", default="", help="Repositories whose name holds this.")
    parser.add_argument("--show", action="store_true", help="Print what was said, where it was not right.")
    given = parser.parse_args()
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if given.only in row["repository"]]
    counts: Counter[str] = Counter()
    for row in (row for row in rows if given.half in (None, row["half"])):
        counts[found := outcome(row, given.clones, given.show)] += 1
        print(f"{row['repository']:60} {found}", flush=True)
    for name in OUTCOMES:
        print(f"{counts[name]:3} of {counts.total()}: {name}")


if __name__ == "__main__":
    main()
