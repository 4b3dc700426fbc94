"""Freeze what earlier versions of the lab wrote, for the tests that today's lab carries on from it.

    python tests/lab/released/freeze.py

It takes each commit's code with `git archive`, runs it on `inputs/`, and writes:

- `begun/EXPERIMENT/`, a folder with some of its checkpoints;
- `finished/EXPERIMENT/`, what the same command wrote when it ran to the end;
- `checkpoint_names.json`, a digest of the names of all the checkpoints of each preset.

Checkpoints are named after the bytes of `inputs/`, so it makes those only if they are missing.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from hashlib import sha256
from importlib import import_module
from itertools import count
from pathlib import Path
from unittest.mock import patch

HERE = Path(__file__).resolve().parent
INPUTS = HERE / "inputs"
PRETRAINED = "--model tiny-llama --text text --documents 2"
COMMANDS = {  # run in INPUTS
    "sparse-attention": "sparse-attention --text text",
    "parameter-reuse": "parameter-reuse --text text",
    "linear-attention": "linear-attention",
    "anchoring": "anchoring --model tiny-llama --set mine=questions.jsonl --questions 999 --device cpu",
    "swap": f"sparse-attention {PRETRAINED} --context 128",
    "retrieval": f"retrieval {PRETRAINED} --context 1024",
}
SMALLER = {  # than the quick preset
    "sparse-attention": {"sizes": ((1, 8, 6),), "head_size": 8},
    "parameter-reuse": {"sizes": ((1, 8),), "larger_sizes": (), "reuse": (2,), "steps": 6},
    "linear-attention": {"width": 8, "steps": 6, "seeds": 1, "decoding_lengths": (8,)},
}
# Steps taken before the stop, which falls inside a run of the variant; for linear attention, in its RL.
STOPS = {"sparse-attention": 15, "parameter-reuse": 15, "linear-attention": 43}


def experiment_module(name):
    return import_module(f"archbook.lab.experiments.{name.replace('-', '_')}")


def digest_checkpoint_names(name, settings, checkpoint_name):
    """Return a digest of the checkpoints' names for all the jobs of a preset. Nothing is trained."""
    from archbook.lab.corpus import load_corpus

    module, names = experiment_module(name), set()

    class Listing(module.Sweep):
        def run(self, label, jobs, one_at_a_time=False):
            for job in jobs:
                names.add(checkpoint_name(self, job))
                result = {"tuning_loss": 1, "step_seconds": 1, "cache_bytes": 1}
                if name == "recall":
                    result["accuracy"] = result["control"] = [0] * len(job.pairs)
                else:
                    accuracy = dict.fromkeys(["training", "held-out", "harder"], 1)
                    losses = [1] * getattr(job, "position_ranges", 1)
                    result["curve"] = [{"step": 1000, "accuracy": accuracy, "losses": losses}]
                self.results[job] = result
            return [self.results[job] for job in jobs]

    module.run(settings, Listing(Path(), corpus=load_corpus([INPUTS / "text"])), [])
    return f"{len(names)} names, {sha256(' '.join(sorted(names)).encode()).hexdigest()[:16]}"


