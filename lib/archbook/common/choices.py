"""The record of what was guessed on the way from files to a verdict, and of what else would have fitted.

Logs can often be read in more than one way: a short run may have crashed, or been stopped on purpose. Code
that meets such a case takes the likeliest *reading* and records a `Choice` in the dataset's `Decisions`.
If the choice is open, the audit (`judge/checks/readings.py`) repeats the comparison under each other
reading, and withholds a verdict that depends on the guess. The user settles it with `--choose NAME=READING`.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, SupportsInt

from archbook.common.errors import InputError
from archbook.common.notes import Notes

Footing = Literal["stated", "evident", "open"]
"""How sure a choice is: `stated` by the user or their tool, `evident` from the data, or `open` to doubt."""
SpecKeys = Mapping[str, Any]
"""Some settings, as they are written in a dataset.yml: {"where": {"lr": "0.001"}}."""

READINGS = {
    "tasks": ("separate", "together"),
    "unseeded": ("aside", "counted"),
    "sources": ("seeds",),
    "plans": ("seeds",),
    "spread": ("sd", "se"),
    "alternating": ("one_run",),
    "crossings": ("own", "alike", "trend"),
    "copies": ("separate", "merged"),
    "spikes": ("counted", "diverged"),
    "blow_ups": ("counted", "diverged"),
    "stepless": ("curve", "averaged"),
    "token_rows": ("models", "curves"),
    "parts": ("joined", "separate"),
    "far_runs": ("diverged", "counted"),
    "short_runs": ("ended", "unfinished"),
    "repeats": ("samples", "problems"),
    "target_unit": ("points", "fraction"),
    "margin_unit": ("points", "fraction"),
    "units": ("same", "mixed"),
    "window": ("shared", "interpolated", "own"),
    "between_points": ("interpolated", "before", "after"),
    "tuning": ("complete", "survivors"),
    "folds": ("once", "10", "5", "independent"),
}
"""What `--choose NAME=READING` accepts. Other choices have a flag of their own."""


def merge_keys(keys: SpecKeys, more: SpecKeys) -> dict[str, Any]:
    """Return `keys` updated with `more`. A nested mapping, such as `where`, is added to and not replaced."""
    result = dict(keys)
    for key, value in more.items():
        if isinstance(value, Mapping):
            value = {**keys.get(key, {}), **value}
        result[key] = value
    return result


class AmbiguousInput(InputError):
    """The input can be read in several ways, and the user must say which of the `suggested_keys` is right."""

    def __init__(self, message: str, suggested_keys: Iterable[SpecKeys]) -> None:
        super().__init__(message)
        self.suggested_keys = list(suggested_keys)


@dataclass(eq=False)
class Choice:
    """One point at which the data could be read in several ways, and the reading that was taken."""

    name: str
    """What was decided, such as `short_runs`. Its sentence is `choice.NAME` in `findings/sentences/`."""
    taken: str
    """The reading that the analysis went on with, such as `ended`."""
    footing: Footing = "evident"
    """The audit tries the alternatives only of an `open` choice."""
    alternatives: Mapping[str, SpecKeys] = field(default_factory=dict)
    """Each other reading, with the settings that select it."""
    states: SpecKeys = field(default_factory=dict)
    """The settings that select the reading taken."""
    demands: Literal["agreement", "no opposition", "an answer", "nothing"] = "agreement"
    """What a verdict needs while the choice is open.

    - `agreement`: every alternative gives the same verdict.
    - `no opposition`: no alternative gives the opposite verdict.
    - `an answer`: the user must settle it, since the reading taken may be unsound.
    - `nothing`: the verdict stands.
    """
    audit: str = "reading"
    """The name of the audit that fails if that demand is not met."""
    helps: str | None = None
    """The arm whose result the alternatives could only improve, if there is one."""
    subjects: list[str] = field(default_factory=list)
    """The names of the runs or columns that it is about."""
    arms: set[str] = field(default_factory=set)
    """The variants that it affects. An empty set means all of them."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Further values for its sentence."""


