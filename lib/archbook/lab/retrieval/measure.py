"""Scoring the answers to all the questions about a document in one pass.

The questions are laid end to end after the document, each with the positions that it would have alone, and
masked so that it sees only its length of the document and itself. No token of the document depends on a later
one, so that is the same as reading the document again for each question.
"""

from functools import partial
from itertools import groupby, product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import PreTrainedModel

from archbook.lab.pretrained import TOLERANCE, UnsupportedModelError, checking_model
from archbook.lab.retrieval.needles import QUESTION_ROOM, Haystack, Question
from archbook.lab.swap.measure import BlockAttention, final_states, usual_losses


class _Group:
    """The questions of one length, which follow `document_length` tokens of the document.

    Each tensor has an entry for each of their tokens: the token, its position, the question that it belongs
    to, and whether it has full attention, as an answer's tokens do with `full_answers`.
    """

    def __init__(self, questions: list[Question], full_answers: bool, device: torch.device) -> None:
        self.document_length = questions[0].length - QUESTION_ROOM
        rows = []
        for number, question in enumerate(questions):
            for offset, token in enumerate(question.prompt + question.answer[:-1]):
                is_full = full_answers and offset >= len(question.prompt)
                rows.append((token, self.document_length + offset, number, is_full))
        self.tokens, self.positions, self.question, self.is_full = torch.tensor(rows, device=device).T

    def mask(self, blocks: BlockAttention | None, queries: Tensor, keys: Tensor) -> Tensor:
        """Return what to add to the scores: minus infinity where a token may not look."""
        heads = keys.shape[1] if blocks else 1  # each head chooses its blocks
        mask = keys.new_zeros(1, heads, queries.shape[2], keys.shape[2])
        same_question = (self.question[:, None] == self.question).tril()
        mask[..., self.document_length :].masked_fill_(~same_question, -torch.inf)
        if blocks:
            # A question lies within the last block of its length, so all earlier blocks are the document's.
            earlier = self.document_length // blocks.size * blocks.size
            means = keys[:, :, :earlier].unflatten(2, (-1, blocks.size)).mean(3, dtype=torch.float32)
            scores = queries.float() @ means.mT
            if blocks.rescore:
                scores = blocks.rescore(scores)
            chosen = scores.topk(min(blocks.top_k - 1, scores.shape[-1])).indices
            skipped = torch.full_like(scores, -torch.inf).scatter(-1, chosen, 0)
            skipped[:, :, self.is_full.bool()] = 0
            mask[..., :earlier].unflatten(-1, (-1, blocks.size)).copy_(skipped[..., None])
        return mask


@torch.inference_mode()
def score_answers(
    network: PreTrainedModel, haystack: Haystack, blocks: BlockAttention | None, full_answers: list[bool]
) -> list[list[dict[str, Any]]]:
    """For each of `full_answers` and each question, return whether the answer is `found`, and its `loss`.

    An answer is found if greedy decoding would give it: each token is the likeliest after those before.
    Where `full_answers` is true, the generated tokens have full attention, and only the prompt has `blocks`.
    """
    by_length = [list(group) for _, group in groupby(haystack.questions, lambda question: question.length)]
    groups = [_Group(questions, full, network.device) for full, questions in product(full_answers, by_length)]
    document = torch.tensor(haystack.tokens, device=network.device)
    tokens = [document, *(group.tokens for group in groups)]
    positions = [torch.arange(len(document)).to(document), *(group.positions for group in groups)]
    read_document = blocks or partial(F.scaled_dot_product_attention, is_causal=True)

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        sizes = [len(part) for part in tokens]
        of_document, *of_groups = zip(*(x.split(sizes, dim=2) for x in (q, k, v)), strict=True)
        outputs = [read_document(*of_document)]
        for group, (queries, question_keys, question_values) in zip(groups, of_groups, strict=True):
            keys = torch.cat([k[:, :, : group.document_length], question_keys], dim=2)
            values = torch.cat([v[:, :, : group.document_length], question_values], dim=2)
            outputs.append(
                F.scaled_dot_product_attention(queries, keys, values, group.mask(blocks, queries, keys))
            )
        return torch.cat(outputs, dim=2)

    states = final_states(network, attend, torch.cat(tokens), position_ids=torch.cat(positions)[None])
    return [
        _score(network, part, haystack.questions) for part in states[len(document) :].chunk(len(full_answers))
    ]


def _score(network: PreTrainedModel, states: Tensor, questions: tuple[Question, ...]) -> list[dict[str, Any]]:
    parts = states.split([len(question.prompt) + len(question.answer) - 1 for question in questions])
    scores = []
    for question, part in zip(questions, parts, strict=True):
        logits = network.get_output_embeddings()(part[-len(question.answer) :]).float().cpu()
        answer = torch.tensor(question.answer)
        is_found = torch.equal(logits.argmax(-1), answer)
        scores.append({"found": int(is_found), "loss": F.cross_entropy(logits, answer).item()})
    return scores


def check_packing(network: PreTrainedModel, name: str, haystack: Haystack) -> None:
    """Refuse a model unless a few short questions score the same in one pass as each does alone."""
    length = haystack.questions[0].length
    questions = tuple(question for question in haystack.questions if question.length == length)[:3]
    document = haystack.tokens[: length - QUESTION_ROOM]
    with checking_model(name):
        (packed,) = score_answers(network, Haystack(document, questions), None, [False])
        errors = []
        for question, score in zip(questions, packed, strict=True):
            alone = usual_losses(network, document + question.prompt + question.answer, len(question.answer))
            errors.append(abs(alone.mean() - score["loss"]))
        if not sum(errors) / len(errors) < TOLERANCE[network.dtype]:  # nan fails too
            raise UnsupportedModelError("its answers change when several questions share one pass")
