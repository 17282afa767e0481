"""Gradients through a user's scan and reduce, against PyTorch's of a loop over the same `combine`."""

import functools
import itertools
import math

import pytest
import torch

import onepass

INF = math.inf


def affine(m, f, g):
    return f[0] * g[0], f[1] * g[0] + g[1]


def affine_in_logarithms(m, f, g):
    return f[0] + g[0], f[1] * g[0].exp() + g[1]


def matrices(m, a, b):
    return tuple(b[2 * i] * a[j] + b[2 * i + 1] * a[2 + j] for i in range(2) for j in range(2))


def rotations(m, a, b):
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def exp_sum(m, a, b):
    top = m.maximum(a[0], b[0])
    return top, a[1] * (a[0] - top).exp() + b[1] * (b[0] - top).exp()


def welford(m, a, b):
    count, step = a[0] + b[0], b[1] - a[1]
    return count, a[1] + step * b[0] / count, a[2] + b[2] + step * step * a[0] * b[0] / count


def top_two(m, a, b):
    return m.maximum(a[0], b[0]), m.maximum(m.minimum(a[0], b[0]), m.maximum(a[1], b[1]))


def segmented(m, a, b):
    return a[0] | b[0], m.where(b[0], b[1], a[1] + b[1])


def value_at_greatest(m, a, b):
    return tuple(m.where(a[0] < b[0], later, earlier) for earlier, later in zip(a, b, strict=True))


def hyperbolic(m, a, b):
    return ((a[0].asinh() + b[0].asinh()).sinh(),)


def product(m, a, b):
    return (a[0] * b[0],)


def with_zeros(x):
    return x * (x.abs() > 0.4) + (x - x.detach()) * (x.abs() <= 0.4)


# Each has its identity, and makes the states of single elements from two tensors.
CASES = {
    affine: ((1, 0), lambda x, y: (with_zeros(x), y)),
    affine_in_logarithms: ((0, 0), lambda x, y: (-x.square(), y)),
    matrices: ((1, 0, 0, 1), lambda x, y: (x, y, x * y, x - y)),
    rotations: ((1, 0), lambda x, y: (x, y)),
    exp_sum: ((-INF, 0), lambda x, y: (x, y)),
    welford: ((0, 0, 0), lambda x, y: (y.exp(), x, x * 0)),
    top_two: ((-INF, -INF), lambda x, y: (x, x - y.square())),
    segmented: ((False, 0), lambda x, y: (y > 0.5, x * y)),
    value_at_greatest: ((-INF, 0), lambda x, y: (x, y)),
    hyperbolic: ((0,), lambda x, y: (with_zeros(x * y),)),
    product: ((1,), lambda x, y: (with_zeros(x) + y * 0,)),
}


@functools.cache
def reducer_of(combine):
    return onepass.Reducer(combine.__name__, CASES[combine][0], functools.partial(combine, onepass))


def looped(combine, sources, dim=-1, reverse=False, exclusive=False):
    """All states of a scan. It leaves out the identity that an exclusive one starts with."""
    elements = list(zip(*(x.unbind(dim) for x in sources), strict=True))[:: -1 if reverse else 1]
    states = list(itertools.accumulate(elements, functools.partial(combine, torch)))[: -1 if exclusive else None]
    return [torch.stack(member, dim) for member in zip(*states[:: -1 if reverse else 1], strict=True)]


def loss_of(members):
    floats = [y for y in members if "float" in str(y.dtype)]
    return sum((y * (1 + i)).sin().sum() for i, y in enumerate(floats))


def check(ours, theirs, device, shape=(3, 9), orders=1):
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, dtype=torch.float64, generator=generator).requires_grad_() for _ in range(2)]
    marked = [onepass.tensor(x, device=device, requires_grad=True) for x in inputs]
    actual, expected = ours(*marked), theirs(*inputs)
    for _ in range(orders):
        actual = onepass.grad(loss_of(actual), marked, materialize_grads=True)
        expected = torch.autograd.grad(loss_of(expected), inputs, create_graph=True, materialize_grads=True)
        torch.testing.assert_close([torch.from_numpy(y.numpy()) for y in actual], expected)


