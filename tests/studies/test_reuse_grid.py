"""Parameter reuse on a grid of sizes and tokens: a public one against SciPy, and simulated ones."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from reuse_grid import coverage, law, models_of, simulated
from scipy import interpolate, optimize

import archbook
from archbook.studies import parameter_reuse as steps

KINDS = "gap_stored", "gap_unrolled", "gap_compute"


@pytest.fixture(scope="module")
def looped(repo):
    """One seed of the plain models, and of those that loop their middle four times, at three budgets."""
    rows = pd.read_csv(repo / "data/parameter-reuse/looped-middle/models.csv")
    rows = rows.query("seed == 42 and variant in ('dense', '4x') and 9 < tokens / params < 41")
    return rows.drop(columns="seed").reset_index(drop=True)


@pytest.fixture(scope="module")
def report(looped):
    return archbook.compare("parameter-reuse", looped, "dense")


def spline(looped):
    """The plain models' loss, by splines in log size and log tokens a parameter."""
    plain = looped.query("variant == 'dense'")
    sizes, losses = np.log(plain["params"].unique()), np.log(plain["loss"].to_numpy().reshape(5, 3))
    axes = sizes, np.log([10, 20, 40])
    surface = interpolate.RectBivariateSpline(*axes, losses, kx=2, ky=2, bbox=[16, 20, 2, 4])
    return lambda params, tokens: np.exp(surface.ev(np.log(params), np.log(tokens / params)))


def test_the_looped_model_goes_from_behind_its_twin_to_ahead(report):
    printed = " ".join(report.to_text().split())
    assert "from 0.082 higher, at 15.6M parameters and 154M tokens, to 0.055 lower, at 94.3M" in printed
    assert "scaling-law" not in printed


def test_each_size_counts_once(report, looped, find):
    reusing = looped.query("variant == '4x'")
    gaps = 100 * np.log(reusing["loss"] / spline(looped)(reusing["params"], reusing["tokens"]))
    sizes = gaps.groupby(np.log(reusing["params"])).mean()
    fit = sm.OLS(sizes.to_numpy(), sm.add_constant(sizes.index - np.mean(sizes.index))).fit()
    finding = find(report, "gap_stored")
    assert (finding.n, finding.verdict) == (4, "undecided")
    assert finding.interval == pytest.approx(fit.conf_int()[0], abs=0.03)
    assert find(report, "size_trend").estimate == pytest.approx(fit.params[1] * np.log(2), abs=0.02)
    assert find(report, "tokens_trend").estimate == pytest.approx(
        np.mean(gaps.values[2::3] - gaps.values[::3]) / 2, abs=0.02
    )


def test_at_equal_training_compute_it_loses_at_every_point(report, looped, find):
    gaps = steps.gap_of_each_model(steps.final_losses(report.scores_frame(), "dense"), "dense")
    rivals = gaps.query("kind == 'gap_compute'")
    spent = rivals["baseline_params"] * rivals["baseline_tokens"]
    assert spent.to_numpy() == pytest.approx(rivals["params_unrolled"] * rivals["tokens"])
    assert len(rivals) == 12 and (rivals["gap"] > 0).all()
    right = spline(looped)(rivals["baseline_params"], rivals["baseline_tokens"])
    assert rivals["baseline_loss"].to_numpy() == pytest.approx(right, rel=0.003)
    assert find(report, "gap_compute").verdict == "supported"
    assert (report.findings_frame("worth_per_flop")["estimate"].dropna() < 1).all()


def test_the_worth_is_at_equal_tokens(report, looped, find):
    params, tokens, loss = looped.iloc[-1][["params", "tokens", "loss"]]
    size = optimize.brentq(lambda size: spline(looped)(size, tokens) - loss, params, 2 * params)
    finding = find(report, "worth_per_param", slice="94.3M on 3.71B tokens")
    assert finding.estimate == pytest.approx(size / params, abs=0.02)
    assert finding.estimate == pytest.approx(1.45, abs=0.05)  # which a straight line between two sizes gives


