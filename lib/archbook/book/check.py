"""`archbook check`: hold a built book's verdicts to what its claims expect, and its prose to its premises."""

from typing import NamedTuple

from archbook.book.findings import name_of, read_findings
from archbook.book.layout import Book
from archbook.common.terminal import escape_controls
from archbook.report.html.premises import read_prose

_NOTHING = "No claim expects a verdict, so nothing was checked. Add `expect:` to a claim in dataset.yml."


class Check(NamedTuple):
    passes: bool
    lines: list[str]

    def to_text(self) -> str:
        return escape_controls("\n".join(self.lines) or _NOTHING)


def check(book: Book) -> Check:
    """Check the site as it was last built. Prose that only lacks a dataset is no failure."""
    findings = read_findings(book.html)
    claims = [finding for finding in findings if finding.get("expected")]
    unexpected = [claim for claim in claims if claim.get("verdict") != claim["expected"]]
    conclusions = [prose for prose in read_prose(book.root, findings) if prose.faults or prose.holds]
    fallen = [prose.why for prose in conclusions if prose.faults]

    lines = []
    for claim in unexpected:
        lines.append(f"{name_of(claim)}: expected {claim['expected']}, found {claim.get('verdict')}")
        lines += [f"    {claim[key]}" for key in ("claim", "reason") if claim.get(key)]
    if conclusions:
        lines += [*fallen, f"{len(conclusions) - len(fallen)} of {len(conclusions)} conclusions still hold."]
    if claims:
        lines.append(f"{len(claims) - len(unexpected)} of {len(claims)} verdicts are as expected.")
    return Check(not unexpected and not fallen, lines)
