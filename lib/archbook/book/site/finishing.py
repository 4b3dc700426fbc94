"""Finish a copy of the skeleton with the results, scripts, search index, notebooks and `findings.json`."""

import json
import re
import shutil
from collections.abc import Iterator
from html import unescape
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from archbook.book.contents import Contents, Page
from archbook.book.files import to_json
from archbook.book.layout import FINDINGS, FINDINGS_FORMAT
from archbook.book.site.downloads import notebook_to_download
from archbook.book.site.plain_markdown import Bibliography
from archbook.book.site.staging import Staged
from archbook.book.sphinx.placeholders import Filler, Link, to_site_root
from archbook.book.sphinx.search import search_entry
from archbook.common.errors import BuildError
from archbook.common.phrases import nearest
from archbook.common.writing import write_file
from archbook.report.html import assets
from archbook.report.html.blocks import without_notebook_assets
from archbook.report.html.figures import count_figures, move_csv_out, renumber
from archbook.report.html.quotes import Quotes, Result


def finish(contents: Contents, staged: dict[str, Staged], site: Path, notebooks: Path) -> None:
    """Make the new folders `site` and `notebooks`."""
    shutil.copytree(contents.book.skeleton, site, copy_function=shutil.copyfile)
    results = {docname: Result(page.record, page.outputs) for docname, page in staged.items() if page.record}
    filler = Filler(Quotes(results))
    search_entries = []
    for page in contents.pages:
        outputs = staged[page.docname].outputs if page.notebook else []
        html = _fill_page(site, page, outputs, filler)
        search_entries.append(search_entry(f"{quote(page.docname)}.html", html))
        _write_page(site, page.docname, html)
    filler.errors += _dead_links(site, contents.pages, filler.links)
    filler.raise_errors()

    if not (site / "searchindex.js").exists():  # another theme keeps Sphinx's search
        # A script, since a page that was opened as a file may fetch nothing else.
        index = json.dumps(search_entries, ensure_ascii=False, separators=(",", ":"))
        write_file(site / "searchindex.js", f"window.archbookIndex = {index};\n")
    findings = [finding for result in results.values() for finding in result.record["findings"]]
    write_file(site / FINDINGS, to_json({"format": FINDINGS_FORMAT, "findings": findings}))

    notebooks.mkdir()
    bibliography = Bibliography(contents.book)
    for docname in staged:
        notebook = notebook_to_download(staged[docname], filler.quotes, bibliography)
        write_file(notebooks / f"{docname}.ipynb", notebook)
        write_file(site / f"{docname}.ipynb", notebook)
        if docname in results:  # book.js loads this where the site is opened as files
            write_file(site / f"{docname}.ipynb.js", f"archbookNotebook({notebook})")


def _fill_page(site: Path, page: Page, outputs: list[str], filler: Filler) -> str:
    path = site / f"{page.docname}.html"
    if not path.is_file():
        raise BuildError(f"{page.source} was not rendered. Is it among `exclude_patterns` in _config.yml?")
    html = filler.fill(path.read_text(encoding="utf-8"), page.docname, outputs, to_site_root(page.docname))
    html = renumber(without_notebook_assets(html))

    # After an upgrade, every tool may report success while the charts are missing. So count them.
    expected = sum(map(count_figures, outputs))
    if page.dataset:
        expected = max(expected, 1)
    if expected and count_figures(html) < expected:
        raise BuildError(
            f"page {page.docname} failed: it shows {count_figures(html)} charts, and should show at least "
            f"{expected}. Check that {page.source} draws its figures, "
            "and any package that was upgraded lately."
        )
    return html


def _write_page(site: Path, docname: str, html: str) -> None:
    """Write a page, with its figures' data and its scripts as files of their own."""
    root = to_site_root(docname)

    def store_csv(name: str, content: bytes) -> str:
        path = f"_figures/{docname}/{name}"
        write_file(site / path, content)
        return root + quote(path)

    body, end_tag, rest = move_csv_out(html, store_csv).rpartition("</body>")
    for name in assets.scripts_for(html):
        path = f"_scripts/{name}"  # outside _static, as Jupyter Book puts every script there on every page
        body += f'<script defer src="{root}{path}"></script>\n'
        if not (site / path).exists():
            write_file(site / path, assets.script(name))
    write_file(site / f"{docname}.html", body + end_tag + rest)


def _dead_links(site: Path, pages: list[Page], links: list[Link]) -> Iterator[str]:
    """An error for each link to a page, anchor or slice that is not there. Each page is read once."""
    for path, its_links in groupby(sorted(links), lambda link: link.path):
        html = (site / path).read_text(encoding="utf-8", errors="replace") if (site / path).is_file() else ""
        anchors = set(map(unescape, re.findall(r' id="([^"]+)"', html)))
        slices = list(map(unescape, re.findall(r"<option\b[^>]*>([^<]*)", html)))
        for _, anchor, chosen_slice, place in its_links:
            if not html:
                hint = nearest(f"/{path}", [f"/{page.docname}.html" for page in pages])
                yield f"{place}: a link leads to /{path}, which is no page of the book. {hint}"
            elif anchor and anchor not in anchors:
                hint = nearest(anchor, re.findall(r'<(?:section|figure)\b[^>]*? id="([^"]+)"', html))
                yield f"{place}: a link leads to #{anchor}, which /{path} lacks. {hint}"
            elif chosen_slice and chosen_slice not in slices:
                hint = nearest(chosen_slice, slices)
                yield f"{place}: a link chooses the slice {chosen_slice}, which /{path} lacks. {hint}"
