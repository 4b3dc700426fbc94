"""A book, its findings and a program, made with the first release, work with today's code."""

import json
import re
import subprocess
import sys

import pytest

PROGRAM = """
import json, sys
import pandas as pd
import archbook
from archbook.extend import Column, Dataset, Estimate, Figure, Measurement, Obstacle, Quantity, Result
from archbook.extend import Section, Series, Study, Table, TableSchema, by_series
from archbook.openings import arithmetic, claims, explorable, side_by_side, verdict_key

def analyse(dataset):
    means = dataset.table.groupby("variant", observed=True)["speed"].mean()
    gap = means["b"] - means[dataset.spec.baseline]
    estimate = Estimate(gap, 4, "fixed", lambda level: (gap - 1, gap + 1), 2)
    quantity = Quantity("gap", "gap", "tokens/s", "timing", 0.0, ("at", "slices"), None, "Faster")
    found = Measurement(quantity, "b", None, estimate, dataset.label("b"), None, "Warm.", 0)
    return Result(dataset=dataset, measurements=[found], notes=["A note."])

columns = Column("variant", "label", True), Column("speed", "number", True, ("rate",))
own = Study("speed", {"main": TableSchema(columns)}, analyse, lambda result: {}, ("gap",))
timings = pd.DataFrame({"variant": list("aabb"), "rate": [10.5, 11.25, 20.5, 21.75]})
points = archbook.read_logs("runs.csv")
reports = [
    archbook.compare(own, timings, "a", claims=[{"above": 0}]),
    archbook.compare("linear-attention", "runs.csv", "dense", 5, final_window=0.5, unit="percent"),
    archbook.open_page("book/data/linear-attention/mine"),
]
try:
    archbook.compare("linear-attention", "runs.csv", "nobody")
except archbook.InputError as error:
    assert isinstance(error, archbook.ArchbookError)
assert all(isinstance(note, str) for report in reports for note in report.notes)
assert json.loads(reports[1].to_json())["format"] == 1 and "supported" in reports[1].to_text()
findings = [finding.to_dict() for report in reports for finding in report.findings]
json.dump({"points": points.to_dict("list"), "findings": findings}, sys.stdout)
"""
SENTENCES = {"quantity", "method", "summary", "caveat", "claim", "reason", "next_step", "unit"}
"""Later releases may reword them."""
CORRECTED = ("parameter-reuse", "lab")
"""Its variants were fitted together, and shared their noise."""


@pytest.fixture(scope="module")
def work(run_released, tmp_path_factory):
    """The release's datasets, and one added from a log."""
    root = tmp_path_factory.mktemp("released")
    rows = [
        f"{v},{s},{t},{50 + t / 10 + s * (1 + len(v) / 7)}"
        for v in ("dense", "window")
        for s in range(3)
        for t in range(9)
    ]
    (root / "runs.csv").write_text("\n".join(["variant,seed,step,accuracy", *rows, ""]))
    (root / "program.py").write_text(PROGRAM)
    run_released("-m", "archbook", "init", root / "book")
    run_released(
        "-m", "archbook", "add", "linear-attention", "mine", "../runs.csv", "--margin", 5, cwd=root / "book"
    )
    return root


def identity(finding):
    return tuple(finding[key] for key in ("study", "dataset", "kind", "variant", "slice", "role")), str(
        finding["region"]
    )


def assert_kept(old, new):
    today = {identity(finding): finding for finding in new}
    for finding in old:
        changed = {"estimate", "interval"} if (finding["study"], finding["dataset"]) == CORRECTED else set()
        assert finding.keys() <= today[identity(finding)].keys()
        for key in finding.keys() - SENTENCES - changed:
            close = finding[key] and key in ("estimate", "interval", "simultaneous_interval")
            wanted = pytest.approx(finding[key], rel=1e-7) if close else finding[key]
            assert today[identity(finding)][key] == wanted, (identity(finding), key)


def test_its_program_gives_the_same_numbers(work, run_released):
    old = json.loads(run_released("program.py", cwd=work).stdout)
    new = json.loads(subprocess.check_output([sys.executable, "program.py"], cwd=work))
    assert new["points"] == old["points"]
    assert_kept(old["findings"], new["findings"])


def test_its_book_builds_with_the_same_findings(work, run_released, cli):
    book, stored = work / "book", work / "old.json"
    findings = book / "_build/html/findings.json"
    run_released("-m", "archbook", "build", cwd=book)
    stored.write_bytes(findings.read_bytes())
    for command in (["build"], ["check"], ["diff", stored, findings]):
        done = cli(*command, cwd=book)
        assert done.returncode == 0, done.stderr
    old, new = (json.loads(path.read_text(encoding="utf-8"))["findings"] for path in (stored, findings))
    assert len({(finding["study"], finding["dataset"]) for finding in old}) == 9
    assert_kept(old, new)
    assert any(finding["audit"] for finding in new)


def test_its_flags_are_all_still_there(run_released, cli):
    for command in (
        "compare",
        "add",
        "inspect",
        "read",
        "init",
        "build",
        "serve",
        "check",
        "diff",
        "publish",
    ):
        texts = run_released("-m", "archbook", command, "--help").stdout, cli(command, "--help").stdout
        old, new = (set(re.findall(r"--[a-z][a-z-]+\b(?![-…])", text)) for text in texts)
        assert old <= new
