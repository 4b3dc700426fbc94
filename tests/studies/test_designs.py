"""Suites, races and searches, against values that were worked out apart."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import archbook

SCREEN = 36


def compare(frame, **keys):
    return archbook.compare("ablation", frame, "base", **keys)


def half(finding):
    return (finding.interval[1] - finding.interval[0]) / 2


def codes(finding, status):
    return {entry.code for entry in finding.with_status(status)}


def suite(seed=0, tasks=6, arms=("base", "new"), seeds=4, gain=50):
    rng = np.random.default_rng(seed)
    rows = [
        (arm, f"task{task}", run, 200 + 100 * (task % 7) + gain * place + rng.normal(0, 10 + task))
        for place, arm in enumerate(arms)
        for task in range(tasks)
        for run in range(seeds)
    ]
    return pd.DataFrame(rows, columns=["variant", "benchmark", "seed", "reward"])


def numbers(report):
    estimated = (f for f in report.findings if f.estimate is not None)
    return {
        (f.kind, f.variant, f.slice, n): x
        for f in estimated
        for n, x in enumerate([f.estimate, *(f.interval or ())])
    }


def test_tdmpc2_gives_the_published_values(shipped, find):
    page = shipped("ablation/tdmpc2-suite")
    gaps = [find(page, "gap_average", variant=arm) for arm in ("tdmpc2", "sac")]
    assert [(gap.estimate, half(gap)) for gap in gaps] == [
        pytest.approx((12.65, 29.7), abs=0.05),
        pytest.approx((-262.9, 36.2), abs=0.05),
    ]
    assert half(find(page, "gap_across_tasks", variant="tdmpc2")) == pytest.approx(32.7, abs=0.05)
    middles = [find(page, "iqm", variant=arm).estimate for arm in ("tdmpc2", "tdmpc", "sac")]
    assert middles == pytest.approx([859.0, 851.1, 555.0], abs=0.05)
    assert find(page, "improvement_probability", variant="tdmpc2").estimate == pytest.approx(0.556, abs=5e-4)


def test_tdmpc2s_answer_names_the_tasks_that_its_winner_loses(shipped):
    page = shipped("ablation/tdmpc2-suite")
    (remark,) = (remark for remark in page._result.standings if remark.code == "remark.lost_tasks")
    gaps = page.findings_frame("gap").query("variant == 'tdmpc2' and estimate < 0").sort_values("estimate")
    assert [gap.slice for gap in remark.facts["lost"]] == gaps["slice"].tolist()
    assert gaps["slice"].iloc[0] in page.answer().html


@pytest.mark.parametrize(
    ("seed", "tasks", "seeds", "higher"), [(0, 2, 2, False), (1, 7, 5, True), (2, 3, 3, False)]
)
def test_aggregates_are_scipys_however_seeds_are_numbered(find, seed, tasks, seeds, higher):
    frame, keys = suite(seed, tasks, seeds=seeds), {"separate_runs": True, "higher_is_better": higher}
    report = compare(frame, **keys)
    variant_scores, baseline_scores = (
        frame.query("variant == @arm")["reward"].to_numpy().reshape(tasks, -1) for arm in ("new", "base")
    )
    assert find(report, "gap_iqm").estimate == pytest.approx(
        stats.trim_mean(variant_scores, 0.25, axis=None) - stats.trim_mean(baseline_scores, 0.25, axis=None)
    )
    wins = stats.mannwhitneyu(variant_scores, baseline_scores, axis=1).statistic.mean() / seeds**2
    assert find(report, "improvement_probability").estimate == pytest.approx(wins if higher else 1 - wins)
    renumbered = frame.assign(seed=np.random.default_rng(seed).permutation(len(frame)))
    assert numbers(compare(renumbered.sample(frac=1, random_state=seed), **keys)) == pytest.approx(
        numbers(report)
    )


def test_a_log_for_each_task_needs_no_flag(tmp_path, find):
    frame = suite()
    for number, row in frame.iterrows():
        curve = pd.DataFrame({**row, "step": [1, 2], "reward": [0, row["reward"]]})
        curve.to_csv(tmp_path / f"{number}.csv", index=False)
    finding = find(compare(tmp_path, better=True), "gap_average", role="primary")
    assert finding.interval == pytest.approx(find(compare(frame, separate_runs=True), "gap_average").interval)
    assert "--separate-runs" in compare(frame).to_text()


@pytest.mark.parametrize(("gain", "verdict"), [(200, "supported"), (15, "undecided")])
def test_a_short_run_costs_its_task_alone_and_the_verdict_only_if_it_could_turn_it(find, gain, verdict):
    frame = suite(gain=gain)
    curves = pd.concat(
        [frame.assign(step=1, reward=frame["reward"] / 2), frame.assign(step=9)], ignore_index=True
    )
    finding = find(compare(curves[:-1], separate_runs=True, better=True), "gap_average")
    means = frame[:-1].groupby(["variant", "benchmark"])["reward"].mean()
    assert (finding.n, finding.failed_runs, finding.verdict) == (47, 1, verdict)
    assert finding.estimate == pytest.approx((means["new"] - means["base"]).mean())
    assert finding.interval[0] > 0


def test_a_table_of_final_scores_for_each_task_may_be_of_the_same_models(tmp_path, find):
    """A seed's luck is shared by all its tasks, which would pass for many runs if they were taken apart."""
    frame = suite(tasks=12, gain=0).rename(columns={"reward": "f1"})
    frame["f1"] += 30 * frame["seed"].isin([0, 1]) * (frame["variant"] == "new")
    for task, rows in frame.groupby("benchmark"):
        rows.to_csv(tmp_path / f"{task}.csv", index=False)
    readings = [{}, {"tasks": "separate"}, {"tasks": "together"}]
    findings = [find(compare(tmp_path, better=True, choose=case), "gap_average") for case in readings]
    expected = [("undecided", ("reading",)), ("supported", ()), ("undecided", ())]
    assert [(case.verdict, case.withheld) for case in findings] == expected


