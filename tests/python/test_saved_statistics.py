"""What a forward pass saves for its backward pass, and how little that then has to reduce."""

import math

import pytest
import torch

import onepass
from onepass._torch import warm
from onepass._trace.differentiable import Pullback

ROWS, LENGTH = 6, 200


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(warm, "_FEW_ELEMENTS", {})


def normalised(x, dims):
    variance, mean = torch.var_mean(x, dims, correction=0, keepdim=True)
    return (x - mean) * (variance + 1e-5).rsqrt()


def cross_entropy(x, y, labels):
    return -x.log_softmax(-1).gather(-1, labels)


def smoothed_cross_entropy(x, y, labels):
    costs = -x.reshape(2, -1, LENGTH).log_softmax(-1).reshape(x.shape) * y[0]
    return 0.9 * costs.gather(-1, labels)[:, 0] + 0.1 * costs.mean(-1)


def chosen_probability(x, y, labels):
    return x.softmax(-1).gather(-1, labels).log()


def log_prob_and_entropy(x, y, labels):
    log_p = (x / 0.7).log_softmax(-1)
    return log_p.gather(-1, labels), -(log_p.exp() * log_p).sum(-1)


def jensen_shannon(x, y, labels):
    log_q, log_p = x.log_softmax(-1), y.log_softmax(-1)
    log_m = (0.5 * log_p.exp() + 0.5 * log_q.exp()).log()
    return 0.5 * (log_p.exp() * (log_p - log_m) + log_q.exp() * (log_q - log_m)).sum(-1)


def spelled_logsumexp(x, y, labels):
    most = x.amax(-1, keepdim=True)
    return (x - most).exp().sum(-1, keepdim=True).log() + most - x.gather(-1, labels)


def masked_mean(x, y, labels):
    """A row of which nothing is kept has a gradient of 0 / 0, which its mask stops."""
    kept = (y > 0) & (labels > labels.amin())
    return (x.log_softmax(-1).where(kept, 0).sum(-1) / kept.sum(-1)).nan_to_num()


def spelled_variance(x, y, labels):
    return (x - x.mean(-1, keepdim=True)).square().mean(-1)


LOSSES = [
    cross_entropy,
    smoothed_cross_entropy,
    chosen_probability,
    log_prob_and_entropy,
    jensen_shannon,
    spelled_logsumexp,
    masked_mean,
    spelled_variance,
]


def layer_norm(x, y, labels):
    return normalised(x, -1) * y[0]


def batch_norm(x, y, labels):
    return normalised(x, -1) * x[:, :1] + x[:, 1:2]


def softmax(x, y, labels):
    return x.softmax(-1) * y


def arguments(device="cpu", dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    x, y = (torch.randn(ROWS, LENGTH, generator=generator).to(device, dtype) for _ in range(2))
    return x.requires_grad_(), y, torch.randint(LENGTH, (ROWS, 1), generator=generator).to(device)


def gradient(function, x, *rest, used=slice(None), **options):
    results = function(x, *rest)
    results = (results if isinstance(results, tuple) else (results,))[used]
    seeds = [torch.arange(y.numel(), device=y.device).reshape(y.shape).cos().to(y.dtype) for y in results]
    return torch.autograd.grad(results, x, seeds, **options)[0]


@pytest.fixture
def backward_kernels(monkeypatch):
    """The kernels of the backward pass that was compiled last."""
    kernels, compile = [], Pullback.compile

    def spy(*args):
        program = compile(*args)
        kernels[:] = program.replay.explain().kernels
        return program

    monkeypatch.setattr(Pullback, "compile", spy)
    return kernels


def reduced_elements(kernels):
    """How many elements those kernels go through that have reductions."""
    return sum(k.rows * k.length for k in kernels if {"sum", "mean", "amax", "var"} & set(k.ops))


@pytest.mark.parametrize("loss", LOSSES)
def test_the_backward_pass_of_a_loss_reduces_no_row(loss, hardware, backward_kernels):
    given = arguments(hardware)
    torch.testing.assert_close(gradient(onepass.jit(loss), *given), gradient(loss, *given))
    assert reduced_elements(backward_kernels) == 0
    assert sum(k.bytes_read for k in backward_kernels) < 2.1 * given[0].nbytes


@pytest.mark.parametrize("layer", [layer_norm, batch_norm, softmax])
def test_the_backward_pass_of_a_norm_finds_no_statistic_again(layer, hardware, backward_kernels):
    given = arguments(hardware)
    torch.testing.assert_close(gradient(onepass.jit(layer), *given), gradient(layer, *given))
    assert not {"mean", "var"} & {op for k in backward_kernels for op in k.ops}


@pytest.mark.parametrize("function", [*LOSSES, layer_norm, batch_norm, softmax])
def test_second_derivatives_flow_through_the_statistics(function):
    given = arguments()

    def second(f):
        return torch.autograd.grad(gradient(f, *given, create_graph=True).square().sum(), given[0])[0]

    torch.testing.assert_close(second(onepass.jit(function)), second(function), equal_nan=True)


@pytest.mark.parametrize("channels_last", [False, True])
def test_the_sums_of_a_group_norm_share_one_pass(channels_last, hardware, backward_kernels):
    def group_norm(x, weight, bias):
        if channels_last:
            return normalised(x.reshape(2, 128, 4, 3), (1, 3)).reshape(2, 128, 12) * weight + bias
        return normalised(x.reshape(2, 4, -1), -1).reshape(2, 12, 128) * weight[:, None] + bias[:, None]

    inputs = [torch.randn(size, dtype=torch.float64, device=hardware, requires_grad=True) for size in (3072, 12, 12)]
    results = [f(*inputs) for f in (onepass.jit(group_norm), group_norm)]
    seed = torch.randn_like(results[1])
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, seed, retain_graph=True) for y in results))
    assert reduced_elements(backward_kernels) < 1.1 * seed.numel()

    slopes = [torch.autograd.grad(y, inputs, seed, create_graph=True) for y in results]
    torch.testing.assert_close(*(torch.autograd.grad(sum(g.sin().sum() for g in s), inputs[:2]) for s in slopes))


