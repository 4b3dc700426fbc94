"""IsoFLOP sweeps: the public xLSTM runs against NumPy alone, and simulated sweeps whose gap is known."""

import numpy as np
import pandas as pd
import pytest

import archbook
from archbook import InputError
from archbook.plot.figure import Figure
from archbook.stats.valleys import Valley, blend
from archbook.studies.scaling_law.figures import sections

BUDGETS = 1e18, 3e18, 1e19
GAP = "isoflop_gap"


def law(params, tokens):
    return 1.8 + 480 / params**0.35 + 2100 / tokens**0.37


def profile(variant, budget, gap=0.0, attention=0.0, reach=(-1.5, 1.5), sizes=9, noise=0.001, seed=0):
    """Around the best size. `attention` is a share of the compute that teaches the model nothing."""
    rng, useful = np.random.default_rng([seed, len(variant), int(np.log(budget))]), budget * (1 - attention)
    every = np.geomspace(1e6, 1e10, 2000)
    params = (every[law(every, useful / 6 / every).argmin()] * np.exp(np.linspace(*reach, sizes))).round()
    tokens = (useful / 6 / params).round()
    loss = law(params, tokens) * np.exp(gap / 100 + rng.normal(0, noise, sizes))
    columns = {"variant": variant, "budget": budget, "params": params, "tokens": tokens, "loss": loss}
    return pd.DataFrame(columns | {"attention_flops": attention * budget, "lr": 0.001})


def sweep(budgets=BUDGETS[:1], base=None, **new):
    arms = {"base": base or {}, "new": new}
    frames = [profile(name, budget, **options) for name, options in arms.items() for budget in budgets]
    return pd.concat(frames, ignore_index=True)


def compare(frame, baseline="base", **settings):
    return archbook.compare("scaling-law", frame, baseline, **{"better": bool(baseline)} | settings)


def holds(finding, truth):
    return finding.interval[0] <= truth <= finding.interval[1]


def codes(finding, status):
    return {entry.code for entry in finding.with_status(status)}


def figures(report, *names):
    """Those of these sections, by default the profiles."""
    page = sections(report._result)
    parts = (part for name in names or ["profiles"] for part in page[name].draw())
    return {part.name: part for part in parts if isinstance(part, Figure)}


@pytest.fixture(scope="module")
def folder(repo):
    return repo / "data/scaling-law/xlstm-isoflop"


@pytest.fixture(scope="module")
def xlstm(shipped):
    return shipped("scaling-law/xlstm-isoflop")


@pytest.mark.parametrize(
    ("budget", "losses", "sizes", "nats"),
    [
        ("6e+18", (3.3226, 3.1267), ("125M", "214M"), -0.196),
        ("1e+19", (3.2082, 3.0301), ("161M", "288M"), -0.178),
        ("3e+19", (3.0085, 2.8625), ("309M", "531M"), -0.146),
    ],
)
def test_the_public_sweep_has_its_known_minima(xlstm, find, budget, losses, sizes, nats):
    lowest = [find(xlstm, "isoflop_loss", variant=name, slice=budget) for name in ("transformer", "xlstm")]
    assert [finding.estimate for finding in lowest] == pytest.approx(losses, abs=1e-4)
    assert all(size in finding.summary for size, finding in zip(sizes, lowest, strict=True))
    gap = find(xlstm, GAP, slice=budget)
    assert losses[0] * np.expm1(gap.estimate / 100) == pytest.approx(nats, abs=5e-4)
    assert gap.verdict == "supported"


def test_the_raw_file_needs_only_its_baseline_and_every_run_is_accounted_for(folder, find):
    report = compare(folder / "runs.csv", "transformer")
    (claim,) = (finding for finding in report.findings if finding.role in ("primary", "secondary"))
    assert (claim.kind, claim.verdict) == ("isoflop_gap_family", "supported")
    assert "xlstm (89 runs, 5 unfinished, 3 diverged)" in report.to_text().replace("\n", " ")
    assert (find(report, GAP, slice="3e+19").n, find(report, GAP, slice="3e+19").failed_runs) == (65, 8)


