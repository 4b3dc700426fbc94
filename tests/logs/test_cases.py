"""Small inputs of the kinds that people reported in other tools, each with its right answer in case.json."""

import csv
import io
import json
from pathlib import Path

import pytest

TRIES = [
    pytest.param(path.parent, attempt, id=f"{path.parent.name}-{number}")
    for path in sorted(Path(__file__).parent.glob("cases/*/case.json"))
    for number, attempt in enumerate(json.loads(path.read_text(encoding="utf-8"))["tries"])
]


def observed(finding, key, wanted):
    if key == "audit_failed":
        return (wanted, "failed") in {
            (entry["name"], entry["status"]) for entry in finding["audit"]
        } and wanted
    return (finding["interval"][1] - finding["interval"][0]) / 2 if key == "half_width" else finding[key]


def outcome(out, expected):
    """What the command gave, and what it should have."""
    if "values" in expected:
        rows = csv.DictReader(io.StringIO(out))
        values = [float(row["value"]) for row in rows if expected["metric"] in row["metric"]]
        return sorted(values), sorted(expected["values"])
    which = {"kind": "gap", **expected.get("which", {})}
    findings = [finding for finding in json.loads(out)["findings"] if which.items() <= finding.items()]
    wanted = {
        key: pytest.approx(value[0], abs=value[1]) if isinstance(value, list) else value
        for key, value in expected["finding"].items()
    }
    return [{key: observed(finding, key, wanted[key]) for key in wanted} for finding in findings], [wanted]


@pytest.mark.parametrize(("folder", "attempt"), TRIES)
def test_a_case_is_read_and_not_refused(folder, attempt, command, monkeypatch):
    monkeypatch.chdir(folder)
    out = command(*attempt["command"], *["--json"] * (attempt["command"][0] == "compare"))
    outcomes = [outcome(out, expected) for expected in attempt["any_of"] if "refused" not in expected]
    assert any(found == wanted for found, wanted in outcomes), attempt["right"]
