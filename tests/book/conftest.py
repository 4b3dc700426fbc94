"""A toy book whose pages take no time to execute: each shows the mean of a column of numbers.

A build's time goes on starting processes. So `run` and `build` call the command in this process, whose
children are forked from one server that has done all their imports. `start` runs it as a user does.
"""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest

from archbook.book import processes
from archbook.book.cache.inputs import environment
from archbook.cli import main

PRELOADED = [
    "archbook.book.execution.preload",
    "archbook.book.sphinx.render",
    "archbook.book.sphinx.extension",
    *("IPython.lib.lexers", "linkify_it", "myst_nb.sphinx_ext", "sphinx_design.extension"),
    *("sphinx_external_toc.events", "sphinxcontrib.bibtex"),
]
HELPER = """
import json
from hashlib import sha256
from pathlib import Path
from IPython.display import display
from archbook.common.errors import InputError

SCALE = 1.0
FIGURE = (
    '<figure class="ab-figure" data-name="line"><svg width="40" height="40"><g class="mark-line role-mark">'
    '<path stroke="red" d="M0,0L30,30"/></g></svg><span class="ab-save"></span></figure>'
)

def report(dataset):
    folder = Path(dataset)
    spec = json.loads((folder / "dataset.yml").read_text())
    exec(spec.get("code", ""))
    files = sorted(folder.glob("*.csv"))
    try:
        values = [float(line) for path in files for line in path.read_text().split()]
    except ValueError as error:
        raise InputError(f"{files[0].as_posix()}: {error}. Mend it.") from None
    mean = SCALE * sum(values) / len(values)
    names = {"study": folder.parent.name, "dataset": folder.name}
    finding = names | {
        "variant": "v", "slice": None, "kind": "mean", "estimate": mean, "interval": None, "claim": "below 5",
        "verdict": "supported" if mean < 5 else "contradicted", "expected": spec.get("expect"),
        "quantity": "mean", "unit": None, "role": "primary",
        "inputs": [{"path": p.as_posix(), "sha256": sha256(p.read_bytes()).hexdigest()} for p in files],
    }
    record = names | {"title": spec["title"], "has": spec.get("has", []), "notes": spec.get("notes", [])}
    record |= {"findings": [finding], "evidence": "simulated", "labels": {}}
    shown = {"text/html": f"<p>mean {mean}</p>{FIGURE}", "application/vnd.archbook.page+json": record}
    display(shown, raw=True)

def sum_up(summary):
    records = json.loads(Path(summary).read_text())
    lines = [" ".join([r["study"], r["dataset"], r["findings"][0]["verdict"]]) for r in records]
    display({"text/html": "<pre>" + chr(10).join(lines) + "</pre>"}, raw=True)
"""

TOC = """\
format: jb-book
root: chapters/openings/index
chapters:
  - file: chapters/toy
  - file: notes/about
"""


def _heed_ctrl_c():
    """Under `make test &`, the shell has every child ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@cache
def _import_path():
    """That of a new process. Other tests add to this one's, and so to the packages that a build records."""
    environment.cache_clear()
    code = "import json, sys; print(json.dumps(sys.path))"
    return json.loads(subprocess.check_output([sys.executable, "-P", "-c", code]))


@cache
def _start_server():
    from sphinx.application import builtin_extensions

    processes.fork_children_with(*PRELOADED, *builtin_extensions)
    processes.Child("starting", "os:getpid").result()


