"""`archbook init`: start a new book."""

import json
import os
import re
from pathlib import Path

from archbook.book.files import read_verbatim
from archbook.book.layout import CONFIG, walk_files
from archbook.book.scaffold.origin import installed_origin
from archbook.book.scaffold.template import CONSTRAINTS, NEW_BOOK, PROJECT, template_paths, template_text
from archbook.common.errors import InputError
from archbook.common.progress import say
from archbook.common.writing import write_file

_IGNORED_BY_GIT = ["_build/", ".venv/", "__pycache__/", ".ipynb_checkpoints/"]
_MAY_EXIST = ("README.md", CONSTRAINTS)
"""A project that gains a book keeps its own."""


def init_book(folder: Path, *, examples: bool = True) -> None:
    """Make a book in a folder, which may hold other things. Nothing in it is overwritten."""
    origin = installed_origin()
    files = _book_files(folder.resolve().name, examples)
    if origin.archive:
        files[f"vendor/{origin.archive.name}"] = origin.archive.read_bytes()
    existing = [name for name in files if os.path.lexists(folder / name)]
    for name in existing:
        if name not in _MAY_EXIST:
            raise InputError(
                f"{folder / name} already exists, so nothing was written. Choose another folder."
            )
        del files[name]
    try:
        for name, content in files.items():
            write_file(folder / name, content)
        _add_lines(folder / ".gitignore", _IGNORED_BY_GIT)
        _add_lines(folder / "requirements.txt", [origin.requirement])
    except OSError as error:
        raise InputError(f"Cannot make a book in {folder}: {error.strerror}.") from None
    if origin.warning:
        say(f"warning: {origin.warning}")


def _book_files(title: str, examples: bool) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {name: template_text(name) for name in template_paths()}
    title_line = f"title: {json.dumps(title, ensure_ascii=False)}"
    files[CONFIG] = re.sub(r"(?m)^title:.*$", lambda _: title_line, template_text(CONFIG))
    files["README.md"] = (NEW_BOOK / "README.md").read_text(encoding="utf-8").format(title=title)
    data = walk_files(PROJECT / "data") if examples else PROJECT.glob("data/*.schema.json")
    return files | {path.relative_to(PROJECT).as_posix(): path.read_bytes() for path in data}


def _add_lines(path: Path, lines: list[str]) -> None:
    """Append those that the file lacks."""
    text = read_verbatim(path) if path.exists() else ""
    addition = "".join(f"{line}\n" for line in lines if line not in text.splitlines())
    if addition and text and not text.endswith("\n"):
        addition = "\n" + addition
    with path.open("ab") as file:
        file.write(addition.encode())
