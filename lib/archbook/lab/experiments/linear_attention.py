"""Kimi Linear against MLA: pretraining, then RL on a generated maths task, and the cost of decoding."""

import math
from dataclasses import dataclass, replace
from itertools import product

import pandas as pd

from archbook.common.phrases import counted
from archbook.common.progress import say
from archbook.lab.experiments.common import (
    SEARCH_SEED,
    SETTINGS_COLUMNS,
    Spec,
    Tables,
    count_params,
    format_count,
    format_range,
    run_all,
    run_seeds,
    search_rates,
    size_label,
    unequal_params_caveat,
)
from archbook.lab.model.config import ModelConfig, UserMixer
from archbook.lab.model.mixers import KIMI_LINEAR
from archbook.lab.training.decoding import DecodingCost
from archbook.lab.training.maths import MathsTask
from archbook.lab.training.reinforcement import Grpo, MathsRun
from archbook.lab.training.sweep import Sweep

READS_TEXT, DECODES = False, True
_SETS = {"training": "training problems", "held-out": "held-out problems", "harder": "harder problems"}
_FINAL_WINDOW = 0.2
_MARGIN = 3.0  # points of accuracy
_FAULTY_CHUNK = 12  # of recipe 2's cpu preset
_FAULTY_CHUNK_CAVEAT = (
    f"Earlier releases computed KDA wrongly in this recipe's chunks of {_FAULTY_CHUNK} tokens, so any run of "
    "Kimi Linear that they saved here is not valid. Run the experiment again in a new folder."
)


@dataclass(frozen=True)
class Settings:
    """One preset. The fields are recorded by name in dataset.yml."""

    width: int
    head_size: int
    task: MathsTask
    batch: int
    steps: int
    learning_rates: tuple[float, ...]
    rl: Grpo
    decoding_lengths: tuple[int, ...]
    decoding_batch: int
    layers: int = 4
    seeds: int = 5
    chunk: int = 32  # KDA's; a CPU takes these short sequences faster in small ones
    # Every arm runs at every rate. Recipe 1 chose a rate for each arm, which confounds the two.
    crossed: bool = True

    @property
    def context(self) -> int:
        return 4 * self.task.harder_steps + 4

    def model(self, *mixers: str | UserMixer) -> ModelConfig:
        return ModelConfig(
            self.layers, self.width, self.head_size, mixers, vocabulary=self.task.vocabulary, chunk=self.chunk
        )


PRESETS = {
    "quick": Settings(
        width=16,
        head_size=8,
        task=MathsTask(modulus=5, steps=2, harder_steps=3, slip_rate=0.1),
        batch=16,
        steps=30,
        learning_rates=(0.01, 0.03),
        rl=Grpo(steps=5, prompts=4, samples=4, learning_rate=1e-3, evaluations=5, problems=32),
        decoding_lengths=(64, 256, 1024),
        decoding_batch=2,
        seeds=2,
    ),
    "cpu": Settings(
        width=48,
        head_size=16,
        task=MathsTask(modulus=5, steps=3, harder_steps=5, slip_rate=0.2),
        batch=48,
        steps=1500,
        learning_rates=(0.002, 0.004),
        rl=Grpo(steps=60, prompts=16, samples=8, learning_rate=1e-4, evaluations=10, problems=256),
        decoding_lengths=(256, 1024, 4096, 16384),
        decoding_batch=16,
        chunk=8,
    ),
    "gpu": Settings(
        width=128,
        head_size=32,
        task=MathsTask(modulus=11, steps=4, harder_steps=7, slip_rate=0.2),
        batch=256,
        steps=2000,
        learning_rates=(0.002, 0.004),
        rl=Grpo(steps=100, prompts=64, samples=8, learning_rate=4e-5, evaluations=10, problems=2048),
        decoding_lengths=(1024, 4096, 16384, 65536, 262144),
        decoding_batch=128,
    ),
}
RECIPES = {
    1: {
        "quick": replace(PRESETS["quick"], crossed=False, seeds=3),
        "cpu": replace(PRESETS["cpu"], crossed=False, learning_rates=(0.0015, 0.003, 0.006), chunk=32),
        "gpu": replace(PRESETS["gpu"], crossed=False, learning_rates=(0.001, 0.002, 0.004)),
    },
    2: {**PRESETS, "cpu": replace(PRESETS["cpu"], chunk=_FAULTY_CHUNK)},
    3: PRESETS,
}


