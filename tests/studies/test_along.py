"""A score along an axis: published tables, estimates against SciPy's, the audit, and bad input."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import archbook as ab
from archbook.data.along import values_of

STUDIES = "ablation", "sparse-attention", "linear-attention"
LENGTHS = [4096, 8192, 16384, 32768]
RULER = [0.5, -0.6, 1.2, 4.2, 4.9, 5.4]

# The numbers of MInference, SeerAttention-R and Based, laid out as their authors do. data/ has their credit.
RULER_MD = """
| Models       | Claimed | Effective | 4K  | 8K  | 16K | 32K | 64K | 128K | Avg. |
|--------------|---------|-----------|-----|-----|-----|-----|-----|------|------|
| Full-Attention | 262K    | 16K       | 97.2| 91.8| 87.3| 80.8| 77.4| 72.2 | 84.4 |
| Ours         | -       | 32K       | **97.7**| 91.2| **88.5**| **85.0** | **82.3** | **77.6** | **87.0** |
"""
SEER_MD = """
### AIME25

| Model                         | 2k    | 4k    | 6k    | 8k    | Full Attention |
|-------------------------------|-------|-------|-------|-------|----------------|
| Qwen3-4B                      | 45.16 | 58.59 | 61.88 | 62.40 | 66.41          |
| Qwen3-8B                      | 43.30 | 57.81 | 63.07 | 64.22 | 67.86          |
| Qwen3-14B                     | 48.70 | 64.79 | 68.70 | 69.84 | 70.21          |
| DeepSeek-R1-Distill-Qwen-14B  | 39.37 | 48.12 | 50.10 | 50.42 | 50.00          |

### MATH500

