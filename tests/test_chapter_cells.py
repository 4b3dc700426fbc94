"""Each chapter's cells, executed in this process: what they work out in view is what the findings say.

A chapter shows an estimate as a frame with `kind`, `variant`, `slice`, `estimate`, `low` and `high`.
"""

import ast
import itertools
import re
from functools import cache
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
import yaml
from scipy.special import expit

import archbook as ab
from archbook.book.contents import Contents
from archbook.book.layout import Book
from archbook.report.html import svg
from archbook.report.html.figures import figures_in
from archbook.studies.scaling_law.law_findings import COEFFICIENTS

BOOK = Book(Path(__file__).parents[1])
MOST_LINES = 12
FEW_PAGES = {"moba-paper", "swap-smollm2-360m", "kimi-paper", "described"}
KEYS, NUMBERS = ["kind", "variant", "slice"], ["estimate", "low", "high"]
A_DRAWING = '<svg><g class="mark-line role-mark"><path d="M0,0L1,1"/></g></svg>'


@cache
def code_of(source):
    cells = nbformat.read(BOOK.root / source, 4).cells
    return [cell for cell in cells if cell.cell_type == "code"]


PAGES = [
    page
    for page in Contents(BOOK, print).pages
    if page.dataset and any("ab.load(" in cell.source for cell in code_of(page.source))
]


def execute(source, **parameters):
    """The names that the cells leave, and the HTML that they show."""
    shown = []
    names = {"display": lambda *blocks: shown.extend(blocks)}
    for cell in code_of(source):
        tree = ast.parse(cell.source.replace("%load_ext archbook", ""))
        last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else ast.Constant(None)
        exec(compile(tree, source, "exec"), names)
        shown.append(eval(ast.unparse(last), names))
        if "parameters" in cell.metadata.get("tags", ()):
            assert parameters.keys() <= names.keys()
            names |= parameters
    return names, "".join(getattr(block, "html", "") for block in shown)


def hold_to_the_findings(names):
    """Returns the kinds that were worked out in view. Only the findings' own frames have a `verdict`."""
    frames = [value for value in names.values() if isinstance(value, pd.DataFrame)]
    derived = [
        frame for frame in frames if {"kind", "estimate"} <= {*frame.columns} and "verdict" not in frame
    ]
    findings = names["report"].findings_frame().dropna(subset="estimate")
    for frame, kind in itertools.product(frames, COEFFICIENTS):
        columns = {kind: "estimate", f"{kind}_low": "low", f"{kind}_high": "high"}
        if columns.keys() <= {*frame.columns}:  # a column for each kind, as of a law's coefficients
            derived.append(frame.dropna(subset=kind).rename(columns=columns).assign(kind=kind))
    findings = findings.fillna({"variant": "all", "slice": "all"}).drop_duplicates(KEYS).set_index(KEYS)
    for frame in derived:
        frame = frame.reindex(columns=KEYS + NUMBERS).astype(dict.fromkeys(KEYS, object))
        frame = frame.fillna({"variant": "all", "slice": "all"}).set_index(KEYS)
        right = findings.loc[frame.index, NUMBERS].to_numpy(float)
        assert frame.to_numpy(float) == pytest.approx(right, rel=1e-8, nan_ok=True)
    return {kind for frame in derived for kind in frame["kind"]}


@pytest.fixture(autouse=True)
def _charts_drawn_only_if_thorough(thorough, monkeypatch):
    """Charts are always built, but checking each part's schema and drawing SVG take most of a page's time."""
    if not thorough:
        monkeypatch.setattr("altair.utils.schemapi.DEBUG_MODE", False)
        monkeypatch.setattr(svg, "_converter", lambda spec: A_DRAWING)


