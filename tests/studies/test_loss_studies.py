"""Sparse attention and parameter reuse on simulated runs whose gap is known."""

import numpy as np
import pandas as pd
import pytest

import archbook

COMPUTE = np.geomspace(0.3, 5, 5)


def curves(gap=2.0, seeds=1, cost=1.0, noise=0.002, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for variant, factor, offset in (("dense", 1, 0), ("window", cost, gap)):
        for size, end in enumerate(COMPUTE * factor):
            for run in range(seeds):
                final = 2 * end**-0.09 * np.exp(offset / 100 + rng.normal(0, noise))
                shares = np.linspace(0.1, 1, 10)
                rows += [(variant, f"s{size}", run, end * s, final * s**-0.3) for s in shares]
    return pd.DataFrame(rows, columns=["variant", "size", "seed", "compute", "loss"])


def sparse(frame, **settings):
    return archbook.compare("sparse-attention", frame, baseline="dense", **settings)


def in_run(frame, variant, size, seed=0):
    return (frame["variant"] == variant) & (frame["size"] == size) & (frame["seed"] == seed)


@pytest.mark.parametrize(("margin", "verdict"), [(4, "supported"), (0.5, "contradicted"), (2, "undecided")])
def test_the_margin_decides(find, margin, verdict):
    assert find(sparse(curves(), margin=margin), "gap").verdict == verdict


def test_there_is_no_default_margin():
    assert {(f.claim, f.verdict) for f in sparse(curves()).findings} == {(None, None)}


def test_too_noisy_says_how_many_more_and_a_design_limit_does_not(find):
    noisy = find(sparse(curves(gap=0, noise=0.02), margin=2), "gap")
    assert noisy.reason.startswith("Too noisy")
    assert noisy.need.unit == "size"
    two = find(sparse(curves().query("size < 's2'"), margin=2), "gap")
    assert (two.verdict, two.interval, two.estimate) == ("undecided", None, pytest.approx(2, abs=0.5))
    assert two.reason.startswith("This design cannot test it")


def test_a_variant_that_ends_at_less_compute_is_compared_at_equal_compute(find):
    report = sparse(curves(cost=0.6, noise=0))
    assert find(report, "gap").estimate == pytest.approx(2)
    assert find(report, "compute_multiplier").estimate == pytest.approx(np.exp(2 / -9))
    assert not report.notes


@pytest.mark.parametrize(
    ("tokens", "gap", "verdict"),
    [
        ("the same", -2, "supported"),
        ("fewer", -2, "undecided"),
        (None, -2, "undecided"),
        ("fewer", -8, "supported"),
    ],
)
def test_a_verdict_may_need_the_correction_only_on_equal_tokens(find, tokens, gap, verdict):
    frame = curves(gap, cost=0.6).groupby(["variant", "size"], as_index=False).last()
    if tokens:
        frame["tokens"] = 1e9 * np.tile(COMPUTE**0.5, 2) * np.repeat([1, 0.6 if tokens == "fewer" else 1], 5)
    finding = find(sparse(frame, better=True), "gap")
    assert (finding.verdict, finding.interval[1] < 0) == (verdict, True)
    assert finding.claim.startswith("At equal compute")


def test_each_use_of_a_weight_costs_compute(find):
    params = np.geomspace(1e7, 1e10, 6)
    plain = pd.DataFrame(
        {"variant": "dense", "size": params, "params": params, "tokens": 1e10, "loss": 9 * params**-0.07}
    )
    looped = plain.assign(variant="loop", params_unrolled=4 * params, loss=9 * (1.4 * params) ** -0.07)
    assert find(sparse(pd.concat([plain, looped])), "compute_multiplier").estimate == pytest.approx(1.4 / 4)


def test_no_verdict_outside_the_baselines_range(find):
    finding = find(sparse(curves(cost=100), margin=50), "gap")
    assert (finding.verdict, finding.interval) == ("undecided", None)
    assert finding._obstacle == "obstacle.out_of_range"


@pytest.mark.parametrize("last", [np.nan, np.inf, 40.0])
def test_a_diverged_run_has_no_final_loss(find, last):
    frame = curves()
    frame.loc[frame[in_run(frame, "window", "s2")].index[-1], "loss"] = last
    report = sparse(frame, margin=4)
    finding, without = find(report, "gap"), find(sparse(curves().query("size != 's2'")), "gap")
    assert (finding.estimate, finding.n, finding.failed_runs) == (pytest.approx(without.estimate), 4, 1)
    assert "1 of 5 runs of window" in finding.caveat
    assert any("diverged" in note and "window (size s2" in note for note in report.notes)
    assert any("dense (size s2)" in note for note in report.notes)


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize("arm", ["dense", "window"])
def test_a_run_that_stopped_early_is_left_out(find, seeds, arm):
    frame = curves(seeds=seeds)
    report = sparse(frame.drop(frame[in_run(frame, arm, "s3")].index[6:]))
    assert find(report, "gap").estimate == pytest.approx(2, abs=0.3)
    assert any("unfinished" in note and f"{arm} (size s3, seed 0)" in note for note in report.notes)


def test_sizes_that_do_not_pair_use_a_shared_curve(find):
    frame = curves(cost=0.8)
    frame["size"] = frame["variant"] + frame["size"]
    finding = find(sparse(frame), "gap")
    assert finding.interval[0] < 2 < finding.interval[1]
    assert "shared quadratic" in finding.method


def test_a_declared_tail_is_averaged(find):
    frame = curves(noise=0)
    frame.loc[frame.query("variant == 'window'").groupby("size").tail(1).index, "loss"] *= 1.1
    last_two = 100 * np.log((1.1 + 0.9**-0.3) / (1 + 0.9**-0.3))
    assert find(sparse(frame, final_window=0.15), "gap").estimate == pytest.approx(2 + last_two)


def test_a_family_is_judged_on_simultaneous_intervals_and_its_slices_are_exploratory(find):
    frame = pd.concat(curves(gap=0, seed=index).assign(slice=f"p{index}") for index in range(8))
    gaps = [finding for finding in sparse(frame).findings if finding.kind == "gap"]
    margin = 1.01 * max(abs(end) for finding in gaps for end in finding.interval)
    report = sparse(frame, margin=margin)
    assert {(f.verdict, f.role) for f in report.findings if f.kind == "gap"} == {("supported", "exploratory")}
    assert find(report, "gap_family", role="primary").verdict == "undecided"


@pytest.mark.parametrize(
    ("claim", "hint"),
    [
        ({"kind": "gap_trned"}, "gap_trend"),
        ({"variant": "windo"}, "window"),
        ({"slice": "x"}, "Take `slice` out"),
    ],
)
def test_a_claim_about_nothing_is_an_error(claim, hint):
    with pytest.raises(archbook.InputError, match=hint):
        sparse(curves(), claims=[{"margin": 1, **claim}])


@pytest.mark.parametrize(("seed", "gap"), [(0, -5), (1, 0), (2, 0.3)])
@pytest.mark.first(1)
def test_swapping_the_arms_negates_the_gap(find, seed, gap):
    frame = curves(gap, seed=seed)
    swapped = find(archbook.compare("sparse-attention", frame, baseline="window"), "gap")
    assert find(sparse(frame), "gap").interval == pytest.approx([-end for end in reversed(swapped.interval)])


def reuse_runs(budgets=(20,)):
    """A second use of a weight is worth half a weight, on a law that bends."""
    rng, rows = np.random.default_rng(0), []
    for variant, reuse, sizes in (
        ("plain", 1, np.geomspace(1e6, 3e8, 6)),
        ("loop", 2, np.geomspace(1e7, 8e7, 4)),
    ):
        for params in sizes:
            for budget in budgets if variant == "plain" else budgets[:1]:
                loss = (1.5 + 20 * (params * (1 + reuse) / 2) ** -0.15) * np.exp(rng.normal(0, 0.001))
                rows.append((variant, params, reuse, budget * params, loss * (budget / 20) ** -0.03))
    return pd.DataFrame(rows, columns=["variant", "params", "reuse", "tokens", "loss"])


def test_reuse_is_judged_on_each_axis(find):
    # Tokens go with stored size, so at equal unrolled size the plain model has read twice as many.
    report = archbook.compare("parameter-reuse", reuse_runs(), baseline="plain")
    assert [find(report, kind).withheld for kind in ("gap_stored", "gap_unrolled")] == [(), ("budget",)]
    report = archbook.compare("parameter-reuse", reuse_runs(), baseline="plain", at="end")
    params = np.geomspace(1e7, 8e7, 4)
    for kind, factor in (("gap_stored", 1), ("gap_unrolled", 2)):
        truth = 100 * np.log((1.5 + 20 * (1.5 * params) ** -0.15) / (1.5 + 20 * (factor * params) ** -0.15))
        assert find(report, kind).estimate == pytest.approx(truth.mean(), abs=0.15)
        assert find(report, kind).verdict == "supported"


def test_mixed_token_budgets_are_named_and_decide_nothing():
    frame = pd.concat(
        [reuse_runs().query("variant == 'plain'"), reuse_runs((80,)).query("variant == 'loop'")]
    )
    report = archbook.compare("parameter-reuse", frame, baseline="plain")
    assert any("mix token budgets" in note for note in report.notes)
    assert {(finding.verdict, finding.interval) for finding in report.findings} == {
        ("undecided", None),
        (None, None),
    }


def test_a_published_laws_error_enters_the_interval_and_without_one_there_is_no_verdict(find):
    params, gaps = np.geomspace(1e7, 1e9, 5), np.array([-3.2, -2.7, -3.1, -2.9, -3.0])
    frame = pd.DataFrame(
        {"variant": "loop", "params": params, "loss": (1e14 / params) ** 0.07 * np.exp(gaps / 100)}
    )
    law = {"scale": 1e14, "exponent": 0.07}
    unstated, stated = (
        find(archbook.compare("parameter-reuse", frame, "law", law=published), "gap_stored")
        for published in (law, {**law, "error": 1})
    )
    assert (unstated.withheld, stated.verdict) == (("law",), "supported")
    assert np.ptp(stated.interval) / 2 == pytest.approx(
        1.96 * np.hypot(1, gaps.std(ddof=1) / 5**0.5), rel=1e-3
    )


def test_a_caution_travels_with_every_verdict():
    report = sparse(curves(), margin=1, caution="The baseline was not tuned.")
    assert {finding.caveat for finding in report.findings} == {"The baseline was not tuned."}
    assert "The baseline was not tuned." in report.to_html().partition("<figure")[0]
