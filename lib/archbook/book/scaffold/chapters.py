"""Add a built-in chapter to a book that lacks it. All that the author wrote stays as typed.

The functions return a sentence for each thing that they did, or that they left to the author.
"""

import re
from pathlib import Path

import yaml

from archbook.book.files import read_verbatim
from archbook.book.layout import OPENINGS, TOC
from archbook.book.notebooks import chapter_for
from archbook.book.scaffold import toc
from archbook.book.scaffold.template import BIBLIOGRAPHY, template_paths, template_text
from archbook.common.writing import write_file

_BIBTEX_ENTRY = re.compile(r"(?ms)^@\w+\{(?P<key>[^,\s]+),.*?(?=\s*^@|\s*\Z)")


def add_chapter(root: Path, study: str) -> list[str]:
    return add_page(root, f"chapters/{study}", f"{OPENINGS}/{study}")


def add_page(root: Path, page: str, opening: str | None = None) -> list[str]:
    """Copy in a notebook and what it needs, and list it in `_toc.yml` under its opening."""
    if f"{page}.ipynb" not in template_paths():
        return []
    text = read_verbatim(root / TOC)
    new_toc = None
    messages = []
    names = []
    if not (root / f"{page}.ipynb").exists():
        names = [f"{page}.ipynb", *method_notebooks(f"{page}.ipynb")]
    try:
        if not toc.is_listed(text, page):  # if it is, and the author took its opening out, that stays out
            if opening and toc.is_listed(text, opening):
                opening = None
            earlier_pages = re.findall(r"file: (\S+)", template_text(TOC).partition(f"file: {page}\n")[0])
            new_toc = toc.with_page(text, page, opening, after=set(earlier_pages))
            messages.append(f"Listed {page} in {TOC}.")
            if opening:
                names.insert(0, f"{opening}.ipynb")
    except (yaml.YAMLError, ValueError):
        messages.append(f"warning: {TOC} could not be edited. Add `- file: {page}` to its chapters.")

    names = [name for name in names if not (root / name).exists()]
    for name in names:
        write_file(root / name, template_text(name))
    if new_toc:
        write_file(root / TOC, new_toc)
    return [f"Wrote {name}." for name in names] + add_references(root, names) + messages


def method_notebooks(chapter: str) -> list[str]:
    """The notebooks `chapters/STUDY-METHOD.ipynb` that go with a chapter's file in a new book."""
    prefix = chapter.removesuffix(".ipynb") + "-"
    return [name for name, path in template_paths().items() if name.startswith(prefix) and chapter_for(path)]


def add_references(root: Path, names: list[str]) -> list[str]:
    """Add to the book's bibliography whatever some of a new book's files cite."""
    if not (root / BIBLIOGRAPHY).is_file():
        return []
    citations = re.findall(r"\{cite[:\w]*\}`([^`]+)`", "".join(map(template_text, names)))
    cited = {key.strip() for key in ",".join(citations).split(",")}
    bibliography, addition = read_verbatim(root / BIBLIOGRAPHY), ""
    for entry in _BIBTEX_ENTRY.finditer(template_text(BIBLIOGRAPHY)):
        if entry["key"] in cited and f"{entry['key']},".lower() not in bibliography.lower():
            addition += f"\n{entry[0]}\n"
    if not addition:
        return []
    with (root / BIBLIOGRAPHY).open("ab") as file:
        file.write(addition.encode())
    return [f"Added what it cites to {BIBLIOGRAPHY}."]
