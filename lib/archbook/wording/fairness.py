"""The lines that open an answer with what was read, and close it with whether the comparison was fair."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from archbook.choices import Choice
from archbook.comparison.model import Comparison, Status
from archbook.notes import Said
from archbook.phrases import listed
from archbook.runs import MAIN, Dataset
from archbook.runs.model import Run, group_by
from archbook.wording.findings import AuditEntry, Finding, choice_text
from archbook.wording.say import say

_OPENINGS: dict[Status, str] = {"failed": "Unfair", "accepted": "Unfair, but accepted", "warning": "Caution"}
_MOST_WARNINGS = 3
"""Of one audit, among many variants. Failures are always given in full."""
_EXPECTED = "budget", "failures", "replicates", "resolution", "settings", "tuning"
"""The audits whose absence is worth a word."""


def what_was_read(dataset: Dataset, main: Sequence[Comparison]) -> str:
    """The arms, the score, and where it was read."""
    context, runs = {"spec": dataset.spec}, dataset.runs[MAIN]
    source = listed((PurePath(entry).name or entry for entry in dataset.spec.files), 3) or "the DataFrame"
    if not runs.runs:
        return say(Said("read.rows", rows=dataset.ledger.rows, source=source), context)
    trained = any(len(run.y) or run.failure for run in runs.runs)
    # A comparison may have lost further runs, which had no result where it was made.
    lost = [run for one in main for run in one.basis.runs if run.failure and run.slice == one.slice]
    arms = [
        _arm(own, lost, trained, dataset.spec.trains_tasks_apart)
        for own in group_by(runs.runs, lambda run: run.variant).values()
    ]
    arms.sort(key=lambda arm: arm["name"] != dataset.spec.baseline)
    said = [Said("read.arms", arms=arms, source=source, noun="arm" if trained else "model")]
    if runs.metric.higher_is_better is not None:
        places = {say(one.basis.place, context) for one in main} - {""}
        said.append(Said("read.score", metric=runs.metric, places=places))
    return " ".join(say(part, context) for part in said)


def what_was_chosen(dataset: Dataset, choices: Sequence[Choice]) -> list[str]:
    """A line for each choice, and one for the rows that are in no run."""
    context, ledger = {"spec": dataset.spec}, dataset.ledger
    lines = [choice_text(choice, context) for choice in choices]
    if ledger.aside:
        lines.append(say(Said("read.aside", rows=ledger.rows, aside=ledger.aside), context))
    return [*filter(None, dict.fromkeys(lines))]


def _arm(runs: Sequence[Run], lost: Sequence[Run], trained: bool, separate: bool) -> dict[str, Any]:
    """A run counts once, however many slices it has, unless those are `separate`."""

    def key(run: Run) -> object:
        return (*run.labels.values(), run.seed, separate and run.slice) if trained else run.slice

    name = runs[0].variant
    failures = {key(run): run.failure for run in (*runs, *lost) if run.failure and run.variant == name}
    count = max(len({*map(key, runs)}), *Counter(run.slice for run in runs).values())
    count = max(count, *(run.count for run in runs))
    unit = "run" if trained else "benchmark"
    return {"name": name or "the grid", "count": count, "unit": unit, "failed": Counter(failures.values())}


def audit_lines(
    dataset: Dataset, shown: Sequence[Finding], every: Sequence[Finding]
) -> list[tuple[Status, str]]:
    """The gravest first, each naming its variants unless it holds for all. `every` one must earn `fair`."""
    variants = {finding.variant or "" for finding in shown}
    main = [finding for finding in every if finding.kind == every[0].kind and not finding.claim]
    worst: dict[tuple[str, str], tuple[AuditEntry, str]] = {}
    for status in _OPENINGS:
        for finding in (*shown, *main):
            for entry in finding.with_status(status):
                worst.setdefault(
                    (finding.variant or "", entry.name), (entry, "" if finding in shown else finding.quantity)
                )

    def place(names: Sequence[str], quantity: str = "") -> str:
        whose = "" if {*names} >= variants else f" for {listed(map(dataset.label, names), 4)}"
        return f"{whose}{quantity and f', in the {quantity}'}"

    lines = []
    for (status, name), keys in group_by(worst, lambda key: (worst[key][0].status, key[1])).items():
        owners = [*group_by((variant for variant, _ in keys), lambda v, name=name: worst[v, name]).items()]  # type: ignore[misc]
        most = _MOST_WARNINGS if status == "warning" else len(owners)
        said = [(place(names, quantity), entry.detail) for (entry, quantity), names in owners[:most]]
        if rest := [variant for _, names in owners[most:] for variant in names]:
            said.append((place(rest), "likewise."))
        lines += [(status, f"{_OPENINGS[status]}{whose} ({name}): {detail}") for whose, detail in said]
    accepted = {entry.name for finding in every for entry in finding.with_status("accepted")}
    if idle := [name for name in dataset.spec.accept if name not in accepted]:
        lines.append(("warning", say(Said("reading.idle_accept", names=idle), {})))
    doubted = {name for _, name in worst}
    passed = {
        entry.name: entry for f in shown for entry in f.with_status("passed") if entry.name not in doubted
    }
    if "reading" in passed:
        lines.append(("passed", passed.pop("reading").detail))
    if passed:
        is_fair = all(entry.status == "passed" for finding in every for entry in finding.audit)
        is_fair &= (
            all(finding.testable and finding.baseline for finding in shown) and not dataset.spec.caution
        )
        opening = "The comparison is fair as far as the data show: the" if is_fair else "The"
        unchecked = listed((name for name in _EXPECTED if name not in {*passed, *doubted}), last="or")
        rest_said = f" Nothing in the data allows an audit of {unchecked}."
        lines.append(("passed", f"{opening} audit of {listed(passed)} passed.{rest_said * bool(unchecked)}"))
    return lines
