"""Read the records that result pages hand to the book, for other pages to sum up or quote.

A record is the JSON that `report/page.py` writes: a dataset's title and answer, and its findings as in
findings.json. A family is a finding about all of a variant's slices at once, and has no estimate itself.
"""

from typing import Any
from urllib.parse import quote

from archbook.report.html.blocks import Block, anchor, noted

Record = dict[str, Any]
FindingJson = dict[str, Any]


def link(record: Record, root: str) -> Block:
    """A link to a dataset's page. `root` is the path from the page that shows it to the site's root."""
    page = record.get("page") or f"{record['study']}/{record['dataset']}"
    return anchor(record["title"], root + quote(f"{page}.html"))


def page_link(record: Record, root: str) -> Block:
    """A link to a dataset's page, with its kind of evidence and its scale."""
    about = [record["evidence"].capitalize(), record.get("scale"), record.get("caution")]
    return noted(link(record, root), " · ".join(filter(None, about)))


def no_effect(record: Record, finding: FindingJson) -> float | None:
    """The value that means no difference; None for a quantity that is no comparison."""
    usual = 1 if finding["unit"] == "×" else 0
    return record.get("no_effect", {}).get(kind_measured(finding), usual)


def subject(record: Record, finding: FindingJson) -> str:
    """The variant and slice that a finding is about, by the names that its page shows."""
    names = filter(None, (finding["variant"], finding["slice"]))
    return ", ".join(record["labels"].get(name, name) for name in names)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def level(finding: FindingJson) -> str:
    return f"{100 * (finding.get('level') or 0.95):g}%"


def interval_name(finding: FindingJson) -> str:
    name = f"{level(finding)} interval"
    return f"simultaneous {name}" if is_judged_at_once(finding) else name


def estimate_and_interval(finding: FindingJson) -> tuple[str, str]:
    """Both as text, as on the finding's own page. The interval is the one that was judged."""
    from archbook.findings import words

    interval = with_judged_interval(finding)["interval"]
    return words.estimate_texts(finding["estimate"], interval, finding["unit"], finding.get("region"))


def rounded(finding: FindingJson, digits: int) -> str:
    """Its estimate to so many significant digits, for prose."""
    from archbook.findings import words

    return words.with_unit(words.plain(float(f"{finding['estimate']:.{digits}g}")), finding["unit"])


def is_claim(finding: FindingJson) -> bool:
    """Whether it was claimed. A family's claim also gives each slice a verdict, which nobody claimed."""
    return bool(finding["verdict"]) and not finding.get("implied")


def verdicts_among(findings: list[FindingJson]) -> list[FindingJson]:
    """The findings that were claimed; or if none was, those that have a verdict as a family's slices."""
    return [f for f in findings if is_claim(f)] or [f for f in findings if f["verdict"]]


def claims_of(record: Record) -> list[FindingJson]:
    return sorted(filter(is_claim, record["findings"]), key=lambda claim: claim["role"] != "primary")


def leading(record: Record) -> list[FindingJson]:
    """The findings of the primary claim; or, where nothing is claimed, those of the first kind."""
    findings = record["findings"]
    primary = [finding for finding in findings if finding.get("role") == "primary"]
    return primary or [finding for finding in findings if finding["kind"] == findings[0]["kind"]]


def kind_measured(finding: FindingJson) -> str:
    """For a claim about a family of slices, the kind of each slice's own finding."""
    return finding["kind"].removesuffix("_family")


def members(record: Record, family: FindingJson) -> list[FindingJson]:
    """One finding for each slice of a family."""
    by_slice = {
        finding["slice"]: finding
        for finding in record["findings"]
        if (finding["kind"], finding["variant"]) == (kind_measured(family), family["variant"])
        and finding["estimate"] is not None
    }
    return list(by_slice.values())


def with_estimates(record: Record, findings: list[FindingJson]) -> list[FindingJson]:
    """Those of the findings that can be drawn. A family's slices stand in for it, and take its claim."""
    drawn = []
    for finding in findings:
        if finding["kind"] != kind_measured(finding):
            shared = {key: finding.get(key) for key in ("region", "claim", "judged_on")} | {"verdict": None}
            drawn += [member | shared for member in members(record, finding)]
        elif finding["estimate"] is not None:
            drawn.append(finding)
    return drawn


def is_judged_at_once(finding: FindingJson) -> bool:
    """Whether its verdict rests on a simultaneous interval."""
    return finding.get("judged_on") == "simultaneous" and bool(finding.get("simultaneous_interval"))


def with_judged_interval(finding: FindingJson) -> FindingJson:
    """The finding, with the interval that its verdict rests on as its `interval`."""
    return finding | {"interval": finding["simultaneous_interval"]} if is_judged_at_once(finding) else finding


def side_of(finding: FindingJson, edge: float) -> str:
    """Where its judged interval lies: "above" the edge, "below" it, or else "includes"."""
    low, high = with_judged_interval(finding)["interval"] or (None, None)
    if low is not None and low > edge:
        return "above"
    return "below" if high is not None and high < edge else "includes"
