"""`archbook compare` on files that are sparse or past a limit, against their own start-up.

Each command runs as its own process. Times are processor time, and memory is the largest resident set.

Held as rows times columns, the sparse file would take 3.6 GB. A refusal should cost little but start-up.

    python benchmarks/odd_sizes.py
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

KEYS, RECORDS, FILES = 10_000, 40_000, 201_000


def write_inputs(folder: Path) -> None:
    for name, keys, records in (("tiny.jsonl", 1, 4), ("sparse.jsonl", KEYS, RECORDS)):
        rows = (
            {"variant": "ab"[row % 2], "step": row // 2, "loss": 3 + row % 2 / 10, f"k{row % keys}": 1}
            for row in range(records)
        )
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    with (folder / "huge.json").open("w") as file:
        file.write("[\n")
        for _ in range(1100):
            file.write('  {\n    "step": 1,\n    "loss": 2.5\n  },\n' * 26_000)
    for index in range(FILES):
        (run := folder / "tree" / str(index // 1000)).mkdir(parents=True, exist_ok=True)
        (run / f"{index}.csv").touch()


def measure(path: Path, status: int) -> tuple[float, float]:
    command = [sys.executable, "-m", "archbook", "compare", "ablation", str(path), "--baseline", "a"]
    command += ["--metric", "loss"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, ended, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(ended) != status:
        sys.exit(f"{path.name} did not end with status {status}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    inputs = {
        "Four records": ("tiny.jsonl", 0),
        f"{RECORDS:,} records with {KEYS:,} sparse keys": ("sparse.jsonl", 0),
        "Refusing a JSON document over 1 GiB": ("huge.json", 2),
        f"Refusing {FILES:,} files": ("tree", 2),
    }
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(Path(scratch))
        costs = {title: measure(Path(scratch, name), status) for title, (name, status) in inputs.items()}
    time, memory = costs["Four records"]
    print("| Input | Time | Against four records | Memory | Against four records |\n|---|--:|--:|--:|--:|")
    for title, (seconds, megabytes) in costs.items():
        print(
            f"| {title} | {seconds:.1f} s | {seconds / time:.2f} "
            f"| {megabytes:.0f} MB | {megabytes / memory:.2f} |"
        )


if __name__ == "__main__":
    main()
