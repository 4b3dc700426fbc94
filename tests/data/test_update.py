"""The command `update`: what it brings in, what it refuses, and that it is all or nothing."""

import html
import json
import os
import re
import resource
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

from archbook.book.datasets.update import planned_runs, update_dataset
from archbook.book.files import locked
from archbook.book.layout import Book
from archbook.stats.estimate import at_each_look

PAGE, STORED = "ablation/mine", Path("data/ablation/mine")
LEVELS = {"dense": 50, "wide": 53, "deep": 57}


@pytest.fixture(autouse=True)
def _book(write):
    write("_toc.yml", "root: index\nchapters: [file: chapters/ablation]")


@pytest.fixture
def train(write):
    """A run ends on its variant's level plus its seed."""

    def runs(layout, variants=("dense", "wide"), seeds=(0, 1), steps=2):
        for variant, seed in ((v, s) for v in variants for s in seeds):
            rows = (f"{step},{LEVELS[variant] + seed - 2 + step}" for step in range(1, steps + 1))
            write(layout.format(variant, seed), " / ".join(["step,score", *rows]))

    return runs


@pytest.fixture
def added(train, run, tmp_path_factory):
    """A dataset of two seeds an arm. It is added once, and copied for each later test."""
    train("runs/{}/s{}/log.csv")
    template = tmp_path_factory.getbasetemp() / "added-data"
    if template.exists():
        shutil.copytree(template, "data")
    else:
        assert run("add", "ablation", "mine", "runs", "--better").status == 0
        shutil.copytree("data", template)


