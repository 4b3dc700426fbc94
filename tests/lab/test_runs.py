"""The data, single runs, checkpoints and the search, in this process."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

from archbook.common.errors import InputError
from archbook.lab import checkpoints
from archbook.lab.corpus import held_out_windows, load_corpus, training_starts
from archbook.lab.errors import OutOfTime
from archbook.lab.experiments import linear_attention, parameter_reuse, recall, sparse_attention
from archbook.lab.experiments.common import search_rates
from archbook.lab.model.config import ModelConfig
from archbook.lab.model.transformer import build_model
from archbook.lab.training.jobs import Checkpointer
from archbook.lab.training.language import LanguageRun
from archbook.lab.training.maths import MathsTask
from archbook.lab.training.recall import RecallRun
from archbook.lab.training.reinforcement import Grpo, MathsRun, problem_sets
from archbook.lab.training.sweep import Sweep
from archbook.lab.training.trainer import IGNORE
from archbook.lab.yaml_writer import to_yaml

TASK = MathsTask(modulus=5, steps=2, harder_steps=3, slip_rate=0.3)
MOBA = ModelConfig(1, 16, 8, ("moba",), block_size=4)
TEXT_RUN = LanguageRun(
    MOBA,
    batch=2,
    steps=6,
    context=32,
    held_out_windows=4,
    evaluations=3,
    position_ranges=2,
    learning_rate=0.01,
)
HYBRID = ModelConfig(2, 8, 8, ("kda", "mla-nope"), vocabulary=TASK.vocabulary)
MATHS_RUN = MathsRun(HYBRID, batch=4, steps=3, task=TASK, rl=Grpo(3, 4, 4, 0.01, 3, 16), learning_rate=0.01)
RECALL_RUN = RecallRun(
    recall.PRESETS["quick"].model("kda", "full"),
    batch=32,
    steps=6,
    pairs=(2, 4),
    questions=64,
    learning_rate=0.01,
)


@pytest.fixture(scope="module")
def corpus():
    return load_corpus()


@pytest.mark.parametrize("job", [TEXT_RUN, MATHS_RUN, RECALL_RUN], ids=["text", "maths", "recall"])
def test_a_run_stopped_after_every_step_ends_the_same(job, corpus, tmp_path):
    shares = []
    unbroken = job.run(corpus, "cpu", Checkpointer(tmp_path / "unbroken.pt", on_progress=shares.append))
    assert shares == pytest.approx([step / 6 for step in range(1, 7)])
    for _ in range(6):
        with pytest.raises(OutOfTime):
            job.run(corpus, "cpu", Checkpointer(tmp_path / "broken.pt", deadline=0))
    resumed = job.run(corpus, "cpu", Checkpointer(tmp_path / "broken.pt", on_progress=shares.append))
    assert resumed == unbroken
    assert len(shares) == 6, "every step was already taken"


def test_a_run_is_saved_on_its_way(corpus, tmp_path):
    path, saved = tmp_path / "run.pt", []

    def look(share):
        saved.append((checkpoints.load(path) or {}).get("done"))

    TEXT_RUN.run(corpus, "cpu", Checkpointer(path, interval=0, on_progress=look))
    assert saved == [None, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("run.json", '{"format": 2}', "newer"),
        ("run.json", "{", "damaged"),
        ("run.pt", "junk", "damaged"),
        ("run.npy", "junk", "damaged"),
    ],
)
def test_a_checkpoint_that_cannot_be_read_is_named(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name} is .*{message}"):
        checkpoints.load(tmp_path / name)


def test_the_search_keeps_the_best_rate_and_records_a_diverged_one(corpus, tmp_path):
    sweep = Sweep(tmp_path, corpus=corpus)
    search = search_rates(sweep, {("moba", "small"): TEXT_RUN}, [1e30, 0.01, 1e-6])
    assert search.best == {("moba", "small"): 0.01}
    assert search.table.set_index("lr")["loss"].isna().to_dict() == {1e-6: False, 0.01: False, 1e30: True}
    assert [result["diverged"] for result in sweep.results.values()] == [True, False, False]
    assert not search.caveats
    assert "at an end" in search_rates(sweep, {("moba", "small"): TEXT_RUN}, [0.01, 1e-6]).caveats[0]


@pytest.mark.parametrize("widenings, low, high", [(9, 0.5, 16), (1, 1, 8)])
def test_the_search_widens_until_each_best_is_inside(widenings, low, high):
    class Bowls:
        def run(self, label, jobs):
            return [{"tuning_loss": abs(math.log(job.learning_rate / job.seed))} for job in jobs]

    runs = {("full", str(best)): replace(TEXT_RUN, seed=best) for best in (1, 8)}
    search = search_rates(Bowls(), runs, [2, 4], widenings)
    assert search.best == {("full", "1"): 1, ("full", "8"): 8}
    tried = search.table.groupby("size")["lr"]
    assert (tried.min().to_dict(), tried.max().to_dict()) == ({"1": low, "8": 2}, {"1": 4, "8": high})
    assert bool(search.caveats) == (widenings == 1)


def test_a_diverged_maths_run_has_no_accuracy(tmp_path):
    (result,) = Sweep(tmp_path).run("", [replace(MATHS_RUN, learning_rate=1e30)])
    assert result["diverged"]
    assert all(math.isnan(x) for point in result["curve"] for x in point["accuracy"].values())


def test_only_the_same_settings_and_text_reuse_a_result(corpus, tmp_path):
    @dataclass(frozen=True)
    class Counted(LanguageRun):
        def run(self, *_):
            calls.append(self.seed)
            return {}

    calls, job = [], Counted(**vars(TEXT_RUN))
    Sweep(tmp_path, corpus=corpus).run("", [job])
    Sweep(tmp_path, corpus=corpus).run("", [job, replace(job, seed=1)])
    Sweep(tmp_path, corpus=replace(corpus, sha256="other")).run("", [job])
    assert calls == [0, 1, 0]


def test_rl_raises_the_reward(tmp_path):
    task = MathsTask(modulus=5, steps=2, harder_steps=2, slip_rate=0.4)
    model = ModelConfig(2, 32, 16, ("full",), vocabulary=task.vocabulary)
    job = MathsRun(model, 64, 250, task, Grpo(40, 32, 8, 1e-3, 1, 64), learning_rate=0.01)
    (result,) = Sweep(tmp_path).run("", [job])
    before, after = (point["accuracy"]["training"] for point in result["curve"])
    assert after > before + 15


@given(st.sampled_from([5, 7, 11]), st.integers(1, 7), st.integers(0, 99))
def test_solutions_agree_with_python(modulus, steps, seed):
    task = MathsTask(modulus, steps, 7, 0)
    operations = [f"{operator}{number}" for operator in "+-*" for number in range(1, modulus)]
    words = [*map(str, range(modulus)), *operations, "=", *"abcdefgh"]
    assert task.vocabulary == len(words)
    problems = task.problems(4, steps, False, np.random.default_rng(seed))
    for problem, solution in zip(problems, task.solutions(problems), strict=True):
        terms = [words[token] for token in problem[1::2]]
        values = [eval("(" * n + ")".join(terms[:n]) + ")") % modulus for n in range(1, steps + 2)]
        wanted = [
            word for name, value in zip("abcdefgh", values, strict=False) for word in (name, str(value))
        ]
        assert [words[token] for token in solution] == wanted


def test_held_out_problems_are_in_neither_stage_of_training():
    inputs, _ = TASK.examples(20_000, np.random.default_rng(0))
    sets = {
        name: set(map(tuple, problems.tolist()))
        for name, (problems, _) in problem_sets(TASK, 64, "cpu").items()
    }
    pretrained = {tuple(row[:length]) for row in inputs.tolist() for length in (7, 9)}
    assert sets["training"] <= pretrained, "the check can find a problem"
    assert not (sets["held-out"] | sets["harder"]) & pretrained
    assert [len(problems) for problems in sets.values()] == [64, 64, 64]


def test_pretraining_solutions_slip_at_the_stated_rate():
    inputs, targets = replace(TASK, harder_steps=1).examples(5000, np.random.default_rng(0))
    assert (targets[:, :4] == IGNORE).all()
    assert (targets[:, 4:-1] == inputs[:, 5:]).all()
    wrong = targets[:, -1] != TASK.solutions(inputs[:, :5])[:, -1]
    assert wrong.mean() == pytest.approx(0.3 * 4 / 5, abs=0.02)


def test_text_is_split_by_file_whatever_its_names(tmp_path, capsys):
    texts = [f"file {i} ".encode() * 9 for i in range(30)]
    for folder, contents in (("one", texts), ("two", [*texts[::-1], texts[0], b""])):
        (tmp_path / folder).mkdir()
        for i, text in enumerate(contents):
            (tmp_path / folder / f"{i}.txt").write_bytes(text)
    corpus = load_corpus([tmp_path / "one"])
    assert sorted(corpus.training + corpus.tuning + corpus.validation) == sorted(texts)
    assert load_corpus([tmp_path / "two"]) == corpus
    assert "left out 2 empty or repeated files" in capsys.readouterr().err
    for window in held_out_windows(corpus.validation, 16, limit=5):
        assert any(window.tobytes() in text for text in corpus.validation)
    (tmp_path / "one/0.txt").write_text("changed")
    assert load_corpus([tmp_path / "one"]).sha256 != corpus.sha256


def test_a_pass_over_the_text_repeats_nothing_and_depends_only_on_the_seed():
    starts = training_starts(1000, 10, 250, seed=0)
    assert np.diff(np.sort(starts[:99])).min() == 10
    assert starts.max() + 10 < 1000
    assert (starts[:40] == training_starts(1000, 10, 40, seed=0)).all()
    assert (starts != training_starts(1000, 10, 250, seed=1)).any()


@pytest.mark.parametrize("preset", ["quick", "cpu", "gpu"])
def test_each_preset_has_a_design_that_the_statistics_can_use(preset):
    sparse = sparse_attention.PRESETS[preset]
    assert len(sparse.sizes) >= 5
    assert sparse.top_k * sparse.block_size <= 0.3 * sparse.context
    reuse = parameter_reuse.PRESETS[preset]
    assert len(reuse.sizes) >= 4
    with torch.device("meta"):
        deepest = build_model(reuse.model(size=len(reuse.sizes) - 1, reuse=8), 0, "meta")
        assert build_model(reuse.model(size=-1), 0, "meta").stored_params >= 8 * deepest.stored_params
    linear = linear_attention.PRESETS[preset]
    assert linear.seeds >= 5 or preset == "quick"
    assert len(problem_sets(linear.task, linear.rl.problems, "cpu")["held-out"][0]) == linear.rl.problems


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
words = st.text() | st.sampled_from(["no", "Null", "1.10", "1e3", "a: b", "0-512", "2024-01-01", "x\n"])
values = st.recursive(
    scalars | words, lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=20
)


@given(st.dictionaries(words, values, min_size=1))
def test_yaml_is_read_back_as_written(mapping):
    assert yaml.safe_load(to_yaml(mapping)) == mapping


def test_numbers_in_exponent_form_stay_numbers():
    assert yaml.safe_load(to_yaml({"rates": [1e-5, 2e22]})) == {"rates": [1e-5, 2e22]}
