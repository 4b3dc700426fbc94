"""Files that lm-evaluation-harness wrote; harness/make.py says how."""

import json
import shutil
from pathlib import Path

import pytest

import archbook

HARNESS = Path(__file__).parent / "harness"
BASE, OTHER = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(HARNESS / "out", tmp_path / "out")


def file_of(model, start, out=HARNESS / "out"):
    (file,) = (out / model.replace("/", "__")).glob(f"{start}*")
    return file


def reported_gap(task, key):
    base, other = (json.loads(file_of(m, "results").read_text())["results"][task][key] for m in (BASE, OTHER))
    return other - base


def gaps(data, baseline=BASE, **keys):
    report = archbook.compare("benchmarks", data, baseline, better=True, **keys)
    return {finding.slice: finding for finding in report.findings if finding.kind == "gap"}


def rewrite(file, change):
    lines = [change(json.loads(line)) for line in file.read_text().splitlines()]
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (
            {},
            {
                "arithmetic": ("acc,none", 28),
                "counting": ("exact_match,strict", 6),
                "last_word": ("acc,none", 6),
            },
        ),
        (
            {"columns": {"score": "acc_norm"}},
            {"sums": ("acc_norm,none", 20), "next_number": ("acc_norm,none", 8)},
        ),
        ({"columns": {"score": "exact_match,flexible"}}, {"counting": ("exact_match,flexible", 6)}),
        ({"where": {"filter": "flexible"}}, {"counting": ("exact_match,flexible", 6)}),
        ({"where": {"task": "sums"}}, {"sums": ("acc,none", 20)}),
        ({"where": {"task": "arithmetic"}}, {"arithmetic": ("acc,none", 28)}),
        (
            {"columns": {"benchmark": "task", "score": "acc"}},
            {"sums": ("acc,none", 20), "next_number": ("acc,none", 8), "last_word": ("acc,none", 6)},
        ),
    ],
)
def test_gaps_are_paired_and_are_those_of_the_reported_scores(keys, expected):
    by_task = gaps(HARNESS / "out", **keys)
    assert {name: (gap.estimate, gap.n) for name, gap in by_task.items()} == {
        name: (pytest.approx(100 * reported_gap(name, key)), n) for name, (key, n) in expected.items()
    }
    assert all(gap.method.startswith("paired") for gap in by_task.values())


def test_perplexity_is_not_the_mean_of_its_samples_and_lower_is_better():
    (gap,) = gaps(HARNESS / "out", columns={"score": "perplexity"}).values()
    assert gap.estimate == pytest.approx(reported_gap("last_word", "perplexity,none"))
    assert (gap.method, gap.region[1]) == ("independent scores", 0)
    assert not gaps(HARNESS / "out", columns={"score": "bits_per_byte"})["prose"].testable
    with pytest.raises(archbook.InputError, match="Higher is better on"):
        gaps(HARNESS / "out", columns={"score": "perplexity | acc"})


def test_the_files_direction_overrules_the_name(out):
    for model in (BASE, OTHER):
        file = file_of(model, "results", out)
        file.write_text(file.read_text().replace('"acc_norm": true', '"acc_norm": false'))
    assert gaps(out, columns={"score": "acc_norm"})["sums"].region[1] == 0


def test_any_of_the_files_will_do(out):
    whole = gaps(out)
    assert gaps(f"{out}/*/samples_*.jsonl")["arithmetic"].interval == whole["arithmetic"].interval
    assert gaps(out, BASE.replace("/", "__"))["counting"].interval == whole["counting"].interval
    summed = gaps(f"{out}/*/results_*.json")["arithmetic"]
    assert (summed.estimate, summed.n) == (pytest.approx(whole["arithmetic"].estimate), 56)
    for model in (BASE, OTHER):
        file_of(model, "results", out).unlink()
    assert gaps(out, BASE.replace("/", "__"))["sums"].estimate == pytest.approx(
        100 * reported_gap("sums", "acc,none")
    )


def test_samples_that_were_cut_short_give_way_to_the_results(out):
    file = file_of(OTHER, "samples_sums", out)
    file.write_bytes(file.read_bytes()[:5000])
    gap = gaps(out, columns={"score": "acc_norm"})["sums"]
    assert gap.estimate == pytest.approx(100 * reported_gap("sums", "acc_norm,none"))
    assert gap.method.startswith("independent")


def test_older_samples_name_no_filter(out):
    for model in (BASE, OTHER):
        file = file_of(model, "samples_counting", out)
        rewrite(file, lambda line: {key: line[key] for key in line if key not in ("filter", "metrics")})
    gap = gaps(out, where={"filter": "flexible"})["counting"]
    assert (gap.estimate, gap.n) == (pytest.approx(100 * reported_gap("counting", "exact_match,flexible")), 6)


def test_other_problems_under_the_same_ids_are_not_paired(out):
    rewrite(
        file_of(OTHER, "samples_last_word", out), lambda line: line | {"doc_hash": line["doc_hash"][::-1]}
    )
    assert "share no problem" in gaps(out)["last_word"].next_step


