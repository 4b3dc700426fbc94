"""What the experiments share: the search for a learning rate, running seeds, and wording for dataset.yml."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import pandas as pd

from archbook.lab.corpus import Corpus
from archbook.lab.model.config import ModelConfig
from archbook.lab.model.transformer import build_model
from archbook.lab.training.jobs import Run
from archbook.lab.training.sweep import Sweep

Arm = tuple[str, str]
"""A variant, and the label of its size."""
Spec = dict[str, Any]
"""Keys of dataset.yml."""
Tables = dict[str, pd.DataFrame]
"""By file name."""

SETTINGS_COLUMNS = ["lr", "batch", "train_steps"]
"""Written in each of a run's rows, so that the audit can compare the arms' settings."""

# Reported runs count their seeds from 0, and pilots from 1000.
SEARCH_SEED = 999


@dataclass(frozen=True)
class RateSearch:
    best: dict[Arm, float]
    table: pd.DataFrame  # a row for every trial
    caveats: list[str]


def search_rates(
    sweep: Sweep, runs: Mapping[Arm, Run], rates: Sequence[float], widenings: int = 0
) -> RateSearch:
    """Try every learning rate on every run, and keep for each the rate with the lowest tuning loss.

    Where that is at an end of its grid, go a factor of two further, up to `widenings` times.
    """
    losses: dict[Arm, dict[float, float]] = {arm: {} for arm in runs}
    trials: list[tuple[Arm, float]] = list(product(runs, rates))
    for _ in range(1 + widenings):
        jobs = [replace(runs[arm], learning_rate=rate) for arm, rate in trials]
        results = sweep.run("Learning-rate search", jobs)
        for (arm, rate), result in zip(trials, results, strict=True):
            losses[arm][rate] = result["tuning_loss"]
        best = {arm: _best_rate(losses[arm]) for arm in runs}
        trials = [(arm, rate / 2) for arm, rate in best.items() if rate == min(losses[arm])]
        trials += [(arm, rate * 2) for arm, rate in best.items() if rate == max(losses[arm])]

    rows = [(*arm, *trial) for arm in runs for trial in sorted(losses[arm].items())]
    caveats = []
    if trials:
        at_edge = {arm for arm, _ in trials}
        caveats.append(
            f"For {len(at_edge)} of the {len(best)} models, the best learning rate was at an end of those "
            "tried, so a wider search might lower their loss."
        )
    return RateSearch(best, pd.DataFrame(rows, columns=["variant", "size", "lr", "loss"]), caveats)


def _best_rate(losses: dict[float, float]) -> float:
    return min(losses, key=lambda rate: (math.isnan(losses[rate]), losses[rate]))


def run_all(sweep: Sweep, jobs: Sequence[tuple[Arm, Run]], label: str = "Runs") -> pd.DataFrame:
    """Run the jobs, and return a row for each evaluation of each.

    The columns are `variant`, `size` and `params`, and the fields of the model, the job, its result and the
    evaluation. The job's `learning_rate` and `steps` are called `lr` and `train_steps`.
    """
    rows = []
    for ((variant, size), job), result in zip(jobs, sweep.run(label, [job for _, job in jobs]), strict=True):
        row = {"variant": variant, "size": size, "params": count_params(job.model)}
        row |= vars(job.model) | vars(job) | result
        rows += [row | point for point in result.get("curve", [{}])]
    return pd.DataFrame(rows).rename(columns={"learning_rate": "lr", "steps": "train_steps"})


def run_seeds(sweep: Sweep, runs: Mapping[Arm, Run], rates: Mapping[Arm, float], seeds: int) -> pd.DataFrame:
    """Run each arm at its learning rate, once for each seed, and return the rows that `run_all` does."""
    jobs = []
    for seed, arm in product(range(seeds), runs):
        jobs.append((arm, replace(runs[arm], learning_rate=rates[arm], seed=seed)))
    return run_all(sweep, jobs)


@cache
def count_params(config: ModelConfig) -> int:
    return build_model(config, seed=0).stored_params


def size_label(config: ModelConfig) -> str:
    return format_count(count_params(config))


def repetition_caveats(corpus: Corpus | None, tokens: int) -> list[str]:
    """Return a caveat if training on so many tokens repeats the text."""
    if corpus is None or tokens <= corpus.training_bytes:
        return []
    return [f"The longest runs read the training text {tokens / corpus.training_bytes:.1f} times over."]


def unequal_params_caveat(models: Mapping[str, ModelConfig]) -> str:
    counts = ", ".join(f"{variant} has {count_params(model):,}" for variant, model in models.items())
    return f"The arms have the same depth and width, but not the same number of parameters: {counts}."


def format_count(count: float) -> str:
    """Return the count to three figures, as in 98.6k or 1.23M."""
    count = float(f"{count:.3g}")
    for unit, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= size:
            return f"{count / size:g}{unit}"
    return f"{count:g}"


def format_range(counts: Iterable[float]) -> str:
    """Return the smallest and the largest count, as in "98.6k to 1.23M"."""
    lowest, *higher = sorted(set(counts))
    if not higher:
        return format_count(lowest)
    return f"{format_count(lowest)} to {format_count(higher[-1])}"