def pytest_generate_tests(metafunc):
    """Every page and design under --thorough, and else a few of each."""
    thorough = metafunc.config.getoption("thorough")
    if "page" in metafunc.fixturenames:
        pages = [page for page in PAGES if thorough or Path(page.dataset).name in FEW_PAGES]
        assert thorough or len(pages) == len(FEW_PAGES)
        metafunc.parametrize("page", pages, ids=lambda page: page.docname)
    if "design" in metafunc.fixturenames:
        every, few = DESIGNS_OF[metafunc.function]
        metafunc.parametrize("design", list(every) if thorough else few)


def test_what_a_page_works_out_is_what_it_finds(page):
    names, html = execute(page.source, dataset=str(BOOK.root / page.dataset))
    derived = hold_to_the_findings(names)
    if any(finding.estimate is not None for finding in names["report"].findings):  # group means give none
        assert names["report"].primary.kind.removesuffix("_family") in derived
    assert names["report"].to_json() == ab.open_page(BOOK.root / page.dataset).to_json()
    assert 'class="ab-answer"' in html and 'class="ab-figure"' in html


@pytest.mark.parametrize("source", sorted({page.source for page in PAGES}))
def test_cells_are_short_and_draw_no_section_by_name(source):
    for cell in code_of(source):
        assert ".show(" not in cell.source
        assert len([line for line in cell.source.splitlines() if line]) <= MOST_LINES


def ladder(sizes=(1, 2, 4, 8), cost=1.0, seeds=1, name="sparse", gap=0.02):
    rng = np.random.default_rng(len(name))
    return pd.DataFrame(
        {"variant": name, "size": f"{size}M", "seed": seed, "compute": cost * share * size**2}
        | {"loss": 3 * (share * size**2) ** -0.05 * np.exp(gap + rng.normal(0, 0.002))}
        for size in sizes
        for seed in range(seeds)
        for share in (0.25, 0.5, 0.75, 1)
    )


DENSE = ladder(name="dense", gap=0)
DESIGNS = {
    "cheaper": [DENSE, ladder(cost=0.7)],
    "no size shared": [DENSE, ladder((1.5, 3, 6))],
    "two sizes": [DENSE, ladder((1, 2))],
    "one size": [ladder((1,), name="dense", gap=0), ladder((1,))],
    "seeds, one diverged": [DENSE, ladder(seeds=2).assign(loss=lambda f: f["loss"].mask(f.index == 7))],
    "finals alone": [DENSE[3::4], ladder()[3::4]],
    "one arm stops early": [DENSE, ladder(), ladder(name="shorter").query("index % 4 < 3")],
    "five variants": [DENSE, *(ladder(name="v" * length, gap=length / 100) for length in (1, 2, 3, 4, 6))],
}


def test_sparse_attention_on_other_peoples_runs(design, tmp_path):
    pd.concat(DESIGNS[design]).to_csv(tmp_path / "my.csv", index=False, na_rep="nan")
    given = {"dataset": str(tmp_path / "my.csv"), "baseline": "dense", "margin": 1}
    names, html = execute("chapters/sparse-attention.ipynb", **given)
    assert "gap" in hold_to_the_findings(names)
    assert 'id="figure-scaling"' in html and 'id="figure-scaling"' in names["report"].whole().html


def learning(name, seeds=3, last=100, every=10, gap=0.0, **columns):
    rng = np.random.default_rng(len(name))
    return pd.DataFrame(
        {"variant": name, "seed": seed, "step": step, "accuracy": 30 + gap + step / 5 + rng.normal()}
        for seed in range(seeds)
        for step in range(0, last + 1, every)
    ).assign(**columns)


def blown(runs):
    return runs.assign(accuracy=runs["accuracy"].mask(runs["step"] > 50))


