"""How many keys block-sparse attention skips, and the training FLOPs that 6ND leaves out."""

import numpy as np


def keys_seen(context: int, block_size: int, top_k: int) -> np.ndarray:
    """[context]: for each query, its own block so far and up to top_k − 1 whole earlier ones."""
    block, offset = np.divmod(np.arange(context), block_size)
    return np.minimum(block, top_k - 1) * block_size + offset + 1


def skipped_share_last(context: int, block_size: int, top_k: int) -> float:
    """Of the last query's keys. Papers quote this one, as 1 − kB/N."""
    return float(1 - keys_seen(context, block_size, top_k)[-1] / context)


def skipped_share_causal(context: int, block_size: int, top_k: int) -> float:
    """Of all causal query-key pairs, which is what the FLOPs depend on."""
    return float(1 - keys_seen(context, block_size, top_k).mean() / ((context + 1) / 2))


def attention_flops_per_token(
    layers: float, width: float, context: int, blocks: tuple[int, int] | None
) -> float:
    """Scores and values cost 4 FLOPs a key and channel, and backward twice that again.

    `blocks` is the block size and top-k, or None for dense attention. The gate has no backward pass.
    """
    if blocks is None:
        return 12 * layers * width * (context + 1) / 2
    earlier_blocks = (np.arange(context) // blocks[0]).mean()
    return float(layers * width * (12 * keys_seen(context, *blocks).mean() + 2 * earlier_blocks))
