"""The options of `archbook lab anchoring`, with its presets and recipes."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from archbook.common.errors import InputError
from archbook.lab.devices import check_device
from archbook.lab.errors import require
from archbook.lab.folder import choose_folder
from archbook.lab.pretrained import ModelSource
from archbook.lab.recipes import choose_recipe

_LATEST_RECIPE = 2
_FOUR_SETS = ("PopQA", "TriviaQA", "HotpotQA", "NQ")


@dataclass(frozen=True)
class Preset:
    models: tuple[str, ...]
    sets: tuple[str, ...]
    questions: int


PRESETS = {
    "quick": Preset(("HuggingFaceTB/SmolLM2-135M-Instruct",), ("Sample",), 48),
    "cpu": Preset(
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"), _FOUR_SETS, 625
    ),
    "gpu": Preset(("meta-llama/Meta-Llama-3-8B",), _FOUR_SETS, 1000),
}


def complete_options(options: Namespace) -> None:
    """Check the options that `arguments.py` has read, and fill in those that were left out.

    `model` becomes a list of `ModelSource`, and `set` gives each set's file by name, or None for one that is
    built in or on the hub. `questions` gives counts by MODEL/SET, by SET, or for all under "".
    """
    preset = PRESETS[options.preset]
    options.device = _choose_device(options)
    check_device(options.device)
    options.dtype = options.dtype or ("bfloat16" if options.device == "cuda" else "float32")
    options.recipe = choose_recipe(choose_folder(options, options.preset), options.recipe, _LATEST_RECIPE)
    options.merges_repeats = options.balances_classes = options.recipe >= 2
    options.model = [ModelSource(model) for model in options.model or preset.models]
    options.set = _parse_sets(options.set or preset.sets)
    options.questions = dict(options.questions)

    models = [source.name for source in options.model]
    if len(set(models)) < len(models):
        raise InputError(f"two models share a name among {', '.join(models)}. Give each its own --out.")
    known = [*options.set, *(f"{model}/{name}" for model in models for name in options.set)]
    for where in options.questions:
        if where and where not in known:
            raise InputError(f"--questions names {where}, which is not run. Choose from {', '.join(known)}.")


def question_count(options: Namespace, model: str, question_set: str) -> int:
    for key in (f"{model}/{question_set}", question_set, ""):
        if key in options.questions:
            return options.questions[key]
    return PRESETS[options.preset].questions


def _choose_device(options: Namespace) -> str:
    if not options.max_memory:
        wants_gpu = options.preset == "gpu" or (options.preset == "quick" and torch.cuda.is_available())
        return options.device or ("cuda" if wants_gpu else "cpu")
    require("accelerate")
    gpus = [place for place, _ in options.max_memory if place != "cpu"]
    device = "cuda" if gpus else "cpu"
    if options.device not in (None, device):
        raise InputError("--max-memory names the devices, and --device disagrees. Leave out --device.")
    if gpus and max(gpus) >= torch.cuda.device_count():
        raise InputError(
            f"--max-memory names GPU {max(gpus)}, but PyTorch finds {torch.cuda.device_count()}. "
            "They count from 0."
        )
    return device


def _parse_sets(arguments: Sequence[str]) -> dict[str, Path | None]:
    """Read each --set, which is NAME, NAME=FILE or FILE.jsonl."""
    sets: dict[str, Path | None] = {}
    for text in arguments:
        name, _, file = text.partition("=")
        if not file and name.endswith(".jsonl"):
            name, file = Path(name).stem, name
        if not name or "/" in name or name in sets:
            raise InputError(f"--set {text} needs a name of its own, with no slash. Write NAME=FILE.jsonl.")
        sets[name] = Path(file).expanduser() if file else None
    return sets
