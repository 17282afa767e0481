"""Gradients of random programs of broadcasts, masks, gathers and reductions, whose sums the backward pass rewrites."""

import random

import pytest
import torch

import onepass

SHAPE = (2, 6, 64)

MOVES = [
    lambda a, b, dims, index: a + b,
    lambda a, b, dims, index: a - b,
    lambda a, b, dims, index: a * b,
    lambda a, b, dims, index: a * b,
    lambda a, b, dims, index: a * a,
    lambda a, b, dims, index: a / (b * b + 1),
    lambda a, b, dims, index: -a * 0.5,
    lambda a, b, dims, index: a.tanh().exp(),
    lambda a, b, dims, index: a.where(b > 0.1, 0),
    lambda a, b, dims, index: a.where(b > 0.1, b),
    lambda a, b, dims, index: a.sum(dims, keepdim=True) / 8,
    lambda a, b, dims, index: a - a.mean(dims, keepdim=True),
    lambda a, b, dims, index: a * (a.var(dims, correction=0, keepdim=True) + 1).rsqrt(),
    lambda a, b, dims, index: a.softmax(dims[0]),
    lambda a, b, dims, index: a.log_softmax(dims[-1]),
    lambda a, b, dims, index: a - a.logsumexp(dims, keepdim=True),
    lambda a, b, dims, index: a.expand(SHAPE).gather(2, index[..., :1]),
    lambda a, b, dims, index: a.expand(SHAPE).gather(2, index).mean(2, keepdim=True),
    lambda a, b, dims, index: a.expand(SHAPE).reshape(12, 64).log_softmax(1).reshape(SHAPE),
    lambda a, b, dims, index: ((c := a.expand(SHAPE).reshape(2, 2, -1)) - c.mean(2, keepdim=True)).reshape(SHAPE),
]


def program_of(seed):
    def program(index, *inputs):
        choose, values = random.Random(seed), list(inputs[::-1])
        for _ in range(choose.randint(3, 8)):
            dims = choose.choice([(2,), (2,), (2,), (1, 2), (0, 2), (1,)])
            values.append(choose.choice(MOVES)(values[-1], choose.choice(values), dims, index))
        return values[-1].sum(2) if choose.random() < 0.5 else values[-1], choose.choice(values).mean()

    return program


def slopes(grad, results, inputs):
    return grad(sum((y * 0.25).sin().sum() for y in results), inputs, materialize_grads=True)


@pytest.mark.parametrize("seed", range(24))
def test_a_random_program(seed):
    program, generator = program_of(seed), torch.Generator().manual_seed(seed)
    shapes = SHAPE, SHAPE, (6, 1), (64,), (2, 6, 1), ()
    inputs = [torch.randn(shape, dtype=torch.float64, generator=generator).requires_grad_() for shape in shapes]
    index = torch.randint(64, (2, 6, 3), generator=generator)
    expected = slopes(torch.autograd.grad, program(index, *inputs), inputs)

    if seed % 4 == 0:
        actual = slopes(torch.autograd.grad, onepass.jit(program)(index, *inputs), inputs)
    else:
        marked = [onepass.tensor(x, device="sim", requires_grad=True) for x in inputs]
        results = program(onepass.tensor(index, device="sim"), *marked)
        if seed % 2 == 0:
            onepass.realize(*results)
        onepass.realize(*(gradients := slopes(onepass.grad, results, marked)))
        actual = [torch.from_numpy(g.numpy()) for g in gradients]
    torch.testing.assert_close(actual, expected)
