"""The few lines that say what was compared, and whether that was fair."""

from collections.abc import Sequence

from archbook.findings.checks import Status, with_status, worst
from archbook.findings.types import Finding
from archbook.phrases import listed
from archbook.runs import Dataset
from archbook.runs.model import group_by

_OPENINGS: dict[Status, str] = {"failed": "Unfair", "accepted": "Unfair, but accepted", "warning": "Caution"}
_MOST_WARNINGS = 3
"""Of one audit, among many variants. Failures are always given in full."""


def unfair(finding: Finding) -> bool:
    """Whether the audit is why it has no verdict."""
    failed = with_status(finding.audit, "failed")
    return bool(failed) and finding.next_step == " ".join(entry.detail for entry in failed)


def audit_lines(dataset: Dataset, findings: Sequence[Finding]) -> list[str]:
    """The gravest first. A line names its variants unless it holds for all."""
    variants = group_by(findings, lambda finding: finding.variant or "")
    audits = {name: worst(finding.audit for finding in found) for name, found in variants.items()}
    owners = group_by(
        ((name, entry) for name, audit in audits.items() for entry in audit), lambda pair: pair[1]
    )

    def place(names: Sequence[str]) -> str:
        return "" if len(names) == len(variants) else f" for {listed(map(dataset.label, names), 4)}"

    lines = []
    for status, opening in _OPENINGS.items():
        for name, entries in group_by(with_status([*owners], status), lambda entry: entry.name).items():
            shown = entries[:_MOST_WARNINGS] if status == "warning" else entries
            lines += [
                f"{opening}{place([pair[0] for pair in owners[e]])} ({name}): {e.detail}" for e in shown
            ]
            if rest := [pair[0] for entry in entries[len(shown) :] for pair in owners[entry]]:
                lines.append(f"{opening}{place(rest)} ({name}): likewise.")
    overall = worst(audits.values())
    if passed := listed(entry.name for entry in with_status(overall, "passed")):
        fair = not (with_status(overall, "failed") or with_status(overall, "accepted"))
        fair = fair and any(finding.baseline for finding in findings)
        opening = "Otherwise the comparison is fair" if lines else "The comparison is fair"
        lines.append(
            f"{opening}, as far as the data show: the audit of {passed} passed."
            if fair
            else f"The audit of {passed} passed."
        )
    unsaid = [f for f in findings if f.compared and not any(f.compared in line for line in lines)]
    places = group_by(unsaid, lambda finding: finding.compared)
    for compared, found in [*places.items()][:_MOST_WARNINGS]:
        names = [*dict.fromkeys(finding.variant or "" for finding in found)]
        lines.insert(0, f"The comparison{place(names)} is of results {compared}.")
    return lines