SOFTMAX, LINEAR = learning("softmax"), learning("linear", gap=2)
BOTH = pd.concat([SOFTMAX, LINEAR], ignore_index=True)
ENDS = BOTH.query("step == 100").groupby(["variant", "step"])["accuracy"]
LEARNING = {
    "seeds": BOTH,
    "one seed": BOTH.query("seed == 0").drop(columns="seed").assign(n_problems=30),
    "a seed diverged": BOTH.assign(accuracy=BOTH["accuracy"].mask(BOTH.index > 62)),
    "an arm diverged": pd.concat([BOTH, blown(learning("bad"))]),
    "one arm stops early": pd.concat([BOTH, learning("shorter", last=60)]),
    "other steps": pd.concat([SOFTMAX, learning("linear", every=4)]),
    "a task that one arm lacks": pd.concat([BOTH.assign(task="a"), learning("softmax", gap=9, task="b")]),
    "finals alone": BOTH.query("step == 100"),
    "folds": BOTH.assign(seed="fold" + BOTH["seed"].astype(str)),
    "all perfect": BOTH.assign(accuracy=BOTH["accuracy"].mask(BOTH["step"] > 50, 100)),
    "means and deviations": ENDS.agg(accuracy="mean", std="std", n="size").reset_index(),
    "a loss": BOTH.assign(accuracy=100 / BOTH["accuracy"]).rename(columns={"accuracy": "val_loss"}),
}


def test_linear_attention_on_other_peoples_runs(design, tmp_path):
    LEARNING[design].to_csv(tmp_path / "my.csv", index=False, na_rep="nan")
    given = {"dataset": str(tmp_path / "my.csv"), "baseline": "softmax", "margin": 1}
    names, html = execute("chapters/linear-attention.ipynb", **given)
    assert "gap" in hold_to_the_findings(names)
    assert 'id="figure-gaps"' in html and 'id="figure-gaps"' in names["report"].whole().html


def test_linear_attention_works_out_the_interval_for_planned_looks(tmp_path):
    pd.concat([learning("softmax", 6), learning("linear", 6)]).to_csv(tmp_path / "my.csv", index=False)
    keys = "title: T\nevidence: simulated\nbaseline: softmax\nfiles: [my.csv]\nup_to: 10\n"
    (tmp_path / "dataset.yml").write_text(keys)
    names, html = execute("chapters/linear-attention.ipynb", dataset=str(tmp_path))
    assert "gap" in hold_to_the_findings(names) and 'id="figure-looks"' in html


def probed(count=150, layers=3):
    rng = np.random.default_rng(0)
    names = {"item": range(count), "layer": range(layers), "condition": ["question", "random", "patch"]}
    items = pd.MultiIndex.from_product(names.values(), names=names).to_frame(index=False)
    items["correct"] = items["item"] % 2
    logit = 2 * items["correct"] - 1 + rng.normal(size=count * layers).repeat(3)
    after = logit * np.where(items["condition"] == "random", 1, 0.3) + rng.normal(size=len(items))
    return items.assign(model="m", dataset="d", p_clean=expit(logit), p_after=expit(after))


ITEMS = probed()
PROBES = {
    "subjects, and two models": pd.concat([ITEMS, ITEMS[90:].assign(model="7")]).eval("subject = item // 2"),
    "ungraded, with no patch": ITEMS.drop(columns="correct").query("condition != 'patch'"),
    "incomplete": ITEMS.drop(index=[0, 20]),
    "one clean pass": ITEMS.assign(p_clean=ITEMS["p_clean"].where(ITEMS["condition"] == "question")),
    "too few": probed(24, 1),
    "no control": ITEMS.query("condition == 'question'"),
}


