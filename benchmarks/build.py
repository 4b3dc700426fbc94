"""Time `archbook build` on a copy of this book, against the plain stack and against Quarto.

    python benchmarks/build.py [--quarto COMMAND] [--repeats N] [--datasets GLOB...]

The plain stack is the `papermill` command once per page, then `jupyter-book build` on the same pages with
the same theme. It cannot tell what changed, so it does all of that every time and is timed once a repeat.
Only those commands are timed, not the copying between them.

`--datasets` keeps only the matching folders of data/, as in `--datasets "sparse-attention/*"`.

"Cold" starts without `_build`. "One dataset changed" edits a digit in a CSV (or a comment in dataset.yml,
where there is no decimal to edit), for each dataset in turn; the table gives the median and the slowest.
"Nothing changed" is the median of five. The bundle of Vega's scripts is made first, for every builder.

Each command gets two times. The clock's runs from its start to its exit, and is sound only on an idle
machine. Processor time is that of every process that it started, and so gives no credit for using several
cores. Collecting it needs Linux.

Quarto renders the same cells as a website with `freeze: auto`, for one edited dataset. It is timed if it is
on PATH, or given as in `--quarto "micromamba run -p DIR quarto"`, and adds about as long as the plain stack.
"""

import argparse
import ctypes
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import yaml

from archbook.book import notebooks
from archbook.book.contents import Contents
from archbook.book.layout import Book
from archbook.report.html.assets import vega_bundle

REPO = Path(__file__).resolve().parent.parent
SCRIPTS = Path(sys.executable).parent
ARCHBOOK = [sys.executable, "-m", "archbook"]
PR_SET_CHILD_SUBREAPER = 36


def timed(command, folder):
    """Processor seconds and clock seconds."""
    # A process that outlives its parent then becomes our child, so that its time is counted.
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("Cannot count the time of every process.")
    variables = os.environ | {"QUARTO_PYTHON": sys.executable}
    used, began = sum(os.times()[2:4]), time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    clock = time.perf_counter() - began
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    with suppress(ChildProcessError):
        while os.wait():
            pass
    return np.array([sum(os.times()[2:4]) - used, clock])


def median(times):
    return np.median(list(times), axis=0)


def copy_book(root, patterns):
    shutil.copytree(REPO / "chapters", root / "chapters")
    for path in {path for pattern in patterns for path in (REPO / "data").glob(pattern)}:
        target = root / path.relative_to(REPO)
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            shutil.copytree(path, target)
        else:
            shutil.copy(path, target)
    if not (root / "data/ablation").exists():
        (root / "chapters/memo.md").write_text("# A memo with no datasets to quote")
    for name in ("_config.yml", "_toc.yml"):
        shutil.copy(REPO / name, root)
    return Book(root)


def edit_dataset(folder):
    """Change the last digit of a long decimal in the largest CSV that it reads; failing that, a comment."""
    used = [path for path in folder.glob("*.csv") if path.name in (folder / "dataset.yml").read_text()]
    for path in sorted(used, key=lambda path: -path.stat().st_size):
        text = path.read_bytes()
        if numbers := list(re.finditer(rb"\.\d{3,}(?=,|\r?\n)", text)):
            end = numbers[-1].end()
            digit = b"2" if text[end - 1 : end] == b"1" else b"1"
            path.write_bytes(text[: end - 1] + digit + text[end:])
            return
    with (folder / "dataset.yml").open("a") as spec:
        spec.write("\n# edited\n")


def time_archbook(book, datasets):
    """The times of a cold build, of a build after each dataset's edit, and of one with nothing to do."""
    shutil.rmtree(book.build, ignore_errors=True)
    cold = timed([*ARCHBOOK, "build"], book.root)
    findings, changed = book.html / "findings.json", []
    for dataset in datasets:
        before = findings.read_bytes()
        edit_dataset(book.root / dataset)
        changed.append(timed([*ARCHBOOK, "build"], book.root))
        if findings.read_bytes() == before:
            sys.exit(f"The edit to {dataset} did not reach findings.json.")
    return cold, changed, median(timed([*ARCHBOOK, "build"], book.root) for _ in range(5))