def test_one_seed_a_task_still_speaks_of_tasks_like_these(find):
    frame = suite(seeds=1)
    finding = find(compare(frame, separate_runs=True), "gap_across_tasks")
    paired = stats.ttest_rel(*(frame.query("variant == @arm")["reward"] for arm in ("new", "base")))
    assert (finding.testable, finding.interval) == (True, pytest.approx(paired.confidence_interval()))


def test_a_task_that_one_arm_lacks_is_named_and_left_out_of_both(find):
    frame = suite()
    finding = find(compare(frame[:-4], separate_runs=True), "gap_average")
    whole = compare(frame.query("benchmark != 'task5'"), separate_runs=True)
    assert finding.interval == pytest.approx(find(whole, "gap_average").interval)
    assert "task5" in finding.with_status("warning")[0].detail


def test_a_papers_means_and_deviations_give_the_same_mean_gap_and_no_ranks(find):
    frame = suite()
    table = frame.groupby(["variant", "benchmark"])["reward"].agg(reward="mean", std="std", n="size")
    report = compare(table.reset_index(), separate_runs=True)
    whole = find(compare(frame, separate_runs=True), "gap_average")
    assert find(report, "gap_average").interval == pytest.approx(whole.interval)
    assert not {"iqm", "gap_iqm", "improvement_probability"} & {finding.kind for finding in report.findings}
    assert "gaps" in report.charts()


def test_ranges_put_tasks_on_one_scale(tmp_path, find):
    frame, ranges = suite(tasks=3), tmp_path / "ranges.csv"
    ranges.write_text("benchmark,low,high\ntask0,100,1100\ntask1,0,1000\ntask2,0,100000\nother,5,5\n")
    frame["reward"] *= np.where(frame["benchmark"] == "task2", 100, 1)
    assert "scale.swamps" in codes(find(compare(frame, separate_runs=True), "gap_average"), "warning")
    finding = find(compare(frame, separate_runs=True, normalize=str(ranges)), "gap_average")
    plain = find(compare(suite(tasks=3), separate_runs=True), "gap_average")
    assert (finding.interval, codes(finding, "warning")) == (
        pytest.approx(np.divide(plain.interval, 1000)),
        set(),
    )


