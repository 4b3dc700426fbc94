"""Where a book keeps its files, and the settings that the build reads from `_config.yml`."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from archbook.common.errors import InputError
from archbook.common.phrases import nearest

LIBRARY = Path(__file__).parents[1]
"""The folder of the package archbook."""

# In the book's root:
BUILD = "_build"
CONFIG = "_config.yml"
TOC = "_toc.yml"
HELPER_FOLDERS = ("lib", "chapters")
OPENINGS = "chapters/openings"
FRONT_PAGE = f"{OPENINGS}/index"

# In a dataset's folder:
SPEC = "dataset.yml"
NOTES = "notes.md"
UPDATES = "updates.md"
DATASET_NOTEBOOK = "chapter.ipynb"
RAW = "raw"

# In the site:
FINDINGS = "findings.json"
FINDINGS_FORMAT = 1

GUARD = "archbook.book.guard"
_DEFAULT_CELL_TIMEOUT_S = 600
_DEFAULT_TITLE = "My Jupyter Book"  # as Jupyter Book has it


class Book:
    """A folder with a `_toc.yml`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.build = root / BUILD
        self.html = self.build / "html"
        self.notebooks = self.build / "notebooks"
        self.failure_log = self.build / "failure.log"
        # What one build remembers for the next. It is always safe to delete.
        self.cache = self.build / ".cache"
        # The site as Sphinx last left it, before any results were put in.
        self.skeleton = self.cache / "skeleton"
        # Partial output, which no one reads until it is moved into place.
        self.work = self.build / ".work"

    @classmethod
    def find(cls, folder: Path | None = None) -> "Book":
        """The book in `folder`; by default, the one around the working directory."""
        start = (folder or Path()).resolve()
        book = cls.around(start)
        if book is None or (folder and book.root != start):
            raise InputError(f"{start} is not a book: it has no {TOC}. Make one with `archbook init DIR`.")
        return book

    @classmethod
    def around(cls, folder: Path) -> "Book | None":
        """The nearest book that is this folder, or that holds it."""
        for root in (folder, *folder.parents):
            if (root / TOC).is_file():
                return cls(root)
        return None

    def find_dataset(self, name: str) -> Path:
        """The folder of the dataset STUDY/NAME, which may also be given as data/STUDY/NAME/."""
        specs = sorted(self.root.glob(f"data/[!.]*/[!.]*/{SPEC}"))
        folders = {"/".join(spec.parts[-3:-1]): spec.parent for spec in specs}
        name = name.removeprefix("data/").rstrip("/")
        if name not in folders:
            hint = f"{nearest(name, folders)} " if folders else ""
            raise InputError(f"The book has no dataset {name}. {hint}A new one takes `archbook add`.")
        return folders[name]

    def read_text(self, name: str) -> str:
        try:
            return (self.root / name).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None

    def read_yaml(self, name: str) -> dict[str, Any]:
        try:
            content = yaml.safe_load(self.read_text(name)) or {}
        except yaml.YAMLError as error:
            if mark := getattr(error, "problem_mark", None):
                name += f", line {mark.line + 1}"
            raise InputError(f"{name}: not valid YAML: {getattr(error, 'problem', error)}.") from None
        if not isinstance(content, dict):
            raise InputError(f"{name} must hold keys and their values.")
        return content

    def read_config(self) -> dict[str, Any]:
        """The keys of `_config.yml`, which a book need not have."""
        return self.read_yaml(CONFIG) if (self.root / CONFIG).exists() else {}


class Settings:
    """The keys of `_config.yml` that the build itself uses. The rest are for Jupyter Book."""

    def __init__(self, book: Book) -> None:
        config = book.read_config()
        execute = config.get("execute") or {}
        if not isinstance(execute, dict):
            raise InputError(f"{CONFIG}: `execute` must hold keys, such as `timeout: 600`.")
        timeout = execute.get("timeout", _DEFAULT_CELL_TIMEOUT_S)
        if timeout is not None and type(timeout) is not int:
            raise InputError(f"{CONFIG}: `execute.timeout` must be whole seconds, or -1 for no limit.")
        self.title = str(config.get("title") or _DEFAULT_TITLE)
        self.cell_timeout_s = timeout if timeout and timeout > 0 else None
        # Patterns of notebooks that are shown with the outputs that they were saved with.
        self.not_executed = as_patterns(
            execute.get("exclude_patterns"), f"{CONFIG}: `execute.exclude_patterns`"
        )
        # Patterns of files that a `glob` in the table of contents passes over.
        self.excluded = as_patterns(config.get("exclude_patterns"), f"{CONFIG}: `exclude_patterns`")


def as_patterns(value: Any, place: str) -> list[str]:
    """Check that a setting is a list of paths or globs. `place` names it in the error."""
    patterns = value or []
    if not isinstance(patterns, list) or not all(isinstance(item, str) and item for item in patterns):
        raise InputError(f"{place} must be a list of paths or globs.")
    return patterns


def enter_book(root: Path | None = None) -> list[str]:
    """Change to a book's root, and let Python import the book's own modules.

    The default is the book around the working directory. Returns the folders put on the import path.
    """
    if root is None:
        book = Book.around(Path.cwd())
        root = book.root if book else Path.cwd()
    os.chdir(root)
    folders = [str(root), *(str(root / name) for name in HELPER_FOLDERS)]
    sys.path[:] = [entry for entry in sys.path if entry not in folders]
    # As in JupyterLab, a book's modules come after the standard library and before installed packages.
    position = next((i for i, entry in enumerate(sys.path) if entry.endswith("-packages")), len(sys.path))
    sys.path[position:position] = folders
    return folders


def is_clutter(name: str) -> bool:
    """Whether a file of this name was left by an editor, a tool or the build, and is not the author's."""
    return name.startswith(".") or name.endswith("~") or name in {BUILD, "__pycache__", "node_modules"}


def is_virtual_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg")  # noqa: PTH110 (the folder may be unreadable)


def walk_files(folder: Path, visited: tuple[str, ...] = ()) -> Iterator[Path]:
    """The author's files under a folder, in order. Links are followed, but not round a loop."""
    real_path = os.path.realpath(folder)
    if real_path in visited or is_virtual_environment(folder):
        return
    _, folders, files = next(os.walk(folder), ("", [], []))
    for name in sorted(files):
        if not is_clutter(name):
            yield folder / name
    for name in sorted(folders):
        if not is_clutter(name):
            yield from walk_files(folder / name, (*visited, real_path))


def files_at(path: Path) -> Iterable[Path]:
    """The author's files under a folder, or else the one file."""
    return walk_files(path) if path.is_dir() else [path]
