"""The anchoring lab's speed against the plain loop, and its memory against the number of questions.

    python benchmarks/knockout.py [--model NAME] [--set FILE.jsonl] [--sizes 125 500]

Speed is CPU time a question on one thread in float32, from prompt to every activation that the probes read.
The plain loop takes one question at a time through the model's own code: `generate`, a clean pass, a
patched pass, and for every layer k a whole pass for each of the two knockouts. The middle row is that loop
with one pass for all k, which shows how much the shared prefix and the batching add. The loops are timed on
the first --plain questions, and their activations must agree with the lab's; the lab is timed on a block.

Memory is the peak resident size of the whole command, probes included, in a fresh process for each size.
The questions are the built-in sample's, or those of --set, repeated as far as is needed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import plain_knockout
import torch

from archbook.lab.anchoring.measure import BLOCK_QUESTIONS, MAX_ANSWER_TOKENS, load_model, measure
from archbook.lab.anchoring.questions import SAMPLE_FILE, load_set
from archbook.lab.pretrained import ModelSource


def plain_loop(model, prompt, layer_by_layer):
    """Return one prompt's activations under each condition, using only the model's own code."""
    network, prefix = model.network, model.prompter.prefix
    asked = torch.tensor([prefix + prompt.tokens])
    answer = network.generate(
        asked,
        max_new_tokens=MAX_ANSWER_TOKENS,
        do_sample=False,
        stopping_criteria=[lambda tokens, scores: torch.tensor([model.ends_answer(int(tokens[0, -1]))])],
    )[0, asked.shape[1] :].tolist()
    while answer and (model.ends_answer(answer[-1]) or not model.is_alphanumeric(answer[-1])):
        answer.pop()
    tokens = [*prefix, *prompt.tokens, *answer]
    readings = [plain_knockout.layer_outputs(network, tokens)]
    depth = len(readings[0])
    for positions in (prompt.exact, prompt.control):
        blocked = [len(prefix) + position for position in positions]
        if layer_by_layer:
            layers = [
                plain_knockout.layer_outputs(network, tokens, blocked, k)[k - 1] for k in range(1, depth + 1)
            ]
            readings.append(torch.stack(layers))
        else:
            readings.append(plain_knockout.layer_outputs(network, tokens, blocked, depth))
    return torch.stack(
        [*readings, plain_knockout.layer_outputs(network, [*prefix, *prompt.patched, *answer])]
    )


def print_speed_table(name, path, plain_count):
    source = ModelSource(name)
    model = load_model(source, "cpu", "float32")
    prompts, _ = model.prompter.prepare(load_set("Questions", path), BLOCK_QUESTIONS, seed=0)
    started = time.process_time()
    expected = measure(model, prompts).activations
    lab_seconds = (time.process_time() - started) / len(prompts)

    rows = []
    loops = {"Plain loop over questions and layers": True, "One pass for all k": False}
    for label, layer_by_layer in loops.items():
        started = time.process_time()
        activations = torch.stack(
            [plain_loop(model, prompt, layer_by_layer) for prompt in prompts[:plain_count]], 2
        )
        rows.append((label, plain_count, (time.process_time() - started) / plain_count))
        assert plain_knockout.relative_error(activations, expected[:, :, :plain_count]) < 1e-4, (
            "the ways disagree"
        )
    rows.append(("The lab: also a shared prefix, reuse and batches", len(prompts), lab_seconds))
    print(f"| {source.name} | Questions timed | Seconds a question | Speed-up |\n|---|---|---|---|")
    _, _, slowest = rows[0]
    for label, count, seconds in rows:
        print(f"| {label} | {count} | {seconds:.3f} | {slowest / seconds:.1f}× |")


def print_memory_table(name, path, sizes, scratch):
    print(
        "| Questions | Peak memory (MB) | Against the first | Activations on disk (MB) |\n|---|---|---|---|"
    )
    peaks = []
    for size in sizes:
        out = scratch / str(size)
        command = [sys.executable, "-m", "archbook.lab", "anchoring", "--model", name, "--set", path]
        # Recipe 2 would merge the repeated questions, and so ask fewer than `size`.
        command += ["--recipe", "1", "--questions", str(size), "--device", "cpu", "--out", out]
        process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, env=os.environ | {"OMP_NUM_THREADS": "1"}
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, "the lab failed"
        peaks.append(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
        stored = sum(file.stat().st_size for file in out.rglob("*.npy")) / 1e6
        print(f"| {size} | {peaks[-1]:.0f} | {peaks[-1] / peaks[0]:.2f}× | {stored:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--set", type=Path, default=SAMPLE_FILE)
    parser.add_argument("--sizes", type=int, nargs="+", default=[125, 500])
    parser.add_argument("--plain", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(1)
    records = [json.loads(line) for line in options.set.read_text(encoding="utf-8").splitlines()]
    repeated = islice(cycle(records), 2 * max(*options.sizes, BLOCK_QUESTIONS))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "questions.jsonl")
        path.write_text("\n".join(json.dumps(record | {"id": n}) for n, record in enumerate(repeated)))
        # Memory comes first, as a child's peak starts from its parent's size.
        print_memory_table(options.model, path, options.sizes, Path(scratch))
        print()
        print_speed_table(options.model, path, options.plain)


if __name__ == "__main__":
    main()
