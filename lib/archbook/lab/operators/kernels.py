"""Attention of groups of queries, each on one block of keys, with the log-sum-exp that lets groups be merged.

q is [queries, dim], and k and v are [blocks, block_size, dim]. Queries bounds[i]:bounds[i + 1] attend to
block i. Where bounds is None, each block is attended causally by its own queries.

`backward` takes the merged output and log-sum-exp, and so gives this part's share of the exact gradient.
PyTorch exposes the log-sum-exp only through ATen operators, which is why they are called by name here.
"""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor

aten = torch.ops.aten
Gradients = tuple[Tensor, Tensor, Tensor]

_MAX_BLOCKS = 65_535  # they lie along the second axis of a CUDA grid
_MAX_ELEMENTS = 2**31 - 1  # flash attention's backward pass has 32-bit offsets


class Plain:
    """A loop over blocks in ordinary operations, for any device, type and shape."""

    def forward(self, q: Tensor, k: Tensor, v: Tensor, bounds: Tensor | None) -> tuple[Tensor, Tensor]:
        if bounds is None:
            out, lse = self.attend(q.view_as(k), k, v, causal=True)
            return out.flatten(0, 1), lse.flatten()
        out = q.new_empty(len(q), v.shape[-1])
        lse = q.new_empty(len(q), dtype=torch.promote_types(q.dtype, torch.float32))
        for block, rows in _groups(bounds):
            out[None, rows], lse[None, rows] = self.attend(q[None, rows], k[block], v[block], causal=False)
        return out, lse

    def backward(
        self, grad: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, lse: Tensor, bounds: Tensor | None
    ) -> Gradients:
        if bounds is None:
            dq, dk, dv = self.differentiate(
                grad.view_as(v), q.view_as(k), k, v, out.view_as(v), lse.view(k.shape[:2]), causal=True
            )
            return dq.flatten(0, 1), dk, dv
        dq, dk, dv = torch.empty_like(q), torch.zeros_like(k), torch.zeros_like(v)
        for block, rows in _groups(bounds):
            at = (None, rows)
            dq[at], dk[block], dv[block] = self.differentiate(
                grad[at], q[at], k[block], v[block], out[at], lse[at], causal=False
            )
        return dq, dk, dv

    def attend(self, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> tuple[Tensor, Tensor]:
        scores = _scores(q, k, causal)
        return scores.softmax(-1).to(v.dtype) @ v, scores.logsumexp(-1)

    def differentiate(
        self, grad: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, lse: Tensor, causal: bool
    ) -> Gradients:
        weights = (_scores(q, k, causal) - lse[..., None]).exp().to(v.dtype)
        slopes = weights * (grad @ v.mT - (grad * out).sum(-1, keepdim=True)) / q.shape[-1] ** 0.5
        return slopes @ k, slopes.mT @ q, weights.mT @ grad


class CpuFlash(Plain):
    """The same loop over PyTorch's fused CPU kernel."""

    def attend(self, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> tuple[Tensor, Tensor]:
        out, lse = aten._scaled_dot_product_flash_attention_for_cpu(
            q[:, None], k[:, None], v[:, None], 0.0, causal
        )
        return out[:, 0], lse[:, 0]

    def differentiate(
        self, grad: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, lse: Tensor, causal: bool
    ) -> Gradients:
        dq, dk, dv = aten._scaled_dot_product_flash_attention_for_cpu_backward(
            *(x[:, None] for x in (grad, q, k, v, out, lse)), 0.0, causal
        )
        return dq[:, 0], dk[:, 0], dv[:, 0]


class CudaFlash:
    """Every block in one call of variable-length flash attention."""

    def __init__(self, length: int) -> None:
        self.length = length

    def forward(self, q: Tensor, k: Tensor, v: Tensor, bounds: Tensor | None) -> tuple[Tensor, Tensor]:
        out, lse, *_ = aten._flash_attention_forward(
            *map(_one_head, (q, k, v)), *self._layout(q, k, bounds), 0.0, bounds is None, False
        )
        return out[:, 0], lse.view(len(q))

    def backward(
        self, grad: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, lse: Tensor, bounds: Tensor | None
    ) -> Gradients:
        no_dropout = q.new_empty(2, dtype=torch.uint64)
        dq, dk, dv = aten._flash_attention_backward(
            *map(_one_head, (grad, q, k, v, out)),
            lse[None],
            *self._layout(q, k, bounds),
            0.0,
            bounds is None,
            no_dropout,
            no_dropout,
        )
        dk, dv = dk.view_as(k), dv.view_as(v)
        if bounds is not None:
            # Not every release of the kernel writes the gradient of a block that no query chose.
            unused = (bounds.diff() == 0)[:, None, None]
            dk, dv = dk.masked_fill_(unused, 0), dv.masked_fill_(unused, 0)
        return dq[:, 0], dk, dv

    def _layout(self, q: Tensor, k: Tensor, bounds: Tensor | None) -> tuple[Tensor, Tensor, int, int]:
        blocks, size, _ = k.shape
        regular = torch.arange(0, (blocks + 1) * size, size, dtype=torch.int32, device=k.device)
        if bounds is None:
            return regular, regular, size, size
        # A CUDA graph cannot wait for the size of the largest group, so it takes an upper bound.
        largest = self.length if torch.cuda.is_current_stream_capturing() else int(bounds.diff().max())
        return bounds, regular, largest, size


def sequences_a_call(length: int, dim: int, block_size: int, top_k: int) -> int:
    """How many sequences fit in one call of the CUDA kernel, which pads each group by 128 queries."""
    blocks = length // block_size
    elements = (max(top_k - 1, 1) * length + 128 * blocks) * dim
    return min(_MAX_BLOCKS // blocks, _MAX_ELEMENTS // elements)


def choose_kernel(q: Tensor, v: Tensor, block_size: int, top_k: int) -> Plain | CudaFlash:
    """The fastest kernel for q and v of shape [sequences, time, dim]."""
    sequences, length, dim = q.shape
    if dim != v.shape[-1]:
        return Plain()
    if q.device.type == "cpu":
        return CpuFlash()
    if (
        q.is_cuda
        and q.dtype in (torch.float16, torch.bfloat16)
        and dim in range(8, 129, 8)
        and sequences <= sequences_a_call(length, dim, block_size, top_k)
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(q.device) >= (8, 0)
    ):
        return CudaFlash(length)
    return Plain()


def _groups(bounds: Tensor) -> Iterator[tuple[slice, slice]]:
    for block, (start, stop) in enumerate(pairwise(bounds.tolist())):
        if stop > start:
            yield slice(block, block + 1), slice(start, stop)


def _scores(q: Tensor, k: Tensor, causal: bool) -> Tensor:
    precise = torch.promote_types(q.dtype, torch.float32)
    scores = q.to(precise) @ k.to(precise).mT / q.shape[-1] ** 0.5
    if causal:
        later = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).triu(1)
        scores.masked_fill_(later, -torch.inf)
    return scores


def _one_head(x: Tensor) -> Tensor:
    return x.reshape(-1, 1, x.shape[-1])
