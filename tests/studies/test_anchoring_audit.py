"""Anchoring experiments with a known truth: what misleads is withheld, and what is only rough is not."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import archbook

ITEMS, LAYERS = 300, 2
CONDITIONS = ("question", "random", "patch")


def experiment(rng, reliance=0.0, shared=0.0, drift=0.0, own_clean=0.0, sharper=1.0):
    """Half of the items lose `reliance` logits under the knockout and the patch, whose noises correlate by
    `shared`. Each condition's clean pass has `own_clean` noise, and the control's is `sharper`."""
    correct, shape = rng.random(ITEMS) < 0.4, (ITEMS, LAYERS)
    logits = 2 * (correct[:, None] - 0.5) + rng.normal(size=shape)
    loss = reliance * (np.arange(ITEMS) % 2)[:, None] * np.sign(logits)
    noises = {condition: rng.normal(size=shape) for condition in CONDITIONS}
    noises["patch"] = shared * noises["question"] + (1 - shared**2) ** 0.5 * noises["patch"]
    frames = []
    for condition, noise in noises.items():
        clean = logits + own_clean * rng.normal(size=shape)
        if condition == "random":
            clean = sharper * clean
        after = clean + 1.5 * noise + (0 if condition == "random" else drift - loss)
        columns = {
            "item": np.repeat(np.arange(ITEMS), LAYERS),
            "layer": np.tile(np.arange(LAYERS), ITEMS),
            "p_clean": expit(clean).ravel(),
            "p_after": expit(after).ravel(),
            "correct": np.repeat(correct, LAYERS).astype(int),
        }
        frames.append(pd.DataFrame(columns).assign(model="m", dataset="d", condition=condition))
    return pd.concat(frames, ignore_index=True)


def flips(frame, condition):
    """The rows of the items that flip under it, at some layer."""
    rows = frame[frame["condition"] == condition]
    return frame["item"].isin(rows["item"][(rows["p_clean"] >= 0.5) != (rows["p_after"] >= 0.5)])


def own_clean_passes(rng):
    return experiment(rng, own_clean=1).query("condition != 'patch'")[::-1]


def control_only_on_flips(rng):
    frame = experiment(rng)
    return frame[(frame["condition"] != "random") | flips(frame, "question")]


def control_dropped_where_it_flips(rng):
    frame = experiment(rng)
    return frame[(frame["condition"] != "random") | ~flips(frame, "random")]


def only_flips(rng):
    frame = experiment(rng)
    return frame[flips(frame, "question")]


def missing_at_random(rng):
    return experiment(rng, reliance=2).sample(frac=0.95, random_state=rng)


def share_supported(make, kind, trials):
    rng = np.random.default_rng(0)
    reports = (archbook.compare("anchoring", make(rng)) for _ in range(trials))
    return np.mean(
        [f.verdict == "supported" for report in reports for f in report.findings if f.kind == kind]
    )


MISLEADING = {
    "own clean passes": (own_clean_passes, "knockout_effect"),
    "a surer control": (lambda rng: experiment(rng, sharper=5), "knockout_effect"),
    "control only on flips": (control_only_on_flips, "knockout_effect"),
    "control dropped where it flips": (control_dropped_where_it_flips, "knockout_effect"),
    "only flips": (only_flips, "knockout_effect"),
    "shared noise": (lambda rng: experiment(rng, shared=0.7), "reliance_gap"),
    "shared noise and a drift": (lambda rng: experiment(rng, shared=0.7, drift=-1), "reliance_gap"),
}
FAIR = {
    "missing at random": (missing_at_random, "knockout_effect"),
    "own clean passes": (lambda rng: experiment(rng, reliance=2, own_clean=0.3), "knockout_effect"),
    "reliance": (lambda rng: experiment(rng, reliance=2), "reliance_gap"),
}


@pytest.mark.parametrize("name", MISLEADING)
def test_no_effect_is_not_supported(name, thorough):
    assert share_supported(*MISLEADING[name], trials=5 if thorough else 2) == 0


@pytest.mark.parametrize("name", FAIR)
def test_a_real_effect_keeps_its_verdict(name, thorough):
    assert share_supported(*FAIR[name], trials=5 if thorough else 2) == 1


def test_each_row_is_measured_from_its_own_clean_pass(find):
    frame = experiment(np.random.default_rng(0), own_clean=1)
    change = 100 * (frame["p_after"] - frame["p_clean"]) * np.where(frame["p_clean"] >= 0.5, 1, -1)
    means = change.groupby(frame["condition"]).mean()
    for rows in (frame, frame[::-1]):
        finding = find(archbook.compare("anchoring", rows), "knockout_effect")
        assert finding.estimate == pytest.approx(means["question"] - means["random"])


def test_a_shared_clean_pass_may_be_given_once(find):
    frame = experiment(np.random.default_rng(0), reliance=2)
    once = frame.assign(p_clean=frame["p_clean"].where(frame["condition"] == "question"))
    whole, short = (find(archbook.compare("anchoring", rows), "auc_effect") for rows in (frame, once))
    assert short.interval == whole.interval


def test_a_few_unlike_items_are_put_to_the_test(find):
    frame = experiment(np.random.default_rng(0), reliance=2)
    margins = (frame["p_clean"] - 0.5).abs().groupby(frame["item"]).mean()
    statuses = []
    for count in (8, 100):
        lacking = (frame["condition"] == "random") & frame["item"].isin(margins.nlargest(count).index)
        finding = find(archbook.compare("anchoring", frame[~lacking]), "knockout_effect")
        statuses += [(e.status, finding.verdict) for e in finding.audit if e.code == "failures.unlike_items"]
    assert statuses == [("warning", "supported"), ("failed", "undecided")]


def test_a_control_that_was_asked_in_another_way_withholds_the_verdict():
    frame = experiment(np.random.default_rng(0), reliance=2)

    def withheld(shots):
        return archbook.compare("anchoring", frame.assign(num_fewshot=shots)).findings[0].withheld

    assert withheld(frame["item"] % 2) == ()
    assert withheld(np.where(frame["condition"] == "random", 0, 5)) == ("settings",)