def run(settings: Settings, sweep: Sweep, user_mixers: list[UserMixer]) -> tuple[Spec, Tables]:
    models = {"mla": settings.model("mla"), "kimi-linear": settings.model(*KIMI_LINEAR)}
    models |= {mixer.name: settings.model(mixer) for mixer in user_mixers}
    runs = {}
    for variant, model in models.items():
        runs[variant, size_label(model)] = MathsRun(
            model, settings.batch, settings.steps, settings.task, settings.rl
        )

    spec = _describe(settings, models)
    if settings.chunk == _FAULTY_CHUNK:
        say(f"warning: {_FAULTY_CHUNK_CAVEAT}")
        spec["caveats"].insert(0, _FAULTY_CHUNK_CAVEAT)
    rates = settings.learning_rates
    tables = {}
    if settings.crossed:
        jobs = []
        for seed, arm in product(range(settings.seeds * len(rates)), runs):
            rate = rates[seed % len(rates)]  # in turn, so that no two runs of an arm share a seed
            jobs.append((arm, replace(runs[arm], learning_rate=rate, seed=seed)))
        table = _tabulate(run_all(sweep, jobs), settings.rl)
        spec["description"] += (
            f" Every arm is pretrained at learning rates of {' and '.join(f'{rate:g}' for rate in rates)}, "
            f"with {counted(settings.seeds, 'seed')} at each, and compared rate by rate."
        )
        spec["description"] += _dependence_on_rate(table, settings)
        table["benchmark"] += table["lr"].map("-{:g}".format)
        slices = {f"{name}-{rate:g}": f"{_SETS[name]}, rate {rate:g}" for rate, name in product(rates, _SETS)}
    else:
        pretraining = {arm: replace(job, rl=None, seed=SEARCH_SEED) for arm, job in runs.items()}
        search = search_rates(sweep, pretraining, rates)
        table = _tabulate(run_seeds(sweep, runs, search.best, settings.seeds), settings.rl)
        spec["description"] += (
            " Each arm is pretrained at the learning rate that a search found best for it, with "
            f"{counted(settings.seeds, 'seed')}."
        )
        spec["caveats"] += search.caveats
        spec["tables"]["search"] = {"files": ["search.csv"]}
        tables["search.csv"] = search.table
        slices = _SETS

    spec["labels"] |= slices
    claims = [{"kind": "gap", "slice": name, "margin": _MARGIN} for name in slices if "held-out" in name]
    claims[0]["primary"] = True
    spec["claims"] = [*claims, {"kind": "gap", "above": 0.0}]  # the last is the paper's, on every set
    return spec, tables | {"runs.csv": table, "speed.csv": _decoding_costs(settings, sweep, models)}


def _tabulate(points: pd.DataFrame, rl: Grpo) -> pd.DataFrame:
    """Return a row for each evaluation and set of problems."""
    table = points.merge(pd.Series(list(_SETS), name="benchmark"), how="cross")
    table["accuracy"] = [by_set[name] for by_set in points["accuracy"] for name in _SETS]
    table = table.assign(n_problems=rl.problems, planned_steps=rl.steps, rl_lr=rl.learning_rate)
    columns = ["variant", "seed", "benchmark", "step", "accuracy", "n_problems", "planned_steps"]
    return table.filter([*columns, *SETTINGS_COLUMNS, "rl_lr"])


