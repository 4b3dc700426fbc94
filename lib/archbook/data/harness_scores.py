"""Turn the files of lm-evaluation-harness and lighteval into tables of scores, one for each evaluation.

The benchmarks are the outermost groups and the tasks in none. Each is scored by one metric and filter.
"""

import math
import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from archbook.common.choices import AmbiguousInput
from archbook.common.errors import InputError
from archbook.common.notes import Note, Notes
from archbook.common.phrases import listed, nearest
from archbook.data.filters import wildcard
from archbook.data.spec import DatasetSpec, as_list
from archbook.data.text import how_to_set, similar_names
from archbook.io import harness
from archbook.io.evaluations import Evaluation, Key, evaluations
from archbook.io.log import Log

WHOLE = "(all)"
"""The item of a row that holds a whole benchmark's score, among rows that hold one problem's."""

_FORMATS = harness.RESULTS, harness.SAMPLES
_NOT_OF_THE_MODEL = "pretrained", "device", "batch_size", "trust_remote_code", "parallelize"
_NOT_SHARES = "perplexity", "bits_per_byte", "brier", "mcc", "likelihood", "stereotype", "toxicity"


def with_harness_scores(logs: list[Log], spec: DatasetSpec, notes: Notes) -> tuple[list[Log], DatasetSpec]:
    """Replace a harness's logs by tables of the chosen scores, and state that choice in the keys."""
    if not any(log.format in _FORMATS for log in logs):
        return logs, spec
    stated = spec.columns.get("score", "")
    if isinstance(stated, list):
        first_of_these = " | ".join(stated)
        raise AmbiguousInput(
            "A page compares one metric a task. For the first of several that a task has, "
            f"give {how_to_set('columns', first_of_these, 'score')}.",
            ({"columns": {"score": name}} for name in (first_of_these, *stated)),
        )
    results = evaluations([log for log in logs if log.format in _FORMATS])
    keys = _Benchmarks(results, stated, spec, notes).choose()
    title = stated or " | ".join(dict.fromkeys(metric for metric, _ in keys.values()))
    spec = spec.with_keys({"columns": {"score": title}})
    if spec.higher_is_better is None:
        spec = spec.with_keys({"higher_is_better": _recorded_direction(results, keys)})

    tables = _score_tables(results, keys, title, notes)
    return tables + [log for log in logs if log.format not in _FORMATS], spec


def _score_tables(
    results: Sequence[Evaluation], keys: Mapping[str, Key], title: str, notes: Notes
) -> list[Log]:
    """A log for each evaluation, with its scores in the column `title`."""
    top = os.path.commonpath([result.folder for result in results])
    models = [_model_name(result, results) for result in results]
    tables = []
    for result, model in zip(results, models, strict=True):
        repeats = [other for other, name in zip(results, models, strict=True) if name == model]
        if len(set(models)) == 1:  # only their folders can then tell the models apart
            repeats = [other for other in repeats if other.folder == result.folder]
        parts = [
            _benchmark_rows(result, name, key, results, notes)
            for name, key in keys.items()
            if key in result.keys(name) and _is_fullest(result, model, name, key, repeats, notes)
        ]
        table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame({"score": []})
        numbers = table.columns.intersection(["score", "stderr", "n_problems"])
        table = table.astype(dict.fromkeys(numbers, "Float64")).rename(columns={"score": title})
        folder = next(iter(result.folder.relative_to(top).parts), result.folder.name)
        tables.append(
            Log(harness.RESULTS, tuple(result.files), table.assign(model=model, folder=folder), result.run)
        )
    return tables


