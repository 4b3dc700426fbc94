"""Asking again after every run."""

import re
import subprocess
import sys
from itertools import product
from subprocess import PIPE

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import archbook

TRAIN = """
import sys
import numpy as np

arm, seed = sys.argv[1:]
rng = np.random.default_rng([int(seed), arm == "new"])
x = rng.normal(size=(2000, 8))
y = x @ np.linspace(1, 2, 8) + rng.normal(size=2000)
weights, rate = np.zeros(8), {"base": 0.01, "new": 0.015}[arm]
print("step,val_loss")
for step, rows in enumerate(np.split(np.arange(1000), 100), 1):
    weights += rate * x[rows].T @ (y[rows] - x[rows] @ weights) / len(rows)
    if step % 20 == 0:
        print(f"{step},{np.mean((y[1000:] - x[1000:] @ weights) ** 2)}")
"""


def seeds(count, gap, arms=("base", "new")):
    noise = np.random.default_rng(0).normal(size=(20, len(arms)))[:count] + gap * np.arange(len(arms))
    return (
        pd.DataFrame(noise, columns=arms)
        .rename_axis("seed")
        .reset_index()
        .melt("seed", var_name="variant", value_name="reward")
    )


@pytest.mark.parametrize(
    ("count", "gap", "status"),
    [(1, 9, 4), (2, 90, 4), (3, 30, 0), (4, -30, 3), (5, 0, 4), (6, 0, 5), (7, 30, 5)],
)
def test_the_status_says_whether_to_go_on(run, count, gap, status):
    seeds(count, gap).eval("reward = reward + 200").to_csv("runs.csv", index=False)
    command = "compare", "ablation", "runs.csv", "--baseline", "base", "--up-to", 6
    assert run(*command, "--better", "--exit-code").status == status
    assert run(*command, "--better", "--json").gap()["withheld"] == ["looks"] * (count > 6)
    assert run(*command, "--exit-code").status == 2


@pytest.mark.parametrize("keys", [{}, {"pair": "seed"}])
def test_every_kind_takes_the_stricter_level(keys):
    frame = seeds(5, 1, ("base", "new", "other"))
    report = archbook.compare("ablation", frame, "base", margin=1, target=0, up_to=10, **keys)
    findings = {finding.kind: finding for finding in report.findings if finding.variant == "new"}
    variant, baseline = (frame.query("variant == @arm")["reward"] for arm in ("new", "base"))

    def level(risk):
        return 1 - 2 * risk / (1 + (stats.norm.isf(risk) ** 2 + 0.25) * np.log(10 / 3))

    test = stats.ttest_rel(variant, baseline) if keys else stats.ttest_ind(variant, baseline, equal_var=False)
    assert findings["gap"].judged_interval == pytest.approx(test.confidence_interval(level(0.0125)))
    assert findings["mean"].interval == pytest.approx(
        stats.ttest_1samp(variant, 0).confidence_interval(level(0.025))
    )


def test_the_page_draws_what_each_look_saw():
    def look(count):
        return archbook.compare("ablation", seeds(count, 1)[::-1], "base", better=True, up_to=12)

    drawn = look(7).frame("looks")
    seen = [look(count).findings[0].interval for count in range(3, 8)]
    np.testing.assert_allclose(drawn[["low", "high"]], seen)


def test_advice_is_a_rough_range_that_names_the_cost_of_looking():
    finding = archbook.compare("ablation", seeds(5, 0.8), "base", better=True).findings[0]
    fewest, most = finding.need.rough
    assert finding.verdict == "undecided"
    assert 1 <= fewest < max(finding.need.more.values()) < most
    assert "--up-to" in finding.next_step


DESIGNS = {"variants": {}, "suite": {"separate_runs": True}, "race": {"faster": True, "target": 2.5}}


