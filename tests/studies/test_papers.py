"""The papers' data give the values that were worked out from them independently."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from bs4 import BeautifulSoup


@pytest.fixture(scope="module")
def moba(shipped):
    return shipped("sparse-attention/moba-paper")


@pytest.mark.parametrize(
    ("positions", "gap", "half"),
    [("0k-2k", -0.17, 0.95), ("8k-10k", 0.42, 1.15), ("18k-20k", 2.875, 1.13), ("30k-32k", 4.87, 1.23)],
)
def test_moba_gaps(moba, find, positions, gap, half):
    finding = find(moba, "gap", slice=positions)
    assert (finding.estimate, finding.interval[1] - finding.estimate) == pytest.approx((gap, half), abs=0.006)
    assert finding.n == 5
    assert finding.simultaneous_interval[0] < finding.interval[0]


def test_moba_is_not_within_one_per_cent_at_its_primary_range(moba, find):
    primary = find(moba, "gap", role="primary")
    assert (primary.slice, primary.verdict, primary.judged_on) == ("18k-20k", "contradicted", "pointwise")
    trend = find(moba, "gap_trend", slice="18k-20k")
    assert (trend.estimate, trend.interval[1] - trend.estimate) == pytest.approx((-0.41, 1.22), abs=0.006)
    assert find(moba, "compute_multiplier", slice="18k-20k").estimate == pytest.approx(0.74, abs=0.005)


def test_moba_page_gives_sparsity_flops_and_both_laws(moba):
    cost, laws = moba.show("cost").html, moba.show("laws").html
    assert "95.3% of the keys" in cost
    assert "92.3% of all causal" in cost
    dense = (6 * 545e6 + 6 * 14 * 1792 * 32769) * 10.8e9 / 8.64e19
    assert f">{dense:.4g}<" in cost
    assert all(f">{number}<" in laws for number in ("1.591", "1.544", "1.586", "−0.091"))


def test_every_reuse_model_wins_on_one_axis_and_loses_on_the_other(shipped, find):
    page = shipped("parameter-reuse/kaplan-paper")
    remark = (
        "All 11 reuse models have a lower loss than a baseline that stores as many parameters, and a higher"
    )
    assert remark in page.answer().html
    verdicts = [find(page, "gap_stored", variant=name).verdict for name in ("2x", "4x", "8x")]
    assert verdicts == ["supported", "supported", "undecided"]
    assert find(page, "gap_unrolled", variant="8x").interval is None
    worth = page.findings_frame("worth_per_param").groupby("variant")["estimate"].agg(["min", "max"])
    assert worth.round(2).values.tolist() == [[1.23, 1.69], [1.46, 1.89], [1.62, 1.92]]


def test_kaplans_stated_error_is_the_scatter_of_its_models_about_the_law(repo):
    folder = repo / "data/parameter-reuse/kaplan-paper"
    law = yaml.safe_load((folder / "dataset.yml").read_text())["law"]
    models = pd.read_csv(folder / "models.csv")
    gaps = 100 * np.log(models["loss"] / (float(law["scale"]) / models["params"]) ** law["exponent"])
    left = gaps - gaps.groupby(models["variant"]).transform("mean")
    assert law["error"] == pytest.approx(left.std(ddof=3), abs=0.005)


def test_kimi_saves_compute_and_its_rl_lead_is_undecided(shipped, find):
    page = shipped("linear-attention/kimi-paper")
    assert find(page, "scaling_gap").estimate == pytest.approx(-0.76, abs=0.005)
    assert find(page, "compute_multiplier").estimate == pytest.approx(1.16, abs=0.005)  # as its report says
    gaps = [finding for finding in page.findings if finding.kind == "gap"]
    assert [(f.verdict, f.interval) for f in gaps] == [("undecided", None)] * 3
    aime = find(page, "gap", slice="aime2025")
    assert aime.estimate == pytest.approx((21.25 + 20.42 + 22.5 - 18.75 - 16.25 - 19.17) / 3)
    assert aime._obstacle == "obstacle.one_seed"
    assert f"{aime.estimate / 2.772:.2f} points" in aime.reason
    rows = BeautifulSoup(page.show("speed").html, "html.parser").select("tbody tr")
    assert {2.22, 6.24, 2.88} <= {round(float(row.select("td")[-1].text), 2) for row in rows}


def test_group_means_decide_nothing(shipped):
    findings = shipped("anchoring/described").findings
    assert {(f.verdict, f.estimate, f.interval) for f in findings} == {("undecided", None, None)}
    assert {finding._obstacle for finding in findings} == {"obstacle.means_only"}


@pytest.mark.parametrize(
    ("shipped_file", "source_file", "column", "source_column"),
    [
        ("sparse-attention/moba-paper/curves.csv", "moba_training_curves.csv", "loss", "loss"),
        ("parameter-reuse/kaplan-paper/models.csv", "kaplan_fig17_points.csv", "loss", "test_loss"),
        ("linear-attention/kimi-paper/rl-curves.csv", "kimi_rl_curves.csv", "accuracy", "accuracy_pct"),
        ("linear-attention/kimi-paper/scaling.csv", "kimi_scaling_points.csv", "loss", "loss"),
    ],
)
def test_shipped_numbers_are_the_papers(repo, shared, shipped_file, source_file, column, source_column):
    source = pd.read_csv(shared / "papers" / source_file)
    if "panel" in source:
        source = source[source["panel"].str.endswith("k") & source["panel"].str.contains("-")]
    assert sorted(pd.read_csv(repo / "data" / shipped_file)[column]) == sorted(source[source_column])


def test_shipped_datasets_give_strict_json_and_their_expected_verdicts(repo, shipped, thorough):
    names = [f"{spec.parts[-3]}/{spec.parts[-2]}" for spec in sorted(repo.glob("data/*/*/dataset.yml"))]
    checked = 0
    for name in names if thorough else [name for name in names if name.endswith(("paper", "described"))]:
        findings = [finding.to_dict() for finding in shipped(name).findings]
        json.dumps(findings, allow_nan=False)
        assert all(f["verdict"] == f["expected"] for f in findings if f["expected"]), name
        assert all(f["reason"] and f["next_step"] for f in findings if f["verdict"] == "undecided"), name
        checked += sum(bool(finding["expected"]) for finding in findings)
    assert checked > 3
