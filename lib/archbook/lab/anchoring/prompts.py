"""Turning a question into a prompt, and choosing the tokens that each intervention changes."""

import random
import re
from collections import Counter
from contextlib import suppress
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
    """A question's tokens. They start, and positions count, from the end of the shared examples."""

    question: Question
    tokens: tuple[int, ...]
    exact: tuple[int, ...]  # The positions that the knockout blocks.
    control: tuple[int, ...]  # As many other positions, drawn at random.
    patched: tuple[int, ...]  # The tokens with another question's words in place of the exact ones.


@dataclass(frozen=True)
class _Marked:
    """A question whose exact tokens have been found."""

    question: Question
    tokens: tuple[int, ...]
    phrases: list[Span]  # The exact words, as ranges of characters.
    exact: list[int]
    others: list[int]  # The other positions of the question's line.


class _UnusableError(Exception):
    """A question cannot be used. The message completes "3 questions that ..."."""


class Prompter:
    """Makes prompts for one tokenizer. `prefix` is the tokens of the examples, which all prompts share."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        tokens, spans = self._encode("Why?")
        question_start = next(i for i, (_, end) in enumerate(spans) if end > len(EXAMPLES))
        self.prefix = tokens[:question_start]

    def prepare(self, questions: QuestionSet, count: int, seed: int) -> tuple[list[Prompt], Counter[str]]:
        """Return prompts for the first `count` usable questions of a shuffle, and counts of those left out.

        A question's prompt does not depend on `count`, so a longer run extends a shorter one.
        """
        shuffled = random.Random(f"{seed}/order").sample(questions.questions, len(questions.questions))
        donors = []  # Any usable question may give its words to another's patch.
        for question in shuffled:
            with suppress(_UnusableError):
                donors.append(self._mark(question))
        prompts: list[Prompt] = []
        left_out: Counter[str] = Counter()
        for question in shuffled:
            if len(prompts) == count:
                break
            try:
                prompts.append(self._make_prompt(question, donors, f"{seed}/{question.id}"))
            except _UnusableError as error:
                left_out[str(error)] += 1
        return prompts, left_out

    def _encode(self, text: str) -> tuple[tuple[int, ...], list[Span]]:
        encoded = self._tokenizer(f"{EXAMPLES}{LEAD}{text}\n{CUE}", return_offsets_mapping=True)
        tokens, spans = encoded["input_ids"], encoded["offset_mapping"]
        while spans[-1][1] == 0:  # Some tokenizers close the text with a special token.
            tokens, spans = tokens[:-1], spans[:-1]
        return tuple(tokens), spans

    def _encode_question(self, text: str) -> tuple[tuple[int, ...], list[Span]]:
        """Return the tokens after the examples, with their spans in `text`."""
        tokens, spans = self._encode(text)
        shared, shift = len(self.prefix), len(EXAMPLES) + len(LEAD)
        if tokens[:shared] != self.prefix:
            raise _UnusableError("did not tokenise apart from the examples")
        return tokens[shared:], [(start - shift, end - shift) for start, end in spans[shared:]]

    def _mark(self, question: Question) -> _Marked:
        """Find the exact tokens. They may be at most half of the line, to leave as many for the control."""
        tokens, spans = self._encode_question(question.text)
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

    def _make_prompt(self, question: Question, donors: list[_Marked], seed: str) -> Prompt:
        marked = self._mark(question)
        control = sorted(random.Random(f"{seed}/control").sample(marked.others, len(marked.exact)))
        patched, _ = self._encode_question(_patch(marked, donors, random.Random(f"{seed}/patch")))
        return Prompt(question, marked.tokens, tuple(marked.exact), tuple(control), patched)


def _candidate_phrases(question: Question) -> list[Span]:
    """Return the subject and the other content words. With no subject, names and numbers come first."""
    text = question.text
    words = [match.span(1) for match in _WORD.finditer(text) if match[1].lower() not in FUNCTION_WORDS]
    if question.subject is None:
        return sorted(words, key=lambda span: text[span[0]].islower())
    matches = list(re.finditer(rf"(?<!\w){re.escape(question.subject)}(?!\w)", text))
    if not matches:
        raise _UnusableError("did not contain their subject")
    first, last = matches[-1].span()
    return [(first, last), *((start, end) for start, end in words if end <= first or start >= last)]


def _patch(marked: _Marked, donors: list[_Marked], generator: random.Random) -> str:
    """Return the question with each exact phrase replaced by that of a like question on another topic."""

    def dissimilarity(donor: _Marked) -> tuple[bool, int]:
        other_relation = donor.question.relation != marked.question.relation
        return other_relation, abs(len(donor.phrases) - len(marked.phrases))

    for donor in sorted(generator.sample(donors, len(donors)), key=dissimilarity):
        text = marked.question.text
        for index, (start, end) in reversed(list(enumerate(marked.phrases))):
            replacement = donor.question.text[slice(*donor.phrases[index % len(donor.phrases)])]
            text = text[:start] + replacement + text[end:]
        if text != marked.question.text and donor.question.topic != marked.question.topic:
            return text
    raise _UnusableError("had no other question to take a patch from")
