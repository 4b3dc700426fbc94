"""Parse what known training scripts print. Each parser follows its script's print statements."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from archbook.common.notes import Note
from archbook.common.privacy import quoted_cell
from archbook.io import trainer
from archbook.io.console import Console, Parser, plain, read_console
from archbook.io.log import Log, Options
from archbook.io.numbers import NUMBER
from archbook.io.records import Record
from archbook.io.source import Source

_NUMBER_WITH_COMMAS = rf"(?:-?\d{{1,3}}(?:,\d{{3}})+(?:\.\d+)?|{NUMBER})"
_RANK = re.compile(r"(?:\d+: +)?(?:\[(?:rank|default)\d+\]: *)?")
_SPACED_FIELD = re.compile(rf"(?:^|[,|(]) *([A-Za-z][\w/ ]{{0,60}}?):? +({NUMBER}%?)(?![\d.])")
_COLON_FIELD = re.compile(rf"(?<!\S)([A-Za-z][\w/]*): ?({NUMBER}%?)")

_NANOGPT = re.compile(rf"\b(?:iter|step) (\d+): ((?:train )?loss +{NUMBER}(?:,.*)?)$")

_BUILD_FILE = re.compile(rf"^(\d+) (train|val|hella) ({NUMBER})$")
_BUILD_STEP = re.compile(rf"\bstep +(\d+) (\| loss: {NUMBER}.*)")
_BUILD_FIELD = re.compile(rf"[|,] ([A-Za-z][\w/ @]*?):? +({_NUMBER_WITH_COMMAS})")
_BUILD_EVALUATION = re.compile(rf"\b(validation|HellaSwag) (?:loss: |accuracy: \d+/\d+=)({NUMBER})$")
_BUILD_NAMES = {"train": "loss", "val": "val_loss", "hella": "hellaswag"}

_MODDED = re.compile(r"\bstep: ?(\d+)/\d+ +(\w+: ?[-\dni].*)")

_LLMC_FILE = re.compile(r"^s:(\d+) +((?:trl|tel|eval):.*)")
_LLMC_STEP = re.compile(rf"\bstep +(\d+)(/\d+)?(?: \||:) ((?:train )?loss +{NUMBER}(?: [(|].*))")
_LLMC_EVALUATION = re.compile(rf"\b(val loss|HellaSwag)(?: |: \d+/\d+ = )({NUMBER})$")
_LLMC_START = re.compile(r"^\| Parameter |^num_parameters: ")
_LLMC_UNITS = {
    "time": re.compile(rf"(?<![\w.])({NUMBER}) ms"),
    "mfu": re.compile(rf"(?<![\w.])({NUMBER}%) \w+ MFU"),
    "tokens_per_second": re.compile(rf"(?<![\w.])({NUMBER}) tok/s"),
}
_LLMC_NAMES = {"trl": "train_loss", "loss": "train_loss", "tel": "val_loss", "eval": "hellaswag"}

_MEGATRON_STEP = re.compile(r"\biteration +(\d+)/ *\d+ (\|.*)")
_MEGATRON_EVALUATION = re.compile(
    r"(\bvalidation-[^|]*?|[^\s:]+) (?:loss|results) at (?=iteration|the end)"
    r"(?:iteration (\d+))?([^|]*)(\|.*)"
)
_MEGATRON_FIELD = re.compile(rf"\| *([^|:]+?) *: *({NUMBER}) *(?=\||$)")

_TITAN_STEP = re.compile(rf"\b(validate )?step: +(\d+) +(loss: +({NUMBER}) +(?:grad_norm|memory): .*)")
_TITAN_FIELD = re.compile(rf"(\w+): +({_NUMBER_WITH_COMMAS}%?)")
_TITAN_PLAN = re.compile(r"\btotal steps (\d+) \(warmup")

_NANOCHAT = re.compile(
    r"\b[Ss]tep (\d{5,}|\d+(?=(?:/\d+)? \| (?:Average reward|Pass@1):))"
    r"(?:/\d+)?(?: \([\d.]+%\))? (\| [A-Za-z][\w @]*: .*)"
)
_NANOCHAT_FIELD = re.compile(rf"[|,] ([A-Za-z][\w/ @]*): ({_NUMBER_WITH_COMMAS})")

_VERL = re.compile(r"\bstep:(\d+) - (\S[^:]*:\S.*)")
_VERL_FIELD = re.compile(rf"(.+):(?:np\.\w+\()?({NUMBER})\)?")
_VERL_PLAN = re.compile(r"\bTotal training steps: (\d+)")

_OLMO_STEP = re.compile(r"\[step=(\d+)/(?:\d+|\?+),epoch=\d+")
_OLMO_EVALUATION = re.compile(r"\bFinished (\S+).* evals in [\d.]+ seconds\. Metrics:$")
_OLMO_VALUE = re.compile(rf"^{_RANK.pattern}([^\s=\[][^=\t]*)=({_NUMBER_WITH_COMMAS})([BTPE]?)$")
_OLMO_POWERS = {"": "", "B": "e9", "T": "e12", "P": "e15", "E": "e18"}


def _spaced_fields(text: str) -> Record:
    """Parse fields such as `train loss 2.43, val loss 2.46`."""
    return {name.replace(" ", "_"): value for name, value in _SPACED_FIELD.findall(text)}


def _nanogpt(console: Console) -> Iterator[Record]:
    for match in console.matches(_NANOGPT):
        yield {"step": match[1]} | _spaced_fields(match[2])


def _build_nanogpt_file(console: Console) -> Iterator[Record]:
    for match in console.matches(_BUILD_FILE):
        yield {"step": match[1], _BUILD_NAMES[match[2]]: match[3]}


def _build_nanogpt(console: Console) -> Iterator[Record]:
    """An evaluation prints no step. It belongs to the step whose line comes next."""
    step = -1
    pending: Record = {}
    for _ in console:
        if match := console.match_data(_BUILD_STEP):
            step = int(match[1])
            yield {"step": match[1]} | _named_fields(_BUILD_FIELD, match[2]) | pending
            pending = {}
        elif match := console.match_data(_BUILD_EVALUATION):
            pending["val_loss" if match[1] == "validation" else "hellaswag"] = match[2]
    if pending:
        yield {"step": str(step + 1)} | pending


def _named_fields(field: re.Pattern[str], text: str, prefix: str = "") -> Record:
    """Parse fields by a pattern with a group for the name and one for the value."""
    return {
        prefix + name.lower().replace(" ", "_"): value.replace(",", "") for name, value in field.findall(text)
    }


def _modded_nanogpt(console: Console) -> Iterator[Record]:
    for match in console.matches(_MODDED):
        yield {"step": match[1]} | dict(_COLON_FIELD.findall(match[2]))


def _llmc_file(console: Console) -> Iterator[Record]:
    for match in console.matches(_LLMC_FILE):
        yield _llmc_record(match[1], dict(_COLON_FIELD.findall(match[2])))


def _llmc_console(console: Console) -> Iterator[Record]:
    """An evaluation prints no step. It gets the number of steps done, from the line before it or after."""
    done: int | None = None
    pending: Record = {}
    for line in console:
        if match := console.match_data(_LLMC_STEP):
            done = int(match[1])
            if match[2] is None:  # the CPU version, which prints no total, counts from 0
                done += 1
            if pending:
                yield _llmc_record(str(done - 1), pending)
                pending = {}
            fields = _spaced_fields(match[3])
            fields.pop("took", None)  # it is read as the time, by its unit
            for name, unit in _LLMC_UNITS.items():
                if value := unit.search(line):
                    fields[name] = value[1]
            yield _llmc_record(match[1], fields)
        elif match := console.match_data(_LLMC_EVALUATION):
            fields = {match[1].lower().replace(" ", "_"): match[2]}
            if done is None:
                pending |= fields
            else:
                yield _llmc_record(str(done), fields)
        elif _LLMC_START.search(line):
            done = None


def _llmc_record(step: str, fields: Record) -> Record:
    return {"step": step} | {_LLMC_NAMES.get(name, name): value for name, value in fields.items()}


def _megatron(console: Console) -> Iterator[Record]:
    """Evaluations are named as in Megatron's event files: `lm loss validation`, `lm loss validation-0`."""
    step = "0"
    nan_losses: Record = {}
    for _ in console:
        if match := console.match_data(_MEGATRON_STEP):
            step = match[1]
            fields = dict(_MEGATRON_FIELD.findall(match[2]))
            nan_losses |= {name: "nan" for name in fields if name.endswith("loss")}
            yield {"step": step} | _megatron_step(fields, nan_losses, console)
        elif match := console.match_data(_MEGATRON_EVALUATION):
            yield {"step": match[2] or step} | _megatron_evaluation(match)


