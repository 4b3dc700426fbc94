"""What an answer says must be true of the numbers, and of the slice that it stands beside."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import archbook
from archbook.findings.answer import answer


def runs(means, seeds=4, noise=0.01, score="accuracy", second="benchmark"):
    """`means` is by variant, or by variant and a second column."""
    rng, rows = np.random.default_rng(0), []
    for key, mean in means.items():
        names = dict(zip(("variant", second), np.atleast_1d(key), strict=False))
        rows += [{**names, "seed": seed, score: mean + noise * rng.normal()} for seed in range(seeds)]
    return pd.DataFrame(rows)


def suite(gains, tasks="wxyz"):
    return {(arm, task): 0.3 + gain + 0.1 * n for arm, gain in gains.items() for n, task in enumerate(tasks)}


def compare(frame, baseline="base", **settings):
    return archbook.compare("ablation", frame, baseline, **settings)


def text(report):
    return " ".join(report.to_text().split())


def box(report):
    return answer(report._result)


def test_a_box_has_no_caution_about_another_slice_or_variant(shipped):
    result = shipped("sparse-attention/lab-cpu")._result
    assert not any("local-only" in line for _, line in answer(result).audit)


def test_a_familys_audit_is_in_the_words_of_the_slice_where_it_was_found(find):
    frame = runs(suite({"base": 0, "new": 0.1}, "xy"))
    frame["batch_size"] = np.where((frame["variant"] == "new") & (frame["benchmark"] == "y"), 64, 32)
    finding = find(compare(frame, better=True, separate_runs=True), "gap_family")
    assert finding.with_status("failed")[0].detail.startswith("On y: ")
    assert "unfair on y:" in finding.reason


@pytest.mark.parametrize("separate", [False, True])
def test_gaps_of_opposite_signs_are_named_and_call_for_no_more_seeds(find, separate):
    frame = runs({("base", "x"): 0.5, ("base", "y"): 0.5, ("new", "x"): 0.6, ("new", "y"): 0.4})
    report = compare(frame, better=True, separate_runs=separate)
    assert find(report, "gap_average").need is None
    assert "opposite signs. It is clear on x (" in text(report)
    assert "more seeds" not in text(report)


@pytest.mark.parametrize("separate", [False, True])
def test_an_average_over_fewer_benchmarks_passes_for_no_other(find, separate):
    frame = runs(suite({"base": 0, "a": 0.05, "b": 0.1, "c": 0.15}))
    frame = frame.query("variant != 'b' or benchmark < 'y'")
    report = compare(frame, better=True, separate_runs=separate)
    whole, part = (find(report, "gap_average", variant=name) for name in "ab")
    assert (whole.verdict, part.withheld) == ("supported", ("failures",))
    assert "over 2 benchmarks" in part.summary and "over 4 benchmarks" in whole.summary
    assert "over 4 benchmarks" not in report.to_markdown()
    assert "clearly the best" not in text(report)


def test_a_task_that_is_left_out_is_only_a_caution_where_its_worst_would_not_matter(find):
    frame = runs(suite({"base": 0, "new": 0.3}, "wxyz")).query("variant != 'new' or benchmark != 'w'")
    finding = find(compare(frame, better=True, separate_runs=True), "gap_average")
    assert (finding.verdict, [e.code for e in finding.with_status("warning")]) == (
        "supported",
        ["failures.tasks"],
    )


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize(("others", "status"), [(-1, "failed"), (1, "warning")])
def test_a_verdict_must_stand_without_a_task_that_swamps_the_rest(find, others, status, separate):
    means = {("base", "big"): 1000, ("base", "p"): 10, ("base", "q"): 12}
    means |= {("new", "big"): 1200, ("new", "p"): 10 + others, ("new", "q"): 12 + others}
    finding = find(compare(runs(means, score="reward"), better=True, separate_runs=separate), "gap_average")
    assert [entry.status for entry in finding.audit if entry.name == "scale"] == [status]


def test_a_suite_names_the_tasks_that_its_winner_loses_whichever_is_the_baseline():
    means = suite({"a": 0, "b": 0.1, "c": -0.1}) | {("b", "w"): 0.29}
    for baseline in "ab":
        report = compare(runs(means, noise=0.008), baseline, better=True, separate_runs=True)
        assert "b is behind a on 1 of the 4 tasks: w." in text(report)
    assert "no variant does better than the baseline, b" in box(report).headline


def test_a_sweep_names_its_missing_run_and_advises_no_benchmark_that_it_lacks():
    means = {(arm, lr): 3 + abs(lr - 2) / 10 for arm in ("base", "new") for lr in (1, 2, 3)}
    frame = runs(means, 3, score="val_loss", second="lr").drop(index=2)
    frame.loc[13, "val_loss"] = np.nan
    printed = text(compare(frame, better=True, tune="lr"))
    assert "no run of base (lr 1, seed 2)" in printed
    assert "--tune-within" not in printed


@pytest.mark.parametrize("keys", [{}, {"pair": "seed"}, {"separate_runs": True}])
def test_a_run_that_failed_is_one_of_those_planned(keys):
    frame = runs(suite({"base": 0, "new": 0}, "xy" if "separate_runs" in keys else "x"), 5)
    frame.loc[(frame["variant"] == "new") & (frame["seed"] == 1), "accuracy"] = np.nan
    assert "up to 1 more run an arm" in text(compare(frame, better=True, up_to=6, **keys))
    assert "are spent" in text(compare(frame, better=True, up_to=5, **keys))


@pytest.mark.parametrize("tasks", ["x", "xy"])
@pytest.mark.first(1)
def test_with_a_plan_the_answer_says_which_variants_may_stop(tasks):
    frame, keys = (
        runs(suite({"base": 0, "a": 0.1, "b": 0, "c": -0.1}, tasks)),
        {"separate_runs": tasks != "x"},
    )
    printed = text(compare(frame, better=True, up_to=8, **keys))
    assert "Go on: up to 4 more runs an arm" in printed and "You may stop running a and c." in printed
    assert "You may stop here" in text(compare(frame.query("variant != 'b'"), better=True, up_to=8, **keys))


@pytest.mark.parametrize("seeds", [3, 10])
def test_a_verdict_on_few_seeds_gives_the_rate_of_failure_that_they_cannot_rule_out(find, seeds):
    bound = stats.binomtest(0, seeds, alternative="less").proportion_ci().high
    report = compare(runs({"base": 0.5, "new": 0.6}, seeds), better=True)
    assert f"up to {bound:.0%}" in find(report, "gap").caveat
    assert any(f"up to {bound:.0%}" in remark for remark in box(report).remarks)


def test_many_seeds_need_no_such_sentence(find):
    assert find(compare(runs({"base": 0.5, "new": 0.6}, 14), better=True), "gap").caveat is None


def test_noise_that_is_seen_not_to_be_shared_withholds_a_verdict_that_rests_on_it(find):
    frame = runs({"base": 0.5, "a": 0.5, "b": 0.5, "new": 0.56}, 10).query("variant != 'new' or seed < 3")
    assert find(compare(frame, better=True, shared_noise=True), "gap", variant="new").verdict == "supported"
    frame.loc[frame["variant"] == "new", "accuracy"] += [-0.06, 0, 0.06]
    finding = find(compare(frame, better=True, shared_noise=True), "gap", variant="new")
    assert finding.withheld == ("replicates",)


@pytest.mark.parametrize("claim", [{}, {"better": True}, {"margin": 20}])
@pytest.mark.parametrize("gains", [{"new": 0.2}, {"a": 0.1, "new": 0.2}])
@pytest.mark.parametrize("tasks", ["x", "xy"])
@pytest.mark.first(3)
def test_no_lead_is_announced_that_the_audit_could_explain(claim, gains, tasks):
    frame = runs(suite({"base": 0, **gains}, tasks))
    keys = {"separate_runs": tasks != "x", **claim}
    wins = ("new is ahead", "new are clearly ahead", "new does best")
    assert any(win in box(compare(frame, **keys)).headline for win in wins)
    frame["batch_size"] = np.where(frame["variant"] == "new", 64, 32)
    report = compare(frame, **keys)
    assert not any(win in box(report).headline for win in wins)
    assert "clearly the best" not in text(report)


def test_where_nothing_says_which_way_is_better_no_arm_is_called_so():
    report = compare(runs({"base": 5, "a": 6, "b": 7}, score="zork"), metric="zork")
    printed = text(report) + report.to_markdown() + box(report).headline
    assert not any(word in printed for word in ("higher is better", "ahead", "best", "**"))
    assert "--better, with --higher-is-better" in printed


def test_one_seed_an_arm_is_not_counted_as_two():
    printed = text(compare(runs({"base": 0.5, "a": 0.6, "b": 0.7, "c": 0.8}, 1)))
    assert printed.count("1 + 1") == 3 and "only one seed" in printed


@pytest.mark.parametrize(("name", "values"), [("tokenizer", ("a", "b")), ("epochs", (10, 40))])
def test_nor_is_the_lead_of_a_single_run(name, values):
    frame = runs({"base": 0.5, "new": 0.6}, 1)
    assert "new is ahead in these runs" in box(compare(frame)).headline
    assert "ahead" not in box(compare(frame.assign(**{name: values}))).headline


def test_nor_a_lead_that_is_lost_at_the_largest_size():
    params = np.geomspace(1e7, 1e10, 12)
    gaps = {"base": 0, "new": np.linspace(-0.06, 0.02, 12) + 0.001 * (-1) ** np.arange(12)}
    frame = pd.concat(
        pd.DataFrame({"variant": arm, "params": params, "loss": 12 * params**-0.08 * np.exp(gap)})
        for arm, gap in gaps.items()
    )
    report = archbook.compare("sparse-attention", frame.assign(tokens=20 * frame["params"]), "base")
    assert "the audit of trend has doubts" in box(report).headline


def test_a_claim_says_what_its_runs_cannot_speak_for(find):
    frame = runs({"base": 0.5, "new": 0.6}, 5)
    lost = frame.assign(accuracy=frame["accuracy"].mask(frame["seed"] == 0))
    finding = find(compare(lost, better=True), "gap")
    assert finding.verdict == "supported" and finding.claim.endswith("among the runs that finished")
    cut = pd.concat(frame.assign(step=step, max_steps=1000) for step in (100, 200, 300))
    assert find(compare(cut, better=True), "gap").claim.endswith("as far as the runs got")


@pytest.mark.parametrize("study", ["ablation", "linear-attention", "benchmarks"])
@pytest.mark.parametrize("claim", [{}, {"margin": 5}])
@pytest.mark.first(3)
def test_nor_does_a_page_call_an_arm_better_where_nothing_says_which_way_is(study, claim):
    frame = runs(suite({"base": 5, "a": 6, "b": 7}, "xy"), score="zork")
    frame = frame.rename(columns={"seed": "item"}) if study == "benchmarks" else frame.assign(step=10)
    report = archbook.compare(study, frame, "base", metric="zork", **claim)
    page = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", report.to_html())
    printed = re.sub(r"which way (zork )?is better|--[\w-]+|_is_better", "", f"{text(report)} {page}")
    assert not re.findall(r"(?i).{0,60}\b(?:ahead|is behind|better|best|beats|worse)\b", printed)
