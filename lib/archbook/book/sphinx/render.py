"""Render staged pages with Jupyter Book 1, of which no other module knows. For a child process only."""

import glob
import io
import os
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from jupyter_book.config import get_final_config
from sphinx.application import Sphinx
from sphinx.util.console import nocolor
from sphinx.util.docutils import docutils_namespace, patch_docutils

from archbook.book.cache.inputs import Inputs
from archbook.book.cache.tracking import Tracker
from archbook.book.files import link_or_copy
from archbook.book.layout import CONFIG, GUARD, TOC, Book, files_at, is_clutter, is_virtual_environment
from archbook.book.sphinx.messages import warnings_in, with_authors_places
from archbook.common.errors import BuildError, InputError
from archbook.common.writing import write_file

_UNWANTED_EXTENSIONS = (
    "sphinx_thebe",  # it fetches its script from elsewhere
    "sphinx_book_theme",
    "sphinx_jupyterbook_latex",
    GUARD,  # it is there to stop any build but this one
)


def render(
    root: Path, work: Path, files: dict[str, str], sources: dict[str, str], is_whole_book: bool = True
) -> tuple[Inputs, list[str], list[str]]:
    """Returns the inputs that Sphinx read, its warnings, and the files that the pages link or include.

    Args:
        root: The folder to render.
        work: A scratch folder. The site goes to `html` inside it.
        files: Files to render in place of the folder's own, or beside them.
        sources: Each file that becomes a page, and the author's file that it stands for.
        is_whole_book: If not, a link to a page that is missing is no error.
    """
    source, html = work / "source", work / "html"
    log = io.StringIO()
    _mirror(root, source, files)
    read: Inputs = {}
    tracker = Tracker(root, read.__setitem__, mirror=source)
    os.chdir(source)
    nocolor()

    def for_author(message: str) -> str:
        return with_authors_places(message.replace(f"{source}{os.sep}", ""), files, sources)

    try:
        with redirect_stdout(log), redirect_stderr(log), patch_docutils(None), docutils_namespace():
            config = _sphinx_config(source, sources)
            # Sphinx first looks through the whole book for pages, but only the listed ones count.
            tracker.tracks_listings = False
            app = Sphinx(source, None, html, work / "doctrees", "html", config, status=None, warning=log)
            app.connect("env-before-read-docs", lambda *_: setattr(tracker, "tracks_listings", True))
            app.build()
    except Exception as error:
        cause = getattr(error, "orig_exc", None) or error  # Sphinx wraps what an extension raises
        if isinstance(cause, OSError) and cause.errno:
            raise cause from None
        if isinstance(cause, InputError):
            raise InputError(for_author(str(cause))) from None
        raise BuildError(for_author(f"the site could not be rendered: {error}")) from None
    (html / ".buildinfo").unlink(missing_ok=True)
    warnings = warnings_in(for_author(log.getvalue()), is_whole_book)
    linked_files = _linked_files(app)
    return dict(read), warnings, linked_files


def _sphinx_config(source: Path, sources: dict[str, str]) -> dict[str, Any]:
    user_yaml = source / CONFIG if Book(source).read_config() else None
    try:
        config, _ = get_final_config(
            user_yaml=user_yaml, cli_config={"latex_individualpages": False}, sourcedir=source
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"{CONFIG}: {error}") from None
    extensions = [*config["extensions"], "sphinx.ext.githubpages", f"{__package__}.extension"]
    authors_files = {name.rpartition(".")[0]: original for name, original in sources.items()}
    return config | {
        "html_context": {**config.get("html_context", {}), "authors_files": authors_files},
        "extensions": [name for name in extensions if name not in _UNWANTED_EXTENSIONS],
        "nb_execution_mode": "off",  # papermill has done it
        "external_toc_path": TOC,
        "external_toc_exclude_missing": False,
        "include_patterns": list(map(glob.escape, sources)),
    }


def _linked_files(app: Sphinx) -> list[str]:
    names = set().union(*app.env.dependencies.values())
    files = {Path(os.path.normpath(app.srcdir / name)) for name in names}
    inside = [file for file in files if file.is_relative_to(app.srcdir) and file.is_file()]
    return sorted(file.relative_to(app.srcdir).as_posix() for file in inside)


def _mirror(root: Path, mirror: Path, files: dict[str, str]) -> None:
    """Fill a new folder with links to what the author's holds, but with `files` replaced or added."""
    for name, text in files.items():
        write_file(mirror / name, text)
    for folder in {folder for name in files for folder in Path(name).parents}:
        for entry in (root / folder).glob("*"):
            link = mirror / folder / entry.name
            if not (is_clutter(entry.name) or is_virtual_environment(entry) or link.exists()):
                _link(entry, link)


def _link(original: Path, link: Path) -> None:
    try:
        link.symlink_to(original, original.is_dir())
    except OSError:  # Windows allows few users to make symbolic links
        for file in files_at(original):
            copy = link / file.relative_to(original)
            copy.parent.mkdir(parents=True, exist_ok=True)
            link_or_copy(file, copy)
