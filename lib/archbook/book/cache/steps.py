"""A step of the build that is skipped while its inputs and outputs are as it left them."""

import json
from pathlib import Path
from typing import Any

from archbook.book.cache.inputs import ABSENT, Cache, Inputs, digest_of, read_cache
from archbook.common.writing import write_file

_MOST_REASONS = 3


class Step:
    """Executing one page, rendering the prose, or assembling the site.

    Args:
        cache: The digests of the book's files.
        noun: What it makes, for the reason `new NOUN`.
        name: That of the file in which its last run is recorded.
        outputs: The files and folders that it makes.
        declared: The inputs that are known before it runs.

    Attributes:
        reason: Why it must run, in a few words. It is empty if it need not.
        read: The further inputs that it was seen to read when it last ran.
        result: Whatever later builds need of that run, as JSON.
        digest: That of its outputs.
    """

    def __init__(self, cache: Cache, noun: str, name: str, outputs: list[Path], declared: Inputs) -> None:
        self.cache = cache
        self.outputs = outputs
        self.declared = declared
        self.file = cache.book.cache / f"{name}.json"
        last = read_cache(self.file)
        if cache.force:
            self.reason = "forced"
        elif last.keys() != {"declared", "read", "output", "result"}:
            self.reason = f"new {noun}"
        else:
            self.read = last["read"]
            self.result = last["result"]
            self.digest = last["output"]
            # A file may be both declared and read. Its earlier digest counts, or an edit between is missed.
            read = {key: digest for key, digest in self.read.items() if key not in last["declared"]}
            now = declared | {key: cache.of(key) for key in read}
            self.reason = _explain_change(last["declared"] | read, now)
            if not self.reason and self.digest != self._digest_outputs():
                self.reason = "its last result is lost"

    def save(self, read: Inputs, result: Any) -> None:
        """Record a run."""
        self.read = read
        self.result = result
        self.digest = self._digest_outputs()
        run = {"declared": self.declared, "read": read, "output": self.digest, "result": result}
        write_file(self.file, json.dumps(run))

    def _digest_outputs(self) -> str:
        return digest_of([self.cache.of_tree(path) for path in self.outputs])


def _explain_change(before: Inputs, now: Inputs) -> str:
    reasons = []
    for key in now | before:
        old, new = before.get(key, ABSENT), now.get(key, ABSENT)
        if old != new:
            reasons.append(_describe(key, old, new))
    reasons = list(dict.fromkeys(reasons))
    text = ", ".join(reasons[:_MOST_REASONS])
    if len(reasons) > _MOST_REASONS:
        text += f" and {len(reasons) - _MOST_REASONS} more"
    return text


def _describe(key: str, old: str, new: str) -> str:
    kind, name = key.split(":", 1)
    if old == ABSENT:
        return f"{name} is new"
    if new == ABSENT:
        return f"{name} is gone"
    if kind == "package":
        return f"{name} went from {old} to {new}"
    if kind == "list":
        return f"the files in {name} changed"
    return f"{name} changed"
