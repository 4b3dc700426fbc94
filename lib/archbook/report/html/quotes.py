"""Findings and figures that an author quotes on any page, so that what they wrote is never stale.

A reference is a dataset and as many keys as it takes: `sparse-attention/moba-paper kind=gap slice=0k-2k`.
"""

import json
import re
import shlex
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from itertools import count

from archbook.common.errors import InputError
from archbook.common.phrases import nearest
from archbook.report.html import estimates, records
from archbook.report.html.blocks import badge, embedded_json
from archbook.report.html.figures import figures_in
from archbook.report.html.records import FindingJson, Record

PHRASES = ("estimate", "interval", "verdict", "claim", "finding")
BLOCKS = ("answer", "dataset-figure", "estimates")
"""The MyST roles, and the directives, that quote."""
_KEYS = ("kind", "variant", "slice", "claim")
_PANEL = re.compile(r'(?s)<div class="ab-panel">.*?</svg>\s*</div></div>')
_COLUMNS = re.compile(r'(?<= data-columns=")\d')
_JSON = re.compile(r'<script type="application/json">([^<]*)</script>')
_CSV = re.compile(r'(?<=href="data:text/csv;base64,)[^"]*')
_CSV_ROW = re.compile(rb'(?:"[^"]*+"|[^"\n])*+\n')
_CAPTION = re.compile(r'(?s)(<a class="ab-number".*?</a> ).*?(<span class="ab-save")')
_EXTRAS = re.compile(r'<div class="ab-zoom".*?</div>|<p class="ab-slice-verdict".*?</p>')


@dataclass(frozen=True)
class Result:
    """A dataset's executed page."""

    record: Record
    outputs: list[str]
    """The HTML of its cells."""


class Quotes:
    """Answers the book's quotes from its result pages, by their names such as `ablation/swiglu`."""

    def __init__(self, results: dict[str, Result]) -> None:
        self.results = results

    def html(self, kind: str, references: list[str], place: str, page: str, root: str) -> str:
        """The HTML of one role or directive, whose lines are `references`.

        It stands on `page`, from which `root` leads to the site's root. An error names `place`.
        """
        if kind != "estimates":
            with _naming_the_quote(place, kind, references[0]):
                return self._quote_one(kind, references, page, root)
        rows: list[estimates.Row] = []
        for reference in references:
            with _naming_the_quote(place, kind, reference):
                _refuse_further_lines(kind, references)
                result, words = self._dataset(reference, page)
                findings = records.with_estimates(result.record, select(result.record, words))
                if not findings:
                    raise InputError("there is no estimate to draw.")
            rows += [(result.record, finding) for finding in findings]
        return estimates.chart_with_key(rows, root).html

    def _quote_one(self, kind: str, lines: list[str], page: str, root: str) -> str:
        _refuse_further_lines(kind, lines)
        reference, *caption = lines
        result, words = self._dataset(reference, page)
        if kind == "answer":
            return _answer(result, root)
        if kind == "dataset-figure":
            return _figure(result, words, " ".join(caption), root)
        if kind in ("verdict", "claim"):
            finding = _only(records.verdicts_among(select(result.record, words)), _KEYS)
            return badge(finding["verdict"]).html if kind == "verdict" else escape(finding["claim"])
        digits = _pop_count(words, "digits") if kind == "estimate" else None
        return escape(
            _numbers(kind, _only(select(result.record, words), ("kind", "variant", "slice")), digits)
        )

    def _dataset(self, reference: str, page: str) -> tuple[Result, list[str]]:
        """The dataset that a reference names, or else the page's own; and the reference's other words."""
        name, words = split_reference(reference)
        if (name or page) in self.results:
            return self.results[name or page], words
        if not name:
            raise InputError("begin with a dataset, as STUDY/NAME. Only its own notes may leave that out.")
        raise InputError(f"the book has no dataset {name}.{_hint(name, list(self.results))}")