class ToyBook:
    def __init__(self, root):
        self.root = root
        self.html = root / "_build/html"

    def fill(self):
        self.write("_toc.yml", TOC)
        self.write("_config.yml", "title: Toy\n")
        self.write("lib/toy.py", HELPER)
        self.write("notes/about.md", "# About\n\nSome words.\n")
        self.chapter()
        self.notebook(
            "chapters/openings/index.ipynb",
            "# Front",
            ('summary = "_build/summaries/book.json"', "parameters"),
            ("import toy; toy.sum_up(summary)",),
        )
        self.dataset("a", "2.9")
        self.dataset("b", "7.0")
        return self

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def replace(self, name, old, new):
        """Edit a file and put its time stamp back."""
        path = self.root / name
        before, text = path.stat(), path.read_text()
        assert old in text
        path.write_text(text.replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def notebook(self, name, *cells, **metadata):
        """A cell is Markdown text, or a tuple of code and its tags."""
        notebook_cells = [
            {"cell_type": "markdown", "metadata": {}, "source": cell}
            if isinstance(cell, str)
            else {"cell_type": "code", "metadata": {"tags": cell[1:]}, "source": cell[0], "outputs": []}
            for cell in cells
        ]
        self.write(
            name,
            json.dumps({"cells": notebook_cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}),
        )

    def chapter(self, *more_cells, study="toy", **metadata):
        first = [
            "# Chapter",
            (f'dataset = "data/{study}/a"', "parameters"),
            ("import toy; toy.report(dataset)",),
        ]
        self.notebook(f"chapters/{study}.ipynb", *first, *more_cells, **metadata)

    def dataset(self, name, values, study="toy", **spec):
        self.write(f"data/{study}/{name}/dataset.yml", json.dumps({"title": f"Dataset {name}"} | spec))
        self.write(f"data/{study}/{name}/runs.csv", values)

    def start(self, *arguments, env=(), **options):
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "archbook", *map(str, arguments)],
            cwd=self.root,
            env=os.environ | dict(env),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "preexec_fn": _heed_ctrl_c}
            | options,
        )

    def run(self, *arguments, status=0, in_child=False, **options):
        """The options are those of `start`, and any of them implies `in_child`."""
        if in_child or options:
            process = self.start(*arguments, **options)
            out, err = process.communicate(timeout=240)
            exit_status = process.returncode
        else:
            exit_status, out, err = self._run_here(arguments)
        assert exit_status == status, err
        assert "Traceback" not in err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def _run_here(self, arguments):
        _start_server()
        exit_status = 0
        with (
            patch.multiple(sys, argv=["archbook", *map(str, arguments)], path=list(_import_path())),
            chdir(self.root),
            redirect_stdout(io.StringIO()) as out,
            redirect_stderr(io.StringIO()) as err,
        ):
            try:
                main()
            except SystemExit as exit:
                exit_status = exit.code or 0
        return exit_status, out.getvalue(), err.getvalue()

    def build(self, *arguments, **options):
        """The pages that ran, each with its reason."""
        self.log = self.run("build", *arguments, **options).stderr
        lines = [line.split("] ran ")[1] for line in self.log.splitlines() if "] ran " in line]
        return dict(line.rsplit(" (", 1)[0].split(": ", 1) for line in lines)

    def page(self, docname):
        return (self.html / f"{docname}.html").read_text()

    def estimates(self):
        findings = json.loads((self.html / "findings.json").read_text())["findings"]
        return {finding["dataset"]: finding["estimate"] for finding in findings}

    def output(self, folders=("html", "notebooks", "summaries")):
        paths = [path for name in folders for path in (self.root / "_build" / name).rglob("*")]
        return {path.relative_to(self.root): path.read_bytes() for path in paths if path.is_file()}

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return ToyBook(root)

    def processes(self):
        """Whatever still runs in the book's folder, as all that a command on it starts does."""
        ids = []
        for path in Path("/proc").glob("[0-9]*/cwd"):
            with suppress(OSError):
                if path.readlink().is_relative_to(self.root):
                    ids.append(int(path.parent.name))
        return ids

    @staticmethod
    def wait_until(condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)


@pytest.fixture
def unbuilt(tmp_path):
    return ToyBook(tmp_path / "toy book").fill()


@pytest.fixture(scope="session")
def first_build(tmp_path_factory):
    """Shared, so not to be changed."""
    book = ToyBook(tmp_path_factory.mktemp("first") / "toy book").fill()
    book.ran = book.build(in_child=True)
    return book


@pytest.fixture
def toy(first_build, tmp_path):
    """A built book of the test's own."""
    return first_build.copy(tmp_path / "toy book")


@pytest.fixture(scope="session")
def book_at():
    """For a book of any other kind, to run commands on."""
    return ToyBook


class Git:
    def __call__(self, folder, *arguments):
        settings = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        done = subprocess.run(["git", *settings, *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, folder):
        if not (folder / ".git").exists():
            self(folder, "init", "--initial-branch=main")
        self(folder, "add", "--all")
        self(folder, "commit", "--message=Change")
        return self(folder, "rev-parse", "HEAD")

    def share(self, folder, remote):
        """Commit a folder, and push it to a new bare repository."""
        self.commit(folder)
        self(folder, "init", "--bare", remote)
        self(folder, "remote", "add", "origin", remote)
        self(folder, "push", "origin", "main")
        return remote


@pytest.fixture(scope="session")
def git(need):
    need(shutil.which("git"), "needs git")
    return Git()


@pytest.fixture(scope="session")
def released_book(repo, git):
    """Make a book with no data in a folder, as a release's `init` did, from the repository's history."""

    def make(release, folder):
        new_book = "lib/archbook/book/scaffold/new_book"
        wanted = ["chapters", ".github", "_toc.yml", "_config.yml", new_book]
        with tempfile.TemporaryDirectory() as scratch:
            present = git(repo, "ls-tree", "--name-only", release, *wanted).split()
            if new_book in present:  # the first releases gave a book the project's front page, and no pins
                present.append("constraints.txt")
            git(repo, "archive", "-o", f"{scratch}/files.zip", release, *present)
            shutil.unpack_archive(f"{scratch}/files.zip", folder)
        if new_book in present:
            shutil.copy(folder / new_book / "index.ipynb", folder / "chapters/openings")
        (folder / ".github/workflows/tests.yml").unlink(missing_ok=True)
        for workflow in folder.glob(".github/workflows/*.yml"):
            text = workflow.read_text()
            workflow.write_text(text.replace("pip install .", "pip install -r requirements.txt"))
        (folder / "requirements.txt").write_text("./vendor/old.whl\n")
        return folder

    return make