def _megatron_step(fields: Record, nan_losses: Record, console: Console) -> Record:
    """Mend the losses of a step that had a NaN or was skipped. `nan_losses` has each loss printed so far."""
    had_nan = float(fields.get("number of nan iterations", 0))
    skipped = float(fields.get("number of skipped iterations", 0))
    if had_nan or (fields.get("grad norm") == "nan" and not skipped):
        # A mean that is NaN is not printed, though an auxiliary loss beside it may be.
        return (nan_losses or {"lm loss": "nan"}) | fields
    for name in nan_losses:
        if skipped and name in fields and float(fields[name]) == 0:
            del fields[name]
            console.notes.append("Where every iteration was skipped, the 0 that is printed is no loss.")
    return fields


def _megatron_evaluation(match: re.Match[str]) -> Record:
    split, _, remark, text = match.groups()
    if not split.startswith(("validation", "test")):
        split = f"validation-{split}"
    if "test" in remark:  # the test set is printed as one more validation
        split = split.replace("validation", "test", 1)
    record = {}
    for name, value in _MEGATRON_FIELD.findall(text):
        if name.endswith(" PPL"):
            record[f"{name.removesuffix(' PPL')} {split} ppl"] = value
        else:
            record[f"{name.removesuffix(' value')} {split}"] = value
    return record


