"""Each entry of the audit, when it passes, warns and fails; and where runs are compared."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import archbook
from archbook.extend import Column, Estimate, Measurement, Quantity, Result, Study, TableSchema

SPARSE, REUSE, CURVES = "sparse-attention", "parameter-reuse", "linear-attention"


@pytest.fixture
def runs(fair):
    return lambda study, **settings: fair.experiment(np.random.default_rng(1), study, **settings)


def entry(finding, name):
    return next(entry for entry in finding.audit if entry.name == name)


def is_new(frame):
    return frame["variant"] == "new"


SPEEDRUN = {
    "baseline-s1430": (0.00799, 0.00122),
    "this_pr_v1": (-0.00042, 0.00129),
    "this_pr_v1-s1415": (0.00272, 0.00110),
    "this_pr_v2": (-0.00066, 0.00102),
    "this_pr_v3": (-0.00070, 0.00097),
}


@pytest.mark.parametrize(
    ("record", "baseline", "gaps", "digits"),
    [
        ("mudd", "baseline-s1480", SPEEDRUN, 6e-6),
        ("xsa", "baseline-s1440", {"baseline-s1410": (0.0038,), "this_pr_v1-s1410": (-0.0008,)}, 6e-5),
    ],
)
def test_speedrun_records_give_their_authors_gaps(shared, record, baseline, gaps, digits):
    keys = {"run_names": "{variant}/{seed}", "columns": {"accuracy": "val_loss"}}
    report = archbook.compare(CURVES, shared / "specimens/speedrun" / record, baseline, **keys)
    assert {finding.variant for finding in report.findings} == set(gaps)
    for finding in report.findings:
        wanted = gaps[finding.variant]
        assert (finding.estimate, finding.interval[1] - finding.estimate)[: len(wanted)] == pytest.approx(
            wanted, abs=digits
        )
        assert finding.compared.startswith("at their last steps") and finding.compared.endswith("and 1,480")
    assert "at their last steps" in " ".join(report.to_text().split())


@pytest.mark.parametrize(
    ("at", "variant_step", "baseline_step"), [("end", 1600, 2000), ("common", 1600, 1600), (900, 900, 900)]
)
def test_at_decides_where_runs_are_compared(fair, runs, at, variant_step, baseline_step):
    frame = runs("ablation").query("variant == 'base' or step <= 1600")
    losses = frame.set_index(["variant", "step"])["loss"].sort_index()
    expected = stats.ttest_ind(losses["new", variant_step], losses["base", baseline_step], equal_var=False)
    finding = fair.main_finding("ablation", frame, at=at, margin=1)
    assert (finding.verdict, finding.interval) == ("supported", pytest.approx(expected.confidence_interval()))


def test_conflicting_readings_give_both_numbers_and_the_flag(fair, runs):
    frame = runs("ablation").query("variant == 'base' or step <= 1600")
    assert fair.main_finding("ablation", frame, margin=1).verdict == "supported"  # on either reading
    finding = fair.main_finding("ablation", frame, margin=0.1)
    assert (finding.verdict, finding.testable, entry(finding, "budget").status) == (
        "undecided",
        False,
        "failed",
    )
    for at in ("end", "common"):
        assert f"--at {at}" in finding.next_step
        assert f"{abs(fair.main_finding('ablation', frame, at=at).estimate):.2f}"[:3] in finding.next_step


@pytest.mark.parametrize("study", [SPARSE, REUSE])
def test_sized_runs_can_be_compared_where_the_shorter_ends(fair, runs, study):
    frame = runs(study)
    short = frame[frame["tokens"] <= 16 * frame["params"] * (1 + 1e-9)]
    finding = fair.main_finding(study, pd.concat([frame[~is_new(frame)], short[is_new(short)]]), at="common")
    assert finding.interval == pytest.approx(fair.main_finding(study, short).interval)


def test_a_cheaper_variant_that_trains_as_long_is_fair(fair, runs):
    frame = runs(SPARSE)
    frame["compute"] = frame["params"] * frame["tokens"] * np.where(is_new(frame), 0.6, 1) / 1e19
    assert entry(fair.main_finding(SPARSE, frame, margin=10), "budget").status == "passed"


def test_final_scores_at_unequal_steps_need_at(fair, runs):
    frame = runs("ablation").query(
        "(variant == 'base' and step == 2000) or (variant == 'new' and step == 1600)"
    )
    assert fair.main_finding("ablation", frame, better=True).withheld == ("budget",)
    assert fair.main_finding("ablation", frame, at="end", better=True).verdict == "contradicted"


def test_a_verdict_against_the_arm_that_lost_runs_stands(fair, runs):
    frame = runs(CURVES, gap=0.05)
    frame.loc[frame.index[-1], "loss"] = np.nan
    finding = fair.main_finding(CURVES, frame, better=True)
    assert (finding.verdict, entry(finding, "failures").status) == ("contradicted", "warning")


def test_a_blank_result_beside_others_is_a_failed_run(tmp_path):
    rows = "base,1,70.1\nbase,2,70.4\nbase,3,69.8\nnew,1,75.3\nnew,2,75.1\nnew,3,\n"
    (tmp_path / "a.csv").write_text(f"variant,seed,acc\n{rows}")
    finding = archbook.compare("ablation", tmp_path / "a.csv", better=True).findings[0]
    assert (finding.verdict, finding.failed_runs) == ("undecided", 1)


def test_a_reason_to_accept_is_shown_wherever_the_verdict_is(runs):
    frame = runs("ablation", gap=-0.05)
    frame.loc[frame.index[-1], "loss"] = np.nan
    report = archbook.compare("ablation", frame, better=True, accept={"failures": "A node went down"})
    finding = report.findings[0]
    assert (finding.verdict, entry(finding, "failures").status) == ("supported", "accepted")
    for shown in (
        finding.caveat,
        " ".join(report.to_text().split()),
        report.to_html().partition("<figure")[0],
    ):
        assert "A node went down" in shown


def test_seeds_of_one_table_that_are_copies_are_no_replicates(fair, runs):
    frame = runs(CURVES, gap=0.05)
    finding = fair.main_finding(
        CURVES, pd.concat([frame, frame.assign(seed=frame["seed"] + 10)]), better=True
    )
    assert (finding.verdict, entry(finding, "replicates").status) == ("undecided", "failed")


@pytest.mark.parametrize("size", ["step", "tokens"])
def test_checkpoints_of_one_run_are_no_sizes(fair, runs, size):
    frame = runs(SPARSE, seeds=1).query("size == '50M'").drop(columns="size")
    finding = fair.main_finding(SPARSE, frame, columns={"size": size}, margin=5)
    assert (finding.verdict, entry(finding, "replicates").status) == ("undecided", "failed")


def test_rounding_withholds_only_a_verdict_that_it_could_change(fair):
    scores = [70] * 9 + [71] + [90] * 9 + [91]
    frame = pd.DataFrame({"variant": ["base"] * 10 + ["new"] * 10, "seed": range(20), "acc": scores})
    assert fair.main_finding("ablation", frame, better=True).verdict == "supported"
    assert entry(fair.main_finding("ablation", frame, margin=20.5), "resolution").status == "failed"


@pytest.mark.parametrize("study", [SPARSE, REUSE])
@pytest.mark.parametrize(("margin", "status"), [(1, "failed"), (4, "warning")])
def test_a_gap_that_changes_with_size(fair, runs, study, margin, status):
    frame = runs(study, noise=0.001, seeds=6)
    frame["loss"] *= (frame["params"] / 1e8) ** (0.012 * is_new(frame))
    finding = fair.main_finding(study, frame, margin=margin + 0.5 * (study == REUSE))
    assert entry(finding, "trend").status == status


@pytest.mark.parametrize("study", [SPARSE, REUSE, CURVES, "ablation"])
def test_settings_are_compared_size_by_size(fair, runs, study):
    frame = runs(study)
    frame["lr"] = 1e5 / frame.get("params", 1e8)
    assert entry(fair.main_finding(study, frame, hold="lr"), "settings").status == "passed"
    frame["lr"] *= 1 + is_new(frame)
    assert entry(fair.main_finding(study, frame), "settings").status == "warning"
    held = fair.main_finding(study, frame, hold=["lr"], margin=5)
    assert (held.verdict, entry(held, "settings").status) == ("undecided", "failed")
    with pytest.raises(archbook.InputError, match="Did you mean 'lr'"):
        fair.main_finding(study, frame, hold="lrr")


@pytest.mark.parametrize(("gap", "status"), [(0, "passed"), (0.008, "warning"), (0.05, "failed")])
def test_a_control_slice(fair, gap, status):
    rng = np.random.default_rng(2)
    near, far = (fair.experiment(rng, SPARSE, gap=g, noise=0.002) for g in (gap, 0.1))
    frame = pd.concat([far.assign(slice="far"), near.assign(slice="near")])
    finding = fair.main_finding(SPARSE, frame, control="near", claims=[{"slice": "far", "margin": 1}])
    assert entry(finding, "control").status == status
    assert finding.verdict == ("undecided" if status == "failed" else "contradicted")


@pytest.mark.parametrize(("gap", "verdict"), [(-0.01, "supported"), (-0.09, "undecided")])
def test_a_lead_that_the_control_shares_is_no_win(fair, gap, verdict):
    rng = np.random.default_rng(2)
    near, far = (fair.experiment(rng, SPARSE, gap=g, noise=0.002) for g in (gap, -0.1))
    frame = pd.concat([far.assign(slice="far"), near.assign(slice="near")])
    finding = fair.main_finding(SPARSE, frame, control="near", claims=[{"slice": "far", "below": 0}])
    assert finding.verdict == verdict


@pytest.mark.parametrize(
    ("losses", "code"),
    [
        ((3, 2, 3), "tuning.inside"),
        ((3, 2, 1), "tuning.edge"),
        ((3, 2, 3, 4), "tuning.inside"),
        ((3, 2.8, 2.5, 2, 3), "tuning.unequal"),
    ],
)
def test_a_table_of_what_was_tried(fair, runs, tmp_path, losses, code):
    rows = [("base", 2**i, loss) for i, loss in enumerate((3, 2, 3))] + [
        ("new", 2**i, x) for i, x in enumerate(losses)
    ]
    pd.DataFrame(rows, columns=["variant", "lr", "loss"]).to_csv(tmp_path / "search.csv", index=False)
    finding = fair.main_finding(
        CURVES, runs(CURVES), tables={"search": {"files": [str(tmp_path / "search.csv")]}}
    )
    assert entry(finding, "tuning").code == code


def outside(dataset):
    """It takes each run's last finite loss, gives no df, and knows nothing of the audit."""
    ends = dataset.table.dropna().groupby(["variant", "seed"], observed=True)["loss"].last()
    test = stats.ttest_ind(ends["new"], ends["base"], equal_var=False)
    gap = ends["new"].mean() - ends["base"].mean()
    estimate = Estimate(gap, len(ends), "Welch", lambda level: tuple(test.confidence_interval(level)))
    measurement = Measurement(
        Quantity("gap", "gap", None, "seed"), "new", None, estimate, f"It is {gap} ± some."
    )
    return Result(dataset=dataset, measurements=[measurement])


