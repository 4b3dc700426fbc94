"""Recognises, by name, the columns that say how much a run trained: tokens, epochs, batch size and so on."""

import re
from functools import cache

from archbook.data.model import Run
from archbook.data.names import HELD_OUT
from archbook.data.runs.lengths import NEARLY_AS_LONG
from archbook.data.text import words

_AMOUNTS = {
    "tokens": {"tokens"},
    "samples": {"episodes", "examples", "frames", "images", "samples", "timesteps"},
    "epochs": {"epoch", "epochs", "nepochs"},
    "steps": {"iter", "iteration", "iterations", "iters", "step", "steps", "updates"},
    "patience": {"patience"},
}
"""The nouns for each way of counting training."""
_TRAINING_WORDS = set(
    words("budget consumed finetune ft pretrain pretraining seen total train trained training")
)
_QUALIFIERS = _TRAINING_WORDS.union(
    words("b billions completed count done early env final global input k last m max millions n nb num"),
    words("number of opt optimizer planned ran run stop stopping trainer"),
)
"""Words that may stand beside such a noun without changing what is counted."""
_SCHEDULE_WORDS = {"lr", "plateau", "sched", "scheduler", "warmup"}
_FEWEST_STEPS = 100
"""A smaller count of steps or iterations is likelier a model's loops, or a sampler's."""
_BATCH = r"(train|training)?(batch|batchsize|bs|bsz)(tokens)?"
_FACTORS = {
    "whole batch": rf"(global|total|effective){_BATCH}|tokensper(step|batch)",
    "batch": _BATCH,
    "device batch": rf"(per)?(device|gpu|micro|local){_BATCH}|{_BATCH}per(gpu|device)",
    "accumulation": r"(grad|gradient)?(accum|accumulation)(steps)?|accumulategradbatches|gradacc(steps)?",
    "devices": r"(n|num)?(gpus?|devices)|worldsize",
    "length": r"(max)?(seq|sequence|context|ctx)(len|length)",
}
"""The pattern of names for each factor of the amount of data in one step."""


@cache
def work_kind(name: str) -> str | None:
    """Return what a column measures, as a key of `_AMOUNTS` or `_FACTORS`, or None.

    Example:
        >>> [work_kind(name) for name in ("num_train_epochs", "config.batch_size", "warmup_steps")]
        ['epochs', 'batch', None]
    """
    if (HELD_OUT | _SCHEDULE_WORDS) & set(words(name)):
        return None
    last_words = words(re.split(r"[./]", name)[-1])
    for factor, pattern in _FACTORS.items():
        if re.fullmatch(pattern, "".join(last_words)):
            return factor
    nouns = set(last_words) - _QUALIFIERS
    # These count an evaluation, or one generation, as often as they count training.
    is_vague = nouns <= {"episodes", "examples", "images", "samples"} or {"max", "tokens"} <= set(last_words)
    if not nouns or (is_vague and _TRAINING_WORDS.isdisjoint(last_words)):
        return None
    return next((amount for amount, known in _AMOUNTS.items() if nouns <= known), None)


def is_a_plan(name: str) -> bool:
    """Return whether a column is an amount set beforehand, as max_steps is, and not where a run stopped."""
    name_words = set(words(name))
    is_limit = bool(name_words & {"max", "planned", "budget"}) or {"num", "train"} <= name_words
    return is_limit and work_kind(name) in ("tokens", "samples", "epochs", "steps")


def amounts(run: Run) -> dict[str, float]:
    """Return the columns of `run.work` that count its training."""
    # A count of steps that the run went well past must count something else.
    fewest_steps = max(_FEWEST_STEPS, NEARLY_AS_LONG * run.key.get("step", 0))
    counts = {}
    for name, value in run.work.items():
        counts_something_else = work_kind(name) == "steps" and value < fewest_steps and not is_a_plan(name)
        if work_kind(name) in _AMOUNTS and not counts_something_else:
            counts[name] = value
    return counts


def recorded_patience(run: Run) -> float | None:
    """Return the patience of early stopping, if the run's log records it."""
    return next((value for name, value in run.work.items() if work_kind(name) == "patience"), None)


def batch(run: Run) -> float | None:
    """Return the samples in one step, or the tokens if a length is logged. None if no batch size is."""
    factors = {work_kind(name): value for name, value in run.work.items()}
    if "whole batch" in factors:
        size = factors["whole batch"]
    elif "device batch" in factors:
        size = factors["device batch"] * factors.get("devices", 1) * factors.get("accumulation", 1)
    elif "batch" in factors:
        size = factors["batch"] * factors.get("accumulation", 1)
    else:
        return None
    return size * factors.get("length", 1)
