"""Generating from a cache, and what it costs as the context grows."""

import statistics
import time
from dataclasses import dataclass

import torch
from torch import Tensor

from archbook.lab.checkpoints import Checkpointer, Result
from archbook.lab.config import ModelConfig
from archbook.lab.corpus import Corpus
from archbook.lab.model import Transformer, build_model
from archbook.lab.sweep import Job
from archbook.lab.training import mixed_precision


@torch.no_grad()
def sample(model: Transformer, prompts: Tensor, length: int, seed: int) -> Tensor:
    """[batch, length] tokens, at temperature 1."""
    generator = torch.Generator(prompts.device).manual_seed(seed)
    caches, tokens = model.new_caches(), [prompts]
    for _ in range(length):
        with mixed_precision(prompts.device.type):
            logits = model(tokens[-1], caches)[:, -1].float()
        # The Gumbel-max trick, which unlike multinomial survives a model that has diverged.
        noise = torch.empty_like(logits).exponential_(generator=generator).log()
        tokens.append((logits - noise).argmax(-1, keepdim=True))
    return torch.cat(tokens[1:], dim=1)


@dataclass(frozen=True)
class DecodingCost(Job):
    """The median time of a decoding step after `length` tokens, and the size of one sequence's cache."""

    kind = "decoding"

    model: ModelConfig
    length: int
    batch: int
    repeats: int = 15

    @property
    def cost(self) -> float:
        return self.length

    @torch.no_grad()
    def run(self, corpus: Corpus | None, device: str, checkpointer: Checkpointer) -> Result:
        model = build_model(self.model, seed=0, device=device)
        generator = torch.Generator().manual_seed(0)
        prompt = torch.randint(self.model.vocabulary, (1, self.length), generator=generator).to(device)
        filled, seconds = model.new_caches(), []
        with mixed_precision(device):
            model(prompt, filled)
            cache_bytes = sum(tensor.nbytes for cache in filled for tensor in cache.values())
            filled = [{name: x.repeat_interleave(self.batch, 0) for name, x in c.items()} for c in filled]
            token = prompt[:, -1:].expand(self.batch, 1)
            for _ in range(3 + self.repeats):
                caches = [dict(cache) for cache in filled]
                started = time.perf_counter()
                model(token, caches)[0, 0, 0].item()  # reading a value waits for the GPU
                seconds.append(time.perf_counter() - started)
        return {"step_seconds": statistics.median(seconds[3:]), "cache_bytes": cache_bytes}