def _dependence_on_rate(table: pd.DataFrame, settings: Settings) -> str:
    """Return a sentence on how the held-out gap moves from the first rate to the last; "" with one seed."""
    is_late = table["step"] >= (1 - _FINAL_WINDOW) * settings.rl.steps
    late = table[is_late & (table["benchmark"] == "held-out")]
    by_seed = late.groupby(["variant", "lr", "seed"])["accuracy"].mean()
    low, *_, high = settings.learning_rates
    cells = by_seed.groupby(["variant", "lr"]).agg(["mean", "sem"])
    cells = cells.loc[[("kimi-linear", high), ("mla", high), ("kimi-linear", low), ("mla", low)]]
    change = cells["mean"].to_numpy() @ [1, -1, -1, 1]  # a difference of differences
    error = math.hypot(*cells["sem"])
    if not math.isfinite(error):
        return ""
    return (
        f" From the lower rate to the higher, Kimi Linear's gap on held-out problems moves by {change:+.1f} "
        f"points, with a standard error of {error:.1f}."
    )


def _decoding_costs(settings: Settings, sweep: Sweep, models: dict[str, ModelConfig]) -> pd.DataFrame:
    time_metric = f"Time for a decoding step, in a batch of {settings.decoding_batch}"
    times, sizes = [], []
    for variant, length in product(models, settings.decoding_lengths):
        # One at a time, or they would slow each other.
        job = DecodingCost(models[variant], settings.decoding_batch, length)
        (cost,) = sweep.run(f"Decoding with {variant} after {length:,} tokens", [job])
        times.append((variant, time_metric, length, 1e3 * cost["step_seconds"], "ms"))
        sizes.append((variant, "Cache for one sequence", length, cost["cache_bytes"] / 1e6, "MB"))
    return pd.DataFrame(times + sizes, columns=["variant", "metric", "length", "value", "unit"])


def _describe(settings: Settings, models: dict[str, ModelConfig]) -> Spec:
    task, rl = settings.task, settings.rl
    variants = " and ".join(["Kimi Linear", *list(models)[2:]])  # the rest are the user's
    return {
        "title": f"{variants} against MLA under RL, in small models",
        "baseline": "mla",
        "description": (
            f"Each problem is a chain of additions, subtractions and multiplications modulo {task.modulus}. "
            f"Models are pretrained on worked solutions in which {task.slip_rate:.0%} of the steps are "
            f"replaced by a random number, then trained by GRPO on {rl.problems:,} problems of {task.steps} "
            f"steps, with a reward for the right answer. A seed covers pretraining too. "
            "Accuracy is that of one sample a problem, at "
            "temperature 1. Held-out problems appear in neither stage. The harder ones are also held out, "
            f"and have {task.harder_steps} steps, a length seen in pretraining only."
        ),
        "scale": (
            f"{format_range(map(count_params, models.values()))} parameters, pretrained on "
            f"{format_count(settings.steps * settings.batch)} solutions of at most {settings.context + 1} "
            f"tokens, then {rl.steps} steps of RL"
        ),
        "caveats": [
            "RL here mostly teaches a model to stop imitating the slips in its pretraining. It says "
            "nothing of long reasoning, or of long contexts.",
            unequal_params_caveat(models),
            "The task and RL's learning rate were set on the baseline alone, which may favour it.",
            "Decoding is timed in plain PyTorch on untrained weights. At short lengths it measures the "
            "overhead of many small operations, and each step copies the attention cache as it extends it.",
        ],
        "labels": {"mla": "MLA", "kimi-linear": "Kimi Linear", "step": "RL step"},
        "unit": "percent",
        "final_window": _FINAL_WINDOW,
        "files": ["runs.csv"],
        "tables": {"speed": {"files": ["speed.csv"]}},
        "hold": ["lr", "rl_lr", "batch", "train_steps"],
    }