def files(folder=Path("data")):
    """Without the date of an update, which may pass midnight."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {
        path.relative_to(folder): re.sub(rb"(?<=Updated on )[\d-]+", b"", path.read_bytes()) for path in paths
    }


def gaps(run):
    findings = run("compare", "ablation", STORED, "--json").findings(kind="gap")
    return {gap["variant"]: (round(gap["estimate"], 9), gap["n"]) for gap in findings}


@pytest.mark.parametrize(
    ("first", "added_as", "later", "given"),
    [
        ("runs/{}/s{}/log.csv", ["runs"], "runs/{}/s{}/log.csv", ["runs/wide/s2", "runs/deep"]),
        ("runs/{}/s{}/log.csv", ["runs"], "far/week2/{}/s{}/log.csv", ["far"]),
        ("runs/{}/s{}.csv", ["runs/dense", "runs/wide"], "other/{}/s{}.csv", ["other/*/*.csv"]),
        ("logs/{}-s{}.csv", ["logs"], "new/{}-s{}.csv", ["new"]),
        ("logs/{}-s{}.csv", ["logs/d*.csv", "logs/w*.csv"], f"{STORED}/{{}}-s{{}}.csv", [STORED]),
    ],
)
def test_new_seeds_and_variants_join_the_stored_runs(train, run, first, added_as, later, given):
    train(first)
    assert run("add", "ablation", "mine", *added_as).status == 0
    train(later, ["wide"], [2])
    train(later, ["deep"])
    updated = run("update", PAGE, *given)
    assert updated.status == 0, updated.err
    assert gaps(run) == {"wide": (3.5, 5), "deep": (7, 4)}
    assert "No verdict, estimate or input changed" in run("update", PAGE, *given).out


def test_a_tree_under_another_name_grows_the_same_runs_and_keeps_the_authors_work(added, train, write, run):
    write(STORED / "notes.md", "Ours.")
    spec = STORED / "dataset.yml"
    spec.write_text(spec.read_text() + "# Our remark\n")
    train("scratch/copy/{}/s{}/log.csv", seeds=(0, 1, 2), steps=3)
    write("scratch/copy/dense/s0/model.pt", "weights")
    before = files(STORED)
    tried = run("update", PAGE, "scratch/copy", "--dry-run", "--json")
    assert files(STORED) == before and list(STORED.parent.iterdir()) == [STORED]
    assert run("update", PAGE, "scratch/copy", "--json").out == tried.out
    moved = next(change for change in json.loads(tried.out)["estimates"] if change["kind"] == "gap")
    assert moved["old"]["interval"] != moved["new"]["interval"]
    after = files(STORED)
    assert (
        after.keys() == {*before, Path("updates.md")} and after[Path("notes.md")] == before[Path("notes.md")]
    )
    assert after[Path("dataset.yml")].startswith(before[Path("dataset.yml")])
    assert len(pd.read_csv(STORED / "runs.csv")) == 2 * 3 * 3
    assert "earlier state" in run("update", PAGE, "runs").err
    assert files(STORED) == after


def test_a_stored_log_is_matched_by_its_run_whatever_its_key(train, write, run):
    """Books may key the second log of a run as `NAME #2`."""
    train("runs/{}/s{}/eval.csv")
    for folder in Path("runs").glob("*/s*"):
        write(folder / "train.csv", "step,grad_norm / 1,0.5 / 2,0.25")
    assert run("add", "ablation", "mine", "runs").status == 0
    for file in (STORED / "runs.csv", STORED / "runs.logs.csv"):
        assert " (2)," in file.read_text()
        file.write_text(file.read_text().replace(" (2),", " #2,"))
    assert "add no run" in run("update", PAGE, "runs").err
    train("runs/{}/s{}/eval.csv", steps=3)
    assert run("update", PAGE, "runs").status == 0
    assert (gaps(run), len(pd.read_csv(STORED / "runs.csv"))) == ({"wide": (3, 4)}, 4 * (3 + 2))


def test_seeds_for_an_undecided_claim_bring_a_plan_and_nothing_else_does(added, train, run):
    def plan():
        return yaml.safe_load((STORED / "dataset.yml").read_text()).get("up_to")

    train("runs/{}/s{}/log.csv", ["deep"])
    assert (run("update", PAGE, "runs").status, plan()) == (0, None)
    train("runs/{}/s{}/log.csv", seeds=(2, 3))
    assert ("up_to: 20" in run("update", PAGE, "runs", "--dry-run").err, plan()) == (True, None)
    assert ("up_to: 20" in run("update", PAGE, "runs").err, plan()) == (True, 20)
    level = 1 - 2 * 0.025 / (1 + (stats.norm.ppf(0.025) ** 2 + 0.25) * np.log(20 / 3))
    welch = stats.ttest_ind(np.arange(4) + 53, np.arange(4) + 50, equal_var=False)
    gap = run("compare", "ablation", STORED, "--json").gap(variant="wide")
    assert gap["interval"] == pytest.approx(welch.confidence_interval(level))


def test_each_update_tells_the_page_its_new_runs_and_the_earlier_verdict(added, train, write, run):
    def history():
        return html.unescape(files(STORED)[Path("updates.md")].decode()).splitlines()

    before = run("compare", "ablation", STORED, "--json").gap()
    train("runs/{}/s{}/log.csv", seeds=(2, 3))
    assert run("update", PAGE, "runs/dense", "runs/wide/s3").status == 0
    first = history()
    claim = f"Before, the claim “{before['claim']}” was undecided"
    assert first[:4] == [
        "**Updated on .** New runs: dense and wide. No earlier verdict changed.",
        "",
        "- New runs: dense (seed 2), dense (seed 3) and wide (seed 3).",
        f"- {claim} (gap, wide: 3 [-0.0424, 6.04]).",
    ]
    assert "up to 20 runs" in first[4]

    write("runs/dense/s0/log.csv", "step,score / 1,49 / 2,51.5")
    train("runs/{}/s{}/log.csv", ["wide"], [4, 5, 6])
    assert run("update", PAGE, "runs", "--replace").status == 0
    assert history()[0] == f"**Updated on .** New runs: wide. Runs that grew or changed: dense. {claim}."
    assert "- Runs that grew or changed: dense (seed 0)." in history()
    assert history()[-len(first) :] == first

    latest = history()
    outcome = run("update", PAGE, STORED)  # the history is no log
    assert (outcome.status, "updates.md" in outcome.err, history()) == (0, False, latest)


def test_a_new_arm_names_every_quotation_that_it_makes_ambiguous(added, train, write, run):
    write(
        STORED / "notes.md",
        "{estimate}`.` and {verdict}`. variant=wide`.\n\n{verdict}`` and ``{claim}`.` ``.",
    )
    write(
        "memo.md", "```md\n{finding}`ablation/mine`\n```\n{finding}`ablation/mine` {finding}`ablation/other`"
    )
    write("data/ablation/other/notes.md", "{estimate}`.`")
    cell = {"cell_type": "markdown", "metadata": {}, "source": "{interval}`ablation/mine`"}
    write("thesis.ipynb", json.dumps({"cells": [cell], "metadata": {}}))

    def places(outcome):
        assert outcome.status == 0, outcome.err
        return sorted(re.findall(r"mended: (.*?): \{.*Add variant= with one of", outcome.err))

    train("runs/{}/s{}/log.csv", seeds=[2])
    assert places(run("update", PAGE, "runs")) == []
    train("runs/{}/s{}/log.csv", ["deep"])
    expected = [f"{STORED}/notes.md:1", f"{STORED}/notes.md:3", "memo.md:4", "thesis.ipynb, cell 1:1"]
    assert places(run("update", PAGE, "runs", "--dry-run")) == places(run("update", PAGE, "runs")) == expected


def test_a_table_with_seeds_keeps_the_fuller_of_each_run_and_names_a_conflict(write, run):
    header = "variant,seed,step,score / "
    dense = "dense,0,1,45 / dense,0,2,50 / dense,1,1,45 / dense,1,2,51"
    write("all.csv", f"{header}{dense} / wide,0,1,45 / wide,0,2,53 / wide,1,1,45")
    assert run("add", "ablation", "mine", "all.csv").status == 0
    write("all.csv", f"{header}dense,0,1,45 / wide,1,1,45 / wide,1,2,54")
    assert run("update", PAGE, "all.csv").status == 0
    assert (gaps(run), len(pd.read_csv(STORED / "runs.csv"))) == ({"wide": (3, 4)}, 8)
    write("all.csv", f"{header}dense,0,1,45 / wide,1,1,45 / wide,1,2,58")
    assert run("update", PAGE, "all.csv").status == 2
    assert run("update", PAGE, "all.csv", "--replace").status == 0
    assert (gaps(run), len(pd.read_csv(STORED / "runs.csv"))) == ({"wide": (5, 4)}, 8)


def test_tables_of_one_arm_each_are_matched_by_their_rows_and_not_their_names(write, run):
    def export(name, **finals):
        rows = [
            f"{variant},{seed},1,45 / {variant},{seed},2,{score}"
            for variant, scores in finals.items()
            for seed, score in enumerate(scores)
        ]
        return write(name, " / ".join(["variant,seed,step,score", *rows]))

    first = export("a.csv", dense=[50, 51]), export("b.csv", wide=[53, 54])
    assert run("add", "ablation", "mine", *first).status == 0
    assert run("update", PAGE, export("all.csv", dense=[50, 51], wide=[53, 54, 58])).status == 0
    assert (gaps(run), len(pd.read_csv(STORED / "runs.csv"))) == ({"wide": (4.5, 5)}, 10)


@pytest.mark.parametrize(("first", "spread"), [(2, 1), (3, 1), (3, 3), (5, 1), (10, 1), (30, 1)])
def test_the_first_look_and_the_plan_together_give_few_false_wins(first, spread):
    """Someone looks once, and then updates after every pair of seeds until the claim is decided."""
    up_to, rng = planned_runs(first + 1), np.random.default_rng(0)
    variant, baseline = spread * rng.normal(size=(20_000, up_to)), rng.normal(size=(20_000, up_to))
    counts = range(first, up_to + 1)
    chances = np.array(
        [
            stats.ttest_ind(
                variant[:, :n], baseline[:, :n], axis=1, equal_var=False, alternative="greater"
            ).pvalue
            for n in counts
        ]
    )

    def false_wins(plan):
        allowed = np.array([at_each_look(0.025, plan if n > first else None) for n in counts])[:, None]
        stops = (np.minimum(chances, 1 - chances) < allowed).argmax(axis=0)
        return (chances < allowed)[stops, np.arange(len(variant))].mean()

    assert false_wins(up_to) <= 0.04 < false_wins(None)


@pytest.mark.parametrize("name", ["more/wide/s0/log.csv", "more/wide/notes/tasks.csv"])
def test_a_file_that_adds_no_run_updates_nothing(added, write, run, name):
    write(name, "task,owner / a,1" if "notes" in name else Path("runs/wide/s0/log.csv").read_text())
    before = files()
    outcome = run("update", PAGE, name)
    assert (outcome.status, "Updated" in outcome.err, files()) == (0, False, before)
    assert "add no run" in outcome.err


def test_a_file_that_disagrees_is_named_and_replaced_only_on_request(added, train, write, run):
    train("runs/{}/s{}/log.csv", ["deep"])
    write("runs/wide/s1/log.csv", "step,score / 1,53 / 2,58")
    before = files()
    refused = run("update", PAGE, "runs")
    assert (refused.status, files()) == (2, before)
    assert [line for line in refused.err.splitlines() if "log.csv" in line] == ["  runs/wide/s1/log.csv"]
    assert run("update", PAGE, "runs", "--replace").status == 0
    assert gaps(run) == {"wide": (5, 4), "deep": (7, 4)}


@pytest.mark.parametrize(("suffix", "name"), [("csv", "week1"), ("csv", "week2"), ("parquet", "week2")])
def test_a_table_exported_again_counts_each_run_once(run, suffix, name):
    def export(name, rows):
        getattr(rows, f"to_{suffix}")(f"{name}.{suffix}", index=False)
        return f"{name}.{suffix}"

    rows = pd.DataFrame({"variant": ["dense", "wide"] * 3, "score": [50, 53, 51, 54.5, 52, 57.5]})
    assert run("add", "ablation", "mine", export("week1", rows[:4])).status == 0
    assert run("update", PAGE, export(name, rows[::-1].assign(host="a"))).status == 0
    assert gaps(run) == {"wide": (4, 6)}
    swapped = rows.assign(variant=["wide", "dense"] * 3)
    assert run("update", PAGE, export("week1", swapped)).status == 2


@pytest.mark.parametrize("seeded", [False, True])
def test_exports_that_overlap_count_no_run_twice(run, seeded):
    rows = pd.DataFrame({"variant": ["dense", "wide"] * 4, "score": [50, 53, 51, 54.5, 52, 57.5, 49, 51]})
    rows = rows.assign(seed=rows.index // 2) if seeded else rows
    for name, part in (("first", rows[:6]), ("overlapping", rows[2:]), ("rest", rows[6:])):
        part.to_csv(f"{name}.csv", index=False)
    assert run("add", "ablation", "mine", "first.csv").status == 0
    if seeded:
        assert run("update", PAGE, "overlapping.csv").status == 0
    else:
        assert "no seed or name tells their runs apart" in run("update", PAGE, "overlapping.csv").err
        assert run("update", PAGE, "rest.csv").status == 0
    assert gaps(run) == {"wide": (3.5, 8)}
    assert "Updated" not in run("update", PAGE, "overlapping.csv").err
    more = pd.DataFrame({"variant": ["dense", "wide"], "score": [48, 51.5], "seed": 4})
    pd.concat([rows, more[rows.columns]]).to_csv("full.csv", index=False)
    assert "Updated" in run("update", PAGE, "full.csv").err
    assert gaps(run) == {"wide": (3.5, 10)}


@pytest.mark.parametrize(
    ("typed", "edited"),
    [
        ("files: a.csv  # first\n", "files: [runs.csv]  # first\n"),
        ("files:\r\n- a.csv # é\r\n# Next\r\nunit: x", "files: [runs.csv] # é\r\n# Next\r\nunit: x"),
    ],
)
def test_only_the_list_of_files_is_edited(write, run, typed, edited):
    write(STORED / "a.csv", "variant,score / dense,1 / wide,2")
    head = "\ufeff# Ours\ntitle: 'T'\nevidence: measured\n"
    (STORED / "dataset.yml").write_bytes((head + typed).encode())
    assert run("update", PAGE, write("no: 2.csv", "variant,score / dense,3 / wide,5")).status == 0
    assert (STORED / "dataset.yml").read_bytes().decode() == head + edited


def test_raw_logs_leave_data_and_are_kept_where_git_does_not_look(train, write, run):
    train(f"{STORED}/runs/{{}}/s{{}}/log.csv")
    write(STORED / "runs/wide/s0/config.yaml", "password: hunter2")
    write(STORED / "dataset.yml", "title: T\nevidence: measured\nfiles: [runs]")
    before, raw = gaps(run), files(STORED / "runs")
    assert "Moved 5 raw files" in run("update", PAGE).err
    assert {path.name for path in STORED.iterdir()} == {"dataset.yml", "runs.csv", "runs.logs.csv"}
    assert not [name for name, content in files().items() if b"hunter2" in content]
    assert gaps(run) == before
    assert files(Path(".originals/ablation/mine-1/runs")) == raw
    assert Path(".originals/.gitignore").read_text() == "*\n"
    train("new/{}/s{}/log.csv", ["wide"], [1, 2])
    assert run("update", PAGE, "new").status == 0
    assert gaps(run) == {"wide": (3.5, 5)}


@pytest.mark.parametrize("linked", [False, True])
def test_logs_outside_the_book_are_stored(train, write, run, tmp_path_factory, linked):
    far = tmp_path_factory.mktemp("far") / "runs"
    train(f"{far}/{{}}/s{{}}/log.csv")
    write(STORED / "dataset.yml", f"title: T\nevidence: measured\nfiles:\n- {'runs' if linked else far}")
    if linked:
        (STORED / "runs").symlink_to(far)
    before = files(far)
    assert run("update", PAGE).status == 0
    assert files(far) == before
    shutil.rmtree(far)
    assert gaps(run) == {"wide": (3, 4)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ablation/mien", "runs"], "Did you mean 'ablation/mine'?"),
        ([PAGE], "Name the new logs"),
        ([PAGE, "rums"], "Did you mean 'runs'?"),
        ([PAGE, "bad"], "data/ablation/mine/dataset.yml"),
        ([PAGE, "a", "b"], "lack or change"),
    ],
)
def test_a_refusal_changes_nothing(added, write, run, arguments, message):
    write("bad/wide/s2/log.csv", "step,score / 1,high / 2,3")
    for score, folder in enumerate("ab"):
        write(f"{folder}/runs/wide/s2/log.csv", f"step,score / 1,{score}")
    before = files()
    refused = run("update", *arguments)
    assert (refused.status, refused.out, files()) == (2, "", before)
    assert message in refused.err


def test_a_database_is_brought_in_with_its_write_ahead_log_and_never_with_an_old_one(run):
    with closing(sqlite3.connect("sweep.db", isolation_level=None)) as live:

        def log(seed):
            rows = [
                (f"{name}-s{seed}", json.dumps({"score": level + seed})) for name, level in LEVELS.items()
            ]
            live.executemany("INSERT INTO metrics VALUES (NULL, '2025-01-01T00:00:00', ?, 1, ?)", rows)

        live.execute("PRAGMA journal_mode=WAL")
        live.execute("CREATE TABLE metrics (id INTEGER PRIMARY KEY, timestamp, run_name, step, metrics)")
        live.execute("CREATE TABLE configs (id INTEGER PRIMARY KEY, run_name, config, created_at)")
        log(0)
        assert run("add", "ablation", "mine", "sweep.db", "--map", "score=score").status == 0
        log(1)
        assert run("update", PAGE, "sweep.db").status == 0
        assert gaps(run)["wide"] == (3, 4)
        log(2)
    assert run("update", PAGE, "sweep.db").status == 0
    assert gaps(run)["wide"] == (3, 6)


def test_a_full_disk_leaves_the_dataset_as_it_was(added, train, run):
    train("runs/{}/s{}/log.csv", steps=3)
    train("runs/{}/s{}/log.csv", ["wide"], [1], steps=2000)
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        refused = run("update", PAGE, "runs")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (refused.status, "File too large" in refused.err, files()) == (2, True, before)


def update_until_killed(book, changes_allowed):
    """Update a book in a child process that dies after so many changes to files. Return whether it died."""
    changes = count(1)

    def die_in_time(event, arguments):
        writes = event == "open" and arguments[2] & os.O_WRONLY
        if (writes or event in ("os.rename", "os.remove", "shutil.rmtree")) and next(
            changes
        ) > changes_allowed:
            os.kill(os.getpid(), signal.SIGKILL)

    if child := os.fork():
        return os.WIFSIGNALED(os.waitpid(child, 0)[1])
    try:
        sys.addaudithook(die_in_time)
        update_dataset(book, PAGE, ["runs"])
    finally:
        os._exit(0)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_kill_at_any_step_leaves_the_old_dataset_or_the_new(added, train, run, thorough):
    train("runs/{}/s{}/log.csv", ["wide"], [1, 2], steps=3)
    shutil.copytree("data", "before")
    old = files(STORED)
    assert run("update", PAGE, "runs").status == 0
    outcomes = []
    for changes_allowed in range(0, 200, 1 if thorough else 3):
        book = Book(Path(f"killed/{changes_allowed}").absolute())
        shutil.copytree("before", book.root / "data")
        was_killed = update_until_killed(book, changes_allowed)
        with locked(book):  # which clears up, as for the next build
            outcomes.append([old, files(STORED)].index(files(book.root / STORED)))
        if not was_killed:
            break
    assert outcomes == sorted(outcomes) and outcomes.count(0) > 2 and outcomes.count(1) > 1