def time_plain(book, contents, site):
    """The time of papermill and Jupyter Book. It needs the summaries that an archbook build has left."""
    shutil.rmtree(site, ignore_errors=True)
    shutil.copytree(book.root / "chapters", site / "chapters", ignore=shutil.ignore_patterns("*.ipynb"))
    config = yaml.safe_load((book.root / "_config.yml").read_text())
    config.setdefault("sphinx", {})["extra_extensions"] = ["archbook.book.sphinx.extension"]
    (site / "_config.yml").write_text(yaml.safe_dump(config))
    (site / "_toc.yml").write_text(yaml.safe_dump(contents.toc))
    seconds = 0
    for page in filter(lambda page: page.notebook, contents.pages):
        output = site / f"{page.docname}.ipynb"
        output.parent.mkdir(parents=True, exist_ok=True)
        parameters = ["-p", "dataset", page.dataset] if page.dataset else []
        seconds += timed([SCRIPTS / "papermill", page.source, output, *parameters], book.root)
    return seconds + timed([SCRIPTS / "jupyter-book", "build", "."], site)


def as_quarto(cell, page):
    if cell["cell_type"] != "code":
        return cell["source"]
    code = cell["source"]
    if page.dataset and notebooks.has_tag(cell, "parameters"):
        code = notebooks.with_dataset(code, page.dataset)
    return f"```{{python}}\n{code}\n```"


def time_quarto(quarto, book, contents, dataset):
    """A sentence with Quarto's three times."""
    pages = [page for page in contents.pages if page.notebook]
    for page in pages:
        path = book.root / f"{page.docname}.qmd"
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n\n".join(as_quarto(cell, page) for cell in page.notebook["cells"]) + "\n")
    project = {"type": "website", "execute-dir": "project", "render": [f"{p.docname}.qmd" for p in pages]}
    settings = {"project": project, "execute": {"freeze": "auto", "daemon": False}, "jupyter": "python3"}
    (book.root / "_quarto.yml").write_text(yaml.safe_dump(settings))

    cold = timed([*quarto, "render"], book.root)
    unchanged = timed([*quarto, "render"], book.root)
    edit_dataset(book.root / dataset)
    frozen = book.root / "_freeze" / dataset.removeprefix("data/") / "execute-results/html.json"
    before = frozen.read_bytes()
    changed = timed([*quarto, "render"], book.root)
    stale = ", and stale" if frozen.read_bytes() == before else ""
    return (
        f"{cold[0]:.1f} s cold, {changed[0]:.1f} s for one change{stale}, and {unchanged[0]:.1f} s for none"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quarto", default=shutil.which("quarto"), metavar="COMMAND")
    parser.add_argument("--repeats", type=int, default=1, metavar="N")
    parser.add_argument("--datasets", nargs="+", default=["*/*", "*.md"], metavar="GLOB")
    options = parser.parse_args()

    vega_bundle()
    with tempfile.TemporaryDirectory() as temporary:
        book = copy_book(Path(temporary, "book").resolve(), options.datasets)
        contents = Contents(book, print)
        datasets = [page.dataset for page in contents.pages if page.dataset]
        archbook, plain = [], []
        for _ in range(options.repeats):
            archbook.append(time_archbook(book, datasets))
            plain.append(time_plain(book, contents, Path(temporary, "plain")))
        quarto = None
        if options.quarto:
            quarto = time_quarto(shlex.split(options.quarto), book, contents, datasets[0])

    colds, changes, unchanged = zip(*archbook, strict=True)
    per_dataset = median(changes)
    slowest = per_dataset[:, 0].argmax()
    rows = {
        "Cold": median(colds),
        "One dataset changed, median": median(per_dataset),
        f"One dataset changed, slowest ({datasets[slowest].removeprefix('data/')})": per_dataset[slowest],
        "Nothing changed": median(unchanged),
    }
    executed = sum(bool(page.notebook) for page in contents.pages)
    load = os.getloadavg()[1]
    print(f"{executed} notebooks, {len(datasets)} datasets, {os.cpu_count()} cores, load {load:.1f}.\n")
    print("| Build | Processor (s) | Faster by | Clock (s) | Faster by |\n|---|--:|--:|--:|--:|")
    print("| The plain stack, always | {:.1f} | | {:.1f} | |".format(*median(plain)))
    for name, times in rows.items():
        speedups = median(plain) / times
        cells = (f"{seconds:.2f} | {speedup:.1f}×" for seconds, speedup in zip(times, speedups, strict=True))
        print(f"| {name} | {' | '.join(cells)} |")
    if quarto:
        print(f"\nIn processor time, Quarto takes {quarto}.")


if __name__ == "__main__":
    main()
