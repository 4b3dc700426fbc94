"""Answering blocks of questions, and reading every layer at the answer under each intervention."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from archbook.lab import checkpoints
from archbook.lab.anchoring.packed import Continuation, PackedSequences, input_device, read_layers
from archbook.lab.anchoring.prompts import MAX_QUESTION_TOKENS, Prompt, Prompter
from archbook.lab.pretrained import (
    TOLERANCE,
    ModelSource,
    UnsupportedModelError,
    checking_model,
    length_limit,
)

CONDITIONS = ("question", "random", "patch")
MAX_ANSWER_TOKENS = 12
BLOCK_QUESTIONS = 125


class LanguageModel:
    """A network with its tokenizer, and the rules for reading an answer from it."""

    def __init__(self, network: PreTrainedModel, tokenizer: Any) -> None:
        self.network, self.tokenizer, self.prompter = network, tokenizer, Prompter(tokenizer)
        stops = network.generation_config.eos_token_id
        self._stops = {*tokenizer.all_special_ids, *(stops if isinstance(stops, list) else [stops])}

    @torch.inference_mode()
    def next_tokens(self, final_states: Tensor) -> list[int]:
        return self.network.get_output_embeddings()(final_states).argmax(-1).tolist()

    def ends_answer(self, token: int) -> bool:
        return token in self._stops or "\n" in self.tokenizer.decode([token])

    def is_alphanumeric(self, token: int) -> bool:
        """Whether the token holds a letter or digit, or some of the bytes of one."""
        return any(c.isalnum() or c == "\ufffd" for c in self.tokenizer.decode([token]))


def load_model(source: ModelSource, device: str, dtype: str, **offload: Any) -> LanguageModel:
    """Load a model, and refuse it unless the lab can measure it. `offload` is for `from_pretrained`."""
    network, tokenizer = source.load(device, dtype=dtype, attn_implementation="eager", **offload)
    with checking_model(source.argument):
        model = LanguageModel(network, tokenizer)
        tokens, limit = length_limit(network)
        if tokens < len(model.prompter.prefix) + 2 * MAX_QUESTION_TOKENS:
            raise UnsupportedModelError(f"its {limit} is shorter than a prompt may be")
        _check_packing(network, model.prompter.prefix)
        _check_next_tokens(model, model.prompter.prefix[:20])
    return model


def _check_packing(network: PreTrainedModel, tokens: tuple[int, ...]) -> None:
    """Compare two packed sequences, one with a knockout, against the model's ordinary forward pass."""
    prefix, rest, blocked = tokens[:8], tokens[8:20], [3, 7]
    sequences = PackedSequences(network, prefix, rows=2, length=len(rest))
    packed, _ = sequences.run([Continuation(0, 0, rest[:5]), Continuation(1, 0, rest, blocked)])

    ids = torch.tensor([prefix + rest], device=sequences.device)
    positions = torch.arange(ids.shape[1]).to(ids)
    # The clean pass is given no positions, so as to catch a model whose own do not count from 0.
    clean, _ = read_layers(network, positions[[len(prefix) + 4]], input_ids=ids)
    visible = torch.ones_like(ids)
    visible[0, len(prefix) :][blocked] = 0
    knocked_out, _ = read_layers(
        network, positions[-1:], input_ids=ids, position_ids=positions[None], attention_mask=visible
    )
    usual = torch.cat([clean, knocked_out]).float()
    errors = (packed.float() - usual).norm(dim=-1) / usual.norm(dim=-1)
    if not errors.max() < TOLERANCE[network.dtype]:  # nan fails too
        raise UnsupportedModelError("its own forward pass disagrees with causal softmax attention")


@torch.inference_mode()
def _check_next_tokens(model: LanguageModel, tokens: tuple[int, ...]) -> None:
    """Compare the tokens that the lab would answer with against the model's own likeliest ones."""
    ids = torch.tensor([tokens], device=input_device(model.network))
    final_states = model.network.base_model(input_ids=ids, use_cache=False)[0][0]
    logits = model.network(input_ids=ids, use_cache=False).logits[0].cpu()
    of_chosen = logits[torch.arange(len(tokens)), model.next_tokens(final_states)]
    if (of_chosen == logits.amax(-1)).float().mean() < 0.5:  # rounding may change a few
        raise UnsupportedModelError("it has further layers between its last state and its logits")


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


class Block:
    """Prompts that are measured together, and their checkpoint in `folder`.

    The answers are saved as .json, and the activations as .npy. `settings` is whatever else decides them.
    """

    def __init__(self, prompts: Sequence[Prompt], folder: Path, settings: Sequence[object]) -> None:
        self.prompts = prompts
        tokens = [(prompt.tokens, prompt.exact, prompt.control, prompt.patched) for prompt in prompts]
        self._path = checkpoints.path_for(folder, [settings, tokens], digits=24)

    def measure(self, model: LanguageModel, advance: Callable[[float], None]) -> None:
        measured = measure(model, self.prompts, advance)
        texts = [model.tokenizer.decode(tokens).strip() for tokens in measured.answers]
        checkpoints.save(self._path.with_suffix(".npy"), measured.activations.numpy())
        checkpoints.save(self._path, {"answers": list(zip(texts, measured.cut_short, strict=True))})

    def is_saved(self) -> bool:
        """Whether both files are whole. A block with a missing or damaged file is measured again."""
        try:
            return len(self.answers()) == self.activations().shape[2] == len(self.prompts)
        except (checkpoints.DamagedCheckpointError, LookupError, TypeError, AttributeError):
            return False  # a missing file loads as None

    def answers(self) -> list[tuple[str, bool]]:
        """Return each answer's text, and whether it was cut short."""
        return checkpoints.load(self._path)["answers"]

    def activations(self) -> np.ndarray:
        """Return [clean and then the conditions, layers, prompts, width]."""
        return checkpoints.load(self._path.with_suffix(".npy"))
