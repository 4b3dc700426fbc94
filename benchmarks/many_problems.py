"""How the benchmarks study's cost grows with the number of benchmarks, and of problems in each.

    python benchmarks/many_problems.py

Two models answer made-up problems, right or wrong. Each time is the processor's, the least of three, for
`archbook.compare` from a CSV to the terminal's text. Imports are not counted.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import archbook


def seconds(benchmarks, problems):
    index = pd.MultiIndex.from_product(
        [["base", "new"], [f"task{i}" for i in range(benchmarks)], range(problems)],
        names=["model", "task", "doc_id"],
    )
    scores = pd.DataFrame({"acc": np.random.default_rng(0).integers(2, size=len(index))}, index)
    with tempfile.TemporaryDirectory() as folder:
        scores.to_csv(file := Path(folder, "scores.csv"))
        times = []
        for _ in range(3):
            start = time.process_time()
            archbook.compare("benchmarks", file, "base", margin=1).to_text()
            times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    full = seconds(60, 10_000)
    print(f"60 benchmarks of 10,000 problems: {full:.2f} s")
    for size in ((6, 10_000), (60, 1000)):
        tenth = seconds(*size)
        print(f"{size[0]} of {size[1]:,}: {tenth:.2f} s; ten times as many cost {full / tenth:.1f}×")
