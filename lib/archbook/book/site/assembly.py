"""Assemble a new site beside the old one, check it, and only then put it in the old one's place.

There are two steps, and each runs only if its inputs changed. Sphinx renders the prose of the whole book into
a skeleton, which is slow. Then the results are put into a copy of that skeleton, which is quick. Neither step
ever starts from its own earlier output, so an incremental build equals a forced one.
"""

import json
import shutil

import yaml

from archbook.book.cache.inputs import Cache, Inputs, digest_of, environment
from archbook.book.cache.steps import Step
from archbook.book.contents import Contents
from archbook.book.execution.scheduler import Execution
from archbook.book.files import replace_folder
from archbook.book.layout import CONFIG, NOTES, TOC, UPDATES
from archbook.book.notebooks import Notebook
from archbook.book.processes import Child
from archbook.book.sphinx import RENDER
from archbook.common.progress import say


def update_site(contents: Contents, cache: Cache, executed: dict[str, Execution]) -> Step:
    """Bring the site up to date, and print its warnings."""
    book = contents.book
    sources = _source_digests(contents, cache)
    pages = {f"page:{docname}": execution.digest for docname, execution in executed.items()}
    site = Step(cache, "site", "site", [book.html, book.notebooks], sources | pages)
    if site.reason:
        try:
            _assemble(site, contents, sources, executed)
        finally:
            shutil.rmtree(book.work, ignore_errors=True)
    for warning in site.result:
        say(warning)
    return site


def _source_digests(contents: Contents, cache: Cache) -> Inputs:
    """The inputs of the site, other than its executed pages."""
    root = contents.root
    files = [root / CONFIG, *root.glob("data/*.md"), *root.glob("data/*/*.md")]  # briefs and conclusions
    for page in contents.pages:
        if not page.notebook:
            files.append(root / page.source)
        if page.dataset:
            files += [root / page.dataset / NOTES, root / page.dataset / UPDATES]
    inputs = cache.of_files(files)
    # These were read before the pages ran, so their files may have changed since.
    inputs[f"contents:{TOC}"] = digest_of([contents.toc, [page.source for page in contents.pages]])
    inputs[f"settings:{CONFIG}"] = digest_of(contents.settings.title)
    return inputs | environment()


def _assemble(site: Step, contents: Contents, sources: Inputs, executed: dict[str, Execution]) -> None:
    # Late, as a build that has nothing to do needs none of these.
    from archbook.book.site.finishing import finish
    from archbook.book.site.staging import Staged
    from archbook.report.html.premises import read_prose

    book = contents.book
    findings = [finding for page in executed.values() for finding in page.findings]
    prose_that_holds, warnings = [], []
    for prose in read_prose(book.root, findings):
        if prose.holds:
            prose_that_holds += prose.names
        else:
            warnings.append(f"warning: {prose.why}")

    staged = {docname: Staged(contents, page, prose_that_holds) for docname, page in executed.items()}
    notebooks = {docname: page.for_sphinx for docname, page in staged.items()}
    pages = {f"page:{docname}": digest_of(notebook) for docname, notebook in notebooks.items()}
    skeleton = Step(site.cache, "site", "skeleton", [book.skeleton], sources | pages)
    if skeleton.reason:
        say(f"rendering: {skeleton.reason}")
        _render(skeleton, contents, notebooks)
    else:
        say(f"assembling: {site.reason}")

    finish(contents, staged, book.work / "site", book.work / "notebooks")
    replace_folder(book.html, book.work / "site")
    replace_folder(book.notebooks, book.work / "notebooks")
    site.save(skeleton.read, skeleton.result + warnings)


def _render(skeleton: Step, contents: Contents, notebooks: dict[str, Notebook]) -> None:
    book = contents.book
    files = {f"{docname}.ipynb": json.dumps(notebook) for docname, notebook in notebooks.items()}
    files[TOC] = yaml.safe_dump(contents.toc, sort_keys=False)
    sources = {}
    for page in contents.pages:
        name = f"{page.docname}.ipynb" if page.notebook else page.source
        sources[name] = page.source
    read, warnings, _ = Child("rendering", RENDER, book.root, book.work, files, sources).result()
    book.cache.mkdir(exist_ok=True)
    replace_folder(book.skeleton, book.work / "html")
    skeleton.save(read, warnings)