def _torchtitan(console: Console) -> Iterator[Record]:
    """Every rank may print each step, so only the first that has a loss is read."""
    chosen_rank = None
    for line in console:
        if match := _TITAN_STEP.search(line):
            is_validation, step, text, loss = match.groups()
            if loss.startswith("-"):  # a pipeline's earlier stage has no loss, and prints -1 or -0.0000
                continue
            if chosen_rank in (None, _rank(line)):
                chosen_rank = _rank(line)
                console.match_data(_TITAN_STEP)
                yield {"step": step} | _named_fields(_TITAN_FIELD, text, "val_" if is_validation else "")
        elif plan := _TITAN_PLAN.search(line):
            console.planned_steps = float(plan[1])
        elif line.endswith("Training completed"):
            console.state = "finished"


def _nanochat(console: Console) -> Iterator[Record]:
    """One log may hold pretraining and then fine-tuning, each counted from step 0."""
    stage, prefix, ended = 1, "", False
    for line in console:
        if match := console.match_data(_NANOCHAT):
            if ended:
                stage, ended = stage + 1, False
                prefix = f"stage{stage}/"
                console.notes.append(f"Another training follows, whose metrics start with {prefix}.")
            yield {"step": match[1]} | _named_fields(_NANOCHAT_FIELD, match[2], prefix)
        elif "Total training time: " in line:
            ended, console.state = True, "finished"
    if stage > 1:  # the later stages have lengths of their own
        console.planned_steps = console.state = None


def _verl(console: Console) -> Iterator[Record]:
    for line in console:
        if match := console.match_data(_VERL):
            fields = match[2].split(" - ")
            if not console.line_is_whole:  # it prints every digit, so no shape shows whether some are lost
                console.notes.append(_partial_value_note(fields.pop()))
            parsed = map(_VERL_FIELD.fullmatch, fields)
            yield {"step": match[1]} | {field[1]: field[2] for field in parsed if field}
        elif plan := _VERL_PLAN.search(line):
            console.planned_steps = float(plan[1])


def _olmo_core(console: Console) -> Iterator[Record]:
    """A line names a step or an evaluation, and its values are on the lines under it."""
    step, chosen_rank = "0", None
    prefix = None  # for the names of the values, while they are being read
    has_hard_stop = is_cancelled = False
    values: Record = {}
    for line in console:
        if chosen_rank not in (None, _rank(line)):
            continue
        if prefix is not None and (match := console.match_data(_OLMO_VALUE)):
            name, number, suffix = match.groups()
            if console.line_is_whole:
                values[prefix + name] = number.replace(",", "") + _OLMO_POWERS[suffix]
            else:
                console.notes.append(_partial_value_note(line))
            continue
        if values:
            yield {"step": step} | values
        prefix, values = None, {}
        if match := console.match_data(_OLMO_STEP):
            step, prefix, chosen_rank = match[1], "", _rank(line)
            has_hard_stop |= "(hard stop)" in line
        elif match := _OLMO_EVALUATION.search(line):
            prefix = f"eval/{match[1]}/"
            console.notes.append("An evaluation prints no step, and gets the last one before it.")
        elif "Run canceled from " in line:
            is_cancelled = True
        elif line.endswith("Training complete"):  # which a cancelled run prints too
            if not is_cancelled:
                console.state = "finished"
                if has_hard_stop:
                    console.planned_steps = None
                    console.notes.append("Training ended at its hard stop, on purpose.")
            has_hard_stop = is_cancelled = False
    if values:
        yield {"step": step} | values


def _rank(line: str) -> str:
    """Return the prefix that srun or torchrun gave the line, if any."""
    match = _RANK.match(line)
    return match[0].strip() if match else ""


def _partial_value_note(value: str) -> Note:
    return Note("dropped", f"The last value has no line end after it, and is left out: {quoted_cell(value)}.")


SCRIPTS: dict[str, tuple[re.Pattern[str], Parser]] = {
    "Megatron": (_MEGATRON_STEP, _megatron),
    "modded-nanogpt": (_MODDED, _modded_nanogpt),
    "llm.c's main.log": (_LLMC_FILE, _llmc_file),
    "llm.c": (_LLMC_STEP, _llmc_console),
    "nanoGPT": (_NANOGPT, _nanogpt),
    "build-nanogpt's log.txt": (_BUILD_FILE, _build_nanogpt_file),
    "build-nanogpt": (_BUILD_STEP, _build_nanogpt),
    "torchtitan": (_TITAN_STEP, _torchtitan),
    "nanochat": (_NANOCHAT, _nanochat),
    "verl": (_VERL, _verl),
    "OLMo-core": (_OLMO_STEP, _olmo_core),
}
"""For each script, the line that it prints for a training step, and its parser."""


def find_script_reader(lines: Iterable[str]) -> Callable[[Source, Options], Log] | None:
    """Return the reader for the first line that some known script prints for a training step."""
    for line in lines:
        if not (":" in line or "|" in line or "=" in line or " train " in line):
            continue  # which rules out most rows of a table quickly
        text = plain(line)
        for step_line, parser in SCRIPTS.values():
            if step_line.search(text):
                return partial(read_console, parse=parser)
        if trainer.PRINTED_ENTRY.search(text):
            return trainer.read_printed
    return None
