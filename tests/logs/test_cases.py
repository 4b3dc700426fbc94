"""Small inputs of the kinds that people reported in other tools, each with its right answer in case.json."""

import csv
import io
import json
from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parent / "cases").iterdir())


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_a_case_is_read_and_not_refused(folder, command, monkeypatch):
    monkeypatch.chdir(folder)
    (attempt,) = json.loads((folder / "case.json").read_text(encoding="utf-8"))["tries"]
    expected = [answer for answer in attempt["any_of"] if "refused" not in answer][-1]
    if "values" in expected:
        rows = csv.DictReader(io.StringIO(command(*attempt["command"])))
        assert [float(row["value"]) for row in rows if expected["metric"] in row["metric"]] == expected[
            "values"
        ]
        return
    findings = json.loads(command(*attempt["command"], "--json"))["findings"]
    (gap,) = (finding for finding in findings if finding["kind"] == "gap")
    low, high = gap["interval"]
    for key, wanted in expected["finding"].items():
        found = (high - low) / 2 if key == "half_width" else gap[key]
        assert found == (pytest.approx(wanted[0], abs=wanted[1]) if isinstance(wanted, list) else wanted)