def test_anchoring_on_other_peoples_items(design, tmp_path):
    PROBES[design].to_csv(tmp_path / "my.csv", index=False)
    names, html = execute("chapters/anchoring.ipynb", dataset=str(tmp_path / "my.csv"), baseline="random")
    estimated = {finding.kind for finding in names["report"].findings if finding.estimate is not None}
    assert hold_to_the_findings(names) == estimated
    assert all('id="figure-delta-p-question"' in page for page in (html, names["report"].whole().html))
    assert html.count('class="ab-figure"') <= 6, "Related panels stand side by side, to keep the page short."

    # On the page that these data get, each term is defined, in italics, where its prose first uses it.
    sections = {f"needs-{name}" for name in names["report"]._sections}
    cells = nbformat.read(BOOK.root / "chapters/anchoring.ipynb", 4).cells
    shown = [
        cell
        for cell in cells
        if cell.cell_type == "markdown" and {*cell.metadata.get("tags", ())} <= sections
    ]
    prose = re.sub(r"(?m)^#.*", "", "\n".join(cell.source for cell in shown))
    for term in (
        "AUC",
        "Q-Anchored",
        "A-Anchored",
        "logit",
        "patch",
        "subject",
        "slice",
        "cross-fitted",
        "control",
    ):
        assert prose[prose.index(term) - 1 :].startswith(f"*{term}*"), term


@pytest.mark.slow
def test_in_a_kernel_a_chapter_finds_files_beside_it_and_datasets_from_the_books_root(tmp_path):
    (tmp_path / "_toc.yml").touch()
    (folder := tmp_path / "chapters").mkdir()
    (dataset := tmp_path / "data/sparse-attention/mine").mkdir(parents=True)
    for place in (folder, dataset):
        pd.concat(DESIGNS["cheaper"]).to_csv(place / "my.csv", index=False)
    (dataset / "dataset.yml").write_text("title: T\nevidence: simulated\nbaseline: dense\nfiles: [my.csv]\n")

    # The chapter's opening cells: on the file, then on the dataset, and then with a misspelt baseline.
    notebook = nbformat.read(BOOK.root / "chapters/sparse-attention.ipynb", 4)
    parameters, load = code_of("chapters/sparse-attention.ipynb")[:2]
    notebook.cells = [parameters, load]
    for change in ("dataset = 'data/sparse-attention/mine'", "baseline = 'dens'"):
        notebook.cells.append(nbformat.v4.new_code_cell(load.source.replace("%load_ext archbook", change)))
    nbformat.write(notebook, tmp_path / "in.ipynb")
    given = {"dataset": "my.csv", "baseline": "dense"}
    with pytest.raises(papermill.PapermillExecutionError):
        papermill.execute_notebook(tmp_path / "in.ipynb", tmp_path / "out.ipynb", given, cwd=folder)

    cells = nbformat.read(tmp_path / "out.ipynb", 4).cells
    *answers, (error,) = (cell.outputs for cell in cells if "ab.load(" in cell.source)
    assert len(answers) == 2
    for outputs in answers:
        assert {output.output_type for output in outputs} <= {"execute_result", "display_data"}
        assert "with sparse than with dense" in outputs[0].data["text/html"]
    assert re.match("InputError: .*The baseline 'dens'", error.traceback[0])


def reusing(name="loop", sizes=(1, 2, 4, 8), budgets=(20,), seeds=1, reuse=2):
    rng, rows = np.random.default_rng(len(name)), []
    for size, budget, seed in itertools.product(sizes, budgets, range(seeds)):
        params, tokens = 1e7 * size, 1e7 * size * budget
        loss = (1.8 + 480 / (params * reuse**0.4) ** 0.35 + 2100 / tokens**0.37) * rng.normal(1, 0.002)
        rows.append((name, seed, params, reuse, tokens, loss))
    return pd.DataFrame(rows, columns=["variant", "seed", "params", "reuse", "tokens", "loss"])


PLAIN = reusing("dense", (1, 2, 4, 8, 16), reuse=1)
PLAIN_GRID = reusing("dense", (1, 2, 4, 8, 16), (10, 20, 40), reuse=1)
REUSE_DESIGNS = {
    "finished models": pd.concat([PLAIN, reusing()]).drop(columns="tokens"),
    "stored alone": pd.concat([PLAIN, reusing()]).drop(columns="reuse"),
    "tokens grow": pd.concat([PLAIN, reusing(), reusing("more", reuse=4)]),
    "one size": pd.concat([PLAIN[:1], reusing(sizes=[1], seeds=2)]),
    "one diverged": pd.concat([PLAIN, reusing(seeds=2).assign(loss=lambda f: f["loss"].mask(f.index == 3))]),
    "an arm diverged": pd.concat([PLAIN, reusing(), reusing("lost").assign(loss=np.nan)]),
    "a grid": pd.concat([PLAIN_GRID, reusing(budgets=(10, 20, 40), seeds=2)]),
    "a grid of the baseline alone": pd.concat([PLAIN_GRID, reusing()]).drop(columns="reuse"),
    "off the grid": pd.concat([PLAIN_GRID, reusing(sizes=(1, 2), budgets=(20, 200))]),
}


