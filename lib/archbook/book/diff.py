"""`archbook diff`: the verdicts, estimates and input files that changed between two sets of findings."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from archbook.book.files import to_json
from archbook.book.findings import Finding, name_of, page_of
from archbook.book.layout import FINDINGS_FORMAT
from archbook.common.terminal import escape_controls

_NAMES = ("study", "dataset", "variant", "slice", "kind")
_NUMBERS = ("estimate", "interval", "simultaneous_interval")
_ROUNDING = 1e-9
"""Machines differ in a float's last digits, and that is no change."""
_MOST_DIGITS = 12
_NOTHING = "No verdict, estimate or input changed."

Row = Sequence[str]


class Pair(NamedTuple):
    """One finding, before and after."""

    old: Finding
    new: Finding

    def differs_in(self, *keys: str) -> bool:
        return any(_differ(self.old.get(key), self.new.get(key)) for key in keys)

    def as_dict(self, *keys: str) -> dict[str, Any]:
        """Its names, with the old and new values of some keys."""
        return {
            **{key: self.new.get(key) for key in (*_NAMES, "claim")},
            "old": {key: self.old.get(key) for key in keys},
            "new": {key: self.new.get(key) for key in keys},
        }


@dataclass(frozen=True)
class Diff:
    flipped: list[Pair]
    moved: list[Pair]
    reworded: list[Pair]
    added: list[Finding]
    removed: list[Finding]
    inputs: list[dict[str, Any]]

    @classmethod
    def between(cls, old: list[Finding], new: list[Finding]) -> "Diff":
        """Findings are matched by their names and claim, and the rest by their names alone."""
        same_claim, old_left, new_left = _pair_up(old, new, (*_NAMES, "claim"))
        reworded, removed, added = _pair_up(old_left, new_left, _NAMES)
        pairs = same_claim + reworded
        flipped = [pair for pair in pairs if pair.differs_in("verdict")]
        moved = [pair for pair in pairs if pair.differs_in(*_NUMBERS)]
        return cls(flipped, moved, reworded, added, removed, list(_changed_inputs(old, new)))

    def to_json(self) -> str:
        content = {
            "format": FINDINGS_FORMAT,
            "verdicts": [pair.as_dict("verdict", "reason") for pair in self.flipped],
            "estimates": [pair.as_dict(*_NUMBERS, "unit") for pair in self.moved],
            "claims": [pair.as_dict("claim") for pair in self.reworded],
            "added": self.added,
            "removed": self.removed,
            "inputs": self.inputs,
        }
        return to_json(content).rstrip()

    def to_text(self) -> str:
        blocks = []
        for title, header, rows in self._tables():
            separator = " -> " if "After" in header else ", "
            lines = [f"  {name}: {separator.join(filter(None, cells))}" for name, *cells in rows]
            blocks.append("\n".join([f"{title} ({len(rows)})", *lines]))
        return escape_controls("\n\n".join(blocks) or _NOTHING)

    def to_markdown(self) -> str:
        blocks = []
        for title, header, rows in self._tables():
            lines = [f"| {' | '.join(map(_escape, row))} |" for row in (header, ("---",) * 3, *rows)]
            blocks.append("\n".join([f"### {title} ({len(rows)})\n", *lines]))
        return escape_controls("\n\n".join(blocks) or _NOTHING)

    def _tables(self) -> list[tuple[str, Row, Any]]:
        """The title, header and rows of each table that has any."""
        flipped = [(_name_and_claim(pair.new), *_texts(pair, "verdict")) for pair in self.flipped]
        moved = list(dict.fromkeys(map(_moved_row, self.moved)))  # several claims may share an estimate
        reworded = [(name_of(pair.new), *_texts(pair, "claim")) for pair in self.reworded]
        inputs = [(file["page"], file["path"], file["change"]) for file in self.inputs]
        change, whole = ("Finding", "Before", "After"), ("Finding", "Estimate", "Verdict")
        tables = [
            ("Verdicts that flipped", change, flipped),
            ("Estimates that moved", change, moved),
            ("Claims that changed", change, reworded),
            ("New findings", whole, list(map(_whole_row, self.added))),
            ("Findings that are gone", whole, list(map(_whole_row, self.removed))),
            ("Inputs that changed", ("Page", "File", "Change"), inputs),
        ]
        return [(title, header, rows) for title, header, rows in tables if rows]