@pytest.mark.parametrize("last", ["task1,7,7", "task1,7,3", "task9,0,1", "task1,0,1\ntask1,0,2", "task1,,1"])
@pytest.mark.first(2)
def test_a_bad_range_names_its_file_and_its_task(tmp_path, last):
    (ranges := tmp_path / "ranges.csv").write_text(f"benchmark,low,high\ntask0,0,1\n{last}\n")
    with pytest.raises(archbook.InputError, match=r"ranges\.csv.*task1"):
        compare(suite(tasks=2), separate_runs=True, normalize=str(ranges))


def race(crossings, every=10, end=200):
    """The loss falls in a straight line, through 1 at each run's crossing."""
    steps = np.arange(0, end + 1, every)
    return pd.concat(
        pd.DataFrame({"variant": arm, "seed": seed, "step": steps, "loss": 1 + (at - steps) / 997})
        for arm, times in crossings.items()
        for seed, at in enumerate(times)
    )


def raced(frame, **keys):
    return compare(frame, faster=True, target=1, **keys)


def test_the_optimisers_give_the_published_medians(shipped, find):
    page = shipped("ablation/optimizer-race")
    arms = "sinksoap soaph dynmuon pmuon muon normuonh normuon newton_muon muonh psgd shampoo adamh spectral"
    medians = [round(find(page, "cost_at_target", variant=arm).estimate) for arm in arms.split()]
    assert medians == [3065, 3093, 3148, 3182, 3211, 3229, 3234, 3244, 3299, 3356, 4043, 4743, 8149]
    assert all(finding.interval for finding in page.findings if finding.kind == "speedup")
    assert find(page, "speedup", variant="spectral").verdict == "contradicted"


def test_a_race_draws_its_target_and_says_why_bars_apart_rule_no_arm_out():
    report = raced(race({"base": [151, 153, 157], "new": [101, 103, 104]}))
    sections = report._sections
    (curves,), (medians,) = sections["curves"].draw(), sections["gaps"].draw()
    assert curves.panels[0]["layer"][-1]["encoding"]["y"]["datum"] == 1
    assert "allows for all its rivals" in medians.caption


def test_no_arm_is_called_best_on_its_final_score_when_budgets_differ(repo):
    keys = {"columns": {"variant": "optimizer"}, "target": 3.28}
    text = archbook.compare(
        "ablation", repo / "data/ablation/optimizer-race/runs.csv", "muon", **keys
    ).to_text()
    assert "best" not in text
    assert "--faster" in text


def test_runs_that_never_cross_count_as_the_slowest(find):
    report = raced(race({"base": [151, 153, 157, 162, 168, 171, 230], "new": [101, 103, 104, 108, 112]}))
    finding = find(report, "speedup")
    assert (finding.estimate, finding.verdict, finding.failed_runs) == (
        pytest.approx(162 / 104),
        "supported",
        0,
    )


@pytest.mark.parametrize(("slow", "verdict"), [("base", "supported"), ("new", "contradicted")])
def test_a_median_that_is_never_reached_gets_a_bound(find, slow, verdict):
    report = raced(
        race(
            {
                "base": [91, 94, 98, 103, 104, 107],
                "new": [91, 94, 98, 103, 104, 107.5],
                slow: [*range(301, 307)],
            }
        )
    )
    finding, cost = find(report, "speedup"), find(report, "cost_at_target", variant=slow)
    assert (finding.estimate, finding.verdict, cost.estimate) == (None, verdict, None)
    assert cost.to_dict()["interval"] == [pytest.approx(200), None]
    assert "Claims and verdicts" in report._repr_mimebundle_()["text/html"]
    assert "nan" not in report.to_text() + report.to_markdown()


def test_a_race_is_in_steps_unless_a_cost_is_mapped(find):
    frame = race({"base": [151, 153, 157], "new": [101, 103, 104]})
    frame["train_time"] = frame["step"] * np.where(frame["variant"] == "new", 3, 1)
    speedups = [
        find(raced(frame, columns=columns), "speedup").estimate for columns in ({}, {"cost": "train_time"})
    ]
    assert speedups == pytest.approx([153 / 103, 153 / 103 / 3])


