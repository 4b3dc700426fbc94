"""The part of a layer that mixes tokens: full attention, MoBA, MLA and KDA."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from archbook.lab.model.config import ModelConfig
from archbook.lab.operators.kda import kda_in_chunks
from archbook.lab.operators.moba import attend_by_blocks

Cache = dict[str, Tensor]  # every tensor has the batch first
linear = partial(nn.Linear, bias=False)  # no layer has a bias


class Mixer(nn.Module):
    """The base of all mixers. Define `forward`, from [batch, time, width] to the same shape.

    No token may see a later one. When decoding, `x` holds only the new tokens, and `cache` is a dictionary
    that starts empty. Keep in it whatever is needed of earlier tokens, as tensors with the batch first.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    def forward(self, x: Tensor, cache: Cache | None = None) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define forward(x, cache)")

    def mixing_flops(self, context: int) -> float:
        """Return the mean forward FLOPs a token, beyond the weights'. The default is dense attention's."""
        return 4 * self.config.width * (context + 1) / 2


class Attention(Mixer):
    """Multi-head attention with normalised queries and keys and rotary positions. Override `attend`."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.qkv = linear(config.width, 3 * config.width)
        self.out = linear(config.width, config.width)
        self.query_gain = nn.Parameter(torch.ones(config.heads, 1, 1)) if config.query_gain else None

    def forward(self, x: Tensor, cache: Cache | None = None) -> Tensor:
        heads, size = self.config.heads, self.config.head_size
        qk, v = _split_heads(self.qkv(x), size).split([2 * heads, heads], dim=1)
        seen = cache["k"].shape[2] if cache else 0
        q, k = _rotate(F.rms_norm(qk, (size,), eps=1e-6), seen).to(v.dtype).chunk(2, dim=1)
        if self.query_gain is not None:
            q = q * self.query_gain.to(q.dtype)
        k, v = _extend_cache(cache, "k", k), _extend_cache(cache, "v", v)
        return self.out(_join_heads(self.attend(q, k, v)))

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Attend, on [batch, heads, time, dim]. When decoding, q holds only the last positions of k and v."""
        if q.shape[2] == k.shape[2]:
            return F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return F.scaled_dot_product_attention(q, k, v, attn_mask=_causal_mask(q.shape[2], k))


