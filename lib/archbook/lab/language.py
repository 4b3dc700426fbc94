"""One language model, trained on bytes and scored at every position."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from archbook.lab.checkpoints import Checkpointer, Result
from archbook.lab.config import ModelConfig
from archbook.lab.corpus import Corpus, held_out_windows, training_starts
from archbook.lab.model import Transformer, build_model
from archbook.lab.sweep import Job
from archbook.lab.training import Trainer, is_milestone, schedule, token_losses


@dataclass(frozen=True)
class LanguageRun(Job):
    kind = "language"

    model: ModelConfig
    context: int
    batch: int
    steps: int
    held_out_windows: int  # at most
    evaluations: int = 1
    position_ranges: int = 1
    learning_rate: float = 0
    seed: int = 0

    @property
    def cost(self) -> float:
        return self.steps * self.model.layers * self.model.reuse * self.model.width

    def run(self, corpus: Corpus | None, device: str, checkpointer: Checkpointer) -> Result:
        """`curve` holds each evaluation's step and its validation loss in each range of positions."""
        assert corpus is not None
        text = torch.frombuffer(bytearray(b"".join(corpus.training)), dtype=torch.uint8).to(device)
        order = training_starts(len(text), self.context, self.steps * self.batch, self.seed)
        starts = torch.from_numpy(order).view(self.steps, self.batch, 1).to(device)
        offsets = torch.arange(self.context + 1, device=device)
        tuning, validation = (
            torch.from_numpy(held_out_windows(files, self.context, self.held_out_windows)).to(device)
            for files in (corpus.tuning, corpus.validation)
        )

        trainer = Trainer(build_model(self.model, self.seed, device), device)
        if saved := checkpointer.resume():
            trainer.restore(saved)
        done, curve = saved.get("done", 0), saved.get("curve", [])

        def state() -> dict[str, Any]:
            return {**trainer.state(), "done": done, "curve": curve}

        while done < self.steps:
            tokens = text[starts[done] + offsets].long()
            trainer.step(tokens[:, :-1], tokens[:, 1:], self.learning_rate * schedule(done, self.steps))
            done += 1
            if is_milestone(done, self.steps, self.evaluations):
                curve.append({"step": done, "losses": self._losses(trainer.model, validation)})
            checkpointer.step_done(done / self.steps, state)
        tuning_loss = float(np.mean(self._losses(trainer.model, tuning)))
        return {"curve": curve, "tuning_loss": tuning_loss, "diverged": not math.isfinite(tuning_loss)}

    @torch.no_grad()
    def _losses(self, model: Transformer, windows: Tensor) -> list[float]:
        # Scoring keeps no activations, so it can afford larger batches than training.
        batches = windows.long().split(self.batch * (8 if windows.is_cuda else 1))
        losses = torch.cat([token_losses(model, batch[:, :-1], batch[:, 1:]) for batch in batches])
        return losses.double().mean(0).view(self.position_ranges, -1).mean(1).tolist()
