"""Blocks of questions, which are measured and saved together."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from archbook.lab import checkpoints
from archbook.lab.anchoring.measure import measure
from archbook.lab.anchoring.model import LanguageModel
from archbook.lab.anchoring.prompts import Prompt

BLOCK_QUESTIONS = 125


class Block:
    """Some prompts, and their checkpoint in `folder`: the answers as .json, and the activations as .npy.

    `settings` is whatever decides the measurement, besides the prompts.
    """

    def __init__(self, prompts: Sequence[Prompt], folder: Path, settings: Sequence[object]) -> None:
        self.prompts = prompts
        tokens = [(prompt.tokens, prompt.exact, prompt.control, prompt.patched) for prompt in prompts]
        self._path = checkpoints.path_for(folder, [settings, tokens], digits=24)

    def measure(self, model: LanguageModel, advance: Callable[[float], None]) -> None:
        measured = measure(model, self.prompts, advance)
        texts = [model.tokenizer.decode(tokens).strip() for tokens in measured.answers]
        checkpoints.save(self._path.with_suffix(".npy"), measured.activations.numpy())
        checkpoints.save(self._path, {"answers": list(zip(texts, measured.cut_short, strict=True))})

    def is_saved(self) -> bool:
        """Whether both files are whole. A block with a missing or damaged file is measured again."""
        try:
            return len(self.answers()) == self.activations().shape[2] == len(self.prompts)
        except (checkpoints.DamagedCheckpointError, LookupError, TypeError, AttributeError):
            return False  # a missing file loads as None

    def answers(self) -> list[tuple[str, bool]]:
        """Return each answer's text, and whether it was cut short."""
        return checkpoints.load(self._path)["answers"]

    def activations(self) -> np.ndarray:
        """Return [clean and then the conditions, layers, prompts, width]."""
        return checkpoints.load(self._path.with_suffix(".npy"))
