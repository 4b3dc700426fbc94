"""`add` brings a study's chapter into a book that lacks it."""

import difflib

import pytest
import yaml

from archbook.book.contents import Contents
from archbook.book.layout import Book
from archbook.book.scaffold.chapters import add_chapter
from archbook.studies.registry import BUILT_IN

CHAPTER, OPENING = "chapters/linear-attention", "chapters/openings/linear-attention"
ENTRY = {"file": OPENING, "sections": [{"file": CHAPTER}]}
REUSE = {"file": "chapters/parameter-reuse"}
HEAD = "format: jb-book\nroot: index\n"


def added(folder, toc):
    (folder / "_toc.yml").write_bytes(toc.encode())
    messages = add_chapter(folder, "linear-attention")
    return (folder / "_toc.yml").read_bytes().decode(), messages


def only_adds(before, after):
    changes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return {change[0] for change in changes} <= {"equal", "insert"}


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ("", {"chapters": [ENTRY]}),
        ("chapters: []\n", {"chapters": [ENTRY]}),
        ("chapters:\n", {"chapters": [ENTRY]}),
        ("chapters:\n- file: a  # mine", {"chapters": [{"file": "a"}, ENTRY]}),
        ("chapters: [file: a]  # mine\n", {"chapters": [{"file": "a"}, ENTRY]}),
        (
            "chapters:\n    - file: chapters/parameter-reuse\n\n    # Café\n    - file: z\n",
            {"chapters": [REUSE, ENTRY, {"file": "z"}]},
        ),
        (
            "chapters:\n  - file: a\n    title: |\n      Mine\nnumbered: true\n",
            {"chapters": [{"file": "a", "title": "Mine\n"}, ENTRY], "numbered": True},
        ),
        (
            "parts:\n  - chapters:\n      - file: chapters/parameter-reuse\n  - chapters: [file: z]\n",
            {"parts": [{"chapters": [REUSE, ENTRY]}, {"chapters": [{"file": "z"}]}]},
        ),
        (f"chapters:\n  - file: {OPENING}\n", {"chapters": [{"file": OPENING}, {"file": CHAPTER}]}),
    ],
)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_the_entry_is_added_in_the_files_own_style(tmp_path, repo, lists, expected, mark, newline):
    before = mark + (HEAD + lists).replace("\n", newline)
    after, _ = added(tmp_path, before)
    assert yaml.safe_load(after) == yaml.safe_load(HEAD) | expected
    assert only_adds(before, after)
    assert after.count("\n") == after.count(newline)
    assert (tmp_path / f"{CHAPTER}.ipynb").read_bytes() == (repo / f"{CHAPTER}.ipynb").read_bytes()
    assert add_chapter(tmp_path, "linear-attention") == []


@pytest.mark.parametrize("entry", [f"file: {CHAPTER}.ipynb", "glob: chapters/*"])
def test_an_edited_chapter_and_a_removed_opening_stay_so(tmp_path, entry):
    (tmp_path / "chapters").mkdir()
    (tmp_path / f"{CHAPTER}.ipynb").write_text("edited")
    toc = f"{HEAD}chapters:\n  - {entry}\n"
    assert added(tmp_path, toc) == (toc, [])
    assert (tmp_path / f"{CHAPTER}.ipynb").read_text() == "edited"
    assert not (tmp_path / "chapters/openings").exists()


def test_a_broken_table_of_contents_is_left_alone(tmp_path):
    after, messages = added(tmp_path, "chapters: [")
    assert after == "chapters: ["
    assert f"Add `- file: {CHAPTER}`" in messages[-1]


def test_a_book_of_the_first_release_gets_every_study(tmp_path, released_book, repo):
    released_book("dd8932d", tmp_path)
    toc, bibliography = tmp_path / "_toc.yml", tmp_path / "chapters/references.bib"
    before = toc.read_text().replace("chapters:\n", "chapters:\n  # Ours first\n  - file: mine  # keep\n")
    before = before[: before.index("  - file: chapters/openings/anchoring")]
    toc.write_text(before)
    (tmp_path / "mine.md").write_text("# Mine")
    bibliography.write_text("@misc{mine, title={Mine}}")
    (tmp_path / "chapters/openings/anchoring.ipynb").unlink()
    for study in BUILT_IN:
        add_chapter(tmp_path, study)
        (tmp_path / "data" / study / "ours").mkdir(parents=True)
        (tmp_path / "data" / study / "ours/dataset.yml").touch()
    book = Book(tmp_path)
    pages = [page.docname for page in Contents(book, pytest.fail).pages]
    assert {name for s in BUILT_IN for name in (f"{s}/ours", f"chapters/openings/{s}")} < set(pages)
    assert only_adds(before, toc.read_text())
    mine, *cited = bibliography.read_text().split("\n@")
    assert mine == "@misc{mine, title={Mine}}"
    assert cited
    assert all(entry.strip() in (repo / "chapters/references.bib").read_text() for entry in cited)