COLUMNS = (
    Column("variant", "label", True),
    Column("seed", "label"),
    Column("step", "number"),
    Column("loss", "number"),
)
OUTSIDE = Study("outside", {"main": TableSchema(COLUMNS, "loss", ("variant", "seed"), "step")}, outside, dict)


def test_a_study_from_outside_is_audited(fair, runs):
    frame = runs(CURVES)
    assert fair.main_finding(OUTSIDE, frame, margin=0.1).verdict == "supported"
    faults = {
        "budget": (frame.query("variant == 'base' or step <= 1000"), {}),
        "failures": (frame.assign(loss=frame["loss"].mask(frame.index == frame.index[-1])), {}),
        "settings": (frame.assign(lr=1 + is_new(frame)), {"hold": "lr"}),
    }
    for name, (data, settings) in faults.items():
        finding = fair.main_finding(OUTSIDE, data, margin=0.1, **settings)
        assert (finding.verdict, entry(finding, name).status) == ("undecided", "failed")


def test_a_study_from_outside_gets_no_verdict_on_described_data(fair, runs):
    finding = fair.main_finding(OUTSIDE, runs(CURVES), margin=1, evidence="described")
    assert (finding.verdict, finding.interval, "±" in finding.summary) == ("undecided", None, False)


def test_a_study_that_gives_no_df_is_told_what_the_others_are(fair, runs):
    frame = runs(CURVES, gap=0.005)
    finding = fair.main_finding(OUTSIDE, frame)
    margin = abs(finding.estimate) + 0.4 * np.ptp(finding.interval)
    from_outside, built_in = (
        fair.main_finding(study, frame, margin=margin).need for study in (OUTSIDE, "ablation")
    )
    assert sum(from_outside.more.values()) == pytest.approx(sum(built_in.more.values()), rel=0.35)


