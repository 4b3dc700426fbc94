"""What a page's answer must tell a reader, beyond its primary claim."""

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import stats

import archbook
from archbook.findings.highlights import highlights


def shown(block):
    return BeautifulSoup(block.html, "html.parser")


def test_the_time_that_a_variant_saves_stands_beside_its_loss(shipped):
    (costs,) = highlights((mudd := shipped("ablation/mudd-speedrun"))._result)
    ratios = {gap.variant: gap.estimate.value for gap in costs.facts["ratios"]}
    assert ratios["this_pr_v3"] == pytest.approx(0.9671, abs=1e-4)
    assert "0.967 with MUDD v3" in shown(mudd.answer()).text


def test_an_average_names_the_one_clear_benchmark_and_asks_for_no_more_sizes_than_exist(shipped):
    (clear,) = highlights((pythia := shipped("ablation/pythia-deduplication"))._result)
    assert [gap.slice for gap in clear.facts["gaps"]] == ["lambada_openai"]
    assert "LAMBADA" in shown(pythia.answer()).text
    assert "more sizes" not in shown(pythia.answer()).text


def test_sizes_that_both_arms_have_are_offered_as_pairs(run, repo):
    scores = repo / "data/ablation/pythia-deduplication/scores.csv"
    refusal = run("compare", "ablation", scores, "--baseline", "standard", "--better").err
    assert "--pair size" in next(line for line in refusal.splitlines() if line.startswith("archbook "))


def test_the_margin_slider_is_on_the_test_that_is_claimed_first(shipped):
    text = shown(shipped("anchoring/lab-smollm2-1.7b").margin()).text
    assert "AUC effect" in text
    assert "−8.2" in text
    assert "−5.9" not in text  # TriviaQA's knockout effect


def test_readings_from_a_description_are_not_stated_as_a_finding(shipped):
    assert (
        shown(shipped("anchoring/described").answer()).select_one(".ab-headline").text.startswith("Unchecked")
    )


def short_variant(**columns):
    return pd.DataFrame(
        {
            "variant": name,
            "seed": seed,
            "step": step,
            "loss": 3 + 5 / step**0.5 - gain + seed / 200,
            **columns,
        }
        for name, gain, end in (("base", 0, 1000), ("new", 0.05, 600))
        for seed in range(3)
        for step in range(100, end + 1, 100)
    )


def test_an_accepted_audit_stands_right_under_the_headline():
    report = archbook.compare("ablation", short_variant(), "base", better=True, accept={"budget": "Cheaper."})
    box = shown(report.answer()).select_one(".ab-answer")
    assert box["data-verdict"] == "supported"
    assert "Cheaper." in box.select_one(".ab-headline + .ab-accepted").text


def test_with_a_whole_arm_unfinished_accept_is_said_to_be_idle_and_the_way_out_works():
    runs = short_variant(planned_steps=1000)
    text = archbook.compare(
        "ablation", runs, "base", better=True, accept={"failures": "Pre-empted."}
    ).to_text()
    assert "Accepting failures changes nothing" in text
    assert "--at common" in " ".join(text.split())
    gap = archbook.compare("ablation", runs, "base", better=True, at="common").findings[0]
    assert (gap.estimate, gap.verdict) == (pytest.approx(-0.05), "supported")


def test_a_swap_is_paired_by_document_and_by_nothing_else(repo):
    losses = pd.read_csv(repo / "data/sparse-attention/swap-smollm2-135m/losses.csv")
    last = losses.query("slice == '7k-8k'").pivot(index="document", columns="variant", values="loss")
    losses = losses.query("slice in ('6k-7k', '7k-8k')").rename(columns={"document": "file"})
    two_files = losses[losses["file"].isin(last.index[:2])]
    with pytest.raises(archbook.InputError, match="only on 'document'"):
        archbook.compare("sparse-attention", two_files, "full", pair="file")
    keys = {"pair": "document", "columns": {"document": "file"}}
    findings = archbook.compare("sparse-attention", losses, "window-first", **keys).findings
    gap = next(f for f in findings if (f.variant, f.slice) == ("moba-first", "7k-8k"))
    expected = stats.ttest_rel(last["moba-first"], last["window-first"]).confidence_interval()
    assert gap.interval == pytest.approx(expected)
    assert gap.interval[1] < 0
