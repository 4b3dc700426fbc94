"""Read `findings.json`, and name a finding in a message."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from archbook.book.layout import FINDINGS, FINDINGS_FORMAT, Book
from archbook.common.errors import InputError

Finding = dict[str, Any]

_Interval = Annotated[list[float | None], Field(min_length=2, max_length=2)]


class _Input(BaseModel):
    path: str
    sha256: str


class _Finding(BaseModel, strict=True):
    """The keys that `check` and `diff` read. Any others are kept as they are."""

    study: str | None = None
    dataset: str | None = None
    variant: str | None = None
    slice: str | None = None
    kind: str | None = None
    claim: str | None = None
    verdict: str | None = None
    unit: str | None = None
    estimate: float | None = None
    interval: _Interval | None = None
    simultaneous_interval: _Interval | None = None
    inputs: list[_Input] | None = None


def read_findings(path: Path) -> list[Finding]:
    """The findings in a file, or in a folder that is a site or a built book."""
    if (path / FINDINGS).exists():
        path /= FINDINGS
    elif path.is_dir():
        path = Book(path).html / FINDINGS
    try:
        content = json.loads(path.read_bytes(), parse_constant=_refuse_constant)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a {FINDINGS} from `archbook build`.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None

    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FINDINGS_FORMAT:
        raise InputError(
            f"{path} is in format {version}, and this archbook reads up to {FINDINGS_FORMAT}. Upgrade it."
        )
    if version != FINDINGS_FORMAT or not isinstance(content.get("findings"), list):
        raise InputError(f"{path} holds no findings. Give a {FINDINGS}, or the output of `compare --json`.")
    for number, finding in enumerate(content["findings"], 1):
        try:
            _Finding.model_validate(finding)
        except ValidationError as error:
            fault = error.errors()[0]
            key = f", `{fault['loc'][0]}`" if fault["loc"] else ""
            raise InputError(f"{path}, finding {number}{key}: {fault['msg']}.") from None
    return content["findings"]


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number in JSON")


def page_of(finding: Finding) -> str:
    return "/".join(finding[key] for key in ("study", "dataset") if finding.get(key))


def subject_of(finding: Finding) -> str:
    """As in `gap, moba, 18k-20k`."""
    return ", ".join(finding[key] for key in ("kind", "variant", "slice") if finding.get(key))


def name_of(finding: Finding) -> str:
    """As in `sparse-attention/moba-paper: gap, moba, 18k-20k`."""
    return f"{page_of(finding)}: {subject_of(finding)}"
