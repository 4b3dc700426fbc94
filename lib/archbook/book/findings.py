"""Reading and writing `findings.json`, and checking its verdicts against what their claims expect."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from archbook.book.files import to_json
from archbook.book.progress import printable
from archbook.errors import InputError

Finding = dict[str, Any]

FORMAT = 1
FILE_NAME = "findings.json"
NAMES = ("study", "dataset", "variant", "slice", "kind")


def write_findings(folder: Path, findings: list[Finding]) -> None:
    (folder / FILE_NAME).write_bytes(to_json({"format": FORMAT, "findings": findings}).encode())


def read_findings(path: Path) -> list[Finding]:
    """The findings in a file, or in the site or built book that a folder holds."""
    if path.is_dir():
        path = path / FILE_NAME if (path / FILE_NAME).exists() else path / "_build" / "html" / FILE_NAME
    try:
        content = json.loads(path.read_bytes(), parse_constant=_refuse_constant)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a {FILE_NAME} from `archbook build`.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} is in format {version}, and this archbook reads up to {FORMAT}. Upgrade it."
        )
    if version != FORMAT or not isinstance(content.get("findings"), list):
        raise InputError(f"{path} holds no findings. Give a {FILE_NAME}, or the output of `compare --json`.")
    for number, finding in enumerate(content["findings"], 1):
        if fault := _fault(finding):
            raise InputError(f"{path}, finding {number}: {fault}.")
    return content["findings"]


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number in JSON")


def _fault(finding: Any) -> str | None:
    if not isinstance(finding, dict):
        return "it is not an object"
    for key in (*NAMES, "claim", "verdict", "unit"):
        if not isinstance(finding.get(key), str | None):
            return f"`{key}` must be text or null"
    if not isinstance(finding.get("estimate"), int | float | None):
        return "`estimate` must be a number or null"
    for key in ("interval", "simultaneous_interval"):
        match finding.get(key):
            case None | [int() | float() | None, int() | float() | None]:
                pass
            case _:
                return f"`{key}` must be [low, high] or null"
    try:
        inputs_of(finding)
    except (KeyError, TypeError):
        return "`inputs` must give each file's path and sha256"
    return None


def inputs_of(finding: Finding) -> dict[str, str]:
    inputs = finding.get("inputs") or []
    return inputs if isinstance(inputs, dict) else {str(item["path"]): item["sha256"] for item in inputs}


def page_of(finding: Finding) -> str:
    return "/".join(filter(None, (finding.get("study"), finding.get("dataset"))))


def name_of(finding: Finding) -> str:
    """As in `sparse-attention/lab: gap, moba, 18k-20k`."""
    parts = filter(None, (finding.get(key) for key in ("kind", "variant", "slice")))
    return f"{page_of(finding)}: {', '.join(parts)}"


@dataclass(frozen=True)
class Check:
    """The claims that expect a verdict, and those among them that got another."""

    checked: list[Finding]
    failed: list[Finding]

    @classmethod
    def of(cls, findings: list[Finding]) -> "Check":
        checked = [finding for finding in findings if finding.get("expected")]
        return cls(checked, [finding for finding in checked if finding.get("verdict") != finding["expected"]])

    def to_text(self) -> str:
        if not self.checked:
            return (
                "No claim expects a verdict, so nothing was checked. Add `expect:` to a claim in dataset.yml."
            )
        lines = []
        for finding in self.failed:
            lines.append(
                f"{name_of(finding)}: expected {finding['expected']}, found {finding.get('verdict')}"
            )
            lines += [f"    {finding[key]}" for key in ("claim", "reason") if finding.get(key)]
        lines.append(
            f"{len(self.checked) - len(self.failed)} of {len(self.checked)} verdicts are as expected."
        )
        return printable("\n".join(lines))