def test_an_arm_that_is_looked_at_more_rarely_does_not_lose_for_it(find):
    rng, frames = np.random.default_rng(0), []
    for (arm, every), seed in ((arm, seed) for arm in (("base", 100), ("new", 5)) for seed in range(8)):
        steps = np.arange(0, 301, every)
        loss = 0.5 + 5 * np.exp(-steps / rng.normal(60 + seed, 0.01))
        frames.append(pd.DataFrame({"variant": arm, "seed": seed, "step": steps, "loss": loss}))
    finding = find(raced(pd.concat(frames)), "speedup")
    assert (finding.interval[0] > 1, finding.withheld) == (True, ("reading",))
    assert find(raced(pd.concat(frames), choose={"crossings": "alike"}), "speedup").verdict == "undecided"


def test_noisy_evaluations_win_no_race(find):
    frame = race({arm: np.linspace(140, 160, 10) for arm in ("base", "new")}, every=2, end=300)
    noise = np.random.default_rng(0).normal(0, 0.03, len(frame))
    finding = find(raced(frame.assign(loss=frame["loss"] + noise * (frame["variant"] == "new"))), "speedup")
    assert (finding.interval[0] > 1, finding.withheld) == (True, ("reading",))
    faster = frame.assign(loss=frame["loss"] + noise - 0.08 * (frame["variant"] == "new"))
    assert find(raced(faster), "speedup").verdict == "supported"


def test_a_race_that_cannot_be_run_says_why(find):
    frame = race({"base": [151, 153, 157], "new": [101, 103, 104]})
    finding = find(compare(frame, faster=True, target=0.1), "speedup")
    assert (finding.testable, finding.verdict) == (False, "undecided")
    assert finding._obstacle == "obstacle.out_of_reach"
    for keys, rows, cause in (
        ({}, frame, "--target"),
        ({"target": 5}, frame, "before it has trained"),
        ({"target": 1}, frame.query("step == 200"), "one point"),
    ):
        with pytest.raises(archbook.InputError, match=cause):
            compare(rows, faster=True, **keys)


def search(counts, gain=0.0, seed=0):
    rng = np.random.default_rng(seed)
    arms = np.repeat(["base", "new"], counts)
    lr = 10 ** rng.uniform(-5, -1, len(arms))
    loss = 2 + 0.1 * (np.log10(lr) + 3) ** 2 - gain * (arms == "new")
    return pd.DataFrame(
        {"variant": arms, "seed": 0, "lr": lr, "depth": rng.integers(2, 5, len(arms)), "loss": loss}
    )


def test_searches_are_compared_at_equal_effort_and_failed_trials_are_paid_for(find):
    frame = search((61, 201), gain=0.2)
    frame.loc[frame["lr"] > 0.03, "loss"] = np.nan
    report, rng = compare(frame, trials=True, better=True), np.random.default_rng(0)
    for k in (1, 2, 4, 8):
        variant_scores, baseline_scores = (
            np.median(
                rng.choice(frame.query("variant == @arm")["loss"].fillna(np.inf), (200_001, k)).min(axis=1)
            )
            for arm in ("new", "base")
        )
        assert find(report, "gap_at_budget", slice=str(k)).estimate == pytest.approx(
            variant_scores - baseline_scores, abs=1e-3
        )
    assert find(report, "gap_at_budget_family").verdict == "supported"
    assert report.leaderboard().html.count("<tr") == 1 + len(report.findings_frame("gap_at_budget"))
    assert (
        find(compare(search((30, 400)), trials=True, better=True), "gap_at_budget_family").verdict
        == "undecided"
    )


def test_one_trial_is_no_search(find):
    finding = find(compare(search((1, 30)), trials=True, better=True), "gap_at_budget")
    assert (finding.interval, finding.verdict) == (None, "undecided")
    assert finding._obstacle == "obstacle.few_trials"


