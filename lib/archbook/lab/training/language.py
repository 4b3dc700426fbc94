"""The job that trains one language model on bytes, and measures its loss by position."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from archbook.lab.corpus import Corpus, held_out_windows, training_starts
from archbook.lab.model.transformer import Transformer, build_model
from archbook.lab.training.jobs import Checkpointer, Result, Run
from archbook.lab.training.trainer import Trainer, is_evaluation_step, token_losses


@dataclass(frozen=True)
class LanguageRun(Run):
    kind = "language"

    context: int
    held_out_windows: int  # at most
    evaluations: int = 1
    position_ranges: int = 1  # equal parts of the context, each scored apart

    def run(self, corpus: Corpus | None, device: str, checkpointer: Checkpointer) -> Result:
        """Train. The result's `curve` has each evaluation's step, and its loss in each range of positions."""
        assert corpus is not None
        text = torch.frombuffer(bytearray(b"".join(corpus.training)), dtype=torch.uint8).to(device)
        order = training_starts(len(text), self.context, self.steps * self.batch, self.seed)
        starts = torch.from_numpy(order).view(self.steps, self.batch, 1).to(device)
        offsets = torch.arange(self.context + 1, device=device)
        validation = held_out_windows(corpus.validation, self.context, self.held_out_windows)

        trainer = Trainer(build_model(self.model, self.seed, device), device)
        curve = checkpointer.saved.get("curve", [])
        for step in checkpointer.steps(trainer, self.steps, curve=curve):
            tokens = text[starts[step] + offsets].long()
            trainer.step(tokens[:, :-1], tokens[:, 1:], self.rate_at(step))
            if is_evaluation_step(step + 1, self.steps, self.evaluations):
                curve.append({"step": step + 1, "losses": self._losses(trainer.model, validation, device)})
        tuning = held_out_windows(corpus.tuning, self.context, self.held_out_windows)
        tuning_loss = float(np.mean(self._losses(trainer.model, tuning, device)))
        return {"curve": curve, "tuning_loss": tuning_loss, "diverged": not math.isfinite(tuning_loss)}

    @torch.no_grad()
    def _losses(self, model: Transformer, windows: np.ndarray, device: str) -> list[float]:
        """Return the mean loss in each range of positions."""
        # Scoring keeps no activations, so it can afford larger batches than training.
        batch_size = 8 * self.batch if device == "cuda" else self.batch
        batches = torch.from_numpy(windows).to(device).long().split(batch_size)
        losses = torch.cat([token_losses(model, batch[:, :-1], batch[:, 1:]) for batch in batches])
        return losses.double().mean(0).view(self.position_ranges, -1).mean(1).tolist()
