"""The operators against slow, plain forms of them, on [batch, heads, time, dim]."""

import doctest
import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from archbook.lab import kda, moba_attention
from archbook.lab.model.config import ModelConfig
from archbook.lab.model.mixers import Kda
from archbook.lab.model.transformer import build_model
from archbook.lab.operators import kda as kda_module
from archbook.lab.operators import kernels, moba


def moba_mask(q, k, block_size, top_k):
    """Return which keys each query may see."""
    times = torch.arange(k.shape[2], device=q.device)
    means = torch.stack([block.mean(2) for block in k.split(block_size, dim=2)], dim=2)
    blocks, query_block = torch.arange(means.shape[2], device=q.device), times[:, None] // block_size
    scores = (q @ means.mT).masked_fill(blocks == query_block, torch.inf)
    scores = scores.masked_fill(blocks > query_block, -torch.inf)
    best = scores.topk(min(top_k, len(blocks))).indices
    chosen = torch.zeros_like(scores, dtype=torch.bool).scatter(-1, best, True)
    return chosen[..., times // block_size] & (times <= times[:, None])


def moba_reference(q, k, v, block_size, top_k):
    scores = q @ k.mT / q.shape[-1] ** 0.5
    return scores.masked_fill(~moba_mask(q, k, block_size, top_k), -torch.inf).softmax(-1) @ v


def kda_recurrent(q, k, v, log_decay, beta, state):
    """Apply KDA a token at a time: decay the state, correct what it recalls for the key, and read it."""
    outputs = []
    for t in range(q.shape[2]):
        key = k[:, :, t, :, None]
        state = log_decay[:, :, t, :, None].exp() * state
        error = v[:, :, t] - (key * state).sum(-2)
        state = state + key * (beta[:, :, t, None] * error)[:, :, None]
        outputs.append((q[:, :, t, :, None] * state).sum(-2))
    return torch.stack(outputs, dim=2), state


def draw(*shape, **kind):
    return torch.randn(*shape, **{"dtype": torch.float64, **kind}).requires_grad_()


def with_gradients(outputs, inputs):
    generator = torch.Generator().manual_seed(1)
    loss = sum((x * torch.randn(x.shape, generator=generator).to(x.device)).sum() for x in outputs)
    return [*outputs, *torch.autograd.grad(loss, inputs)]


def relative_error(actual, wanted):
    return float((actual.detach().double() - wanted.detach()).norm() / wanted.detach().norm())


def kda_inputs(length, strength=1.0, dim=4, value_dim=3, **kind):
    q, k, v = (draw(2, 2, length, size, **kind) for size in (dim, dim, value_dim))
    inputs = [q, F.normalize(k, dim=-1), v, -strength * torch.rand_like(k), torch.rand_like(k[..., 0])]
    return [x.detach().requires_grad_() for x in [*inputs, draw(2, 2, dim, value_dim, **kind)]]


def assert_moba_equals_the_dense_mask(inputs, block_size, top_k, tiled=True):
    torch.testing.assert_close(
        with_gradients([moba.attend_by_blocks(*inputs, block_size, top_k, tiled)], inputs),
        with_gradients([moba_reference(*inputs, block_size, top_k)], inputs),
    )


@given(st.integers(1, 70), st.integers(1, 17), st.integers(1, 5), st.sampled_from([8, 5]), st.booleans())
def test_moba_equals_the_dense_mask(length, block_size, top_k, value_dim, tiled):
    inputs = [draw(2, 2, length, dim) for dim in (8, 8, value_dim)]
    assert_moba_equals_the_dense_mask(inputs, block_size, top_k, tiled)


def test_moba_on_large_blocks_goes_by_strips_and_a_few_sequences_at_a_time(monkeypatch):
    monkeypatch.setattr(moba, "_CPU_ELEMENTS", 2 * 1200 * 4)
    inputs = [draw(1, 3, 1000, 4) for _ in range(3)]
    assert isinstance(kernels.choose_kernel(inputs[0][0], inputs[2][0], 300, 2, True), kernels.CpuStrips)
    assert_moba_equals_the_dense_mask(inputs, 300, 2)


class CountPairs(TorchDispatchMode):
    """Of a query and a key, in PyTorch's fused attention."""

    def __init__(self):
        super().__init__()
        self.pairs = {"forward": 0, "backward": 0}

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if "attention" in operator.__name__:
            backward = "backward" in operator.__name__
            q, k = arguments[backward : backward + 2]
            self.pairs["backward" if backward else "forward"] += q[..., 0].numel() * k.shape[-2]
        return operator(*arguments, **options or {})


@pytest.mark.parametrize("version, block_size", [("2.5.1", 8), ("3.0.0a0+git1234", 80)])
def test_an_untested_pytorch_gets_the_same_from_public_operators(version, block_size, monkeypatch):
    assert kernels.private_operators_are_tested(), "run these tests, then widen TESTED_VERSIONS"
    monkeypatch.setattr(torch, "__version__", version)
    with pytest.warns(UserWarning, match="slower path"), CountPairs() as counted:
        assert_moba_equals_the_dense_mask([draw(1, 2, 300, 8) for _ in range(3)], block_size, 3)
    assert counted.pairs == {"forward": 0, "backward": 0}


def test_moba_follows_the_papers_steps_one_query_at_a_time(monkeypatch):
    monkeypatch.setitem(moba._GATE_SCORES, "cpu", 40)  # several rounds of gating
    q, k, v = torch.randn(3, 23, 4, dtype=torch.float64)
    wanted = []
    for t in range(23):
        earlier = sorted(range(t // 4), key=lambda i: -q[t] @ k[4 * i : 4 * i + 4].mean(0))
        keys = [j for j in range(t + 1) if j // 4 in [t // 4, *earlier[:2]]]
        wanted.append((k[keys] @ q[t] / 2).softmax(0) @ v[keys])
    actual = moba_attention(q[None, None], k[None, None], v[None, None], block_size=4, top_k=3)
    torch.testing.assert_close(actual[0, 0], torch.stack(wanted))


@pytest.mark.parametrize("dtype, tolerance", [(torch.float32, 1e-4), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize(
    "length, block_size, top_k, dim", [(333, 32, 3, 32), (530, 128, 2, 64), (99, 7, 1, 16)]
)
def test_moba_in_low_precision(device, dtype, tolerance, length, block_size, top_k, dim):
    """On a GPU, bfloat16 takes the variable-length flash kernel."""
    inputs = [draw(2, length, 2, dim, dtype=dtype, device=device).transpose(1, 2) for _ in range(3)]
    exact = [x.detach().double().requires_grad_() for x in inputs]
    actual = with_gradients([moba_attention(*inputs, block_size, top_k)], inputs)
    wanted = with_gradients([moba_reference(*exact, block_size, top_k)], exact)
    assert actual[0].dtype == dtype
    assert max(map(relative_error, actual, wanted)) < tolerance
    flash = isinstance(
        kernels.choose_kernel(inputs[0][0], inputs[2][0], block_size, top_k), kernels.CudaFlash
    )
    assert flash == (device == "cuda" and dtype == torch.bfloat16)


def test_moba_splits_a_batch_that_is_too_large_for_one_call(monkeypatch):
    assert kernels.max_sequences_per_call(2**20, 128, 4096, 12) == 1
    monkeypatch.setattr(kernels, "_MAX_BLOCKS", 30)
    assert kernels.max_sequences_per_call(56, 8, 8, 3) == 4
    assert_moba_equals_the_dense_mask([draw(2, 3, 50, 8) for _ in range(3)], 8, 3, tiled=False)


def test_moba_with_every_block_is_full_attention():
    q, k, v = torch.randn(3, 1, 2, 50, 8)
    full = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.testing.assert_close(moba_attention(q, k, v, 8, 7), full)
    # With fewer, the block-skipping path runs, and agrees until there are more blocks than it may take.
    fewer = moba_attention(q, k, v, 8, 5)
    torch.testing.assert_close(fewer[:, :, :40], full[:, :, :40])
    assert not torch.allclose(fewer[:, :, 40:], full[:, :, 40:], atol=1e-3)


@pytest.mark.parametrize("block_size, padding", [(128, 0), (32, 32)], ids=["loop", "tiles"])
def test_moba_scores_only_the_chosen_blocks_forward_and_backward(block_size, padding):
    with CountPairs() as counted:
        moba_attention(*(draw(1, 1, 1024, 8) for _ in range(3)), block_size, 3).sum().backward()
    wanted = sum(block_size * min(t // block_size + 1, 3) for t in range(1024))
    assert counted.pairs["forward"] == counted.pairs["backward"]
    assert wanted <= counted.pairs["forward"] <= wanted + 1024 * padding


@pytest.mark.parametrize("name", ["moba", "kda"])
def test_what_is_kept_for_backward_grows_linearly(name):
    def kept(length):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()) or x, lambda x: x):
            inputs = kda_inputs(length, value_dim=4)
            moba_attention(*inputs[:3], 16, 3) if name == "moba" else kda(*inputs)
        return sum(sizes)

    assert 3 < kept(1024) / kept(256) < 4.1


@given(st.integers(1, 100), st.sampled_from([0, 0.05, 1, 30]), st.sampled_from([8, 32]))
def test_kda_equals_the_recurrence(length, strength, chunk):
    inputs = kda_inputs(length, strength)
    torch.testing.assert_close(
        with_gradients(kda_module.kda_in_chunks(*inputs, chunk), inputs),
        with_gradients(kda_recurrent(*inputs), inputs),
    )


@pytest.mark.parametrize("chunk", [3, 12, 20])
def test_kda_takes_a_chunk_that_is_not_a_power_of_two(chunk):
    inputs = kda_inputs(24, strength=0.05)
    torch.testing.assert_close(kda_module.kda_in_chunks(*inputs, chunk), kda_recurrent(*inputs))


@pytest.mark.parametrize("operator", [kda, moba_attention])
def test_the_example_in_the_docstring_runs(operator):
    (example,) = doctest.DocTestFinder().find(operator)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_recurrence_is_the_papers_matrix_equation():
    q, k, v, log_decay, beta, state = (x[0, 0].detach() for x in kda_inputs(9))
    actual, last = kda_recurrent(*(x[None, None] for x in (q, k, v, log_decay, beta, state)))
    for t in range(9):
        erase = torch.eye(4) - beta[t] * torch.outer(k[t], k[t])
        state = erase @ torch.diag(log_decay[t].exp()) @ state + beta[t] * torch.outer(k[t], v[t])
        torch.testing.assert_close(actual[0, 0, t], state.T @ q[t])
    torch.testing.assert_close(last[0, 0], state)


@pytest.mark.parametrize("strength", [5, 1e4, math.inf])
def test_kda_is_stable_in_float32_when_strong_and_weak_decays_mix(device, strength, monkeypatch):
    monkeypatch.setitem(kda_module._ELEMENTS_AT_ONCE, device, 1024)  # several pieces
    inputs = kda_inputs(150, 0.01, dtype=torch.float32, device=device)
    inputs[3].data.masked_fill_(torch.rand_like(inputs[3]) < 0.2, -strength)
    exact = [x.detach().double().requires_grad_() for x in inputs]
    actual, wanted = with_gradients(kda(*inputs), inputs), with_gradients(kda_recurrent(*exact), exact)
    assert all(error < 1e-5 for error in map(relative_error, actual, wanted))


def test_kda_takes_a_single_token_as_the_recurrence_does():
    inputs = kda_inputs(1)
    torch.testing.assert_close(
        with_gradients(kda(*inputs), inputs), with_gradients(kda_recurrent(*inputs), inputs)
    )


def test_kda_starts_from_an_empty_state_and_keeps_the_type():
    *inputs, state = kda_inputs(40)
    torch.testing.assert_close(kda(*inputs), kda_recurrent(*inputs, torch.zeros_like(state)))
    out, state = kda(*(x.bfloat16() for x in inputs))
    assert (out.dtype, state.dtype) == (torch.bfloat16, torch.float32)


def test_no_tokens_give_no_output():
    q, k, v, log_decay, beta, _ = kda_inputs(0)
    assert kda(q, k, v, log_decay, beta)[0].shape == moba_attention(q, k, v).shape == v.shape


def test_bad_arguments_are_named():
    q, k, v, log_decay, beta, _ = kda_inputs(5)
    with pytest.raises(ValueError, match=r"beta \[batch, heads, time\]"):
        kda(q, k, v, log_decay, beta[..., None])
    with pytest.raises(ValueError, match=r"\[2, 2, 4, 4\]"):
        moba_attention(q[:, :, 1:], k, v)
    with pytest.raises(ValueError, match="at least 1"):
        moba_attention(q, k, v, top_k=0)


def test_flops_count_the_keys_that_are_attended():
    q = torch.randn(1, 1, 45, 8)
    gates = 2 * sum(t // 4 for t in range(45))
    for name, pairs, extra in (("full", 45 * 46 / 2, 0), ("moba", int(moba_mask(q, q, 4, 2).sum()), gates)):
        model = build_model(ModelConfig(2, 16, 8, (name,), block_size=4, top_k=2), seed=0)
        weights_only, with_attention = model.training_flops(45)
        assert weights_only == 6 * model.stored_params
        assert with_attention - weights_only == pytest.approx(3 * 2 * 16 * (4 * pairs + extra) / 45)


def test_the_kda_layer_is_the_papers():
    layer, x = Kda(ModelConfig(1, 16, 8)).double(), torch.randn(1, 37, 16, dtype=torch.float64)

    def heads(y):
        return y.view(1, 37, 2, 8).transpose(1, 2)

    convolved = F.conv1d(F.pad(layer.qkv(x).mT, (3, 0)), layer.taps.T[:, None], groups=48).mT
    q, k, v = map(heads, F.silu(convolved).chunk(3, dim=-1))
    q, k = q / q.norm(dim=-1, keepdim=True) / 8**0.5, k / k.norm(dim=-1, keepdim=True)
    log_decay = -layer.log_rate.exp().view(2, 1, 1) * heads(F.softplus(layer.decay(x) + layer.decay_bias))
    out, _ = kda_recurrent(q, k, v, log_decay, layer.beta(x).sigmoid().mT, x.new_zeros(1, 2, 8, 8))
    out = out / (out.square().mean(-1, keepdim=True) + 1e-6).sqrt()
    torch.testing.assert_close(layer(x), layer.out(out.transpose(1, 2).flatten(2) * layer.gate(x).sigmoid()))
