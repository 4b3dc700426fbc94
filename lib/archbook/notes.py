"""What was left out, changed or guessed. A note stays data until it is shown."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from archbook.phrases import listed

_MOST_NAMED = 50


@dataclass(frozen=True)
class Note:
    """A plain sentence may stand wherever a note can, as one of kind `remark`."""

    kind: Literal["dropped", "passed_over", "changed", "remark"]
    text: str
    """A whole sentence; or with a `subject`, the rule that befell it, with no full stop."""
    subject: str | None = None
    slice: str | None = None


Notes = list[Note | str]


def worded(notes: Iterable[Note | str], slices: int = 1) -> list[str]:
    """One sentence a rule. A subject's slices are named unless it has all `slices` of them."""
    rules: dict[str, dict[str, dict[str | None, None]]] = {}
    for note in (Note("remark", note) if isinstance(note, str) else note for note in notes):
        subjects = rules.setdefault(note.text, {})
        if note.subject:
            subjects.setdefault(note.subject, {})[note.slice] = None

    def placed(subject: str, places: Iterable[str | None]) -> str:
        names = [name for name in places if name]
        return f"{subject} in {listed(names)}" if 0 < len(names) < slices else subject

    return [
        f"{text}: {listed((placed(*pair) for pair in subjects.items()), _MOST_NAMED)}." if subjects else text
        for text, subjects in rules.items()
    ]