@pytest.mark.parametrize("used", [slice(1), slice(1, 2)])
def test_only_some_results_have_gradients(used, backward_kernels):
    given, loss = arguments(), log_prob_and_entropy
    torch.testing.assert_close(gradient(onepass.jit(loss), *given, used=used), gradient(loss, *given, used=used))
    assert reduced_elements(backward_kernels) == 0


def saved_by(function, *given):
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()) or x, lambda x: x):
        onepass.jit(function)(*given)
    return sizes[len(given) :]


def test_nothing_is_saved_of_little_work(hardware, monkeypatch):
    def density(x):
        return (x[:, None] - x).square().neg().logsumexp(-1).sum()

    monkeypatch.setattr(warm, "_FEW_ELEMENTS", {hardware: ROWS * LENGTH})
    given = arguments(hardware)
    assert saved_by(layer_norm, *given) == []
    torch.testing.assert_close(gradient(onepass.jit(layer_norm), *given), gradient(layer_norm, *given))
    assert saved_by(lambda x: density(x.flatten()) + x.var(), given[0]) != []


def test_only_what_is_small_is_saved():
    assert saved_by(layer_norm, *arguments()) == [ROWS, ROWS]
    assert saved_by(lambda x: normalised(x.reshape(-1, 4), -1), arguments()[0]) == []
    assert saved_by(lambda x: x.sum(-1), arguments()[0]) == []


@pytest.mark.parametrize("offset", [1e4, -1e30, torch.finfo(torch.float32).min])
def test_a_common_offset_costs_a_saved_softmax_no_accuracy(offset, hardware):
    x, y, labels = arguments(hardware, torch.float32)
    x = (x.detach() + offset).requires_grad_()
    expected = gradient(cross_entropy, x.double(), y, labels).float()
    torch.testing.assert_close(gradient(onepass.jit(cross_entropy), x, y, labels), expected, atol=1e-7, rtol=1e-5)


def test_the_extreme_of_a_product_is_found_among_the_same_sums():
    def best(x, y):
        return (x @ y.T).amax(-1)

    x, y = torch.randn(40, 300).requires_grad_(), torch.randn(500, 300)
    torch.testing.assert_close(gradient(onepass.jit(best), x, y), gradient(best, x, y))


def test_a_checkpoint_computes_the_statistics_again():
    from torch.utils.checkpoint import checkpoint

    given, fused = arguments(), onepass.jit(layer_norm)
    actual = gradient(lambda *given: checkpoint(fused, *given, use_reentrant=False), *given)
    torch.testing.assert_close(actual, gradient(layer_norm, *given))


def reductions(x):
    return min(1, onepass.explain(x).to_dot().count("reduce"))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("loss", [cross_entropy, chosen_probability, jensen_shannon, spelled_variance])
def test_realizing_a_loss_keeps_its_statistics_for_grad(loss, dtype, device):
    given = arguments(dtype=getattr(torch, dtype))
    x, y, labels = (onepass.from_dlpack(t.detach()).to(device).clone().realize() for t in given)
    total = loss(x.requires_grad_(), y, labels).sum()
    assert reductions(onepass.grad(total, [x])[0]) > 0
    assert math.isclose(total.item(), loss(*given).sum().item(), rel_tol=0.02)

    (slope,) = onepass.grad(total, [x])
    assert reductions(slope) == (loss is jensen_shannon)  # Its gradient has a sum that the loss does not.
    expected = torch.autograd.grad(loss(given[0].double(), given[1].double(), given[2]).sum(), given[0])[0]
    tolerance = {"atol": 5e-3, "rtol": 2e-2} if dtype == "bfloat16" else {}
    torch.testing.assert_close(torch.from_dlpack(slope.detach().to("cpu")), expected, **tolerance)


def test_a_layer_norm_reads_the_mean_that_was_realized(device):
    x = onepass.randn(ROWS, LENGTH, seed=0, device=device).realize().requires_grad_()
    y = onepass.layer_norm(x, [LENGTH]).realize()
    (slope,) = onepass.grad([y], [x], [x.detach().cos().realize()])
    assert not {"mean", "var"} & {op for k in onepass.explain(slope).kernels for op in k.ops}
