"""What each study found, every claim in the book, and a key to the verdicts."""

from collections import Counter
from html import escape

from archbook import web
from archbook.openings import _summary
from archbook.openings._claims_table import claims_table, key_to_table
from archbook.phrases import counted, listed
from archbook.web import estimates, records
from archbook.web.records import Record

_MOST_DATASETS, _MOST_ROWS = 4, 8


def claims(summary: str) -> web.Block:
    """What each study found, then a table of all claims and verdicts. `summary` is the page's parameter."""
    book = _summary.read(summary)
    if not book:
        return _summary.nothing_yet(book, "STUDY")
    studies: dict[str, list[Record]] = {}
    for record in book:
        studies.setdefault(records.capitalised(record["study"].replace("-", " ")), []).append(record)
    blocks = [block for title, own in studies.items() for block in (web.heading(title), _found(own))]
    if rows := [row for own in studies.values() for row in _rows(own)]:
        blocks.insert(2, estimates.key(rows))  # under the first chart
    blocks += [web.heading("Every claim"), web.paragraphs(_tally(book)), key_to_table(book)]
    for title, own in studies.items():
        blocks += [web.heading(title, level=3), claims_table(own, "", f"{title}: claims")]
    return web.join(*blocks)


def _found(study: list[Record]) -> web.Block:
    """Each dataset's answer over its estimates. Datasets are never pooled, since their scales differ."""
    rows = _rows(study)
    drawn = {id(record) for record, _ in rows}
    undrawn = "".join(_sentence(record) for record in study[:_MOST_DATASETS] if id(record) not in drawn)
    more = len(study) - _MOST_DATASETS
    return web.join(
        estimates.chart(rows, _sentence),
        web.Block(f'<div class="ab-estimates">{undrawn}</div>' if undrawn else ""),
        *([web.notice(f"The table below has {counted(more, 'more dataset')}.")] if more > 0 else []),
    )


def _rows(study: list[Record]) -> list[estimates.Row]:
    rows = []
    for record in study[:_MOST_DATASETS]:
        findings = records.with_estimates(record, records.leading(record))
        alike = [finding for finding in findings if finding["kind"] == findings[0]["kind"]]
        rows += [(record, finding) for finding in records.few(alike, _MOST_ROWS)]
    return rows


def _sentence(record: Record) -> str:
    leading = records.leading(record)
    claim = f" <small>The claim: “{escape(record['claim'])}.”</small>" if record.get("claim") else ""
    if len(leading) == 1 and leading[0]["claim"] and leading[0]["estimate"] is None:  # no row has its badge
        claim += f" {web.badge(leading[0]['verdict']).html}"
    total = len(records.with_estimates(record, leading))
    some = f" <small>({_MOST_ROWS} of its {total} estimates are drawn.)</small>" if total > _MOST_ROWS else ""
    return (
        f'<p class="ab-found">{escape(record["headline"])}{claim}</p>'
        f"<p>{records.page_link(record, '').html}{some}</p>"
    )


def verdict_key() -> web.Block:
    """Three made-up intervals, one for each verdict, under a margin that the reader can move."""
    rows = [("Inside", 0.2, -0.3, 0.7), ("Across the edge", 0.6, -0.7, 1.9), ("Outside", 2.1, 1.4, 2.8)]
    return web.join(
        web.margin_control(rows, "%", 1),
        web.notice("These three intervals are made up. Move the margin, and watch their verdicts change."),
    )


def _tally(book: list[Record]) -> str:
    counts = Counter(finding["verdict"] for record in book for finding in records.claims_of(record))
    datasets = counted(len(book), "dataset")
    if not counts:
        return f"The book holds {datasets}, and makes no claim yet."
    verdicts = listed(f"{counts[v]} {v}" for v in ("supported", "contradicted", "undecided") if counts[v])
    return f"The book tests {counted(counts.total(), 'claim')} on {datasets}: {verdicts}."