@dataclass
class Decisions:
    """The record of choices, notes and unused rows. Whatever guesses, merges or drops adds here.

    Example:
        >>> decisions = Decisions()
        >>> decisions.choose("short_runs", "ended", "dense (seed 2)", open_to=["unfinished"])
        'ended'
        >>> decisions.choices[0].footing
        'open'
        >>> Decisions(stated={"short_runs": "unfinished"}).choose("short_runs", "ended")
        'unfinished'
    """

    stated: Mapping[str, str] = field(default_factory=dict)
    """The readings that the user gave with `--choose`, by the name of the choice."""
    notes: Notes = field(default_factory=list)
    """What to tell the reader of rows and runs that were left out or changed."""
    rows: int = 0
    """How many rows were read. A row that holds several scores counts once for each."""
    aside: Counter[str] = field(default_factory=Counter)
    """How many of those rows are in no run, for each reason."""
    may_ask: bool = True
    """Whether loading may stop with a question. A stored dataset must always open, so there it may not."""
    _choices: dict[tuple[str, str, str | None], Choice] = field(default_factory=dict)

    @property
    def choices(self) -> list[Choice]:
        """The choices, in the order in which they were first recorded."""
        return list(self._choices.values())

    def choose(
        self,
        name: str,
        usual: str,
        *subjects: str,
        open_to: Iterable[str] | Mapping[str, SpecKeys] = (),
        arms: Iterable[str] = (),
        **details: Any,
    ) -> str:
        """Record one of the choices in `READINGS`, and return the reading to go on with.

        Args:
            name: The name of the choice.
            usual: The reading to take, unless the user has stated one.
            subjects: The names of the runs or columns that it is about.
            open_to: The other readings that fit the data, with their settings where `--choose` does not
                select them. With none, the choice is evident.
            arms: The variants that it affects, if not all.
            details: Further fields of the `Choice`.
        """
        taken = self.stated.get(name, usual)
        choice = Choice(name, taken, states={"choose": {name: taken}}, **details)
        if not isinstance(open_to, Mapping):
            open_to = {reading: {"choose": {name: reading}} for reading in open_to}
        if name in self.stated:
            choice.footing = "stated"
        elif open_to:
            choice.footing, choice.alternatives = "open", open_to
        self.record(choice, *subjects, arms=arms)
        return taken

    def note(self, name: str, taken: str, *subjects: str, arms: Iterable[str] = (), **facts: Any) -> None:
        """Record an evident choice: one that has no alternative, but of which the reader should know."""
        self.record(Choice(name, taken, facts=facts), *subjects, arms=arms)

    def ask(self, choice: Choice, question: str, suggested_keys: Iterable[SpecKeys] = ()) -> None:
        """Raise `AmbiguousInput`; or, where loading may not ask, have the audit withhold the verdict.

        By default it suggests the reading taken, and then its alternatives.
        """
        if self.may_ask:
            raise AmbiguousInput(question, suggested_keys or [choice.states, *choice.alternatives.values()])
        self.record(replace(choice, footing="open", demands="an answer"))

    def record(self, choice: Choice, *subjects: str, arms: Iterable[str] = ()) -> None:
        """Add a choice. Those of one name and reading are merged into one, which is open if any is."""
        kept = self._choices.setdefault((choice.name, choice.taken, choice.helps), choice)
        if choice.footing == "open":
            kept.footing, kept.alternatives = "open", choice.alternatives
        kept.subjects += subjects
        kept.arms.update(arms)

    def take(self, choices: Iterable[Choice]) -> None:
        """Record copies of another record's choices."""
        for choice in choices:
            self.record(replace(choice, subjects=[], arms=set()), *choice.subjects, arms=choice.arms)

    def set_aside(self, reason: str, rows: SupportsInt) -> None:
        """Count so many more rows as left out for this reason."""
        self.aside += {reason: int(rows)}
