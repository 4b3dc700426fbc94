"""A book, its findings and a program, made with any release, work with today's code.

What each release did is frozen in released/. Its examples and chapters come from the repository's history.
"""

import gzip
import io
import json
import os
import re
import runpy
import shutil
import subprocess
from contextlib import chdir, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

import archbook
from archbook.report.html import count_figures

pytestmark = pytest.mark.slow

FROZEN = Path(__file__).with_name("released")
RELEASES = "dd8932d", "3b0ed79", "6a78520"
SENTENCES = {"quantity", "method", "summary", "caveat", "claim", "reason", "next_step", "unit", "compared"}
"""Later releases may reword them."""
WITHHELD = {"testable", "verdict", "withheld", "need", "choices"}
WIDER = {"interval", "simultaneous_interval", "n", "choices"}
MOVED = {"estimate", "interval", "simultaneous_interval"}
CORRECTED = [
    ("ablation/mudd-speedrun", "gap|cost_ratio", WITHHELD),  # the winner had more steps
    ("parameter-reuse/kaplan-paper", "gap_stored|gap_unrolled", WITHHELD),  # its law stated no error
    ("anchoring/lab.*", "reliance_gap.*", WITHHELD),  # shared noise would give it
    ("scaling-law/.*", "(?!isoflop|gap_|attention).*", WIDER),  # the size is the unit
    # The baseline is moved along its bend.
    ("linear-attention/kimi-paper", "scaling_gap|compute_multiplier", MOVED),
    ("sparse-attention/.*", "compute_multiplier_with_attention", MOVED),
]
"""Datasets, kinds of finding, and their keys that have since been put right."""
FITTED_TOGETHER = ("parameter-reuse/lab", "gap_stored|gap_unrolled", MOVED)  # in the first release
LOST_SECTIONS = {  # each rests on what is now withheld
    "sections of data/ablation/mudd-speedrun": {"margin"},
    "sections of data/parameter-reuse/kaplan-paper": {"margin"},
    "sections of data/scaling-law/xlstm-isoflop": {"frontier"},
}
UNDOCUMENTED = {
    "archbook.extend.Measurement": ("checks", "units", "untuned", "family at"),
    "archbook.extend.Dataset": ("ledger",),
}
"""Arguments, and places of arguments, that no manual showed to users and that have since changed."""


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def then(release):
    return json.loads(gzip.decompress((FROZEN / release / "printed.json.gz").read_bytes()))


@pytest.fixture(scope="module")
def work(release, repo, need, tmp_path_factory):
    """The release's book, with a dataset that it added from a log."""
    root = tmp_path_factory.mktemp("released")
    parts = "chapters", "data", "docs", "_config.yml", "_toc.yml"
    archive = subprocess.run(["git", "archive", "-o", root / "book.zip", release, *parts], cwd=repo)
    need(archive.returncode == 0, "needs the repository's history")
    shutil.unpack_archive(root / "book.zip", root / "book")
    shutil.copytree(FROZEN / release / "mine", root / "book/data/linear-attention/mine")
    shutil.copy(FROZEN / "runs.csv", root)
    return root


def printed_by(script, folder):
    with chdir(folder), patch.dict(os.environ), redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(FROZEN / script))
    return json.loads(printed.getvalue())


@pytest.fixture(scope="module")
def now(work):
    return printed_by("surface.py", work / "book")


def identity(finding):
    return *(finding[key] for key in ("study", "dataset", "kind", "variant", "slice", "role")), str(
        finding["region"]
    )


def failures(finding):
    return {entry["name"] for entry in finding.get("audit", ()) if entry["status"] == "failed"}


def corrected(finding, release):
    keys, name = set(), f"{finding['study']}/{finding['dataset']}"
    corrections = [*CORRECTED, FITTED_TOGETHER] if release == RELEASES[0] else CORRECTED
    for datasets, kinds, changed in corrections:
        if re.fullmatch(datasets, name) and re.fullmatch(kinds, finding["kind"]):
            keys |= changed
    return keys


def assert_kept(old, new, release):
    assert old
    today = {identity(finding): finding for finding in new}
    for finding in old:
        same = today[identity(finding)]
        assert finding.keys() <= same.keys()
        for key in finding.keys() - SENTENCES - corrected(finding, release) - {"audit"}:
            wanted = pytest.approx(finding[key], rel=1e-7) if finding[key] and key in MOVED else finding[key]
            if isinstance(wanted, dict):  # it may gain keys
                wanted = (same[key] or {}) | wanted
            assert same[key] == wanted, (identity(finding), key)
        assert same["verdict"] in (finding["verdict"], "undecided"), identity(finding)
        assert failures(finding) <= failures(same), identity(finding)


def test_its_program_gives_the_same_numbers(work, then, release):
    old, new = then["program"], printed_by("program.py", work)
    assert new["points"] == old["points"]
    assert_kept(old["findings"], new["findings"], release)


def test_each_of_its_datasets_has_the_same_findings(then, now, release):
    old = then["surface"]["findings"]
    assert len({(finding["study"], finding["dataset"]) for finding in old}) >= 9
    assert_kept(old, now["findings"], release)


def test_its_names_arguments_flags_columns_and_sections_are_all_still_there(then, now, work):
    old, new = then["surface"]["surface"], now["surface"]
    assert old.keys() <= new.keys()
    lost = {name: {*old[name]} - {*new[name]} - LOST_SECTIONS.get(name, set()) for name in old}
    for name, undocumented in UNDOCUMENTED.items():
        lost[name] = {argument for argument in lost[name] if not argument.startswith(undocumented)}
    assert {name: parts for name, parts in lost.items() if parts} == {}
    # Nothing that its manual lists has escaped the comparison.
    manual = (work / "book/docs/reference.md").read_text(encoding="utf-8")
    listed = {*re.findall(r"--[a-z][a-z-]+", manual), *re.findall(r"`(\w+)\(", manual)}
    assert listed <= {word for name, parts in old.items() for word in (name.rpartition(".")[2], *parts)}


def test_the_study_in_its_manual_still_draws_a_page(work):
    manual = (work / "book/docs/architecture.md").read_text(encoding="utf-8")
    (example,) = (code for code in re.findall(r"(?ms)^```python\n(.*?)^```", manual) if "STUDY =" in code)
    exec(example, module := {})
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


def test_its_book_builds_with_its_own_chapters_and_its_findings_open(work, release, cli, tmp_path, thorough):
    """With the smallest of each study's datasets. Unless thorough, the releases share the studies out."""
    book = shutil.copytree(work / "book", tmp_path / "book")
    for number, study in enumerate(sorted(book.glob("data/*/"))):
        folders = [folder for folder in study.glob("*/") if folder.name != "mine"]
        folders.sort(key=lambda folder: sum(file.stat().st_size for file in folder.iterdir()))
        is_its_turn = thorough or RELEASES[number % len(RELEASES)] == release
        for folder in folders[1:] if is_its_turn else folders:
            shutil.rmtree(folder)
    (book / "chapters/memo.md").write_text("# Memo\n")  # it quotes datasets that are gone
    stored, findings = FROZEN / release / "findings.json", book / "_build/html/findings.json"
    for command in (["build"], ["diff", stored, findings]):
        done = cli(*command, cwd=book)
        assert done.returncode == 0, done.stderr
    old, new = (json.loads(path.read_text(encoding="utf-8"))["findings"] for path in (stored, findings))
    assert {finding["study"] for finding in new} == {folder.parent.name for folder in book.glob("data/*/*/")}
    assert_kept(old, new, release)
