"""One seed of the maths experiment: pretraining on flawed worked solutions, then RL on right answers.

The RL is GRPO (Shao et al., 2024) with one update for each batch of samples, where its clipping has no
effect, and with no KL penalty.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from archbook.lab.checkpoints import Checkpointer, Result
from archbook.lab.config import ModelConfig
from archbook.lab.corpus import Corpus
from archbook.lab.decoding import sample
from archbook.lab.maths import Task
from archbook.lab.model import Transformer, build_model
from archbook.lab.sweep import Job
from archbook.lab.training import IGNORE, Trainer, is_milestone, schedule, token_losses

# Streams of random numbers. The problems are the same for every run; the rest also depend on its seed.
_PROBLEMS, _TUNING, _PRETRAINING, _RL, _SCORING = range(5)


@dataclass(frozen=True)
class Grpo:
    steps: int
    prompts: int  # a step
    samples: int  # a prompt
    learning_rate: float
    evaluations: int  # after the one at step 0
    problems: int  # in the training set, and in each of the other two


@dataclass(frozen=True)
class MathsRun(Job):
    kind = "maths"

    model: ModelConfig
    task: Task
    batch: int
    steps: int
    rl: Grpo | None = None  # None in the search for pretraining's learning rate
    learning_rate: float = 0
    seed: int = 0

    def run(self, corpus: Corpus | None, device: str, checkpointer: Checkpointer) -> Result:
        """`curve` holds each evaluation's RL step and its accuracy on each set, in per cent."""
        model = build_model(self.model, self.seed, device)
        saved = checkpointer.resume()
        if "curve" in saved:
            tuning_loss = saved["tuning_loss"]
        else:
            tuning_loss, saved = self._pretrain(model, device, checkpointer, saved), {}
        curve = self._reinforce(self.rl, model, device, checkpointer, saved, tuning_loss) if self.rl else []
        return {"curve": curve, "tuning_loss": tuning_loss, "diverged": not _is_finite(model)}

    def _pretrain(
        self, model: Transformer, device: str, checkpointer: Checkpointer, saved: dict[str, Any]
    ) -> float:
        def examples(count: int, *stream: int) -> list[Tensor]:
            arrays = self.task.examples(count, np.random.default_rng(stream))
            return [torch.from_numpy(array).to(device) for array in arrays]

        inputs, targets = (
            x.split(self.batch) for x in examples(self.steps * self.batch, _PRETRAINING, self.seed)
        )
        trainer, done = Trainer(model, device), saved.get("done", 0)
        if saved:
            trainer.restore(saved)

        def state() -> dict[str, Any]:
            return {**trainer.state(), "done": done}

        while done < self.steps:
            rate = self.learning_rate * schedule(done, self.steps)
            trainer.step(inputs[done].long(), targets[done].long(), rate)
            done += 1
            checkpointer.step_done(done / self.steps / (2 if self.rl else 1), state)
        with torch.no_grad():
            tokens, wanted = (x.long() for x in examples(16 * self.batch, _TUNING))
            return float(token_losses(model, tokens, wanted).sum() / (wanted != IGNORE).sum())

    def _reinforce(
        self,
        rl: Grpo,
        model: Transformer,
        device: str,
        checkpointer: Checkpointer,
        saved: dict[str, Any],
        loss: float,
    ) -> list[dict[str, Any]]:
        sets = {
            name: (torch.from_numpy(problems).to(device), torch.from_numpy(answers).to(device))
            for name, (problems, answers) in problem_sets(self.task, rl.problems).items()
        }

        def score(step: int) -> dict[str, Any]:
            seed = int(np.random.default_rng([_SCORING, self.seed, step]).integers(2**62))
            return {"step": step, "accuracy": {name: _accuracy(model, *sets[name], seed) for name in sets}}

        trainer = Trainer(model, device, weight_decay=0)
        if saved:
            trainer.restore(saved)
        done, curve = saved.get("done", 0), saved.get("curve") or [score(0)]

        def state() -> dict[str, Any]:
            return {**trainer.state(), "done": done, "curve": curve, "tuning_loss": loss}

        while done < rl.steps:
            generator = np.random.default_rng([_RL, self.seed, done])
            rows = generator.choice(rl.problems, rl.prompts, replace=False).repeat(rl.samples)
            problems, answers = (x[torch.from_numpy(rows).to(device)] for x in sets["training"])
            attempts = sample(model, problems, problems.shape[1] - 1, int(generator.integers(2**62)))
            rewards = (attempts[:, -1] == answers).float().view(rl.prompts, rl.samples)
            trainer.descend(grpo_loss(model, problems, attempts, rewards), rl.learning_rate)
            done += 1
            if is_milestone(done, rl.steps, rl.evaluations):
                curve.append(score(done))
            checkpointer.step_done((1 + done / rl.steps) / 2, state)
        return curve


def problem_sets(task: Task, count: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Problems and their answers. Only the first set is ever trained on."""
    generator = np.random.default_rng([_PROBLEMS])
    sets = {
        "training": task.distinct_problems(count, task.steps, held_out=False, generator=generator),
        "held-out": task.distinct_problems(count, task.steps, held_out=True, generator=generator),
        "harder": task.distinct_problems(count, task.harder_steps, held_out=True, generator=generator),
    }
    return {name: (problems, task.solutions(problems)[:, -1]) for name, problems in sets.items()}


def grpo_loss(model: Transformer, problems: Tensor, attempts: Tensor, rewards: Tensor) -> Tensor:
    """Rewards are [prompts, samples], and the rows of problems and attempts follow that order."""
    advantages = (rewards - rewards.mean(1, keepdim=True)) / (rewards.std(1, keepdim=True) + 1e-6)
    tokens = torch.cat([problems, attempts], dim=1)
    surprise = token_losses(model, tokens[:, :-1], tokens[:, 1:])[:, -attempts.shape[1] :]
    return (advantages.flatten() * surprise.mean(1)).mean()


def _accuracy(model: Transformer, problems: Tensor, answers: Tensor, seed: int) -> float:
    if not _is_finite(model):
        return math.nan
    attempts = sample(model, problems, problems.shape[1] - 1, seed)
    return 100 * int((attempts[:, -1] == answers).sum()) / len(answers)


def _is_finite(model: Transformer) -> bool:
    return bool(torch.nn.utils.parameters_to_vector(model.parameters()).isfinite().all())
