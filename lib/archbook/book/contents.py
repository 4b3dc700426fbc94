"""From `_toc.yml` and `data/` to the list of pages, and the table of contents that Sphinx is given.

`_toc.yml` lists a study's chapter once. Here that entry becomes one page for each of the study's datasets.
"""

import fnmatch
import glob
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from archbook.book import notebooks
from archbook.book.layout import (
    DATASET_NOTEBOOK,
    FRONT_PAGE,
    OPENINGS,
    SPEC,
    TOC,
    Book,
    Settings,
    is_clutter,
    walk_files,
)
from archbook.common.errors import InputError
from archbook.common.phrases import nearest

LISTS_OF_ENTRIES = ("parts", "chapters", "sections", "subtrees", "entries")
"""The keys under which `_toc.yml` may list pages."""
SUMMARIES = "_build/summaries"
_SUFFIXES = (".md", ".ipynb", ".rst")
_DATASET_NOTEBOOKS = f"data/*/*/{DATASET_NOTEBOOK}"

Entry = dict[str, Any]


class Page(NamedTuple):
    docname: str
    """The page's address in the site, without `.html`."""
    source: str
    """Its file, from the book's root."""
    notebook: notebooks.Notebook
    """What to execute. It is empty for a page that is only rendered."""
    dataset: str | None = None
    """For a dataset's page, the dataset's folder."""
    summary_of: str | None = None
    """For a page that sums up datasets: their study, or `book` for all of them."""

    @property
    def study_opened(self) -> str | None:
        """The study whose opening page this is, if any."""
        return self.summary_of if self.docname == f"{OPENINGS}/{self.summary_of}" else None


