"""The lines that open an answer with what was read, and close it with whether the comparison was fair."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from archbook.common.choices import Choice
from archbook.common.notes import Message
from archbook.common.phrases import listed
from archbook.data import MAIN, Dataset
from archbook.data.model import Run, group_by
from archbook.findings.claims import by_slice
from archbook.findings.finding import FAMILY, Finding, choice_text
from archbook.findings.say import capital, distinct, say
from archbook.judge.model import TEST_ITEMS, Comparison, Status

Line = tuple[Status, str]

_OPENINGS: dict[Status, str] = {"failed": "Unfair", "accepted": "Unfair, but accepted", "warning": "Caution"}
_MOST_WARNINGS = 3
"""The most warnings of one audit that are spelt out, among many variants. Failures always are."""
_EXPECTED = "budget", "failures", "replicates", "resolution", "settings", "tuning"
"""The audits whose absence is worth a word."""


def what_was_read(dataset: Dataset, main: Sequence[Comparison]) -> str:
    """Sentences on the arms, the score, and where the `main` comparisons read it."""
    spec, metric = dataset.spec, dataset.runs[MAIN].metric
    context = {
        "spec": spec,
        "source": listed((PurePath(entry).name or entry for entry in spec.files), 3) or "the DataFrame",
    }
    if not dataset.runs[MAIN].runs:
        return say(Message("read.rows", rows=dataset.decisions.rows), context)
    text = say(_arms_read(dataset, main), context)
    if metric.higher_is_better is None:
        return text
    places = {say(comparison.basis.place, context) for comparison in main} - {""}
    place = places.pop() if len(places) == 1 else None
    return f"{text} {say(Message('read.score', metric=metric, place=place), context)}"


def what_was_chosen(dataset: Dataset, choices: Sequence[Choice]) -> list[str]:
    """A line for each choice, and one for the rows that are in no run."""
    context, decisions = {"spec": dataset.spec}, dataset.decisions
    lines = [choice_text(choice, context) for choice in choices]
    if decisions.aside:
        lines.append(say(Message("read.aside", rows=decisions.rows, aside=decisions.aside), context))
    return distinct(lines)


def _arms_read(dataset: Dataset, main: Sequence[Comparison]) -> Message:
    """Each arm's number of runs, and of each kind of failure. For a finished model, its benchmarks count."""
    runs, spec = dataset.runs[MAIN].runs, dataset.spec
    are_trained = not dataset.runs[MAIN].are_models or any(run.failure for run in runs)
    unit, noun = "run", "arm"
    if spec.pair in TEST_ITEMS:
        unit = spec.pair
    elif not are_trained:
        noun = "model"
        unit = "value" if spec.along else "benchmark"

    def identity(run: Run) -> object:
        """A run counts once however many slices it has, unless each of those was trained apart."""
        if not are_trained:
            return run.slice
        return *run.labels.values(), run.seed, run.slice if spec.trains_tasks_apart else None

    # A comparison may have lost further runs, which had no result where it was made.
    compared = [run for comparison in main for run in comparison.basis.runs if run.slice == comparison.slice]
    failed = group_by((run for run in (*runs, *compared) if run.failure), lambda run: run.variant)
    arms = []
    for name, arm in group_by(runs, lambda run: run.variant).items():
        in_each_slice = Counter(run.slice for run in arm).values()
        count = max(len(set(map(identity, arm))), *in_each_slice, *(run.count for run in arm))
        failures = {identity(run): run.failure for run in failed.get(name, [])}
        arms.append({"name": name or "the grid", "count": count, "failed": Counter(failures.values())})
    arms.sort(key=lambda arm: arm["name"] != spec.baseline)
    return Message("read.arms", arms=arms, unit=unit, noun=noun)


