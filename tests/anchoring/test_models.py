"""Which models load, and what the others are told. The weights here are random."""

import plain_knockout
import pytest
from transformers import AutoModel, AutoModelForSeq2SeqLM

from archbook.common.errors import InputError
from archbook.lab.anchoring.measure import load_model, measure
from archbook.lab.anchoring.packed import Continuation
from archbook.lab.anchoring.questions import load_set
from archbook.lab.pretrained import ModelSource

GROUPED = {"num_key_value_heads": 2, "head_dim": 4}


def load(folder, dtype="float32"):
    return load_model(ModelSource(str(folder)), "cpu", dtype)


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("mistral", GROUPED),
        ("qwen3", GROUPED),
        ("gemma2", GROUPED | {"attn_logit_softcapping": 0.1}),
        ("gpt_neox", {"hidden_size": 32}),
    ],
)
def test_other_architectures_agree_with_their_own_forward_pass(tiny_model, architecture, settings):
    model = load(tiny_model(architecture, **settings))
    prompts, _ = model.prompter.prepare(load_set("Sample", None), 3, seed=0)
    measured, prefix = measure(model, prompts), model.prompter.prefix
    tokens = prefix + prompts[1].tokens + tuple(measured.answers[1])
    expected = plain_knockout.layer_outputs(
        model.network, tokens, [len(prefix) + p for p in prompts[1].exact], depth=2
    )
    assert plain_knockout.relative_error(measured.activations[1, :, 1], expected) < 1e-4


@pytest.mark.parametrize(
    ("architecture", "settings", "message"),
    [
        ("mamba", {}, "is not supported"),
        ("bloom", {}, "is not supported: not every layer uses the standard attention"),
        ("bert", {}, "is not supported"),
        ("bert", {"is_decoder": True}, "further layers between its last state and its logits"),
        ("roberta", {"is_decoder": True}, "disagrees with causal softmax attention"),
        ("mistral", GROUPED | {"sliding_window": 40}, "window is shorter than a prompt"),
        ("gpt2", {"n_positions": 64}, "context is shorter than a prompt"),
        ("llama", {"builder": AutoModel}, "lack weights such as lm_head"),
        ("t5", {"builder": AutoModelForSeq2SeqLM}, "cannot load the model .* as a causal model"),
    ],
)
def test_unsupported_models_are_refused(tiny_model, architecture, settings, message):
    with pytest.raises(InputError, match=message):
        load(tiny_model(architecture, **settings))


def test_a_model_that_takes_its_positions_from_the_mask_passes_the_check_on_loading(tiny_model):
    assert load(tiny_model("opt", ffn_dim=16, word_embed_proj_dim=16)).network.config.model_type == "opt"


def test_a_knockout_that_blocks_nothing_is_caught_on_loading(tiny_model, monkeypatch):
    monkeypatch.setattr(
        "archbook.lab.anchoring.measure.Continuation", lambda *given: Continuation(*given[:3])
    )
    with pytest.raises(InputError, match="disagrees with causal softmax attention"):
        load(tiny_model("llama"))


def test_a_folder_with_no_model_or_broken_weights(tiny_model, tmp_path):
    with pytest.raises(InputError, match=r"must hold config\.json"):
        load(tmp_path)
    folder = tiny_model("llama")
    before = ModelSource(str(folder)).revision
    (folder / "model.safetensors").write_bytes(b"cut short")
    assert ModelSource(str(folder)).revision != before
    with pytest.raises(InputError, match="cannot load the model"):
        load(folder)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot load the model .*nowhere.* Check the name or folder"):
        load(tmp_path / "nowhere")


def test_a_model_is_named_without_its_owner_or_revision():
    source = ModelSource("meta-llama/Meta-Llama-3-8B@refs/pr/1")
    assert (source.location, source.name) == ("meta-llama/Meta-Llama-3-8B", "Meta-Llama-3-8B")


def test_bfloat16_passes_the_check_on_loading(tiny_model):
    assert str(load(tiny_model("llama"), "bfloat16").network.dtype) == "torch.bfloat16"
