"""MoBA's gate on a toy sequence, and the share of attention that it skips at the paper's settings."""

import numpy as np
import pandas as pd

from archbook.findings.words import tokens
from archbook.openings._example_parts import layer, panel, share_in_words
from archbook.plot.figure import Figure, Series
from archbook.plot.marks import layered
from archbook.plot.parts import linear_axis, number, tooltips
from archbook.plot.sliders import slider
from archbook.plot.theme import BLUE, INK, ORANGE, by_series
from archbook.report import html
from archbook.studies.sparse_attention.costs import skipped_shares

BLOCK_SIZE, TOP_K = 512, 3
_CONTEXTS = (2**11, 2**13, 2**15, 2**17, 2**20)
_TOY_LENGTH, _TOY_DIM, _TOY_BLOCK_SIZES = 64, 16, (2, 4, 8, 16)
OWN, CHOSEN, SKIPPED = "The query's own block", "Chosen by the gate", "Skipped"
LEGEND = (Series(OWN, ORANGE), Series(CHOSEN, BLUE), Series(SKIPPED, "rgba(133,137,143,0.3)"))


def ranked_blocks() -> pd.DataFrame:
    """Each query's visible blocks. Its own has rank 0, and a block is attended to if its rank is below k."""
    queries, keys = np.random.default_rng(0).normal(size=(2, _TOY_LENGTH, _TOY_DIM))
    rows = []
    for size in _TOY_BLOCK_SIZES:
        scores = queries @ keys.reshape(-1, size, _TOY_DIM).mean(axis=1).T
        for query in range(_TOY_LENGTH):
            own_block = query // size
            rows.append((size, query, own_block * size, query + 1, np.nan, 0))
            for rank, block in enumerate(np.argsort(-scores[query, :own_block]), 1):
                rows.append((size, query, block * size, (block + 1) * size, scores[query, block], rank))
    return pd.DataFrame(rows, columns=["block_size", "query", "start", "end", "score", "rank"]).round(2)


def explorable() -> Figure:
    blocks, length = ranked_blocks(), _TOY_LENGTH
    sliders = [
        slider("block_size", "Block size", _TOY_BLOCK_SIZES, 8),
        slider("top_k", "Top-k", range(1, 9), 3),
        slider("query", "Query", range(length), length - 11),
    ]
    ticks = {"values": list(range(0, length + 1, 8)), "grid": False}
    keys = {"x": linear_axis("start", (0, length), title="Key position", axis=ticks), "x2": {"field": "end"}}
    queries = {
        "y": linear_axis("query", (length, 0), title="Query position", axis=ticks),
        "y2": {"field": "below"},
    }
    tips = tooltips(
        blocks.assign(series=""), query="Query", start="Block starts at", score="Gate score", series="Block"
    )
    coloured = keys | by_series(LEGEND) | {"tooltip": tips}
    own_block = "datum.query == query && datum.rank == 0"

    outline = layer("rect", keys | queries, filled=False, stroke=INK, strokeWidth=1.2)
    mask = layered(
        layer("rect", coloured | queries),
        outline.transform_filter(own_block).transform_calculate(start="0"),
        share_in_words("datum.rank >= top_k", "datum.end - datum.start", "of pairs skipped"),
    )
    gate = layer(
        "rect",
        coloured | {"y": number("score", title="Gate score"), "y2": {"datum": 0}},
        stroke="white",
        strokeWidth=1,
    )
    always = layer(
        "rect", coloured | {"tooltip": {"value": "Always taken, whatever its score"}}, opacity=0.55
    )
    scores = layered(
        gate.transform_filter("datum.query == query && datum.rank > 0"), always.transform_filter(own_block)
    )
    series = f'datum.rank == 0 ? "{OWN}" : datum.rank < top_k ? "{CHOSEN}" : "{SKIPPED}"'
    return Figure(
        name="block-selection",
        panels=[
            panel(blocks, "datum.block_size == block_size", sliders, chart, title=title).transform_calculate(
                series=series, below="datum.query + 1"
            )
            for chart, title in ((mask, "What every query sees"), (scores, "How the outlined query chose"))
        ],
        legend=LEGEND,
        caption=(
            f"MoBA's gate on a toy sequence of {length} tokens with random queries and keys, so the pattern "
            "shows the rule and not what a trained model attends to. Raise top-k until nothing is skipped, "
            "and you have full attention."
        ),
        alt=(
            "A causal attention mask, queries against keys, in which each query keeps its own block and a "
            "few earlier ones. Beside it, bars give one query's score for each earlier block."
        ),
        data=blocks,
    )


def arithmetic() -> html.Block:
    last, causal = np.array([skipped_shares(context, BLOCK_SIZE, TOP_K) for context in _CONTEXTS]).T
    table = pd.DataFrame(
        {
            "Context": map(tokens, _CONTEXTS),
            "Skipped by the last query": [f"{share:.2%}" for share in last],
            "Skipped over all queries": [f"{share:.1%}" for share in causal],
            "Fewer pairs": [f"{1 / (1 - share):.1f}×" for share in causal],
        }
    )
    return html.join(
        html.table(
            table, f"Query–key pairs skipped with the paper's blocks of {BLOCK_SIZE} and top-{TOP_K}."
        ),
        html.paragraphs(
            f"No query reads more than {BLOCK_SIZE * TOP_K:,} keys, however long the context. At "
            f"{tokens(_CONTEXTS[2])} tokens the last query skips {last[2]:.1%} of its keys, which is the "
            f"figure that the paper quotes. Earlier queries have less to skip, so the whole sequence saves "
            f"{causal[2]:.1%}. These counts leave out the gate's own work, and the rest of the model costs "
            "what it did before."
        ),
    )
