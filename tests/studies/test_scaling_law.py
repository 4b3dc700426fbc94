"""Scaling laws: against a known law, against SciPy alone, and on dirty grids."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import archbook
from archbook import InputError, openings
from archbook.api.planning import plan_runs
from archbook.api.request import Request
from archbook.plot.figure import Figure
from archbook.plot.vega_lite import channels
from archbook.plot.vega_lite import parts as layers_of
from archbook.report.paper_figures import paper_figures
from archbook.stats.scaling import Arm, shared_curve
from archbook.stats.surface import fit_surface
from archbook.stats.surface_grid import Grid
from archbook.stats.surface_plan import Planner
from archbook.studies.parameter_reuse.ladder import ratio_along_a_curve
from archbook.studies.registry import find_study
from archbook.studies.scaling_law.figures import sections

E, A, B, ALPHA, BETA = 1.8, 480.0, 2100.0, 0.35, 0.37
SIZES, RATIOS = np.geomspace(2e7, 1.28e9, 5), (5, 10, 20, 40, 80)


def law(params, tokens):
    return E + A / params**ALPHA + B / tokens**BETA


def grid(truth=law, noise=0.003, seed=0, sizes=SIZES, ratios=RATIOS, **columns):
    params, ratio = (axis.ravel() for axis in np.meshgrid(sizes, ratios, indexing="ij"))
    params, tokens = params.round(), (params * ratio).round()
    loss = truth(params, tokens) * np.exp(np.random.default_rng(seed).normal(0, noise, len(params)))
    return pd.DataFrame({**columns, "params": params, "tokens": tokens, "loss": loss})


def arms(truth=law, **options):
    base, new = grid(variant="base", **options), grid(truth, seed=1, variant="new", **options)
    return pd.concat([base, new], ignore_index=True)


def curves(finals, points=8):
    """Each model as a named log, whose early losses are those of a schedule that has not yet decayed."""
    share = np.arange(1, points + 1) / points
    return pd.concat(
        pd.DataFrame(row).assign(run=f"run{index}", step=(1000 * share).round(), planned_steps=1000)
        for index, end in enumerate(finals.to_dict("records"))
        for row in [{**end, "tokens": end["tokens"] * share, "loss": end["loss"] * (1.3 - 0.3 * share)}]
    ).reset_index(drop=True)


def fit(frame, baseline=None, **settings):
    return archbook.compare("scaling-law", frame, baseline, **settings)


def audit(finding):
    return {entry.name: entry.status for entry in finding.audit}


def holds(finding, truth):
    return finding.interval[0] <= truth <= finding.interval[1]


@pytest.fixture(scope="module")
def folder(repo):
    return repo / "data/scaling-law/gadre-corpora"


@pytest.fixture(scope="module")
def gadre(shipped):
    return shipped("scaling-law/gadre-corpora")


def test_an_exact_law_is_recovered_with_its_best_size(find):
    report = fit(grid(noise=0), best_for=[1e19], predict=[{"params": "300M", "tokens": "6B"}])
    best = np.exp(optimize.minimize_scalar(lambda n: law(np.exp(n), 1e19 / 6 / np.exp(n)), (15, 25)).x)
    right = {
        "irreducible_loss": E,
        "params_coefficient": A,
        "tokens_coefficient": B,
        "params_exponent": ALPHA,
        "tokens_exponent": BETA,
        "allocation_exponent": BETA / (ALPHA + BETA),
        "optimal_params": best,
        "optimal_tokens": 1e19 / 6 / best,
        "predicted_loss": law(3e8, 6e9),
    }
    assert {kind: find(report, kind).estimate for kind in right} == pytest.approx(right, rel=1e-3)
    assert "comparison" not in report.to_text()


def test_the_example_agrees_with_scipys_own_huber_fit(gadre, folder, find):
    for name, rows in pd.read_csv(folder / "models.csv").groupby("dataset"):

        def misses(x, rows=rows):
            fitted = x[0] + np.exp(x[1]) / rows["params"] ** x[2] + np.exp(x[3]) / rows["tokens"] ** x[4]
            return np.log(fitted / rows["loss_c4_val"]).to_numpy()

        start = optimize.least_squares(misses, [1.5, 5, 0.3, 5, 0.3]).x
        x = optimize.least_squares(misses, start, loss="huber", f_scale=1e-3, ftol=1e-14, max_nfev=3000).x
        kinds = "irreducible_loss", "params_exponent", "tokens_exponent"
        assert [find(gadre, kind, variant=name).estimate for kind in kinds] == pytest.approx(x[::2], rel=2e-3)


def test_the_example_counts_its_sizes_and_tests_its_large_models(gadre, folder, find):
    losses = pd.read_csv(folder / "models.csv").pivot(index=["params", "tokens"], columns="dataset")
    gaps = 100 * np.log(losses["loss_c4_val", "rw_original"] / losses["loss_c4_val", "c4_original"]).dropna()
    gap, printed = find(gadre, "gap", variant="rw_original"), gadre.to_text()
    assert (gap.estimate, gap.n) == (pytest.approx(gaps.mean()), 6)
    assert "the 9 largest runs (1.44B to 6.89B parameters)" in printed


def test_a_paired_gap_is_a_regression_of_the_sizes_mean_gaps_and_says_where_it_holds(find):
    frame = arms(lambda n, d: law(n, d) * (n / 2e7) ** 0.01)
    losses = frame.pivot(index=["params", "tokens"], columns="variant", values="loss")
    gaps = (100 * np.log(losses["new"] / losses["base"])).groupby("params").mean()
    line = stats.linregress(np.log(SIZES / SIZES[2]), gaps)
    report = fit(frame, "base")
    assert find(report, "gap").interval == pytest.approx(
        stats.t.interval(0.95, 3, line.intercept, line.intercept_stderr)
    )
    assert f"{gaps.iloc[-1]:.2f}% at 1.28B" in report.to_text()


def test_the_examples_pages_draw_every_figure(gadre):
    page = gadre
    shown = "".join(page.show(name).html for name in ("laws", "gaps", "frontier", "backtest", "residuals"))
    assert shown.count('class="ab-figure"') == 6
    assert "The runs that move the fit most" in shown
    assert "2.78B" in openings.arithmetic("scaling-law").html  # the best size for 1e21 FLOPs


def test_a_known_saving_is_found_as_size_and_as_compute(find):
    report = fit(arms(lambda n, d: law(1.5 * n, d), noise=0.001), "base", better=True)
    for kind in ("effective_params", "compute_multiplier"):
        assert find(report, kind).estimate == pytest.approx(1.5, rel=0.03)
    assert find(report, "gap").verdict == "supported"


def test_arms_at_different_settings_are_compared_through_their_laws(find):
    shifted = grid(lambda n, d: 1.02 * law(n, d), variant="new", sizes=1.3 * SIZES, seed=1)
    gap = find(fit(pd.concat([grid(variant="base"), shifted]), "base"), "gap")
    assert holds(gap, 100 * np.log(1.02)) and np.ptp(gap.interval) < 1


def test_arms_that_share_no_range_get_no_verdict(find):
    larger = grid(variant="new", sizes=1000 * SIZES)
    report = fit(pd.concat([grid(variant="base"), larger]), "base", better=True)
    assert (find(report, "gap").verdict, find(report, "compute_multiplier").estimate) == ("undecided", None)


@pytest.mark.parametrize(
    ("params", "verdict"), [(1.28e9, "supported"), (1.38e9, "undecided"), (7e9, "undecided")]
)
def test_a_prediction_has_a_backtest_and_no_verdict_beyond_the_runs(find, params, verdict):
    run, claim = {"params": params, "tokens": 20 * params}, {"kind": "predicted_loss", "below": 3}
    finding = find(fit(grid(), predict=[run], claims=[claim]), "predicted_loss")
    assert finding.verdict == verdict
    assert holds(finding, law(params, 20 * params)) and "backtest" in finding.caveat


@pytest.mark.parametrize("tokens", [lambda n: 20 * n, lambda n: 1e10 + 0 * n])
def test_runs_along_one_line_get_no_exponents_and_no_floor(tokens):
    params = np.geomspace(2e7, 2e9, 9)
    report = fit(
        pd.DataFrame({"params": params, "tokens": tokens(params), "loss": law(params, tokens(params))})
    )
    assert all(finding.estimate is None for finding in report.findings)
    assert "cannot be separated" in report.to_text()


def test_an_outlier_is_named_and_kept_and_has_little_pull(find):
    frame = grid()
    frame.loc[12, "loss"] *= 1.15
    report = fit(frame)
    assert any(
        "keeps 1 outlier" in note and "160M parameters and 3.2B tokens" in note for note in report.notes
    )
    assert find(report, "params_exponent").n == 25 and holds(find(report, "params_exponent"), ALPHA)


def test_a_law_of_the_wrong_form_is_doubted(find):
    def coupled(n, d):
        return ((6.4e13 / n) ** (0.076 / 0.103) + 1.8e13 / d) ** 0.103

    claims = [{"kind": "params_exponent", "above": 0.01}, {"kind": "predicted_loss", "below": 9}]
    run = {"params": 1.6e8, "tokens": 3e9}
    wrong, right = (fit(grid(truth, noise=0.001), claims=claims, predict=[run]) for truth in (coupled, law))
    assert find(wrong, "params_exponent").withheld == ("law",)
    assert find(wrong, "predicted_loss").verdict == find(right, "params_exponent").verdict == "supported"


@pytest.mark.parametrize(("offset", "withheld"), [(1.03, ("law",)), (1, ())])
def test_one_law_over_two_families_gets_no_verdict_if_they_differ(find, offset, withheld):
    other = grid(lambda n, d: offset * law(n, d), seed=1, sizes=1.3 * SIZES, family="b")
    report = fit(pd.concat([grid(family="a"), other]), claims=[{"kind": "tokens_exponent", "above": 0.1}])
    assert find(report, "tokens_exponent").withheld == withheld


def test_three_sizes_give_a_measured_gap_but_no_verdict_from_a_law(find):
    claims = [{"better": True}, {"kind": "effective_params", "above": 1}]
    report = fit(arms(lambda n, d: 0.97 * law(n, d), sizes=SIZES[::2]), "base", claims=claims)
    assert (find(report, "gap").verdict, find(report, "effective_params").withheld) == ("supported", ("law",))


def test_counts_in_millions_predict_nothing_far_from_them(find):
    frame = grid().assign(params=lambda rows: rows["params"] / 1e6)
    finding = find(fit(frame, predict=[{"params": "300M", "tokens": "6B"}]), "predicted_loss")
    assert (finding.estimate, finding._obstacle) == (None, "obstacle.small_counts")


LOOPS = {
    "unrolled": lambda rows, uses: rows.assign(params_unrolled=uses * rows["params"]),
    "blank for the baseline": lambda rows, uses: rows.assign(
        params_unrolled=(uses * rows["params"])[uses > 1]
    ),
    "reuse": lambda rows, uses: rows.assign(reuse=uses),
    "beside 6 N D": lambda rows, uses: rows.eval("flops = 6 * params * tokens").assign(reuse=uses),
    "with no tokens": lambda rows, uses: (
        rows.assign(params_unrolled=uses * rows["params"])
        .eval("flops = 6 * params_unrolled * tokens")
        .drop(columns="tokens")
    ),
}


@pytest.mark.parametrize("layout", LOOPS)
@pytest.mark.first(2)
def test_each_use_of_a_weight_costs_compute(find, layout):
    frame = arms(lambda n, d: law(1.4 * n, d), noise=0.0005)
    report = fit(LOOPS[layout](frame, frame["variant"].map({"base": 1, "new": 4})), "base")
    assert find(report, "compute_multiplier").estimate == pytest.approx(1.4 / 4, rel=0.03)
    assert "4.00 times the compute" in find(report, "gap").summary


def test_a_multiplier_must_stand_at_every_runs_own_cost(find):
    frame = arms(lambda n, d: law(1.2 * n, d), noise=0.0005)
    frame["flops"] = 6 * frame["params"] * frame["tokens"] * (frame["params"] / SIZES[2]) ** -0.15
    report = fit(frame, "base", claims=[{"kind": "compute_multiplier", "above": 1}])
    assert find(report, "compute_multiplier").withheld == ("budget",)


def test_a_gap_that_holds_only_on_average_fails_the_trend_audit(find):
    gap = find(fit(arms(lambda n, d: law(n, d) * (n / 1.6e8) ** 0.012), "base", margin=1), "gap")
    assert (gap.verdict, audit(gap)["trend"]) == ("undecided", "failed")


@pytest.mark.parametrize("loss", [np.nan, 10.8])
@pytest.mark.parametrize(("arm", "withheld"), [("new", ("failures",)), ("base", ())])
@pytest.mark.first(2)
def test_no_verdict_rests_on_diverged_runs(find, arm, withheld, loss):
    frame = arms(lambda n, d: law(n, d) * (0.98 if arm == "new" else 1))
    frame.loc[frame.index[frame["variant"] == arm][[1, 7, 10, 13, 17, 23]], "loss"] = loss
    gap = find(fit(frame, "base", better=True), "gap")
    assert (gap.verdict, gap.withheld, gap.failed_runs) == ("undecided", withheld, 6)


def test_rows_pasted_twice_narrow_nothing_and_a_copied_arm_is_no_evidence(find):
    once, twice = (find(fit(pd.concat([grid()] * times)), "params_exponent") for times in (1, 2))
    assert twice.interval == pytest.approx(once.interval)
    gap = find(fit(pd.concat([grid(variant="base"), grid(variant="new")]), "base", margin=1), "gap")
    assert (gap.verdict, audit(gap)["replicates"]) == ("undecided", "failed")


def test_whole_logs_give_their_last_points_and_unfinished_ones_none(find):
    finals, logs = grid(), curves(grid())
    logs = logs[(logs["run"] != "run12") | (logs["step"] <= 500)].copy()
    logs.loc[(logs["run"] == "run3") & (logs["step"] > 700), "loss"] = 11
    finding, right = (find(fit(frame), "params_exponent") for frame in (logs, finals.drop([3, 12])))
    assert (finding.n, finding.failed_runs) == (23, 2)
    assert finding.interval == pytest.approx(right.interval)


def test_logs_cut_short_with_no_plan_give_no_verdict(find):
    logs = curves(arms()).drop(columns="planned_steps")
    gap = find(fit(logs[(logs["variant"] == "base") | (logs["step"] < 800)], "base", margin=1), "gap")
    assert (gap.verdict, audit(gap)["budget"]) == ("undecided", "failed")


def test_checkpoints_do_not_pass_for_models(find):
    logs = curves(arms(ratios=[20]), 10)[["variant", "params", "tokens", "loss"]]
    gap = find(fit(logs, "base", margin=1), "gap")
    assert (gap.verdict, audit(gap)["replicates"]) == ("undecided", "failed")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"margin": 1}, "a gap needs a baseline"),
        ({"at": "common"}, "only `end`"),
        ({"hold": ["params"]}, "no baseline"),
        ({"pair": "params"}, "Use the study ablation"),
        ({"control": ["x"]}, "no slice"),
        ({"target": 3}, "no kind 'mean'"),
        ({"predict": [{"params": "big", "tokens": 1}]}, "params"),
    ],
)
def test_settings_that_cannot_apply_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        fit(grid(), **settings).to_text()


ODD_DESIGNS = {
    "one run": lambda: grid()[:1],
    "one ratio": lambda: arms(ratios=[20]),
    "an arm that failed": lambda: arms(lambda n, d: np.nan * n),
    "too few": lambda: arms(sizes=SIZES[:2], ratios=(5, 20)),
    "one size": lambda: arms(sizes=SIZES[:1]),
    "two sizes": lambda: arms(sizes=SIZES[:2]),
    "one budget": lambda: grid(ratios=[1]).assign(tokens=lambda rows: 1e19 / rows["params"]),
    "no effect of either": lambda: arms(noise=0).assign(loss=3.0),
    "loss that rises": lambda: arms().assign(loss=lambda rows: 10 - rows["loss"]),
    "no floor": lambda: grid(lambda n, d: 50 * (n * d) ** -0.07),
    "an arm of one run": lambda: arms()[:26],
    "a baseline that failed": lambda: arms().assign(loss=lambda rows: rows["loss"].mask(rows.index < 25)),
}


@pytest.mark.parametrize("design", ODD_DESIGNS)
@pytest.mark.first(3)
def test_odd_designs_give_findings_and_figures(design):
    report = fit(ODD_DESIGNS[design](), predict=[{"params": 1e9, "tokens": 1e10}], best_for=[1e20])
    assert json.loads(report.to_json())["findings"] and not re.search(r"\b(nan|inf)\b", report.to_text())
    parts = [part for section in sections(report._result).values() for part in section.draw()]
    panels = [panel for part in parts if isinstance(part, Figure) for panel in part.panels]
    # A layer with no rows must not bring an axis of names, which would be drawn over the others.
    layers = [layer for panel in panels for layer in layers_of(panel)]
    types = {channel["type"] for layer in layers for name, channel in channels(layer) if name in ("x", "y")}
    assert types == {"quantitative"}


def test_other_studies_point_a_grid_here_and_refuse_its_settings():
    frame = arms().assign(size=lambda rows: rows["params"].astype(str))
    for study in ("sparse-attention", "parameter-reuse"):
        is_sent = any("scaling-law" in note for note in archbook.compare(study, frame, "base").notes)
        assert is_sent == (study == "sparse-attention")  # parameter reuse takes grids itself
        logs = curves(frame[frame["tokens"] == 20 * frame["params"]]).drop(columns=["step", "planned_steps"])
        assert not any("scaling-law" in note for note in archbook.compare(study, logs, "base").notes)
    with pytest.raises(InputError, match="scaling-law"):
        archbook.compare("parameter-reuse", frame, "base", best_for=[1e20])


def test_a_plan_keeps_to_its_budget_and_its_promise_is_the_linear_models(run, tmp_path):
    (frame := grid(noise=1e-4)).to_csv(tmp_path / "grid.csv", index=False)
    flags = "--budget", 1e20, "--quantity", "params_exponent", "--runs", 8, "--best-for", 1e22, "--json"
    done = run("plan", "scaling-law", tmp_path / "grid.csv", *flags)
    plan = json.loads(done.out)
    runs = pd.DataFrame(plan["runs"])
    assert len(runs) <= 8 and (6 * runs["params"] * runs["tokens"]).sum() <= 1e20
    assert "ignores any other --best-for" in done.err

    def error(rows):
        n, d = rows["params"].to_numpy(), rows["tokens"].to_numpy()
        slopes = np.array([n**0, n**-ALPHA, d**-BETA, A * np.log(n) / n**ALPHA, B * np.log(d) / d**BETA])
        return np.linalg.norm(np.linalg.pinv((slopes / law(n, d)).T)[3])

    assert plan["narrowing"] == pytest.approx(error(pd.concat([frame, runs])) / error(frame), rel=0.01)
    assert plan["narrowing"] < plan["narrowing_by_repeats"]


def test_a_plan_for_a_ratio_trains_both_arms_and_names_the_variant_that_it_is_not_for():
    frame = pd.concat([arms(lambda n, d: law(1.5 * n, d)), grid(seed=2, variant="other")])
    request = Request(find_study("scaling-law"), frame, {"baseline": "base"}, {})
    plan, notes = plan_runs(request, 1e20, "compute_multiplier", None, 6)
    assert set(plan.runs["variant"]) == {"base", "new"}
    assert "The plan is for 'new'. For 'other', give --variant NAME." in notes
    content = json.loads(plan.to_json())
    (low, high), (later_low, later_high) = content["interval"], content["expected_interval"]
    assert low < later_low < content["estimate"] < later_high < high
    assert f"narrow by {1 - content['narrowing']:.0%}" in plan.to_text()


def test_a_large_budget_gets_a_plan_long_enough_to_beat_repeats():
    runs = grid()
    planner = Planner([fit_surface(Grid(*runs.to_numpy().T))], lambda surface: surface.allocation)
    budget = 10 * (6 * runs["params"] * runs["tokens"]).sum()
    (plan,) = planner.best(budget)
    assert plan.flops.sum() <= budget and planner.narrowing([plan]) < 11**-0.5


def test_a_budget_too_small_for_any_run_names_the_cheapest_and_a_paired_gap_needs_no_plan():
    request = Request(find_study("scaling-law"), arms(), {}, {})
    for budget, kind, message in (
        (1000, None, "The cheapest, of 20M parameters"),
        (1e21, "gap", "needs no plan"),
    ):
        with pytest.raises(InputError, match=message):
            plan_runs(request, budget, kind, None, None)


def test_reuse_gets_the_effective_size_of_a_bending_law_with_an_honest_interval(find):
    def loss(sizes, rng, noise):
        return (E + A / sizes**ALPHA) * np.exp(rng.normal(0, noise, len(sizes)))

    plain, reused, rng = np.geomspace(1e7, 1e9, 7), np.geomspace(2e7, 2e8, 5), np.random.default_rng(0)
    frame = pd.DataFrame({"variant": ["base"] * 7 + ["new"] * 5, "params": [*plain, *reused]})
    frame["loss"] = [*loss(plain, rng, 0), *loss(2 * reused, rng, 0)]
    finding = find(archbook.compare("parameter-reuse", frame, "base"), "effective_params")
    assert finding.estimate == pytest.approx(2, rel=0.04) and holds(finding, 2)

    trials = (
        shared_curve(Arm(reused, loss(2 * reused, rng, 0.01)), Arm(plain, loss(plain, rng, 0.01)))
        for _ in range(200)
    )
    inside = [low <= 2 <= high for low, high in (ratio_along_a_curve(curve).interval() for curve in trials)]
    assert stats.binomtest(sum(inside), 200, 0.95, alternative="less").pvalue > 0.01


def drawn(report, *names):
    """The figures of these sections, or of all."""
    page = sections(report._result)
    parts = (part for name in names or page for part in page[name].draw())
    return {part.name: part for part in parts if isinstance(part, Figure)}


def test_a_page_answers_the_readers_own_run_and_budget_as_the_flags_do(find):
    frame = grid(variant="c4_original")
    asked, figures = (
        fit(frame, predict=[{"params": "7B", "tokens": "2T"}], best_for=[1e22]),
        drawn(fit(frame), "calculator"),
    )
    runs, budgets = (
        figures[name].data.query("variant == 'c4_original'") for name in ("own-run", "own-budget")
    )
    for rows, kind, column in (
        (runs.query("params == 7e9 and tokens == 2e12"), "predicted_loss", "loss"),
        (budgets.query("compute == 1e22"), "optimal_params", "params"),
    ):
        right, (row,) = find(asked, kind, variant="c4_original"), rows.to_dict("records")
        assert [row[column + end] for end in ("", "_low", "_high")] == pytest.approx(
            [right.estimate, *right.interval]
        )
        assert row["extrapolated"]
    assert not runs.query("params == 1e8 and tokens == 5e9")["extrapolated"].item()


def test_the_sliders_open_at_what_was_asked_and_paper_says_what_that_is(find):
    report = fit(grid(), predict=[{"params": "6.5B", "tokens": "2T"}], best_for=[4e22])
    study = replace(report._study, sections=lambda result: {"calculator": sections(result)["calculator"]})
    charts = paper_figures(study, report._result)
    opening = {param["name"]: param.get("value") for chart in charts.values() for param in chart["params"]}
    assert [opening[f"own_{name}"] for name in ("params", "tokens", "compute")] == [6.5e9, 2e12, 4e22]
    assert "Parameters: 6.5B" in str(charts["own-run"])
    shown = drawn(report, "calculator")["own-run"].data.query("params == 6.5e9 and tokens == 2e12")
    assert shown["loss"].item() == pytest.approx(find(report, "predicted_loss").estimate)


def test_the_openings_slider_shows_its_law():
    assert "L = 1.8172 + 482.01 / N^0.3478 + 2085.43 / D^0.3658" in openings.explorable("scaling-law").html


def test_the_terminal_lists_no_coefficients_unless_one_is_claimed(gadre):
    assert not re.search("exponent|coefficient|irreducible", gadre.to_text())
    assert "exponent of tokens" in fit(grid(), claims=[{"kind": "tokens_exponent", "above": 0}]).to_text()


def test_the_terminal_prints_no_empty_table():
    frame = pd.concat(
        grid(ratios=[20], sizes=SIZES[:3], seed=seed, variant=name) for seed, name in enumerate("abcd")
    )
    titles = [
        line for line in fit(frame, "a").to_text().splitlines() if line.endswith("is better.") and "(" in line
    ]
    assert titles == ["The loss gap (%), against a; lower is better."]


@pytest.mark.parametrize("row", [3, 49])
@pytest.mark.first(1)
def test_a_diverged_run_is_marked_at_the_edge_and_sets_no_axis(row):
    frame, page = arms(), ["laws", "gaps", "frontier", "backtest", "residuals"]
    figures = drawn(fit(frame.assign(loss=frame["loss"].mask(frame.index == row, 11)), "base"), *page)

    def top(name, column="loss"):
        return figures[name].data[column].max()

    assert max(top("frontier"), top("backtest"), top("residuals", "residual")) < 7
    assert figures["loss-by-tokens"].panels[0]["layer"][0]["encoding"]["y"]["scale"]["domain"][1] < 7
    assert figures["gap-by-size"].data["gap"].abs().max() < 5
    assert figures["loss-by-tokens"].data.query("row == 'off scale run'")["loss"].tolist() == [11]
    assert "value" in figures["loss-by-tokens"].panels[row // 25]["layer"][-1]["encoding"]["y"]
