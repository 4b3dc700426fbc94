"""Kimi Linear against MLA: pretraining, then RL on a generated maths task, and the cost of decoding."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from archbook.lab.config import ModelConfig, UserMixer
from archbook.lab.decoding import DecodingCost
from archbook.lab.experiments.common import Outcome, Search, count_of, run_seeds, search_rates, short, span
from archbook.lab.maths import Task
from archbook.lab.mixers import KIMI_LINEAR
from archbook.lab.model import build_model
from archbook.lab.reinforcement import Grpo, MathsRun
from archbook.lab.sweep import Sweep

READS_TEXT, DECODES = False, True
# Reported runs count their seeds from 0. The pilots that set the task used 1000 and up.
SEARCH_SEED = 999


@dataclass(frozen=True)
class Settings:
    width: int
    head_size: int
    task: Task
    batch: int
    steps: int
    learning_rates: tuple[float, ...]
    rl: Grpo
    decoding_lengths: tuple[int, ...]
    decoding_batch: int
    layers: int = 4
    seeds: int = 5

    @property
    def context(self) -> int:
        return 4 * self.task.harder_steps + 4

    def model(self, *mixers: str | UserMixer) -> ModelConfig:
        return ModelConfig(self.layers, self.width, self.head_size, mixers, vocabulary=len(self.task.words))


PRESETS = {
    "quick": Settings(
        width=16,
        head_size=8,
        task=Task(modulus=5, steps=2, harder_steps=3, slip_rate=0.1),
        batch=16,
        steps=30,
        learning_rates=(0.01, 0.03),
        rl=Grpo(steps=5, prompts=4, samples=4, learning_rate=1e-3, evaluations=5, problems=32),
        decoding_lengths=(64, 256, 1024),
        decoding_batch=2,
        seeds=3,
    ),
    "cpu": Settings(
        width=48,
        head_size=16,
        task=Task(modulus=5, steps=3, harder_steps=5, slip_rate=0.2),
        batch=48,
        steps=1500,
        learning_rates=(0.0015, 0.003, 0.006),
        rl=Grpo(steps=60, prompts=16, samples=8, learning_rate=1e-4, evaluations=10, problems=256),
        decoding_lengths=(256, 1024, 4096, 16384),
        decoding_batch=16,
    ),
    "gpu": Settings(
        width=128,
        head_size=32,
        task=Task(modulus=11, steps=4, harder_steps=7, slip_rate=0.2),
        batch=256,
        steps=2000,
        learning_rates=(0.001, 0.002, 0.004),
        rl=Grpo(steps=100, prompts=64, samples=8, learning_rate=4e-5, evaluations=10, problems=2048),
        decoding_lengths=(1024, 4096, 16384, 65536, 262144),
        decoding_batch=128,
    ),
}


def run(settings: Settings, sweep: Sweep, user_mixers: list[UserMixer]) -> Outcome:
    models = {
        "mla": settings.model("mla"),
        "kimi-linear": settings.model(*KIMI_LINEAR),
        **{mixer.name: settings.model(mixer) for mixer in user_mixers},
    }
    params = {variant: build_model(model, seed=0).stored_params for variant, model in models.items()}
    pretraining = {
        (variant, short(params[variant])): MathsRun(
            model, settings.task, settings.batch, settings.steps, seed=SEARCH_SEED
        )
        for variant, model in models.items()
    }
    search = search_rates(sweep, pretraining, settings.learning_rates)
    whole = {key: replace(job, rl=settings.rl) for key, job in pretraining.items()}
    rows = [
        (variant, job.seed, benchmark, point["step"], accuracy, settings.rl.problems)
        for (variant, _), job, result in run_seeds(sweep, whole, search, range(settings.seeds))
        for point in result["curve"]
        for benchmark, accuracy in point["accuracy"].items()
    ]
    runs = pd.DataFrame(rows, columns=["variant", "seed", "benchmark", "step", "accuracy", "n_problems"])
    spec = _describe(settings, params, user_mixers)
    spec["caveats"] = _rate_caveats(search) + spec["caveats"] + search.caveats
    speed = _decoding_costs(settings, sweep, models)
    return Outcome(spec, {"runs.csv": runs, "speed.csv": speed, "search.csv": search.table})


def _decoding_costs(settings: Settings, sweep: Sweep, models: dict[str, ModelConfig]) -> pd.DataFrame:
    points = [(variant, length) for variant in models for length in settings.decoding_lengths]
    jobs = [DecodingCost(models[variant], length, settings.decoding_batch) for variant, length in points]
    costs = list(zip(points, sweep.run("Decoding costs", jobs, one_at_a_time=True), strict=True))
    step = f"Time for a decoding step, in a batch of {settings.decoding_batch}"
    rows = [(variant, step, length, 1e3 * cost["step_seconds"], "ms") for (variant, length), cost in costs]
    rows += [
        (variant, "Cache for one sequence", length, cost["cache_bytes"] / 1e6, "MB")
        for (variant, length), cost in costs
    ]
    return pd.DataFrame(rows, columns=["variant", "metric", "length", "value", "unit"])


def _rate_caveats(search: Search) -> list[str]:
    if len(set(search.best.values())) == 1:
        return []
    chosen = " and ".join(f"{rate:g} for {variant}" for (variant, _), rate in search.best.items())
    return [
        "The gap may come from the learning rates and not from the architectures. The search chose to "
        f"pretrain at {chosen}. In pilots of the baseline alone, tripling that rate left the pretraining "
        "loss as it was, but cut the gain from RL by 30% or more."
    ]


def _describe(settings: Settings, params: dict[str, int], added: list[UserMixer]) -> dict[str, Any]:
    task, rl = settings.task, settings.rl
    return {
        "title": " and ".join(["Kimi Linear", *(m.name for m in added)])
        + " against MLA under RL, in small models",
        "baseline": "mla",
        "description": (
            f"Each problem is a chain of additions, subtractions and multiplications modulo {task.modulus}. "
            f"Models are pretrained on worked solutions in which {task.slip_rate:.0%} of the steps are "
            f"replaced by a random number, then trained by GRPO on {rl.problems:,} problems of {task.steps} "
            f"steps, with a reward for the right answer. There are {count_of(settings.seeds, 'seed')} an "
            "arm, and a seed covers pretraining too. Accuracy is that of one sample a problem, at "
            "temperature 1. Held-out problems appear in neither stage. The harder ones are also held out, "
            f"and have {task.harder_steps} steps, a length seen in pretraining only."
        ),
        "scale": (
            f"{span(params.values())} parameters, pretrained on {short(settings.steps * settings.batch)} "
            f"solutions of at most {settings.context + 1} tokens, then {rl.steps} steps of RL"
        ),
        "caveats": [
            "RL here mostly teaches a model to stop imitating the slips in its pretraining. It says "
            "nothing of long reasoning, or of long contexts.",
            "The arms have the same depth and width, but not the same number of parameters: "
            + ", ".join(f"{variant} has {count:,}" for variant, count in params.items())
            + ".",
            "Each arm gets the same search for pretraining's learning rate. The task and RL's learning "
            "rate were set on the baseline alone, which may favour it.",
            "Decoding is timed in plain PyTorch on untrained weights. At short lengths it measures the "
            "overhead of many small operations, and each step copies the attention cache as it extends it.",
        ],
        "labels": {
            "mla": "MLA",
            "kimi-linear": "Kimi Linear",
            "training": "training problems",
            "held-out": "held-out problems",
            "harder": "harder problems",
            "step": "RL step",
        },
        "unit": "percent",
        "final_window": 0.2,
        "files": ["runs.csv"],
        "tables": {"speed": {"files": ["speed.csv"]}},
        # First, that the two end level; then the paper's claim, that Kimi Linear ends ahead on every set.
        "claims": [
            {"kind": "gap", "slice": "held-out", "margin": 3.0, "primary": True},
            {"kind": "gap", "above": 0.0},
        ],
    }
