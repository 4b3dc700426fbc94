"""What training scripts print: nanoGPT, modded-nanogpt, llm.c, Megatron, or any other through a pattern."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from archbook.errors import InputError
from archbook.logs.log import Log, NotALog, Options, cut_short
from archbook.logs.records import Records
from archbook.logs.source import Source
from archbook.logs.tables import log_from_grid
from archbook.notes import Notes
from archbook.phrases import counted

Record = dict[str, str]
Parser = Callable[[Iterable[str]], Iterator[Record]]

_NUMBER = r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|(?i:nan|inf))"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_SPACED_FIELD = re.compile(rf"(?:^|[,|(]) *([A-Za-z][\w/ ]{{0,60}}?):? +({_NUMBER}%?)(?![\d.])")
_COLON_FIELD = re.compile(rf"(?<!\S)([A-Za-z][\w/]*): ?({_NUMBER}%?)")
_OF_TOTAL = re.compile(r"(?i)\b(?:step|iter|iteration)[: ]*\d+ */ *(\d+)")

_NANOGPT = re.compile(rf"\b(?:iter|step) (\d+): ((?:train )?loss +{_NUMBER}(?:,.*)?)$")
_MODDED = re.compile(r"\bstep: ?(\d+)/\d+ +(\w+: ?[-\dni].*)")
_LLMC_FILE = re.compile(r"^s:(\d+) +((?:trl|tel|eval):.*)")
_LLMC_STEP = re.compile(rf"\bstep +(\d+)(/\d+)?(?: \||:) ((?:train )?loss +{_NUMBER}(?: [(|].*))")
_LLMC_EVALUATION = re.compile(rf"\b(val loss|HellaSwag)(?: |: \d+/\d+ = )({_NUMBER})$")
_LLMC_START = re.compile(r"^\| Parameter |^num_parameters: ")
_LLMC_UNITS = {
    "time": re.compile(rf"(?<![\w.])({_NUMBER}) ms"),
    "mfu": re.compile(rf"(?<![\w.])({_NUMBER}%) \w+ MFU"),
    "tokens_per_second": re.compile(rf"(?<![\w.])({_NUMBER}) tok/s"),
}
_LLMC_NAMES = {"trl": "train_loss", "loss": "train_loss", "tel": "val_loss", "eval": "hellaswag"}
_MEGATRON_STEP = re.compile(r"\biteration +(\d+)/ *\d+ (\|.*)")
_MEGATRON_EVALUATION = re.compile(
    r"\b(validation|test)\S* (?:loss|results) at (?:iteration (\d+))?([^|]*)(\|.*)"
)
_MEGATRON_FIELD = re.compile(rf"\| *([^|:]+?) *: *({_NUMBER}) *(?=\||$)")


def _spaced_fields(text: str) -> Record:
    return {name.replace(" ", "_"): value for name, value in _SPACED_FIELD.findall(text)}


def _nanogpt(lines: Iterable[str]) -> Iterator[Record]:
    for line in lines:
        if found := _NANOGPT.search(line):
            yield {"step": found[1]} | _spaced_fields(found[2])


def _modded_nanogpt(lines: Iterable[str]) -> Iterator[Record]:
    for line in lines:
        if found := _MODDED.search(line):
            yield {"step": found[1]} | dict(_COLON_FIELD.findall(found[2]))


def _llmc_file(lines: Iterable[str]) -> Iterator[Record]:
    for line in lines:
        if found := _LLMC_FILE.search(line):
            yield _llmc_record(found[1], dict(_COLON_FIELD.findall(found[2])))


def _llmc_console(lines: Iterable[str]) -> Iterator[Record]:
    """An evaluation prints no step. It gets the number of steps done, from the line before it or after."""
    done: int | None = None
    waiting: Record = {}
    for line in lines:
        if found := _LLMC_STEP.search(line):
            done = int(found[1]) + (found[2] is None)  # the CPU version counts from 0, and has no total
            if waiting:
                yield _llmc_record(str(done - 1), waiting)
                waiting = {}
            fields = {name: value for name, value in _spaced_fields(found[3]).items() if name != "took"}
            units = {name: given[1] for name, unit in _LLMC_UNITS.items() if (given := unit.search(line))}
            yield _llmc_record(found[1], fields | units)
        elif found := _LLMC_EVALUATION.search(line):
            fields = {found[1].lower().replace(" ", "_"): found[2]}
            if done is None:
                waiting |= fields
            else:
                yield _llmc_record(str(done), fields)
        elif _LLMC_START.search(line):
            done = None


def _llmc_record(step: str, fields: Record) -> Record:
    return {"step": step} | {_LLMC_NAMES.get(name, name): value for name, value in fields.items()}


def _megatron(lines: Iterable[str]) -> Iterator[Record]:
    """Evaluations are named as in Megatron's event files: `lm loss validation`."""
    step = "0"
    losses = {"lm loss": "nan"}
    for line in lines:
        if found := _MEGATRON_STEP.search(line):
            step, fields = found[1], dict(_MEGATRON_FIELD.findall(found[2]))
            if printed := {name: "nan" for name in fields if name.endswith("loss")}:
                losses = printed
            elif float(fields.get("number of nan iterations", 0)):
                fields |= losses  # Megatron prints no loss at all once it is NaN
            yield {"step": step} | fields
        elif found := _MEGATRON_EVALUATION.search(line):
            split = "test" if "test" in found[1] + found[3] else "validation"
            record = {"step": found[2] or step}
            for name, value in _MEGATRON_FIELD.findall(found[4]):
                metric = re.sub(" (value|PPL)$", "", name)
                record[f"{metric} {split}{' ppl' * name.endswith(' PPL')}"] = value
            yield record


