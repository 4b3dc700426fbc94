"""`archbook upgrade`: bring a book's chapters and workflows up to date. What its author edited stays."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from archbook.book.files import read_verbatim
from archbook.book.layout import CONFIG, FRONT_PAGE, GUARD, OPENINGS, Book
from archbook.book.publish import CHOOSE_BRANCH
from archbook.book.scaffold.chapters import add_page, add_references, method_notebooks
from archbook.book.scaffold.origin import installed_origin
from archbook.book.scaffold.template import (
    CHECK_WORKFLOW,
    CONSTRAINTS,
    DEPLOY_WORKFLOW,
    template_paths,
    template_text,
)
from archbook.book.scaffold.toc import inserted
from archbook.common.errors import InputError
from archbook.common.writing import write_file

RELEASED = Path(__file__).with_name("released.json")
"""For each file that can be upgraded, the digests of all its released versions."""
_CLAIMS = f"{OPENINGS}/claims"


def upgrade(book: Book) -> Iterator[str]:
    """Yields a sentence for each thing that is done, or that is left for the author to do."""
    try:
        yield from _upgrade_files(book.root)
        yield from _add_guard(book.root / CONFIG)
        yield from _check_requirement(book.root / "requirements.txt")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Mend that, and upgrade again.") from None


def is_upgradable(name: str) -> bool:
    return name.endswith(".ipynb") or name in (CHECK_WORKFLOW, DEPLOY_WORKFLOW, CONSTRAINTS)


def digest(name: str, content: bytes) -> str:
    """A digest that ignores line ends, and whatever running and saving a notebook changes."""
    content = content.replace(b"\r\n", b"\n")
    if name.endswith(".ipynb"):
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # a broken one was edited
            notebook, cells = json.loads(content), []
            for cell in notebook["cells"]:
                if source := "".join(cell["source"]).strip():
                    cells.append((cell["cell_type"], source, sorted(cell["metadata"].get("tags", []))))
            content = json.dumps([cells, notebook["metadata"].get("archbook")]).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def _upgrade_files(root: Path) -> Iterator[str]:
    released = json.loads(RELEASED.read_bytes())
    current, outdated, edited = [], [], []
    for name in filter(is_upgradable, template_paths()):
        if not (root / name).is_file():
            continue
        in_book = digest(name, (root / name).read_bytes())
        if in_book == digest(name, template_text(name).encode()):
            current.append(name)
        elif in_book in released.get(name, ()):
            outdated.append(name)
        else:
            edited.append(name)

    # Beside an edited chapter, a method's notebook would take datasets away from the author's cells.
    wanted = [method for name in current + outdated for method in method_notebooks(name)]
    if CHECK_WORKFLOW in outdated or DEPLOY_WORKFLOW in outdated:
        wanted.append(CONSTRAINTS)
    missing = [name for name in wanted if not (root / name).exists()]

    yield from add_references(root, missing + outdated)
    for verb, names in (("Wrote", missing), ("Replaced", outdated)):
        for name in names:
            write_file(root / name, template_text(name))
            yield f"{verb} {name}."
    if f"{FRONT_PAGE}.ipynb" in outdated and not (root / f"{_CLAIMS}.ipynb").exists():
        yield from add_page(root, _CLAIMS)  # the first front pages held its table
    if DEPLOY_WORKFLOW in outdated:
        yield f"{DEPLOY_WORKFLOW} runs `archbook publish`. {CHOOSE_BRANCH}"
    for name in edited:
        yield f"Kept {name}, which you edited. Today's is {template_paths()[name]}."
    if not (missing or outdated or edited):
        yield "The chapters and workflows are up to date."


def _add_guard(config: Path) -> Iterator[str]:
    """Add one line to the author's `_config.yml`, if that changes nothing else."""
    text = read_verbatim(config) if config.is_file() else ""
    if GUARD in text:
        return
    line = f"extra_extensions: [{GUARD}]\n"
    position, addition = len(text), f"\nsphinx:\n  {line}"
    if key := re.search(r"(?m)^sphinx:.*\n(?=(?:\s*#.*\n)*\s*?^(?P<indent> +))", text):
        position, addition = key.end(), key["indent"] + line
    if "extra_extensions" not in text:
        with suppress(yaml.YAMLError, ValueError):
            write_file(config, inserted(text, position, addition, GUARD))
            yield f"Added {GUARD} to {CONFIG}, so that `jupyter-book build` cannot overwrite the site."
            return
    yield f"warning: add {GUARD} to `sphinx.extra_extensions` in {CONFIG}, to stop `jupyter-book build`."


def _check_requirement(requirements: Path) -> Iterator[str]:
    requirement = installed_origin().requirement
    if requirements.is_file() and requirement not in read_verbatim(requirements).splitlines():
        yield (
            "warning: requirements.txt has the workflows install another archbook, which may not run today's "
            f"chapters. This one is: {requirement}"
        )