def sweep(seeds=1, rates=6, gain=0.02, curvature=0.03):
    """The best rate falls with the budget for the baseline, and rises for the variant."""
    rng = np.random.default_rng(0)
    rows = [
        (arm, budget, 2**rate, seed, 3 - 0.1 * turn - gain * (arm == "new") + curvature * (rate - best) ** 2)
        for arm in ("base", "new")
        for turn, budget in enumerate(["1B", "4B", "16B", "64B", "256B"])
        for best in [turn if arm == "new" else 4 - turn]
        for rate in range(rates if arm == "new" else 6)
        for seed in range(seeds)
    ]
    frame = pd.DataFrame(rows, columns=["variant", "tokens", "lr", "seed", "loss"])
    return frame.assign(loss=frame["loss"] + rng.normal(0, 0.003, len(frame)))


def test_a_variant_that_wins_at_every_budget_wins(find):
    frame = sweep()
    best = frame.groupby(["variant", "tokens"])["loss"].min()
    finding = find(compare(frame, tune=["lr"], tune_within="tokens", better=True), "gap")
    paired = stats.ttest_rel(best["new"], best["base"]).confidence_interval()
    assert (finding.verdict, finding.interval) == ("supported", pytest.approx(paired))
    assert "--tune-within tokens" in compare(frame, tune=["lr"], pair="tokens").to_text()


def test_with_seeds_each_budget_gets_its_own_verdict(find):
    report = compare(frame := sweep(seeds=4), tune=["lr"], tune_within="tokens", better=True)
    best = frame.groupby(["variant", "tokens", "lr"])["loss"].mean().groupby(level=[0, 1]).min()
    gaps = {f.slice: f.estimate for f in report.findings if f.kind == "gap"}
    assert gaps == pytest.approx(dict(best["new"] - best["base"]))
    assert find(report, "gap_average").verdict == "supported"
    assert "Score against setting" in report._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.first(1)
def test_more_tries_at_every_budget_win_nothing(find, seeds):
    frame = sweep(seeds, rates=100, gain=0, curvature=0)
    finding = find(compare(frame, tune=["lr"], tune_within="tokens", pair="tokens", better=True), "gap")
    assert (finding.estimate < -0.001, finding.verdict) == (True, "undecided")


def test_a_large_answer_fits_a_screen_and_says_where_the_rest_is():
    arms = [*(f"arm{number}" for number in range(30)), "base"]
    crossings = {arm: 50 + 4 * place + np.arange(5) / 3 for place, arm in enumerate(arms)}
    for report in (
        raced(race(crossings)),
        compare(suite(arms=arms, tasks=2, seeds=2, gain=-5), separate_runs=True, better=True),
    ):
        lines = report.to_text().splitlines()
        assert len(lines) <= SCREEN
        assert any(line.split()[:1] == ["base"] for line in lines)
        assert "--json" in lines[-1]


@pytest.mark.parametrize(
    "keys", [{"separate_runs": True}, {"faster": True, "target": 2}, {"trials": True}, {"up_to": 3}]
)
def test_any_runs_give_consistent_findings(keys, thorough):
    """Points are missing, tied or not finite at random. No run starts at the race's target."""
    levels = {"variant": ["base", "new"], "benchmark": [0] if "trials" in keys else [0, 1]}
    levels |= {"seed": range(4), "step": range(4)}
    for seed in range(25 if thorough else 1):
        rng = np.random.default_rng(seed)
        frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
        frame["loss"] = rng.uniform(1, 5, len(frame))
        frame["loss"] = frame["loss"].mask(rng.random(len(frame)) < 0.2, rng.choice([2, np.nan], len(frame)))
        frame.loc[frame["step"] == 0, "loss"] = 6
        frame = frame[(frame["step"] == 0) | (rng.random(len(frame)) < rng.uniform(0.4, 1))]
        report = compare(frame, better=True, **keys)
        for finding in json.loads(report.to_json())["findings"]:
            low, high = finding["interval"] or (None, None)
            if None not in (low, high, finding["estimate"]):
                assert low - 1e-9 <= finding["estimate"] <= high + 1e-9
        assert " nan" not in report.to_text()
        if seed % 5 == 0:
            assert "Claims and verdicts" in report.whole().html
