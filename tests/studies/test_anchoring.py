import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import mannwhitneyu

import archbook
from archbook.report.html import count_figures


def items(reliance=0.0, n=400, share_right=0.4, skill=2.0):
    """Half of the items lose `reliance` logits of confidence whenever their question is disturbed."""
    rng, layers = np.random.default_rng(0), 4
    correct = rng.random(n) < share_right
    logits = skill * (correct[:, None] - 0.5) + rng.normal(size=(n, layers))
    loss = reliance * (np.arange(n) % 2)[:, None] * np.sign(logits)
    frames = [
        pd.DataFrame(
            {
                "item": np.repeat([f"q{index}" for index in range(n)], layers),
                "layer": np.tile(np.arange(1, layers + 1), n),
                "condition": condition,
                "p_clean": expit(logits).ravel(),
                "p_after": expit(
                    logits - (condition != "random") * loss + rng.normal(size=logits.shape)
                ).ravel(),
                "correct": np.repeat(correct, layers).astype(int),
            }
        )
        for condition in ("question", "random", "patch")
    ]
    return pd.concat(frames, ignore_index=True).assign(model="m", dataset="d")


def verdicts(frame):
    return [finding.verdict for finding in archbook.compare("anchoring", frame).findings]


def test_real_reliance_is_found_and_noise_is_not():
    assert verdicts(items(reliance=2)) == ["supported"] * 3
    assert verdicts(items()) == ["undecided"] * 3


def test_the_knockout_effect_follows_the_definition_of_delta_p(find):
    frame = items(reliance=1)
    change = 100 * (frame["p_after"] - frame["p_clean"]) * np.where(frame["p_clean"] >= 0.5, 1, -1)
    means = change.groupby(frame["condition"]).mean()
    finding = find(archbook.compare("anchoring", frame.sample(frac=1, random_state=0)), "knockout_effect")
    assert (finding.estimate, finding.slice, finding.n) == (
        pytest.approx(means["question"] - means["random"]),
        "m/d",
        400,
    )


def test_the_auc_effect_is_the_mean_difference_of_mann_whitneys_u(find):
    def auc(rows):
        right, wrong = (rows["p_after"][rows["correct"] == grade] for grade in (1, 0))
        return 100 * mannwhitneyu(right, wrong).statistic / len(right) / len(wrong)

    frame = items(reliance=1).round({"p_after": 1})  # with ties
    means = frame.groupby(["condition", "layer"]).apply(auc).groupby("condition").mean()
    finding = find(archbook.compare("anchoring", frame.sample(frac=1, random_state=0)), "auc_effect")
    assert (finding.estimate, finding.role) == (pytest.approx(means["question"] - means["random"]), "primary")


def test_a_probe_that_grows_surer_as_it_loses_its_signal_is_seen_to_need_the_question(find):
    frame = items(n=1000, share_right=0.05)
    frame["p_clean"] /= 10  # it calls every answer wrong
    blind = np.random.default_rng(1).uniform(0, 0.01, len(frame))
    frame["p_after"] = np.where(frame["condition"] == "question", blind, frame["p_after"] / 10)
    report = archbook.compare("anchoring", frame)
    assert [find(report, kind).verdict for kind in ("auc_effect", "knockout_effect")] == [
        "supported",
        "contradicted",
    ]


def test_without_grades_there_is_no_auc_effect():
    findings = archbook.compare("anchoring", items(reliance=2).drop(columns="correct")).findings
    assert [(f.kind, f.role) for f in findings] == [
        ("knockout_effect", "primary"),
        ("reliance_gap", "secondary"),
    ]


@pytest.mark.parametrize("kind", ["auc_effect", "knockout_effect"])
def test_items_of_one_subject_are_one_unit(kind, find):
    frame = items(reliance=1)
    copies = pd.concat(frame.assign(subject=frame["item"], item=frame["item"] + copy) for copy in "abc")
    once, thrice = (find(archbook.compare("anchoring", f), kind) for f in (frame, copies))
    assert (thrice.interval, thrice.n) == (pytest.approx(once.interval), 400)


@pytest.mark.parametrize(
    ("setting", "why"),
    [
        ({"share_right": 0.04}, "30 right answers"),
        ({"share_right": 0}, "30 right answers"),
        ({"skill": 0}, "chance"),
    ],
)
def test_a_probe_that_cannot_be_trusted_decides_nothing(setting, why):
    for finding in archbook.compare("anchoring", items(reliance=2, **setting)).findings:
        assert (finding.verdict, finding.testable) == ("undecided", False)
        assert why in finding.reason


def test_without_a_patch_the_reliance_gap_is_not_judged():
    assert verdicts(items(reliance=2).query("condition != 'patch'")) == [
        "supported",
        "supported",
        "undecided",
    ]


def test_an_incomplete_item_is_named(find):
    report = archbook.compare("anchoring", items().drop(index=5))
    assert find(report, "knockout_effect").n == 399
    assert any("q1" in note for note in report.notes)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("p_after", 55.0, "from 0 to 1"),
        ("condition", "rand", "question, random or patch"),
        ("layer", 2, "more than one"),
    ],
)
def test_a_bad_row_is_named(column, value, message):
    frame = items()
    frame.loc[0, column] = value
    with pytest.raises(archbook.InputError, match=f"item q0.*{message}"):
        archbook.compare("anchoring", frame)


def test_the_page_has_the_split_its_control_and_labelled_noise():
    page = archbook.compare("anchoring", items(reliance=2)).to_html()
    assert count_figures(page) == 9
    assert page.index('id="figure-judged"') < page.index('id="figure-delta-p-question"')
    assert "as many random tokens are blocked" in page
    assert "Simulated, not measured" in page


def test_questions_entered_twice_are_no_replicates():
    frame = items(reliance=2)
    twice = pd.concat([frame, frame.assign(item=frame["item"] + "b")])
    assert verdicts(twice) == ["undecided"] * 3
    assert verdicts(twice.assign(subject=twice["item"].str.rstrip("b"))) == ["supported"] * 3


@pytest.mark.parametrize("columns", [{"variant": "arm"}, {"model": "arm", "dataset": "quiz"}])
def test_a_probes_scores_with_no_knockout_get_the_command_that_takes_them(columns, tmp_path, run):
    rows = pd.DataFrame(
        {"arm": arm, "quiz": "q", "seed": seed, "layer": layer, "auc": 0.6 + layer / 50 + lift + seed / 999}
        for arm, lift in (("base", 0), ("tuned", 0.05))
        for seed in range(3)
        for layer in range(1, 5)
    )
    rows = rows.assign(**{name: rows[source] for name, source in columns.items()}).drop(
        columns=["arm", "quiz"]
    )
    rows.to_csv(tmp_path / "probes.csv", index=False)
    refusal = run("compare", "anchoring", tmp_path / "probes.csv", "--baseline", "base").err
    offer = next(line.split() for line in refusal.splitlines() if line.strip().startswith("archbook "))
    assert [gap["slice"] for gap in run(*offer[1:], "--json").findings(kind="gap")] == [*"1234"]


def test_a_faulty_knockout_is_not_sent_elsewhere():
    with pytest.raises(archbook.InputError, match="no column gives dataset") as raised:
        archbook.compare("anchoring", items().drop(columns="dataset"))
    assert "ablation" not in str(raised.value)