_SCRIPTS: dict[str, tuple[re.Pattern[str], Parser]] = {
    "Megatron": (_MEGATRON_STEP, _megatron),
    "modded-nanogpt": (_MODDED, _modded_nanogpt),
    "llm.c's main.log": (_LLMC_FILE, _llmc_file),
    "llm.c": (_LLMC_STEP, _llmc_console),
    "nanoGPT": (_NANOGPT, _nanogpt),
}


def find_script(lines: Iterable[str]) -> Parser | None:
    """The parser for the first line that some script prints for a training step."""
    for line in lines:
        if ":" in line or "|" in line:
            plain = _plain(line)
            if parser := next((parse for sign, parse in _SCRIPTS.values() if sign.search(plain)), None):
                return parser
    return None


def pattern_parser(pattern: str) -> Parser:
    example = r"such as 'step (?P<step>\d+).*loss (?P<loss>\S+)'"
    try:
        compiled = re.compile(re.sub(r"(?<!\\)\(\?<(?![=!])", "(?P<", pattern))
    except re.error as error:
        raise InputError(f"The pattern is not a regular expression ({error}). Give one {example}.") from None
    if not compiled.groupindex.keys() - {"step", "run", "metric"}:
        raise InputError(f"The pattern has no named group for a value. Give one {example}.")

    def parse(lines: Iterable[str]) -> Iterator[Record]:
        for line in lines:
            for found in compiled.finditer(line):
                if record := {name: cell.rstrip(",;") for name, cell in found.groupdict().items() if cell}:
                    yield record

    return parse


def read_text(source: Source, parse: Parser, options: Options) -> Log:
    records = Records(source.path)
    lines = _Lines(source, records.notes)
    for record in parse(lines):
        records.add(record)
        lines.mark_read()
    if not records.rows:
        raise NotALog(f"No line of {source.path} matches {'the pattern' if options.pattern else 'in full'}.")
    if unread := lines.total - lines.read:
        records.notes.append(f"{counted(unread, 'line')} of other text, not read as data.")
    if lines.failed:
        records.notes.append("The log holds a traceback, so the run may not have finished.")
    log = log_from_grid(
        records.grid(), "text_log", source.path, replace(options, decimal=options.decimal or ".")
    )
    return replace(log, planned_steps=lines.planned_steps)


class _Lines:
    """A log's lines without colours, and without a last one that stops short of the shape of earlier ones."""

    def __init__(self, source: Source, notes: Notes) -> None:
        self.source, self.notes = source, notes
        self.total = self.read = 0
        self.failed = False
        self.planned_steps: float | None = None
        self._current = ""
        self._latest_of_length: dict[int, str] = {}

    def __iter__(self) -> Iterator[str]:
        for line in self.source.lines():
            self._current = plain = _plain(line)
            if not line.endswith("\n") and plain and self._is_cut(plain):
                self.notes.append(cut_short(plain))
            elif plain:
                self.total += 1
                self.failed |= "Traceback (most recent call last)" in plain
                yield plain

    def mark_read(self) -> None:
        self.read = min(self.read + 1, self.total)
        self._latest_of_length[len(self._current)] = self._current
        if total := _OF_TOTAL.search(self._current):
            self.planned_steps = float(total[1])

    def _is_cut(self, line: str) -> bool:
        shape, earlier = _shape(line), set(map(_shape, self._latest_of_length.values()))
        return shape not in earlier and any(other.startswith(shape) for other in earlier)


def _shape(line: str) -> str:
    """Scripts print a fixed number of decimals, so whole lines of one kind have one shape."""
    return re.sub(r"\d", "0", re.sub(r" *(?<![.\d])\d+", "0", line)).replace("-", "+")


def _plain(line: str) -> str:
    return (_COLOUR.sub("", line) if "\x1b" in line else line).replace("\xa0", " ").replace("\0", "").strip()