@pytest.mark.parametrize("kind", ["gap", "change"])
@pytest.mark.parametrize("above", [None, "{variant} scores higher"])
def test_an_outside_quantity_is_judged_whatever_its_kind_is_called_and_however_it_is_worded(kind, above):
    def analyse(dataset):
        quantity = Quantity(kind, "change in share", None, "seed", above=above, higher_is_better=True)
        estimate = Estimate.from_t(0.2, 0.01, 4, 6, "t")
        return Result(
            dataset=dataset, measurements=[Measurement(quantity, "new", None, estimate, "It rose.")]
        )

    columns = Column("variant", "label", True), Column("seed", "label"), Column("share", "number")
    study = Study("shares", {"main": TableSchema(columns, "share", ("variant", "seed"))}, analyse, dict)
    shares = [0.5012, 0.4871, 0.5134, 0.7021, 0.6893, 0.7115]
    frame = pd.DataFrame({"variant": ["base"] * 3 + ["new"] * 3, "seed": [1, 2, 3] * 2, "share": shares})
    (finding,) = archbook.compare(study, frame, "base", claims=[{"kind": kind, "above": 0}]).findings
    assert (finding.verdict, finding.withheld) == ("supported", ())


@pytest.mark.parametrize(("pair", "has_caveat"), [("width", True), ("document", False)])
def test_only_trained_runs_may_have_failures_that_were_not_seen(pair, has_caveat):
    frame = pd.DataFrame({"variant": ["base"] * 4 + ["new"] * 4, pair: list("abcd") * 2})
    frame["loss"] = [3.012, 3.108, 3.231, 3.317, 2.903, 3.011, 3.122, 3.219]
    finding = archbook.compare("ablation", frame, "base", pair=pair, better=True).findings[0]
    assert (finding.verdict, bool(finding.caveat)) == ("supported", has_caveat)


def test_rows_of_a_study_that_names_no_value_are_counted_as_runs():
    def analyse(dataset):
        gap = Quantity("gap", "gap", "ms", "timing")
        estimate = Estimate.from_t(1, 0.1, 4, 6, "t")
        return Result(dataset=dataset, measurements=[Measurement(gap, "new", None, estimate, "Slower.")])

    columns = Column("variant", "label"), Column("prompt", "number"), Column("time", "number")
    frame = pd.DataFrame({"variant": ["base"] * 3 + ["new"] * 3, "prompt": 512, "time": [5, 6, 7, 6, 7, 8.5]})
    report = archbook.compare(Study("timing", {"main": TableSchema(columns)}, analyse, dict), frame, "base")
    assert report.to_text().startswith("Read 2 arms from the DataFrame: base (3 runs) and new (3 runs).")
