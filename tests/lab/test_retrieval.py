"""Retrieval in tiny random models, against one plain pass for each question."""

from dataclasses import replace
from string import printable

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import AttentionInterface, PreTrainedTokenizerFast

from archbook.common.errors import InputError
from archbook.lab.retrieval import run as retrieval
from archbook.lab.retrieval.measure import check_packing, score_answers
from archbook.lab.retrieval.needles import QUESTION, QUESTION_ROOM, Haystack, Question, plant_facts
from archbook.lab.swap.measure import GATES, BlockAttention
from archbook.lab.swap.setup import Document

SIZE, TOP_K = 40, 3
WORDS = [*printable, *QUESTION.split()[1:-2]]


@pytest.fixture(scope="module")
def tokenizer():
    """A token for each character, and for each word that all the questions have."""
    inner = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, unk_token="?"))
    pattern = "|".join([*WORDS[len(printable) :], r"[\s\S]"])
    inner.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "isolated")
    inner.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(tokenizer_object=inner)


def random_tokens(count):
    return tuple(torch.randint(len(printable), (count,)).tolist())


def random_haystack():
    shapes = [(4 * SIZE, 3, 2), (4 * SIZE, 5, 4), (7 * SIZE, 4, 3), (7 * SIZE, 2, 1)]
    questions = [Question(0, length, 0, random_tokens(p), random_tokens(a)) for length, p, a in shapes]
    return Haystack(random_tokens(7 * SIZE - QUESTION_ROOM), tuple(questions))


def by_the_rule(gate, full_from):
    """An explicit mask on one sequence, with none of the lab's code."""

    def attend(_, q, k, v, *__, scaling=None, **___):
        k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], dim=1) for x in (k, v))
        block = torch.arange(q.shape[2]) // SIZE
        merit = torch.stack([(q @ k[:, :, block == b].mT).mean(-1) for b in block.unique()], dim=-1)
        if gate == "window-first":
            merit = torch.zeros_like(merit) + block.unique()
        if gate.endswith("first"):
            merit[..., 0] = torch.inf
        merit = merit.masked_fill(block.unique() >= block[:, None], -torch.inf)
        rank = merit.argsort(descending=True).argsort()
        seen = (rank[..., block] < TOP_K - 1) | (block[:, None] == block)
        seen[:, :, 0 if gate == "full" else full_from :] = True
        weights = (q @ k.mT * scaling).masked_fill(~seen.tril(), -torch.inf).softmax(-1)
        return (weights @ v).transpose(1, 2), None

    return attend


@pytest.mark.parametrize("gate", ["full", "moba", "moba-first", "window-first"])
@torch.inference_mode()
def test_one_pass_scores_each_question_as_a_pass_of_its_own_does(gate, tiny_network):
    network, haystack = tiny_network(num_key_value_heads=1), random_haystack()
    blocks = BlockAttention(SIZE, TOP_K, GATES[gate]) if gate in GATES else None
    sparse, prompt_only = score_answers(network, haystack, blocks, [False, True])
    for n, question in enumerate(haystack.questions):
        prompt = haystack.tokens[: question.length - QUESTION_ROOM] + question.prompt
        tokens = torch.tensor(prompt + question.answer)
        for scores, full_from in ((sparse, len(tokens)), (prompt_only, len(prompt))):
            AttentionInterface.register("by-the-rule", by_the_rule(gate, full_from))
            network.set_attn_implementation("by-the-rule")
            logits = network(tokens[None, :-1]).logits[0, len(prompt) - 1 :]
            alone = F.cross_entropy(logits, tokens[len(prompt) :]).item()
            assert scores[n]["loss"] == pytest.approx(alone, abs=1e-4)
    assert (abs(sparse[2]["loss"] - prompt_only[2]["loss"]) > 1e-3) == (gate != "full")


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_a_fact_is_found_just_when_greedy_decoding_gives_all_of_it(architecture, tiny_network):
    network, haystack = tiny_network(architecture), random_haystack()
    question = haystack.questions[0]
    prompt = torch.tensor([haystack.tokens[: question.length - QUESTION_ROOM] + question.prompt])
    greedy = network.generate(prompt, max_new_tokens=4, do_sample=False)[0, -4:].tolist()
    answers = [greedy, [*greedy[:3], (greedy[3] + 1) % len(WORDS)]]
    questions = tuple(replace(question, answer=tuple(tokens)) for tokens in answers)
    (scores,) = score_answers(network, Haystack(haystack.tokens, questions), None, [False])
    assert [score["found"] for score in scores] == [1, 0]


@pytest.mark.parametrize("context", [1024, 3104, 8192])
def test_a_fact_is_in_its_context_once_and_a_control_is_not(tokenizer, context):
    haystack = plant_facts(Document("name", "ab", random_tokens(context + 1)), tokenizer, context)
    for question in haystack.questions:
        read = tokenizer.decode(haystack.tokens[: question.length - QUESTION_ROOM])
        fact = question.prompt + question.answer
        planted = int(question.position is not None)
        assert read.count(tokenizer.decode(question.prompt)) == read.count(tokenizer.decode(fact)) == planted
        if planted:
            assert haystack.tokens[question.position :][: len(fact)] == fact


def test_a_model_that_ignores_the_given_positions_is_refused(tiny_network):
    network = tiny_network()
    check_packing(network, "tiny", random_haystack())
    network.model.register_forward_pre_hook(
        lambda _, given, named: (given, named | {"position_ids": None}), with_kwargs=True
    )
    with pytest.raises(InputError, match="share one pass"):
        check_packing(network, "tiny", random_haystack())


def test_the_tables_have_every_arm_length_and_depth(lab, run, tmp_path):
    assert lab("retrieval").status == 0
    out = tmp_path / "out"
    table = pd.read_csv(out / "needles.csv")
    assert list(table) == ["variant", "document", "needle", "length", "depth", "found"]
    assert table["length"].value_counts().to_dict() == {256: 7 * 2 * 2, 512: 7 * 2 * 4, 1024: 7 * 2 * 8}
    depths = table.query("length == 1024").groupby("needle")["depth"].mean()
    assert depths.tolist() == [12.5, 12.5, 37.5, 37.5, 62.5, 62.5, 87.5, 87.5]
    assert all(f"]({name}.csv)" in (out / "notes.md").read_text() for name in ("needles", "controls"))
    outcome = run("compare", "sparse-attention", out, "--json")
    assert outcome.gap(variant="moba-prompt", slice="1024")["estimate"] == 0


@pytest.mark.parametrize(
    "sparse_score, message",
    [
        ({"found": 1, "loss": 1}, "facts were found that the model had not read"),
        ({"found": 0, "loss": 1.01}, "no block is skipped"),
    ],
)
def test_the_controls_expose_a_broken_measurement(sparse_score, message, lab, tmp_path, monkeypatch):
    def mismeasure(network, haystack, blocks, full_answers):
        score = sparse_score if blocks else {"found": 0, "loss": 1}
        return [[score] * len(haystack.questions)] * len(full_answers)

    monkeypatch.setattr(retrieval, "score_answers", mismeasure)
    outcome = lab("retrieval")
    assert outcome.status != 0
    assert message in outcome.err
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".checkpoints"]
