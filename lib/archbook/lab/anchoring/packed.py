"""Many sequences that share a prefix, run through a Hugging Face model as one row with no padding.

The model's own layers do everything but attention, for which it calls `_Batch.attend`. That keeps one copy of
the prefix's keys and values, and a row of them for each sequence. A pass can therefore start in the middle
of a sequence, and skip its blocked tokens: nothing sees them, so their states are never needed.

Shapes: G key-value heads, R sequences, Q new tokens of a sequence, S positions after the prefix,
P prefix tokens, T new tokens in all, D head size.
"""

import math
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from archbook.lab.pretrained import UnsupportedModelError, replacing_attention

# Enough for fast matrix products on a CPU; few enough that a batch's sequences are alike in length.
_BATCH_TOKENS = {"cpu": 640}
_ACCELERATOR_BATCH_TOKENS = 8192


@dataclass(frozen=True)
class Continuation:
    """`tokens` at the positions from `start` of a row. No token attends to a `blocked` position."""

    row: int
    start: int
    tokens: Sequence[int]
    blocked: Collection[int] = ()

    @property
    def positions(self) -> list[int]:
        """The positions to compute, which leave out the blocked ones."""
        return [p for p in range(self.start, self.start + len(self.tokens)) if p not in self.blocked]


def decoder_layers(model: PreTrainedModel) -> nn.ModuleList:
    depth = model.config.get_text_config().num_hidden_layers
    for module in model.base_model.modules():
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            return module
    raise UnsupportedModelError("it has no plain stack of layers")


def input_device(model: PreTrainedModel) -> torch.device:
    """Return the device for inputs. For an offloaded model it is the CPU, as accelerate moves them."""
    places = {parameter.device for parameter in model.parameters()}
    if len(places) == 1 and model.device.type != "meta":
        return model.device
    return torch.device("cpu")