class Contents:
    """Walks through `_toc.yml`, and collects the pages that its entries stand for.

    It is an error if a dataset would have no page.

    Attributes:
        pages: In the book's order.
        toc: `_toc.yml`, with an entry for each page.
    """

    def __init__(self, book: Book, warn: Callable[[str], None]) -> None:
        self.book = book
        self.root = book.root
        self.settings = Settings(book)
        self.warn = warn
        toc = book.read_yaml(TOC)
        self._listed = files_listed(toc)
        self._datasets = self._find_datasets()
        self._load = cache(partial(notebooks.load, book))
        self._by_docname: dict[str, Page] = {}

        if not isinstance(toc.get("root"), str):
            raise InputError(f"{TOC} must name the front page, as in `root: {FRONT_PAGE}`.")
        roots = self._add_pages(toc["root"])
        if len(roots) != 1 or roots[0].dataset:
            raise InputError(f"{TOC}: the root cannot be a chapter, which stands for one page per dataset.")
        self.toc = self._expand_lists(toc | {"root": roots[0].docname})
        self.pages = list(self._by_docname.values())

        with_pages = {page.dataset for page in self.pages}
        for study, (folder, *_) in self._datasets.items():
            if folder not in with_pages:
                why = self._why_no_pages(study)
                raise InputError(f"{folder} would have no page: {why} To leave it out, move it out of data/.")

    def warn_of_unlisted_pages(self, files_used: set[Path]) -> None:
        """Name the prose that lies among the pages and is on none.

        A README is no oversight, and nor is the chapter of a study that was taken out or has no data yet.
        """
        chapters = {path.stem for path in self.root.glob(f"{OPENINGS}/*.ipynb")} | set(self._datasets)
        awaiting_data = self._listed - set(self._by_docname)
        sources = {self.root / page.source for page in self.pages}
        folders = {self.root} | {source.parent for source in sources if source.name != DATASET_NOTEBOOK}
        files = {file for folder in folders for file in _page_files(folder)}
        for file in sorted(files - sources - files_used):
            name = file.relative_to(self.root).as_posix()
            if file.stem.isupper() or (file.suffix == ".ipynb" and file.stem in chapters):
                continue
            if _without_suffix(name) not in awaiting_data and not self._is_passed_over(name):
                self.warn(
                    f"{name} is not in {TOC}. List it there, or under `exclude_patterns` in _config.yml."
                )

    def _find_datasets(self) -> dict[str, list[str]]:
        """Each study's datasets, which are the folders `data/STUDY/NAME` with a dataset.yml."""
        files = [path.relative_to(self.root) for path in walk_files(self.root / "data")]
        folders = {path.parent for path in files if path.parts[3:] == (SPEC,)}
        for path in files:
            if path.name.lower() in (SPEC, "dataset.yaml") and folders.isdisjoint(path.parents):
                raise InputError(
                    f"{path.as_posix()} would have no page. Make it data/STUDY/NAME/dataset.yml."
                )

        datasets: dict[str, list[str]] = {}
        for folder in sorted({Path(*path.parts[:3]) for path in files if len(path.parts) > 3}):
            if folder in folders:
                datasets.setdefault(folder.parent.name, []).append(folder.as_posix())
            elif self._has_chapter(folder.parent.name):
                self.warn(f"{folder.as_posix()} has no dataset.yml, so it has no page.")
        return datasets

    def _has_chapter(self, study: str) -> bool:
        return (self.root / f"chapters/{study}.ipynb").is_file()

    def _why_no_pages(self, study: str) -> str:
        if not self._has_chapter(study):
            chapters = [path.stem for path in self.root.glob("chapters/*.ipynb")]
            return f"there is no chapters/{study}.ipynb.{_suggest(study, chapters)}"
        if f"chapters/{study}" in self._by_docname:
            return f"chapters/{study}.ipynb is not executed with a `dataset` in a cell tagged `parameters`."
        return f"{TOC} does not list its chapter. Add `- file: chapters/{study}`."

    def _expand_lists(self, parent: Entry) -> Entry:
        """Expand the entries under an entry, and drop the lists that come out empty."""
        expanded = notebooks.without_keys(parent, *LISTS_OF_ENTRIES)
        for key in LISTS_OF_ENTRIES:
            entries = parent.get(key) or []
            if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
                raise InputError(f"{TOC}: `{key}` must be a list of entries such as `- file: notes`.")
            replacements = [new for entry in entries for new in self._expand_entry(entry)]
            if replacements:
                expanded[key] = replacements
        return expanded

    def _expand_entry(self, entry: Entry) -> list[Entry]:
        if "url" in entry:
            return [entry]
        if "glob" in entry:
            return [{"file": page.docname} for name in self._glob(entry) for page in self._add_pages(name)]
        if "file" in entry:
            return self._expand_file(entry)
        if entry.keys().isdisjoint(LISTS_OF_ENTRIES):
            raise InputError(f"{TOC}: the entry {entry} needs a `file`, `glob`, `url` or `chapters`.")
        part = self._expand_lists(entry)
        return [] if part.keys().isdisjoint(LISTS_OF_ENTRIES) else [part]

    def _expand_file(self, entry: Entry) -> list[Entry]:
        pages = self._add_pages(str(entry["file"]))
        entry = self._expand_lists(entry)
        if pages and not pages[0].dataset:
            page = pages.pop()
            if page.study_opened in (None, *self._datasets):
                return [entry | {"file": page.docname}]
            del self._by_docname[page.docname]  # an opening waits for its study's first dataset
        # The entry is no page itself, so what was listed under it moves up a level.
        sections = entry.get("sections") or entry.get("entries") or []
        return [{"file": page.docname} for page in pages] + sections

    def _glob(self, entry: Entry) -> list[str]:
        """The files that a `glob` entry adds."""
        pattern = _inside_book(str(entry["glob"]))
        stem = pattern + "/*" if pattern.endswith("**") else _without_suffix(pattern)
        if any("**" in part for part in (stem + ".md").split("/") if part != "**"):
            raise InputError(f"{TOC}: in the glob {pattern}, `**` must stand alone, as in notes/**/*.md.")
        paths = [path for suffix in _SUFFIXES for path in self.root.glob(stem + suffix)]
        if not paths:
            self.warn(f"{TOC}: no page matches the glob {pattern}.")
        names = {path.relative_to(self.root).as_posix() for path in paths}
        names -= {page.source for page in self._by_docname.values()}
        return [name for name in sorted(names) if not self._is_passed_over(name)]

    def _is_passed_over(self, name: str) -> bool:
        return (
            any(map(is_clutter, name.split("/")))
            or _matches(name, self.settings.excluded)
            or fnmatch.fnmatchcase(name, _DATASET_NOTEBOOKS)
            or bool(notebooks.chapter_for(self.root / name))
        )

    def _add_pages(self, name: str) -> list[Page]:
        pages = self._pages_of(self._find_source(_inside_book(name)))
        for page in pages:
            if earlier := self._by_docname.get(page.docname):
                raise InputError(
                    f"{TOC}: {earlier.source} and {page.source} would both be {page.docname}.html. "
                    "List a page once, or rename one."
                )
            self._by_docname[page.docname] = page
        return pages

    def _find_source(self, name: str) -> str:
        """The file that an entry names, with or without its suffix."""
        for suffix in ("", *_SUFFIXES):
            if (name + suffix).endswith(_SUFFIXES) and (self.root / (name + suffix)).is_file():
                return name + suffix
        folder = PurePosixPath(name).parent
        nearby = [str(folder / path.stem) for path in _page_files(self.root / folder)]
        raise InputError(f"{TOC}: there is no page {name} (.md, .ipynb or .rst).{_suggest(name, nearby)}")

    def _pages_of(self, source: str) -> list[Page]:
        """The pages that a file stands for: one, or for a study's chapter, one for each dataset."""
        if fnmatch.fnmatchcase(source, _DATASET_NOTEBOOKS):
            raise InputError(f"{TOC}: {source} is its dataset's page without being listed. Take it out.")
        stem = _without_suffix(source)
        notebook = {} if _matches(source, self.settings.not_executed) else self._load(source)
        if notebook and not notebooks.is_python(notebook):
            self.warn(f"{source} is not a Python notebook, so it is shown with its saved outputs.")
            notebook = {}
        if not notebook:
            return [Page(stem, source, notebook)]

        parameters = notebooks.parameters(notebook)
        if "dataset" in parameters:
            study = Path(stem).name
            dataset = str(parameters["dataset"] or "").rstrip("/")
            is_of_study = study in self._datasets or not dataset or Path(dataset).parts[:2] == ("data", study)
            if stem == f"chapters/{study}" and is_of_study:
                return self._dataset_pages(study, source)
            # Any other such notebook is a copy, and is one page on the data that it names.
            study = dataset.removeprefix("data/")
            if dataset.startswith("data/") and self._has_chapter(study) and study not in self._datasets:
                self.warn(f"{source} has no page until {dataset} has a dataset.")
                return []
        summary = re.fullmatch(rf"{SUMMARIES}/([^/]+)\.json", str(parameters.get("summary")))
        docname = "index" if stem == FRONT_PAGE else stem
        return [Page(docname, source, notebook, summary_of=summary[1] if summary else None)]

    def _dataset_pages(self, study: str, chapter: str) -> list[Page]:
        """Each dataset takes a notebook of its own, or else its method's, or else the study's chapter."""
        methods = self._method_notebooks(study)
        pages = []
        for folder in self._datasets.get(study, []):
            source = f"{folder}/{DATASET_NOTEBOOK}"
            if not (self.root / source).is_file():
                source = self._method_called_for(folder, methods) or chapter
            pages.append(Page(folder.removeprefix("data/"), source, self._load(source), folder))
        # A glob may come upon a chapter that is listed by its name too.
        return [page for page in pages if page != self._by_docname.get(page.docname)]

    def _method_called_for(self, folder: str, methods: dict[str, str]) -> str | None:
        if not methods:
            return None
        try:
            spec = self.book.read_yaml(f"{folder}/{SPEC}")
        except InputError:
            return None  # its page will say what is wrong with it
        return next((source for key, source in methods.items() if spec.get(key)), None)

    def _method_notebooks(self, study: str) -> dict[str, str]:
        """The files `chapters/STUDY-METHOD.ipynb`, by the key of dataset.yml that calls for each."""

        def precedence(path: Path) -> tuple[bool, int, str]:
            # An author's copy calls for the same key. It is listed as a page, or has a longer name.
            return f"chapters/{path.stem}" in self._listed, len(path.stem), path.name

        methods: dict[str, str] = {}
        for path in sorted(self.root.glob(f"chapters/{glob.escape(study)}-*.ipynb"), key=precedence):
            for key in notebooks.chapter_for(path):
                methods.setdefault(key, f"chapters/{path.name}")
        if "pair" in methods:  # it goes last, as other designs may pair their runs too
            methods["pair"] = methods.pop("pair")
        return methods


