"""Sampling from a model with its cache, and the job that measures the cost of a decoding step."""

import statistics
import time
from dataclasses import dataclass

import torch
from torch import Tensor

from archbook.lab.corpus import Corpus
from archbook.lab.model.transformer import Transformer, build_model
from archbook.lab.training.jobs import Checkpointer, Job, Result
from archbook.lab.training.trainer import mixed_precision

_WARM_UP_STEPS = 3


@torch.no_grad()
def sample(model: Transformer, prompts: Tensor, length: int, seed: int) -> Tensor:
    """Return [batch, length] tokens that continue the prompts, sampled at temperature 1."""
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
    """Measures the median time of a decoding step after `length` tokens, and one sequence's cache size."""

    kind = "decoding"

    length: int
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
            cache_bytes = 0
            for cache in filled:
                for name, tensor in cache.items():
                    cache_bytes += tensor.nbytes
                    cache[name] = tensor.repeat_interleave(self.batch, 0)
            token = prompt[:, -1:].expand(self.batch, 1)
            for _ in range(_WARM_UP_STEPS + self.repeats):
                caches = [dict(cache) for cache in filled]
                started = time.perf_counter()
                model(token, caches)[0, 0, 0].item()  # reading a value waits for the GPU
                seconds.append(time.perf_counter() - started)
        return {"step_seconds": statistics.median(seconds[_WARM_UP_STEPS:]), "cache_bytes": cache_bytes}