@contextmanager
def _naming_the_quote(place: str, kind: str, reference: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {{{kind}}} `{reference}`: {error}") from None


def _refuse_further_lines(kind: str, lines: list[str]) -> None:
    if len(lines) > 1 and (kind == "answer" or lines[1].startswith(":")):
        raise InputError("it takes one line and no options.")


def split_reference(reference: str) -> tuple[str | None, list[str]]:
    """Its dataset, if it names one, and its other words."""
    try:
        words = shlex.split(reference)
    except ValueError:
        raise InputError("a quotation mark is not closed.") from None
    name = None
    if words and "/" in words[0].partition("=")[0]:
        name = words.pop(0).removeprefix("data/").rstrip("/")
    return name, [word for word in words if word != "."]


def select(record: Record, words: list[str]) -> list[FindingJson]:
    """The findings that fit each `key=value`. Without `kind` or `claim`, the leading ones if any fit."""
    findings = record["findings"]
    for word in words:
        findings = _matching(findings, word)
    if any(word.startswith(("kind=", "claim=")) for word in words):
        return findings
    leading = records.leading(record)
    leading_kinds = {records.kind_measured(finding) for finding in leading}
    among_leading = [finding for finding in findings if finding in leading]
    of_leading_kind = [finding for finding in findings if finding["kind"] in leading_kinds]
    return among_leading or of_leading_kind or findings


def _matching(findings: list[FindingJson], word: str) -> list[FindingJson]:
    """Those that fit one `key=value`. Any part of a claim's words will do."""
    key, equals, value = word.partition("=")
    if not equals or key not in _KEYS:
        raise InputError(f"`{word}` is not one of {', '.join(f'{key}=...' for key in _KEYS)}.")
    with_key = [finding for finding in findings if finding.get(key)]
    if key == "claim":
        matching = [finding for finding in with_key if value in finding[key]]
    else:
        matching = [finding for finding in with_key if value == finding[key]]
    if not matching:
        raise InputError(
            f"no finding has {key}={value}.{_hint(value, [finding[key] for finding in with_key])}"
        )
    return matching


def _pop_count(words: list[str], key: str) -> int | None:
    """Take `key=N` off the end of a reference, if it is there."""
    if words and re.fullmatch(rf"{key}=[1-9]", words[-1]):
        return int(words.pop()[-1])
    return None


def _only(findings: list[FindingJson], keys: tuple[str, ...]) -> FindingJson:
    """The first of some findings, which must not differ in any of the keys."""
    if not findings:
        raise InputError("nothing is claimed about it, so it has no verdict.")
    for key in keys:
        values = dict.fromkeys(finding[key] for finding in findings)
        if len(values) > 1:
            choices = ", ".join(shlex.quote(value) for value in values if value)
            raise InputError(f"it fits several findings. Add {key}= with one of: {choices}.")
    return findings[0]


def _numbers(kind: str, finding: FindingJson, digits: int | None) -> str:
    """The text of the role {estimate}, {interval} or {finding}."""
    if finding["estimate"] is None:
        raise InputError(f"it has no estimate. {finding.get('reason') or ''}".strip())
    estimate, interval = records.estimate_and_interval(finding)
    if kind == "estimate":
        return records.rounded(finding, digits) if digits else estimate
    if kind == "finding":
        name = f"{records.interval_name(finding)} " if finding["interval"] else ""
        return f"{estimate} ({name}{interval})"
    if not finding["interval"]:
        raise InputError("it has no interval. Use {finding}, which says so.")
    return interval


def _answer(result: Result, root: str) -> str:
    box = re.search(r'<div class="ab-answer".*?</div>', "".join(result.outputs), re.DOTALL)
    if not box:
        raise InputError("its page shows no answer.")
    return f'{box[0]}<p class="ab-notice">From {records.page_link(result.record, root).html}</p>'


def _figure(result: Result, words: list[str], caption: str, root: str) -> str:
    figures = figures_in("".join(result.outputs))
    panels = _pop_count(words, "panels")
    name = " ".join(words) or next(iter(figures), "")
    if name not in figures:
        raise InputError(f"its page has no figure {name}.{_hint(name, list(figures))}")
    if panels and not caption:
        raise InputError("its own caption tells of every panel. Write another on the next line.")
    figure = figures[name]
    if panels:
        figure = _first_panels(figure, panels)
    if caption:
        figure = _with_caption(figure, caption)
    source = f"From {records.link(result.record, root).html} ({escape(result.record['evidence'])}). "
    return figure.replace('<span class="ab-save"', source + '<span class="ab-save"')


def _hint(name: str, known: list[str]) -> str:
    return f" {nearest(name, known)}" if known else ""


def _first_panels(figure: str, most: int) -> str:
    """The figure with only its first panels, and only their rows in its CSV."""
    numbers = count(1)
    figure = _PANEL.sub(lambda panel: panel[0] if next(numbers) <= most else "", figure)
    figure = _COLUMNS.sub(lambda columns: str(min(int(columns[0]), most)), figure)
    script = _JSON.search(figure)
    if not script:
        return figure
    live = json.loads(script[1])
    figure = figure.replace(script[0], embedded_json(live | {"panels": live["panels"][:most]}))
    if not live["rows_per_panel"]:
        return figure
    return _CSV.sub(lambda csv: _first_rows(csv[0], sum(live["rows_per_panel"][:most])), figure)


def _first_rows(encoded_csv: str, rows: int) -> str:
    header_and_rows = _CSV_ROW.findall(b64decode(encoded_csv))[: 1 + rows]
    return b64encode(b"".join(header_and_rows)).decode()


def _with_caption(figure: str, caption: str) -> str:
    """The figure as an illustration of the author's point: with their caption, and no zoom or verdicts."""
    return _CAPTION.sub(lambda match: f"{match[1]}{escape(caption)} {match[2]}", _EXTRAS.sub("", figure))
