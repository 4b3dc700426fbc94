from dataclasses import replace

import pytest
import torch

from archbook.lab.experiments import linear_attention, recall, sparse_attention
from archbook.lab.model.config import ModelConfig
from archbook.lab.model.mixers import KIMI_LINEAR, Kda
from archbook.lab.model.transformer import build_model
from archbook.lab.training.decoding import sample
from archbook.lab.training.trainer import Trainer, token_losses

SMALL = ModelConfig(layers=2, width=16, head_size=8, block_size=4, top_k=2)
CONFIGS = {
    **{name: replace(SMALL, mixers=(name,)) for name in ("full", "moba", "mla", "kda")},
    "kimi-linear": replace(SMALL, layers=4, mixers=KIMI_LINEAR),
    "reuse": replace(SMALL, reuse=4),
}
MENDED = {
    f"mended {name}": replace(CONFIGS[name], tiled=True, query_gain=True, convolution=4)
    for name in ("full", "moba")
}
every_model = pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)


@pytest.fixture
def tokens():
    return torch.randint(256, (2, 45))


@pytest.mark.parametrize("config", (CONFIGS | MENDED).values(), ids=CONFIGS | MENDED)
def test_future_tokens_change_nothing(config, tokens):
    model = build_model(config, seed=0).double()
    for cut in (1, 18, 33, 44):
        changed = torch.cat([tokens[:, :cut], 255 - tokens[:, cut:]], dim=1)
        torch.testing.assert_close(model(changed)[:, :cut], model(tokens)[:, :cut], rtol=0, atol=1e-12)
        assert not torch.allclose(model(changed)[:, cut], model(tokens)[:, cut])


@every_model
def test_cached_decoding_equals_the_full_pass(config, tokens, device):
    model, tokens = build_model(config, seed=0, device=device).double(), tokens.to(device)
    caches = model.new_caches()
    pieces = [model(piece, caches) for piece in tokens.split([2, 1, 1, 35, 1, 3, 1, 1], dim=1)]
    torch.testing.assert_close(torch.cat(pieces, dim=1), model(tokens))


@pytest.mark.parametrize("experiment", [linear_attention, recall])
def test_every_presets_kda_trains_as_it_decodes(experiment):
    for settings in experiment.PRESETS.values():
        layer = Kda(settings.model("kda")).double()
        x, cache = torch.randn(1, 24, settings.width, dtype=torch.float64), {}
        torch.testing.assert_close(torch.cat([layer(token, cache) for token in x.split(1, 1)], 1), layer(x))


@every_model
def test_every_model_learns(config, tokens, device):
    """On a GPU this is in bfloat16, through a CUDA graph, which must see each new batch and rate."""
    trainer = Trainer(build_model(config, seed=0, device=device), device)
    inputs, targets = tokens[:, :-1].to(device), tokens[:, 1:].to(device)
    for _ in range(5):
        trainer.step(inputs.flip(1), targets, 0.0)
    before = token_losses(trainer.model, inputs, targets).mean().item()
    for _ in range(15):
        trainer.step(inputs, targets, 0.02)
    assert token_losses(trainer.model, inputs, targets).mean().item() < 0.6 * before


@pytest.mark.parametrize("reuse", [1, 2, 8])
def test_reuse_is_a_plain_deeper_model_with_its_layers_tied(reuse, tokens):
    looped = build_model(replace(SMALL, reuse=reuse), seed=0)
    plain = build_model(replace(SMALL, layers=2 * reuse), seed=1)
    plain.load_state_dict(looped.state_dict(), strict=False)
    for depth, layer in enumerate(plain.layers):
        layer.load_state_dict(looped.layers[depth % 2].state_dict())
    assert torch.equal(looped(tokens), plain(tokens))
    assert looped.stored_params == 2 * (12 * 16**2 + 2 * 16)
    assert reuse * looped.stored_params == plain.stored_params
    assert looped.training_flops(45) == plain.training_flops(45)


def test_the_sparse_arms_start_alike_and_the_local_one_sees_only_its_block_and_the_taps():
    settings = sparse_attention.PRESETS["quick"]  # one layer, and blocks of 8
    full, moba, local = (build_model(settings.model(arm), seed=0) for arm in ("full", "moba", "local"))
    for model in (moba, local):
        torch.testing.assert_close(model.state_dict(), full.state_dict(), rtol=0, atol=0)

    def seen_from_37(model):
        x = torch.randn(1, 45, 16, requires_grad=True)
        model.layers[0](x, None)[0, 37].sum().backward()
        assert model.layers[0].mixer.query_gain.grad.all()
        return x.grad[0].any(-1).nonzero().flatten().tolist()

    assert (seen_from_37(full), seen_from_37(local)) == (list(range(38)), list(range(29, 38)))


def test_moba_starts_from_the_baselines_weights_and_with_every_block_equals_it(tokens):
    full = build_model(SMALL, seed=3)(tokens)
    torch.testing.assert_close(build_model(replace(CONFIGS["moba"], top_k=12), seed=3)(tokens), full)
    assert not torch.allclose(build_model(CONFIGS["moba"], seed=3)(tokens), full, atol=1e-3)


@pytest.mark.parametrize(
    "name, a_token", [("full", 2 * 32), ("mla", 2 * 12), ("kimi-linear", 12), ("kda", 0)]
)
def test_cache_growth(name, a_token, tokens):
    model = build_model(CONFIGS[name], seed=0)

    def cached(length):
        model(tokens[:1, :length], caches := model.new_caches())
        return sum(x.numel() for cache in caches for x in cache.values())

    assert cached(40) - cached(10) == 30 * a_token


@pytest.mark.parametrize("mixer, ordered", [("full", True), ("mla", True), ("mla-nope", False)])
def test_only_rotary_attention_knows_the_order(mixer, ordered, tokens):
    model = build_model(replace(SMALL, layers=1, mixers=(mixer,)), seed=0).double()
    shuffled = torch.cat([tokens[:, :-1].flip(1), tokens[:, -1:]], dim=1)
    assert torch.allclose(model(tokens)[:, -1], model(shuffled)[:, -1]) != ordered


def test_samples_follow_the_models_probabilities():
    model = build_model(replace(SMALL, vocabulary=4), seed=0)
    model.head.weight.data *= 3
    prompts = torch.zeros(4000, 1, dtype=torch.long)
    shares = sample(model, prompts, 1, seed=0).flatten().bincount(minlength=4) / 4000
    torch.testing.assert_close(shares, model(prompts[:1])[0, 0].softmax(0), atol=0.025, rtol=0)
