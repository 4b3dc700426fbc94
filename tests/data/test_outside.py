"""Three published sweeps that no study was designed around, through `add` and dataset.yml alone."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

LOOPED = (
    *("--map", "variant={placement} r{r}", "--map", "params=N", "--map", "loss=val_fwe"),
    *(
        "--map",
        "tokens=tokens_seen",
        "--derive",
        "params_unrolled=N_once + r * N_rec",
        "--baseline",
        "dense r1",
    ),
)
ADDED = {
    "gadre": (
        "sparse-attention",
        "gadre/models.csv",
        *("--map", "variant=dataset", "--map", "size=model", "--map", "loss=loss_c4_val"),
        *("--where", "token_multiplier=20", "--baseline", "c4_original", "--margin", "1"),
    ),
    "looped": (
        "parameter-reuse",
        "looped/looped_scaling_subset.csv",
        *(*LOOPED, "--derive", "tokens_per_param=tokens / params", "--where", "tokens_per_param=19..21"),
    ),
    "dopamine": (
        "linear-attention",
        "dopamine/agents.csv",
        *("--map", "variant=agent", "--map", "seed=run", "--map", "benchmark=game", "--baseline", "DQN"),
    ),
}


@pytest.fixture(scope="module")
def reference(shared):
    return shared / "specimens/reference"


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    return tmp_path_factory.mktemp("outside") / "a book"


@pytest.fixture
def add(reference, run, book):
    """Add a sweep to the book, unless it is there, and return the command that compares what was stored."""

    def stored(name):
        study, file, *flags = ADDED[name]
        if not book.exists():
            assert run("init", book, "--no-examples").status == 0
        if not (book / "data" / study / name).exists():
            added = run("add", study, name, reference / file, *flags, "--book", book)
            assert added.status == 0, added.err
        return "compare", study, book / "data" / study / name

    return stored


def test_gadre_gives_the_paired_regression(add, run, reference):
    outcome = run(*add("gadre"), "--json")
    for corpus in ("rpj", "rw_original"):
        interval = paired_regression(reference, corpus)
        gap = outcome.gap(variant=corpus)
        assert (gap["interval"], gap["n"]) == (pytest.approx(interval), 6)
        assert gap["verdict"] == ("contradicted" if interval[0] > 1 else "undecided")


def paired_regression(reference, corpus):
    models = pd.read_csv(reference / "gadre/models.csv").query("token_multiplier == 20")
    variant, base = (models[models["dataset"] == name].set_index("model") for name in (corpus, "c4_original"))
    compute = np.log(6.0 * base["params"] * base["tokens"])
    pairs = pd.DataFrame(
        {"d": 100 * np.log(variant["loss_c4_val"] / base["loss_c4_val"]), "x": compute - compute.mean()}
    )
    return smf.ols("d ~ x", pairs).fit().conf_int().loc["Intercept"].tolist()


def test_looped_gives_the_offsets_from_a_shared_curve(add, run, reference):
    outcome = run(*add("looped"), "--json")
    runs = pd.read_csv(reference / "looped/looped_scaling_subset.csv").query("19 <= tokens_seen / N <= 21")
    sizes = {"gap_stored": runs["N"], "gap_unrolled": runs["N_once"] + runs["r"] * runs["N_rec"]}
    for kind, size in sizes.items():
        logs = runs.assign(x=np.log(size), y=100 * np.log(runs["val_fwe"]))
        means = logs.groupby(["r", "x"])["y"].mean().reset_index()
        for loops in (2, 4):
            fit = smf.ols("y ~ x + I(x**2) + C(r)", means[means["r"].isin([1, loops])]).fit()
            gap = outcome.gap(variant=f"middle r{loops}", kind=kind)
            assert gap["estimate"] == pytest.approx(fit.params[f"C(r)[T.{loops}]"], abs=1e-3)


def test_mixing_token_budgets_is_warned_of(reference, run):
    outcome = run("compare", "parameter-reuse", reference / "looped/looped_scaling_subset.csv", *LOOPED)
    assert outcome.status == 0
    assert re.search(r"(?i)token budget|tokens a parameter", outcome.err)


def test_dopamine_gives_welch_on_each_seeds_final_window(add, run, reference):
    outcome = run(*add("dopamine"), "--json")
    rows = pd.read_csv(reference / "dopamine/agents.csv").query("iteration >= 0.8 * 198")
    seeds = rows.groupby(["game", "agent", "run"])["return"].mean()
    pairs = [pair for pair in seeds.index.droplevel("run").unique() if pair[1] != "DQN"]
    assert len(pairs) == 15
    for game, agent in pairs:
        interval = stats.ttest_ind(
            seeds[game, agent], seeds[game, "DQN"], equal_var=False
        ).confidence_interval()
        gap = outcome.gap(variant=agent, slice=game)
        assert gap["interval"] == pytest.approx(list(interval))
        assert not re.search(r"%|percent|points", gap["unit"] or "")


class Prose(HTMLParser):
    """What a reader sees of a page's article, charts included. The sidebar names every chapter."""

    def __init__(self, html):
        super().__init__()
        self.text, self.open = "", []
        self.feed(html)

    def handle_starttag(self, tag, _):
        if tag in ("article", "script", "style", "pre"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        if self.open[-1:] == [tag]:
            self.open.pop()

    def handle_data(self, text):
        if self.open[-1:] == ["article"]:
            self.text += f" {text}"


@pytest.mark.parametrize(
    ("name", "variant"), [("gadre", "rw_original"), ("looped", "middle r4"), ("dopamine", "Rainbow")]
)
def test_no_answer_speaks_of_our_papers_or_of_accuracy(add, run, cli, book, thorough, name, variant):
    """By default this reads the command's answer. In a thorough run, it builds and reads the whole page."""
    text = run(*add(name)).out
    if thorough:
        built = cli("build", book)
        assert built.returncode == 0, built.stderr
        page = book / "_build/html" / ADDED[name][0] / f"{name}.html"
        text = Prose(page.read_text(encoding="utf-8")).text
    assert variant in text
    assert re.findall(r"(?i).{0,40}\b(?:MoBA|Kimi|MLA|Kaplan|accura).{0,40}", text) == []
