"""Recall against the size of the state: full attention, MLA, KDA at three sizes, and the hybrid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from archbook.common.errors import ArchbookError, InputError
from archbook.common.phrases import counted
from archbook.lab.experiments.common import (
    SEARCH_SEED,
    Spec,
    Tables,
    format_count,
    format_range,
    run_all,
    run_seeds,
    search_rates,
    size_label,
    unequal_params_caveat,
)
from archbook.lab.model.config import ModelConfig, UserMixer
from archbook.lab.training.recall import KEYS, VALUES, RecallRun, memory_bytes
from archbook.lab.training.sweep import Sweep

READS_TEXT, DECODES = False, True
_MARGIN = 3.0  # points of accuracy
_CHANCE = 1 / VALUES
# Each arm's mixers, and its head size as a multiple of the preset's. KDA's state is width times head size.
_ARMS = {
    "full": (("full",), 1),
    "mla": (("mla",), 1),
    "kda-small": (("kda",), 0.5),
    "kda-medium": (("kda",), 1),
    "kda-large": (("kda",), 2),
    "hybrid": (("kda", "mla-nope"), 1),
}


@dataclass(frozen=True)
class Settings:
    """One preset. The fields are recorded by name in dataset.yml."""

    width: int
    head_size: int
    pairs: tuple[int, ...]
    batch: int  # questions a step
    steps: int
    questions: int  # scored at each count of pairs
    learning_rates: tuple[float, ...]
    widenings: int = 1
    longer: int = 3  # times the steps, for the check on learning
    layers: int = 2
    seeds: int = 5
    chunk: int = 8  # KDA's; a CPU takes these short sequences faster in small ones
    arms: tuple[str, ...] = tuple(_ARMS)

    @property
    def context(self) -> int:
        return 3 * max(self.pairs)

    def model(self, *mixers: str | UserMixer, head_factor: float = 1) -> ModelConfig:
        return ModelConfig(
            self.layers,
            self.width,
            int(self.head_size * head_factor),
            mixers,
            vocabulary=KEYS + VALUES,
            chunk=self.chunk,
            query_gain=True,
            convolution=3,
        )

    def with_arms(self, names: Sequence[str], user_mixers: int) -> "Settings":
        """Return the settings with only these built-in arms, and full attention as the baseline."""
        for name in names:
            if name not in _ARMS:
                raise InputError(f"--arms {name}: there is no such arm. Choose from {', '.join(_ARMS)}.")
        arms = tuple(arm for arm in _ARMS if arm == "full" or arm in names)
        if len(arms) + user_mixers < 2:
            raise InputError("--arms full leaves nothing to compare. Name another arm, or add --mixer.")
        return replace(self, arms=arms)


PRESETS = {
    "quick": Settings(
        width=16,
        head_size=8,
        pairs=(2, 4),
        batch=32,
        steps=6,
        questions=256,
        learning_rates=(0.01, 0.02),
        widenings=0,
        seeds=3,
    ),
    "cpu": Settings(
        width=32,
        head_size=16,
        pairs=(4, 8, 16, 32, 64),
        batch=256,
        steps=1000,
        questions=2048,
        learning_rates=(0.005, 0.01, 0.02),
    ),
}
PRESETS["gpu"] = replace(PRESETS["cpu"], batch=8192, steps=5000, questions=16384, chunk=32)
RECIPES = {1: PRESETS}


def run(settings: Settings, sweep: Sweep, user_mixers: list[UserMixer]) -> tuple[Spec, Tables]:
    models = {}
    for variant in settings.arms:
        mixers, head_factor = _ARMS[variant]
        models[variant] = settings.model(*mixers, head_factor=head_factor)
    models |= {mixer.name: settings.model(mixer) for mixer in user_mixers}
    runs = {}
    for variant, model in models.items():
        runs[variant, size_label(model)] = RecallRun(
            model, settings.batch, settings.steps, settings.pairs, settings.questions, seed=SEARCH_SEED
        )

    search = search_rates(sweep, runs, settings.learning_rates, settings.widenings)
    # Each arm's best trial of the search is repeated with more steps.
    trials = [(arm, replace(job, learning_rate=search.best[arm])) for arm, job in runs.items()]
    repeats = [(arm, replace(job, steps=settings.longer * job.steps)) for arm, job in trials]
    longer = _by_pairs(run_all(sweep, trials)).filter(["variant", "pairs", "accuracy"])
    longer["accuracy_longer"] = _by_pairs(run_all(sweep, repeats, "Longer runs"))["accuracy"]

    table = _by_pairs(run_seeds(sweep, runs, search.best, settings.seeds)).rename(columns={"lr": "rate"})
    table["bytes"] = list(map(memory_bytes, table["model"], table["pairs"]))
    control = table[["variant", "seed", "pairs"]].assign(accuracy=table["control"])

    spec = _describe(settings, models, table["params"])
    spec["description"] += _check_control(control, settings.questions)
    spec["caveats"] += search.caveats + _still_learning_caveats(longer, settings.longer)
    return spec, {
        "runs.csv": table[["variant", "seed", "pairs", "accuracy", "bytes", "rate"]],
        "search.csv": search.table,
        "longer.csv": longer,
        "control.csv": control,
    }


def _by_pairs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each run and count of pairs."""
    return runs.explode(["pairs", "accuracy", "control"], ignore_index=True).infer_objects()


