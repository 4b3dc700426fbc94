"""Answer a block of questions, and read every layer at the answer under each intervention."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from archbook.lab.anchoring.model import LanguageModel
from archbook.lab.anchoring.packed import Continuation, PackedSequences
from archbook.lab.anchoring.prompts import Prompt

CONDITIONS = ("question", "random", "patch")
MAX_ANSWER_TOKENS = 12


@dataclass(frozen=True)
class Measurement:
    answers: list[list[int]]  # Up to the last exact token; empty where the model gave no answer.
    cut_short: list[bool]
    activations: Tensor  # [clean and then CONDITIONS, layers, prompts, width]; zero where no answer.


def measure(
    model: LanguageModel, prompts: Sequence[Prompt], advance: Callable[[float], None] = lambda work: None
) -> Measurement:
    """Answer the prompts and intervene on each. `advance` is told of the work done, counted in prompts."""
    longest = max(max(len(prompt.tokens), len(prompt.patched)) for prompt in prompts)
    sequences = PackedSequences(
        model.network, model.prompter.prefix, len(prompts), longest + MAX_ANSWER_TOKENS
    )
    answers, cut_short, clean = _answer_greedily(model, sequences, prompts)
    activations = torch.zeros(1 + len(CONDITIONS), *clean.shape)
    activations[0] = clean
    advance(0.4 * len(prompts))
    rows = [row for row, answer in enumerate(answers) if answer]
    for index, condition in enumerate(CONDITIONS, 1):
        if rows:
            changed = [_intervene(condition, row, prompts[row], answers[row]) for row in rows]
            outputs, _ = sequences.run(changed)
            activations[index, rows] = outputs.float().cpu()
        advance(0.6 * len(prompts) / len(CONDITIONS))
    return Measurement(answers, cut_short, activations.transpose(1, 2))


def _answer_greedily(
    model: LanguageModel, sequences: PackedSequences, prompts: Sequence[Prompt]
) -> tuple[list[list[int]], list[bool], Tensor]:
    """Return the answers, whether each met the limit, and the layers' outputs at the end of each.

    An answer is cut after its last token with a letter or a digit.
    """
    generated: list[list[int]] = [[] for _ in prompts]
    answers: list[list[int]] = [[] for _ in prompts]
    steps = [Continuation(row, 0, prompt.tokens) for row, prompt in enumerate(prompts)]
    outputs, finals = sequences.run(steps, remember=True)
    clean = torch.zeros(outputs.shape)
    for _ in range(MAX_ANSWER_TOKENS):
        steps = [
            Continuation(step.row, step.start + len(step.tokens), [token])
            for step, token in zip(steps, model.next_tokens(finals), strict=True)
            if not model.ends_answer(token)
        ]
        if not steps:
            break
        outputs, finals = sequences.run(steps, remember=True)
        for step, output in zip(steps, outputs.float().cpu(), strict=True):
            generated[step.row] += step.tokens
            if model.is_alphanumeric(step.tokens[0]):
                answers[step.row] = generated[step.row].copy()
                clean[step.row] = output
    return answers, [len(tokens) == MAX_ANSWER_TOKENS for tokens in generated], clean


def _intervene(condition: str, row: int, prompt: Prompt, answer: list[int]) -> Continuation:
    """Return the tokens to run again under a condition. Earlier ones keep the clean pass's keys and values.

    A knockout blocks every layer. Layer k's output depends on layers 1 to k alone, so this one pass is
    the knockout of layers 1 to k for every k.
    """
    if condition == "patch":
        pairs = enumerate(zip(prompt.tokens, prompt.patched, strict=False))
        start = next((position for position, (token, patched) in pairs if token != patched), 0)
        return Continuation(row, start, [*prompt.patched, *answer][start:])
    blocked = prompt.exact if condition == "question" else prompt.control
    start = min(blocked, default=0)
    return Continuation(row, start, [*prompt.tokens, *answer][start:], frozenset(blocked))