class _Benchmarks:
    """Chooses benchmarks that share no problem, and the metric and filter of each.

    Each task gives the first that it has of those `stated`, as in `acc_norm | exact_match,flexible-extract`.
    """

    def __init__(self, results: Sequence[Evaluation], stated: str, spec: DatasetSpec, notes: Notes) -> None:
        self.results, self.stated, self.notes = results, stated, notes
        self.where = {name: as_list(spec.where.get(name, [])) for name in ("task", "benchmark", "filter")}
        self.wants_tasks = spec.columns.get("benchmark") == "task"
        self.members: dict[str, list[str]] = {}
        """Those of each group, and none for a task."""
        for result in results:
            for name in result.names:
                self.members.setdefault(name, []).extend(result.groups.get(name, ()))
        self.wanted = [name.strip() for name in stated.split("|")] if stated else self._usual_metrics()

    def choose(self) -> dict[str, Key]:
        summaries = {name for result in self.results for name in result.summaries}
        queue = []
        for name in sorted(set(self.members).difference(*self.members.values())):
            if name in summaries and not self.members[name] and not self._is_named_in_where([name]):
                self.notes.append(Note("dropped", "Left out, as a mean of other rows", name))
            else:
                queue.append(name)

        benchmarks, split = {}, set()
        while queue:
            name = queue.pop(0)
            key = self._wanted_key(name)
            if not self.members.get(name) or (key and self._can_stay_whole(name, key)):
                benchmarks[name] = key
            elif name not in split:
                split.add(name)
                queue = self.members[name] + queue
        if not any(benchmarks.values()):
            raise self._no_such_metric()
        self._note_choices(benchmarks)
        return {name: key for name, key in benchmarks.items() if key}

    def _usual_metrics(self) -> list[str]:
        """All that are shares of problems, with acc first; or else the commonest."""
        counts, not_shares = Counter[str](), set()
        for result in self.results:
            for name in self.members:
                for metric, filter_name in result.keys(name):
                    counts[metric] += 1
                    score = result.score(name, (metric, filter_name))
                    if score < 0 or score > 1 or result.higher_is_better(name, metric) is False:
                        not_shares.add(metric)
        metrics = [metric for metric, _ in counts.most_common()]
        not_shares.update(metric for metric in metrics for word in _NOT_SHARES if word in metric)
        shares = [metric for metric in metrics if metric not in not_shares]
        return sorted(shares, key=lambda metric: metric != "acc") or metrics[:1]

    def _keys_of(self, name: str) -> list[Key]:
        """A task's metrics and filters. Those that most models have come first."""
        counts = Counter(key for result in self.results for key in result.keys(name))
        return [key for key, _ in counts.most_common()]

    def _wanted_key(self, name: str) -> Key | None:
        filters = list(map(wildcard, self.where["filter"] or ["*"]))
        for wanted in self.wanted:
            for metric, filter_name in self._keys_of(name):
                passes = any(pattern.fullmatch(filter_name) for pattern in filters)
                if passes and wanted in (metric, f"{metric},{filter_name}"):
                    return metric, filter_name
        return None

    def _can_stay_whole(self, group: str, key: Key) -> bool:
        """Not if the keys name its parts, some model has only its parts, or only its parts can be paired."""
        holders = [result for result in self.results if group in result.groups]
        parts: set[str] = set()
        for result in holders:
            tasks = set(result.tasks(group))
            parts.update(name for name in result.names if tasks.issuperset(result.tasks(name)))
        if self._is_named_in_where(parts - {group}):
            return False
        if self.wants_tasks and not self._is_named_in_where([group]):
            return False
        if any(parts & set(result.names) for result in self.results if group not in result.groups):
            return False
        for result in holders:
            has_problems = all(result.problems(task, key) is not None for task in result.tasks(group))
            if has_problems and result.problems(group, key) is None:
                rule = "A group's score is not the mean over its problems, so its members stand in its place"
                self.notes.append(Note("changed", rule, group))
                return False
        return True

    def _is_named_in_where(self, names: Collection[str]) -> bool:
        """Whether `where` names any of these tasks or groups, to keep it or to leave it out."""
        conditions = self.where["task"] + self.where["benchmark"]
        return any(wildcard(text.removeprefix("!=")).fullmatch(name) for text in conditions for name in names)

    def _note_choices(self, benchmarks: Mapping[str, Key | None]) -> None:
        """Say which benchmarks were left out, which had other scores, and which are groups."""
        by_choice: dict[str, list[str]] = {}
        for name, chosen in benchmarks.items():
            keys = self._keys_of(name)
            others = listed((_spell(key) for key in keys if key != chosen), 6)
            is_fully_stated = self.stated and len({filter_name for _, filter_name in keys}) == 1
            if chosen is None:
                self.notes.append(Note("dropped", f"Left out, having only {others or 'no score'}", name))
            elif others and not is_fully_stated:
                by_choice.setdefault(f"{_spell(chosen)}, not {others}", []).append(name)
        for choice, names in by_choice.items():
            self.notes.append(f"On {listed(names, 5)}, the score is {choice}. Choose with --map score=NAME.")
        if groups := [name for name in benchmarks if self.members.get(name)]:
            self.notes.append(
                f"A group is one benchmark: {listed(groups)}. For its tasks, give --map benchmark=task."
            )

    def _no_such_metric(self) -> InputError:
        known = list(dict.fromkeys(_spell(key) for name in self.members for key in self._keys_of(name)))
        if not known:
            return InputError(
                f"{self.results[0].files[0]} has no score for any problem. For a metric of the whole task, "
                "such as perplexity, put the harness's results file beside it."
            )
        wanted = ",".join(filter(None, (self.stated, *self.where["filter"])))
        return AmbiguousInput(
            f"No task has the score '{wanted}'. {nearest(wanted, known)}",
            ({"columns": {"score": name}} for name in dict.fromkeys(similar_names(wanted, known) + known)),
        )