def test_attentions_part_of_the_lead_agrees_with_numpy(xlstm, folder, find):
    runs = pd.read_csv(folder / "runs.csv").query("loss < 5")
    runs["share"] = (runs["variant"] == "transformer") * runs.eval(
        "6.0 * layers * width * 16384 * tokens / flops"
    )
    best = {}
    for (variant, budget), rows in runs.groupby(["variant", "budget"]):
        x = np.log(rows["params"] / 3e8)
        loss, share = (np.poly1d(np.polyfit(x, rows[name], 2)) for name in ("loss", "share"))
        (at,) = loss.deriv().roots
        best[variant, budget] = np.log(budget * (1 - share(at))), 100 * np.log(loss(at)), 100 * share(at)
    variant_arm, baseline_arm = (
        np.array([best[name, b] for b in (6e18, 1e19, 3e19)]) for name in ("xlstm", "transformer")
    )
    frontier = [np.poly1d(np.polyfit(arm[:, 0] - 43, arm[:, 1], 2)) for arm in (variant_arm, baseline_arm)]
    right = [
        *(variant_arm[:2, 1] - frontier[1](variant_arm[:2, 0] - 43)),
        frontier[0](baseline_arm[2, 0] - 43) - baseline_arm[2, 1],
    ]
    estimates = {
        kind: [find(xlstm, kind, slice=budget).estimate for budget in ("6e+18", "1e+19", "3e+19")]
        for kind in ("gap_without_attention", "attention_part", "attention_share")
    }
    gaps = variant_arm[:, 1] - baseline_arm[:, 1]
    assert estimates["gap_without_attention"] == pytest.approx(right, abs=0.02)
    assert estimates["gap_without_attention"] == pytest.approx([-0.56, -0.89, -1.07], abs=0.01)
    assert estimates["attention_part"] == pytest.approx(100 * (1 - right / gaps), abs=0.5)
    assert estimates["attention_share"] == pytest.approx(baseline_arm[:, 2], abs=0.2)
    assert find(xlstm, "gap_trend").estimate == pytest.approx(
        np.polyfit(variant_arm[:, 0], gaps, 1)[0], abs=0.01
    )


def test_failed_runs_are_marked_and_set_no_axis(xlstm):
    figure = figures(xlstm)["isoflop-profiles"]
    assert figure.data["row"].value_counts()[["run", "failed run", "minimum"]].tolist() == [151, 8, 6]
    low, high = figure.panels[2]["layer"][0]["encoding"]["y"]["scale"]["domain"]
    assert 2.8 < low < high < 3.7


@pytest.mark.parametrize("kept", ["tokens", "flops", "budget"])
def test_a_known_gap_is_found_from_any_count_of_work(find, kept):
    frame = sweep(gap=-2).assign(flops=lambda rows: rows["budget"])
    finding = find(compare(frame[list({"variant", "budget", "params", "loss", kept})]), GAP)
    assert holds(finding, -2) and np.ptp(finding.interval) < 0.5 and finding.verdict == "supported"


@pytest.mark.parametrize("reach", [(-3, -0.5), (0.3, 2.5)])
def test_a_minimum_at_the_edge_fails_the_audit(find, reach):
    finding = find(compare(sweep(base={"reach": reach})), GAP)
    assert finding.estimate < 0  # the baseline only seems to be worse
    assert (finding.verdict, codes(finding, "failed")) == ("undecided", {"tuning.edge_size"})


def test_a_retried_size_counts_at_its_best_as_a_recorded_choice(find):
    frame = sweep(gap=-2)
    again = frame.iloc[[4, 13]].assign(lr=0.01, loss=lambda rows: rows["loss"] * 1.05)
    finding = find(compare(pd.concat([again, frame])), GAP)
    assert finding.interval == pytest.approx(find(compare(frame), GAP).interval)
    assert ("retries", "best") in {(choice.name, choice.taken) for choice in finding.choices}


def test_a_win_that_retries_could_give_by_luck_is_withheld(find):
    tries = [profile("new", 1e18, noise=0.004, sizes=15, seed=seed).assign(lr=seed) for seed in range(1, 7)]
    finding = find(compare(pd.concat([profile("base", 1e18, noise=0.001, sizes=15), *tries])), GAP)
    assert finding.interval[1] < 0
    assert (finding.verdict, codes(finding, "failed")) == (
        "undecided",
        {"tuning.more_tries", "settings.differ"},
    )


def test_arms_that_tried_the_same_rates_may_each_have_its_own_best(find):
    gaps = {("base", 0.001): 0, ("base", 0.01): 2, ("new", 0.001): 0, ("new", 0.01): -2}
    tries = [profile(arm, 1e18, gap).assign(lr=lr) for (arm, lr), gap in gaps.items()]
    assert find(compare(pd.concat(tries)), GAP).verdict == "supported"


