"""`archbook lab retrieval`: how many planted facts a model finds, with each gate swapped into it."""

from argparse import Namespace
from dataclasses import asdict
from itertools import product
from typing import Any

import pandas as pd

from archbook.common.errors import ArchbookError
from archbook.lab import checkpoints
from archbook.lab.folder import write_dataset
from archbook.lab.retrieval.measure import check_packing, score_answers
from archbook.lab.retrieval.needles import ANSWER, QUESTION, QUESTION_ROOM, count_needles, plant_facts
from archbook.lab.swap.setup import BLOCKS, LABELS, TOP_K, Setup

MARGIN = 5.0  # points
# For a gate, the arm that uses it on the prompt alone. The two share one pass over the document.
_PROMPT_ONLY = {"moba": "moba-prompt", "moba-first": "moba-first-prompt"}
_LABELS = LABELS | {
    "moba": "MoBA throughout",
    "moba-prompt": "MoBA for the prompt only",
    "moba-first-prompt": "MoBA for the prompt only (first block kept)",
}
_DEPTHS = 4  # equal parts of a length


def run(options: Namespace) -> None:
    """Measure what is not yet on disk, and write the dataset."""
    setup = Setup(options, shortest_context=BLOCKS * QUESTION_ROOM)  # a block must hold a question
    haystacks = {
        document: plant_facts(document, setup.tokenizer, options.context) for document in setup.documents
    }
    check_packing(setup.network, setup.source.name, haystacks[setup.documents[0]])

    paths = {}
    for document, gate in product(setup.documents, LABELS):
        settings = [gate, *setup.settings, asdict(haystacks[document])]
        paths[document, gate] = checkpoints.path_for(setup.checkpoint_folder, settings)
    for document, gate in setup.unmeasured(paths):
        arms = [gate, _PROMPT_ONLY[gate]] if gate in _PROMPT_ONLY else [gate]
        full_answers = [arm != gate for arm in arms]
        scores = score_answers(setup.network, haystacks[document], setup.attentions.get(gate), full_answers)
        checkpoints.save(paths[document, gate], {"arms": dict(zip(arms, scores, strict=True))})

    rows = []
    for (document, _), path in paths.items():
        for arm, scores in checkpoints.load(path)["arms"].items():
            for question, score in zip(haystacks[document].questions, scores, strict=True):
                rows.append({"variant": arm, "document": document.name, **vars(question), **score})
    table = pd.DataFrame(rows)
    # Depth is in per cent, and missing for a fact that was not read.
    table["depth"] = (_DEPTHS * table["position"] // table["length"] + 0.5) * 100 / _DEPTHS
    table = table[["variant", "document", "needle", "length", "depth", "found", "loss"]]
    spec = _describe(setup) | setup.describe_origin("retrieval")
    spec["description"] += _check_unseen(table) + _check_all_kept(setup, table)
    write_dataset(options.out, spec, _split_into_files(table), float_format="%.6g")


def _check_unseen(table: pd.DataFrame) -> str:
    """Fail if the model finds facts that it has not read. Return a sentence for the description."""
    unseen = table[table["depth"].isna()]
    tally = f"{unseen['found'].sum()} of {len(unseen):,}"
    if unseen["found"].mean() > 0.01:  # a guess is right once in 90,000 times
        raise ArchbookError(
            f"the control failed: {tally} facts were found that the model had not read, so answers are "
            "leaking, and no dataset is written. Choose a model that mixes tokens by attention alone."
        )
    return f" As a control, the arms were asked for facts that they had not read, and found {tally}."


def _check_all_kept(setup: Setup, table: pd.DataFrame) -> str:
    """Fail unless all arms agree at the shortest length, where every block is kept. Return a sentence."""
    length = table["length"].min()
    shortest = table[table["length"] == length]
    losses = shortest.pivot(index=["document", "needle"], columns="variant", values="loss")
    gaps = losses.sub(losses["full"], axis=0).abs().mean(skipna=False)
    setup.check_control(table["loss"], gaps.max(), f"{length:,} tokens")
    return (
        f" At {length:,} tokens every block is kept, so that length is a second control: there, each arm's "
        f"loss on an answer is within {gaps.max():.1g} nats a token of full attention's, on average."
    )


def _split_into_files(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    is_control = table["depth"].isna() | (table["length"] == table["length"].min())
    needles = table[~is_control].drop(columns="loss")
    # A document's facts are found or missed together, so the document is the unit of evidence.
    shares = 100 * needles.groupby(["variant", "document", "length"], sort=False)["found"].mean()
    return {"documents.csv": shares.reset_index(), "needles.csv": needles, "controls.csv": table[is_control]}


def _describe(setup: Setup) -> dict[str, Any]:
    name, context = setup.source.name, setup.options.context
    example = (QUESTION + ANSWER).format(name="tiger", number=48213).strip()
    arms = [*_PROMPT_ONLY.values(), *setup.attentions]  # the first, MoBA as its authors use it, is primary
    return {
        "title": f"Retrieval with sparse attention swapped into {name}",
        "evidence": "measured",
        "description": (
            f'Each document has {count_needles(context)} facts such as "{example}", evenly spread. '
            "It is cut at each length, and the model is asked for each fact so far, one at a time, by its "
            "opening words. A fact is found if greedy decoding gives its number. In the sparse arms every "
            f"layer of {name} reads only {TOP_K} blocks of {setup.block_size:,} tokens, at every "
            "length and with no further training. Two arms are sparse for the prompt only, question "
            "included, and have full attention for the tokens that they generate, as MoBA's authors do."
        ),
        "scale": f"{setup.describe_scale()} of up to {context:,} tokens",
        "caveats": [
            "A swap is not training with MoBA. Its authors train a model further with the gate, and keep its "
            "last layers full.",
            "The intervals are over documents. They say nothing of other models or other kinds of text.",
            "A longer context holds more facts to tell apart, as well as more text.",
            "The first token of an answer comes from the prompt's last position, which is sparse in every "
            "sparse arm. Where a tokenizer splits numbers into digits, that token is only a space.",
        ],
        "labels": _LABELS | {"score": "retrieval"},
        "baseline": "full",
        "files": ["documents.csv"],
        "columns": {"score": "found"},
        "along": "length",
        "pair": "document",
        "unit": "percent",
        "higher_is_better": True,
        "claims": [{"kind": "gap", "variant": arm, "no_worse": MARGIN} for arm in arms],
    }
