"""Read lm-evaluation-harness's file of results and each task's samples, and lighteval's results."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from archbook.common.phrases import column_key
from archbook.io.log import Log, Options
from archbook.io.numbers import looks_numeric
from archbook.io.records import Record, Records, part
from archbook.io.source import Source

RESULTS, SAMPLES = "lm_eval_results", "lm_eval_samples"
SAMPLES_NAME = re.compile(r"samples_(?P<task>.+?)(?:_(?P<date>\d{4}-\d\d-\d\dT[\d.-]+))?\.jsonl(?:\.gz)?")
SAMPLE_LABELS = ("task", "doc_id", "filter", "doc_hash", "prompt_hash")
_NO_METRICS = {
    *SAMPLE_LABELS,
    "metrics",
    "doc",
    "target",
    "arguments",
    "resps",
    "filtered_resps",
    "target_hash",
}
_HASH_CHARACTERS = 10


def is_results(document: Record) -> bool:
    signs = {"versions", "configs", "n-shot", "config_general"}
    return isinstance(document.get("results"), dict) and not signs.isdisjoint(document)


def in_harness_terms(document: Record) -> Record:
    """Add to lighteval's results the harness's keys for the model, the groups and the tasks' sizes."""
    if "config_general" not in document or "group_subtasks" in document:
        return document
    results = part(document, "results")
    # The row quiz:_average|5 is the mean of those such as quiz:birds|5, and the row `all` that of every task.
    members: dict[str, list[str]] = {name: [] for name in results if ":_average|" in name}
    for task in sorted(results.keys() - members.keys()):
        average = re.sub(r":.*\|", ":_average|", task)
        if average in members:
            members[average].append(task)

    configs, sizes = part(document, "config_tasks"), {}
    for task in results:
        config = part(configs, task) or part(configs, task.rpartition("|")[0])  # older ones lack the shots
        size = str(config.get("effective_num_docs"))
        if size.isdigit():
            sizes[task] = {"effective": size}

    # Newer versions describe the model in `model_config`, and older ones in keys such as `model_sha`.
    general = part(document, "config_general")
    model = part(general, "model_config")
    arguments = {"revision": model.get("revision"), "dtype": model.get("dtype") or general.get("model_dtype")}
    return document | {
        "model_name": general.get("model_name") or model.get("model_name"),
        "config": {
            "model_args": {name: value for name, value in arguments.items() if value},
            "model_sha": general.get("model_sha"),
        },
        "groups": {name: {} for name in results if name == "all" or name in members},
        "group_subtasks": members,
        "n-samples": sizes,
    }


def model_arguments(document: Record) -> Record:
    """Return `model_args`, which may be an object or a text such as `pretrained=gpt2,revision=main`."""
    arguments = part(document, "config").get("model_args")
    if isinstance(arguments, dict):
        return arguments
    return dict(re.findall(r"([^,=\s]+)=([^,]*)", str(arguments)))


def model_name(document: Record) -> str | None:
    pretrained = model_arguments(document).get("pretrained")
    return document.get("model_name") or pretrained or part(document, "config").get("model")


def read_results(document: Record, path: Path, options: Options) -> Log:
    """Make a log with one row a task. Before version 0.4 a metric is `acc`; since then it is `acc,FILTER`."""
    document = in_harness_terms(document)
    config, model = part(document, "config"), model_name(document)
    revision = model_arguments(document).get("revision") or config.get("model_revision")
    step = re.search(r"(?:step|checkpoint|ckpt|iter)[-_]?(\d+)", f"{revision} {model} {path.stem}")
    groups = {name for name, members in part(document, "group_subtasks").items() if members}
    groups.update(part(document, "groups"))

    records = Records(path)
    attributes: Record = {}
    for task in document["results"]:
        description = {
            "model": model,
            "revision": revision,
            "checkpoint_step": step[1] if step else None,
            "params": config.get("model_num_parameters"),
            "task": task,
            "is_group": task in groups if groups else None,
            "n_shot": part(document, "n-shot").get(task, config.get("num_fewshot")),
            "n_problems": part(document, "n-samples", task).get("effective"),
        }
        description = {name: value for name, value in description.items() if value is not None}
        attributes |= description
        scores = part(document, "results", task)
        records.add(
            description | {name: scores[name] for name in scores if name.strip() not in ("", "alias", "name")}
        )
    if groups and not options.samples:
        records.notes.append(
            f"Some rows are groups, which sum up other tasks (is_group): {', '.join(sorted(groups)[:5])}."
        )
    log = records.to_log(RESULTS, Options(text=options.text | {"model", "revision", "task"}))
    log.attributes = tuple(attributes)
    return log


def is_samples(source: Source) -> bool:
    """Whether a file has a line for each problem. The first may be longer than the text that is looked at."""
    first_line, line_end, _ = source.sample.lstrip().partition("\n")
    if '"doc_id"' not in first_line:
        return False
    return '"filtered_resps"' in first_line or (not line_end and '"doc"' in first_line)


def read_samples(samples: Iterable[Record], records: Records, options: Options) -> Log:
    """Make a log with a row of scores for each problem and filter. Prompts and answers are not read."""
    file_name = SAMPLES_NAME.fullmatch(records.path.name)
    task = file_name["task"] if file_name else records.path.name.partition(".")[0]
    times_seen: Counter[str] = Counter()
    unread: dict[str, None] = {}
    for sample in samples:
        problem = str(sample.get("doc_id"))
        times_seen[problem] += 1
        # Older versions do not name the filter, and write all the problems again for each one.
        row = {"task": task, "doc_id": problem, "filter": sample.get("filter") or f"#{times_seen[problem]}"}
        row |= {
            key: f"#{sample[key]}"[:_HASH_CHARACTERS] for key in ("doc_hash", "prompt_hash") if key in sample
        }
        records.add(row | _sample_scores(sample, unread))

    log = records.to_log(SAMPLES, Options(text=frozenset(map(column_key, SAMPLE_LABELS))))
    if unread and not options.samples:
        log.add_note(f"Not read, as no score of one problem: {', '.join(unread)}.")
    log.attributes = tuple(name for name in SAMPLE_LABELS if name in log.table)
    return log


def _sample_scores(sample: Record, unread: dict[str, None]) -> dict[str, str]:
    """Return one problem's scores, and add the names of its other values to `unread`."""
    scores = {}
    for name, value in sample.items():
        if name in _NO_METRICS or value is None:
            continue
        text = str(int(value)) if isinstance(value, bool) else value
        # The harness logs a log-likelihood under the name perplexity.
        if name != "perplexity" and isinstance(text, str) and looks_numeric(text):
            scores[name] = text
        else:
            unread[name] = None
    return scores
