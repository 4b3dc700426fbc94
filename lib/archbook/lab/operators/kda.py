"""Kimi Delta Attention (Kimi Team, 2025): the delta rule with one decay for each key channel, in chunks.

Within a chunk, key j reaches a later token i through the decay of tokens j+1..i. Writing that as a ratio of
cumulative decays overflows, and writing it out for every pair is slow. So the chunk is halved again and
again: each pair lies either side of exactly one cut, and its decay is the product of the decay from j to the
cut and from the cut to i. Both are at most 1, and all the pairs across a cut are one matrix product.
"""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

# Keys' elements worked on at once: what fits in a CPU's cache, or fills a GPU.
_ELEMENTS_AT_ONCE = {"cpu": 2**17, "cuda": 2**24}


def kda(
    q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor, state: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Apply Kimi Delta Attention to sequences of any length.

    Args:
        q: Queries, [batch, heads, time, key dim]. They are used as given.
        k: Keys, shaped like `q`. They are used as given, so normalise them.
        v: Values, [batch, heads, time, value dim].
        log_decay: The log of each key channel's decay, shaped like `k`, and at most 0.
        beta: How strongly each token writes, [batch, heads, time].
        state: The state that an earlier call returned, to carry on from it.

    Returns:
        The outputs, shaped like `v`, and the last state, [batch, heads, key dim, value dim]. The
        arithmetic and the state are in at least 32 bits.

    Example:
        >>> q, k, v = torch.randn(3, 1, 2, 100, 16)
        >>> out, state = kda(q, F.normalize(k, dim=-1), v, -torch.rand_like(k), torch.rand(1, 2, 100))
        >>> list(out.shape), list(state.shape)
        ([1, 2, 100, 16], [1, 2, 16, 16])
    """
    return kda_in_chunks(q, k, v, log_decay, beta, state, chunk=32)


def kda_in_chunks(
    q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor, state: Tensor | None, chunk: int
) -> tuple[Tensor, Tensor]:
    """As `kda`, with any length of chunk. That changes only the speed and the rounding."""
    if q.ndim != 4 or not (
        q.shape == k.shape == log_decay.shape and q.shape[:3] == v.shape[:-1] == beta.shape
    ):
        shapes = ", ".join(str(list(x.shape)) for x in (q, k, v, log_decay, beta))
        raise ValueError(
            "q, k, v and log_decay must be [batch, heads, time, dim] alike, "
            f"and beta [batch, heads, time], not {shapes}"
        )
    batch, heads, length, dim = k.shape
    input_dtype, precise = v.dtype, torch.promote_types(v.dtype, torch.float32)
    q, k, v, log_decay, beta = (x.to(precise) for x in (q, k, v, log_decay, beta))
    state = k.new_zeros(batch, heads, dim, v.shape[-1]) if state is None else state.to(precise)
    if not v.numel():
        return v.to(input_dtype), state
    if length == 1:  # decay the state, correct what it recalls for the key, and read it
        state = log_decay.mT.exp() * state
        error = v - (k.mT * state).sum(-2, keepdim=True)
        state = state + k.mT * (beta[..., None] * error)
        return (q.mT * state).sum(-2, keepdim=True).to(input_dtype), state

    chunk = min(chunk, 2 ** math.ceil(math.log2(length)))
    inputs = [q, k, v, log_decay, beta[..., None]]
    if padding := -length % chunk:  # padded tokens neither decay nor write
        inputs = [F.pad(x, (0, 0, 0, padding)) for x in inputs]
    at_once = max(1, _ELEMENTS_AT_ONCE.get(k.device.type, 2**20) // (batch * heads * chunk * dim))
    pieces = [x.flatten(0, 1).unflatten(1, (-1, chunk)).split(at_once, dim=1) for x in inputs]
    state, outputs = state.flatten(0, 1), []
    with torch.autocast(k.device.type, enabled=False):
        for q, k, v, log_decay, beta in zip(*pieces, strict=True):
            out, state = _run_chunks(q, k, v, log_decay, beta, state)
            outputs.append(out)
    out = torch.cat(outputs, dim=1).view(batch, heads, length + padding, -1)
    return out[:, :, :length].to(input_dtype), state.unflatten(0, (batch, heads))


def _run_chunks(
    q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the outputs and the last state, for inputs of [sequences, chunks, chunk, dim]."""
    spans, across = _cut_masks(k.shape[2], k.dtype, k.device)
    # A decay below the floor is far under rounding error, and would give slow subnormal products.
    floor = math.log(torch.finfo(k.dtype).tiny) / 3
    log_decay = log_decay.clamp(min=floor)
    *to_cuts, from_start, to_end = ((span @ log_decay).clamp(min=floor).exp() for span in spans)

    reads = torch.diag_embed((q * k).sum(-1))  # [i, j]: how much query i reads of what token j wrote
    overlaps = torch.zeros_like(reads)  # the same for key i, and j < i
    for decay, pairs in zip(to_cuts, across, strict=True):
        keys = k * decay
        reads = reads.addcmul((q * decay) @ keys.mT, pairs)
        overlaps = overlaps.addcmul(keys @ keys.mT, pairs)

    # Each write corrects for the chunk's earlier writes, which is a triangular system.
    unmix = torch.linalg.solve_triangular(
        beta * overlaps, torch.diag_embed(beta[..., 0]), upper=False, unitriangular=True
    )
    steps = (unmix @ v, unmix @ (k * from_start), (k * to_end).mT, from_start[:, :, -1, :, None])
    states, writes = [], []
    for values, recall, keys, decay in zip(*(x.unbind(1) for x in steps), strict=True):
        states.append(state)
        writes.append(torch.baddbmm(values, recall, state, alpha=-1))
        state = torch.baddbmm(decay * state, keys, writes[-1])
    return (q * from_start) @ torch.stack(states, dim=1) + reads @ torch.stack(writes, dim=1), state


@cache
@torch.inference_mode(False)
def _cut_masks(chunk: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return `spans` and `across`, two stacks of [chunk, chunk] matrices of 0 and 1.

    A span's row i sums the log decay between token i and its cut, for each depth of halving; then from the
    chunk's start to i; then from i to its end. `across` marks the pairs (i, j) either side of each cut.
    """
    i, j = torch.arange(chunk)[:, None], torch.arange(chunk)
    spans, across = [], []
    for depth in range(math.ceil(math.log2(chunk))):
        half_i, half_j = i >> depth, j >> depth
        after_cut = half_i % 2 == 1
        spans.append((half_i == half_j) & torch.where(after_cut, j <= i, j > i))
        across.append(after_cut & (half_j == half_i - 1))
    return torch.stack([*spans, j <= i, j > i]).to(device, dtype), torch.stack(across).to(device, dtype)
