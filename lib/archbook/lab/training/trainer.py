"""Next-token training with AdamW, the same for every model."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from archbook.lab.model.config import UserMixer
from archbook.lab.model.transformer import Transformer
from archbook.lab.operators.kernels import private_operators_are_tested

IGNORE = -100  # a target that carries no loss
OPTIMISER = (
    "AdamW (betas 0.9 and 0.95, weight decay 0.1 on matrices), gradients clipped at 1, "
    "10% warm-up, cosine decay to zero"
)
_STEPS_BEFORE_GRAPH = 3


def mixed_precision(device: str) -> torch.autocast:
    """Return a context that computes in bfloat16 on a GPU, and in float32 on a CPU."""
    return torch.autocast(device, torch.bfloat16, enabled=device == "cuda", cache_enabled=False)


def is_evaluation_step(done: int, steps: int, count: int) -> bool:
    """Whether to evaluate after `done` steps, so that a run has `count` evenly spaced evaluations."""
    return done * count // steps > (done - 1) * count // steps


def token_losses(model: Transformer, inputs: Tensor, targets: Tensor) -> Tensor:
    """Return each token's loss, [batch, time], in nats. It is zero where the target is IGNORE."""
    with mixed_precision(inputs.device.type):
        logits = model(inputs)
    losses = F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="none")
    return losses.view_as(targets)


def mean_loss(model: Transformer, inputs: Tensor, targets: Tensor) -> Tensor:
    """Return the mean loss of the tokens whose target is not IGNORE."""
    return token_losses(model, inputs, targets).sum() / (targets != IGNORE).sum()


def _fits_cuda_graph(mixer: str | UserMixer) -> bool:
    if mixer == "moba":
        return private_operators_are_tested()
    return not isinstance(mixer, UserMixer)


class Trainer:
    """A model and its optimiser.

    On a GPU, models this small spend their time launching kernels, so `step` is recorded once as a CUDA
    graph and replayed. A user's mixer, or MoBA's plain path, may do what a graph cannot record, and runs
    without one.
    """

    def __init__(self, model: Transformer, device: str, weight_decay: float = 0.1) -> None:
        self.model = model
        self._graphed = device == "cuda" and all(map(_fits_cuda_graph, model.config.mixers))
        self._rate = torch.zeros((), device=device)
        decayed = [module.weight for module in model.modules() if isinstance(module, torch.nn.Linear)]
        undecayed = [p for p in model.parameters() if all(p is not weight for weight in decayed)]
        self._optimiser = torch.optim.AdamW(
            [{"params": decayed, "weight_decay": weight_decay}, {"params": undecayed, "weight_decay": 0}],
            lr=self._rate,
            betas=(0.9, 0.95),
            fused=True,
            capturable=self._graphed,
        )
        self._graph: torch.cuda.CUDAGraph | None = None
        self._steps_taken = 0

    def step(self, inputs: Tensor, targets: Tensor, learning_rate: float) -> None:
        """Take one step on the mean next-token loss. Every batch must have the same shape."""
        self._rate.fill_(learning_rate)
        self._steps_taken += 1
        if not self._graphed or self._steps_taken <= _STEPS_BEFORE_GRAPH:
            self._update(mean_loss(self.model, inputs, targets))
            return
        if self._graph is None:
            self._inputs, self._targets = inputs.clone(), targets.clone()
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self._update(mean_loss(self.model, self._inputs, self._targets))
        self._inputs.copy_(inputs)
        self._targets.copy_(targets)
        self._graph.replay()

    def step_on_loss(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step on a loss that the caller has computed."""
        self._rate.fill_(learning_rate)
        self._update(loss)

    def state(self) -> dict[str, Any]:
        return {"model": self.model.state_dict(), "optimiser": self._optimiser.state_dict()["state"]}

    def restore(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": state["optimiser"]})
        for group in self._optimiser.param_groups:
            group["lr"] = self._rate  # loading made a copy of it

    def _update(self, loss: Tensor) -> None:
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self._optimiser.step()
        self._optimiser.zero_grad()
