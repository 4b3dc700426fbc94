"""Writes out/ with lm-evaluation-harness (0.4.13), which is too heavy for every test run to install.

    pip install lm_eval accelerate && cd tests/studies/harness && python make.py

The questions are made up here. Only `pretty_env_info` and the tasks' paths, which describe the machine,
are taken out of what the harness writes.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

MODELS = ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct")
CHOICE = {
    "output_type": "multiple_choice",
    "doc_to_choice": "options",
    "doc_to_target": "label",
    "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
}
FILTERS = [
    {"name": "strict", "filter": [{"function": "regex", "regex_pattern": r"^ (\d+)$"}]},
    {"name": "flexible", "filter": [{"function": "regex", "regex_pattern": r"(\d+)"}]},
]
TASKS = {
    "sums": (20, CHOICE),
    "next_number": (8, CHOICE),
    "counting": (
        6,
        {
            "output_type": "generate_until",
            "generation_kwargs": {"until": ["\n"], "max_gen_toks": 2, "do_sample": False},
            "metric_list": [{"metric": "exact_match"}],
            "filter_list": [f | {"filter": [*f["filter"], {"function": "take_first"}]} for f in FILTERS],
        },
    ),
    "last_word": (
        6,
        {
            "output_type": "loglikelihood",
            "doc_to_target": " {{answer}}",
            "metric_list": [{"metric": "perplexity"}, {"metric": "acc"}],
        },
    ),
    "prose": (
        4,
        {
            "output_type": "loglikelihood_rolling",
            "doc_to_text": "",
            "doc_to_target": "question",
            "metric_list": [{"metric": "word_perplexity"}, {"metric": "bits_per_byte"}],
        },
    ),
}
GROUP = {
    "group": "arithmetic",
    "task": ["sums", "next_number"],
    "aggregate_metric_list": [{"metric": "acc", "weight_by_size": True}],
}


def question(task, draw):
    a, b = draw.randint(1, 9), draw.randint(1, 9)
    text, answer = (f"{a} + {b} =", a + b) if task == "sums" else (f"{a}, {a + b}, {a + 2 * b},", a + 3 * b)
    options = draw.sample([answer, answer + draw.randint(1, 4)], 2)
    return {
        "question": text,
        "answer": str(answer),
        "options": list(map(str, options)),
        "label": options.index(answer),
    }


def evaluate(folder, model, tasks, out, *flags):
    command = ["--model", "hf", "--model_args", f"pretrained={model},dtype=float32", "--device", "cpu"]
    command += ["--tasks", tasks, "--include_path", ".", "--batch_size", "8", "--log_samples", *flags]
    subprocess.run([sys.executable, "-m", "lm_eval", *command, "--output_path", out], cwd=folder, check=True)


with tempfile.TemporaryDirectory() as scratch:
    draw, here = random.Random(0), Path.cwd()
    for task, (count, keys) in TASKS.items():
        lines = (json.dumps(question(task, draw)) + "\n" for _ in range(count))
        Path(scratch, f"{task}.jsonl").write_text("".join(lines))
        data = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": f"{task}.jsonl"}}}
        usual = {"task": task, "test_split": "test", "doc_to_text": "question", "doc_to_target": "answer"}
        Path(scratch, f"{task}.yaml").write_text(yaml.safe_dump(data | usual | keys))
    Path(scratch, "arithmetic.yaml").write_text(yaml.safe_dump(GROUP))
    for model in MODELS:
        evaluate(scratch, model, "arithmetic,counting,last_word,prose", here / "out")
    evaluate(scratch, MODELS[0], "sums", here / "two-shot", "--num_fewshot", "2", "--limit", "12")
    for file in here.rglob("results_*.json"):
        results = json.loads(file.read_text().replace(f"{scratch}/", "")) | {"pretty_env_info": None}
        file.write_text(json.dumps(results, indent=2, ensure_ascii=False))
