"""Write a `dataset.yml` for people to edit: each key under a comment, and examples of those left out."""

import textwrap
from collections.abc import Collection
from typing import Any

import yaml

from archbook.runs.spec import DatasetSpec
from archbook.runs.spec_file import SCHEMA_FILE

_FIRST = ("format", "title", "evidence", "baseline", "files")
_EXAMPLES: dict[str, Any] = {
    "description": "What differs between the variants, and what is held fixed.",
    "scale": "125M to 1.3B parameters",
    "source": {"text": "Who ran these, and when.", "licence": "CC-BY-4.0"},
    "labels": {"swa": "Sliding window"},
    "where": {"step": ">=100"},
    "derive": {"tokens": "step * 524288"},
}


def spec_text(spec: DatasetSpec, guessed: Collection[str], claim_kind: str) -> str:
    given = {"format": spec.format, **spec.model_dump(mode="json", exclude_defaults=True)}
    if spec.claims:
        given["claims"] = [{"kind": c.kind, **c.model_dump(exclude_defaults=True)} for c in spec.claims]
    # The schema lies in the book's data folder, so editors find it with no network.
    blocks = [f"# yaml-language-server: $schema=../../{SCHEMA_FILE}\n"]
    for key in dict.fromkeys([*(key for key in _FIRST if key in given), *given]):
        remark = " Check it: archbook had to guess." if key in guessed else ""
        blocks.append(_comment(key, remark) + _entry(key, given[key]))
    examples = {**_EXAMPLES, "claims": [{"kind": claim_kind, "margin": 1.0}]}
    for key, example in examples.items():
        if key not in given:
            blocks.append(_comment(key, " For example:") + textwrap.indent(_entry(key, example), "# "))
    return "\n".join(blocks)


def _comment(key: str, remark: str) -> str:
    text = f"{DatasetSpec.model_fields[key].description}{remark}"
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ") + "\n"


def _entry(key: str, value: Any) -> str:
    return yaml.safe_dump({key: value}, allow_unicode=True, sort_keys=False, width=1000)
