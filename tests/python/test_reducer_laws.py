"""Reducers that do not commute, or that make NaN of the identity, still give what a loop over the elements would."""

import math

import pytest
import torch

import onepass


def on(device, *tensors):
    return [onepass.tensor(x, device=device) for x in tensors]


@pytest.mark.parametrize("dim", [[2], [0], [0, 2]])
def test_a_reducer_that_does_not_commute_goes_in_order(dim, device):
    compose = onepass.Reducer("compose", (1, 0), lambda f, g: (f[0] * g[0], f[1] * g[0] + g[1]))
    a, b = torch.randint(-4, 4, (2, 5, 3, 300)) * 2 + 1
    expected = 7
    for factor, term in zip(
        *(x.movedim(dim, list(range(len(dim)))).flatten(0, len(dim) - 1) for x in (a, b)), strict=True
    ):
        expected = factor * expected + term
    assert onepass.reduce(on(device, a, b), compose, dim, init=(1, 7))[1].tolist() == expected.tolist()


def test_ties_are_broken_in_order(device):
    def first_maximum(a, b):
        return [onepass.where(a[0] >= b[0], x, y) for x, y in zip(a, b, strict=True)]

    x = torch.randint(0, 50, (4, 3000)).float()
    found = onepass.reduce(
        on(device, x, torch.arange(3000)), onepass.Reducer("first", (-math.inf, 0), first_maximum), 1
    )
    assert found[1].tolist() == x.argmax(1).tolist()


def naive_exp_sum(a, b):
    top = a[0].maximum(b[0])
    return top, a[1] * (a[0] - top).exp() + b[1] * (b[0] - top).exp()


def naive_summary(tile):
    top = tile.amax(tile[0])
    return top, tile.sum(tile[1] * (tile[0] - top).exp())


def naive_mean(a, b):
    count = a[0] + b[0]
    return count, a[1] + (b[1] - a[1]) * b[0] / count


def insert_each(a, b):
    best = list(a)
    for value in b:
        for i, held in enumerate(best):
            best[i], value = held.maximum(value), held.minimum(value)
    return best


@pytest.mark.parametrize("summarise", [None, naive_summary])
def test_the_identity_makes_no_nan(summarise, device):
    x, kept = torch.randn(3, 1001), torch.arange(1001) >= 900
    ours, ones, condition = on(device, x, torch.ones(1), kept)
    exp_sum = onepass.Reducer("exp_sum", (-math.inf, 0), naive_exp_sum, summarise)
    top, total = onepass.reduce((ours, ones), exp_sum, 1, condition=condition)
    _, mean = onepass.reduce((ones, ours), onepass.Reducer("mean", (0, 0), naive_mean), 1, condition=condition)
    torch.testing.assert_close(torch.tensor((top + total.log()).tolist()), x[:, kept].logsumexp(1))
    torch.testing.assert_close(torch.tensor(mean.tolist()), x[:, kept].mean(1))


@pytest.mark.parametrize(
    ("identity", "combine"), [((-math.inf, 0), naive_exp_sum), ((0, 0), naive_mean), ((-math.inf,) * 3, insert_each)]
)
def test_a_reducer_that_commutes_writes_only_its_result(identity, combine):
    x = onepass.empty(64, 4096, device="sim")
    state = onepass.reduce([x] * len(identity), onepass.Reducer("any", identity, combine), 1)
    (kernel,) = onepass.explain(*state).kernels
    assert kernel.bytes_written == 64 * 4 * len(identity)
