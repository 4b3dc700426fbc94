"""`archbook lab sparse-attention --model`: the loss by position, with each gate swapped into a model."""

from argparse import Namespace
from itertools import product
from typing import Any

import pandas as pd

from archbook.lab import checkpoints
from archbook.lab.folder import write_dataset
from archbook.lab.swap.measure import GATES, token_losses
from archbook.lab.swap.setup import LABELS, TOP_K, Setup

SLICES = 8  # equal ranges of position
MARGIN = 0.02  # nats, which is 2% of perplexity


def run(options: Namespace) -> None:
    """Measure what is not yet on disk, and write the dataset."""
    setup = Setup(options, shortest_context=128)
    paths = {}
    for document, gate in product(setup.documents, LABELS):
        settings = [*setup.settings, gate, document.tokens]
        paths[document, gate] = checkpoints.path_for(setup.checkpoint_folder, settings, ".npy", digits=24)
    for document, gate in setup.unmeasured(paths):
        losses = token_losses(setup.network, document.tokens, setup.attentions.get(gate))
        checkpoints.save(paths[document, gate], losses.numpy())

    slices = _slice_names(options.context)
    rows = []
    for (document, gate), path in paths.items():
        means = checkpoints.load(path).reshape(SLICES, -1).mean(1, dtype=float)
        rows += [(gate, document.name, name, loss) for name, loss in zip(slices, means, strict=True)]
    table = pd.DataFrame(rows, columns=["variant", "document", "slice", "loss"])
    spec = _describe(setup, slices[-1]) | setup.describe_origin("sparse-attention")
    spec["caveats"].append(_check_first_slice(setup, table, slices[0]))
    write_dataset(options.out, spec, {"losses.csv": table[table["slice"] != slices[0]]}, float_format="%.6f")


def _slice_names(context: int) -> list[str]:
    """Return names such as "0k-1k", or "0-16" where the slices are not whole multiples of 1,024."""
    width, suffix = context // SLICES, ""
    if width % 1024 == 0:
        width, suffix = width // 1024, "k"
    return [f"{n * width}{suffix}-{(n + 1) * width}{suffix}" for n in range(SLICES)]


def _check_first_slice(setup: Setup, table: pd.DataFrame, first: str) -> str:
    """Fail unless all arms agree in the first slice, where every block is kept. Return a caveat."""
    losses = table[table["slice"] == first].pivot(index="document", columns="variant", values="loss")
    largest_gap = losses.sub(losses["full"], axis=0).abs().to_numpy().max()
    setup.check_control(table["loss"], largest_gap, f"positions {first}")
    return (
        f"Nothing is skipped at positions {first}, so they are left out. There, no arm's loss on any "
        f"document differs from full attention's by more than {largest_gap:.1g} nats."
    )


def _describe(setup: Setup, last_slice: str) -> dict[str, Any]:
    name = setup.source.name
    claims = [{"kind": "gap", "slice": last_slice, "no_worse": MARGIN, "variant": gate} for gate in GATES]
    claims[0]["primary"] = True
    return {
        "title": f"Sparse attention swapped into {name}",
        "evidence": "measured",
        "baseline": "full",
        "pair": "document",
        "description": (
            f"{name} was trained with full attention. Here every layer reads only {TOP_K} blocks of "
            f"{setup.block_size:,} tokens, with no further training: the query's own, and {TOP_K - 1} "
            "earlier ones. The sparse arms read equally many keys, and differ in how each head chooses them: "
            "by MoBA's gate; by that gate, with the document's first block always among them; the first and "
            "the nearest; or the first and others at random. The loss is in nats a token."
        ),
        "scale": f"{setup.describe_scale()} of {setup.options.context:,} tokens",
        "caveats": [
            "A swap is not training with MoBA, whose authors warn that a trained model needs further "
            "training to use it.",
            "The intervals are over documents. They say nothing of other models or other kinds of text.",
            "The model may have met these documents in training.",
        ],
        "labels": {**LABELS, "slice": "Positions"},
        "files": ["losses.csv"],
        "claims": claims,
    }
