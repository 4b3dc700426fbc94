"""A job is one unit of a training experiment. A `Checkpointer` lets it stop and resume between steps."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar

from archbook.lab import checkpoints
from archbook.lab.corpus import Corpus
from archbook.lab.errors import OutOfTime
from archbook.lab.model.config import ModelConfig
from archbook.lab.training.trainer import Trainer

Result = dict[str, Any]


@dataclass
class Checkpointer:
    """Saves a job's training state now and then, and stops the job at the deadline.

    Args:
        path: The .pt file of the state.
        deadline: When to save and raise `OutOfTime`. It is on the wall clock, which machines share.
        interval: The seconds between checkpoints.
        on_progress: Called after each step, with the share of the job that is done.
    """

    path: Path
    deadline: float = math.inf
    interval: float = 30
    on_progress: Callable[[float], None] | None = None

    def __post_init__(self) -> None:
        self.saved: dict[str, Any] = checkpoints.load(self.path) or {}
        """The state to resume from. It is empty for a new job, and once `steps` has restored it."""

    def steps(
        self, trainer: Trainer, count: int, shares: tuple[float, float] = (0, 1), **also_save: Any
    ) -> Iterator[int]:
        """Restore `trainer`, and yield each step of `range(count)` that is still to take.

        `shares` says how much of the job is done at the start and at the end of this loop. `also_save` is
        saved with the trainer, and is in `saved` on resuming.
        """
        saved, self.saved = self.saved, {}
        if saved:
            trainer.restore(saved)
        first_share, last_share = shares
        last_save = time.time()
        for step in range(saved.get("done", 0), count):
            yield step
            if self.on_progress:
                self.on_progress(first_share + (last_share - first_share) * (step + 1) / count)
            now = time.time()
            # A worker that does not share the folder's file system keeps no state, and starts its job again.
            if now >= min(self.deadline, last_save + self.interval) and self.path.parent.is_dir():
                checkpoints.save(self.path, {**trainer.state(), "done": step + 1, **also_save})
                last_save = time.time()
            if now >= self.deadline:
                raise OutOfTime


@dataclass(frozen=True)
class Job:
    """The base of all jobs.

    A job's checkpoints are named after its `kind`, its fields, the text and the kind of device. So never
    rename a field, and declare a new one with `recipes.added`.
    """

    kind: ClassVar[str]

    model: ModelConfig
    batch: int

    @property
    def cost(self) -> float:
        """A number roughly in proportion to its running time, among jobs of its kind."""
        return 1

    def run(self, corpus: Corpus | None, device: str, checkpointer: Checkpointer) -> Result:
        raise NotImplementedError


@dataclass(frozen=True)
class Run(Job):
    """The base of the jobs that train a model. Each result has a `tuning_loss`, and whether it `diverged`."""

    steps: int
    _: KW_ONLY
    learning_rate: float = 0  # at its peak
    seed: int = 0

    @property
    def cost(self) -> float:
        return self.steps * self.model.layers * self.model.reuse * self.model.width

    def rate_at(self, step: int) -> float:
        """Return the learning rate at `step`, counted from 0: a linear warm-up, then a cosine decay."""
        warm_up = max(1, self.steps // 10)
        if step < warm_up:
            return self.learning_rate * ((step + 1) / warm_up)
        return self.learning_rate * (1 + math.cos(math.pi * (step - warm_up) / (self.steps - warm_up))) / 2
