"""A question as tokens: which are its exact tokens, which are the control's, and its patched twin."""

import random
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from archbook.lab.anchoring.questions import Question, QuestionSet

Span = tuple[int, int]

EXAMPLES = (
    "Answer each question with a short phrase.\n"
    "Q: Who painted The Night Watch?\nA: Rembrandt\n"
    "Q: On which river does Budapest stand?\nA: Danube\n"
    "Q: when did the berlin wall fall\nA: 1989\n"
    "Q: What kind of instrument is a bassoon?\nA: woodwind\n"
)
LEAD, CUE = "Q: ", "A:"
MAX_QUESTION_TOKENS = 64

_FUNCTION_WORDS = """
    a about after against all also am among an and another any are as at be because been before being
    between both but by can could did do does during each either for from had has have he her hers him his
    how i if in into is it its many may me might more most much my neither no nor not of off on onto or other
    our out over same shall she should so some such than that the their them then there these they this those
    through to under until up upon us was we were what when where whether which while who whom whose why will
    with within would you your
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
_WORD = re.compile(r"(?<![\w'’])['’]*(\w+)")  # Skips the s of a possessive.


@dataclass(frozen=True)
class Prompt:
    """Positions count from the first token after the shared examples."""

    question: Question
    tokens: tuple[int, ...]
    exact: tuple[int, ...]
    control: tuple[int, ...]
    patched: tuple[int, ...]


@dataclass(frozen=True)
class _Marked:
    question: Question
    tokens: tuple[int, ...]
    phrases: list[Span]
    exact: list[int]
    others: list[int]


class _UnusableError(Exception):
    """The message says why, in words that follow a count of such questions."""


class Prompter:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        tokens, spans = self._encode("Why?")
        first_own = next(i for i, (_, end) in enumerate(spans) if end > len(EXAMPLES))
        self.prefix = tokens[:first_own]

    def prepare(self, questions: QuestionSet, count: int, seed: int) -> tuple[list[Prompt], Counter[str]]:
        """The first `count` usable questions of a shuffle, and why others on the way were passed over.

        A question's prompt does not depend on `count`, so a longer run extends a shorter one.
        """
        shuffled = random.Random(f"{seed}/order").sample(questions.questions, len(questions.questions))
        marks: list[_Marked | str] = []
        for question in shuffled:
            try:
                marks.append(self._mark(question))
            except _UnusableError as error:
                marks.append(str(error))
        donors = [marked for marked in marks if isinstance(marked, _Marked)]
        prompts: list[Prompt] = []
        left_out: Counter[str] = Counter()
        for marked in marks:
            if len(prompts) == count:
                break
            try:
                if isinstance(marked, str):
                    raise _UnusableError(marked)
                prompts.append(self._add_controls(marked, donors, f"{seed}/{marked.question.id}"))
            except _UnusableError as error:
                left_out[str(error)] += 1
        return prompts, left_out

    def _encode(self, text: str) -> tuple[tuple[int, ...], list[Span]]:
        encoded = self._tokenizer(f"{EXAMPLES}{LEAD}{text}\n{CUE}", return_offsets_mapping=True)
        tokens, spans = encoded["input_ids"], encoded["offset_mapping"]
        while spans[-1][1] == 0:  # Some tokenizers close the text with a special token.
            tokens, spans = tokens[:-1], spans[:-1]
        return tuple(tokens), spans

    def _own_tokens(self, text: str) -> tuple[tuple[int, ...], list[Span]]:
        """The tokens after the examples, with their spans in `text`."""
        tokens, spans = self._encode(text)
        shared, shift = len(self.prefix), len(EXAMPLES) + len(LEAD)
        if tokens[:shared] != self.prefix:
            raise _UnusableError("did not tokenise apart from the examples")
        return tokens[shared:], [(start - shift, end - shift) for start, end in spans[shared:]]

    def _mark(self, question: Question) -> _Marked:
        tokens, spans = self._own_tokens(question.text)
        line = [i for i, (start, _) in enumerate(spans) if start <= len(question.text)]
        if len(line) > MAX_QUESTION_TOKENS:
            raise _UnusableError(f"had over {MAX_QUESTION_TOKENS} tokens")
        phrases: list[Span] = []
        exact: set[int] = set()
        for start, end in _candidate_phrases(question):
            covered = {i for i in line if spans[i][0] < end and spans[i][1] > start}
            if 2 * len(exact | covered) <= len(line):
                phrases.append((start, end))
                exact |= covered
            elif question.subject:
                raise _UnusableError("had too few other tokens for the random control")
        if not exact:
            raise _UnusableError("had no exact tokens")
        return _Marked(question, tokens, sorted(phrases), sorted(exact), [i for i in line if i not in exact])

    def _add_controls(self, marked: _Marked, donors: list[_Marked], seed: str) -> Prompt:
        control = sorted(random.Random(f"{seed}/control").sample(marked.others, len(marked.exact)))
        text = _patch(marked, donors, random.Random(f"{seed}/patch"))
        patched, _ = self._own_tokens(text)
        return Prompt(marked.question, marked.tokens, tuple(marked.exact), tuple(control), patched)


def _candidate_phrases(question: Question) -> list[Span]:
    """The subject, then the other content words: names and numbers first, each kind in reading order."""
    text = question.text
    words = [found.span(1) for found in _WORD.finditer(text) if found[1].lower() not in FUNCTION_WORDS]
    if question.subject is None:
        return sorted(words, key=lambda span: text[span[0]].islower())
    found = list(re.finditer(rf"(?<!\w){re.escape(question.subject)}(?!\w)", text))
    if not found:
        raise _UnusableError("did not contain their subject")
    first, last = found[-1].span()
    return [(first, last), *((start, end) for start, end in words if end <= first or start >= last)]


def _patch(marked: _Marked, donors: list[_Marked], generator: random.Random) -> str:
    """The question with each exact phrase replaced by that of a like question on another topic."""

    def unlikeness(donor: _Marked) -> tuple[bool, int]:
        other_relation = donor.question.relation != marked.question.relation
        return other_relation, abs(len(donor.phrases) - len(marked.phrases))

    for donor in sorted(generator.sample(donors, len(donors)), key=unlikeness):
        text = marked.question.text
        for index, (start, end) in reversed(list(enumerate(marked.phrases))):
            given = donor.question.text[slice(*donor.phrases[index % len(donor.phrases)])]
            text = text[:start] + given + text[end:]
        if text != marked.question.text and donor.question.topic != marked.question.topic:
            return text
    raise _UnusableError("had no other question to take a patch from")