def files_listed(toc: Any, key: str = "file") -> set[str]:
    """What a table of contents lists under a key, `file` or `glob`, at any depth and without suffixes."""
    if isinstance(toc, list):
        return {name for entry in toc for name in files_listed(entry, key)}
    if not isinstance(toc, dict):
        return set()
    names = files_listed(list(toc.values()), key)
    if key in toc:
        names.add(_without_suffix(PurePosixPath(str(toc[key])).as_posix()))
    return names


def _page_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if path.suffix in _SUFFIXES]


def _without_suffix(name: str) -> str:
    return name.rsplit(".", 1)[0] if name.endswith(_SUFFIXES) else name


def _inside_book(name: str) -> str:
    """A path or glob in its plainest form."""
    path = Path(name)
    if not path.parts or path.anchor or ".." in path.parts:
        raise InputError(f"{TOC}: {name!r} is outside the book. Give a path from the book's root.")
    return path.as_posix()


def _matches(name: str, patterns: list[str]) -> bool:
    """Whether a pattern matches the end of a file's path, or the whole path of the file or a folder above."""
    path = PurePosixPath(name)
    whole_paths = list(map(str, (path, *path.parents[:-1])))
    return any(path.match(pattern) or fnmatch.filter(whole_paths, pattern) for pattern in patterns)


def _suggest(name: str, known: list[str]) -> str:
    return f" {nearest(name, known)}" if known else ""
