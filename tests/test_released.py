"""A book, its findings and a program, made with any release, work with today's code."""

import json
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import archbook
from archbook.web import count_figures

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
SENTENCES = {"quantity", "method", "summary", "caveat", "claim", "reason", "next_step", "unit", "compared"}
"""Later releases may reword them."""
CORRECTED = {
    # Its variants were fitted together, and shared their noise.
    "dd8932d": {("parameter-reuse", "lab"): {"estimate", "interval"}},
    "3b0ed79": {},
}
"""For each release, the keys of each dataset's findings that have since been put right."""
SURFACE = Path(__file__).with_name("public_surface.py")


@pytest.fixture(scope="module", params=CORRECTED)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def run_released(run_released, release):
    return partial(run_released, release=release)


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


def doubts(finding):
    return {(own["name"], own["status"]) for own in finding.get("audit", ()) if own["status"] != "passed"}


def assert_kept(old, new, release):
    assert old
    today = {identity(finding): finding for finding in new}
    for finding in old:
        changed = CORRECTED[release].get((finding["study"], finding["dataset"]), set())
        assert finding.keys() <= today[identity(finding)].keys()
        for key in finding.keys() - SENTENCES - changed - {"audit"}:
            close = finding[key] and key in ("estimate", "interval", "simultaneous_interval")
            wanted = pytest.approx(finding[key], rel=1e-7) if close else finding[key]
            if isinstance(wanted, dict):  # it may gain keys
                wanted = (today[identity(finding)][key] or {}) | wanted
            assert today[identity(finding)][key] == wanted, (identity(finding), key)
        if "audit" not in changed:
            assert doubts(finding) <= doubts(today[identity(finding)]), identity(finding)


def then_and_now(run_released, script, folder):
    old = run_released(script, cwd=folder).stdout
    return json.loads(old), json.loads(subprocess.check_output([sys.executable, script], cwd=folder))


@pytest.fixture(scope="module")
def surfaces(work, run_released):
    return then_and_now(run_released, SURFACE, work / "book")


def test_its_program_gives_the_same_numbers(work, run_released, release):
    old, new = then_and_now(run_released, "program.py", work)
    assert new["points"] == old["points"]
    assert_kept(old["findings"], new["findings"], release)


def test_each_of_its_datasets_has_the_same_findings(surfaces, release):
    old, new = (own["findings"] for own in surfaces)
    assert len({(finding["study"], finding["dataset"]) for finding in old}) >= 9
    assert_kept(old, new, release)


def test_its_names_arguments_flags_columns_and_sections_are_all_still_there(surfaces, release, repo):
    old, new = (own["surface"] for own in surfaces)
    assert old.keys() <= new.keys()
    assert {name: lost for name in old if (lost := {*old[name]} - {*new[name]})} == {}
    # Nothing that its manual lists has escaped the comparison.
    manual = subprocess.check_output(["git", "show", f"{release}:docs/reference.md"], cwd=repo, text=True)
    listed = {*re.findall(r"--[a-z][a-z-]+", manual), *re.findall(r"`(\w+)\(", manual)}
    assert listed <= {word for name, own in old.items() for word in (name.rpartition(".")[2], *own)}


def test_the_study_in_its_manual_still_draws_a_page(release, run_released, repo):
    run_released("-c", "")  # it needs the history too
    manual = subprocess.check_output(["git", "show", f"{release}:docs/architecture.md"], cwd=repo, text=True)
    exec(re.search(r"(?ms)^```python\n(.*?)^```", manual)[1], module := {})
    timings = pd.DataFrame({"variant": [*"aaabbb"], "speed": [100, 104, 102, 150, 154, 152]})
    report = archbook.compare(module["STUDY"], timings, "a", claims=[{"above": 0}])
    assert [(finding.estimate, finding.verdict) for finding in report.findings] == [(50, "supported")]
    assert count_figures(report.to_html()) == len(report.charts()) == 1


def test_its_keys_of_dataset_yml_are_all_still_there(work, repo):
    old, new = (
        json.loads((root / "data/dataset.schema.json").read_bytes()) for root in (work / "book", repo)
    )
    assert old["properties"].keys() <= new["properties"].keys()
    for name, part in old["$defs"].items():
        assert part.get("properties", {}).keys() <= new["$defs"][name].get("properties", {}).keys(), name


def test_its_book_builds_again_over_its_own_build(work, run_released, release, cli):
    """The release builds one page, and today's code then each of its chapters."""
    book, stored = shutil.copytree(work / "book", work / "built"), work / "old.json"
    findings = book / "_build/html/findings.json"
    for spec in [*book.glob("data/*/*/dataset.yml")]:
        if spec.parent.name != "mine":
            shutil.rmtree(spec.parent)
    run_released("-m", "archbook", "build", cwd=book)
    stored.write_bytes(findings.read_bytes())
    for study in (work / "book/data").glob("*/"):
        first = min(folder for folder in study.iterdir() if folder.name != "mine")
        shutil.copytree(first, book / "data" / study.name / first.name)
    for command in (["check"], ["diff", stored, findings]):
        done = cli(*command, cwd=book)
        assert done.returncode == 0, done.stderr
    old, new = (json.loads(path.read_text(encoding="utf-8"))["findings"] for path in (stored, findings))
    assert {finding["study"] for finding in new} == {study.name for study in book.glob("data/*/")}
    assert_kept(old, new, release)
