"""Attention of groups of queries, each on one block of keys, with the log-sum-exp that lets groups be merged.

q is [queries, dim], and k and v are [blocks, block_size, dim]. Queries bounds[i]:bounds[i + 1] attend to
block i. Where bounds is None, each block is attended causally by its own queries.

`backward` takes the merged output and log-sum-exp, and so gives this part's share of the exact gradient.
PyTorch exposes the log-sum-exp only through ATen operators, which is why they are called by name here. They
are private, so they are used only in the versions where they are known to work; `Plain` serves the others.
"""

import warnings
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor

aten = torch.ops.aten
Gradients = tuple[Tensor, Tensor, Tensor]

TESTED_VERSIONS = (2, 6), (2, 14)  # of PyTorch, both included

_STRIP = 128  # queries
_TILE = 32  # queries
_LARGEST_TILED_BLOCK = 64
_MAX_BLOCKS = 65_535  # they lie along the second axis of a CUDA grid
_MAX_ELEMENTS = 2**31 - 1  # flash attention's backward pass has 32-bit offsets


class Plain:
    """Attention in ordinary operations, for any device, type and shape.

    It loops over the blocks. If `tiled`, it takes them all in one call, as a loop over small blocks is
    mostly overhead: each group is padded to a whole number of tiles, and each tile gets a copy of its block.
    """

    def __init__(self, tiled: bool) -> None:
        self.tiled = tiled

    def forward(self, q: Tensor, k: Tensor, v: Tensor, bounds: Tensor | None) -> tuple[Tensor, Tensor]:
        if bounds is None:
            out, lse = self.attend(q.view_as(k), k, v, causal=True)
            return out.flatten(0, 1), lse.flatten()
        if self.tiled:
            tiles = _Tiles(bounds, len(q))
            out, lse = self.attend(tiles.pack(q), tiles.copy_blocks(k), tiles.copy_blocks(v), causal=False)
            return tiles.unpack(out), tiles.unpack(lse)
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
        if self.tiled:
            tiles = _Tiles(bounds, len(q))
            # Padding has no gradient to pass on, so it adds nothing to the keys' and the values'.
            grad, q, out, lse = map(tiles.pack, (grad, q, out, lse))
            dq, dk, dv = self.differentiate(
                grad, q, tiles.copy_blocks(k), tiles.copy_blocks(v), out, lse, causal=False
            )
            return tiles.unpack(dq), tiles.sum_by_block(dk), tiles.sum_by_block(dv)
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
    """The same, with PyTorch's fused CPU kernel."""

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


class CpuStrips(CpuFlash):
    """Takes a causal block in strips of queries, as the fused kernel would score its masked half too."""

    def attend(self, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> tuple[Tensor, Tensor]:
        if not causal:
            return super().attend(q, k, v, causal)
        size = q.shape[1]
        q, k, v = (x[:, None] for x in (q, k, v))
        later = q.new_full((size, size), -torch.inf).triu(1)
        strips = []
        for start in range(0, size, _STRIP):
            rows, seen = slice(start, start + _STRIP), slice(start + _STRIP)
            strips.append(
                aten._scaled_dot_product_flash_attention_for_cpu(
                    q[:, :, rows], k[:, :, seen], v[:, :, seen], attn_mask=later[rows, seen]
                )
            )
        out, lse = (torch.cat(parts, dim=2)[:, 0] for parts in zip(*strips, strict=True))
        return out, lse


class _Tiles:
    """The layout of grouped queries in tiles of equal size, each of which belongs to one block."""

    def __init__(self, bounds: Tensor, queries: int) -> None:
        sizes = bounds.diff().long()
        counts = (sizes + _TILE - 1) // _TILE
        padding = (counts.cumsum(0) - counts) * _TILE - bounds[:-1]  # before each group
        self.places = torch.arange(queries, device=bounds.device) + padding.repeat_interleave(sizes)
        self.tile_blocks, self.blocks = torch.repeat_interleave(counts), len(sizes)

    def pack(self, x: Tensor) -> Tensor:
        padded = x.new_zeros(len(self.tile_blocks) * _TILE, *x.shape[1:])
        return padded.index_put_((self.places,), x).unflatten(0, (-1, _TILE))

    def unpack(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1).index_select(0, self.places)

    def copy_blocks(self, blocks: Tensor) -> Tensor:
        return blocks.index_select(0, self.tile_blocks)

    def sum_by_block(self, copies: Tensor) -> Tensor:
        return copies.new_zeros(self.blocks, *copies.shape[1:]).index_add_(0, self.tile_blocks, copies)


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


def max_sequences_per_call(length: int, dim: int, block_size: int, top_k: int) -> int:
    """Return how many sequences fit in one call of the CUDA kernel, which pads a group by 128 queries."""
    blocks = length // block_size
    elements = (max(top_k - 1, 1) * length + 128 * blocks) * dim
    return min(_MAX_BLOCKS // blocks, _MAX_ELEMENTS // elements)


def private_operators_are_tested() -> bool:
    """Whether this PyTorch is within `TESTED_VERSIONS`. If it is not, warn."""
    first, last = TESTED_VERSIONS
    if first <= tuple(map(int, torch.__version__.split(".")[:2])) <= last:
        return True
    warnings.warn(
        f"MoBA's fused kernels are tested with PyTorch {first[0]}.{first[1]} to {last[0]}.{last[1]}, not "
        f"{torch.__version__}, so it takes a slower path that gives the same result.",
        stacklevel=1,
    )
    return False


def choose_kernel(
    q: Tensor, v: Tensor, block_size: int, top_k: int, tiled: bool = False
) -> Plain | CudaFlash:
    """Return the fastest kernel for q and v of shape [sequences, time, dim]."""
    sequences, length, dim = q.shape
    in_tiles = tiled and block_size <= _LARGEST_TILED_BLOCK
    if dim != v.shape[-1] or not private_operators_are_tested():
        return Plain(in_tiles)
    if q.device.type == "cpu":
        return CpuStrips(in_tiles) if tiled and block_size > _STRIP else CpuFlash(in_tiles)
    if (
        q.is_cuda
        and q.dtype in (torch.float16, torch.bfloat16)
        and dim in range(8, 129, 8)
        and sequences <= max_sequences_per_call(length, dim, block_size, top_k)
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(q.device) >= (8, 0)
    ):
        return CudaFlash(length)
    return Plain(in_tiles)


def _groups(bounds: Tensor) -> Iterator[tuple[slice, slice]]:
    """Yield each block that some query chose, and the rows of those queries."""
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
