"""The one transformer that every experiment trains.

Pre-norm layers, each a mixer and a GELU feed-forward of four times the width. No biases, no dropout, and
separate input and output embeddings. Only the mixers encode positions. With `reuse`, the whole stack is
applied that many times with the same weights.
"""

import torch
from torch import Tensor, nn

from archbook.lab.model.config import ModelConfig, UserMixer
from archbook.lab.model.mixers import BUILT_IN, Cache, Mixer, RmsNorm, ShortConvolution, linear
from archbook.lab.model.user_mixers import mixer_class


class Layer(nn.Module):
    def __init__(self, config: ModelConfig, mixer: str | UserMixer) -> None:
        super().__init__()
        width = config.width
        self.mixer_norm = _pre_norm(config)
        build_mixer = BUILT_IN[mixer] if isinstance(mixer, str) else mixer_class(mixer)
        self.mixer: Mixer = build_mixer(config)
        self.feed_forward = nn.Sequential(
            _pre_norm(config),
            linear(width, 4 * width),
            nn.GELU(),
            linear(4 * width, width),
        )

    def forward(self, x: Tensor, cache: Cache | None) -> Tensor:
        x = x + self.mixer(self.mixer_norm(x), cache)
        return x + self.feed_forward(x)


def _pre_norm(config: ModelConfig) -> nn.Module:
    """Build what precedes a mixer or a feed-forward: a norm, and a short convolution if configured."""
    norm = RmsNorm(config.width)
    if not config.convolution:
        return norm
    return nn.Sequential(norm, ShortConvolution(config.width, config.convolution))


class Transformer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocabulary, config.width)
        self.stack = [Layer(config, config.mixers[i % len(config.mixers)]) for i in range(config.layers)]
        self.layers = nn.ModuleList(self.stack)
        self.final_norm = RmsNorm(config.width)
        self.head = linear(config.width, config.vocabulary)

    def forward(self, tokens: Tensor, caches: list[Cache] | None = None) -> Tensor:
        """Return logits, [batch, time, vocabulary]. With `caches`, the tokens follow those already seen."""
        x = self.embedding(tokens)
        for depth, layer in enumerate(self.stack * self.config.reuse):
            x = layer(x, caches[depth] if caches else None)
        return self.head(self.final_norm(x))

    def new_caches(self) -> list[Cache]:
        """Return an empty cache for each application of a layer, as shared weights do not share keys."""
        if self.config.convolution:
            raise NotImplementedError("the short convolutions keep no cache, so this model cannot decode")
        return [{} for _ in self.stack * self.config.reuse]

    @property
    def stored_params(self) -> int:
        """The number of parameters in the layers, which leaves out the embeddings."""
        return sum(parameter.numel() for parameter in self.layers.parameters())

    def training_flops(self, context: int) -> tuple[float, float]:
        """Return the training FLOPs a token: of the weights alone (6N), and with the mixing of tokens."""
        weights = 6.0 * self.config.reuse * self.stored_params
        mixing = self.config.reuse * sum(layer.mixer.mixing_flops(context) for layer in self.stack)
        return weights, weights + 3 * mixing


def build_model(config: ModelConfig, seed: int, device: str = "cpu") -> Transformer:
    """Build a model. It is initialised on the CPU, so that a seed gives the same weights anywhere."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Transformer(config).to(device)
