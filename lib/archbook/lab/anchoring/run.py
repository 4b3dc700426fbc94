"""`archbook lab anchoring`: measure the blocks that are not on disk, train probes, and write the dataset."""

import time
from argparse import Namespace
from collections.abc import Sequence
from functools import partial

import torch
from pyarrow import parquet

from archbook.common.errors import InputError
from archbook.common.progress import Progress, say
from archbook.lab.anchoring.describe import describe
from archbook.lab.anchoring.measure import (
    BLOCK_QUESTIONS,
    MAX_ANSWER_TOKENS,
    Block,
    LanguageModel,
    load_model,
)
from archbook.lab.anchoring.probes import FILE, SCHEMA, ModelOnSet
from archbook.lab.anchoring.questions import QuestionSet, load_set
from archbook.lab.anchoring.request import complete_options, question_count
from archbook.lab.errors import OutOfTime
from archbook.lab.folder import CHECKPOINTS, write_dataset_yml, writing_table
from archbook.lab.pretrained import ModelSource
from archbook.lab.recipes import record_recipe


def run(options: Namespace) -> None:
    """Run the experiment. Whatever can be refused is refused before the first model's hours of work."""
    complete_options(options)
    sets = [load_set(name, path) for name, path in options.set.items()]
    if options.merges_repeats:
        sets = [questions.without_repeats() for questions in sets]
    load = partial(load_model, device=options.device, dtype=options.dtype)
    if options.max_memory:
        folder = options.out / CHECKPOINTS / "offload"  # for weights that cannot be read from their own files
        load = partial(load, device_map="auto", max_memory=dict(options.max_memory), offload_folder=folder)
    for source in options.model[1:]:
        say(f"Checking {source.name}")
        load(source)

    parameters, runs = [], []
    for number, source in enumerate(options.model, 1):
        say(f"Loading {source.name}, model {number} of {len(options.model)}")
        model = load(source)
        parameters.append(model.network.num_parameters())
        record_recipe(options.out, options.recipe)
        planned = [_plan(options, model, source, questions) for questions in sets]
        _measure_missing(model, source.name, planned, options.deadline)
        runs += planned
        del model  # to free its memory for the next
    _write_table(options, runs)
    write_dataset_yml(options.out, describe(options, parameters, sets, runs))
    say(f"{options.out / CHECKPOINTS} lets a longer run reuse this one; its .npy files are safe to delete.")


def _plan(
    options: Namespace, model: LanguageModel, source: ModelSource, questions: QuestionSet
) -> ModelOnSet:
    """Make one model's prompts for one set, and cut them into blocks."""
    count = question_count(options, source.name, questions.name)
    prompts, left_out = model.prompter.prepare(questions, count, options.seed)
    if len(prompts) < count:
        say(f"{questions.name} has {len(prompts)} usable questions, fewer than the {count} asked for.")
    settings = [source.revision, options.device, options.dtype, MAX_ANSWER_TOKENS, model.prompter.prefix]
    blocks = []
    for start in range(0, len(prompts), BLOCK_QUESTIONS):
        blocks.append(Block(prompts[start : start + BLOCK_QUESTIONS], options.out / CHECKPOINTS, settings))
    return ModelOnSet(source.name, questions.name, blocks, left_out)


def _measure_missing(model: LanguageModel, name: str, runs: list[ModelOnSet], deadline: float) -> None:
    """Measure and save the blocks that are not yet on disk, or raise `OutOfTime`."""
    datasets = {block: run.dataset for run in runs for block in run.blocks}
    saved = [block for block in datasets if block.is_saved()]
    if saved:
        say(f"Resuming: {len(saved)} of {len(datasets)} blocks are measured already.")
    total = sum(len(block.prompts) for block in datasets)
    done = sum(len(block.prompts) for block in saved)
    with Progress(name, total, done) as progress:
        for block, dataset in datasets.items():
            if block in saved:
                continue
            if time.time() >= deadline:
                raise OutOfTime
            try:
                block.measure(model, partial(progress.advance, note=dataset))
            except torch.OutOfMemoryError as error:
                raise InputError(
                    f"{name} leaves too little of the GPU's memory for its work. Use --dtype bfloat16, "
                    "or give its weights less with --max-memory."
                ) from error


def _write_table(options: Namespace, runs: Sequence[ModelOnSet]) -> None:
    """Train the probes and write their rows, holding only one model and set in memory at a time."""
    with writing_table(options.out / FILE) as draft:
        with (
            Progress("Probes", len(runs)) as progress,
            parquet.ParquetWriter(draft, SCHEMA, compression="zstd") as writer,
        ):
            for run in runs:
                writer.write_table(run.train_probes(options.seed, options.balances_classes))
                progress.advance(note=run.name)
        for run in runs:
            say(f"{run.name}: {run.summary}")
        if not any(run.questions_probed for run in runs):
            raise InputError(
                "no probe could be trained, as that needs right and wrong answers on two subjects each. "
                "Ask more --questions, or choose a --set that the model gets partly right."
            )
