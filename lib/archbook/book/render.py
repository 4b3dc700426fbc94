"""Render staged pages with Jupyter Book 1. No other module knows of it, or of Sphinx."""

import contextlib
import gc
import importlib
import io
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

import nbformat
from jupyter_book.config import get_default_sphinx_config, get_final_config
from pygments.lexers import get_lexer_by_name
from sphinx.application import Sphinx, builtin_extensions
from sphinx.project import Project
from sphinx.search.en import SearchEnglish
from sphinx.util.console import nocolor
from sphinx.util.docutils import docutils_namespace, patch_docutils

from archbook.book.inputs import Inputs
from archbook.book.layout import CONFIG, TOC, Book, read_yaml
from archbook.book.tracking import Tracker
from archbook.errors import BuildError

EXTENSION = "archbook.web.extension"

_NEEDED_LATER = (
    "myst_nb.sphinx_ext",
    "sphinxcontrib.bibtex",
    "sphinx_jupyterbook_latex",
    "IPython.lib.lexers",
    "linkify_it",
    EXTENSION,
)


def warm_up() -> None:
    """Do what is the same for every book, while its pages are still being executed."""
    gc.set_threshold(200_000)  # at the default of 700, collecting takes much of this short process's time
    for module in (*builtin_extensions, *get_default_sphinx_config()["extensions"], *_NEEDED_LATER):
        with contextlib.suppress(ImportError):  # Sphinx will say so, if it matters
            importlib.import_module(module)
    nbformat.v4.new_notebook()  # compiles its schema
    with contextlib.suppress(ValueError):
        get_lexer_by_name("ipython3")  # compiles its patterns
    # The search index would stem each word anew on every page.
    SearchEnglish.stem = cache(SearchEnglish.stem)  # type: ignore[method-assign]
    gc.freeze()  # an extension searches all objects, and need not look through these


def render(book: Book, source: Path, html: Path, documents: list[str]) -> tuple[Inputs, list[str]]:
    """Make a site of the named files in `source`. Returns the book's files that were read, and warnings."""
    read: Inputs = {}
    tracker = Tracker(book.root, read.__setitem__, mirror=source)
    tracker.start()
    # Sphinx looks through the whole book for pages, but only the listed ones count.
    Project.discover = tracker.looking_away()(Project.discover)  # type: ignore[method-assign]
    os.chdir(source)
    nocolor()
    log = io.StringIO()
    try:
        with (
            contextlib.redirect_stdout(log),
            contextlib.redirect_stderr(log),
            patch_docutils(None),
            docutils_namespace(),
        ):
            config = _sphinx_config(book, source, documents)
            app = Sphinx(
                source, None, html, html.with_name("doctrees"), "html", config, None, log, freshenv=True
            )
            app.build()
    except Exception as error:
        cause = getattr(error, "orig_exc", None) or error
        if isinstance(cause, OSError) and cause.errno:
            raise cause from None
        raise BuildError(_from_root(f"the site could not be rendered: {error}", source)) from None
    (html / ".buildinfo").unlink(missing_ok=True)
    return dict(read), [line for line in _from_root(log.getvalue(), source).splitlines() if line.strip()]


def _sphinx_config(book: Book, source: Path, documents: list[str]) -> dict[str, Any]:
    has_config = (source / CONFIG).exists() and read_yaml(book, CONFIG)
    try:
        config, _ = get_final_config(
            user_yaml=source / CONFIG if has_config else None,
            cli_config={"latex_individualpages": False},
            sourcedir=source,
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"{CONFIG}: {error}") from None
    config["extensions"] = list(dict.fromkeys([*config["extensions"], "sphinx.ext.githubpages", EXTENSION]))
    return config | {
        "nb_execution_mode": "off",  # papermill has done it
        "external_toc_path": TOC,
        "external_toc_exclude_missing": False,
        "include_patterns": [re.sub(r"([*?\[])", r"[\1]", name) for name in documents],
    }


def _from_root(message: str, source: Path) -> str:
    return message.replace(f"{source}{os.sep}", "")
