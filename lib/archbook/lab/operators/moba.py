"""Mixture of Block Attention (Lu et al., 2025), which computes only the blocks that it chooses.

Each query attends to its own block and to a few earlier ones. Queries are grouped by the earlier block that
they chose, each group is one dense attention, and a query's parts are merged by their log-sum-exp.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from archbook.lab.operators.kernels import choose_kernel, max_sequences_per_call

# Gate scores held at once. All of them together would grow with the square of the length.
_GATE_SCORES = {"cpu": 2**19, "cuda": 2**27}
# Queries' elements in one call on a CPU. Larger temporaries come fresh from the system, a page at a time.
_CPU_ELEMENTS = 2**21

Rescore = Callable[[Tensor], Tensor]
"""From the gate's scores, [sequences, queries, blocks], to those by which blocks are chosen."""


def moba_attention(q: Tensor, k: Tensor, v: Tensor, block_size: int = 512, top_k: int = 3) -> Tensor:
    """Apply causal attention to each query's own block and its `top_k - 1` best earlier blocks.

    A block's score is the query's product with its mean key. The choice of blocks has no gradient.

    Args:
        q: Queries, [batch, heads, time, dim], of any length.
        k: Keys, shaped like `q`.
        v: Values, [batch, heads, time, value dim].
        block_size: The keys in a block.
        top_k: How many blocks a query reads, counting its own.

    Example:
        >>> q, k, v = torch.randn(3, 1, 2, 100, 16)
        >>> list(moba_attention(q, k, v, block_size=8, top_k=3).shape)
        [1, 2, 100, 16]
    """
    return attend_by_blocks(q, k, v, block_size, top_k, tiled=True)


def attend_by_blocks(
    q: Tensor, k: Tensor, v: Tensor, block_size: int, top_k: int, tiled: bool, rescore: Rescore | None = None
) -> Tensor:
    """As `moba_attention`. Without `tiled`, it sums in the order that recipe 1's numbers depend on."""
    if q.ndim != 4 or q.shape != k.shape or v.shape[:-1] != k.shape[:-1]:
        shapes = ", ".join(str(list(x.shape)) for x in (q, k, v))
        raise ValueError(f"q, k and v must be [batch, heads, time, dim] alike, not {shapes}")
    if block_size < 1 or top_k < 1:
        raise ValueError(f"block_size and top_k must be at least 1, not {block_size} and {top_k}")
    batch, heads, length, _ = q.shape
    if length <= block_size * top_k or not q.numel():
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)
    device = q.device.type
    if torch.is_autocast_enabled(device):
        q, k, v = (x.to(torch.get_autocast_dtype(device)) for x in (q, k, v))
    if padding := -length % block_size:
        q, k, v = (F.pad(x, (0, 0, 0, padding)) for x in (q, k, v))
    at_once = max(1, max_sequences_per_call(q.shape[2], q.shape[3], block_size, top_k))
    if tiled and device == "cpu":
        at_once = max(1, _CPU_ELEMENTS // q[0, 0].numel())
    groups = zip(*(x.flatten(0, 1).contiguous().split(at_once) for x in (q, k, v)), strict=True)
    with torch.autocast(device, enabled=False):
        parts = [_Moba.apply(*group, block_size, top_k, tiled, rescore) for group in groups]
    out = parts[0] if len(parts) == 1 else torch.cat(parts)
    return out.unflatten(0, (batch, heads))[:, :, :length]


class _Routes:
    """Every pair of a query and an earlier block that it chose, sorted by block.

    Attributes:
        queries: [pairs], the query's row in [sequences * time].
        bounds: [blocks + 1], where each block's pairs start.
        places: For each rank of choice, [sequences, queries that have one], the query's pair.
    """

    def __init__(self, chosen: Tensor, block_size: int) -> None:
        sequences, length, choices = chosen.shape
        rows = torch.arange(sequences * length, device=chosen.device).view(sequences, length)
        chosen = chosen + rows[:, :1, None] // block_size
        starts = [(rank + 1) * block_size for rank in range(choices)]
        pair_blocks = torch.cat([chosen[:, start:, rank].flatten() for rank, start in enumerate(starts)])
        sorted_blocks, order = pair_blocks.int().sort(stable=True)
        self.queries = torch.cat([rows[:, start:].flatten() for start in starts])[order]
        every_block = torch.arange(rows.numel() // block_size + 1, dtype=torch.int32, device=rows.device)
        self.bounds = torch.searchsorted(sorted_blocks, every_block, out_int32=True)
        places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=rows.device))
        self.places = [
            x.view(sequences, -1) for x in places.split([sequences * (length - s) for s in starts])
        ]

    def by_rank(self) -> Iterator[tuple[slice, Tensor]]:
        """For the first choice, the second and so on, yield the times that have one, and their pairs.

        Queries in the earliest blocks have fewer blocks to choose from.
        """
        for pairs in self.places:
            yield slice(-pairs.shape[1], None), pairs

    def gather(self, x: Tensor) -> Tensor:
        """Return the query's entry of x, [sequences, time, ...], for each pair."""
        return x.flatten(0, 1).index_select(0, self.queries)


