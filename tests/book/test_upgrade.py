"""`archbook upgrade`, on the chapters, workflows and settings of each release."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import yaml

import archbook
from archbook.book.contents import Contents
from archbook.book.layout import GUARD, Book
from archbook.book.scaffold.template import template_paths
from archbook.book.scaffold.upgrade import RELEASED, digest, is_upgradable

RELEASES = [path.parent.name for path in Path(__file__).parents[1].glob("released/*/findings.json")]
CHAPTER, SWAP = "chapters/sparse-attention.ipynb", "chapters/sparse-attention-swap.ipynb"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_released_file_is_known(released_book, tmp_path):
    digests = {}
    for release in RELEASES:
        book = released_book(release, tmp_path / release)
        for path, content in contents(book).items():
            name = path.relative_to(book).as_posix()
            if is_upgradable(name) and not name.startswith("lib/"):
                digests.setdefault(name, set()).add(digest(name, content))
    known = {name: sorted(digests[name]) for name in sorted(digests)}
    if os.environ.get("ARCHBOOK_SNAPSHOTS") == "write":
        RELEASED.write_text(json.dumps(known, indent=1) + "\n")
    assert json.loads(RELEASED.read_text()) == known


@pytest.mark.parametrize("release", RELEASES)
def test_what_was_never_edited_becomes_todays(released_book, release, run, repo, tmp_path):
    book = released_book(release, tmp_path / "book")
    config = yaml.safe_load((book / "_config.yml").read_text())
    (book / ".github/workflows/deploy.yml").unlink()
    # Run and saved in JupyterLab, then checked out on Windows.
    notebook = nbformat.read(book / CHAPTER, 4)
    notebook.cells[-1].update(execution_count=9, outputs=[nbformat.v4.new_output("stream", text="ran")])
    notebook.cells.append(nbformat.v4.new_code_cell(""))
    (book / CHAPTER).write_text(nbformat.writes(notebook), newline="\r\n")

    done = run("upgrade", book)

    assert done.status == 0, done.err
    assert f"Replaced {CHAPTER}." in done.out and f"Wrote {SWAP}." in done.out and "Kept" not in done.out
    assert "warning: requirements.txt" in done.out
    for study in ("sparse-attention", "linear-attention"):
        assert f"Wrote chapters/{study}-along.ipynb." in done.out
    for path in book.glob("chapters/**/*.ipynb"):
        name = path.relative_to(book).as_posix()
        assert digest(name, path.read_bytes()) == digest(name, template_paths()[name].read_bytes())
    assert not (book / ".github/workflows/deploy.yml").exists()
    assert "pip install -r requirements.txt" in (book / ".github/workflows/check.yml").read_text()
    assert (book / "constraints.txt").read_text() == (repo / "constraints.txt").read_text()
    config["sphinx"]["extra_extensions"] = [GUARD]
    assert yaml.safe_load((book / "_config.yml").read_text()) == config
    pages = Contents(Book(book), pytest.fail).pages
    assert "chapters/openings/claims" in [page.docname for page in pages]

    prose = "".join(path.read_text() for path in book.glob("chapters/**/*.ipynb"))
    cited = {key.strip() for keys in re.findall(r"\{cite[:\w]*\}`([^`]+)`", prose) for key in keys.split(",")}
    assert cited <= set(re.findall(r"@\w+\{(.+?),", (book / "chapters/references.bib").read_text()))

    once = contents(book)
    assert "up to date" in run("upgrade", book).out
    assert contents(book) == once


def test_what_was_edited_is_kept_and_named(released_book, run, tmp_path):
    book = released_book("6a78520", tmp_path / "book")
    edits = {
        CHAPTER: ("page.claims()", "page.claims()  # mine"),
        "chapters/ablation.ipynb": ("{", "<<<<<<< HEAD"),
        ".github/workflows/check.yml": ("3.11", "3.13"),
        "_config.yml": ("sphinx:\n", "sphinx:\n  extra_extensions: [mine]\n"),
    }
    for name, (old, new) in edits.items():
        text = (book / name).read_text()
        assert old in text
        (book / name).write_text(text.replace(old, new, 1))
    before = contents(book)

    printed = run("upgrade", book).out

    assert all((book / name).read_bytes() == before[book / name] for name in edits)
    kept = {line.split()[1].rstrip(",") for line in printed.splitlines() if line.startswith("Kept")}
    assert kept == edits.keys() - {"_config.yml"}
    assert "deploy.yml runs `archbook publish`. On GitHub, under Settings > Pages" in printed
    assert f"warning: add {GUARD}" in printed
    assert not (book / SWAP).exists()  # it would take datasets away from the edited chapter


def test_a_swap_still_runs_in_the_chapter_that_it_once_shared(released_book, repo, tmp_path, monkeypatch):
    book, folder = released_book("6a78520", tmp_path), "data/sparse-attention/swap-smollm2-135m"
    shutil.copytree(repo / folder, book / folder)
    pages = Contents(Book(book), pytest.fail).pages
    (page,) = [page for page in pages if page.dataset]
    assert page.source == CHAPTER

    monkeypatch.chdir(book)
    names = {}
    for cell in page.notebook["cells"]:
        if cell["cell_type"] == "code":
            exec(re.sub(r"(?m)^%.*", "", cell["source"]), names)
            names["dataset"] = folder
    assert names["page"].to_json() == archbook.open_page(folder).to_json()


def test_jupyter_book_alone_stops_and_leaves_the_site(toy, run):
    run("upgrade", toy.root)
    before = contents(toy.root / "_build")
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", "."]
    done = subprocess.run(command, cwd=toy.root, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Run `archbook build`" in done.stderr and "Traceback" not in done.stderr
    assert contents(toy.root / "_build") == before
