"""The commands `add` and `compare`: what they write, and what they leave alone."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
import yaml

from archbook.book import files
from archbook.report.html import paper
from archbook.studies.registry import BUILT_IN

RL = "linear-attention"
ADDED = Path("data/linear-attention/mine")


@pytest.fixture(autouse=True)
def _book(write):
    write("_toc.yml", "root: index\nchapters: [file: chapters/linear-attention]")


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def results(outcome):
    left_out = "dataset", "inputs", "choices"  # what was a guess is now stated
    return [{k: v for k, v in f.items() if k not in left_out} for f in outcome.findings()]


@pytest.fixture
def tree(write):
    for variant, level in (("dense", 0.5), ("no", 0.6)):
        for seed in range(3):
            write(f"my runs/{variant}/s{seed}/log.csv", f"step,val_acc / 1,0.1 / 100,{level + seed / 100}")
    Path("my runs/dense/s0/model.pt").write_bytes(b"\x80\x02\x00weights")


@pytest.mark.parametrize("paths", [["my runs"], ["my runs/*/*/log.csv"], ["my runs/dense", "my runs/no/"]])
def test_an_added_dataset_stands_alone_and_gives_the_verdict_of_compare(tree, run, paths):
    before = everything()
    compared = run("compare", RL, *paths, "--margin", "20", "--json")
    added = run("add", RL, "mine", *paths, "--margin", "20")
    assert added.status == 0, added.err
    keys = yaml.safe_load((ADDED / "dataset.yml").read_text())
    guesses = keys["run_names"], keys["columns"], keys["unit"]
    assert guesses == ("{variant}/s{seed}", {"accuracy": "val_acc"}, "fraction")
    assert "{variant}/s{seed}" in added.out
    assert before.items() <= everything().items()
    assert not list(ADDED.rglob("*.pt"))
    Path("my runs").rename("gone")
    again = run("compare", RL, ADDED, "--json")
    assert results(again) == results(compared)
    assert (again.gap()["estimate"], again.gap()["verdict"]) == (pytest.approx(10), "supported")
    assert again.gap()["choices"] != compared.gap()["choices"]
    assert "{variant}/s{seed}" not in again.err


def test_the_written_file_is_commented_and_fits_the_schema_that_it_points_to(tree, run):
    run("add", RL, "mine", "my runs", "--margin", "1e-3", "--where", "step>0")
    text = (ADDED / "dataset.yml").read_text()
    schema = json.loads((ADDED / re.match(r"# yaml-language-server: \$schema=(\S+)", text)[1]).read_text())
    keys = yaml.safe_load(text)
    jsonschema.validate(keys, schema)
    assert (keys["format"], keys["baseline"], keys["files"]) == (1, "dense", ["runs.csv"])
    assert "unit" not in keys  # so small a margin may be a fraction, and writing the unit would settle that
    assert all(block.startswith("#") for block in text.split("\n\n"))


def test_inputs_carry_their_hashes(scores, run):
    run("add", RL, "mine", scores)
    assert run("compare", RL, ADDED / "dataset.yml", "--json").gap()["inputs"] == [
        {"path": name, "sha256": hashlib.sha256((ADDED / name).read_bytes()).hexdigest()}
        for name in ("dataset.yml", "runs.csv", "runs.logs.csv")
    ]


def test_the_stored_tables_are_plain_and_keep_every_metric(write, run):
    for variant, level in (("dense", 50), ("b", 60)):
        for seed in (0, 1):
            rows = f"step,accuracy,val_loss / 1,,nan / 2,{level + seed},{100 / (level + seed)}"
            write(f"logs/{variant}-s{seed}/log.csv", rows)
            write(f"logs/{variant}-s{seed}/config.yaml", "lr: 3e-4\nmax_tokens: 4096\nnote: =1+1")
    added = run("add", "ablation", "mine", "logs", "--metric", "accuracy")
    assert "Stored 8 rows of 3 columns in runs.csv" in added.err
    folder = Path("data/ablation/mine")
    assert {file.name for file in folder.iterdir()} == {"dataset.yml", "runs.csv", "runs.logs.csv"}
    rows = pd.read_csv(folder / "runs.csv").merge(pd.read_csv(folder / "runs.logs.csv"), on="log")
    last = rows.query("log == 'b-s1' and step == 2").iloc[0]
    assert last[["accuracy", "setting.lr", "setting.max_tokens", "setting.note"]].tolist() == [
        *(61, 3e-4, 4096, "'=1+1")
    ]
    stored, original = (
        run("compare", "ablation", path, "--metric", "val_loss", "--json") for path in (folder, "logs")
    )
    assert stored.gap()["interval"] == original.gap()["interval"]


def test_raw_logs_are_copied_on_request(tree, run):
    assert "Copied the logs whole" in run("add", RL, "mine", "my runs", "--raw").err
    copied = {path.relative_to(ADDED / "raw") for path in (ADDED / "raw").rglob("*.*")}
    assert copied == set(Path("my runs").rglob("log.csv"))


CASES = [
    pytest.param(path.parent, command, id=path.parent.name)
    for path in sorted(Path(__file__).parents[1].glob("*/cases/*/case.json"))
    for command in [json.loads(path.read_text(encoding="utf-8"))["tries"][0]["command"]]
    if command[0] == "compare"
]


def pytest_generate_tests(metafunc):
    if metafunc.function is test_what_is_stored_gives_the_findings_of_the_logs:
        cases = CASES if metafunc.config.getoption("thorough") else CASES[::12]
        metafunc.parametrize(("folder", "command"), cases)


@pytest.mark.slow
def test_what_is_stored_gives_the_findings_of_the_logs(run, monkeypatch, tmp_path, folder, command):
    def numbers(outcome):
        return [[f[key] for key in ("kind", "slice", "interval", "verdict")] for f in outcome.findings()]

    monkeypatch.chdir(folder)
    _, study, *given = command
    added = run("add", study, "mine", *given, "--book", tmp_path, "--json")
    if "Nothing says which way" in added.err:  # `add` always asks, and `compare` only where it matters
        added = run("add", study, "mine", *given, "--higher-is-better", "--book", tmp_path, "--json")
    if added.status:
        assert run(*command).status == added.status
    else:
        assert numbers(run("compare", study, tmp_path / "data" / study / "mine", "--json")) == numbers(added)


@pytest.mark.slow
def test_notes_bring_what_they_link_embed_or_include_and_nothing_else(scores, write, run):
    wanted = ["figs/a b.png", "figs/lr=3e-4.png", "figs/raw.png", "more.md", "parts/deep.svg", "parts/one.md"]
    for name in (*wanted, "model.pt", "private.yml", "quoted.png", "_static/unused.css"):
        write(f"draft/{name}", "x")
    write("draft/parts/one.md", "```{figure} deep.svg\n```")
    notes = """
        We load model.pt with `private.yml`. ![](<figs/a b.png>) ![](figs/lr=3e-4.png) [More](more.md)
        [A page of the book](../../../chapters/memo.md) is no file of theirs.
        <img src="figs/raw.png"> and, as code, `![](quoted.png)`.

        ```{include} parts/one.md
        ```
    """
    added = run("add", RL, "mine", scores, "--notes", write("draft/mine.md", notes))
    stored = {path.relative_to(ADDED).as_posix() for path in ADDED.rglob("*") if path.is_file()}
    assert stored == {"dataset.yml", "notes.md", "runs.csv", "runs.logs.csv", *wanted}
    assert f"Copied with the notes: {', '.join(wanted[:-1])} and {wanted[-1]}." in added.err


def test_a_runs_table_is_copied_too(write, run):
    write("logs/curves.csv", "run,step,accuracy / x,1,50 / y,1,60")
    table = write("elsewhere/curves.csv", "Name,variant / x,dense / y,b")
    assert run("add", RL, "mine", "logs/curves.csv", "--runs-table", table).status == 0
    assert run("compare", RL, ADDED, "--json").gap()["estimate"] == 10


def test_the_ranges_of_a_suite_are_copied_and_updated_too(write, run):
    rows = (f"{v},{task},{s},{s + 2 * (v == 'b')}" for v in ("dense", "b") for task in "xy" for s in (1, 2))
    scores = write("logs/all.csv", " / ".join(["variant,task,seed,reward", *rows]))
    ranges = write("elsewhere/all.csv", "benchmark,low,high / x,0,10 / y,0,20")
    added, folder = run("add", "ablation", "mine", scores, "--normalize", ranges), "data/ablation/mine"
    assert added.status == 0, added.err
    assert run("update", "ablation/mine", write("ranges.csv", ranges.read_text() + "z,0,5")).status == 0
    ranges.unlink()
    gap = run("compare", "ablation", folder, "--json").gap(slice="y")
    assert gap["estimate"] == pytest.approx(0.1)
    assert "z,0,5" in Path(folder, "normalize.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([RL, "taken", "scores.csv"], "archbook update linear-attention/taken PATH"),
        ([RL, "../up", "scores.csv"], "cannot name a page"),
        ([RL, "mine", "score.csv"], "Did you mean 'scores.csv'?"),
        ([RL, "mine", "scores.csv", "--baseline", "x"], "not a variant"),
        ([RL, "mine", "scores.csv", "--map", "seed"], "NAME=VALUE"),
        ([RL, "mine", "scores.csv", "--margin", "-1"], "above 0"),
        ([RL, "mine", "scores.csv", "--evidence", "real"], "'measured'"),
        ([RL, "mine", "scores.csv", "--book", "data"], "is not a book"),
        ([RL, "mine", "scores.csv", "--html", "scores.csv"], "would overwrite"),
        (["linear", "mine", "scores.csv"], "linear-attention"),
    ],
)
def test_a_refusal_leaves_nothing_behind(scores, write, run, arguments, message):
    write("data/linear-attention/taken/notes.txt", "mine")
    before = everything()
    outcome = run("add", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert everything() == before


def test_a_filter_on_files_holds_though_the_folders_above_them_are_not_stored(write, run):
    for name in ("dense", "b", "c"):
        write(f"far/logs/{name}.csv", "step,accuracy / 1,50")
    assert run("add", RL, "mine", "far/logs/*.csv", "--where", "file!=far/logs/c.csv").status == 0
    assert run("compare", RL, ADDED, "--json").gap()["variant"] == "b"
    assert not [file for file in ADDED.iterdir() if "far/" in file.read_text()]


def test_a_dataset_folder_is_added_as_it_is_and_flags_override_it_in_compare(scores, write, run):
    spec = write(
        "lab [1]/dataset.yml", "title: T  # kept\nevidence: measured\nbaseline: dense\nfiles: ['*.csv']"
    )
    scores.rename(spec.parent / "scores.csv")
    assert run("add", RL, "mine", spec.parent).status == 0
    assert (ADDED / "dataset.yml").read_text() == spec.read_text().replace("'*.csv'", "runs.csv")
    gap = run("compare", RL, ADDED, "--baseline", "window", "--margin", "0.5", "--json").gap()
    assert (gap["dataset"], gap["estimate"], gap["verdict"]) == ("mine", pytest.approx(-3), "contradicted")


def test_html_is_one_file_and_never_replaces_data(scores, write, run):
    other = write("other.csv", "a / 1")
    before = everything()
    assert [run("compare", RL, scores, "--html", path).status for path in (scores, other)] == [2, 2]
    assert everything() == before
    assert run("compare", RL, scores, "--html", "out/report.html").status == 0
    assert [path.name for path in Path("out").iterdir()] == ["report.html"]
    assert "<svg" in Path("out/report.html").read_text(encoding="utf-8")


def test_where_takes_comparisons_and_repeats(scores, run):
    flags = ["--where", "seed=0", "--where", "seed==2", "--where", "step <= 50", "--where", "step!=0"]
    outcome = run("compare", RL, scores, *flags)
    assert "seed = 0 or 2 left out 22 rows" in outcome.err
    assert "step <= 50 and step !=0 left out 24 rows" in outcome.err


@pytest.mark.parametrize("command", ["compare", "add"])
def test_the_help_names_every_study(run, command):
    text = re.sub(r"\s", "", run(command, "--help").out)
    assert [study for study in BUILT_IN if study not in text] == []


def test_files_may_be_given_in_any_order(write, run):
    for name, level in (("z", 50), ("a", 60)):
        write(f"{name}.csv", f"variant,seed,step,accuracy / {name},1,9,{level} / {name},2,9,{level + 1}")
    assert run("add", RL, "mine", "z.csv", "a.csv", "--baseline", "z").status == 0
    assert run("compare", RL, ADDED, "--json").gap()["estimate"] == 10


def test_the_direction_that_was_given_is_stored(write, run):
    write("a.csv", "variant,crps / base,1 / base,1.1 / new,3 / new,3.1")
    assert (
        run("add", "ablation", "mine", "a.csv", "--metric", "crps", "--better", "--lower-is-better").status
        == 0
    )
    assert yaml.safe_load(Path("data/ablation/mine/dataset.yml").read_text())["higher_is_better"] is False
    assert run("compare", "ablation", "data/ablation/mine", "--json").gap()["verdict"] == "contradicted"


@pytest.mark.parametrize("command", [["add", RL, "other"], ["update", f"{RL}/mine"]])
def test_git_stages_nothing_of_a_draft_and_the_next_command_clears_it(
    scores, run, need, monkeypatch, command
):
    need(shutil.which("git"), "needs git")
    run("add", RL, "mine", scores)
    scores.write_text(scores.read_text() + "window,3,100,57\n")
    subprocess.run(["git", "init", "--quiet"], check=True)

    def unignored():
        return subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"])

    def die(*_, **__):
        raise SystemExit(137)

    before = unignored()
    with monkeypatch.context() as killed:  # with the draft written, and no chance to clear up
        killed.setattr(Path, "rename", die)
        killed.setattr(files, "_exchange", die)
        killed.setattr(shutil, "rmtree", lambda *_, **__: None)
        assert run(*command, scores).status == 137
    assert list(Path().glob("**/.archbook-draft/**/runs.csv")) and unignored() == before
    assert run(*command, scores).status == 0
    assert not list(Path().glob("**/.archbook-draft"))


def test_output_that_is_redirected_in_another_encoding_is_utf8(scores, run, monkeypatch):
    redirected = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", redirected)
    assert run("compare", "ablation", scores, "--baseline", "window", "--better").status == 0
    assert "−" in redirected.buffer.getvalue().decode()


def test_figures_replace_those_of_the_same_experiment_and_no_other(write, run, monkeypatch):
    monkeypatch.setattr(paper, "as_svg", lambda view, name: f"<svg>{view}</svg>")  # drawing is slow
    monkeypatch.setattr(paper, "as_pdf", lambda drawing: drawing.encode() + b"startxref")
    rows = "variant,val_loss / base,3.1 / base,3.2 / new,2.9 / new,2.8"

    def draw(text, *flags):
        return run("compare", "ablation", write("a.csv", text), "--figures", "figures", *flags).status

    assert draw(rows) == draw(f"{rows} / new,2.7", "--better") == 0
    before = {path: path.read_bytes() for path in Path("figures").iterdir()}
    assert draw(rows.replace("new", "other")) == draw(rows.replace("2.", "1.")) == 2
    assert draw(rows.replace("new", "other"), "--title", "Other") == 0
    assert before == {path: path.read_bytes() for path in before}
