"""MoBA against full attention, at several sizes, with the loss in each range of positions."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from archbook.common.phrases import counted
from archbook.lab.experiments.common import (
    SEARCH_SEED,
    SETTINGS_COLUMNS,
    Arm,
    Spec,
    Tables,
    format_range,
    repetition_caveats,
    run_seeds,
    search_rates,
    size_label,
)
from archbook.lab.model.config import ModelConfig, UserMixer
from archbook.lab.model.transformer import build_model
from archbook.lab.training.language import LanguageRun
from archbook.lab.training.sweep import Sweep

PFLOP_S_DAY = 8.64e19
READS_TEXT, DECODES = True, False
_MARGIN = 1.0  # per cent of the loss
_WIDENINGS = 3


@dataclass(frozen=True)
class Settings:
    """One preset. The fields are recorded by name in dataset.yml."""

    sizes: tuple[tuple[int, int, int], ...]  # layers, width and steps
    head_size: int
    context: int
    block_size: int
    batch: int
    learning_rates: tuple[float, ...]  # where the search starts
    seeds: int
    held_out_windows: int
    evaluations: int
    position_ranges: int = 16  # equal parts of the context, each scored apart
    slice_ends: tuple[int, ...] = (3, 8, 12, 16)  # counted in those ranges
    top_k: int = 3
    # Recipe 1 has a weaker transformer, a fixed search for each arm, no local-only arm and no control.
    controlled: bool = True

    def model(self, mixer: str | UserMixer = "full", size: int = 0) -> ModelConfig:
        layers, width, _ = self.sizes[size]
        model = ModelConfig(
            layers, width, self.head_size, (mixer,), block_size=self.block_size, top_k=self.top_k
        )
        if mixer == "local":
            model = replace(model, mixers=("moba",), top_k=1)
        if not self.controlled:
            return model
        head_size = min(self.head_size, width // 2)  # so that a narrow model has two heads
        return replace(model, head_size=head_size, tiled=True, query_gain=True, convolution=4)

    @property
    def slices(self) -> dict[str, slice]:
        """Each slice's name, and its ranges of positions."""
        width = self.context // self.position_ranges
        bounds = pairwise((0, *self.slice_ends))
        return {f"{start * width}-{end * width}": slice(start, end) for start, end in bounds}


PRESETS = {
    "quick": Settings(
        sizes=((1, 16, 12), (1, 32, 16), (1, 48, 20), (2, 48, 24), (2, 64, 28)),
        head_size=16,
        context=128,
        block_size=8,
        batch=2,
        learning_rates=(0.01, 0.02, 0.04),
        seeds=1,
        held_out_windows=8,
        evaluations=4,
    ),
    "cpu": Settings(
        sizes=((2, 24, 900), (2, 32, 1000), (2, 40, 1100), (2, 48, 1250), (2, 64, 1500)),
        head_size=32,
        context=512,
        block_size=32,
        batch=4,
        learning_rates=(0.008, 0.016, 0.032),
        seeds=3,
        held_out_windows=256,
        evaluations=3,
    ),
    "gpu": Settings(
        sizes=((2, 64, 800), (3, 96, 1000), (4, 128, 1200), (5, 160, 1500), (6, 192, 1800)),
        head_size=32,
        context=4096,
        block_size=256,
        batch=4,
        learning_rates=(0.004, 0.008, 0.016),
        seeds=3,
        held_out_windows=256,
        evaluations=8,
    ),
}
_RECIPE_1 = {
    "quick": replace(
        PRESETS["quick"],
        learning_rates=(0.01, 0.03),
        position_ranges=4,
        slice_ends=(1, 2, 3, 4),
        controlled=False,
    ),
    "cpu": replace(
        PRESETS["cpu"],
        sizes=((1, 32, 200), (2, 32, 250), (2, 48, 300), (2, 64, 350), (3, 64, 400)),
        head_size=16,
        learning_rates=(0.003, 0.008, 0.02),
        seeds=1,
        held_out_windows=96,
        evaluations=4,
        position_ranges=8,
        slice_ends=tuple(range(1, 9)),
        controlled=False,
    ),
    "gpu": replace(
        PRESETS["gpu"], seeds=2, position_ranges=8, slice_ends=tuple(range(1, 9)), controlled=False
    ),
}
RECIPES = {1: _RECIPE_1, 2: PRESETS}


def run(settings: Settings, sweep: Sweep, user_mixers: list[UserMixer]) -> tuple[Spec, Tables]:
    runs = _plan_runs(settings, user_mixers)
    if settings.controlled:
        # The search has its own seed, or the baseline's reported run would be the luckiest of several.
        baseline = {("full", size): replace(runs["full", size], seed=SEARCH_SEED) for _, size in runs}
        search = search_rates(sweep, baseline, settings.learning_rates, _WIDENINGS)
        rates = {(variant, size): search.best["full", size] for variant, size in runs}
    else:
        search = search_rates(sweep, runs, settings.learning_rates)
        rates = search.best
    points = run_seeds(sweep, runs, rates, settings.seeds)
    points["tokens"] = points["step"] * settings.batch * settings.context
    losses, shapes = _tabulate_losses(points, settings), _tabulate_models(points)
    spec = _describe(settings, shapes, [mixer.name for mixer in user_mixers])
    spec["caveats"] += repetition_caveats(sweep.corpus, shapes["tokens"].max()) + search.caveats
    return spec, {"runs.csv": losses, "models.csv": shapes, "search.csv": search.table}