def test_parameter_reuse_on_other_peoples_runs(design, tmp_path):
    REUSE_DESIGNS[design].to_csv(tmp_path / "my.csv", index=False, na_rep="nan")
    given = {"dataset": str(tmp_path / "my.csv"), "baseline": "dense", "margin": 1}
    names, html = execute("chapters/parameter-reuse.ipynb", **given)
    assert "gap_stored" in hold_to_the_findings(names)
    for page in (html, names["report"].whole().html):
        assert 'id="figure-loss-by-parameters"' in page and "<tbody></tbody>" not in page
        assert ("Stored: each weight counted once" in page) == (design != "one size")
        assert ('id="figure-gap-by-tokens"' in page) == ("grid" in design)


def test_a_score_along_an_axis_is_sent_to_its_own_notebook():
    given = {
        "dataset": str(BOOK.root / "data/sparse-attention/minference-ruler/scores.csv"),
        "baseline": "full",
    }
    with pytest.raises(ab.InputError, match=r"chapters/sparse-attention-along\.ipynb, with -p along length"):
        execute("chapters/sparse-attention.ipynb", **given)
    names, _ = execute("chapters/sparse-attention-along.ipynb", **given, along="length")
    assert hold_to_the_findings(names) == {"gap", "gap_slope"}


@pytest.mark.parametrize(
    ("study", "along", "figure"),
    [
        ("ablation", "length", "along"),
        ("linear-attention", "length,depth", "heat-map"),
        ("sparse-attention", None, "finished"),
        ("benchmarks", "length", "along"),
    ],
)
def test_along_an_axis_on_other_peoples_runs(study, along, figure, tmp_path):
    unit = "item" if study == "benchmarks" else "seed"
    levels = {"variant": ["dense", "sparse"], "task": ["qa", "vt"], unit: range(3)}
    levels |= {name: [1000, 2000, 8000] for name in along.split(",")} if along else {}
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    frame["accuracy"] = np.random.default_rng(0).normal(70, 1, len(frame))
    frame[:-1].to_csv(tmp_path / "my.csv", index=False)
    given = {"dataset": str(tmp_path / "my.csv"), "baseline": "dense", "along": along, "no_worse": 9}
    names, html = execute(f"chapters/{study}-along.ipynb", **given)
    assert study == "benchmarks" or "gap" in hold_to_the_findings(names)
    assert f'id="figure-{figure}"' in html and f'id="figure-{figure}"' in names["report"].whole().html


def noisy(loss, **levels):
    """A row for every combination of the levels."""
    rows = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))
    return rows.assign(loss=rows.eval(loss) + np.random.default_rng(0).normal(0, 0.004, len(rows)))


