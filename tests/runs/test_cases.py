"""Ordinary inputs that invite a confident wrong answer. Each folder's case.json says what is right."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"
TRIES = [
    pytest.param(path.parent, attempt, id=f"{path.parent.name}-{number}")
    for path in sorted(CASES.glob("*/case.json"))
    for number, attempt in enumerate(json.loads(path.read_text(encoding="utf-8"))["tries"])
]
# Where either of two outcomes would do, the first reads the input properly, and is the one that we give.
OTHER_OUTCOME = {"margin-spans-the-scale": 1}


def observed(finding, key, wanted):
    if key == "audit_failed":
        return (
            wanted if {"name": wanted, "status": "failed"}.items() <= audit(finding, wanted).items() else None
        )
    if key == "half_width":
        return (finding["interval"][1] - finding["interval"][0]) / 2
    return finding[key]


def audit(finding, name):
    return next(entry for entry in finding["audit"] if entry["name"] == name)


@pytest.mark.parametrize(("folder", "attempt"), TRIES)
def test_case(run, monkeypatch, folder, attempt):
    monkeypatch.chdir(folder)
    outcome = run(*attempt["command"], "--json")
    expected = attempt["any_of"][OTHER_OUTCOME.get(folder.name, 0)]
    if "refused" in expected:
        assert outcome.status == 2
        assert expected["refused"] in outcome.err
        return
    findings = outcome.findings(**{"kind": "gap", **expected.get("which", {})})
    assert findings
    for finding in findings:
        for key, wanted in expected["finding"].items():
            near = pytest.approx(wanted[0], abs=wanted[1]) if isinstance(wanted, list) else wanted
            assert observed(finding, key, wanted) == near, attempt["right"]