def _plan_runs(settings: Settings, user_mixers: list[UserMixer]) -> dict[Arm, LanguageRun]:
    """Return a run for each variant at each size. A size is labelled by full attention's parameters."""
    mixers: dict[str, str | UserMixer] = {"full": "full", "moba": "moba"}
    if settings.controlled:
        mixers["local"] = "local"
    mixers |= {mixer.name: mixer for mixer in user_mixers}
    runs = {}
    for size, (_, _, steps) in enumerate(settings.sizes):
        label = size_label(settings.model("full", size))
        for variant, mixer in mixers.items():
            runs[variant, label] = LanguageRun(
                settings.model(mixer, size),
                settings.batch,
                steps,
                settings.context,
                settings.held_out_windows,
                settings.evaluations,
                settings.position_ranges,
            )
    return runs


def _tabulate_losses(points: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Return a row for each evaluation and slice."""
    table = points.merge(pd.Series(list(settings.slices), name="slice"), how="cross")
    slices = table["slice"].map(settings.slices)
    table["loss"] = [np.mean(losses[ranges]) for losses, ranges in zip(table["losses"], slices, strict=True)]
    flops = {model: build_model(model, 0).training_flops(settings.context) for model in set(points["model"])}
    compute = ["compute", "compute_with_attention"]
    table[compute] = np.stack(table["model"].map(flops).tolist()) * table[["tokens"]].to_numpy() / PFLOP_S_DAY
    return table[["variant", "size", "seed", "slice", *compute, "loss", *SETTINGS_COLUMNS]]


def _tabulate_models(points: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each variant and size. Only MoBA's have a block size and a top k."""
    table = points.drop_duplicates(["variant", "size"], keep="last")
    sparsity = table[["block_size", "top_k"]].astype(str).where(table["variant"].isin(["moba", "local"]), "")
    return table[["variant", "size", "params", "tokens", "layers", "width", "context"]].join(sparsity)


def _describe(settings: Settings, shapes: pd.DataFrame, user_variants: list[str]) -> Spec:
    keys_read = settings.top_k * settings.block_size
    labels = {"full": "full attention", "moba": "MoBA", "slice": "Positions"}
    caveats = [
        f"In the first {keys_read} positions MoBA skips nothing. A gap there comes from what the models "
        "learnt, and not from what they can see.",
        "The tokens are bytes, so the context holds far less text than as many word pieces would.",
    ]
    if settings.controlled:
        labels["local"] = "local-only attention"
        design = (
            "The local-only arm sees its own block alone, and shows whether losing the distant context does "
            "harm that this experiment can detect. At each size and seed, all arms start from the same "
            "weights, read the same bytes in the same order and take the learning rate that a search found "
            "best for full attention."
        )
        caveats += [
            "The transformer and its learning rates were tuned on full attention alone, which may favour it.",
            f"Every arm has a causal convolution of {settings.model().convolution} taps before each "
            "attention and feed-forward, so even the local-only arm sees a few bytes beyond its block.",
        ]
    else:
        design = (
            "At each size and seed, both attentions start from the same weights, read the same bytes in the "
            "same order and get the same search for a learning rate."
        )
        caveats.append(
            "This is recipe 1, whose transformer is bad at attending nearby. MoBA's own block does that for "
            "it, so a lead for MoBA here says nothing about a well-made transformer."
        )
    if user_variants:
        caveats.append("The table of models gives no sparsity for an added mixer, so it is counted as dense.")
    first_slice, *_, last_slice = settings.slices
    return {
        "title": " and ".join(["MoBA", *user_variants]) + " against full attention, in small models",
        "baseline": "full",
        "description": (
            f"Byte-level language models at {len(settings.sizes)} sizes, with "
            f"{counted(settings.seeds, 'seed')} each. MoBA attends to {settings.top_k} blocks of "
            f"{settings.block_size} bytes, and so skips {1 - keys_read / settings.context:.0%} of the "
            f"keys at the last position. {design} The loss is in nats a byte, on files that are held out of "
            "training and of that search."
        ),
        "scale": (
            f"{format_range(shapes['params'])} parameters, trained on {format_range(shapes['tokens'])} bytes "
            f"in a context of {settings.context:,}"
        ),
        "caveats": caveats,
        "labels": labels,
        "files": ["runs.csv"],
        "tables": {"models": {"files": ["models.csv"]}, "search": {"files": ["search.csv"]}},
        "hold": SETTINGS_COLUMNS,
        "control": [first_slice],
        "claims": _claims(last_slice, user_variants, settings.controlled),
    }


def _claims(last_slice: str, user_variants: list[str], has_local: bool) -> list[Spec]:
    claims: list[Spec] = []
    for variant in ["moba", *user_variants]:
        claim = {"kind": "gap", "variant": variant, "margin": _MARGIN}
        claims += [{**claim, "slice": last_slice}, claim]
    claims[0]["primary"] = True
    if has_local:
        claims.append({"kind": "gap", "variant": "local", "slice": last_slice, "above": _MARGIN})
    return claims
