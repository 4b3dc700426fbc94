"""Sparse attention in a pretrained model: the gates that choose its blocks, and the loss of each token."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import PreTrainedModel

from archbook.lab.operators.moba import Rescore, attend_by_blocks
from archbook.lab.pretrained import TOLERANCE, UnsupportedModelError, checking_model, replacing_attention

_LOGITS_AT_ONCE = 512  # positions


def _keep_first(scores: Tensor) -> Tensor:
    """Make the first block the best."""
    scores[..., 0] = torch.inf
    return scores


def _by_nearness(scores: Tensor) -> Tensor:
    """Replace the scores, so that a later block is a better one."""
    return torch.arange(scores.shape[-1]).to(scores).expand_as(scores).clone()


# Ways to choose the earlier blocks that a query reads. All read equally many keys.
GATES: dict[str, Rescore | None] = {
    "moba": None,
    "moba-first": _keep_first,
    "window-first": lambda scores: _keep_first(_by_nearness(scores)),
    # With the first block, so that it differs from moba-first only in whether the choice is informed.
    "random-first": lambda scores: _keep_first(torch.rand_like(scores)),
}


@dataclass(frozen=True)
class BlockAttention:
    """Attention on `top_k` blocks of `size` keys."""

    size: int
    top_k: int
    rescore: Rescore | None = None

    def __call__(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return attend_by_blocks(q, k, v, self.size, self.top_k, tiled=True, rescore=self.rescore)


def final_states(
    network: PreTrainedModel, attend: Callable[..., Tensor] | None, tokens: Tensor, **inputs: Tensor
) -> Tensor:
    """Return each token's last hidden state. `attend(q, k, v)`, if given, is every layer's attention."""

    def attention(
        _: Any, q: Tensor, k: Tensor, v: Tensor, *__: Any, scaling: float | None = None, **___: Any
    ) -> tuple[Tensor, None]:
        assert attend
        k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], dim=1) for x in (k, v))  # grouped queries
        if scaling is not None:
            q = q * (scaling * q.shape[-1] ** 0.5)
        return attend(q, k, v).transpose(1, 2), None

    with replacing_attention(network, attention) if attend else nullcontext():
        return network.base_model(tokens[None], use_cache=False, **inputs).last_hidden_state[0]


@torch.inference_mode()
def token_losses(network: PreTrainedModel, tokens: Sequence[int], attention: BlockAttention | None) -> Tensor:
    """Return the loss of every token but the first, in nats. With no `attention`, it is the model's own."""
    ids = torch.tensor(tokens, device=network.device)
    states = final_states(network, attention, ids[:-1])
    head = network.get_output_embeddings()
    parts = zip(states.split(_LOGITS_AT_ONCE), ids[1:].split(_LOGITS_AT_ONCE), strict=True)
    return torch.cat([F.cross_entropy(head(x).float(), y, reduction="none") for x, y in parts]).cpu()


@torch.inference_mode()
def usual_losses(network: PreTrainedModel, tokens: Sequence[int], count: int) -> Tensor:
    """Return the loss of the last `count` tokens by the model's whole forward pass, to check the lab's."""
    ids = torch.tensor(tokens, device=network.device)
    logits = network(ids[None, :-1]).logits[0, -count:].float()
    return F.cross_entropy(logits, ids[-count:], reduction="none").cpu()


def check_swap(network: PreTrainedModel, name: str, tokens: Sequence[int]) -> None:
    """Refuse a model unless keeping every block gives its usual losses, and skipping blocks changes them."""
    size, top_k = 16, 4
    # One block more than is kept, so that the earlier queries go through the operator's routing.
    tokens = tokens[: size * (top_k + 1) + 1]
    with checking_model(name):
        swapped = token_losses(network, tokens, BlockAttention(size, top_k))
        error = (swapped - usual_losses(network, tokens, len(swapped)))[: size * top_k].abs().mean()
        if not error < TOLERANCE[network.dtype]:  # nan fails too
            raise UnsupportedModelError("its own forward pass disagrees with causal softmax attention")
        if torch.equal(swapped, token_losses(network, tokens, BlockAttention(size, top_k=1))):
            raise UnsupportedModelError("it does not let its attention be replaced")
