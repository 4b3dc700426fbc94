"""The ablation's designs against SciPy, and its examples against their sources' own figures."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import archbook


def arms(seeds=5, **means):
    rng = np.random.default_rng(0)
    rows = [(name, seed, mean + rng.normal()) for name, mean in means.items() for seed in range(seeds)]
    return pd.DataFrame(rows, columns=["variant", "seed", "reward"])


def compare(frame, **settings):
    return archbook.compare("ablation", frame, "base", **settings)


def of(frame, variant, column="reward"):
    return frame.loc[frame["variant"] == variant, column].to_numpy()


def welch(variant_scores, baseline_scores, level=0.95):
    return tuple(stats.ttest_ind(variant_scores, baseline_scores, equal_var=False).confidence_interval(level))


@pytest.mark.parametrize(
    ("variant", "gap", "half", "time", "p", "verdict"),
    [
        ("baseline-s1430", 0.00799, 0.00122, 0.9643, "1.0000", "contradicted"),
        ("this_pr_v1", -0.00042, 0.00129, 0.9823, "0.0040", "supported"),
        ("this_pr_v1-s1415", 0.00272, 0.00110, 0.9698, "0.9982", "contradicted"),
        ("this_pr_v2", -0.00066, 0.00102, 0.9696, "0.0001", "supported"),
        ("this_pr_v3", -0.00070, 0.00097, 0.9671, "&lt; 0.0001", "supported"),
    ],
)
def test_the_speedrun_record(mudd, find, variant, gap, half, time, p, verdict):
    page, target = mudd
    finding, mean = find(page, "gap", variant=variant), find(page, "mean", variant=variant)
    assert (finding.estimate, finding.interval[1] - finding.estimate) == pytest.approx((gap, half), abs=6e-6)
    assert find(page, "cost_ratio", variant=variant).estimate == pytest.approx(time, abs=6e-5)
    assert (mean.level, mean.verdict) == (0.98, verdict)
    assert f">{p}<" in target


@pytest.fixture(scope="module")
def mudd(shipped):
    page = shipped("ablation/mudd-speedrun")
    return page, page.show("target").html


def test_pythias_deduplication(shipped, find):
    page = shipped("ablation/pythia-deduplication")
    for finding, wanted in (
        (find(page, "gap", slice="lambada_openai"), (0.936, 0.492)),
        (find(page, "gap_average", role="primary"), (0.133, 0.850)),
    ):
        assert (finding.estimate, finding.interval[1] - finding.estimate) == pytest.approx(wanted, abs=6e-4)
        assert finding.n == 8


def test_a_tree_of_real_logs_needs_only_the_baseline(shared, find):
    report = archbook.compare("ablation", shared / "specimens/speedrun/mudd", "baseline-s1480")
    assert find(report, "gap", variant="baseline-s1430").estimate == pytest.approx(0.00799, abs=6e-6)
    assert find(report, "cost_ratio", variant="this_pr_v2").estimate == pytest.approx(0.9696, abs=6e-5)


@pytest.mark.parametrize(
    "layout",
    [
        "{v}/seed{s}/metrics.csv",
        "{v}-s{s}.csv",
        "{v}/{s}/log.csv",
        "exp/{v}/2026-01-0{s}_{v}/a.csv",
        "{v}/version_{s}/metrics.csv",
    ],
)
@pytest.mark.first(2)
def test_plain_trees_need_only_the_baseline(tmp_path, find, layout):
    frame = arms(base=3, new=2)
    for variant, seed, value in frame.itertuples(index=False):
        (path := tmp_path / layout.format(v=variant, s=seed)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"step,train_loss,val_loss,val_acc,lr\n1,9,9,0.1,0.1\n2,1,{value},0.5,0.01\n")
    assert find(compare(tmp_path), "gap").interval == pytest.approx(
        welch(of(frame, "new"), of(frame, "base"))
    )


def test_folders_of_settings_are_not_taken_for_seeds(tmp_path):
    for number, name in enumerate(["base/lr1e-3", "base/lr1e-2", "new/lr1e-3", "new/lr1e-2"]):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "metrics.csv").write_text(f"step,loss\n1,9\n2,{number + 1}\n")
    with pytest.raises(archbook.InputError, match="run_names="):
        compare(tmp_path)


@pytest.mark.parametrize(
    ("column", "claim", "region", "verdict"),
    [
        ("reward", {"better": True}, [0, None], "supported"),
        ("loss", {"better": True}, [None, 0], "contradicted"),
        ("reward", {"no_worse": 1}, [-1, None], "supported"),
        ("loss", {"no_worse": 9}, [None, 9], "supported"),
        ("reward", {"target": 20}, [20, None], "contradicted"),
        ("loss", {"target": 20}, [None, 20], "supported"),
    ],
)
@pytest.mark.parametrize("study", ["ablation", "linear-attention"])
def test_claims_take_their_direction_from_the_metric(study, column, claim, region, verdict):
    frame = arms(base=10, new=15).rename(columns={"reward": column}).assign(step=1)
    (finding,) = [f.to_dict() for f in archbook.compare(study, frame, "base", **claim).findings if f.claim]
    assert (finding["region"], finding["verdict"]) == (region, verdict)


def test_the_level_reaches_the_interval_and_its_sentence(find):
    frame = arms(base=10, new=15)
    finding = find(compare(frame, level=0.98), "gap")
    low, high = welch(of(frame, "new"), of(frame, "base"), 0.98)
    assert (finding.level, finding.interval) == (0.98, pytest.approx((low, high)))
    assert float(re.search(r"± ([\d.]+)", finding.summary)[1]) == pytest.approx((high - low) / 2, abs=0.06)


def test_pairs_are_suggested_but_never_guessed(find):
    frame = arms(base=0, new=3)
    frame["reward"] += 20 * frame["seed"]
    report = compare(frame, better=True)
    assert (find(report, "gap").verdict, "--pair seed" in " ".join(report.to_text().split())) == (
        "undecided",
        True,
    )
    assert "--pair" not in compare(arms(base=0, new=3), better=True).to_text()
    finding = find(compare(frame, better=True, pair="seed"), "gap")
    expected = stats.ttest_rel(of(frame, "new"), of(frame, "base")).confidence_interval()
    assert (finding.verdict, finding.interval) == ("supported", pytest.approx(expected))


def test_a_run_without_its_partner_is_named(find):
    report = compare(arms(base=0, new=3)[1:], pair="seed")
    assert find(report, "gap").n == 4
    assert any("no finished run of that seed: new (seed 0)" in note for note in report.notes)


def test_noise_is_borrowed_only_when_asked(find):
    frame = arms(base=0, new=5)[:6]
    assert "--shared-noise" in find(compare(frame, better=True), "gap").next_step
    finding = find(compare(frame, better=True, shared_noise=True), "gap")
    expected = stats.ttest_ind(of(frame, "new"), of(frame, "base")).confidence_interval()
    assert (finding.verdict, finding.interval) == ("supported", pytest.approx(expected))
    assert finding.claim.endswith("if all arms are equally noisy")


@pytest.mark.parametrize("sign", [1, -1], ids=["reward", "loss"])
@pytest.mark.first(1)
def test_tuning_widens_each_side_by_that_arms_settings(find, sign):
    grid = arms(base=0, a=1, b=6, c=2)
    grid = grid.assign(
        lr=grid["variant"].map({"a": 1e-4, "b": 1e-3, "c": 1e-2}), reward=sign * grid["reward"]
    )
    variant_scores, baseline_scores = of(grid, "b"), of(grid, "base")
    grid["variant"] = grid["variant"].where(grid["variant"] == "base", "new")
    with pytest.raises(archbook.InputError, match=r"tune=\['lr'\]"):
        compare(grid)
    report = compare(grid, tune="lr", higher_is_better=sign > 0)
    finding, wide, plain = (
        find(report, "gap"),
        welch(variant_scores, baseline_scores, 1 - 0.05 / 3),
        welch(variant_scores, baseline_scores),
    )
    assert finding.interval == pytest.approx((wide[0], plain[1]) if sign > 0 else (plain[0], wide[1]))
    assert "tuning.unequal" in {entry.code for entry in finding.with_status("warning")}
    assert "Score against setting" in report.to_html()


def test_several_variants_are_judged_at_once_and_ranked(find):
    frame = arms(base=0, a=10, b=10.2, c=-5).eval("reward = reward + 200")
    _, high = welch(of(frame, "c"), of(frame, "base"))
    claim = {"below": high + 0.01}
    report = compare(frame, claims=[claim])
    finding = find(report, "gap", variant="c")
    assert finding.simultaneous_interval == pytest.approx(
        welch(of(frame, "c"), of(frame, "base"), 1 - 0.05 / 3)
    )
    assert (finding.verdict, finding.judged_on) == ("undecided", "simultaneous")
    assert find(compare(frame, claims=[claim | {"variant": "c"}]), "gap", variant="c").verdict == "supported"
    assert re.search(r"[ab] has the best mean, but [ab] may be better", " ".join(report.to_text().split()))


def test_benchmarks_are_averaged_within_a_run(find):
    easy = arms(base=0, new=1)
    hard = easy.assign(reward=3 * easy["reward"] - 9)
    frame = pd.concat([easy.assign(task="easy"), hard.assign(task="hard")])
    means = frame.groupby(["variant", "seed"], as_index=False)["reward"].mean()
    finding = find(compare(frame), "gap_average")
    assert (finding.n, finding.interval) == (10, pytest.approx(welch(of(means, "new"), of(means, "base"))))
    assert find(compare(frame[:-1]), "gap_average").failed_runs == 1


def timed(slowest=1.0):
    """Reward is the step, up to 10. Each step of the variant takes about half as long."""
    paces = {"base": [1.0, 1.1, 1.2], "new": [0.5, 0.6, 0.52]}
    rows = [
        (variant, seed, step, (step + seed / 10) * (slowest if pace == 0.6 else 1), step * pace)
        for variant, arm_paces in paces.items()
        for seed, pace in enumerate(arm_paces)
        for step in range(1, 11)
    ]
    return pd.DataFrame(rows, columns=["variant", "seed", "step", "reward", "cost"]), paces


def test_cost_in_all_and_to_a_target(find):
    frame, paces = timed()
    frame.loc[frame["variant"] == "new", "reward"] += 2
    report, variant_scores, baseline_scores = (
        compare(frame, target=8),
        np.log(paces["new"]),
        np.log(paces["base"]),
    )
    assert find(report, "cost_ratio").interval == pytest.approx(
        np.exp(welch(variant_scores, baseline_scores))
    )
    assert find(report, "cost_to_target").interval == pytest.approx(
        6 / 8 * np.exp(welch(variant_scores, baseline_scores))
    )


def test_a_run_that_never_reaches_the_target_is_counted(find):
    finding = find(compare(timed(slowest=0.5)[0], target=8), "cost_to_target")
    assert (finding.estimate, finding.failed_runs, finding._obstacle) == (None, 1, "obstacle.censored")


def test_a_final_score_short_of_the_target_has_no_cost_to_it(find):
    frame = arms(base=80, new=60).assign(step=100, cost=np.linspace(10, 5, 10))
    finding = find(compare(frame, target=70), "cost_to_target")
    assert (finding.estimate, finding.failed_runs, finding._obstacle) == (None, 5, "obstacle.censored")


def test_need_gives_the_noisier_arm_more(find):
    frame = arms(base=0, new=0.8)
    frame.loc[frame["variant"] == "new", "reward"] *= 4
    need = json.loads(compare(frame, better=True).to_json())["findings"][0]["need"]
    assert (need["unit"], need["power"]) == ("seed", 0.8)
    assert need["more"]["new"] > 2 * need["more"]["base"]


def test_the_papers_studies_point_here():
    frame = arms(base=5, new=6).rename(columns={"reward": "loss"}).assign(step=1)
    assert any("study ablation" in note for note in archbook.compare("linear-attention", frame, "base").notes)
    for study in ("sparse-attention", "parameter-reuse"):
        with pytest.raises(archbook.InputError, match="study ablation"):
            archbook.compare(study, frame, "base")
