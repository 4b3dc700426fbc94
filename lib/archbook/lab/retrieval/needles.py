"""Facts ("needles") planted in a document, and the questions about them.

Checkpoints are named after the fields of `Haystack` and `Question`, so none may be renamed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from archbook.common.errors import InputError
from archbook.lab.swap.setup import Document

QUESTION_ROOM = 32  # tokens at the end of each length, for a question and its answer
QUESTION, ANSWER = "\n# The magic number of the {name} is", " {number}"
_UNSEEN = 2  # questions at each length about facts that the model has not read
_NAMES = (
    "apple bear bread bridge camel candle castle cherry cloud desert dragon eagle forest garden guitar "
    "hammer horse island jacket king lemon lion mirror monkey moon ocean pencil piano rabbit river rocket "
    "snake spider sugar tiger train violin whale winter wolf"
)


@dataclass(frozen=True)
class Question:
    needle: int  # counted from the document's start
    length: int  # of the context that it ends
    position: int | None  # of its fact, or None if that is not in this context
    prompt: tuple[int, ...]
    answer: tuple[int, ...]


@dataclass(frozen=True)
class Haystack:
    """A document with its facts. Each question is asked alone, after `tokens[: length - QUESTION_ROOM]`."""

    tokens: tuple[int, ...]
    questions: tuple[Question, ...]


def count_needles(context: int) -> int:
    """Return how many facts to plant: at most one in 128 tokens, and a whole number in each eighth."""
    return 8 * min(4, context // 1024)


def plant_facts(document: Document, tokenizer: Any, context: int) -> Haystack:
    """Cut the document into equal parts, and overwrite a random place in each with one fact."""
    generator = np.random.default_rng(int(document.sha256, 16))
    count = count_needles(context)
    names = generator.choice(_NAMES.split(), count + _UNSEEN, replace=False)
    numbers = 10_000 + generator.choice(90_000, count + _UNSEEN, replace=False)
    facts = [_encode(tokenizer, name, number) for name, number in zip(names, numbers, strict=True)]
    ending = tokenizer(".\n", add_special_tokens=False)["input_ids"]

    tokens, positions = list(document.tokens[: context - QUESTION_ROOM]), []
    for needle, (prompt, answer) in enumerate(facts[:count]):
        fact = [*prompt, *answer, *ending]
        start, end = needle * context // count, (needle + 1) * context // count
        # The first token may be a special one, and a part's end may be cut off for a question.
        place = int(generator.integers(start + 1, end - QUESTION_ROOM - len(fact)))
        tokens[place : place + len(fact)] = fact
        positions.append(place)

    questions = []
    for length in (context // 8, context // 4, context // 2, context):
        facts_read = count * length // context
        for needle in range(facts_read + _UNSEEN):
            position = positions[needle] if needle < facts_read else None
            questions.append(Question(needle, length, position, *facts[needle]))
    return Haystack(tuple(tokens), tuple(questions))


def _encode(tokenizer: Any, name: str, number: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the tokens of a question, and of its answer as they are when it follows the question."""
    question = QUESTION.format(name=name)
    texts = [question, question + ANSWER.format(number=number)]
    prompt, whole = tokenizer(texts, add_special_tokens=False)["input_ids"]
    if whole[: len(prompt)] != prompt or not len(prompt) < len(whole) <= QUESTION_ROOM:
        raise InputError(
            f"this model's tokenizer is not supported: it must cut {texts[1].strip()!r} into at most "
            f"{QUESTION_ROOM} tokens, with a cut before the number. Choose another model."
        )
    return tuple(prompt), tuple(whole[len(prompt) :])
