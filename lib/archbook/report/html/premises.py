"""Prose that draws a conclusion, and the findings on which it rests. It is shown only while they hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from archbook.common.errors import InputError
from archbook.common.phrases import listed
from archbook.report.html import records
from archbook.report.html.quotes import select, split_reference
from archbook.report.html.records import FindingJson

BRIEF, CONCLUSION, EVIDENCE = "brief.md", "conclusion.md", "evidence.md"
FRONT_MATTER = re.compile(r"(?ms)\A(---[ \t]*\n(?!\s).*?)^---[ \t]*$")
_VERDICTS = ("supported", "contradicted", "undecided")
_BOUND = re.compile(r"(above|below|includes) ([-+]?\d*\.?\d+(?:e[-+]?\d+)?)")


@dataclass(frozen=True)
class Premise:
    """One line under `rests_on`."""

    reference: str
    dataset: str
    keys: list[str]
    expected: str | None
    """A verdict, or where the interval lies. With neither, the book need only have the dataset."""

    def fault(self, findings: list[FindingJson]) -> str | None:
        """Why it does not hold of its dataset's findings, or None if each that it fits is as expected."""
        try:
            fitting = select({"findings": findings}, self.keys)
        except InputError as error:
            return str(error)
        if not self.expected:
            return None
        if self.expected in _VERDICTS:
            verdicts = {finding["verdict"] for finding in records.verdicts_among(fitting)} or {"no verdict"}
            unexpected = sorted(verdicts - {self.expected})
        else:
            unexpected = [_in_words(finding) for finding in fitting if not _lies(finding, self.expected)]
        return f"expected {self.expected}, found {unexpected[0]}." if unexpected else None


@dataclass(frozen=True)
class Prose:
    """A folder's conclusion, evidence and brief, which stand or fall together."""

    names: list[str]
    """Their paths from the book's root."""
    premises: list[Premise]
    lacking: list[str]
    """Datasets that they need, and the book does not have."""
    faults: list[str]

    @property
    def holds(self) -> bool:
        return not (self.lacking or self.faults)

    @property
    def why(self) -> str:
        """The warning to give where it does not hold."""
        left_out = f"Left out {listed(self.names)}"
        if self.faults:
            return "\n    ".join(
                [f"{left_out}: a premise has changed. Rewrite the text, and its `rests_on`.", *self.faults]
            )
        return f"{left_out}: the book has no {listed(self.lacking, 3, 'or')}. Delete the text, or rewrite it."


def read_prose(root: Path, findings: Sequence[FindingJson]) -> Iterator[Prose]:
    """Each study's prose, in the order of the findings, and then the brief on any other studies."""
    by_dataset: dict[str, list[FindingJson]] = {}
    for finding in findings:
        by_dataset.setdefault(f"{finding.get('study')}/{finding.get('dataset')}", []).append(finding)
    studies = dict.fromkeys(name.partition("/")[0] for name in by_dataset)
    groups = [[f"data/{study}/{name}" for name in (CONCLUSION, EVIDENCE, BRIEF)] for study in studies]
    for group in [*groups, [f"data/{BRIEF}"]]:
        names = [name for name in group if (root / name).is_file()]
        if names:
            yield _check_prose(root, names, by_dataset)


def _check_prose(root: Path, names: list[str], by_dataset: dict[str, list[FindingJson]]) -> Prose:
    premises = [premise for name in names for premise in _read_premises(root, name)]
    if not premises:
        raise InputError(
            f"{names[0]} must say what it rests on. Between two lines of --- at its top, write "
            "`rests_on:` and, indented, lines such as `ablation/swiglu: supported`."
        )
    lacking, faults = [], []
    for premise in premises:
        if premise.dataset not in by_dataset:
            lacking.append(premise.dataset)
        elif fault := premise.fault(by_dataset[premise.dataset]):
            faults.append(f"`{premise.reference}`: {fault}")
    return Prose(names, premises, list(dict.fromkeys(lacking)), faults)


def _read_premises(root: Path, name: str) -> Iterator[Premise]:
    try:
        front_matter = FRONT_MATTER.match((root / name).read_text(encoding="utf-8-sig"))
        head = yaml.load(front_matter[1], yaml.BaseLoader) if front_matter else {}
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{name}: its front matter is not valid YAML: {error}") from None
    entries = head.get("rests_on", {}) if isinstance(head, dict) else {}
    if not isinstance(entries, dict):
        raise InputError(f"{name}: under `rests_on`, write lines such as `ablation/swiglu: supported`.")
    for reference, expected in entries.items():
        try:
            dataset, keys = split_reference(reference)
            if not dataset:
                raise InputError("begin with a dataset, as STUDY/NAME.")
            if expected and expected not in _VERDICTS and not _BOUND.fullmatch(str(expected)):
                raise InputError("expect a verdict; or `above`, `below` or `includes` and a number.")
        except InputError as error:
            raise InputError(f"{name}: rests_on `{reference}`: {error}") from None
        yield Premise(reference, dataset, keys, expected or None)


def _lies(finding: FindingJson, where: str) -> bool:
    """Whether its judged interval, or else its estimate, lies as in `above 0`. An unfair one never does."""
    if finding["estimate"] is None or finding.get("withheld"):
        return False
    side, edge = where.split()
    interval = finding["interval"] or [finding["estimate"]] * 2
    return records.side_of(finding | {"interval": interval}, float(edge)) == side


def _in_words(finding: FindingJson) -> str:
    if finding.get("withheld"):
        return "a failed audit"
    if finding["estimate"] is None:
        return "no estimate"
    estimate, interval = records.estimate_and_interval(finding)
    return f"{estimate} ({interval})"
