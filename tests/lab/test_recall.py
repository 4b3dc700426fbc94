"""Associative recall, against a dictionary, hand counts of memory, and SciPy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from scipy import stats
from torch import nn

from archbook.common.errors import ArchbookError
from archbook.lab.arguments import parse_arguments
from archbook.lab.experiments import recall as experiment
from archbook.lab.training import recall
from archbook.lab.training.recall import KEYS, VALUES, RecallRun, draw_problems, memory_bytes

QUICK = experiment.PRESETS["quick"]
RUN = RecallRun(
    QUICK.model("kda", "full"), batch=32, steps=4, pairs=(2, 4), questions=512, learning_rate=0.01
)


@pytest.mark.parametrize("pairs", [2, 64])
def test_the_answers_are_those_of_a_dictionary(pairs):
    for ask_unseen in (False, True):
        tokens, answers = draw_problems(np.random.default_rng(0), pairs, 256, ask_unseen)
        assert answers.numel() == 256
        for row, right in zip(tokens.tolist(), answers.tolist(), strict=True):
            shown = dict(zip(row[: 2 * pairs : 2], row[1 : 2 * pairs : 2], strict=True))
            assert len(shown) == len(set(row[2 * pairs :])) == pairs
            assert [shown.get(key) for key in row[2 * pairs :]] == ([None] * pairs if ask_unseen else right)


class Lookup(nn.Module):
    """Gives the token that followed a token's first appearance."""

    def forward(self, tokens):
        first = (tokens[:, :, None] == tokens[:, None]).int().argmax(-1)
        return F.one_hot(tokens.roll(-1, 1).gather(1, first), KEYS + VALUES).float()


def test_a_perfect_memory_scores_everything_and_fails_the_control():
    assert RUN._evaluate(Lookup(), recall._TEST, "cpu")[1] == [100, 100]
    assert RUN._evaluate(Lookup(), recall._CONTROL, "cpu")[1] == [0, 0]
    with pytest.raises(ArchbookError, match="kda recalls 4"):
        experiment._check_control(pd.DataFrame({"variant": ["full", "kda"], "accuracy": [0.9, 4]}), 2048)


@pytest.mark.parametrize("pairs", [4, 64])
def test_memory_is_what_a_hand_count_gives(pairs):
    settings, tokens = experiment.PRESETS["cpu"], 2 * pairs
    keys_and_values, latents, state = 2 * 32 * tokens, (16 + 8) * tokens, 32 * 16 + 3 * 3 * 32
    assert memory_bytes(settings.model("full"), pairs) == 4 * 2 * keys_and_values
    assert memory_bytes(settings.model("mla"), pairs) == 4 * 2 * latents
    assert memory_bytes(settings.model("kda"), pairs) == 4 * 2 * state
    assert memory_bytes(settings.model("kda", "mla-nope"), pairs) == 4 * (state + latents)


def test_answers_that_leak_give_no_dataset(run, shrink, tmp_path, monkeypatch):
    score = recall._score
    monkeypatch.setattr(recall, "_score", lambda *given: (score(*given)[0], torch.tensor(0.5)))
    shrink("recall", steps=1, seeds=1, questions=64)
    outcome = run("lab", "recall", "--arms", "mla", "--out", tmp_path)
    assert outcome.status == 1
    assert "the control failed" in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == [".checkpoints"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--arms kda", "no such arm"),
        ("--arms full", "nothing to compare"),
        ("--mixer mine.py:hybrid", "two arms would be called hybrid"),
        ("--mixer mine.py:Forgetful", "differs from the full pass"),
    ],
)
def test_arms_that_cannot_be_run_are_refused_before_any_work(arguments, message, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "from archbook.lab import Attention, Mixer\n"
        "class hybrid(Attention): pass\n"
        "class Forgetful(Mixer):\n"
        "    def forward(self, x, cache=None): return x.cumsum(1)\n"
    )
    outcome = run("lab", "recall", *arguments.split())
    assert outcome.status == 2
    assert message in outcome.err
    assert not (tmp_path / "data").exists()


def test_a_repeated_arms_option_adds_to_the_arms():
    assert parse_arguments(["recall", "--arms", "mla", "--arms", "hybrid"], "lab").arms == ["mla", "hybrid"]


def test_only_an_arm_that_gains_from_more_steps_is_said_to_be_still_learning():
    longer = pd.DataFrame({"variant": ["a", "b"], "pairs": 8, "accuracy": 40, "accuracy_longer": [41, 70]})
    (caveat,) = experiment._still_learning_caveats(longer, 3)
    assert caveat.startswith("b ") and "40 to 70% at 8 pairs" in caveat


def test_a_users_mixer_gets_its_rate_its_bytes_and_its_gap(run, tmp_path, monkeypatch):
    monkeypatch.setitem(
        experiment.PRESETS, "quick", replace(QUICK, steps=1, layers=1, learning_rates=(0.01, 0.1))
    )
    (tmp_path / "mine.py").write_text("from archbook.lab.model.mixers import Mla\nclass Mine(Mla): pass\n")
    folder = tmp_path / "out"
    mixer = f"{tmp_path / 'mine.py'}:Mine"
    assert run("lab", "recall", "--arms", "kda-small", "--mixer", mixer, "--out", folder).status == 0

    notes = (folder / "notes.md").read_text()
    assert all(f"]({name}.csv)" in notes for name in ("search", "longer", "control"))
    table = pd.read_csv(folder / "runs.csv")
    assert list(table) == ["variant", "seed", "pairs", "accuracy", "bytes", "rate"]
    best = pd.read_csv(folder / "search.csv").sort_values("loss").groupby("variant")["lr"].first()
    assert list(best.index) == ["Mine", "full", "kda-small"]
    assert table["rate"].equals(table["variant"].map(best))
    mine, full = (table[(table["variant"] == arm) & (table["pairs"] == 4)] for arm in ("Mine", "full"))
    assert set(mine["bytes"]) == {4 * (8 + 4) * 8}
    gap = run("compare", "linear-attention", folder, "--json").gap(variant="Mine", slice="4")
    welch = stats.ttest_ind(mine["accuracy"], full["accuracy"], equal_var=False)
    assert gap["interval"] == pytest.approx(welch.confidence_interval())