def test_seeds_of_a_size_are_averaged_and_not_picked_from(find):
    frame = sweep(gap=-2)
    seeds = [frame.assign(seed=seed, loss=frame["loss"] * 1.01**seed) for seed in (-1, 1)]
    assert find(compare(pd.concat(seeds)), "isoflop_loss", variant="new").estimate == pytest.approx(
        find(compare(frame), "isoflop_loss", variant="new").estimate
    )


@pytest.mark.parametrize("loss", [9.0, np.nan, np.inf])
@pytest.mark.first(1)
def test_a_failed_run_is_counted_and_not_fitted(find, loss):
    frame = sweep(gap=-4)
    report = compare(frame.assign(loss=frame["loss"].mask(frame.index == 17, loss)))
    finding = find(report, GAP)
    assert finding.estimate == pytest.approx(find(compare(frame.drop(17)), GAP).estimate)
    assert (finding.failed_runs, finding.verdict) == (1, "supported")
    assert (figures(report)["isoflop-profiles"].data["row"] == "failed run").sum() == 1


def test_failures_in_the_valley_cannot_carry_a_narrow_win(find):
    frame = sweep(gap=-0.5, sizes=15)
    finding = find(compare(frame.assign(loss=frame["loss"].mask(frame.index.isin([14, 16, 17, 18]), 9))), GAP)
    assert finding.interval[1] < 0 and codes(finding, "failed") == {"failures.flatters"}


def test_an_arm_that_overspent_its_budget_gets_no_verdict(find):
    frame = pd.concat([profile("base", 1e18), profile("new", 1.3e18)]).assign(
        flops=lambda rows: rows["budget"]
    )
    finding = find(compare(frame.assign(budget=1e18)), GAP)
    assert finding.interval[1] < 0 and codes(finding, "failed") == {"budget.other_flops"}


def test_a_lead_that_is_only_attentions_cost_vanishes_without_it(find):
    report = compare(sweep(BUDGETS, base={"attention": 0.5}))
    for budget in ("1e+18", "3e+18", "1e+19"):
        assert find(report, GAP, slice=budget).estimate < -3
        assert holds(find(report, "gap_without_attention", slice=budget), 0)
        assert holds(find(report, "attention_part", slice=budget), 100)
        assert find(report, "attention_share", slice=budget).estimate == pytest.approx(50)


@pytest.mark.parametrize(
    ("budgets", "obstacle"),
    [(BUDGETS[:1], "beyond_budgets"), ((1e18, 1.5e18), "beyond_budgets"), (BUDGETS[:2], "two_budgets")],
)
def test_no_frontier_is_extended_and_a_line_gets_no_interval(budgets, obstacle):
    report = compare(sweep(budgets, base={"attention": 0.5}))
    outcomes = {(f._obstacle, f.interval) for f in report.findings if f.kind == "gap_without_attention"}
    assert outcomes == {(f"obstacle.{obstacle}", None)}


def test_attention_in_another_unit_is_refused():
    with pytest.raises(InputError, match=r"attention_flops is 500% of the compute of new at the budget 1e"):
        compare(sweep().assign(attention_flops=5e18))


@pytest.mark.parametrize("budget", ["tokens", "tokens / params", "'long'"])
@pytest.mark.first(1)
def test_a_grid_with_another_kind_of_budget_is_still_a_grid(find, budget):
    sizes, levels = np.meshgrid(np.geomspace(2e7, 1e9, 4).round(), [5, 20, 80])
    tokens = levels * (1e8 if budget == "tokens" else sizes)
    grid = pd.DataFrame(
        {"params": sizes.ravel(), "tokens": tokens.ravel(), "loss": law(sizes, tokens).ravel()}
    )
    frame = pd.concat([grid.assign(variant="base"), grid.assign(variant="new", loss=0.9 * grid["loss"])])
    report = compare(frame.assign(budget="long" if "'" in budget else frame.eval(budget)))
    assert find(report, "gap").verdict == "supported"
    assert not [finding for finding in report.findings if "isoflop" in finding.kind]


