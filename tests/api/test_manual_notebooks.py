"""The manual's guide to chapters and its worked notebooks, against the files read with pandas alone."""

import ast
import re

import nbformat
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.weightstats import DescrStatsW

from archbook.report import html

ENDS = ["estimate", "low", "high"]


@pytest.fixture(autouse=True)
def in_the_clone(repo, monkeypatch):
    monkeypatch.chdir(repo)


def execute(cells):
    """The names that they leave, and how many figures they draw."""
    names, figures = {}, 0
    for cell in cells:
        tree = ast.parse(cell.replace("%load_ext archbook", ""))
        last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else ast.Constant(None)
        exec(compile(tree, "cell", "exec"), names)
        figures += html.count_figures(getattr(eval(ast.unparse(last), names), "html", ""))
    return names, figures


def notebook(name):
    cells = nbformat.read(f"docs/notebooks/{name}.ipynb", 4).cells
    return execute(cell.source for cell in cells if cell.cell_type == "code")


def test_the_guide(repo):
    text = (repo / "docs/guide/chapter.md").read_text(encoding="utf-8")
    names, figures = execute(re.findall(r"(?ms)^```python\n(.*?)^```$", text))
    assert figures == 2
    assert all("left out 5 runs" in names[name].primary.caveat for name in ("report", "early"))

    logs = pd.read_csv("data/sparse-attention/lab-cpu/runs.csv")
    logs = logs.query("slice == '384-512' and not (variant == 'moba' and seed == 2)")
    curves = logs.sort_values("compute").groupby(["variant", "size", "seed"])["loss"]
    finals = curves.last().groupby(["variant", "size"]).mean()
    interval = stats.ttest_rel(finals["moba"], finals["full"]).confidence_interval()
    assert (names["in_nats"].low, names["in_nats"].high) == pytest.approx(tuple(interval))
    early = names["early"].scores_frame().query("slice == '384-512'")
    assert sorted(early["score"]) == pytest.approx(sorted(curves.mean()))


def test_the_interaction_is_that_of_a_regression():
    names, figures = notebook("factorial")
    logs = pd.read_csv("data/linear-attention/lab-cpu/runs.csv")
    late = logs[logs["benchmark"].str.startswith("held-out") & (logs["step"] >= 48)]
    runs = late.groupby(["variant", "lr", "seed"], as_index=False)["accuracy"].mean()
    runs = runs.assign(kimi=1 * (runs["variant"] == "kimi-linear"), high=1 * (runs["lr"] == 0.004))

    # With a mean for each cell, HC2 gives each its own variance, as Welch does.
    fit = smf.ols("accuracy ~ kimi * high", runs).fit(cov_type="HC2")
    value, error = fit.params["kimi:high"], fit.bse["kimi:high"]
    variances = runs.groupby(["kimi", "high"])["accuracy"].sem() ** 2
    low, high = stats.t.interval(0.95, variances.sum() ** 2 / (variances**2 / 4).sum(), value, error)
    shown = names["estimates"].set_index("effect")[ENDS]
    assert shown.loc["Interaction"].tolist() == pytest.approx([value, low, high])
    assert figures == 2

    # What its prose says.
    assert low < 0 < high
    assert shown["estimate"]["Gap at 0.002"] > 0 > shown["estimate"]["Gap at 0.004"]
    worst = runs["accuracy"].idxmin()
    assert runs.loc[worst, ["variant", "lr"]].tolist() == ["mla", 0.002]
    without = smf.ols("accuracy ~ kimi * high", runs.drop(index=worst)).fit(cov_type="HC2")
    assert abs(without.params["kimi:high"]) < abs(value) / 2 and without.bse["kimi:high"] < error / 2


def test_the_frontier_is_that_of_every_pair():
    names, figures = notebook("frontier")
    arms = names["arms"].set_index("variant")
    logs = pd.read_csv("data/ablation/mudd-speedrun/runs.csv")
    ends = logs.query("step == planned_steps").set_index("variant")[["val_loss", "train_time_ms"]]
    means = ends.groupby("variant").mean()
    for name, mean in means.iterrows():
        loss = DescrStatsW(ends["val_loss"][name])
        assert arms.loc[name, ENDS].tolist() == pytest.approx([loss.mean, *loss.tconfint_mean()], abs=1e-9)
        assert arms["seconds"][name] == pytest.approx(mean["train_time_ms"] / 1000)
        worse = [
            stats.ttest_ind(ends.loc[name], ends.loc[other], equal_var=False, alternative="greater").pvalue
            for other in means.index[(means < mean).all(axis=1)]
        ]
        is_clear = any(max(p) < 0.025 for p in worse)
        right = "clearly dominated" if is_clear else "dominated" if worse else "on the frontier"
        assert arms["standing"][name] == right
    assert figures == 1

    # What its prose says.
    standings = arms.groupby("standing").groups
    assert [*standings["clearly dominated"]] == ["this_pr_v1-s1415"]
    assert len(standings["on the frontier"]) == 2
    for name in standings["dominated"]:
        loss, time = stats.ttest_ind(ends.loc[name], ends.loc["this_pr_v3"], equal_var=False).pvalue
        assert time < 0.05 < loss


def test_the_iqm_is_scipys_trimmed_mean():
    names, figures = notebook("suite")
    logs = pd.read_csv("docs/notebooks/tdmpc2-curves.csv")
    iqms = names["iqms"].set_index(["variant", "step"])[ENDS]
    right = logs.groupby(["agent", "step"])["reward"].agg(stats.trim_mean, 0.25)
    assert iqms["estimate"].to_dict() == pytest.approx(right.to_dict())
    assert names["own_iqms"][ENDS].to_numpy() == pytest.approx(iqms.loc["tdmpc2"].to_numpy())
    assert figures == 2

    last = logs.query("step == 1_000_000").drop(columns="step")
    book = pd.read_csv("data/ablation/tdmpc2-suite/returns.csv")
    assert len(last.merge(book)) == len(last) == len(book)

    # A bootstrap within tasks has only 2/3 of the variance of three seeds. Ours is wider, on purpose.
    rng = np.random.default_rng(0)
    for (agent, step), rows in logs.groupby(["agent", "step"]):
        tasks = rows.pivot(index="task", columns="seed", values="reward").to_numpy()
        draws = np.take_along_axis(tasks[None], rng.integers(3, size=(500, *tasks.shape)), axis=2)
        half = 1.96 * np.sqrt(1.5) * stats.trim_mean(draws.reshape(500, -1), 0.25, axis=1).std()
        shown = iqms.loc[agent, step]
        assert 0.9 * half < (shown["high"] - shown["low"]) / 2 < 2 * half, (agent, step)