def make_inputs():
    """Write a random two-layer Llama with a token for each word, questions for it, and three documents."""
    import torch
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    from archbook.lab.anchoring.prompts import EXAMPLES
    from archbook.lab.retrieval.needles import _NAMES, QUESTION

    pattern = r" ?[A-Za-z]+|[\s\S]"
    known = f"{EXAMPLES}{QUESTION.format(name=_NAMES)} owner shop 0123456789"
    tokens = sorted(set(re.findall(pattern, known)))
    tokenizer = Tokenizer(models.WordLevel({token: n for n, token in enumerate(tokens)}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "isolated")
    tokenizer.decoder = decoders.Fuse()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(INPUTS / "tiny-llama")
    shape = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    rest = {"max_position_embeddings": 1024, "initializer_range": 0.3, "eos_token_id": None}
    torch.manual_seed(0)
    config = LlamaConfig(vocab_size=len(tokens), **shape, **rest)
    LlamaForCausalLM(config).save_pretrained(INPUTS / "tiny-llama")

    # A random model says one of four random words now and then.
    generator, words = random.Random(0), _NAMES.split()
    records = [
        {"question": f"Who is the owner of shop {n}?", "answers": generator.sample(words, 4)}
        for n in range(135)
    ]
    records += [records[-1], {"question": "Who is it?", "answers": ["x"]}]  # a repeat, and an unusable one
    (INPUTS / "questions.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    (INPUTS / "text").mkdir()
    for name in "abc":
        text = "".join(generator.choices("0123456789 .\n", k=1100))
        (INPUTS / "text" / f"{name}.txt").write_text(text)


def run(name, out):
    from archbook.lab.command import main

    assert main([*COMMANDS[name].split(), "--out", str(out)], "lab") == 0


def keep(source, pattern, target):
    target.mkdir(parents=True, exist_ok=True)
    for path in source.glob(pattern):
        shutil.copy(path, target)


def freeze_training(name, scratch):
    from archbook.lab.checkpoints import Minder

    presets, steps, step_done = experiment_module(name).PRESETS, count(1), Minder.step_done

    def stop_on_time(minder, *arguments):
        if next(steps) == STOPS[name]:
            minder.deadline = 0
        step_done(minder, *arguments)

    with patch.dict(presets, quick=replace(presets["quick"], **SMALLER[name])):
        run(name, scratch / name)
        with patch.object(Minder, "step_done", stop_on_time):
            run(name, scratch / "stopped" / name)
    keep(scratch / "stopped" / name, ".checkpoints/[!.]*", HERE / "begun" / name / ".checkpoints")
    for table in ("runs.csv", "search.csv"):
        keep(scratch / name, table, HERE / "finished" / name)


def freeze_swap(name, table, scratch):
    run(name, scratch / name)
    keep(scratch / name, table, HERE / "finished" / name)
    for path in sorted((scratch / name).glob(".checkpoints/*.*"))[:4]:
        keep(path.parent, path.name, HERE / "begun" / name / ".checkpoints")


def freeze_anchoring(scratch):
    out, finished = scratch / "anchoring", HERE / "finished" / "anchoring"
    run("anchoring", out)
    keep(out, "items.parquet", finished)
    (summary,) = re.findall(r"\d+ questions, .* by layer[^\"]*", (out / "dataset.yml").read_text())
    (finished / "summary.txt").write_text(f"{summary}\n")
    first_block = max(out.glob(".checkpoints/*.npy"), key=lambda path: path.stat().st_size)
    keep(first_block.parent, f"{first_block.stem}.*", HERE / "begun" / "anchoring" / ".checkpoints")


def freeze_names(name, recipe, presets):
    path = HERE / "checkpoint_names.json"
    digests = json.loads(path.read_text())
    for preset, settings in presets.items():
        digest = digest_checkpoint_names(name, settings, lambda sweep, job: sweep._slot(job).name)
        digests[f"{name} {recipe} {preset}"] = digest
    path.write_text(json.dumps(digests, indent=2) + "\n")


def freeze(commit, scratch):
    """This runs with the commit's code in place of today's."""
    if commit == "dd8932d":
        freeze_anchoring(scratch)
        for name in SMALLER:
            freeze_training(name, scratch)
            freeze_names(name, 1, experiment_module(name).PRESETS)
    elif commit == "6a78520":
        freeze_swap("swap", "losses.csv", scratch)
        for name in ("sparse-attention", "linear-attention"):
            freeze_names(name, 2, experiment_module(name).PRESETS)
    else:
        freeze_swap("retrieval", "controls.csv", scratch)
        freeze_names("recall", 1, experiment_module("recall").PRESETS)


def main():
    if not INPUTS.exists():
        make_inputs()
    for folder in ("begun", "finished"):
        shutil.rmtree(HERE / folder, ignore_errors=True)
    (HERE / "checkpoint_names.json").write_text("{}")
    for commit in ("dd8932d", "6a78520", "3f1192e"):
        with tempfile.TemporaryDirectory() as scratch:
            archive = Path(scratch, "code.zip")
            subprocess.run(["git", "archive", "-o", archive, commit, "lib"], cwd=HERE.parents[2], check=True)
            shutil.unpack_archive(archive, scratch)
            environment = {**os.environ, "PYTHONPATH": f"{scratch}/lib", "OMP_NUM_THREADS": "1"}
            subprocess.run([sys.executable, HERE / "freeze.py", commit, scratch], env=environment, check=True)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        with chdir(INPUTS):
            freeze(sys.argv[1], Path(sys.argv[2]))
