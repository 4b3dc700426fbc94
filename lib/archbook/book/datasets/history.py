"""The file `updates.md`, in which `update` tells a page's readers what it changed.

It has an entry for each update, the latest first: a paragraph, and then a list. It gives only the verdicts
from before an update, which stay true whatever becomes of the dataset. The page itself gives today's.
"""

from collections import Counter
from datetime import date
from pathlib import Path

from archbook.book.diff import Diff, estimate_text
from archbook.book.files import read_verbatim
from archbook.book.findings import Finding, subject_of
from archbook.book.layout import UPDATES
from archbook.book.sphinx.prose import as_plain_text
from archbook.common.phrases import counted, listed
from archbook.common.writing import write_file
from archbook.data import MAIN, Dataset
from archbook.data.model import group_by

_MOST_IN_A_SENTENCE = 3
_MOST_IN_A_LIST = 12


def record_update(
    folder: Path, old: Dataset, new: Dataset, old_findings: list[Finding], changes: Diff
) -> None:
    """Put an entry at the top of the folder's `updates.md`."""
    (old_counts, old_curves), (new_counts, new_curves) = _runs_by_name(old), _runs_by_name(new)
    kept = [run for run in old_counts if new_counts[run] == old_counts[run]]
    runs_by_heading = {
        "New runs": new_counts - old_counts,
        "Runs that grew or changed": Counter(run for run in kept if old_curves[run] != new_curves[run]),
        "Runs that are gone": old_counts - new_counts,
    }
    sentences, details = [], []
    for heading, runs in runs_by_heading.items():
        if runs:
            arms = dict.fromkeys(arm for arm, _ in runs)
            names = [name if count == 1 else f"{count} of {name}" for (_, name), count in runs.items()]
            sentences.append(f"{heading}: {listed(arms, _MOST_IN_A_SENTENCE)}.")
            details.append(f"{heading}: {listed(names, _MOST_IN_A_LIST)}.")
    sentences += _changed_verdicts(old_findings, changes)
    details += _earlier_results(old_findings)
    if new.spec.up_to != old.spec.up_to:
        details.append(
            f"The intervals were widened, to hold at every update up to {new.spec.up_to} runs an arm."
        )

    lines = [f"**Updated on {date.today()}.** {as_plain_text(' '.join(sentences))}", ""]
    lines += [f"- {as_plain_text(detail)}" for detail in details]
    file = folder / UPDATES
    if file.is_file():
        lines += ["", read_verbatim(file).removeprefix("\ufeff").rstrip()]
    write_file(file, "\n".join(lines) + "\n")


def _runs_by_name(dataset: Dataset) -> tuple[Counter, dict]:
    """By arm and name: how many runs there are, and their curves. A run in several slices counts once."""
    counts, curves = Counter[tuple](), {}
    by_name = group_by(dataset.runs[MAIN].runs, lambda run: (dataset.label(run.variant), run.name))
    for key, runs in by_name.items():
        slices = group_by(runs, lambda run: run.slice).values()
        counts[key] = max(sum(run.count for run in same_slice) for same_slice in slices)
        curves[key] = {(run.slice, run.x.tobytes(), run.y.tobytes()) for run in runs}
    return counts, curves


def _is_claim(finding: Finding) -> bool:
    """A claim about several slices also gives each a verdict, which nobody claimed."""
    return bool(finding["verdict"]) and not finding["implied"]


def _changed_verdicts(old_findings: list[Finding], changes: Diff) -> list[str]:
    changed = [pair.old for pair in changes.flipped] + changes.removed
    claims = list(filter(_is_claim, changed))
    if len(claims) > _MOST_IN_A_SENTENCE:
        return [f"The verdicts on {len(claims)} claims changed."]
    if not claims and any(map(_is_claim, old_findings)):
        return ["No earlier verdict changed."]
    return [f"{_earlier_verdict(claim)}." for claim in claims]


def _earlier_results(findings: list[Finding]) -> list[str]:
    """A line for each claim; or, if there was none, for each estimate of the first kind."""
    lines = [f"{_earlier_verdict(claim)} ({_estimate(claim)})." for claim in findings if _is_claim(claim)]
    if not lines:
        lines = [
            f"Before, {_estimate(finding)}." for finding in findings if finding["kind"] == findings[0]["kind"]
        ]
    if len(lines) > _MOST_IN_A_LIST:
        lines[_MOST_IN_A_LIST:] = [f"That leaves out {counted(len(lines) - _MOST_IN_A_LIST, 'finding')}."]
    return lines


def _earlier_verdict(claim: Finding) -> str:
    return f"Before, the claim “{claim['claim']}” was {claim['verdict']}"


def _estimate(finding: Finding) -> str:
    """With the interval that its verdict rested on."""
    interval = "simultaneous_interval" if finding["judged_on"] == "simultaneous" else "interval"
    return f"{subject_of(finding)}: {estimate_text(finding, interval)}"
