"""The two ways to tell the reader something.

- Code that reads files (`io/` and `data/`) writes a `Note`, in words.
- Code that judges (`judge/` and `studies/`) writes a `Message`, as a code and facts. It is put into words
  only when it is shown, so that no sentence can decide anything. A run's reason for failing is one too.

A plain string may stand for either. Either may have a *subject*, such as the name of a run: `to_sentences`
then writes the shared text once, followed by the list of its subjects.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from archbook.common.phrases import listed

_MOST_NAMED = 50


@dataclass(frozen=True)
class Note:
    """A sentence on something that was left out, changed or noticed in reading the logs."""

    kind: Literal["dropped", "passed_over", "changed", "remark"]
    """Data were `dropped` or `changed`, or a file was `passed_over`. A plain string is a `remark`."""
    text: str
    """A whole sentence; or, with a `subject`, the start of one: "Left out, as a mean of other rows"."""
    subject: str | None = None
    slice: str | None = None
    """The slice in which this is true of the subject."""


class Message:
    """A sentence that is not yet in words: the code of a template in `findings/sentences/`, and its facts.

    Example:
        >>> Message("why.stopped_short", planned=1000).facts
        {'planned': 1000}
    """

    subject: str | None = None
    slice: str | None = None

    def __init__(self, code: str, /, **facts: Any) -> None:
        self.code, self.facts = code, facts

    def __repr__(self) -> str:
        return f"Message({self.code!r}, **{self.facts!r})"

    def about(self, subject: str, slice: str | None = None) -> "Message":
        """Return a copy with a subject, such as the name of a run."""
        message = Message(self.code, **self.facts)
        message.subject, message.slice = subject, slice
        return message


Notes = list[Note | str]


def to_sentences(
    notes: Iterable[Note | Message | str], slices: int = 1, say: Callable[[Message], str] = repr
) -> list[str]:
    """Return one sentence for each distinct text among the notes, ending in the list of its subjects.

    Args:
        notes: The notes, in the order in which to show them.
        slices: How many slices the dataset has. A subject's slices are named only if it lacks some.
        say: Puts a `Message` into words.

    Example:
        >>> to_sentences([Note("dropped", "Left out", "a", "c4"), Note("dropped", "Left out", "b")], slices=2)
        ['Left out: a in c4 and b.']
    """
    subjects_by_text: dict[str, dict[str, list[str]]] = {}
    for note in notes:
        if isinstance(note, str):
            note = Note("remark", note)
        text = note.text if isinstance(note, Note) else say(note)
        subjects = subjects_by_text.setdefault(text, {})
        if note.subject:
            slice_names = subjects.setdefault(note.subject, [])
            if note.slice and note.slice not in slice_names:
                slice_names.append(note.slice)

    sentences = []
    for text, subjects in subjects_by_text.items():
        names = [
            f"{subject} in {listed(slice_names)}" if 0 < len(slice_names) < slices else subject
            for subject, slice_names in subjects.items()
        ]
        sentences.append(f"{text}: {listed(names, _MOST_NAMED)}." if names else text)
    return sentences
