"""Packed sequences against the forward passes of two architectures: tiny ones, or pretrained if thorough."""

import re
from dataclasses import replace

import plain_knockout
import pytest
import torch

from archbook.lab.anchoring import packed
from archbook.lab.anchoring.measure import MAX_ANSWER_TOKENS, load_model, measure
from archbook.lab.anchoring.questions import Question, QuestionSet
from archbook.lab.pretrained import ModelSource

CLEAN, QUESTION, RANDOM, PATCH = range(4)
TEXTS = [
    "What is the capital of France?",
    "who wrote oliver twist",
    "In which year did the first people walk on the surface of the Moon?",
]


PRETRAINED = {"llama": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "openai-community/gpt2"}


@pytest.fixture(scope="module", params=PRETRAINED)
def model(request, tiny_model, hub_model, thorough):
    if thorough:
        return load_model(hub_model(PRETRAINED[request.param]), "cpu", "float32")
    return load_model(ModelSource(str(tiny_model(request.param, num_hidden_layers=4))), "cpu", "float32")


@pytest.fixture(scope="module")
def prompts(model):
    questions = QuestionSet("Test", [Question(text, text, ("x",)) for text in TEXTS], "", "")
    prepared, _ = model.prompter.prepare(questions, len(TEXTS), seed=0)
    return sorted(prepared, key=lambda prompt: TEXTS.index(prompt.question.text))


@pytest.fixture(scope="module")
def measured(model, prompts):
    return measure(model, prompts)


def assert_same(actual, expected):
    assert plain_knockout.relative_error(actual, expected) < 1e-4


def attention_modules(network):
    return [module for module in network.modules() if type(module).__name__.endswith("Attention")]


def test_answers_are_those_of_generate(model, prompts, measured, thorough):
    assert all(measured.answers)
    if thorough:
        assert model.tokenizer.decode(measured.answers[0]) == " Paris"
    for prompt, answer in zip(prompts, measured.answers, strict=True):
        tokens = torch.tensor([model.prompter.prefix + prompt.tokens])
        limit = min(len(answer) + 2, MAX_ANSWER_TOKENS)
        generated = model.network.generate(tokens, max_new_tokens=limit, do_sample=False)
        line = model.tokenizer.decode(generated[0, tokens.shape[1] :]).split("\n")[0]
        assert model.tokenizer.decode(answer) == re.sub(r"[^\w\ufffd]+$", "", line)


def test_every_condition_equals_a_whole_pass_with_a_mask(model, prompts, measured):
    prefix, depth, row = model.prompter.prefix, measured.activations.shape[1], 2
    prompt, answer = prompts[row], tuple(measured.answers[row])
    for condition, tokens, blocked in [
        (CLEAN, prompt.tokens, ()),
        (QUESTION, prompt.tokens, prompt.exact),
        (RANDOM, prompt.tokens, prompt.control),
        (PATCH, prompt.patched, ()),
    ]:
        actual = measured.activations[condition, :, row]
        blocked = [len(prefix) + position for position in blocked]
        assert_same(
            actual, plain_knockout.layer_outputs(model.network, prefix + tokens + answer, blocked, depth)
        )
        if condition != CLEAN:
            assert plain_knockout.relative_error(actual, measured.activations[CLEAN, :, row]) > 0.01


def test_one_pass_equals_knocking_out_layers_1_to_k_for_every_k(model, prompts, measured):
    prefix = model.prompter.prefix
    tokens = prefix + prompts[0].tokens + tuple(measured.answers[0])
    blocked = [len(prefix) + position for position in prompts[0].exact]
    one_pass = measured.activations[QUESTION, :, 0]
    for k in range(1, len(one_pass) + 1):
        layer_by_layer = plain_knockout.layer_outputs(model.network, tokens, blocked, depth=k)
        assert_same(one_pass[k - 1], layer_by_layer[k - 1])
        if k == 1:  # The reference really does leave later layers alone.
            assert plain_knockout.relative_error(one_pass[-1], layer_by_layer[-1]) > 0.01


def test_an_empty_knockout_changes_nothing(model, prompts):
    activations = measure(model, [replace(prompts[0], exact=(), control=())]).activations
    assert_same(activations[QUESTION], activations[CLEAN])
    assert_same(activations[RANDOM], activations[CLEAN])


def test_batched_equals_one_at_a_time(model, prompts, measured, monkeypatch):
    for row, prompt in enumerate(prompts):
        alone = measure(model, [prompt])
        assert alone.answers == [measured.answers[row]]
        assert_same(measured.activations[:, :, row], alone.activations[:, :, 0])
    monkeypatch.setitem(packed._BATCH_TOKENS, "cpu", 24)
    assert_same(measure(model, prompts).activations, measured.activations)


def test_blocked_weights_are_exactly_zero(model, prompts):
    prefix, prompt = model.prompter.prefix, prompts[0]
    blocked = [len(prefix) + position for position in prompt.exact]
    sequences = packed.PackedSequences(model.network, prefix, rows=1, length=len(prompt.tokens))
    weights = []
    hooks = [
        module.register_forward_hook(lambda module, inputs, output: weights.append(output[1]))
        for module in attention_modules(model.network)
    ]
    sequences.run([packed.Continuation(0, 0, prompt.tokens, prompt.exact)])
    plain_knockout.layer_outputs(model.network, prefix + prompt.tokens, blocked, depth=2)
    for hook in hooks:
        hook.remove()

    depth = len(sequences.layers)
    assert len(weights) == 2 * depth
    for layer in weights[:depth]:
        assert (layer[..., blocked] == 0).all()
        assert torch.allclose(layer.sum(-1), torch.tensor(1.0), atol=1e-5)
    for index, layer in enumerate(weights[depth:]):
        later = torch.cat([layer[0, :, position + 1 :, position] for position in blocked], dim=1)
        assert (later == 0).all() == (index < 2)