def _choose_blocks(q: Tensor, k: Tensor, block_size: int, choices: int, rescore: Rescore | None) -> Tensor:
    """Return blocks as [sequences, time, choices], best first. Choices beyond a query's past are junk."""
    sequences, length, _ = q.shape
    precise = torch.promote_types(q.dtype, torch.float32)
    means = k.unflatten(1, (-1, block_size)).mean(2, dtype=precise)
    blocks = torch.arange(means.shape[1], device=q.device)
    query_block = torch.arange(length, device=q.device)[:, None] // block_size
    rows = max(1, _GATE_SCORES.get(q.device.type, 2**22) // (sequences * len(blocks)))
    chosen = []
    for start in range(0, length, rows):
        times, begun = slice(start, start + rows), slice((start + rows - 1) // block_size + 1)
        scores = q[:, times].to(precise) @ means[:, begun].mT
        if rescore:
            scores = rescore(scores)
        scores.masked_fill_(blocks[begun] >= query_block[times], -torch.inf)
        # For so few choices, repeated maxima are several times quicker than topk.
        best = [scores.max(-1, keepdim=True).indices]
        while len(best) < choices:
            best.append(scores.scatter_(-1, best[-1], -torch.inf).max(-1, keepdim=True).indices)
        chosen.append(torch.cat(best, dim=-1))
    return torch.cat(chosen, dim=1)


class _Moba(torch.autograd.Function):
    """MoBA on [sequences, time, dim], where time is a whole number of blocks, and more than `top_k`."""

    @staticmethod
    def forward(
        ctx: Any,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        block_size: int,
        top_k: int,
        tiled: bool,
        rescore: Rescore | None,
    ) -> Tensor:
        kernel = choose_kernel(q, v, block_size, top_k, tiled)
        routes = None
        if top_k > 1:
            routes = _Routes(_choose_blocks(q, k, block_size, top_k - 1, rescore), block_size)
        keys, values = (x.view(-1, block_size, x.shape[-1]) for x in (k, v))
        out, lse = kernel.forward(q.flatten(0, 1), keys, values, None)
        out, lse = out.view_as(v), lse.view(q.shape[:2])
        if routes:
            part, part_lse = kernel.forward(routes.gather(q), keys, values, routes.bounds)
            local_lse, lse = lse, lse.clone()
            for times, pairs in routes.by_rank():
                lse[:, times] = torch.logaddexp(lse[:, times], part_lse[pairs])
            out = out * (local_lse - lse).exp()[..., None]
            for times, pairs in routes.by_rank():
                weight = (part_lse[pairs] - lse[:, times]).exp()
                out[:, times].addcmul_(F.embedding(pairs, part), weight[..., None])
            out = out.to(v.dtype)
        ctx.save_for_backward(q, keys, values, out, lse)
        ctx.kernel, ctx.routes = kernel, routes
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        q, keys, values, out, lse = ctx.saved_tensors
        kernel, routes, grad = ctx.kernel, ctx.routes, grad.contiguous()
        flat_grad, flat_q, flat_out, flat_lse = (x.flatten(0, 1) for x in (grad, q, out, lse))
        dq, dk, dv = kernel.backward(flat_grad, flat_q, keys, values, flat_out, flat_lse, None)
        dq = dq.view_as(q).to(lse.dtype)
        if routes:
            part_grad, part_q, part_out, part_lse = map(routes.gather, (grad, q, out, lse))
            part_dq, part_dk, part_dv = kernel.backward(
                part_grad, part_q, keys, values, part_out, part_lse, routes.bounds
            )
            for times, pairs in routes.by_rank():
                dq[:, times] += F.embedding(pairs, part_dq)
            dk, dv = dk + part_dk, dv + part_dv
        return dq.to(q.dtype), dk.reshape_as(q), dv.reshape_as(out), None, None, None, None