def test_a_group_that_weighs_its_tasks_alike_is_opened(out):
    for model in (BASE, OTHER):
        file = file_of(model, "results", out)
        document = json.loads(file.read_text())
        scores = document["results"]
        scores["arithmetic"]["acc,none"] = (
            scores["sums"]["acc,none"] + scores["next_number"]["acc,none"]
        ) / 2
        file.write_text(json.dumps(document))
    assert set(gaps(out, columns={"score": "acc"})) == {"sums", "next_number", "last_word"}


def test_checkpoints_of_one_model_are_told_apart(out):
    for model, step in ((BASE, 1), (OTHER, 2)):
        file = file_of(model, "results", out)
        document = json.loads(file.read_text()) | {"model_name": "lm"}
        document["config"]["model_args"] = f"pretrained=lm,revision=step{step},dtype=float32"
        file.write_text(json.dumps(document))
    assert gaps(out, "lm (revision=step1)")["counting"].variant == "lm (revision=step2)"


def test_other_shots_and_a_limit_are_audited():
    (gap,) = gaps([file_of(OTHER, "results").parent, HARNESS / "two-shot"]).values()
    assert gap.n == 12
    concerns = {entry.code: entry for entry in gap.audit if entry.status != "passed"}
    assert concerns.keys() == {"failures.unscored", "settings.prompts"}
    assert gap.withheld == ("settings",) and "n_shot" in concerns["settings.prompts"].detail
    with pytest.raises(archbook.InputError, match="Keep one with --where n_shot="):
        gaps([HARNESS / "out", HARNESS / "two-shot"])


def test_samples_are_read_as_scores_with_no_steps():
    points = archbook.read_logs(file_of(BASE, "samples_counting"))
    assert points["step"].isna().all()
    means = points.groupby("metric", observed=True)["value"].mean().to_dict()
    assert means == {"counting/exact_match/strict": 0, "counting/exact_match/flexible": pytest.approx(1 / 6)}


@pytest.mark.parametrize("given", ["out", "out/*/samples_*.jsonl"])
@pytest.mark.first(1)
def test_an_added_copy_gives_the_same_findings(out, run, monkeypatch, given):
    monkeypatch.chdir(out.parent)
    Path("_toc.yml").write_text("root: index")
    added = run("add", "benchmarks", "mine", given, "--baseline", BASE, "--better", "--json").findings()
    shutil.rmtree(out)
    page = archbook.open_page(out.parent / "data/benchmarks/mine")
    again = [(f.to_dict()["interval"], f.slice, f.verdict) for f in page.findings]
    assert again == [(f["interval"], f["slice"], f["verdict"]) for f in added]
    assert (out.parent / "chapters/benchmarks.ipynb").is_file()


def test_another_model_joins_stored_evaluations(out, run, monkeypatch):
    monkeypatch.chdir(out.parent)
    Path("_toc.yml").write_text("root: index")
    whole = run("compare", "benchmarks", "out", "--baseline", BASE, "--json").findings()
    late = max(folder for folder in out.iterdir() if BASE.split("/")[-1] not in folder.name)
    Path("later").mkdir()
    shutil.copytree(late, out / "copy")
    late.rename(Path("later", late.name))
    for file in (out / "copy").glob("results*"):
        file.write_text(file.read_text().replace(late.name.split("__")[-1], "third"))
    assert not run("add", "benchmarks", "mine", "out", "--baseline", BASE).status
    assert not run("update", "benchmarks/mine", "later").status
    stored = run("compare", "benchmarks", "data/benchmarks/mine", "--json").findings()
    intervals = [(f["variant"], f["slice"], f["interval"]) for f in stored]
    assert all((f["variant"], f["slice"], f["interval"]) in intervals for f in whole)


def test_other_studies_read_the_results_as_plain_rows(run):
    flags = ["--baseline", BASE, "--map", "variant=model", "--map", "accuracy=acc,none", "--set", "step=1"]
    flags += ["--where", "task=sums", "--where", "task=next_number", "--json"]
    findings = run("compare", "linear-attention", HARNESS / "out", *flags).findings()
    assert {f["slice"]: (f["kind"], f["estimate"], f["n"]) for f in findings} == {
        task: ("gap", pytest.approx(100 * reported_gap(task, "acc,none")), 2)
        for task in ("sums", "next_number")
    }


def test_other_weights_under_one_name_are_not_pooled(out):
    first = file_of(OTHER, "results", out)
    document = json.loads(first.read_text())
    for file, sha in ((first, "a" * 40), (first.with_name("results_again.json"), "b" * 40)):
        document["config"]["model_sha"] = sha
        file.write_text(json.dumps(document))
    findings = archbook.compare("benchmarks", out, BASE, better=True).findings
    variants = {finding.variant for finding in findings if finding.kind == "gap"}
    assert variants == {f"{OTHER} (sha=aaaaaaaa)", f"{OTHER} (sha=bbbbbbbb)"}


def test_a_group_that_does_not_list_its_tasks_is_not_counted_beside_them(out):
    for model in (BASE, OTHER):
        file = file_of(model, "results", out)
        file.write_text(file.read_text().replace('"group_subtasks"', '"unknown"'))
    assert set(gaps(out, columns={"score": "acc"})) == {"sums", "next_number", "last_word"}
    assert set(gaps(out, where={"task": "arithmetic"})) == {"arithmetic"}