@pytest.mark.parametrize("sizes", [3, 2, 1])
@pytest.mark.first(1)
def test_too_few_sizes_give_no_verdict_and_still_a_page(find, sizes):
    report = compare(sweep(gap=-5, sizes=sizes))
    assert (find(report, GAP).verdict, find(report, GAP)._obstacle) == ("undecided", "obstacle.few_sizes")
    assert "isoflop-profiles" in figures(report, *sections(report._result))


def test_one_variant_alone_and_arms_with_no_shared_budget(find):
    alone = compare(profile("base", 1e18).drop(columns="variant"), None)
    assert find(alone, "isoflop_loss").interval and "isoflop-profiles" in figures(alone)
    apart = compare(pd.concat([profile("base", 1e18), profile("new", 1e19)]))
    assert find(apart, GAP)._obstacle == "obstacle.no_budget" and "isoflop-profiles" in figures(apart)


def test_whole_logs_with_a_schedule_give_their_last_points(find):
    frame, shares = sweep(gap=-2), np.arange(1, 7) / 6
    logs = pd.concat(
        frame.assign(
            step=600 * share,
            tokens=(frame["tokens"] * share).round(),
            lr=lambda rows, share=share: (2 - share) / rows["params"] ** 0.5,
        ).assign(loss=frame["loss"] * (1.3 - 0.3 * share), run=frame.index.map("run{}".format))
        for share in shares
    )
    assert find(compare(logs), GAP).interval == pytest.approx(find(compare(frame), GAP).interval)


@pytest.mark.parametrize(("sizes", "quartic"), [(25, 0.018), (6, 0), (25, 0)])
@pytest.mark.first(1)
def test_the_gaps_interval_holds_the_truth_even_in_a_flat_bottomed_valley(sizes, quartic):
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        logs = np.linspace(-1.7, 1.7, sizes) + rng.uniform(-0.3, 0.3, (2, 1))
        losses = (3 + 0.075 * logs**2 + [[quartic], [0]] * logs**4) * np.exp(rng.normal(0, 0.003, logs.shape))
        variant_arm, baseline_arm = map(Valley, np.exp(logs), losses)
        low, high = blend({variant_arm: 1, baseline_arm: -1}).interval()
        held.append(low <= 0 <= high)
    assert 0.92 <= np.mean(held) < 1


def test_a_budget_has_one_best_size(find):
    report = compare(sweep(BUDGETS), best_for=[3e18, 1e21])
    every, drawn = np.geomspace(1e6, 1e11, 5000), figures(report, "equal_compute", "calculator")
    for flops, name in ((1e21, "1e21 FLOPs"), (3e18, "3e18 FLOPs")):
        kinds = "optimal_params", "optimal_tokens"
        size, tokens = (find(report, kind, variant="new", slice=name) for kind in kinds)
        assert holds(size, every[law(every, flops / 6 / every).argmin()])
        assert size.testable == (flops in BUDGETS)
        assert 6 * size.estimate * tokens.estimate == pytest.approx(flops, rel=1e-4)
    minima = drawn["isoflop-frontier"].data.query("variant == 'new'")["params"]
    assert size.estimate == pytest.approx(minima.iloc[1])
    assert "own-budget" not in drawn and "frontier" not in sections(report._result)


def test_a_minimum_at_the_edge_does_not_count_against_the_arm_that_won_anyway(find):
    finding = find(compare(sweep(gap=-8, reach=(-3, -0.3))), GAP)
    assert finding.verdict == "supported" and "tuning.edge_size" in codes(finding, "warning")


def test_a_small_lead_without_attention_must_survive_resizing(find):
    def runs(name, budget, gap, attention):
        """Attention takes a larger share of a smaller model's compute."""
        plain = profile(name, budget, gap, noise=1e-4)
        share = attention * (plain["params"] / plain["params"].median()) ** -0.3
        tokens = plain["tokens"] * (1 - share)
        loss = plain["loss"] * law(plain["params"], tokens) / law(plain["params"], plain["tokens"])
        return plain.assign(tokens=tokens, attention_flops=share * budget, loss=loss)

    def judged(gap):
        arms = {"base": (0, 0.5), "new": (gap, 0)}
        frame = pd.concat(
            runs(name, budget, *options) for name, options in arms.items() for budget in BUDGETS
        )
        claim = {"kind": "gap_without_attention", "slice": "1e+19", "below": 0}
        return find(compare(frame, better=False, claims=[claim]), claim["kind"], role="primary")

    same = judged(0)
    assert same.interval[1] < 0 and same.withheld == ("budget",)
    assert judged(-2).verdict == "supported"
