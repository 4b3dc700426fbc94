"""MoBA against full attention, at several sizes, with the loss in each range of positions."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from archbook.lab.config import ModelConfig, UserMixer
from archbook.lab.experiments.common import (
    Outcome,
    count_of,
    repetition_caveats,
    run_seeds,
    search_rates,
    short,
    span,
)
from archbook.lab.language import LanguageRun
from archbook.lab.model import build_model
from archbook.lab.sweep import Sweep

PFLOP_S_DAY = 8.64e19
READS_TEXT, DECODES = True, False


@dataclass(frozen=True)
class Settings:
    sizes: tuple[tuple[int, int, int], ...]  # layers, width and steps
    head_size: int
    context: int
    block_size: int
    batch: int
    learning_rates: tuple[float, ...]
    seeds: int
    held_out_windows: int
    evaluations: int
    position_ranges: int = 8
    top_k: int = 3

    def model(self, mixer: str | UserMixer = "full", size: int = 0) -> ModelConfig:
        layers, width, _ = self.sizes[size]
        return ModelConfig(
            layers, width, self.head_size, (mixer,), block_size=self.block_size, top_k=self.top_k
        )


PRESETS = {
    "quick": Settings(
        sizes=((1, 16, 12), (1, 32, 16), (1, 48, 20), (2, 48, 24), (2, 64, 28)),
        head_size=16,
        context=128,
        block_size=8,
        batch=2,
        learning_rates=(0.01, 0.03),
        seeds=1,
        held_out_windows=8,
        evaluations=4,
        position_ranges=4,
    ),
    "cpu": Settings(
        sizes=((1, 32, 200), (2, 32, 250), (2, 48, 300), (2, 64, 350), (3, 64, 400)),
        head_size=16,
        context=512,
        block_size=32,
        batch=4,
        learning_rates=(0.003, 0.008, 0.02),
        seeds=1,
        held_out_windows=96,
        evaluations=4,
    ),
    "gpu": Settings(
        sizes=((2, 64, 800), (3, 96, 1000), (4, 128, 1200), (5, 160, 1500), (6, 192, 1800)),
        head_size=32,
        context=4096,
        block_size=256,
        batch=4,
        learning_rates=(0.004, 0.008, 0.016),
        seeds=2,
        held_out_windows=256,
        evaluations=8,
    ),
}


def run(settings: Settings, sweep: Sweep, user_mixers: list[UserMixer]) -> Outcome:
    arms: dict[str, str | UserMixer] = {"full": "full", "moba": "moba", **{m.name: m for m in user_mixers}}
    runs = {
        (variant, short(build_model(settings.model(size=size), seed=0).stored_params)): LanguageRun(
            settings.model(mixer, size),
            settings.context,
            settings.batch,
            steps,
            settings.held_out_windows,
            settings.evaluations,
            settings.position_ranges,
        )
        for size, (_, _, steps) in enumerate(settings.sizes)
        for variant, mixer in arms.items()
    }
    search = search_rates(sweep, runs, settings.learning_rates)
    finished = run_seeds(sweep, runs, search, range(settings.seeds))

    band = settings.context // settings.position_ranges
    slices = [f"{start}-{start + band}" for start in range(0, settings.context, band)]
    step_tokens = settings.batch * settings.context
    rows, models = [], {}
    for (variant, size), job, result in finished:
        model = build_model(job.model, seed=0)
        weights_only, with_attention = model.training_flops(settings.context)
        rows += [
            {
                "variant": variant,
                "size": size,
                "seed": job.seed,
                "slice": name,
                "compute": weights_only * point["step"] * step_tokens / PFLOP_S_DAY,
                "compute_with_attention": with_attention * point["step"] * step_tokens / PFLOP_S_DAY,
                "loss": loss,
            }
            for point in result["curve"]
            for name, loss in zip(slices, point["losses"], strict=True)
        ]
        models[variant, size] = {
            "variant": variant,
            "size": size,
            "params": model.stored_params,
            "tokens": job.steps * step_tokens,
            "layers": job.model.layers,
            "width": job.model.width,
            "context": settings.context,
            "block_size": settings.block_size if variant == "moba" else "",
            "top_k": settings.top_k if variant == "moba" else "",
        }
    shapes = pd.DataFrame(models.values())
    spec = _describe(settings, shapes, slices[-1], user_mixers)
    assert sweep.corpus is not None
    spec["caveats"] += repetition_caveats(sweep.corpus, shapes["tokens"].max()) + search.caveats
    return Outcome(spec, {"runs.csv": pd.DataFrame(rows), "models.csv": shapes, "search.csv": search.table})


def _describe(settings: Settings, shapes: pd.DataFrame, last: str, added: list[UserMixer]) -> dict[str, Any]:
    skipped = 1 - settings.top_k * settings.block_size / settings.context
    caveats = [
        "The runs are short, and queries and keys are normalised with no learnt scale, which limits how "
        "sharply a head can pick one key from many. Both may favour the attention that has fewer keys, so "
        "a lead for MoBA here need not hold with longer training or in another transformer.",
        f"In the first {settings.top_k * settings.block_size} positions MoBA skips nothing. A gap there "
        "comes from what the models learnt, and not from what they can see.",
        "The tokens are bytes, so the context holds far less text than as many word pieces would.",
    ]
    if added:
        caveats.append("The table of models gives no sparsity for an added mixer, so it is counted as dense.")
    return {
        "title": " and ".join(["MoBA", *(m.name for m in added)])
        + " against full attention, in small models",
        "baseline": "full",
        "description": (
            f"Byte-level language models at {len(settings.sizes)} sizes, with "
            f"{count_of(settings.seeds, 'seed')} each. MoBA attends to {settings.top_k} blocks of "
            f"{settings.block_size} bytes, and so skips {skipped:.0%} of the keys at the last position. At "
            "each size and seed, both attentions start from the same weights, read the same bytes in the "
            "same order and get the same search for a learning rate. The loss is in nats a byte, on files "
            "that are held out of training and of that search."
        ),
        "scale": (
            f"{span(shapes['params'])} parameters, trained on {span(shapes['tokens'])} bytes "
            f"in a context of {settings.context:,}"
        ),
        "caveats": caveats,
        "labels": {"full": "full attention", "moba": "MoBA", "slice": "Positions"},
        "files": ["runs.csv"],
        "tables": {"models": {"files": ["models.csv"]}},
        "claims": [
            {"kind": "gap", "slice": last, "margin": 1.0, "primary": True},
            {"kind": "gap", "margin": 1.0},
        ],
    }
