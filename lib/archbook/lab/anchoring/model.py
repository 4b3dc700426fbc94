"""A pretrained model for the knockout, and the check that packed sequences give its true activations."""

from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from archbook.lab.anchoring.packed import Continuation, PackedSequences, read_layers
from archbook.lab.anchoring.prompts import MAX_QUESTION_TOKENS, Prompter
from archbook.lab.pretrained import (
    TOLERANCE,
    ModelSource,
    UnsupportedModelError,
    checking_model,
    length_limit,
)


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


def load_model(source: ModelSource, revision: str, device: str, dtype: str, **offload: Any) -> LanguageModel:
    """Load a model, and refuse it unless the lab can measure it. `offload` is for `from_pretrained`."""
    network, tokenizer = source.load(revision, device, dtype=dtype, attn_implementation="eager", **offload)
    with checking_model(source.argument):
        model = LanguageModel(network, tokenizer)
        tokens, limit = length_limit(network)
        if tokens < len(model.prompter.prefix) + 2 * MAX_QUESTION_TOKENS:
            raise UnsupportedModelError(f"its {limit} is shorter than a prompt may be")
        _check_packing(network, model.prompter.prefix)
    return model


def _check_packing(network: PreTrainedModel, tokens: tuple[int, ...]) -> None:
    """Compare a knockout that is packed after another sequence against the model's ordinary forward pass."""
    prefix, rest, blocked = tokens[:8], tokens[8:20], [3, 7]
    sequences = PackedSequences(network, prefix, rows=2, length=len(rest))
    packed, _ = sequences.run([Continuation(0, 0, rest[:5]), Continuation(1, 0, rest, blocked)])
    ids = torch.tensor([prefix + rest], device=sequences.device)
    positions = torch.arange(ids.shape[1]).to(ids)
    visible = torch.ones_like(ids)
    visible[0, len(prefix) :][blocked] = 0
    usual, _ = read_layers(
        network, positions[-1:], input_ids=ids, position_ids=positions[None], attention_mask=visible
    )
    errors = (packed[1].float() - usual).norm(dim=-1) / usual.float().norm(dim=-1)
    if not errors.max() < TOLERANCE[network.dtype]:  # nan fails too
        raise UnsupportedModelError("its own forward pass disagrees with causal softmax attention")
