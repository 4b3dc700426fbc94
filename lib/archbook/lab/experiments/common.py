"""What the three experiments share: the search for a learning rate, and the parts of a dataset."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeVar

import pandas as pd

from archbook.lab.checkpoints import Result
from archbook.lab.corpus import Corpus
from archbook.lab.language import LanguageRun
from archbook.lab.reinforcement import MathsRun
from archbook.lab.sweep import Sweep

Run = TypeVar("Run", LanguageRun, MathsRun)
Key = tuple[str, str]  # variant and size


@dataclass(frozen=True)
class Outcome:
    spec: dict[str, Any]  # dataset.yml
    tables: dict[str, pd.DataFrame]  # by file name


@dataclass(frozen=True)
class Search:
    best: dict[Key, float]
    table: pd.DataFrame  # every trial
    caveats: list[str]


def search_rates(sweep: Sweep, runs: Mapping[Key, Run], rates: Sequence[float]) -> Search:
    """Try every rate on every run, and keep for each the one with the lowest tuning loss."""
    trials = list(product(runs, rates))
    jobs = [replace(runs[key], learning_rate=rate) for key, rate in trials]
    results = sweep.run("Learning-rate search", jobs)
    losses = {trial: result["tuning_loss"] for trial, result in zip(trials, results, strict=True)}
    best = {key: _best_rate(key, losses) for key in runs}
    rows = [(key[0], key[1], rate, loss, rate == best[key]) for (key, rate), loss in losses.items()]
    table = pd.DataFrame(rows, columns=["variant", "size", "learning_rate", "tuning_loss", "chosen"])
    caveats = []
    if at_edge := sum(rate in (min(rates), max(rates)) for rate in best.values()):
        caveats.append(
            f"For {at_edge} of the {len(best)} models, the best learning rate was at an end of the "
            f"{len(rates)} tried, so a wider search might lower their loss."
        )
    return Search(best, table, caveats)


def _best_rate(key: Key, losses: dict[tuple[Key, float], float]) -> float:
    tried = {rate: loss for (model, rate), loss in losses.items() if model == key}
    return min(tried, key=lambda rate: tried[rate] if math.isfinite(tried[rate]) else math.inf)


def run_seeds(
    sweep: Sweep, runs: Mapping[Key, Run], search: Search, seeds: Iterable[int]
) -> list[tuple[Key, Run, Result]]:
    """Each run at its best rate, once a seed. One that the search has already made is not repeated."""
    jobs = [(key, replace(runs[key], learning_rate=search.best[key], seed=s)) for s in seeds for key in runs]
    results = sweep.run("Runs", [job for _, job in jobs])
    return [(key, job, result) for (key, job), result in zip(jobs, results, strict=True)]


def repetition_caveats(corpus: Corpus, tokens: int) -> list[str]:
    passes = tokens / corpus.training_bytes
    return [f"The longest runs read the training text {passes:.1f} times over."] if passes > 1 else []


def short(count: float) -> str:
    """Three figures, as in 98.6k or 1.23M."""
    count = float(f"{count:.3g}")
    for unit, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= size:
            return f"{count / size:g}{unit}"
    return f"{count:g}"


def span(counts: Iterable[float]) -> str:
    low, *others = sorted(set(counts))
    return f"{short(low)} to {short(others[-1])}" if others else short(low)


def count_of(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
