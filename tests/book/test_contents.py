"""From `_toc.yml` and `data/` to pages, without executing any."""

import shutil

import nbformat
import pytest

from archbook.book.contents import Contents
from archbook.book.layout import Book
from archbook.common.errors import InputError


def contents(toy, warnings=None):
    book = Book(toy.root)
    return Contents(book, (warnings if warnings is not None else []).append)


def test_a_chapter_stands_for_its_datasets(unbuilt):
    listed = contents(unbuilt)
    assert [page.docname for page in listed.pages] == ["index", "toy/a", "toy/b", "notes/about"]
    assert listed.toc["chapters"] == [{"file": "toy/a"}, {"file": "toy/b"}, {"file": "notes/about"}]


def test_a_chapter_without_datasets_leaves_no_empty_list(unbuilt):
    shutil.rmtree(unbuilt.root / "data")
    empty = "[file: chapters/toy]"
    parts = f"[chapters: {empty}, chapters: [{{file: notes/about, sections: {empty}}}]]"
    unbuilt.write("_toc.yml", f"root: chapters/openings/index\nparts: {parts}")
    assert contents(unbuilt).toc == {"root": "index", "parts": [{"chapters": [{"file": "notes/about"}]}]}


def test_only_a_study_with_data_has_its_opening(unbuilt):
    for study in ("toy", "idle"):
        summary = (f'summary = "_build/summaries/{study}.json"', "parameters")
        unbuilt.notebook(f"chapters/openings/{study}.ipynb", "# Opening", summary)
    unbuilt.chapter(study="idle")
    unbuilt.write(
        "_toc.yml",
        "root: chapters/openings/index\nchapters:\n"
        "- {file: chapters/openings/idle, sections: [file: chapters/idle, file: notes/about]}\n"
        "- {file: chapters/openings/toy, sections: [file: chapters/toy]}",
    )
    listed = contents(unbuilt)
    assert [entry["file"] for entry in listed.toc["chapters"]] == ["notes/about", "chapters/openings/toy"]
    assert not [page for page in listed.pages if "idle" in page.docname]


def sources(toy, warnings=None):
    return {page.docname: page.source for page in contents(toy, warnings).pages}


def test_one_command_gives_a_dataset_a_notebook_of_its_own(unbuilt, run):
    assert run("chapter", "data/toy/b/", unbuilt.root).status == 0
    assert sources(unbuilt)["toy/a"] == "chapters/toy.ipynb"
    assert sources(unbuilt)["toy/b"] == "data/toy/b/chapter.ipynb"
    copy = nbformat.read(unbuilt.root / "data/toy/b/chapter.ipynb", 4)
    assert copy.cells[1].source == 'dataset = "data/toy/b"'
    for name, message in {"toy/b": "already exists", "toy/bb": "Did you mean 'toy/b'"}.items():
        refused = run("chapter", name, unbuilt.root)
        assert refused.status == 2 and message in refused.err


def test_a_copy_of_a_second_notebook_is_a_page_and_takes_no_dataset(unbuilt):
    for name in ("toy-paired", "toy-my", "toy-paired-Copy1"):
        default = ('dataset = "data/toy"', "parameters")
        unbuilt.notebook(f"chapters/{name}.ipynb", "# Paired", default, archbook={"chapter_for": "pair"})
    unbuilt.dataset("b", "7", pair="seed")
    unbuilt.write("_toc.yml", "root: notes/about\nchapters: [file: chapters/toy-my, glob: chapters/*]")
    assert sources(unbuilt) == {
        "notes/about": "notes/about.md",
        "chapters/toy-my": "chapters/toy-my.ipynb",
        "toy/a": "chapters/toy.ipynb",
        "toy/b": "chapters/toy-paired.ipynb",
    }


def test_a_copy_waits_for_its_studys_first_dataset(unbuilt):
    for name in "ab":
        shutil.rmtree(unbuilt.root / "data/toy" / name)
    unbuilt.notebook("chapters/copy.ipynb", "# Copy", ('dataset = "data/toy"', "parameters"))
    unbuilt.write("_toc.yml", "root: notes/about\nchapters: [file: chapters/toy, file: chapters/copy]")
    warnings = []
    assert [*sources(unbuilt, warnings)] == ["notes/about"]
    assert warnings == ["chapters/copy.ipynb has no page until data/toy has a dataset."]


def test_a_linked_folder_is_a_dataset_and_a_loop_of_links_ends(unbuilt):
    (unbuilt.root / "data/toy/c").symlink_to("a")
    (unbuilt.root / "data/toy/b/loop").symlink_to("..")
    assert [page.dataset for page in contents(unbuilt).pages if page.dataset] == [
        f"data/toy/{n}" for n in "abc"
    ]


def test_a_folder_without_dataset_yml_is_named(unbuilt):
    unbuilt.write("data/toy/forgotten/runs.csv", "1")
    warnings = []
    contents(unbuilt, warnings)
    assert warnings == ["data/toy/forgotten has no dataset.yml, so it has no page."]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("data/toys/c/dataset.yml", "", "data/toys/c would have no page: .* Did you mean 'toy'?"),
        ("data/toy/dataset.yml", "", "Make it data/STUDY/NAME/dataset.yml"),
        ("data/toy/c/dataset.yaml", "", "data/toy/c/dataset.yaml would have no page"),
        ("data/toy/group/c/dataset.yml", "", "data/toy/group/c/dataset.yml would have no page"),
        ("_toc.yml", "root: notes/about", "data/toy/a would have no page: .* Add `- file: chapters/toy`"),
        ("chapters/toy.ipynb", '{"cells": [], "metadata": {}}', "a cell tagged `parameters`"),
        ("chapters/toy.ipynb", "{\n<<<<<<< HEAD", "chapters/toy.ipynb, line 2: not valid JSON"),
        ("chapters/toy.ipynb", "[]", "not a version 4 Jupyter notebook"),
        ("_toc.yml", "root: notes/abuot", "Did you mean 'notes/about'?"),
        ("_toc.yml", "root: ../elsewhere", "outside the book"),
        ("_toc.yml", "root: notes/about\nchapters: [glob: notes/**.md]", "must stand alone"),
        ("_toc.yml", "root: chapters/toy", "the root cannot be a chapter"),
        ("_toc.yml", "", "must name the front page"),
        ("_toc.yml", "root: notes/about\nchapters: [a, b]", "must be a list of entries"),
        ("_toc.yml", "root: notes/about\nchapters: [fiel: a]", "needs a `file`"),
        ("_toc.yml", "root: notes/about\nchapters: [file: notes/about.md]", "would both be notes/about.html"),
        ("_config.yml", "title: a\n  b: c", "_config.yml, line 2: not valid YAML"),
        ("_config.yml", "execute: {timeout: soon}", "whole seconds"),
        ("_config.yml", "title: é".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_fault_is_refused_with_its_mend(unbuilt, name, text, message):
    unbuilt.write(name, text)
    with pytest.raises(InputError, match=message):
        contents(unbuilt)