ARMS = {"variant": ["base", "new"]}
TRAINED = "3 + 20 / step - 0.03 * (variant == 'new')"
SEEDS = noisy(TRAINED, **ARMS, seed=range(5), step=[50, 100, 150, 200])
FINALS = SEEDS.query("step == 200").drop(columns="step")
TASKS = noisy(TRAINED, **ARMS, task=["a", "b", "c"], seed=range(4), step=[100, 200])
RATES = noisy(
    f"{TRAINED} + 0.1 * log(lr / 0.01) ** 2", **ARMS, lr=[0.003, 0.01, 0.03], seed=range(3), step=[50, 200]
)
TRIALS = noisy("3 - 0.01 * (variant == 'new')", **ARMS, trial=range(60))
ABLATIONS = {
    "seeds": (SEEDS, {}, "gap"),
    "one run an arm": (FINALS.query("seed == 0"), {}, "gap"),
    "a run diverged": (SEEDS.assign(loss=SEEDS["loss"].mask(SEEDS.index > 37)), {}, "gap"),
    "an arm diverged": (
        SEEDS.assign(loss=SEEDS["loss"].mask(SEEDS.eval("variant == 'new' & step > 99"))),
        {},
        None,
    ),
    "no direction": (FINALS.rename(columns={"loss": "zeta"}), {"columns": {"score": "zeta"}}, "gap"),
    "means and deviations": (
        FINALS.groupby("variant")["loss"].agg(loss="mean", std="std", n="size").reset_index(),
        {},
        "gap",
    ),
    "benchmarks": (TASKS, {}, "gap_average"),
    "a suite": (TASKS, {"separate_runs": True}, "gap_iqm"),
    "pairs": (SEEDS, {"pair": "seed", "final_window": 0.3}, "gap"),
    "looks": (FINALS, {"up_to": 10}, "gap"),
    "a cost and a target": (SEEDS.eval("cost = step * (1 + loss)"), {"claims": [{"target": 3.1}]}, "gap"),
    "tuned": (RATES.assign(loss=RATES["loss"].mask(RATES.index == 35)), {"tune": ["lr"]}, None),
    "tuned on each task": (
        pd.concat([RATES.assign(task="a"), RATES.eval("loss = loss * 1.1").assign(task="b")]),
        {"tune": ["lr"], "tune_within": "benchmark"},
        None,
    ),
    "race": (SEEDS, {"faster": True, "claims": [{"target": 3.101}]}, "speedup"),
    "search": (TRIALS.assign(loss=TRIALS["loss"].mask(TRIALS.index == 3)), {"trials": True}, None),
}

