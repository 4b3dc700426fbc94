"""The job of the maths experiment: pretraining on flawed worked solutions, then RL on right answers.

The RL is GRPO (Shao et al., 2024) with one update for each batch of samples, where its clipping has no
effect, and with no KL penalty.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from archbook.lab.corpus import Corpus
from archbook.lab.model.transformer import Transformer, build_model
from archbook.lab.training.decoding import sample
from archbook.lab.training.jobs import Checkpointer, Result, Run
from archbook.lab.training.maths import MathsTask
from archbook.lab.training.trainer import Trainer, is_evaluation_step, mean_loss, token_losses

# Streams of random numbers. The problems are the same for every run; the rest also depend on its seed.
_PROBLEMS, _TUNING, _PRETRAINING, _RL, _SCORING = range(5)


@dataclass(frozen=True)
class Grpo:
    """The settings of RL."""

    steps: int
    prompts: int  # a step
    samples: int  # a prompt
    learning_rate: float
    evaluations: int  # after the one at step 0
    problems: int  # in the training set, and in each of the other two


@dataclass(frozen=True)
class MathsRun(Run):
    kind = "maths"

    task: MathsTask
    rl: Grpo | None = None  # None in the search for pretraining's learning rate

    def run(self, corpus: Corpus | None, device: str, checkpointer: Checkpointer) -> Result:
        """Train. The result's `curve` has each evaluation's RL step, and its accuracy (%) on each set."""
        model = build_model(self.model, self.seed, device)
        tuning_loss = checkpointer.saved.get("tuning_loss")  # only a state saved during RL has it
        if tuning_loss is None:
            tuning_loss = self._pretrain(model, device, checkpointer)
        curve = []
        if self.rl:
            curve = self._reinforce(self.rl, model, device, checkpointer, tuning_loss)
        return {"curve": curve, "tuning_loss": tuning_loss, "diverged": not _is_finite(model)}

    def _pretrain(self, model: Transformer, device: str, checkpointer: Checkpointer) -> float:
        """Train on worked solutions, and return the loss on fresh ones."""

        def draw_examples(count: int, *stream: int) -> list[Tensor]:
            arrays = self.task.examples(count, np.random.default_rng(stream))
            return [torch.from_numpy(array).to(device) for array in arrays]

        inputs, targets = draw_examples(self.steps * self.batch, _PRETRAINING, self.seed)
        trainer = Trainer(model, device)
        for step in checkpointer.steps(trainer, self.steps, shares=(0, 0.5 if self.rl else 1)):
            rows = slice(step * self.batch, (step + 1) * self.batch)
            trainer.step(inputs[rows].long(), targets[rows].long(), self.rate_at(step))
        inputs, targets = draw_examples(16 * self.batch, _TUNING)
        with torch.no_grad():
            return float(mean_loss(model, inputs.long(), targets.long()))

    def _reinforce(
        self, rl: Grpo, model: Transformer, device: str, checkpointer: Checkpointer, tuning_loss: float
    ) -> list[dict[str, Any]]:
        """Train by GRPO, and return the curve of evaluations."""
        sets = problem_sets(self.task, rl.problems, device)

        def evaluate(step: int) -> dict[str, Any]:
            seed = int(np.random.default_rng([_SCORING, self.seed, step]).integers(2**62))
            return {"step": step, "accuracy": {name: _accuracy(model, *sets[name], seed) for name in sets}}

        trainer = Trainer(model, device, weight_decay=0)
        curve = checkpointer.saved.get("curve") or [evaluate(0)]
        for step in checkpointer.steps(trainer, rl.steps, (0.5, 1), curve=curve, tuning_loss=tuning_loss):
            generator = np.random.default_rng([_RL, self.seed, step])
            rows = generator.choice(rl.problems, rl.prompts, replace=False).repeat(rl.samples)
            problems, answers = (x[rows] for x in sets["training"])
            attempts = sample(model, problems, problems.shape[1] - 1, int(generator.integers(2**62)))
            rewards = (attempts[:, -1] == answers).float().view(rl.prompts, rl.samples)
            trainer.step_on_loss(grpo_loss(model, problems, attempts, rewards), rl.learning_rate)
            if is_evaluation_step(step + 1, rl.steps, rl.evaluations):
                curve.append(evaluate(step + 1))
        return curve


def problem_sets(task: MathsTask, count: int, device: str) -> dict[str, tuple[Tensor, Tensor]]:
    """Return each set's problems and answers. Only "training" is ever trained on."""
    generator = np.random.default_rng([_PROBLEMS])
    sets = {}
    for name, steps in {"training": task.steps, "held-out": task.steps, "harder": task.harder_steps}.items():
        problems = task.distinct_problems(count, steps, held_out=name != "training", generator=generator)
        answers = task.solutions(problems)[:, -1]
        sets[name] = torch.tensor(problems, device=device), torch.tensor(answers, device=device)
    return sets


def grpo_loss(model: Transformer, problems: Tensor, attempts: Tensor, rewards: Tensor) -> Tensor:
    """Return GRPO's loss. `rewards` is [prompts, samples], and the other tensors' rows follow that order."""
    advantages = (rewards - rewards.mean(1, keepdim=True)) / (rewards.std(1, keepdim=True) + 1e-6)
    tokens = torch.cat([problems, attempts], dim=1)
    losses = token_losses(model, tokens[:, :-1], tokens[:, 1:])[:, -attempts.shape[1] :]
    return (advantages.flatten() * losses.mean(1)).mean()


def _accuracy(model: Transformer, problems: Tensor, answers: Tensor, seed: int) -> float:
    if not _is_finite(model):
        return math.nan
    attempts = sample(model, problems, problems.shape[1] - 1, seed)
    return 100 * int((attempts[:, -1] == answers).sum()) / len(answers)


def _is_finite(model: Transformer) -> bool:
    return bool(torch.nn.utils.parameters_to_vector(model.parameters()).isfinite().all())