class Moba(Attention):
    """Mixture of Block Attention. No experiment decodes with it, so decoding is correct but slow."""

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        if seen := k.shape[2] - q.shape[2]:
            return self.attend(F.pad(q, (0, 0, seen, 0)), k, v)[:, :, seen:]
        return attend_by_blocks(q, k, v, self.config.block_size, self.config.top_k, self.config.tiled)

    def mixing_flops(self, context: int) -> float:
        size, choices = self.config.block_size, self.config.top_k - 1
        keys = sum(min(t // size, choices) * size + t % size + 1 for t in range(context))
        gates = sum(t // size for t in range(context))
        return self.config.width * (4 * keys + 2 * gates) / context


class Mla(Mixer):
    """Multi-head latent attention. It caches one latent a token, and one key that all heads share.

    Rotary positions apply only to the shared key and its part of the query. Without `rotary` there are none.
    """

    def __init__(self, config: ModelConfig, rotary: bool = True) -> None:
        super().__init__(config)
        self.rotary, self.rank, self.shared = rotary, config.width // 2, config.head_size // 2
        self.query = linear(config.width, config.heads * (config.head_size + self.shared))
        self.compress = linear(config.width, self.rank + self.shared)
        self.latent_norm = RmsNorm(self.rank)
        self.expand = linear(self.rank, 2 * config.width)
        self.out = linear(config.width, config.width)

    def forward(self, x: Tensor, cache: Cache | None = None) -> Tensor:
        size = self.config.head_size
        seen = cache["latent"].shape[2] if cache else 0
        q, shared_q = _split_heads(self.query(x), size + self.shared).split([size, self.shared], dim=-1)
        latent, shared_k = self.compress(x)[:, None].split([self.rank, self.shared], dim=-1)
        if self.rotary:
            shared_q, shared_k = _rotate(shared_q, seen), _rotate(shared_k, seen)
        memory = _extend_cache(cache, "latent", torch.cat([self.latent_norm(latent), shared_k], dim=-1))
        attend = self._attend_latents if seen else self._attend_expanded
        return self.out(_join_heads(attend(q, shared_q, memory[:, 0])))

    def _attend_expanded(self, q: Tensor, shared_q: Tensor, memory: Tensor) -> Tensor:
        latent, shared_k = memory.split([self.rank, self.shared], dim=-1)
        k, v = _split_heads(self.expand(latent), self.config.head_size).chunk(2, dim=1)
        q = torch.cat([q, shared_q], dim=-1)
        k = torch.cat([k, shared_k[:, None].expand_as(shared_q)], dim=-1)
        # The fused kernels want values as wide as keys.
        out = F.scaled_dot_product_attention(q, k, F.pad(v, (0, self.shared)), is_causal=True)
        return out[..., : -self.shared]

    def _attend_latents(self, q: Tensor, shared_q: Tensor, memory: Tensor) -> Tensor:
        """As `_attend_expanded`, but the expansion is applied to the queries and never to the cache."""
        _, heads, new, size = q.shape
        to_keys, to_values = self.expand.weight.view(2, heads, size, self.rank)
        q = torch.cat([q @ to_keys, shared_q], dim=-1) / (size + self.shared) ** 0.5
        scores = (q.flatten(1, 2) @ memory.mT).unflatten(1, (heads, new))
        if new > 1:
            scores = scores.masked_fill(~_causal_mask(new, memory), -torch.inf)
        mixed = scores.softmax(-1).flatten(1, 2) @ memory
        return mixed[..., : self.rank].unflatten(1, (heads, new)) @ to_values.mT


class Kda(Mixer):
    """Kimi Delta Attention's whole layer. Its cache has the same size at every length."""

    TAPS = 4

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        width, size = config.width, config.head_size
        self.qkv = linear(width, 3 * width)
        self.taps = nn.Parameter(torch.empty(self.TAPS, 3 * width).uniform_(-0.5, 0.5))
        self.beta = linear(width, config.heads)
        self.decay = nn.Sequential(linear(width, size), linear(size, width))
        self.log_rate = nn.Parameter(torch.empty(config.heads).uniform_(1, 16).log())
        # Mamba's initialisation: softplus(bias) from 0.001 to 0.1. A bias of zero forgets within a token.
        start = torch.empty(width).uniform_(math.log(1e-3), math.log(1e-1)).exp()
        self.decay_bias = nn.Parameter(start.expm1().log())
        self.gate = nn.Sequential(linear(width, size), linear(size, width))
        self.head_norm = RmsNorm(size)
        self.out = linear(width, width)

    def forward(self, x: Tensor, cache: Cache | None = None) -> Tensor:
        size = self.config.head_size
        q, k, v = _split_heads(F.silu(self._convolve(self.qkv(x), cache)), size).chunk(3, dim=1)
        q, k = F.normalize(q, dim=-1) / size**0.5, F.normalize(k, dim=-1)
        step_size = _split_heads(F.softplus(self.decay(x) + self.decay_bias), size)
        log_decay = -self.log_rate.exp()[:, None, None] * step_size
        beta = self.beta(x).sigmoid().mT
        state = cache.get("state") if cache else None
        out, state = kda_in_chunks(q, k, v, log_decay, beta, state, self.config.chunk)
        if cache is not None:
            cache["state"] = state
        return self.out(_join_heads(self.head_norm(out)) * self.gate(x).sigmoid())

    def _convolve(self, x: Tensor, cache: Cache | None) -> Tensor:
        """Apply a causal, depthwise convolution. The cache keeps the last few inputs for it."""
        length, earlier = x.shape[1], self.TAPS - 1
        x = torch.cat([cache["recent"], x], dim=1) if cache else F.pad(x, (0, 0, earlier, 0))
        if cache is not None:
            cache["recent"] = x[:, -earlier:].clone()
        out = x[:, :length] * self.taps[0]
        for tap in range(1, self.TAPS):
            out = out.addcmul(x[:, tap : tap + length], self.taps[tap])
        return out


BUILT_IN: dict[str, Callable[[ModelConfig], Mixer]] = {
    "full": Attention,
    "moba": Moba,
    "mla": Mla,
    "mla-nope": partial(Mla, rotary=False),
    "kda": Kda,
}
KIMI_LINEAR = ("kda", "kda", "kda", "mla-nope")


class RmsNorm(nn.RMSNorm):
    """RMS normalisation that keeps its input's type under mixed precision."""

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.weight.shape, self.weight.to(x.dtype), eps=1e-6).to(x.dtype)


class ShortConvolution(nn.Module):
    """Adds to each token a learnt mix, channel by channel, of itself and the few tokens before it."""

    def __init__(self, width: int, taps: int) -> None:
        super().__init__()
        self.taps = nn.Parameter(torch.empty(width, 1, 1, taps).uniform_(-(taps**-0.5), taps**-0.5))

    def forward(self, x: Tensor) -> Tensor:
        width, _, _, taps = self.taps.shape
        # As an image with its channels last, x needs no transposed copy.
        image = F.pad(x, (0, 0, taps - 1, 0))[:, None].permute(0, 3, 1, 2)
        return x + F.conv2d(image, self.taps, groups=width)[:, :, 0].mT


def _split_heads(x: Tensor, head_size: int) -> Tensor:
    return x.unflatten(-1, (-1, head_size)).transpose(1, 2)


def _join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def _rotate(x: Tensor, start: int) -> Tensor:
    """Apply rotary positions from `start` on: each pair of channels is turned as a complex number."""
    length, dim = x.shape[-2:]
    precise = torch.promote_types(x.dtype, torch.float32)
    speeds = torch.logspace(0, 2 / dim - 1, dim // 2, base=10_000, dtype=precise, device=x.device)
    angles = torch.arange(start, start + length, dtype=precise, device=x.device)[:, None] * speeds
    pairs = torch.view_as_complex(x.to(precise).unflatten(-1, (-1, 2)).contiguous())
    return torch.view_as_real(pairs * torch.complex(angles.cos(), angles.sin())).flatten(-2).to(x.dtype)


def _extend_cache(cache: Cache | None, name: str, new: Tensor) -> Tensor:
    """Append `new`, [batch, heads, time, dim], to the cached tensor along time, and return the whole."""
    if cache is None:
        return new
    cache[name] = torch.cat([cache[name], new], dim=2) if name in cache else new.contiguous()
    return cache[name]


def _causal_mask(queries: int, k: Tensor) -> Tensor:
    keys = k.shape[-2]
    return torch.ones(queries, keys, dtype=torch.bool, device=k.device).tril(keys - queries)
