"""What leaves a fair experiment's finding alone, and what must never make it confidently wrong."""

import shutil
from functools import partial

import fair_experiments
import numpy as np
import pandas as pd
import pytest

NAMES = ["sparse-attention", "parameter-reuse", "linear-attention", "ablation"]
STUDIES = pytest.mark.parametrize("study", NAMES)
BLOW_UPS = [np.nan, np.inf, 0.0, 7.0, 50.0]


def save(frame, root):
    """A file a run, whose name alone gives its variant and seed."""
    sizes = frame["size"] if "size" in frame else ["100M"] * len(frame)
    for (variant, size, seed), rows in frame.groupby(["variant", sizes, "seed"], sort=False):
        rows.drop(columns=["variant", "seed"]).to_csv(root / f"{variant}-{size}-s{seed}.csv", index=False)


def split_a_run(root, rng, overlap=0):
    """The second part gets a name of its own, as a new version's folder would."""
    path = rng.choice(sorted(root.iterdir()))
    rows, cut = pd.read_csv(path), rng.integers(8, 19)
    lost = rows[cut : cut + overlap].assign(loss=lambda f: 1.01 * f["loss"])
    pd.concat([rows[:cut], lost]).to_csv(path, index=False)
    rows[cut:].to_csv(path.with_stem(f"{path.stem}7"), index=False)


def copy_a_log(root, rng):
    path = rng.choice(sorted(root.iterdir()))
    shutil.copy(path, path.with_stem(f"{path.stem}7"))


def add_a_column(root, rng):
    for path in root.iterdir():
        rows = pd.read_csv(path, dtype=str)
        rows.assign(memory=rng.random(len(rows)), host=f"node{rng.integers(1e6)}").to_csv(path, index=False)


def add_a_variant(root, rng):
    """It is worse, noisier and shorter than the others."""
    for path in list(root.glob("new-*")):
        rows = pd.read_csv(path)[:12]
        rows["loss"] *= rng.uniform(1, 1.3)
        rows.to_csv(path.with_name(path.name.replace("new", "other")), index=False)


def shuffle_rows(root, rng):
    for path in root.iterdir():
        pd.read_csv(path, dtype=str).sample(frac=1, random_state=rng).to_csv(path, index=False)


CHANGES = [
    split_a_run,
    partial(split_a_run, overlap=1),
    copy_a_log,
    add_a_column,
    add_a_variant,
    shuffle_rows,
]


@STUDIES
def test_how_runs_are_filed_does_not_change_the_finding(fair, tmp_path_factory, study, thorough):
    claims = [{"kind": "gap_stored" if study == "parameter-reuse" else "gap", "variant": "new", "above": 0}]
    changes = CHANGES if thorough or study == "ablation" else CHANGES[NAMES.index(study) :: 3]
    for seed in range(3 if thorough else 1):
        rng = np.random.default_rng(seed)
        frame = fair.experiment(rng, study, gap=0.05, seeds=1 if study in fair.SIZED else None)
        whole = fair.main_finding(study, frame, claims=claims)
        assert whole.verdict == "supported"
        for change in changes:
            root = tmp_path_factory.mktemp("runs")
            save(frame, root)
            change(root, rng)
            filed = fair.main_finding(study, root, claims=claims)
            assert (filed.verdict, filed.n, filed.failed_runs) == (whole.verdict, whole.n, 0), change
            assert filed.interval == pytest.approx(whole.interval), change


def progress(frame):
    runs = frame.groupby(["variant", *frame.columns.intersection(["size"])])
    return frame["step"] / runs["step"].transform("max")


@STUDIES
def test_an_arm_cut_short_is_never_called_different(fair, study, thorough):
    """The arms are one architecture, with little noise, so only the cut could part them."""
    rng = np.random.default_rng(NAMES.index(study))
    for turn in range(16 if thorough else 2):
        frame = fair.experiment(rng, study, noise=0.001)
        if turn % 2:
            frame["planned_steps"] = np.round(frame["step"] / progress(frame))
        cut = frame[
            (frame["variant"] != rng.choice(["base", "new"])) | (progress(frame) <= rng.uniform(0.3, 0.96))
        ]
        finding = fair.main_finding(study, cut, margin=0.3 if study in fair.SIZED else 0.008)
        assert finding.verdict != "contradicted"
        assert any(
            entry.status != "passed" for entry in finding.audit if entry.name in ("budget", "failures")
        )


@STUDIES
def test_a_variant_that_blows_up_is_never_called_as_good(fair, study, thorough):
    rng = np.random.default_rng(NAMES.index(study))
    claims = [{"better": True}, {"margin": 50}, {"no_worse": 1}]
    if study in fair.SIZED and not thorough:
        claims = [claims[NAMES.index(study)]]
    for value in 3 * BLOW_UPS if thorough else BLOW_UPS[NAMES.index(study) :: 4]:
        frame = fair.experiment(rng, study, gap=-0.05)
        run = frame.iloc[rng.integers(len(frame) // 2, len(frame))]
        labels = frame.columns.intersection(["variant", "size", "seed"])
        is_late = progress(frame) > rng.uniform(0.3, 0.99)
        frame.loc[(frame[labels] == run[labels]).all(axis=1) & is_late, "loss"] = value
        for claim in claims:
            finding = fair.main_finding(study, frame, **claim)
            assert (finding.verdict, finding.failed_runs, finding.testable) == ("undecided", 1, False)
        accepted = fair.main_finding(study, frame, better=True, accept={"failures": "A disk filled"})
        assert accepted.verdict == "supported"


def assert_none_is_lost(trial, count):
    rng = np.random.default_rng(0)
    findings = [trial(rng) for _ in range(count)]
    assert [(finding.testable, finding.failed_runs) for finding in findings] == [(True, 0)] * count


def assert_few_are_lost(trial, count):
    withheld, called_failed = fair_experiments.measure(trial, count)
    assert withheld <= 0.02
    assert called_failed == 0


@STUDIES
def test_fair_experiments_keep_their_verdicts(fair, study, thorough):
    if thorough:
        assert_few_are_lost(fair.CASES[study], 60)
    else:
        assert_none_is_lost(fair.CASES[study], 2)


@pytest.mark.parametrize("trial", fair_experiments.ROUGH, ids=lambda trial: trial.__name__)
def test_rough_experiments_keep_their_verdicts_and_their_runs(trial, thorough):
    assert_none_is_lost(trial, 25 if thorough else 1)


@pytest.mark.parametrize("study", ["linear-attention", "ablation"])
def test_random_splits_of_one_recipes_runs_keep_their_verdicts(fair, study, thorough, request):
    """A thorough run splits other people's real runs."""
    if thorough:
        points = fair.real_runs(request.getfixturevalue("shared") / "specimens/speedrun/one-recipe")
        assert points["run"].nunique() == 38
        assert_few_are_lost(partial(fair.split, points=points, study=study), 80)
    else:
        frame = fair.experiment(np.random.default_rng(0), study, ["base"], noise=0.0005, seeds=38)
        points = frame.drop(columns="variant").rename(columns={"seed": "run"})
        assert_none_is_lost(partial(fair.split, points=points, study=study), 2)