def audit_lines(
    dataset: Dataset, shown: Sequence[Finding], beside: Sequence[Finding], every: Sequence[Finding]
) -> list[Line]:
    """The audit of the findings that an answer rests on, and of those that it gives `beside` them.

    The worst line comes first. `every` finding must pass for the comparison to be called fair.
    """
    lines: list[Line] = []
    problems = _problems(dataset, [*shown, *beside])
    for (status, audit), variants_by_text in problems.items():
        texts = list(variants_by_text.items())
        if status == "warning" and len(texts) > _MOST_WARNINGS:
            rest = [variant for _, variants in texts[_MOST_WARNINGS:] for variant in variants]
            texts[_MOST_WARNINGS:] = [(f" ({audit}): likewise.", rest)]
        lines += [
            (status, _OPENINGS[status] + _whose(dataset, variants, shown) + text) for text, variants in texts
        ]
    entries = [entry for finding in every for entry in finding.audit]
    accepted = {entry.name for entry in entries if entry.status == "accepted"}
    if needlessly_accepted := [name for name in dataset.spec.accept if name not in accepted]:
        lines.append(("warning", say(Message("reading.idle_accept", names=needlessly_accepted), {})))

    all_passed = all(entry.status == "passed" for entry in entries) and not dataset.spec.caution
    not_passed = {audit for _, audit in problems}
    return lines + [("passed", text) for text in _passes(dataset, shown, not_passed, all_passed)]


def _passes(dataset: Dataset, shown: Sequence[Finding], not_passed: set[str], all_passed: bool) -> list[str]:
    """The lines on the audits that passed, and on those that the data did not allow."""
    passed, changes, lines = {}, {}, []
    for finding in shown:
        for entry in finding.audit:
            if entry.name not in not_passed:
                passed[entry.name] = entry.detail
                if entry.code == "settings.change":  # the settings that are the change itself
                    changes[finding.variant or ""] = entry.detail
    variants_by_change = group_by(changes, lambda variant: changes[variant])
    for detail, variants in list(variants_by_change.items())[:_MOST_WARNINGS]:
        opening = capital(_whose(dataset, variants, shown).strip())
        lines.append(f"{opening}: {detail}" if opening else detail)
    if "reading" in passed:
        lines.append(passed.pop("reading"))
    if passed:
        is_fair = all_passed and all(finding.testable and finding.baseline for finding in shown)
        opening = "The comparison is fair as far as the data show: the" if is_fair else "The"
        text = f"{opening} audit of {listed(passed)} passed."
        if unchecked := [name for name in _EXPECTED if name not in {*passed, *not_passed}]:
            text += f" Nothing in the data allows an audit of {listed(unchecked, last='or')}."
        lines.append(text)
    return lines


def _problems(
    dataset: Dataset, findings: Sequence[Finding]
) -> dict[tuple[Status, str], dict[str, list[str]]]:
    """The worst that each audit found of each variant: by status and audit, the variants of each text."""
    problems: dict[tuple[Status, str], dict[str, list[str]]] = {}
    reported = set()
    main_kind = findings[0].kind.removesuffix(FAMILY)
    by_subject = group_by(findings, lambda finding: (finding.kind, finding.variant or ""))
    for status in _OPENINGS:
        for (kind, variant), slices in by_subject.items():
            details: dict[str, dict[str | None, str]] = {}
            for finding in slices:
                for entry in finding.with_status(status):
                    if (variant, entry.name) not in reported:
                        details.setdefault(entry.name, {}).setdefault(finding.slice, entry.detail)
            quantity = "" if kind.removesuffix(FAMILY) == main_kind else f", in the {slices[0].quantity}"
            slice_count = len({finding.slice for finding in slices})
            for audit, texts in details.items():
                reported.add((variant, audit))
                detail = by_slice(dataset, slices[0]._preposition, texts, slice_count)
                variants_by_text = problems.setdefault((status, audit), {})
                variants_by_text.setdefault(f"{quantity} ({audit}): {detail}", []).append(variant)
    return problems


def _whose(dataset: Dataset, variants: Sequence[str], shown: Sequence[Finding]) -> str:
    """As in " for a and b"; empty if they are all the variants that are shown."""
    if set(variants) == {finding.variant or "" for finding in shown}:
        return ""
    return f" for {listed(map(dataset.label, variants), 4)}"