ANSWERS = noisy(
    "0.001 * (model == 'new')", model=["base", "new"], task=["a", "b"], item=range(40), sample=[0, 1]
)
ANSWERS = ANSWERS.assign(correct=(ANSWERS["loss"] > 0).astype(int)).drop(columns="loss")
REPORTED = ANSWERS.groupby(["model", "task"], as_index=False).agg(acc=("correct", "mean"))
BENCHMARKS = {
    "samples": (ANSWERS, {}, "gap_average"),
    "clusters": (ANSWERS.assign(cluster=ANSWERS["item"] // 3), {}, "gap_average"),
    "one benchmark": (ANSWERS.query("task == 'a' and sample == 0").drop(columns="task"), {}, "gap"),
    "three models": (pd.concat([ANSWERS, ANSWERS[:150].assign(model="third", correct=1)]), {}, "gap_average"),
    "standard errors": (REPORTED.assign(stderr=0.03), {}, "gap_average"),
    "counts": (REPORTED.assign(n=500), {}, "gap_average"),
    "scores alone": (REPORTED, {}, "gap_average"),
}

LAW = "1.8 + 400 / params ** 0.34 + 2000 / tokens ** 0.37 - 0.05 * (variant == 'new')"
GRID = noisy(LAW, **ARMS, params=[2e7, 6e7, 2e8, 6e8, 2e9], tokens=[1e9, 3e9, 1e10, 3e10])
SWEEP = noisy("0", **ARMS, budget=[1e18, 1e19], params=np.geomspace(2e7, 1e9, 7).round())
SWEEP = SWEEP.eval("tokens = budget / 6 / params").eval(f"loss = loss + {LAW}")
LAWS = {
    "a grid": (GRID, {"predict": [{"params": "7B", "tokens": "2T"}], "best_for": [1e22]}, "effective_params"),
    "one arm": (
        GRID.query("variant == 'base'").drop(columns="variant"),
        {"baseline": None},
        "params_exponent",
    ),
    "a run blew up": (GRID.assign(loss=GRID["loss"].mask(GRID.index == 7, 11)), {}, "gap"),
    "on a line": (GRID.query("tokens == 1e9").eval("tokens = 20 * params").eval(f"loss = {LAW}"), {}, "gap"),
    "too few for a law": (GRID.query("params < 1e8 and tokens < 5e9"), {}, "gap"),
    "read from a figure": (GRID, {"evidence": "described"}, "gap"),
    "a sweep": (SWEEP, {}, "isoflop_gap"),
    "one arm's sweep": (
        SWEEP.query("variant == 'new'").drop(columns="variant"),
        {"baseline": None},
        "isoflop_loss",
    ),
}
GENERAL = {"ablation": ABLATIONS, "benchmarks": BENCHMARKS, "scaling-law": LAWS}


def run_chapter(study, design, folder):
    """On a plain file, unless the design needs a dataset.yml."""
    rows, keys, _ = GENERAL[study][design]
    rows.to_csv(folder / "my.csv", index=False, na_rep="nan")
    spec = {"title": design, "evidence": "simulated", "baseline": "base", "files": ["my.csv"]} | keys
    given = {"dataset": str(folder / "my.csv"), "baseline": spec["baseline"]}
    if keys.keys() - {"baseline"}:
        (folder / "dataset.yml").write_text(yaml.safe_dump(spec))
        given = {"dataset": str(folder)}
    chapter = f"{study}-{design}" if design in ("race", "search") else study
    return execute(f"chapters/{chapter}.ipynb", **given)


def test_a_general_chapter_on_other_designs_has_every_figure_of_the_report(design, tmp_path):
    (study,) = (study for study in GENERAL if design in GENERAL[study])
    names, html = run_chapter(study, design, tmp_path)
    assert GENERAL[study][design][2] in {None, *hold_to_the_findings(names)}
    assert figures_in(html).keys() == figures_in(names["report"].whole().html).keys() != set()


def test_a_searchs_gaps_are_its_findings(tmp_path):
    names, _ = run_chapter("ablation", "search", tmp_path)
    findings = names["report"].findings_frame("gap_at_budget")
    assert names["gaps"]["gap"].tolist() == pytest.approx(findings["estimate"].tolist())


def test_a_races_curves_have_a_line_at_the_target(tmp_path):
    names, html = run_chapter("ablation", "race", tmp_path)
    assert "speedup" in hold_to_the_findings(names)
    assert names["panels"][0].layer[-1].to_dict()["encoding"]["y"]["datum"] == 3.101
    assert "target of 3.101" in figures_in(html)["learning-curves"]


def test_a_chapter_says_which_way_is_better_only_if_something_does(tmp_path):
    for design, is_known in (("seeds", True), ("no direction", False)):
        figures = figures_in(run_chapter("ablation", design, tmp_path)[1])
        assert ("is better" in figures["gaps"]) == ("is better" in figures["runs"]) == is_known


def test_a_race_is_sent_to_its_own_chapter(repo):
    with pytest.raises(ab.InputError, match=r"ablation-race\.ipynb"):
        execute("chapters/ablation.ipynb", dataset=str(repo / "data/ablation/optimizer-race"))


DESIGNS_OF = {
    test_sparse_attention_on_other_peoples_runs: (DESIGNS, ["no size shared"]),
    test_linear_attention_on_other_peoples_runs: (LEARNING, ["an arm diverged"]),
    test_anchoring_on_other_peoples_items: (PROBES, ["incomplete"]),
    test_parameter_reuse_on_other_peoples_runs: (REUSE_DESIGNS, ["a grid"]),
    test_a_general_chapter_on_other_designs_has_every_figure_of_the_report: (
        ABLATIONS | BENCHMARKS | LAWS,
        ["a suite", "pairs", "a cost and a target", "tuned", "clusters", "a grid", "a sweep"],
    ),
}
"""For each test, all its designs, and the few that it takes by default."""