| Model                         | 1k    | 2k    | 4k    | 6k    | Full Attention |
|-------------------------------|-------|-------|-------|-------|----------------|
| Qwen3-4B                      | 84.67 | 91.85 | 94.10 | 94.12 | 93.93          |
| Qwen3-8B                      | 83.57 | 91.67 | 94.00 | 94.53 | 94.43          |
| Qwen3-14B                     | 86.12 | 93.02 | 95.12 | 95.40 | 95.22          |
| DeepSeek-R1-Distill-Qwen-14B  | 87.35 | 92.45 | 93.77 | 93.40 | 93.30          |
"""
BASED_MD = """
| *Architecture* | *Size* |*HuggingFace* | *SWDE*| *FDA* | *SQUAD* |
| ---            | ---    | ---          | ---   | ---   | ---     |
| **Based**      | 360m   |[hazyresearch/based-360m](based-360m)  |25.65  |14.34  |24.23    |
| **Mamba**      | 360m   |[hazyresearch/mamba-360m](mamba-360m)  |17.28  |5.90   |24.83    |
| **Attention**  | 360m   |[hazyresearch/attn-360m](attn-360m)    |56.26  |57.89  |27.85    |
| **Based**      | 1.4b   |[hazyresearch/attn-1b](based-1b)    |37.71  |19.06  |29.49    |
| **Mamba**      | 1.4b   |[hazyresearch/attn-1b](mamba-1b)    |28.35  |11.07  |29.42    |
| **Attention**  | 1.4b   |[hazyresearch/attn-1b](attn-1b)    |69.04  |68.87  |35.89    |
"""
SEER = {
    "1k on MATH500": (-8.79, 3.27),
    "2k on MATH500": (-1.97, 1.28),
    "4k on MATH500": (0.03, 0.61),
    "6k on MATH500": (0.14, 0.08),
    "2k on AIME25": (-19.49, 9.70),
    "4k on AIME25": (-6.29, 5.56),
    "6k on AIME25": (-2.68, 3.78),
    "8k on AIME25": (-1.90, 3.58),
}


@pytest.fixture
def written(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def first_offer(run, *command):
    """What the first command that a refusal offers prints."""
    refusal = run("compare", *command, "--json")
    offer = next(line for line in refusal.err.splitlines() if line.startswith("archbook "))
    return run(*shlex.split(offer)[1:])


def seeds(gaps=(0, 0, 0, 0), count=5, noise=0.2):
    """Each run is scored at every length, and has a level of its own."""
    rng, rows = np.random.default_rng(0), []
    for variant in ("dense", "sparse"):
        for seed in range(count):
            scores = 80 - 3 * np.arange(4) + rng.normal(0, noise) + rng.normal(0, noise, 4)
            scores += np.array(gaps) * (variant == "sparse")
            rows += [(variant, seed, *point) for point in zip(LENGTHS, scores, strict=True)]
    return pd.DataFrame(rows, columns=["variant", "seed", "length", "accuracy"])


def answers(count=400, falls=(0, 0, 0, 0.3)):
    """Two models on the same problems at every length."""
    rng, rows = np.random.default_rng(0), []
    hardness = rng.random(count)
    for length, fall in zip(LENGTHS, falls, strict=True):
        for variant, skill in (("dense", 0.8), ("sparse", 0.8 - fall)):
            right = hardness + rng.normal(0, 0.05, count) < skill
            columns = {"model": variant, "item": range(count), "length": length, "correct": right.astype(int)}
            rows.append(pd.DataFrame(columns))
    return pd.concat(rows, ignore_index=True)


def compare(frame, study="ablation", **settings):
    return ab.compare(study, frame, "dense", **{"along": "length", **settings})


def test_ruler_by_the_second_command(run, repo, written, thorough):
    tables = {written("ruler.md", RULER_MD): "Full-Attention"}
    if thorough:
        tables[repo / "data/sparse-attention/minference-ruler/scores.csv"] = "full"
    for path, baseline in tables.items():
        answer = first_offer(run, "sparse-attention", path, "--baseline", baseline)
        assert [gap["estimate"] for gap in answer.findings(kind="gap")] == pytest.approx(RULER)
        assert all(gap["interval"] is None for gap in answer.findings(kind="gap"))
        (slope,) = answer.findings(kind="gap_slope")
        assert slope["estimate"] == pytest.approx(stats.linregress(range(6), RULER).slope)


def test_tokens_kept_by_the_second_command(run, repo, written, thorough):
    tables = {written("seer.md", SEER_MD): "Full Attention"}
    if thorough:
        tables[repo / "data/sparse-attention/seer-tokens-kept/scores.csv"] = "full"
    for path, baseline in tables.items():
        answer = first_offer(run, "sparse-attention", path, "--baseline", baseline)
        for where, right in SEER.items():
            gap = answer.gap(slice=where)
            assert (gap["estimate"], np.ptp(gap["interval"]) / 2) == pytest.approx(right, abs=0.006)
        assert not answer.findings(kind="gap_average")
        assert not answer.findings(slice="1k on AIME25")


def test_recall_by_the_second_command(run, repo, written, thorough):
    tables = {written("based.md", BASED_MD): "Attention"}
    if thorough:
        tables[repo / "data/linear-attention/recall-based/scores.csv"] = "attention"
    for path, baseline in tables.items():
        offered = first_offer(run, "linear-attention", path, "--baseline", baseline)
        findings = offered.findings(kind="gap")
        gaps = [gap["estimate"] for gap in findings if gap["slice"].lower().startswith("1.4b")]
        assert gaps == pytest.approx([-31.3, -49.8, -6.4, -40.7, -57.8, -6.5], abs=0.05)


@pytest.mark.parametrize("study", STUDIES[1:])
@pytest.mark.first(1)
def test_finished_models_need_no_step_or_compute(study, find):
    frame = seeds(gaps=(-3, 0, 0, 0)).query("length == 4096").drop(columns="length")
    report = ab.compare(study, frame, "dense", better=True)
    arms = [frame.query("variant == @name")["accuracy"] for name in ("sparse", "dense")]
    right = stats.ttest_ind(*arms, equal_var=False).confidence_interval()
    assert find(report, "gap").interval == pytest.approx(right)
    assert report.primary.verdict == "contradicted"
    assert list(report.charts()) == ["finished"]


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.first(1)
def test_the_slope_is_of_each_runs_own(study, find):
    frame = seeds(gaps=(0, 0, -0.5, -6))
    report = compare(frame, study, no_worse=2)
    curves = frame.pivot(index=["variant", "seed"], columns="length", values="accuracy")
    slopes = curves.apply(lambda curve: stats.linregress(range(4), curve).slope, axis=1)
    right = stats.ttest_ind(slopes["sparse"], slopes["dense"], equal_var=False).confidence_interval()
    assert find(report, "gap_slope").interval == pytest.approx(right)

    last = stats.ttest_ind(curves.loc["sparse", 32768], curves.loc["dense", 32768], equal_var=False)
    wide = find(report, "gap", slice="32k").simultaneous_interval
    assert wide == pytest.approx(last.confidence_interval(1 - 0.05 / 4))
    assert find(report, "holds_between").interval == (4096, 16384)
    assert report.primary.verdict == "contradicted"
    assert "at most 2 points worse than with dense from length 4k to 16k" in report.answer().html


def test_separate_runs_at_each_value_are_separate_evidence(find):
    frame = seeds(gaps=(0, 1, 2, 3)).assign(seed=range(40))
    cells = frame.groupby(["variant", "length"])["accuracy"]
    weights = np.tile([-0.3, -0.1, 0.1, 0.3], 2) * np.repeat([-1, 1], 4)
    variances = weights**2 * cells.var() / 5
    half = stats.t.ppf(0.975, variances.sum() ** 2 / (variances**2 / 4).sum()) * variances.sum() ** 0.5
    slope = find(compare(frame), "gap_slope")
    assert (slope.estimate, np.ptp(slope.interval) / 2) == pytest.approx((weights @ cells.mean(), half))
    assert slope.failed_runs == 0


def test_an_axis_from_zero_has_a_slope_for_each_unit(find):
    frame = seeds(gaps=(0, 1, 2, 3), noise=1e-4).rename(columns={"length": "layer"})
    frame["layer"] = frame["layer"].map(dict(zip(LENGTHS, [0, 4, 8, 12], strict=True)))
    slope = find(compare(frame, along="layer"), "gap_slope")
    assert slope.estimate == pytest.approx(0.25, abs=1e-3) and "each unit of layer" in slope.quantity


def test_the_stretch_is_the_longest_and_may_be_none(find):
    assert find(compare(seeds((0, -6, 0, 0)), no_worse=2), "holds_between").interval == (16384, 32768)
    assert find(compare(seeds((-6,) * 4), no_worse=2), "holds_between").interval is None
    assert find(compare(seeds(), target=75.5), "holds_between").interval == (4096, 8192)


def test_problems_are_paired_at_each_value_and_give_their_own_slopes(find):
    frame = answers()
    report = compare(frame, "benchmarks", no_worse=0.1)
    right = frame.pivot(index="item", columns=["model", "length"], values="correct")
    differences = right["sparse"] - right["dense"]
    slopes = differences.to_numpy() @ [-0.3, -0.1, 0.1, 0.3]
    scale = 100 if report.primary.unit == "points" else 1
    assert find(report, "gap", slice="32k").estimate == pytest.approx(scale * differences[32768].mean())
    slope = find(report, "gap_slope")
    assert (slope.estimate, slope.n) == (pytest.approx(scale * slopes.mean()), 400)
    assert np.ptp(slope.interval) / 2 == pytest.approx(scale * 1.96 * stats.sem(slopes), rel=0.03)
    assert "along" in report.charts()


def test_one_run_with_its_count_of_problems_has_the_test_sets_noise_alone(find):
    frame = seeds((0, 0, 0, -20), count=1).assign(n_problems=2000)
    gap = find(compare(frame, "linear-attention"), "gap", slice="32k")
    shares = frame.query("length == 32768")["accuracy"] / 100
    half = 196 * np.sqrt((shares * (1 - shares) / 2000).sum())
    assert np.ptp(gap.interval) / 2 == pytest.approx(half, rel=0.01)
    assert "only the test set's noise" in gap.caveat


def test_benchmarks_are_averaged_only_if_all_have_every_value(find):
    frame = pd.concat(
        [seeds((0, 0, 0, -2)).assign(task="qa"), seeds((0, 0, 0, -6), noise=0.3).assign(task="vt")]
    )
    at_32k = frame.query("length == 32768").groupby("variant")["accuracy"].mean()
    average = find(compare(frame), "gap_average", slice="32k")
    assert average.estimate == pytest.approx(at_32k["sparse"] - at_32k["dense"])
    report = compare(frame.query("not (task == 'vt' and length == 32768)"))
    assert "gap_average" not in {finding.kind for finding in report.findings}
    assert "not averaged" in report.to_text()


def test_a_heat_map_holds_at_a_length_only_if_it_does_at_every_depth(find):
    frame = pd.concat([seeds().assign(depth=0), seeds((0, 0, -8, 0), noise=0.3).assign(depth=50)])
    report = compare(frame, along="length,depth", no_worse=2)
    cells = report.findings_frame("gap").set_index(["along", "across"])["estimate"]
    assert len(cells) == 8 and cells.idxmin() == (16384, 50)
    assert find(report, "holds_between").interval == (4096, 8192)
    assert list(report.charts()) == ["heat-map"]


def lose(frame, rows, how):
    if how == "no row":
        return frame[~rows]
    return frame.assign(accuracy=frame["accuracy"].astype(str).mask(rows, how))


@pytest.mark.parametrize(("how", "lost"), [("no row", 2), ("OOM", 5), ("", 5), ("nan", 2), ("no row", 5)])
@pytest.mark.first(2)
def test_a_length_that_an_arm_did_not_survive_never_helps_it(how, lost, tmp_path, find):
    frame = seeds()
    rows = frame.eval(f"variant == 'sparse' and length == 32768 and seed < {lost}")
    lose(frame, rows, how).to_csv(tmp_path / "my.csv", index=False)
    claims = [{"no_worse": 2}, {"kind": "gap_slope", "margin": 1}]
    assert [f.verdict for f in compare(frame, claims=claims).findings if f.claim] == ["supported"] * 6

    report = compare(tmp_path / "my.csv", claims=claims)
    assert report.primary.verdict == "undecided"
    assert find(report, "gap", slice="32k").verdict == "undecided"
    assert find(report, "gap_slope").withheld == ("failures",)
    assert find(report, "holds_between").interval == (4096, 16384)
    assert "length 32k" in report.primary.reason
    assert "Results are missing at length 32k" in report.answer().html
    assert "along" in report.charts() and report.to_markdown()


@pytest.mark.parametrize("cell", ["OOM", "-", ""])
@pytest.mark.first(1)
def test_a_wide_table_keeps_the_cell_that_was_not_survived(cell, written, find):
    path = written("ruler.md", RULER_MD.replace("**77.6**", cell))
    report = ab.compare("sparse-attention", path, "Full-Attention", along="length", metric="accuracy")
    assert find(report, "gap", slice="128K").estimate is None
    assert "There is no result for Ours at length 128K" in " ".join(report.to_text().split())


def test_a_model_with_no_answers_at_a_length_is_not_supported_there(find):
    frame = answers(falls=(0, 0, 0, 0)).query("not (model == 'sparse' and length == 16384)")
    report = compare(frame, "benchmarks", no_worse=10, unit="fraction")
    assert report.primary.verdict == "undecided"
    assert find(report, "holds_between").interval == (4096, 8192)
    assert "no result for sparse at length 16k" in " ".join(report.to_text().split())


@pytest.mark.parametrize(
    ("audit", "columns"),
    [
        ("settings", {"lr": [1e-3, 3e-3]}),
        ("settings", {"num_fewshot": [0, 5]}),
        ("budget", {"epochs": [1, 4]}),
    ],
)
def test_an_unfair_comparison_has_no_verdict_slope_or_stretch(audit, columns, find):
    frame = seeds((3, 4, 5, 6))
    frame = frame.assign(**{name: np.repeat(values, 20) for name, values in columns.items()})
    report = compare(frame, claims=[{"better": True}, {"kind": "gap_slope", "above": 0}])
    assert report.primary.withheld == find(report, "gap_slope").withheld == (audit,)
    assert find(report, "holds_between").interval is None


def test_spellings_of_one_length_are_one_value():
    frame = seeds().astype({"length": str})
    frame.loc[frame["variant"] == "sparse", "length"] = ["4K", "8k", "16K", "32k"] * 5
    assert compare(frame).findings_frame("gap").dropna(subset="low")["along"].tolist() == LENGTHS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.replace({"length": {8192: "long"}}), "'length' should hold numbers.*'long'"),
        (lambda f: f.assign(length=f["length"].mask(f.index == 21)), "some rows of sparse have no 'length'"),
        (lambda f: f.query("length == 4096"), "only the value 4096, and an axis needs two"),
        (lambda f: f.replace({"length": {8192: 4096}}), "length 4096.* has 2 different results"),
        (lambda f: f.replace({"length": {8192: "4k"}}), "dense has 2 results at length 4096"),
        (lambda f: f.drop(columns="seed"), "dense has 5 results at length 4096.*column called seed"),
        (lambda f: f.rename(columns={"length": "lenght"}), "no column 'length'. Did you mean 'lenght'"),
    ],
)
def test_a_bad_axis_gets_a_clear_error(change, message, tmp_path):
    change(seeds()).to_csv(tmp_path / "my.csv", index=False)
    with pytest.raises(ab.InputError, match=f"my.csv.*{message}"):
        compare(tmp_path / "my.csv")


def test_a_wide_table_with_a_value_twice_is_refused(written):
    path = written("ruler.md", RULER_MD.replace("| 8K ", "| 4K "))
    with pytest.raises(ab.InputError, match="4K"):
        ab.compare("sparse-attention", path, "Full-Attention", along="length")


def test_problems_that_are_pooled_over_lengths_are_offered_the_axis():
    report = ab.compare("benchmarks", answers(50), "dense")
    assert any("--along length" in note for note in report.notes)


@pytest.mark.parametrize("along", ["length", "size"])
def test_a_perplexity_that_explodes_along_the_axis_is_a_result(along, find):
    frame = pd.DataFrame({"variant": np.repeat(["dense", "window"], 4), along: LENGTHS * 2})
    report = compare(frame.assign(ppl=[10.1, 9.9, 9.8, 9.7, 10.2, 10, 9.9, 909.7]), along=along)
    assert find(report, "gap", slice="32k").estimate == pytest.approx(900)


def markdown(*rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:], ""])


@pytest.mark.parametrize("form", ["{} pairs", "B={}", "@ {}", "L{}", "Layer {}", "kv_{}", "{} tokens"])
@pytest.mark.first(2)
def test_headers_that_name_their_axis_are_values(form, run, written):
    header = ["Model", *map(form.format, (4, 8, 32))]
    path = written("my.md", markdown(header, ["dense", 91.5, 90, 88], ["linear", 90.5, 87, 81]))
    answer = first_offer(run, "linear-attention", path, "--baseline", "dense")
    assert {gap["slice"]: gap["estimate"] for gap in answer.findings(kind="gap")} == {
        "4": -1,
        "8": -3,
        "32": -7,
    }
    assert answer.findings(kind="gap_slope")[0]["estimate"] == pytest.approx(-2)


@pytest.mark.parametrize(
    ("labels", "right"),
    [
        ("4k 8k 128k", [4000, 8000, 128000]),
        ("512 1K 2K", [512, 1024, 2048]),
        ("512k 1M", [2**19, 2**20]),
        ("4096 4k 8k", [4096, 4096, 8192]),
        ("512 1k 10k", [512, 1000, 10000]),
        ("128M 256M 1B", [128e6, 256e6, 1e9]),
        ("L0 L12", [0, 12]),
        ("seed1 seed=2 pass@1 top-5 gpt2", []),
    ],
)
def test_what_a_value_is_read_as(labels, right):
    assert list(values_of(labels.split()).values()) == right


@pytest.mark.parametrize(
    ("axis", "plain", "right"),
    [
        ("budget", 1024, [9, 3, 0]),
        ("loops", 128, [9, 3, 0]),
        ("budget", 128, [9, None, None]),
        ("length", 1024, [None, None, 0]),
    ],
)
def test_a_baseline_is_level_only_at_the_plain_end_of_the_variants_setting(axis, plain, right):
    rows = [("dense", plain, 20.5), ("evict", 128, 29.5), ("evict", 512, 23.5), ("evict", 1024, 20.5)]
    report = compare(pd.DataFrame(rows, columns=["method", axis, "ppl"]), along=axis)
    assert [finding.estimate for finding in report.findings if finding.kind == "gap"] == right


def test_the_budget_is_offered_as_the_axis_and_not_the_memory_that_it_takes(run, written):
    rows = [("full", 1024, 20.5, 32.5)]
    for name, step in (("evict", 1), ("window", 2)):
        rows += [(name, size, 20.25 + step * 1024 / size, size / 32 + 0.5) for size in (256, 512, 1024)]
    path = written("my.md", markdown(["Method", "Budget", "PPL", "KV cache (MB)"], *rows))
    answer = first_offer(run, "sparse-attention", path, "--baseline", "full")
    assert answer.gap(variant="window", slice="256")["estimate"] == 7.75


def test_probes_with_a_column_for_each_model_by_the_second_command(run, written):
    rows = [("L0", "50%", "50%", "0%"), ("L4", "70%", "74%", "+4%"), ("L8", "81%", "89%", "+8%")]
    path = written("my.md", markdown(["Layer", "Base", "Tuned", "Difference"], *rows))
    answer = first_offer(run, "anchoring", path, "--baseline", "Base")
    assert [gap["estimate"] for gap in answer.findings(kind="gap")] == [0, 4, 8]
    assert answer.findings(kind="gap_slope")[0]["estimate"] == pytest.approx(1)


def test_a_tie_between_single_runs_is_not_called_unfair():
    text = " ".join(compare(seeds((0, 0, 0, -2), count=1, noise=0)).to_text().split())
    assert "2.00" in text and "not fairly" not in text and "audit doubts" not in text


def test_tables_under_one_heading_go_by_their_captions(written):
    tables = [markdown(["Model", "1K", "2K"], ["dense", 90, 80], ["linear", 89, last]) for last in (70, 60)]
    path = written("my.md", "# Results\n**Numbers**, in %:\n\n{}\n**Words:**\n\n{}".format(*tables))
    gaps = compare(path, "linear-attention").findings_frame("gap").set_index("slice")["estimate"]
    assert (gaps["2K on Numbers"], gaps["2K on Words"]) == (-10, -20)


def test_a_notebook_is_told_what_stands_for_a_flag():
    frame = seeds().rename(columns={"accuracy": "loss"}).assign(tokens=1e9)
    with pytest.raises(ab.InputError, match="--set params=") as caught:
        ab.load("parameter-reuse", frame, "dense")
    assert "constants for --set" in caught.value._render_traceback_()[-1]


def test_a_verdict_about_one_variant_stands_beside_that_variant_alone():
    rows = [
        (arm, seed, length, score + seed / 10 + len(arm) * seed**2 / 100)
        for arm, score in {"full": 90, "poor": 20, "good": 90.5}.items()
        for seed in range(4)
        for length in (1, 2, 4)
    ]
    frame = pd.DataFrame(rows, columns=["variant", "seed", "length", "accuracy"])
    claims = [{"variant": "good", "no_worse": 3}]
    text = ab.compare("ablation", frame, "full", along="length", claims=claims).to_text()
    headline = " ".join(text.partition("supported:")[2].partition("The claim")[0].split())
    assert "good" in headline and "poor" not in headline and "1 more variant" in headline
