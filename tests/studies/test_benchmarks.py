"""The benchmarks study on tables, against separate calculations."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.api import OLS

import archbook


def table(n=400, benchmark="quiz", seed=0, gain=0.1):
    rng = np.random.default_rng(seed)
    ease = rng.random(n)
    scores = {"base": ease > 0.5, "new": ease + rng.normal(gain, 0.15, n) > 0.5}
    return pd.concat(
        pd.DataFrame({"model": name, "task": benchmark, "doc_id": range(n), "acc": 1.0 * right})
        for name, right in scores.items()
    ).reset_index(drop=True)


def differences(frame):
    wide = frame.pivot_table(index="doc_id", columns="model", values="acc").dropna()
    return 100 * (wide["new"] - wide["base"])


def compare(frame, **keys):
    return archbook.compare("benchmarks", frame, "base", **{"better": True} | keys)


def audit(finding):
    return {entry.name: entry.status for entry in finding.audit}


def test_problems_are_paired_whatever_their_order(find):
    frame = table(2000)
    gap, right = find(compare(frame.sample(frac=1, random_state=0)), "gap"), differences(frame)
    assert (gap.estimate, gap.n, gap.unit) == (pytest.approx(right.mean()), 2000, "points")
    assert gap.interval == pytest.approx(stats.ttest_1samp(right, 0).confidence_interval(), abs=0.015)
    assert gap.verdict == "supported"
    assert "not the method" in gap.caveat


def test_repeated_samples_add_no_problems(find):
    once = table()
    report = compare(pd.concat(once.assign(sample=k) for k in range(8)))
    assert find(report, "gap").interval == pytest.approx(find(compare(once), "gap").interval)
    assert any("averaged first" in note for note in report.notes)
    uneven = pd.concat([once, once[:50].assign(acc=1.0), once[:50]])
    assert find(compare(uneven), "gap").estimate == pytest.approx(differences(uneven).mean())


def test_the_average_weighs_benchmarks_alike(find):
    parts = [table(3000, "large"), table(600, "small", seed=1, gain=-0.05)]
    report = compare(pd.concat(parts), level=0.9)
    average, gaps = find(report, "gap_average"), [differences(part) for part in parts]
    half = stats.norm.ppf(0.95) * np.hypot(*(d.sem() for d in gaps)) / 2
    assert average.estimate == pytest.approx(np.mean([d.mean() for d in gaps]))
    assert average.interval[1] - average.estimate == pytest.approx(half, rel=0.02)
    assert find(report, "gap_family").verdict == "contradicted"


def test_models_that_never_disagree_are_alike_only_as_far_as_the_sample_shows(find):
    def same(n, **keys):
        base = table(n).query("model == 'base'")
        return find(
            compare(pd.concat([base, base.assign(model="new")]), better=False, margin=1, **keys), "gap"
        )

    assert same(1000).withheld == ("replicates",)  # one file may be a copy
    checked = {"accept": {"replicates": "The change is lossless"}}
    assert (same(30, **checked).verdict, same(1000, **checked).verdict) == ("undecided", "supported")


def test_copies_get_no_verdict(find):
    losses = pd.DataFrame({"item": range(50), "score": np.random.default_rng(0).normal(size=50)})
    copied = compare(
        pd.concat(losses.assign(variant=name) for name in ("base", "new")), better=False, margin=1
    )
    assert (find(copied, "gap").verdict, audit(find(copied, "gap"))["replicates"]) == ("undecided", "failed")
    twice = compare(pd.concat([table(benchmark="a"), table(benchmark="b")]))
    assert audit(find(twice, "gap_average"))["replicates"] == "failed"


def test_missing_problems_withhold_a_verdict_only_if_they_are_no_random_few(find):
    frame = table(1000)
    is_new = frame["model"] == "new"
    limited = frame[~is_new | (frame["doc_id"] < 500)]
    gap = find(compare(limited), "gap")
    assert (gap.verdict, gap.n, audit(gap)["failures"]) == ("supported", 500, "warning")
    assert gap.estimate == pytest.approx(differences(limited).mean())
    skipped_hard = table(1000, gain=0).query("model == 'base' or acc == 1")
    crashed = frame.assign(acc=frame["acc"].mask(is_new & (frame["doc_id"] < 300)))
    for flattering in (skipped_hard, crashed):
        gap = find(compare(flattering), "gap")
        assert (gap.verdict, audit(gap)["failures"]) == ("undecided", "failed")
    apart = frame.assign(doc_id=frame["doc_id"] + 5000 * is_new)
    assert audit(find(compare(apart), "gap"))["settings"] == "failed"


def test_other_shots_are_another_test(find):
    frame = table().assign(n_shot=lambda f: 5 * (f["model"] == "new"), params=lambda f: f["model"].str.len())
    (entry,) = (e for e in find(compare(frame), "gap").audit if e.name == "settings")
    assert (entry.status, "n_shot (5" in entry.detail, "params" in entry.detail) == ("failed", True, False)
    assert find(compare(frame, hold=["n_shot"]), "gap").verdict == "undecided"


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (
            pd.concat(table().assign(n_shot=k) for k in (0, 5)),
            "differ in n_shot. Keep one with --where n_shot=0",
        ),
        (table().drop(columns="doc_id"), "400 scores on quiz. If each row is a problem.*ablation"),
        (table().assign(cluster=range(800)), "in more than one cluster"),
        (pd.DataFrame({"model": ["base", "new"], "acc": 0.5, "stderr": -1}), "below zero"),
    ],
)
def test_rows_that_cannot_be_one_evaluation_are_refused(frame, message):
    with pytest.raises(archbook.InputError, match=message):
        compare(frame)


def test_pythia_12b_beats_70m_by_its_standard_errors(repo, find):
    where = {"corpus": "standard", "size": ["70m", "12b"]}
    file = repo / "data/ablation/pythia-deduplication/scores.csv"
    report = archbook.compare(
        "benchmarks", file, "70m", better=True, columns={"variant": "size"}, where=where
    )
    gap, half = find(report, "gap", slice="lambada_openai"), 196 * np.hypot(0.006356, 0.005405)
    assert gap.interval == pytest.approx((52.0085 - half, 52.0085 + half), abs=0.002)
    assert (gap.verdict, find(report, "gap_average").verdict) == ("supported", "supported")
    assert "seed" not in find(report, "gap_family").next_step


def test_scores_alone(find):
    def gap(**columns):
        return find(compare(pd.DataFrame({"model": ["base", "new"], **columns})), "gap")

    counted = gap(acc=[50, 56], n_problems=[1000, 2000])
    half = 196 * np.sqrt(0.25 / 1000 + 0.56 * 0.44 / 2000)
    assert counted.interval == pytest.approx((6 - half, 6 + half), abs=0.02)
    assert gap(acc=[0, 0.1], stderr=[0, 0.0557]).verdict == "undecided"
    assert gap(score=[3.1, 7.2], stderr=[0.3, 0.4]).interval == pytest.approx((3.12, 5.08), abs=0.001)
    assert gap(score=[3.1, 3.6], stderr=[0.3, 0.4]).need.unit == "test set"
    assert gap(acc=[50, 56])._obstacle == "obstacle.no_noise"
    assert audit(gap(acc=[50, 51], stderr=[0.016, 0.016]))["resolution"] == "failed"


def test_a_target_and_several_variants(find):
    frame = table(1000)
    frame = pd.concat([frame, table(1000, seed=3).query("model == 'new'").assign(model="other")])
    report = compare(frame, target=55)
    assert find(report, "gap", variant="new").judged_on == "simultaneous"
    right = stats.binomtest(int(frame.query("model == 'new'").acc.sum()), 1000).proportion_ci()
    assert find(report, "mean", variant="new").interval == pytest.approx(100 * np.array(right), abs=0.1)


def test_the_example_agrees_with_a_clustered_regression(repo, shipped, find):
    page = shipped("benchmarks/smollm2")
    rows = pd.read_csv(repo / "data/benchmarks/smollm2/answers.csv")
    wide = rows.pivot(index=["dataset", "subject", "item"], columns="model", values="correct")
    asked = pd.read_parquet(repo / "data/anchoring/lab/items.parquet", columns=[*rows]).drop_duplicates()
    shared = asked.pivot(index=wide.index.names, columns="model", values="correct").dropna()
    assert shared.reset_index().to_numpy().tolist() == wide.reset_index().to_numpy().tolist()
    for name, scores in wide.groupby("dataset"):
        subjects = pd.factorize(scores.index.get_level_values("subject"))[0]
        model = OLS(100 * (scores["360M"] - scores["135M"]).to_numpy(), np.ones(len(scores)))
        fit, gap = model.fit(cov_type="cluster", cov_kwds={"groups": subjects}), find(page, "gap", slice=name)
        assert gap.estimate == pytest.approx(fit.params[0])
        assert 1 < (gap.interval[1] - gap.estimate) / (1.96 * fit.bse[0]) < 1.05
