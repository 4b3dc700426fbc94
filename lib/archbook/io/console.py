"""Read a text log line by line, with a script's parser from `scripts` or with the user's pattern."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from archbook.common.errors import InputError
from archbook.common.notes import Notes
from archbook.common.phrases import counted
from archbook.io.log import Log, NotALog, Options, State, cut_short_note
from archbook.io.records import Record, Records
from archbook.io.source import Source

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_STEP_OF_TOTAL = re.compile(r"(?i)\b(?:step|iter|iteration)[:= ]*\d+ */ *(\d+)")


class Console:
    """A text log's lines, and what a parser learns of the run as it goes through them.

    Iterating gives each line without colours. A last line that was plainly not finished is left out.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.notes: Notes = []
        self.planned_steps: float | None = None
        self.state: State | None = None
        self.line_is_whole = True
        self._unread_lines = 0
        self._has_traceback = False
        self._line = ""
        self._data_lines: dict[int, str] = {}
        """One of each length, which is enough to know their shapes."""

    def __iter__(self) -> Iterator[str]:
        for line in self.source.lines():
            self._line, self.line_is_whole = plain(line), line.endswith("\n")
            if not self.line_is_whole and self._line and self._is_cut(self._line):
                self.notes.append(cut_short_note())
            elif self._line:
                self._unread_lines += 1
                self._has_traceback |= "Traceback (most recent call last)" in line
                yield self._line

    def match_data(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Search the current line. If it matches, it counts as read, and shows that the run has not ended."""
        match = pattern.search(self._line)
        if match:
            self._unread_lines -= 1
            self._data_lines[len(self._line)] = self._line
            self.state = None
            if total := _STEP_OF_TOTAL.search(self._line):
                self.planned_steps = float(total[1])
        return match

    def matches(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Go through a log that has only one kind of line with data."""
        for _ in self:
            if match := self.match_data(pattern):
                yield match

    def describe(self, log: Log) -> Log:
        """Add to a log what was learnt of its run."""
        log.planned_steps = self.planned_steps
        log.state = log.state or self.state
        log.notes += tuple(dict.fromkeys(self.notes))
        if self._unread_lines:
            log.add_note(f"{counted(self._unread_lines, 'line')} of other text, not read as data.")
        if self._has_traceback:
            log.add_note("The log holds a traceback, so the run may not have finished.")
        return log

    def _is_cut(self, line: str) -> bool:
        """Whether a line is only the start of an earlier line of data, but for its digits."""
        shape, earlier = _shape(line), set(map(_shape, self._data_lines.values()))
        return shape not in earlier and any(other.startswith(shape) for other in earlier)


Parser = Callable[[Console], Iterator[Record]]


def read_console(source: Source, options: Options, parse: Parser) -> Log:
    """Make a log with a row for each record that `parse` finds."""
    console = Console(source)
    records = Records(source.path, parse(console))
    if not records.rows:
        how = "the pattern" if options.pattern else "in full"
        raise NotALog(f"No line of {source.path} matches {how}.")
    options = replace(options, decimal=options.decimal or ".")
    return console.describe(records.to_log("text_log", options))


def pattern_parser(pattern: str) -> Parser:
    """Make a parser of the user's regular expression. A group may be (?P<name>...) or (?<name>...)."""
    example = r"such as 'step (?P<step>\d+).*loss (?P<loss>\S+)'"
    try:
        compiled = re.compile(re.sub(r"(?<!\\)\(\?<(?![=!])", "(?P<", pattern))
    except re.error as error:
        raise InputError(f"The pattern is not a regular expression ({error}). Give one {example}.") from None
    if not compiled.groupindex.keys() - {"step", "run", "metric"}:
        raise InputError(f"The pattern has no named group for a value. Give one {example}.")

    def parse(console: Console) -> Iterator[Record]:
        for first in console.matches(compiled):
            for match in compiled.finditer(first.string):
                if record := {name: cell.rstrip(",;") for name, cell in match.groupdict().items() if cell}:
                    yield record

    return parse


def plain(line: str) -> str:
    """Return a line without colour codes, non-breaking spaces or its end."""
    return _COLOUR.sub("", line).replace("\xa0", " ").strip()


def _shape(line: str) -> str:
    """Turn every number into zeros. Scripts print fixed decimals, so lines of one kind have one shape."""
    return re.sub(r"\d", "0", re.sub(r" *(?<![.\d])\d+", "0", line)).replace("-", "+")
