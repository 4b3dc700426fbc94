"""No study ignores a setting, and Python takes what the command does."""

import numpy as np
import pandas as pd
import pytest

import archbook

PARAMS = np.geomspace(1e7, 1e9, 5)


def reuse_curves(noise=None):
    rng, rows = np.random.default_rng(0), []
    for variant, deviation in ({"plain": 0.002, "loop": 0.002} | (noise or {})).items():
        for params in PARAMS:
            final = 20 * params**-0.1 * np.exp(rng.normal(0, deviation))
            rows += [(variant, params, step, final * (10 / step) ** 0.1) for step in range(1, 11)]
    return pd.DataFrame(rows, columns=["variant", "params", "step", "loss"])


def test_a_margin_needs_no_reuse_column_and_may_be_a_numpy_number():
    for margin in (1, np.float32(1), np.int64(1)):
        report = archbook.compare("parameter-reuse", reuse_curves(), "plain", margin)
        assert [(f.kind, f.verdict) for f in report.findings if f.claim] == [("gap_stored", "supported")]


def test_reuse_averages_its_final_window(find):
    frame = reuse_curves()
    frame.loc[(frame["variant"] == "loop") & (frame["step"] == 9), "loss"] *= 1.1
    last, window = (
        find(archbook.compare("parameter-reuse", frame, "plain", final_window=share), "gap_stored").estimate
        for share in (None, 0.15)
    )
    ninth = (10 / 9) ** 0.1
    assert window - last == pytest.approx(100 * np.log((1 + 1.1 * ninth) / (1 + ninth)))


def test_a_noisy_variant_leaves_a_quiet_ones_interval_alone(find):
    alone, beside = (
        find(archbook.compare("parameter-reuse", reuse_curves(noise), "plain"), "gap_stored", variant="loop")
        for noise in (None, {"wild": 0.1})
    )
    assert beside.interval == alone.interval


@pytest.mark.parametrize(("key", "value"), [("unit", "percent"), ("final_window", 0.5)])
def test_a_setting_with_no_effect_is_warned_of(key, value):
    report = archbook.compare("parameter-reuse", reuse_curves().query("step == 10"), "plain", **{key: value})
    assert any(f"{key} has no effect" in note for note in report.notes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pair": "seed"}, "Use the study ablation"),
        ({"control": "early"}, "no slice 'early'"),
        ({"at": "middle"}, "end, common or a step"),
        ({"accept": {"luck": "None"}}, "budget"),
        ({"target": 3}, "no kind 'mean'"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(archbook.InputError, match=message):
        archbook.compare("parameter-reuse", reuse_curves(), "plain", **settings)


def test_compare_reads_a_datasets_folder_as_its_page_does(repo, shipped):
    report = archbook.compare("parameter-reuse", repo / "data/parameter-reuse/kaplan-paper")
    assert report.findings == shipped("parameter-reuse/kaplan-paper").findings
