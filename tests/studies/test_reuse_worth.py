"""What reuse is worth at each size: ParScale's models against NumPy and SciPy, and simulated ones."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import archbook
from archbook.stats.equal_loss import Curve
from archbook.stats.scaling import Arm
from archbook.studies.parameter_reuse.figures import sections


@cache
def parscale(repo, corpus):
    folder = repo / f"data/parameter-reuse/parscale-{corpus}"
    return archbook.compare("parameter-reuse", folder), pd.read_csv(folder / "models.csv")


def of_kind(report, kind, variant):
    return [finding for finding in report._result.of_kind(kind) if finding.variant == variant]


@pytest.mark.parametrize(("corpus", "ends"), [("pile", (1.405, 1.515)), ("stack", (1.499, 1.664))])
@pytest.mark.first(1)
def test_each_models_worth_is_read_across_to_the_plain_curve_and_never_beyond_it(repo, corpus, ends):
    report, models = parscale(repo, corpus)
    plain = models.query("P == 1")
    curve = np.poly1d(np.polyfit(np.log(plain["params"]), np.log(plain["loss"]), 2))
    for streams, rows in models.query("P > 1").groupby("P"):
        sizes = np.exp([min((curve - np.log(loss)).roots) for loss in rows["loss"]])
        right = np.where(sizes <= plain["params"].max(), sizes / rows["params"], np.nan)
        for kind, times in (("worth_per_param", 1), ("worth_per_flop", streams)):
            estimates = [finding.estimate or np.nan for finding in of_kind(report, kind, f"{streams}x")]
            assert estimates == pytest.approx(right / times, rel=1e-4, nan_ok=True)
    four = of_kind(report, "worth_per_param", "4x")
    assert (four[0].estimate, four[3].estimate) == pytest.approx(ends, abs=1e-3)
    drawn = sections(report._result)["plain"].draw()[0]
    assert (drawn.name, len(drawn.data)) == ("worth-by-size", 26)


@pytest.mark.parametrize(("corpus", "printed"), [("pile", 1.464), ("stack", 1.545)])
def test_the_papers_one_ratio_lies_within_our_sizes_and_its_own_error_reaches_ours(
    repo, find, corpus, printed
):
    report, models = parscale(repo, corpus)

    def law(_, floor, scale, exponent, k):
        return floor + (1e9 * scale / models["params"] / (1 + k * np.log(models["P"]))) ** exponent

    fit, covariance = optimize.curve_fit(law, None, models["loss"], [1, 0.05, 0.2, 0.3], bounds=(0, np.inf))
    ratio, half = 1 + fit[3] * np.log(4), stats.t.ppf(0.975, 20) * covariance[3, 3] ** 0.5 * np.log(4)
    assert ratio == pytest.approx(printed, abs=0.005)
    effective, each = find(report, "effective_params", variant="4x"), of_kind(report, "worth_per_param", "4x")
    assert each[0].estimate < printed < effective.interval[0] < ratio + half
    assert printed < each[3].estimate


def test_the_terminal_says_at_which_size_and_counts_no_extrapolated_model(repo):
    printed = parscale(repo, "pile")[0].to_text()
    assert (
        "1.42B for 4 streams" in printed and "1.41 times the parameters at 541M and 1.51 at 1.58B" in printed
    )
    assert (
        "the 8 whose cost its runs span have a higher loss" in printed and "computing per token." in printed
    )


def test_a_claim_on_the_worth_per_flop_is_about_the_plain_model_as_its_number_is(repo, find):
    finding = find(parscale(repo, "pile")[0], "worth_per_flop", variant="4x", slice="1.58B")
    assert finding.claim.startswith("Plain models would need fewer FLOPs per token") and finding.estimate < 1


def test_one_models_interval_holds_its_true_worth():
    rng, plain, reusing = np.random.default_rng(0), np.geomspace(1e7, 1e9, 6), np.geomspace(2e7, 2e8, 5)

    def arm(sizes, worth):
        return Arm(sizes, (1.5 + 20 * (worth * sizes) ** -0.15) * np.exp(rng.normal(0, 0.003, len(sizes))))

    held = [
        low <= 1.5 * size <= high
        for _ in range(60)
        for size, finding in zip(
            reusing, Curve.through(arm(plain, 1)).sizes_matching(arm(reusing, 1.5)), strict=True
        )
        for low, high in [finding.interval()]
    ]
    assert 0.92 <= np.mean(held) < 1


def models(tokens):
    """Running each weight twice is worth 1.8 weights."""
    rng, rows = np.random.default_rng(0), []
    for variant, reuse, sizes in (
        ("plain", 1, np.geomspace(1e7, 2e9, 7)),
        ("loop", 2, np.geomspace(4e7, 3e8, 5)),
    ):
        read = tokens(sizes)
        loss = 1.8 + 480 / (sizes * (1.8 if reuse > 1 else 1)) ** 0.35 + 2100 / read**0.37
        columns = {"variant": variant, "params": sizes, "reuse": reuse, "tokens": read}
        rows.append(pd.DataFrame(columns | {"loss": loss * np.exp(rng.normal(0, 5e-4, len(sizes)))}))
    return pd.concat(rows, ignore_index=True)


def test_at_equal_training_flops_the_sign_can_differ(find):
    report = archbook.compare("parameter-reuse", models(lambda sizes: 500 * sizes), "plain")
    assert find(report, "gap_compute").interval[1] < 0 < find(report, "gap_unrolled").interval[0]
    assert "At equal training FLOPs, loss is" in report.to_text()


def test_with_equal_tokens_there_is_one_gap_and_without_any_a_warning():
    frame = models(lambda sizes: 1e10 + 0 * sizes)
    equal, unknown = (
        archbook.compare("parameter-reuse", rows, "plain") for rows in (frame, frame.drop(columns="tokens"))
    )
    assert "gap_compute" not in {finding.kind for finding in (*equal.findings, *unknown.findings)}
    assert "is equal training FLOPs too" in equal.to_text() and "can have the other sign" in unknown.to_text()


@pytest.mark.parametrize("row", [0, 11])
@pytest.mark.first(1)
def test_a_diverged_model_is_marked_at_the_edge_and_sets_no_axis(row):
    frame = models(lambda sizes: 1e10 + 0 * sizes)
    report = archbook.compare(
        "parameter-reuse", frame.assign(loss=frame["loss"].mask(frame.index == row, 11)), "plain"
    )
    (figure,) = sections(report._result)["curves"].draw()
    layers = figure.panels[0]["layer"]
    assert layers[0]["encoding"]["y"]["scale"]["domain"][1] < 4.2
    assert "value" in layers[-1]["encoding"]["y"] and "marks 1 run" in figure.caption
