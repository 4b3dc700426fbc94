"""Time `archbook build` on books of 10 and of 100 datasets.

    python benchmarks/build_scaling.py [--dataset STUDY/NAME]

Each book is this one's chapters with copies of a single dataset. No page shares work with another, so copies
cost what different datasets would. Every book also has the same front page and openings, whose cost does not
grow; a book with no dataset measures it, and the last column leaves it out. Times are wall-clock.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from build import ARCHBOOK, REPO, copy_book, edit_dataset, timed

from archbook.web.assets import vega_bundle


def time_book(dataset, count):
    with tempfile.TemporaryDirectory() as temporary:
        root = copy_book(Path(temporary)).root
        shutil.rmtree(root / "data")
        copies = [root / "data" / f"{dataset}-{number:03}" for number in range(count)]
        for copy in copies:
            shutil.copytree(REPO / "data" / dataset, copy)
        cold = timed([*ARCHBOOK, "build"], root)
        for copy in copies[:1]:
            edit_dataset(copy)
        changed = timed([*ARCHBOOK, "build"], root)
        return cold, changed, min(timed([*ARCHBOOK, "build"], root) for _ in range(3))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", default="parameter-reuse/kaplan-paper", metavar="STUDY/NAME")
    dataset = parser.parse_args().dataset

    vega_bundle()
    empty, few, many = (time_book(dataset, count) for count in (0, 10, 100))
    print("| Build | 10 datasets (s) | 100 datasets (s) | Ratio | Ratio, less an empty book |")
    print("|---|---|---|---|---|")
    for index, name in enumerate(("Cold", "One dataset changed", "Nothing changed")):
        net = f"{(many[0] - empty[0]) / (few[0] - empty[0]):.1f}" if name == "Cold" else ""
        print(f"| {name} | {few[index]:.2f} | {many[index]:.2f} | {many[index] / few[index]:.1f} | {net} |")


if __name__ == "__main__":
    main()
