"""Models that apply their layers 2, 4 or 8 times, against ones that apply them once."""

from dataclasses import dataclass

import pandas as pd

from archbook.common.phrases import counted
from archbook.lab.experiments.common import (
    SETTINGS_COLUMNS,
    Spec,
    Tables,
    format_count,
    format_range,
    repetition_caveats,
    run_seeds,
    search_rates,
    size_label,
)
from archbook.lab.model.config import ModelConfig, UserMixer
from archbook.lab.training.language import LanguageRun
from archbook.lab.training.sweep import Sweep

BASELINE = "non-recurrent"
READS_TEXT, DECODES = True, False


@dataclass(frozen=True)
class Settings:
    """One preset. The fields are recorded by name in dataset.yml."""

    sizes: tuple[tuple[int, int], ...]  # stored layers and width, for every arm
    larger_sizes: tuple[tuple[int, int], ...]  # for the baseline, so that it covers the unrolled counts
    head_size: int
    context: int
    batch: int
    steps: int
    learning_rates: tuple[float, ...]
    seeds: int
    held_out_windows: int
    reuse: tuple[int, ...] = (2, 4, 8)

    def model(self, mixer: str | UserMixer = "full", size: int = 0, reuse: int = 1) -> ModelConfig:
        layers, width = (self.sizes + self.larger_sizes)[size]
        return ModelConfig(layers, width, self.head_size, (mixer,), reuse)


PRESETS = {
    "quick": Settings(
        sizes=((1, 8), (1, 16), (1, 24), (1, 32)),
        larger_sizes=((2, 40), (3, 56)),
        head_size=8,
        context=32,
        batch=4,
        steps=25,
        learning_rates=(0.01, 0.03),
        seeds=1,
        held_out_windows=32,
    ),
    "cpu": Settings(
        sizes=((1, 16), (1, 32), (1, 48), (2, 48)),
        larger_sizes=((2, 64), (3, 80), (5, 96)),
        head_size=16,
        context=64,
        batch=8,
        steps=600,
        learning_rates=(0.003, 0.008, 0.02),
        seeds=1,
        held_out_windows=512,
    ),
    "gpu": Settings(
        sizes=((2, 32), (2, 48), (2, 64), (3, 80)),
        larger_sizes=((4, 96), (5, 128), (6, 176)),
        head_size=16,
        context=256,
        batch=48,
        steps=1000,
        learning_rates=(0.006, 0.016, 0.04),
        seeds=2,
        held_out_windows=4096,
    ),
}
RECIPES = {1: PRESETS}


def run(settings: Settings, sweep: Sweep, user_mixers: list[UserMixer]) -> tuple[Spec, Tables]:
    arms: list[tuple[str, str | UserMixer, int]] = [(BASELINE, "full", 1)]
    arms += [(f"{reuse}x", "full", reuse) for reuse in settings.reuse]
    arms += [(mixer.name, mixer, 1) for mixer in user_mixers]
    runs = {}
    for variant, mixer, reuse in arms:
        sizes = settings.sizes + settings.larger_sizes if variant == BASELINE else settings.sizes
        for size in range(len(sizes)):
            model = settings.model(mixer, size, reuse)
            runs[variant, size_label(model)] = LanguageRun(
                model, settings.batch, settings.steps, settings.context, settings.held_out_windows
            )
    search = search_rates(sweep, runs, settings.learning_rates)
    table = run_seeds(sweep, runs, search.best, settings.seeds)
    table["params_unrolled"] = table["params"] * table["reuse"]
    table["tokens"] = tokens = settings.steps * settings.batch * settings.context
    table["loss"] = table["losses"].str[0]
    columns = ["variant", "params", "params_unrolled", "seed", "tokens", "layers", "width", "loss"]
    spec = _describe(settings, table, tokens)
    spec["caveats"] += repetition_caveats(sweep.corpus, tokens) + search.caveats
    return spec, {"runs.csv": table[columns + SETTINGS_COLUMNS], "search.csv": search.table}


def _describe(settings: Settings, table: pd.DataFrame, tokens: int) -> Spec:
    return {
        "title": "Weight reuse against plain transformers, in small models",
        "baseline": BASELINE,
        "description": (
            "Byte-level language models that apply their whole stack of layers several times, at "
            f"{len(settings.sizes)} sizes, against plain ones at those and {len(settings.larger_sizes)} "
            f"larger sizes, with {counted(settings.seeds, 'seed')} each. For a given seed, every model "
            "reads the same bytes in the same order, and each gets the same search for a learning rate. "
            "The loss is in nats a byte, on files that are held out of training and of that search."
        ),
        "scale": (
            f"{format_range(table['params'])} stored parameters, each model trained on "
            f"{format_count(tokens)} bytes in a context of {settings.context:,}"
        ),
        "caveats": [
            "At equal unrolled parameters, a model that reuses its layers is deeper and narrower than the "
            "plain one, so that comparison is of shape as well as of sharing.",
            "Every model gets the same number of bytes, and none is trained to convergence.",
        ],
        "labels": {BASELINE: "non-recurrent models", **{f"{n}x": f"{n}x reuse" for n in settings.reuse}},
        "files": ["runs.csv"],
        "tables": {"search": {"files": ["search.csv"]}},
        "claims": [
            {"kind": "gap_stored", "below": 0.0, "primary": True},
            {"kind": "gap_unrolled", "above": 0.0},
        ],
    }