def test_a_markdown_table_gives_the_same(report, looped, tmp_path):
    rows = [looped.columns, ["---"] * looped.shape[1], *looped.astype(str).to_numpy()]
    (tmp_path / "results.md").write_text("".join(f"| {' | '.join(row)} |\n" for row in rows))
    pasted = archbook.compare("parameter-reuse", tmp_path / "results.md", "dense")
    assert [f.interval for f in pasted.findings] == [f.interval for f in report.findings]


@pytest.mark.slow
def test_intervals_hold_the_truth(thorough):
    """That between twins is Student's own, and is held to statsmodels above."""
    trials = 200 if thorough else 8
    three_standard_errors = 3 * np.sqrt(0.95 * 0.05 / trials)
    assert coverage(trials).drop("gap_stored").min() >= 0.95 - three_standard_errors


@pytest.mark.parametrize("fixed_tokens", [False, True])
def test_without_noise_the_rivals_are_read_right(fixed_tokens):
    frame = simulated(np.random.default_rng(0), noise=0, fixed_tokens=fixed_tokens)
    gaps = steps.gap_of_each_model(models_of(frame), "plain").dropna(subset="gap")
    right = law(gaps["baseline_params"], gaps["baseline_tokens"])
    assert set(gaps["kind"]) == set(KINDS)
    assert gaps["baseline_loss"].to_numpy() == pytest.approx(right, rel=0.001)
    inside = gaps.query("kind == 'gap_compute' and 1.5e9 < tokens < 3.5e9 and 3e7 < params < 1e8")
    for model in inside.itertuples():
        sizes = np.geomspace(model.params, model.params_unrolled, 200)
        best = law(sizes, model.params_unrolled * model.tokens / sizes).min()
        assert model.baseline_loss == pytest.approx(best, rel=0.002)
    assert len(inside) > 1


def test_two_budgets_cannot_show_the_bend_between_them(find):
    frame = simulated(np.random.default_rng(0), budgets=(10, 40))
    report = archbook.compare("parameter-reuse", frame, "plain")
    assert find(report, "gap_stored").verdict == "supported"
    assert (find(report, "gap_unrolled").estimate, find(report, "gap_unrolled").verdict) == (
        None,
        "undecided",
    )


def test_the_same_model_on_more_tokens_is_no_better(find):
    rng = np.random.default_rng(0)
    plain, loop = simulated(rng, worth=1), simulated(rng, (30, 60), worth=1)
    frame = pd.concat([plain.query("variant == 'plain'"), loop.query("variant == 'loop'")])
    finding = find(archbook.compare("parameter-reuse", frame, "plain"), "gap_stored")
    assert finding.interval[0] < 0 < finding.interval[1]


def test_a_lost_budget_does_not_help_its_arm(find):
    frame = simulated(np.random.default_rng(0))
    assert find(archbook.compare("parameter-reuse", frame, "plain"), "gap_stored").verdict == "supported"
    frame.loc[len(frame) - 3, "loss"] = np.inf
    assert find(archbook.compare("parameter-reuse", frame, "plain"), "gap_stored").withheld == ("failures",)


def test_a_win_on_average_is_withheld_if_a_corner_loses(find):
    frame = simulated(np.random.default_rng(0), worth=1, noise=0.0005)
    gap = -0.012 - 0.015 * np.log(frame["tokens"] / frame["params"] / 28)
    frame["loss"] *= np.exp(gap * (frame["variant"] == "loop"))
    finding = find(archbook.compare("parameter-reuse", frame, "plain"), "gap_stored")
    assert finding.interval[1] < 0 and finding.withheld == ("trend",)


@pytest.mark.parametrize(("column", "reading"), list(product(["step", "run"], [None, "models"])))
def test_rows_of_one_run_are_a_curve_unless_the_user_says_otherwise(column, reading, find):
    frame = simulated(np.random.default_rng(0))
    logged = {"step": frame["tokens"] // 1e5, "run": frame["variant"] + frame["params"].astype(str)}
    choose = reading and {"token_rows": reading}
    report = archbook.compare(
        "parameter-reuse", frame.assign(**{column: logged[column]}), "plain", choose=choose
    )
    assert any(finding.kind == "tokens_trend" for finding in report.findings) == bool(reading)
    assert any("--choose token_rows=" in note for note in report.notes) != bool(reading)
    assert find(report, "gap_stored").verdict == "supported"
