"""Multi-query associative recall (Arora et al., 2023): pairs of a key and a value, then the keys again."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from archbook.lab.corpus import Corpus
from archbook.lab.model.config import ModelConfig
from archbook.lab.model.mixers import Cache
from archbook.lab.model.transformer import Transformer, build_model
from archbook.lab.training.jobs import Checkpointer, Result, Run
from archbook.lab.training.trainer import Trainer, mixed_precision

KEYS, VALUES = 128, 128  # tokens of each kind, keys first
_TRAINING, _TUNING, _TEST, _CONTROL = range(4)  # a seed's separate streams of problems


def draw_problems(
    generator: np.random.Generator, pairs: int, questions: int, ask_unseen: bool = False
) -> tuple[Tensor, Tensor]:
    """Return tokens, [problems, 3 * pairs], and the answers to their last third, [problems, pairs].

    The tokens do not hold the answers after the questions. With `ask_unseen`, the questions are about pairs
    that were not shown, as a control.
    """
    problems = questions // pairs
    keys = generator.random((problems, KEYS)).argsort(1)
    values = generator.integers(KEYS, KEYS + VALUES, (problems, KEYS))
    shown = np.stack([keys[:, :pairs], values[:, :pairs]], axis=2).reshape(problems, -1)
    asked = generator.random((problems, pairs)).argsort(1)
    if ask_unseen:
        asked += pairs
    tokens = np.concatenate([shown, np.take_along_axis(keys, asked, 1)], axis=1)
    return torch.from_numpy(tokens), torch.from_numpy(np.take_along_axis(values, asked, 1))


@functools.cache
@torch.no_grad()
def memory_bytes(config: ModelConfig, pairs: int) -> int:
    """Return the size of the mixers' caches for one sequence, in float32, once they have read its pairs."""
    total = 0
    for layer in build_model(config, seed=0).stack:
        cache: Cache = {}
        layer.mixer(torch.zeros(1, 2 * pairs, config.width), cache)
        total += sum(tensor.nbytes for tensor in cache.values())
    return total


@dataclass(frozen=True)
class RecallRun(Run):
    """The job that trains one model on all the counts of pairs, one count and `batch` questions a step."""

    kind = "recall"

    pairs: tuple[int, ...]
    questions: int  # scored at each count of pairs

    def run(self, corpus: Corpus | None, device: str, checkpointer: Checkpointer) -> Result:
        """Train. The result's `accuracy` and `control` are in per cent, for each count of pairs."""
        trainer = Trainer(build_model(self.model, self.seed, device), device)
        for step in checkpointer.steps(trainer, self.steps):
            generator = np.random.default_rng([self.seed, _TRAINING, step])
            problems = draw_problems(generator, self._pairs_at(step), self.batch)
            loss, _ = _score(trainer.model, *problems, device)
            trainer.step_on_loss(loss, self.rate_at(step))
        tuning_losses, _ = self._evaluate(trainer.model, _TUNING, device)
        _, accuracy = self._evaluate(trainer.model, _TEST, device)
        _, control = self._evaluate(trainer.model, _CONTROL, device)
        tuning_loss = float(np.mean(tuning_losses))
        return {
            "accuracy": accuracy,
            "control": control,
            "tuning_loss": tuning_loss,
            "diverged": not math.isfinite(tuning_loss),
        }

    def _pairs_at(self, step: int) -> int:
        """Return the count of pairs to train on at this step.

        Larger counts are added one by one over the first half of training, as KDA is slow to start when
        it is given all at once.
        """
        available = self.pairs[: 1 + 2 * step * (len(self.pairs) - 1) // self.steps]
        return available[step % len(available)]

    @torch.no_grad()
    def _evaluate(self, model: Transformer, stream: int, device: str) -> tuple[list[float], list[float]]:
        """Return the loss and the accuracy at each count of pairs. A diverged model's accuracy is nan."""
        losses, accuracies = [], []
        for pairs in self.pairs:
            generator = np.random.default_rng([self.seed, stream, pairs])
            problems = draw_problems(generator, pairs, self.questions, ask_unseen=stream == _CONTROL)
            loss, share_right = _score(model, *problems, device)
            losses.append(loss.item())
            accuracies.append(100 * share_right.item() if loss.isfinite() else math.nan)
        return losses, accuracies


def _score(model: Transformer, tokens: Tensor, answers: Tensor, device: str) -> tuple[Tensor, Tensor]:
    """Return the mean loss on the answers, and the share of them that are the likeliest token."""
    with mixed_precision(device):
        logits = model(tokens.to(device))[:, -answers.shape[1] :].flatten(0, 1).float()
    answers = answers.flatten().to(device)
    return F.cross_entropy(logits, answers), (logits.argmax(-1) == answers).float().mean()
