"""Later calls with a backward pass take a shorter way than the first, and must give the same."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import onepass


def function(x, weight, unused):
    y = torch.nn.functional.rms_norm(x, weight.shape, weight)
    return y, x.argmax(-1), y.sum(0)


def dense(f, arrays):
    y, _, total = f(*arrays)
    return torch.autograd.grad((y, total), arrays[:2], (y.detach().cos(), total.detach().sin()))


def transposed(f, arrays):
    y, _, total = f(*arrays)
    return torch.autograd.grad((y, total), arrays[:2], (y.detach().T.contiguous().T, total.detach().sin()))


def negated(f, arrays):
    y, _, total = f(*arrays)
    return torch.autograd.grad((y, total), arrays[:2], (torch._neg_view(y.detach().cos()), total.detach().sin()))


def one_result(f, arrays):
    return torch.autograd.grad(f(*arrays)[0].square().sum(), arrays, allow_unused=True)


def twice(f, arrays):
    y, _, total = f(*arrays)
    (first,) = torch.autograd.grad((y, total), arrays[0], (y.detach().cos(), total.detach().sin()), create_graph=True)
    return torch.autograd.grad(first.square().sum(), arrays[:2])


def checkpointed(f, arrays):
    return dense(lambda *arrays: checkpoint(f, *arrays, use_reentrant=False), arrays)


@pytest.mark.parametrize("other", [transposed, negated, one_result, twice, checkpointed])
def test_each_kind_of_backward_pass_after_a_warm_one(other):
    jitted = onepass.jit(function)
    torch.manual_seed(0)
    for backward in (dense, dense, other, other, dense):
        arrays = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((4, 8), 8, 2)]
        torch.testing.assert_close(backward(jitted, arrays), backward(function, arrays))


def test_the_backward_pass_is_planned_beside_the_forward_one():
    x = torch.randn(3, 77, requires_grad=True)
    y = onepass.jit(lambda x: (x * 3).softmax(-1))(x)
    plans = onepass.stats().plans
    y.backward(torch.ones_like(y))
    assert onepass.stats().plans == plans