@pytest.mark.parametrize("combine", CASES)
def test_scan(combine, device):
    states = CASES[combine][1]
    check(lambda *xy: onepass.scan(states(*xy), reducer_of(combine)), lambda *xy: looped(combine, states(*xy)), device)


@pytest.mark.parametrize("combine", CASES)
def test_reduce_over_two_axes(combine):
    states = CASES[combine][1]
    check(
        lambda *xy: onepass.reduce(states(*xy), reducer_of(combine), (0, 2)),
        lambda *xy: [y[:, -1] for y in looped(combine, [x.transpose(0, 1).flatten(1) for x in states(*xy)])],
        "sim",
        (2, 3, 4),
    )


@pytest.mark.parametrize("combine", [affine, rotations, exp_sum, product])
def test_second_derivatives(combine):
    states, reducer = CASES[combine][1], reducer_of(combine)
    check(lambda *xy: onepass.scan(states(*xy), reducer), lambda *xy: looped(combine, states(*xy)), "sim", (2, 5), 2)


@pytest.mark.parametrize("combine", [affine, exp_sum])
@pytest.mark.parametrize("reverse", [False, True])
def test_an_exclusive_scan_down_columns(combine, reverse):
    options, kept = {"dim": 0, "reverse": reverse, "exclusive": True}, slice(-1) if reverse else slice(1, None)
    check(
        lambda *xy: [y[kept] for y in onepass.scan(xy, reducer_of(combine), **options)],
        lambda *xy: looped(combine, xy, **options),
        "sim",
        (7, 3),
    )


@pytest.mark.parametrize("combine", [affine, exp_sum, welford])
def test_a_condition_and_an_initial_state(combine):
    states, kept = CASES[combine][1], [2, 3, 6]

    def ours(x, y):
        condition = onepass.tensor([i in kept for i in range(9)], device="sim")
        return onepass.reduce(states(x, y), reducer_of(combine), -1, init=states(y[:, 0], x[:, 1]), condition=condition)

    def theirs(x, y):
        pairs = zip(states(y[:, :1], x[:, 1:2]), states(x[:, kept], y[:, kept]), strict=True)
        return [member[:, -1] for member in looped(combine, [torch.cat(pair, 1) for pair in pairs])]

    check(ours, theirs, "sim")


def test_tied_maxima_share_one_gradient(device):
    x = onepass.tensor([2.0, 5, 5, 1, 5], device=device, requires_grad=True)
    greatest = onepass.Reducer("greatest", -INF, onepass.maximum)
    assert onepass.grad(onepass.reduce(x, greatest), [x])[0].tolist() == [0, 0.25, 0.25, 0, 0.5]


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3), (3, 1)])
def test_few_elements(shape):
    x = onepass.full(shape, 2.0).requires_grad_()
    for fold in (onepass.scan, functools.partial(onepass.reduce, dim=-1)):
        (slope,) = onepass.grad(fold((x,), reducer_of(product))[0].sum(), [x])
        assert slope.tolist() == torch.ones(shape).tolist()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_selective_scan_in_autograd(dtype, hardware, count):
    def layer(scan, u, delta, a, b, c):
        states = scan(((delta.float() * -a).exp(), delta.float() * b * u))[1]
        return (states * c).sum(2)

    shapes = (2, 4, 1, 700), (2, 4, 1, 700), (4, 8, 1), (2, 1, 8, 700), (2, 1, 8, 700)
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.rand(shape, generator=generator).to(hardware, dtype).requires_grad_() for shape in shapes]
    fused = onepass.jit(functools.partial(layer, lambda states: onepass.scan(states, reducer_of(affine))))
    loss, counted = fused(*inputs).sum(), count()
    actual = torch.autograd.grad(loss, inputs)
    assert counted.launches <= 8
    exact = layer(functools.partial(looped, affine), *(x.double() for x in inputs)).sum()
    torch.testing.assert_close(
        actual, torch.autograd.grad(exact, inputs), atol=1e-4, rtol=1e-4 if dtype == torch.float32 else 2e-2
    )