def _spell(key: Key) -> str:
    """As the user would type it."""
    return ",".join(key).removesuffix(",none")


def _recorded_direction(results: Sequence[Evaluation], keys: Mapping[str, Key]) -> bool | None:
    """Whether the harness says that higher is better. Benchmarks that go different ways are refused."""
    example = {}
    for result in results:
        for name, (metric, _) in keys.items():
            if (direction := result.higher_is_better(name, metric)) is not None:
                example[direction] = name, metric
    if len(example) > 1:
        (rising, metric), (falling, other_metric) = example[True], example[False]
        raise AmbiguousInput(
            f"Higher is better on '{rising}', and lower on '{falling}'. "
            f"Compare them apart, as with {how_to_set('columns', metric, 'score')}.",
            ({"columns": {"score": name}} for name in (metric, other_metric)),
        )
    return next(iter(example), None)


def _model_name(result: Evaluation, results: Sequence[Evaluation]) -> str:
    """Namesakes, such as two revisions of one model, get the arguments that differ, or else their hashes."""
    namesakes = [other for other in results if other.model == result.model]
    arguments, all_arguments = _model_arguments(result), list(map(_model_arguments, namesakes))
    differences = []
    for key, value in arguments.items():
        if any(other.get(key) != value for other in all_arguments):
            differences.append(f"{key}={value}")
    hashes = set(map(_model_hash, namesakes)) - {""}
    if _model_hash(result) and len(hashes) > 1 and all(other == arguments for other in all_arguments):
        differences.append(f"sha={_model_hash(result)}")
    return f"{result.model} ({', '.join(differences)})" if differences else result.model


def _model_arguments(result: Evaluation) -> dict[str, str]:
    arguments = harness.model_arguments(result.document)
    return {key: str(value) for key, value in arguments.items() if key not in _NOT_OF_THE_MODEL}


def _model_hash(result: Evaluation) -> str:
    return str(harness.part(result.document, "config").get("model_sha") or "")[:8]


def _is_fullest(
    result: Evaluation, model: str, name: str, key: Key, repeats: Sequence[Evaluation], notes: Notes
) -> bool:
    """Whether none of the model's evaluations, `repeats`, has more problems of a benchmark."""
    counts = [
        other.count(name)
        for other in repeats
        if other is not result and key in other.keys(name) and other.settings(name) == result.settings(name)
    ]
    if any(count > result.count(name) for count in counts):
        rule = "Left out a trial on fewer problems, as with --limit, for the fuller evaluation"
        notes.append(Note("dropped", rule, result.files[0].name, name))
        return False
    if result.samples and any(count == result.count(name) for count in counts):
        rule = "Evaluated more than once under one name. If the weights changed, give only one's files"
        notes.append(Note("remark", rule, model, name))
    return True


def _benchmark_rows(
    result: Evaluation, name: str, key: Key, results: Sequence[Evaluation], notes: Notes
) -> pd.DataFrame:
    """A row for each problem, where the samples give the reported score. Otherwise one row for them all."""
    metric, filter_name = key
    labels = {
        "benchmark": name,
        "task": name,
        "metric": metric,
        "filter": filter_name,
        **result.settings(name),
    }
    problems = result.problems(name, key)
    if problems is not None:
        items = problems["doc_id"]
        if name in result.groups:
            items = problems["task"] + "/" + items
        # An id is only a position, which a changed dataset gives to another problem.
        if all("doc_hash" in samples for other in results for samples in other.samples.values()):
            items = items + problems["doc_hash"]
        return problems.filter(["score", "prompt_hash"]).assign(item=items, **labels)

    row: dict[str, Any] = {}
    if any(other.samples for other in results):
        notes.append(
            Note("remark", "Not paired, as no samples give the reported score", f"{result.model} on {name}")
        )
        row = {"item": WHOLE, "prompt_hash": WHOLE}
    row["score"] = result.score(name, key)
    for column, value in (("stderr", result.stderr(name, key)), ("n_problems", result.count(name))):
        if not math.isnan(value):
            row[column] = value
    return pd.DataFrame([row | labels])
