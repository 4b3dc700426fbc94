"""The options of `archbook lab`. It uses argparse, to run where Typer is not installed."""

import math
import re
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path

from archbook.common.privacy import without_folders
from archbook.lab.folder import default_folder

_SUMMARIES = {
    "sparse-attention": "MoBA against full attention, by size and position",
    "parameter-reuse": "2x, 4x and 8x weight reuse against plain transformers",
    "linear-attention": "Kimi Linear against MLA, under RL on a generated maths task",
    "recall": "Associative recall against the size of the state, for attention, MLA, KDA and the hybrid",
    "retrieval": "Swap sparse attention into a pretrained model, and ask it for facts planted in documents",
    "anchoring": (
        "Answer questions with a pretrained model, probe each layer for whether the answer is right, and "
        "measure how attention knockout and its controls move the probes"
    ),
}
_SWAP_SUMMARY = (
    "Swap sparse attention into a pretrained model, with no training, and measure loss by position"
)
_SWAPS = {"swap": 16, "retrieval": 24}  # with the documents that each reads by default
_MODEL_HELP = "a name on the Hugging Face hub, NAME@REVISION, or a folder"
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}


def parse_arguments(argv: Sequence[str], prog: str) -> Namespace:
    """Return the `experiment` and its options. `sparse-attention --model` is the experiment "swap"."""
    parser = ArgumentParser(prog, description="Run a study's experiment and write a dataset folder.")
    commands = parser.add_subparsers(metavar="STUDY", required=True)
    has_model = any(word.partition("=")[0] == "--model" for word in argv)
    for name, summary in _SUMMARIES.items():
        experiment = name
        if name == "sparse-attention" and has_model:
            experiment, summary = "swap", _SWAP_SUMMARY
        command = commands.add_parser(name, help=summary, description=f"{summary}.", allow_abbrev=False)
        command.set_defaults(experiment=experiment, text=[], arms=[])
        _add_shared_options(command, experiment)
        if experiment in _SWAPS:
            _add_swap_options(command, documents=_SWAPS[experiment])
        elif experiment == "anchoring":
            _add_anchoring_options(command)
        else:
            _add_training_options(command, experiment)
    return parser.parse_args(argv)


def command_line(subcommand: str, options: dict[str, object]) -> str:
    """Return the command with these options, to show in dataset.yml. A list repeats its flag."""
    words = ["archbook", "lab", subcommand]
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            if value is not None:
                words += [f"--{name}", without_folders(str(value))]
    return shlex.join(words)


def _add_shared_options(command: ArgumentParser, experiment: str) -> None:
    add = command.add_argument
    folder = default_folder(experiment, "NAME" if experiment in _SWAPS else "PRESET")
    add("--out", type=Path, metavar="DIR", help=f"the dataset's folder (default: {folder})")
    add(
        "--time-limit",
        type=_parse_seconds,
        default=math.inf,
        metavar="TIME",
        help="save and stop after, say, 90s, 15m or 2h",
    )
    if experiment not in _SWAPS:
        add("--preset", choices=["quick", "cpu", "gpu"], default="quick", help="the scale (default: quick)")
        add(
            "--recipe",
            type=_parse_count,
            metavar="N",
            help="the experiment's version (default: the one that the folder began with, or else the latest)",
        )
    if experiment in ("sparse-attention", "parameter-reuse", *_SWAPS):
        add(
            "--text",
            type=Path,
            nargs="+",
            action="extend",
            metavar="PATH",
            help="files and folders, a document a file (default: the Python standard library's source)",
        )


def _add_training_options(command: ArgumentParser, experiment: str) -> None:
    add = command.add_argument
    add(
        "--mixer",
        action="append",
        default=[],
        metavar="FILE.py:CLASS",
        help="add an arm with your own mixer; may be repeated",
    )
    add("--seeds", type=_parse_count, metavar="N", help="seeds for each model (default: the preset's)")
    add("--device", choices=["cpu", "cuda"], help="default: cuda for the gpu preset, and otherwise cpu")
    add_exclusive = command.add_mutually_exclusive_group().add_argument
    add_exclusive("--jobs", "-j", type=_parse_count, default=1, metavar="N", help="runs at once (default: 1)")
    add_exclusive("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    if experiment == "recall":
        add("--arms", nargs="+", action="extend", metavar="NAME", help="run only these built-in arms")
    if experiment == "sparse-attention":
        command.epilog = f"{_SWAP_SUMMARY}: add --model NAME, and --help for its own options."


def _add_swap_options(command: ArgumentParser, documents: int) -> None:
    add = command.add_argument
    add("--model", required=True, metavar="NAME", help=_MODEL_HELP)
    add("--context", type=_parse_count, default=8192, metavar="N", help="tokens a document (default: 8192)")
    add("--documents", type=_parse_count, default=documents, metavar="N", help=f"default: {documents}")
    add("--device", choices=["cpu", "cuda"], default="cpu", help="default: cpu")
    add("--dtype", choices=["float32", "bfloat16"], default="float32", help="default: float32")


def _add_anchoring_options(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--model", action="append", metavar="NAME", help=f"{_MODEL_HELP}; may be repeated")
    add(
        "--set",
        action="append",
        metavar="NAME[=FILE]",
        help="PopQA, TriviaQA, HotpotQA or NQ from the hub, or NAME=FILE.jsonl; may be repeated",
    )
    add(
        "--questions",
        type=_parse_question_count,
        action="append",
        default=[],
        metavar="[WHERE=]N",
        help="how many to ask of each set; WHERE narrows that to a SET or a MODEL/SET; may be repeated",
    )
    add("--seed", type=int, default=0, metavar="N", help="for samples, controls and folds (default: 0)")
    add("--device", choices=["cpu", "cuda"], help="default: the preset's; for quick, cuda if there is one")
    add("--dtype", choices=["float32", "bfloat16"], help="default: float32 on cpu, and bfloat16 on cuda")
    add(
        "--max-memory",
        type=_parse_memory_limit,
        nargs="+",
        action="extend",
        default=[],
        metavar="DEVICE=SIZE",
        help="spread the weights, as in 0=70GiB 1=70GiB cpu=100GiB; what is left is read from disk",
    )


def _parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _parse_seconds(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([smh]?)", text)
    if not match:
        raise ArgumentTypeError(f"{text!r} is not a time such as 90s, 15m or 2h")
    number, unit = match.groups()
    return float(number) * _SECONDS_IN[unit]


def _parse_question_count(text: str) -> tuple[str, int]:
    where, _, count = text.rpartition("=")
    return where, _parse_count(count)


def _parse_memory_limit(text: str) -> tuple[int | str, str]:
    match = re.fullmatch(r"(cpu|\d+)=(\d+(?:\.\d+)?[KMG]i?B)", text)
    if not match:
        raise ArgumentTypeError(f"{text!r} is not a GPU's number or cpu, with a size, as in 0=70GiB")
    device, size = match.groups()
    if device == "cpu":
        return device, size
    return int(device), size
