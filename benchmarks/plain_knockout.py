"""The slow, plain form of the knockout: one whole sequence at a time, through the model's own attention.

The tests and `knockout.py` check the lab's packed sequences against it.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from archbook.lab.anchoring.packed import decoder_layers, input_device


@contextmanager
def knockout(model: PreTrainedModel, length: int, blocked: Collection[int], depth: int) -> Iterator[None]:
    """In layers 1 to `depth`, hide each blocked position from the positions after it."""
    hidden = torch.ones(length, length, dtype=torch.bool).triu(1)
    for position in blocked:
        hidden[position + 1 :, position] = True
    mask = torch.zeros(1, 1, length, length).masked_fill(hidden, -torch.inf)

    def impose_mask(module: nn.Module, arguments: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        states = arguments[0] if arguments else options["hidden_states"]
        return arguments, {**options, "attention_mask": mask.to(states)}

    with ExitStack() as hooks:
        for layer in decoder_layers(model)[:depth]:
            for module in layer.children():
                if "Attention" in type(module).__name__:
                    hooks.enter_context(module.register_forward_pre_hook(impose_mask, with_kwargs=True))
        yield


@torch.inference_mode()
def layer_outputs(
    model: PreTrainedModel, tokens: Sequence[int], blocked: Collection[int] = (), depth: int = 0
) -> Tensor:
    """Return every layer's output at the last token, [layers, width], with a knockout down to `depth`."""
    outputs: list[Tensor] = []

    def record(module: nn.Module, inputs: Any, output: Any) -> None:
        states = output[0] if isinstance(output, tuple) else output
        outputs.append(states[0, -1].cpu())

    with knockout(model, len(tokens), blocked, depth), ExitStack() as hooks:
        for layer in decoder_layers(model):
            hooks.enter_context(layer.register_forward_hook(record))
        model.base_model(input_ids=torch.tensor([tokens], device=input_device(model)), use_cache=False)
    return torch.stack(outputs).float()


def relative_error(actual: Tensor, expected: Tensor) -> float:
    """Return the largest |actual - expected| / |expected|, over the vectors along the last axis."""
    return float(((actual.float().cpu() - expected).norm(dim=-1) / expected.norm(dim=-1)).max())