def _still_learning_caveats(longer: pd.DataFrame, factor: int) -> list[str]:
    """Name the arms that gain from more training, as their accuracy understates what their state holds."""
    gains = longer[longer["accuracy_longer"] - longer["accuracy"] > _MARGIN]
    caveats = []
    for variant, rows in gains.groupby("variant", sort=False):
        moves = ", ".join(
            f"{row.accuracy:.0f} to {row.accuracy_longer:.0f}% at {row.pairs} pairs"
            for row in rows.itertuples()
        )
        caveats.append(
            f"{variant} had not finished learning, so its state can hold more than is shown. With {factor} "
            f"times the steps, one seed went from {moves}."
        )
    return caveats or [f"With {factor} times the steps, on one seed, no arm gained over {_MARGIN:g} points."]


def _check_control(control: pd.DataFrame, questions: int) -> str:
    """Fail if an arm is above chance on keys that it was not shown. Return a sentence for the description."""
    by_arm = control.groupby("variant")["accuracy"].agg(["mean", "count"])
    standard_errors = 100 * math.sqrt(_CHANCE * (1 - _CHANCE) / questions) / by_arm["count"] ** 0.5
    above_chance = by_arm[by_arm["mean"] > 100 * _CHANCE + 5 * standard_errors]
    if not above_chance.empty:
        raise ArchbookError(
            f"the control failed: {above_chance.index[0]} recalls {above_chance['mean'].iloc[0]:.1f}% of "
            f"keys that it was never shown, where chance is {_CHANCE:.1%}. Answers are leaking, so no "
            "dataset is written. Look for the leak in any change to the task or its scoring."
        )
    return (
        f" As a control, each model is asked for keys that it was never shown. The arms get "
        f"{by_arm['mean'].min():.2f} to {by_arm['mean'].max():.2f}% of those, and chance is {_CHANCE:.2%}."
    )


def _describe(settings: Settings, models: dict[str, ModelConfig], params: pd.Series) -> Spec:
    labels = {"full": "full attention", "mla": "MLA", "hybrid": "the hybrid (KDA, then MLA)"}
    labels |= {arm: f"KDA (heads of {models[arm].head_size})" for arm in models if arm.startswith("kda-")}
    return {
        "title": "Recall against the size of the state",
        "description": (
            f"A model reads {min(settings.pairs)} to {max(settings.pairs)} pairs of a key and a value, drawn "
            f"afresh from {KEYS} keys and {VALUES} values, and is then asked for every key, in another "
            "order. One model learns all the counts of pairs, beginning with the fewest. Each arm has the "
            "learning rate that a search on a separate seed found best for it, and "
            f"{counted(settings.seeds, 'seed')}, each scored on "
            f"{settings.questions:,} new questions at each count. The bytes are what the mixers keep of one "
            "sequence after its pairs, in float32."
        ),
        "scale": (
            f"{settings.layers} layers of width {settings.width}, with {format_range(params)} "
            f"parameters, trained on {format_count(settings.steps * settings.batch)} questions"
        ),
        "caveats": [
            unequal_params_caveat(models),
            "Every token before the questions is part of a pair, so attention's memory is as small as it "
            "can be. In text it grows with every token, and KDA's does not.",
            "The bytes leave out the short convolutions between layers, which are the same in every arm.",
        ],
        "labels": {arm: label for arm, label in labels.items() if arm in models} | {"pairs": "pair count"},
        "baseline": "full",
        "files": ["runs.csv"],
        "columns": {"score": "accuracy"},
        "along": "pairs",
        "unit": "percent",
        "higher_is_better": True,
        # The hybrid's, or else a user's mixer's, comes first, which makes it the primary claim.
        "claims": [
            {"kind": "gap", "variant": arm, "no_worse": _MARGIN} for arm in reversed(models) if arm != "full"
        ],
    }