@torch.inference_mode()
def read_layers(model: PreTrainedModel, last: Tensor, **inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Run one row of tokens. Return the layers' outputs [R, layers, width] and the final states at `last`."""
    outputs: list[Tensor] = []

    def record(module: nn.Module, arguments: Any, output: Any) -> None:
        states = output[0] if isinstance(output, tuple) else output
        outputs.append(states[0, last].to(last.device))

    with ExitStack() as hooks:
        for layer in decoder_layers(model):
            hooks.enter_context(layer.register_forward_hook(record))
        final = model.base_model(**inputs, use_cache=False)[0]
    return torch.stack(outputs, dim=1), final[0, last]


class PackedSequences:
    """A cache of keys and values for `rows` sequences of up to `length` tokens after the prefix."""

    def __init__(self, model: PreTrainedModel, prefix: Sequence[int], rows: int, length: int) -> None:
        self.model, self.layers, self.device = model, decoder_layers(model), input_device(model)
        self.rows, self.length = rows, max(length, len(prefix))
        self.prefix_length = 0
        self.prefix: dict[int, Tensor] = {}  # By layer: keys and values, [2, G, P, D].
        self.cache: dict[int, Tensor] = {}  # By layer: keys and values, [2, G, rows, length, D].
        self.run([Continuation(0, 0, prefix)], remember=True)
        for layer, stored in self.cache.items():
            self.prefix[layer] = stored[:, :, 0, : len(prefix)].clone()
        self.prefix_length = len(prefix)

    @torch.inference_mode()
    def run(self, continuations: Sequence[Continuation], remember: bool = False) -> tuple[Tensor, Tensor]:
        """Return the layers' outputs [R, layers, width] and the final state [R, width] at each last token.

        Earlier positions are those of the passes that were run with `remember`.
        """
        # Batches have about equally many tokens, and sequences of like length go together.
        sizes, order = torch.tensor([len(each.positions) for each in continuations]).sort(stable=True)
        total = int(sizes.sum())
        count = math.ceil(total / _BATCH_TOKENS.get(self.model.device.type, _ACCELERATOR_BATCH_TOKENS))
        batch_of = (sizes.cumsum(0) - sizes) * count // total
        outputs, finals = [], []
        for batch in batch_of.unique():
            output, final = self._forward([continuations[i] for i in order[batch_of == batch]], remember)
            outputs.append(output)
            finals.append(final)
        return torch.cat(outputs)[order.argsort()], torch.cat(finals)[order.argsort()]

    def _forward(self, continuations: list[Continuation], remember: bool) -> tuple[Tensor, Tensor]:
        batch = _Batch(self, continuations, remember)
        positions = batch.position[None] + self.prefix_length
        with replacing_attention(self.model, batch.attend):
            states = read_layers(self.model, batch.last, input_ids=batch.tokens[None], position_ids=positions)
        if batch.layer != len(self.layers):
            raise UnsupportedModelError("not every layer uses the standard attention of transformers")
        return states


class _Batch:
    """One forward pass: where each packed token belongs, and what it may see."""

    def __init__(self, sequences: PackedSequences, continuations: list[Continuation], remember: bool) -> None:
        self.sequences, self.remember, self.layer = sequences, remember, 0
        device = sequences.device
        # For each token: its sequence in this batch, its rank among that sequence's tokens, and its position.
        placed = []
        for index, continuation in enumerate(continuations):
            for rank, position in enumerate(continuation.positions):
                placed.append((index, rank, position, continuation.tokens[position - continuation.start]))
        self.index, self.rank, self.position, self.tokens = torch.tensor(placed, device=device).T
        self.rows = torch.tensor([continuation.row for continuation in continuations], device=device)
        self.last = self.index.bincount().cumsum(0) - 1
        self.shape = (len(continuations), int(self.rank.max()) + 1, int(self.position.max()) + 1)

        query_position = torch.zeros(self.shape[:2], dtype=torch.long, device=device)
        query_position[self.index, self.rank] = self.position
        blocked = [[p in sequence.blocked for p in range(self.shape[2])] for sequence in continuations]
        future = torch.arange(self.shape[2], device=device) > query_position[..., None]
        self.hidden = future | torch.tensor(blocked, device=device)[:, None]  # [R, Q, S]

    def attend(
        self, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *mask: Any, **options: Any
    ) -> tuple[Tensor, Tensor]:
        """Attend in the next layer, given queries [1, heads, T, D], and keys and values [1, G, T, D].

        Return the output [1, T, heads, D] and the weights [G, R, Q, heads / G, P + S].
        """
        query, new = query[0], torch.cat([key, value])
        (R, Q, S), (_, G, T, D) = self.shape, new.shape
        if options.get("s_aux") is not None:
            raise UnsupportedModelError("its attention has learnt sinks")
        if (options.get("sliding_window") or torch.inf) < self.sequences.prefix_length + S:
            raise UnsupportedModelError("its attention window is shorter than a prompt")
        scale = options.get("scaling") or D**-0.5
        prefix_keys, prefix_values = self.sequences.prefix.get(self.layer, new[:, :, :0])
        keys, values = self._row_keys_and_values(new)
        self.layer += 1

        queries = query.new_zeros(G, R, Q, len(query) // G, D)
        queries[:, self.index, self.rank] = query.unflatten(0, (G, -1)).transpose(1, 2) * scale
        grid, P = queries.shape[:-1], prefix_keys.shape[1]
        on_prefix = (queries.flatten(1, 3) @ prefix_keys.mT).view(*grid, P)
        on_rows = (queries.flatten(2, 3) @ keys.mT).view(*grid, S)
        scores = torch.cat([on_prefix, on_rows], dim=-1)
        if softcap := options.get("softcap"):
            scores = softcap * torch.tanh(scores / softcap)
        scores[..., P:].masked_fill_(self.hidden[:, :, None].to(scores.device), -torch.inf)
        weights = scores.softmax(-1, dtype=torch.float32).to(query.dtype)

        output = (weights[..., :P].flatten(1, 3) @ prefix_values).view_as(queries)
        output += (weights[..., P:].flatten(2, 3) @ values).view_as(queries)
        return output[:, self.index, self.rank].transpose(0, 1).reshape(1, T, -1, D), weights

    def _row_keys_and_values(self, new: Tensor) -> Tensor:
        """Return [2, G, R, S, D]: what was remembered, with this pass's tokens in their places."""
        sequences = self.sequences
        if self.layer not in sequences.cache:
            _, G, _, D = new.shape
            sequences.cache[self.layer] = new.new_zeros(2, G, sequences.rows, sequences.length, D)
        stored = sequences.cache[self.layer]
        if self.remember:
            stored[:, :, self.rows[self.index], self.position] = new
        selected = stored[:, :, :, : self.shape[2]].index_select(2, self.rows.to(stored.device))
        selected[:, :, self.index, self.position] = new
        return selected
