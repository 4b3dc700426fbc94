"""Sparse attention in a pretrained model, against explicit masks and against SciPy."""

import inspect
import shutil
from copy import copy
from unittest.mock import patch

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from scipy import stats
from transformers import AttentionInterface

from archbook.common.errors import InputError
from archbook.lab.operators.moba import attend_by_blocks
from archbook.lab.pretrained import ModelSource
from archbook.lab.swap import run as swap
from archbook.lab.swap.measure import GATES, BlockAttention, check_swap, token_losses
from archbook.lab.swap.setup import choose_documents

SIZE, TOP_K, LENGTH = 4, 3, 40
TOKENS = torch.randint(128, (4 * LENGTH,), generator=torch.Generator().manual_seed(0)).tolist()


def by_the_rule(arm):
    """One query at a time, with none of the lab's code."""

    def attend(_, q, k, v, *__, scaling=None, **___):
        out = torch.empty_like(q)
        for head in range(q.shape[1]):
            keys, values = (x[0, head * k.shape[1] // q.shape[1]] for x in (k, v))
            for t, query in enumerate(q[0, head]):
                earlier = range(t // SIZE)
                merit = {b: float(query @ keys[b * SIZE : (b + 1) * SIZE].mean(0)) for b in earlier}
                merit = {b: b for b in earlier} if arm == "window-first" else merit
                order = sorted(earlier, key=lambda b: (arm != "moba" and b == 0, merit[b]), reverse=True)
                seen = [s for s in range(t + 1) if s // SIZE in (t // SIZE, *order[: TOP_K - 1])]
                out[0, head, t] = (keys[seen] @ query * scaling).softmax(0) @ values[seen]
        return out.transpose(1, 2), None

    return attend


@pytest.mark.parametrize("arm", ["moba", "moba-first", "window-first"])
def test_each_arm_is_the_attention_that_its_name_says(tiny_network, arm):
    network = tiny_network("llama", num_key_value_heads=2)
    ids = torch.tensor(TOKENS[: LENGTH + 1])
    losses = token_losses(network, ids.tolist(), BlockAttention(SIZE, TOP_K, GATES[arm]))
    full, kept = token_losses(network, ids.tolist(), None), SIZE * TOP_K
    AttentionInterface.register("by-the-rule", by_the_rule(arm))
    network.set_attn_implementation("by-the-rule")
    with torch.inference_mode():
        expected = F.cross_entropy(network(ids[None, :-1]).logits[0], ids[1:], reduction="none")
    torch.testing.assert_close(losses, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(losses[:kept], full[:kept], atol=1e-4, rtol=0)
    assert (losses - full)[kept:].abs().mean() > 0.01


@pytest.mark.parametrize("arm", GATES)
def test_every_arm_reads_equally_many_keys_and_no_later_one(arm):
    torch.manual_seed(0)
    q, k = torch.randn(2, 1, 1, LENGTH, LENGTH)
    seen = attend_by_blocks(q, k, torch.eye(LENGTH)[None, None], SIZE, TOP_K, True, GATES[arm])[0, 0] > 0
    assert seen.sum(1).tolist() == [min(t // SIZE, TOP_K - 1) * SIZE + t % SIZE + 1 for t in range(LENGTH)]
    assert not seen.triu(1).any()
    assert seen[:, 0].all() == arm.endswith("first")


def test_a_top_k_that_keeps_every_block_is_the_models_own_attention(tiny_network, thorough):
    network, tokens = tiny_network("gpt2"), TOKENS[:81]
    if thorough:
        source = ModelSource("HuggingFaceTB/SmolLM2-135M-Instruct")
        network, tokenizer = source.load("cpu", dtype="float32")
        tokens = tokenizer(inspect.getsource(swap))["input_ids"][:81]
    full, swapped = (token_losses(network, tokens, blocks) for blocks in (None, BlockAttention(16, 4)))
    torch.testing.assert_close(swapped[:64], full[:64], atol=1e-3, rtol=0)
    assert (swapped - full)[64:].abs().max() > 0.01


@pytest.mark.parametrize("name", ["swap", "retrieval"])
@pytest.mark.parametrize(
    ("architecture", "settings", "cause"),
    [
        ("llama", {"max_position_embeddings": 1050}, "is only 1,050 tokens. Give --context 1024."),
        (
            "mistral",
            {"sliding_window": 100, "num_key_value_heads": 2},
            "only 100 tokens. This experiment needs",
        ),
        ("granite", {"logits_scaling": 8.0}, "disagrees with causal softmax attention"),
    ],
)
def test_a_model_that_would_be_mismeasured_is_refused_before_any_work(
    name, architecture, settings, cause, tiny_network, lab, tmp_path
):
    model = shutil.copytree("tiny-llama", tmp_path / "model")  # for its tokenizer
    tiny_network(architecture, **settings).save_pretrained(model)
    outcome = lab(name, "--model", model, "--context", 1056)
    assert outcome.status == 2
    assert cause in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_model_that_keeps_its_own_attention_is_refused(tiny_network):
    network = tiny_network()
    for layer in network.model.layers:
        layer.self_attn.config = copy(network.config)  # which the lab cannot reach
    with pytest.raises(InputError, match="does not let its attention be replaced"):
        check_swap(network, "tiny", TOKENS)


def test_more_documents_reuse_the_first_and_gaps_are_paired_by_document(lab, run, tmp_path):
    assert lab("swap").status == 0
    with patch.object(swap, "token_losses", wraps=token_losses) as measured:
        assert lab("swap", "--documents", 3).status == 0
    assert measured.call_count == 5

    last = pd.read_csv(tmp_path / "out/losses.csv").query("slice == '112-128'")
    losses = last.pivot(index="document", columns="variant", values="loss")
    outcome = run("compare", "sparse-attention", tmp_path / "out", "--json")
    for arm in GATES:
        gap = outcome.gap(variant=arm, slice="112-128")
        paired = stats.ttest_rel(losses[arm], losses["full"])
        assert gap["interval"] == pytest.approx(paired.confidence_interval())
        assert (gap["n"], gap["unit"], gap["withheld"]) == (3, "nats", [])


@pytest.mark.parametrize("position, error", [(0, 0.1), (-1, torch.nan)])
def test_the_control_exposes_a_broken_measurement(position, error, lab, tmp_path, monkeypatch):
    def mismeasure(network, tokens, attention):
        losses = token_losses(network, tokens, attention).clone()
        if attention:
            losses[position] += error
        return losses

    monkeypatch.setattr(swap, "token_losses", mismeasure)
    outcome = lab("swap")
    assert outcome.status == 2
    assert "the control failed" in outcome.err
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".checkpoints"]


def test_by_default_the_documents_are_the_standard_librarys(frozen, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = frozen.INPUTS / "tiny-llama"
    outcome = run("lab", "sparse-attention", "--model", model, "--context", 128, "--documents", 2)
    assert outcome.out == "data/sparse-attention/swap-tiny-llama\n"
    assert pd.read_csv(f"{outcome.out.strip()}/losses.csv")["document"].str.endswith(".py").all()


def test_bad_input_is_named(lab, tmp_path):
    (tmp_path / "latin.txt").write_bytes("café".encode("latin-1"))
    for name, more, cause in [
        ("swap", ("--text", tmp_path / "latin.txt", "--documents", 4), "latin.txt is not UTF-8"),
        ("swap", ("--context", 1000), "multiple of 32"),
        ("retrieval", ("--context", 512), "from 1024 up"),
        ("swap", ("--documents", 1), "two or more"),
    ]:
        outcome = lab(name, *more)
        assert outcome.status == 2
        assert cause in outcome.err
    assert not (tmp_path / "out").exists()


def test_files_that_are_too_short_are_counted(tmp_path, capsys):
    def tokenizer(text):
        return {"input_ids": list(text.encode())}

    for length in (5, 20, 30):
        (tmp_path / f"{length}.txt").write_text("x" * length)
    _, documents = choose_documents([tmp_path], tokenizer, context=10, count=3)
    assert {document.name for document in documents} == {"20.txt", "30.txt"}
    assert "warning: 2 of the 3 files" in capsys.readouterr().err
    with pytest.raises(InputError, match="1 of the 3 files"):
        choose_documents([tmp_path], tokenizer, context=20, count=3)