def _pair_up(
    old: list[Finding], new: list[Finding], keys: tuple[str, ...]
) -> tuple[list[Pair], list[Finding], list[Finding]]:
    """Findings that agree on `keys`, and what is left of each list."""
    candidates = defaultdict(list)
    for finding in old:
        candidates[tuple(map(finding.get, keys))].append(finding)
    pairs, new_left = [], []
    for finding in new:
        if matches := candidates[tuple(map(finding.get, keys))]:
            pairs.append(Pair(matches.pop(0), finding))
        else:
            new_left.append(finding)
    return pairs, [finding for left in candidates.values() for finding in left], new_left


def _changed_inputs(old: list[Finding], new: list[Finding]) -> Iterator[dict[str, Any]]:
    """The input files whose SHA-256 differs."""
    before, after = _input_digests(old), _input_digests(new)
    for page, path in sorted(before | after):
        was, now = before.get((page, path)), after.get((page, path))
        if was == now:
            continue
        if was is None:
            change = "added"
        elif now is None:
            change = "removed"
        else:
            change = "changed"
        yield {"page": page, "path": path, "old": was, "new": now, "change": change}


def _input_digests(findings: list[Finding]) -> dict[tuple[str, str], str]:
    return {
        (page_of(finding), file["path"]): file["sha256"]
        for finding in findings
        for file in finding.get("inputs") or []
    }


def _differ(old: Any, new: Any) -> bool:
    """Whether two values differ. Numbers and intervals must do so by more than rounding."""
    if old is None or new is None or isinstance(old, str):
        return old != new
    if isinstance(old, list):
        return any(map(_differ, old, new))
    return not math.isclose(old, new, rel_tol=_ROUNDING, abs_tol=_ROUNDING * 1e-3)


def _texts(pair: Pair, key: str) -> list[str]:
    return [finding.get(key) or "none" for finding in pair]


def _name_and_claim(finding: Finding) -> str:
    return f"{name_of(finding)} ({finding['claim']})" if finding.get("claim") else name_of(finding)


def _whole_row(finding: Finding) -> Row:
    return _name_and_claim(finding), estimate_text(finding), finding.get("verdict") or ""


def _moved_row(pair: Pair) -> Row:
    """Both estimates, with as many digits as it takes to see the move."""
    name, interval = name_of(pair.new), "interval"
    if not pair.differs_in("estimate", "interval"):
        name, interval = f"{name} (simultaneous interval)", "simultaneous_interval"
    digits = max(map(_fewest_digits, pair))
    while True:
        before, after = (estimate_text(finding, interval, digits) for finding in pair)
        if before != after or digits >= _MOST_DIGITS:
            return name, before, after
        digits += 1


def estimate_text(finding: Finding, interval: str = "interval", digits: int | None = None) -> str:
    """As in `2.88 [1.75, 4.01] %`. `interval` is the key of the interval to show."""
    if finding.get("estimate") is None:
        return "no estimate"
    digits = digits or _fewest_digits(finding)
    text = _number(finding["estimate"], digits)
    if finding.get(interval):
        low, high = finding[interval]
        text += f" [{_number(low, digits)}, {_number(high, digits)}]"
    if finding.get("unit"):
        text += f" {finding['unit']}"
    return text


def _fewest_digits(finding: Finding) -> int:
    """The significant digits that show the width of a finding's interval to about two."""
    low, high = (end or 0 for end in finding.get("interval") or (0, 0))
    if low >= high:
        return 3
    shared_digits = math.log10(max(abs(low), abs(high)) / (high - low))
    return max(3, math.ceil(shared_digits + 0.5) + 1)


def _number(value: float | None, digits: int) -> str:
    if value is None:
        return "none"
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:.{max(digits, 6)}g}"  # 3090, and not 3.09e+03


def _escape(text: str) -> str:
    """Text for a cell of a table on GitHub."""
    return re.sub(r"([\\`*_\[\]<>|~&$#@!])", r"\\\1", " ".join(text.split()))