def answer(design, gains, count=5, is_confounded=False, **keys):
    """The text of an answer, where each variant's loss is lower than the baseline's by its gain."""
    tasks = ["x", "y"] if design == "suite" else ["x"]
    runs = pd.DataFrame(product(["base", *gains], tasks, range(count)), columns=["variant", "task", "seed"])
    runs["level"] = np.random.default_rng(1).normal(2, 0.01, len(runs)) - runs["variant"].map(gains).fillna(0)
    rows = runs.merge(pd.DataFrame({"step": [100, 200, 400, 800]}), how="cross")
    rows["loss"] = rows.pop("level") + 150 / rows["step"]
    if is_confounded:
        rows["tokenizer"] = np.where(rows["variant"] == "b", "llama", "gpt2")
    report = archbook.compare("ablation", rows, "base", better=True, **DESIGNS[design], **keys)
    return " ".join(report.to_text().split())


@pytest.mark.parametrize("design", DESIGNS)
def test_an_answer_on_several_variants_says_whether_to_go_on(design):
    open_on_b = answer(design, {"a": 0.2, "b": 0}, up_to=8)
    assert "Go on: up to 3 more runs an arm" in open_on_b
    assert "You may stop running a." in open_on_b
    assert "You may stop here" in answer(design, {"a": 0.2, "b": -0.2}, up_to=8)
    assert "All 5 runs an arm are spent" in answer(design, {"a": 0.2, "b": 0}, up_to=5)
    assert "Stop here: more runs" in answer(design, {"a": 0.2, "b": 0.2}, is_confounded=True, up_to=8)


@pytest.mark.parametrize("design", DESIGNS)
def test_an_answer_on_one_variant_says_whether_to_go_on(design):
    assert "Go on: up to 3 more runs an arm" in answer(design, {"a": 0}, up_to=8)
    assert "You may stop here" in answer(design, {"a": 0.2}, up_to=8)


def test_a_plan_that_failures_spent_before_the_first_look_does_not_say_to_go_on():
    frame = seeds(4, 1)
    frame["reward"] = frame["reward"].mask(frame["seed"] < 2)
    finding = archbook.compare("ablation", frame, "base", better=True, up_to=4).findings[0]
    assert finding._obstacle == "obstacle.too_early"
    assert finding.next_step.startswith("All 4 runs an arm are spent")


@pytest.mark.parametrize(
    ("gains", "keys", "warns"),
    [
        ({"a": 0.008}, {}, True),
        ({"a": 0.008}, {"up_to": 8}, False),
        ({"a": 0.008}, {"count": 1}, False),
        ({"a": 0.2}, {}, False),
        ({"a": -0.2}, {}, False),
        ({"b": 0.008}, {"is_confounded": True}, False),
    ],
    ids=["too noisy", "planned", "untestable", "supported", "contradicted", "withheld"],
)
def test_only_advice_to_run_more_warns_against_asking_again(gains, keys, warns):
    assert ("Asking again" in answer("variants", gains, **keys)) == warns


def test_one_seed_an_arm_is_not_counted_as_two():
    report = archbook.compare("ablation", seeds(1, 1), "base", better=True)
    assert "| 1 + 1 |" in " ".join(report.to_markdown().split())


@pytest.mark.slow
def test_the_manuals_loop_trains_until_the_answer_is_known(repo, write, run, tmp_path):
    manual = (repo / "docs/guide/claims.md").read_text(encoding="utf-8")
    write("train.py", TRAIN)
    write("until-known.sh", re.search(r"```sh\n(.*?)```", manual, re.S)[1])
    # The shell's `archbook` hands its arguments to this process, which runs it and hands back the status.
    programs = f'python() {{ "{sys.executable}" "$@"; }}; archbook() {{ echo "$@"; read s; return $s; }}\n'
    script = programs + re.search(r"run: (.*)", manual)[1]
    with subprocess.Popen(["bash", "-e", "-c", script], stdin=PIPE, stdout=PIPE, text=True) as job:
        for arguments in job.stdout:
            print(run(*arguments.split()).status, file=job.stdin, flush=True)
    finals = [pd.read_csv(path)["val_loss"].iloc[-1] for path in sorted(tmp_path.glob("runs/*"))]
    assert job.returncode == 0
    assert 6 <= len(finals) < 20
    assert stats.ttest_ind(*np.split(np.array(finals), 2), equal_var=False).pvalue < 0.01
