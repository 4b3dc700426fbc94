"""Take out of an executed notebook whatever differs between two runs or machines: times, ids and paths."""

import re
import site
import sys
import sysconfig
from itertools import groupby
from pathlib import Path
from typing import Any

from archbook.book.execution.inline_values import glued_output, is_value_cell
from archbook.book.layout import LIBRARY
from archbook.book.notebooks import TIMING_KEYS, Notebook, Output, has_tag, without_keys

_BINARY_TYPES = ("image/png", "image/jpeg", "image/gif", "application/pdf")


def tidy(notebook: Notebook, root: Path) -> None:
    """Change the notebook in place."""
    stand_ins = {
        str(Path.home()): "~",
        sys.prefix: "python",
        sys.base_prefix: "python",
        sysconfig.get_path("purelib"): "site-packages",
        site.getusersitepackages(): "site-packages",
        str(LIBRARY): "archbook",
        str(root): ".",
    }
    longest_first = sorted(without_keys(stand_ins, "/", "/usr", "."), key=len, reverse=True)
    local_path = re.compile(rf"(?<![\w.<-])({'|'.join(map(re.escape, longest_first))})(?![\w-])")

    def scrub(value: Any) -> Any:
        """Replace local paths and memory addresses."""
        if isinstance(value, dict):
            return {key: item if key in _BINARY_TYPES else scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(scrub, value))
        if not isinstance(value, str):
            return value
        # A chart is megabytes of text, so the slow patterns are tried only after a quick look.
        if "ipykernel_" in value:
            value = re.sub(r"[^\s\"'>]*ipykernel_\d+[/\\]\d+\.py", "<cell>", value)
        if any(folder in value for folder in longest_first):
            value = local_path.sub(lambda match: stand_ins[match[1]], value)
        return re.sub(r" at 0x[0-9a-fA-F]{6,}(?=>)", "", value)

    notebook["metadata"].pop("papermill", None)
    for cell in notebook["cells"]:
        cell["metadata"] = without_keys(cell["metadata"], *TIMING_KEYS)
        if has_tag(cell, "injected-parameters"):
            cell["id"] = "injected-parameters"
        if is_value_cell(cell):
            cell["outputs"] = [glued_output(cell)]
        if cell["cell_type"] == "code":
            cell["outputs"] = scrub(_join_streams(cell["outputs"]))


def _join_streams(outputs: list[Output]) -> list[Output]:
    """A kernel cuts printed text into pieces by the clock. Keep one piece a stream between displays."""
    joined: list[Output] = []
    for is_stream, group in groupby(outputs, lambda output: output["output_type"] == "stream"):
        pieces = list(group)
        if not is_stream:
            joined += pieces
            continue
        for name in ("stderr", "stdout"):
            if text := "".join(piece["text"] for piece in pieces if piece["name"] == name):
                joined.append({"output_type": "stream", "name": name, "text": text})
    return joined
