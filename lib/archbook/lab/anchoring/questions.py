"""Question sets, from JSONL files or the Hugging Face hub, and the grading of answers."""

import csv
import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from archbook.common.errors import InputError, error_line

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    answers: tuple[str, ...]
    subject: str | None = None
    relation: str | None = None

    @property
    def topic(self) -> str:
        """The subject, or else the wording. Questions on one topic share a fold."""
        return _normalise(self.subject or self.text)


@dataclass(frozen=True)
class QuestionSet:
    name: str
    questions: list[Question]
    origin: str  # The file's name, or its place on the hub.
    sha256: str
    repeats: int = 0  # How many were merged into an earlier question.

    def without_repeats(self) -> "QuestionSet":
        """Merge questions of the same wording. A model cannot tell them apart, so all their answers count."""
        first: dict[str, Question] = {}
        for question in self.questions:
            wording = _normalise(question.text)
            kept = first.get(wording, question)
            first[wording] = replace(kept, answers=tuple(dict.fromkeys(kept.answers + question.answers)))
        return replace(self, questions=list(first.values()), repeats=len(self.questions) - len(first))


@dataclass(frozen=True)
class HubSet:
    """A set on the hub. `to_record` turns one of its rows into what a line of JSONL would hold."""

    repository: str
    file: str
    to_record: Callable[[Record], Record]
    credit: str
    licence: str


HUB_SETS = {
    "PopQA": HubSet(
        "akariasai/PopQA",
        "test.tsv",
        lambda row: {
            "id": row["id"],
            "question": row["question"],
            "answers": json.loads(row["possible_answers"]),
            "subject": row["subj"],
            "relation": row["prop"],
        },
        "Mallen, Asai, Zhong, Das, Khashabi and Hajishirzi, ACL 2023, arXiv:2212.10511",
        "MIT",
    ),
    "TriviaQA": HubSet(
        "mandarjoshi/trivia_qa",
        "rc.nocontext/validation-00000-of-00001.parquet",
        lambda row: {
            "question": row["question"],
            "answers": [row["answer"]["value"], *row["answer"]["aliases"]],
        },
        "Joshi, Choi, Weld and Zettlemoyer, ACL 2017, arXiv:1705.03551",
        "Apache-2.0",
    ),
    "HotpotQA": HubSet(
        "hotpotqa/hotpot_qa",
        "distractor/validation-00000-of-00001.parquet",
        lambda row: {"id": row["id"], "question": row["question"], "answers": [row["answer"]]},
        "Yang et al., EMNLP 2018, arXiv:1809.09600",
        "CC BY-SA 4.0",
    ),
    "NQ": HubSet(
        "google-research-datasets/nq_open",
        "nq_open/validation-00000-of-00001.parquet",
        lambda row: {"question": row["question"], "answers": row["answer"]},
        "Kwiatkowski et al., TACL 2019, in the open form of Lee, Chang and Toutanova, ACL 2019",
        "CC BY-SA 3.0",
    ),
}
SAMPLE_NAME, SAMPLE_FILE = "Sample", Path(__file__).with_name("sample.jsonl")


def load_set(name: str, path: Path | None) -> QuestionSet:
    """Load the file at `path`. With no path, load the built-in sample or the hub's set of that name."""
    if path or name == SAMPLE_NAME:
        path = path or SAMPLE_FILE
        records, origin, place = _read_jsonl(path), path.name, str(path)
    elif hub := HUB_SETS.get(name):
        path, records = _download(name, hub)
        origin = place = f"{hub.repository}/{hub.file}"
    else:
        raise InputError(f"no set is called {name}. Choose from {', '.join(HUB_SETS)}, or give {name}=FILE.")
    questions: dict[str, Question] = {}
    for number, record in records.items():
        question = _parse(record, f"{name}-{number}", f"{place}, line {number}")
        if question.id in questions:
            raise InputError(f"{place}, line {number}: the id {question.id} is used twice. Make ids unique.")
        questions[question.id] = question
    if not questions:
        raise InputError(f"{place} holds no questions. Write one JSON object a line.")
    return QuestionSet(name, list(questions.values()), origin, hashlib.sha256(path.read_bytes()).hexdigest())


def _read_jsonl(path: Path) -> dict[int, Record]:
    """Return the records by line number."""
    records = {}
    try:
        for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
            if line.strip():
                records[number] = json.loads(line)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path given to --set.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, one JSON object a line.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {number}: {error.msg}. Write one JSON object a line.") from error
    return records


def _download(name: str, hub: HubSet) -> tuple[Path, dict[int, Record]]:
    """Return the set's file, and its records by row number."""
    from huggingface_hub import hf_hub_download
    from pyarrow import parquet

    try:
        path = Path(hf_hub_download(hub.repository, hub.file, repo_type="dataset"))
        if hub.file.endswith(".tsv"):
            with path.open(encoding="utf-8", newline="") as file:
                rows = list(csv.DictReader(file, delimiter="\t"))
        else:
            rows = parquet.read_table(path).to_pylist()
        return path, dict(enumerate(map(hub.to_record, rows), 1))
    except Exception as error:  # The network, the hub and a changed layout each fail in their own ways.
        raise InputError(
            f"cannot load {name} from the Hugging Face hub ({hub.repository}): {error_line(error)}. "
            f"Give a copy of your own with --set {name}=FILE.jsonl."
        ) from error


def _parse(record: Any, default_id: str, place: str) -> Question:
    example = '{"question": "Who wrote Dune?", "answers": ["Frank Herbert"]}'
    if not isinstance(record, dict) or not isinstance(record.get("question"), str):
        raise InputError(f'{place}: there is no "question" text. A line looks like {example}')
    answers = record.get("answers")
    if not (isinstance(answers, list) and answers and all(isinstance(answer, str) for answer in answers)):
        raise InputError(f'{place}: "answers" must be a list of one or more texts, as in {example}')
    for key in ("subject", "relation"):
        if not isinstance(record.get(key), str | None):
            raise InputError(f'{place}: "{key}" must be text. Quote it, or leave it out.')
    return Question(
        id=default_id if record.get("id") is None else str(record["id"]),
        text=" ".join(record["question"].split()),
        answers=tuple(answers),
        subject=" ".join((record.get("subject") or "").split()) or None,
        relation=record.get("relation"),
    )


def is_correct(answer: str, aliases: Iterable[str]) -> bool:
    """Whether the answer holds some alias as a run of whole words."""
    answer = _normalise(answer)
    return any(alias and f" {alias} " in f" {answer} " for alias in map(_normalise, aliases))


def _normalise(text: str) -> str:
    """Drop case, accents, punctuation and articles. A number such as 3.5 or 1,000 stays one word."""
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text.casefold())  # thousands separators
    words = re.findall(r"\d+(?:\.\d+)+|[^\W_]+", text)
    return " ".join(word for word in words if word not in ("a", "an", "the"))
