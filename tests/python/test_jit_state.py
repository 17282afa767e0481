"""jit functions that write to their arguments and to outside tensors."""

import copy

import numpy as np
import pytest
import torch

import onepass


def draw(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def whole(x, y):
    x.mul_(2).add_(y)
    return x.sum(-1)


def parts(x, y):
    before = x.sum(0)
    x[0] = y[1]
    between = x.amax(0)
    x[:, 1] += 3
    x[1:] = x[:-1] * 1
    return before, between, x * 2


def swapped(x, y):
    kept = x.clone()
    x[:] = y
    y[:] = kept


def overwritten(x, y):
    x[1] = 5
    total = x.sum()
    x[:] = y
    x[2, 3] = total
    return total


def branching(x, y):
    x[0] = 1
    other = x.clone()
    other[1] = 2
    x[2] = other[1] + y[0]
    return other


def around_another_op(x, y):
    x[0] += 1
    y[:] = torch.special.bessel_j0(x)
    x[1] = y[0]
    return y * x


LAYOUTS = {
    "dense": lambda x: x[:4, :6].clone(),
    "transposed": lambda x: x[:6, :4].clone().T,
    "gaps": lambda x: x[1::2, 1:7],
}


@pytest.mark.parametrize("function", [whole, parts, swapped, overwritten, branching, around_another_op])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_writes_to_arguments(function, layout):
    ours, theirs = draw(8, 8), draw(8, 8)
    jitted = onepass.jit(function)
    arguments = [(LAYOUTS[layout](memory), draw(4, 6, seed=1)) for memory in (ours, theirs)]
    for _ in range(3):
        torch.testing.assert_close(jitted(*arguments[0]), function(*arguments[1]))
        torch.testing.assert_close((ours, arguments[0]), (theirs, arguments[1]))


def test_a_cache_is_written_only_where_it_changes():
    @onepass.jit(dynamic="at")
    def step(cache, row, at):
        cache[0, at] = row
        cache[1, at] = -row
        return cache

    cache = torch.zeros(2, 1000, 8)
    assert sum(kernel.bytes_written for kernel in step.explain(cache, draw(8), 0).kernels) < 100
    assert step(cache, draw(8), 3) is cache
    plans = onepass.stats().plans
    assert step(cache, draw(8), 998) is cache
    assert onepass.stats().plans == plans
    assert torch.equal(cache[:, [3, 998]], torch.stack([draw(8), -draw(8)])[:, None].expand(2, 2, 8))
    assert cache.count_nonzero() == 32


def test_an_optimizer_updates_in_place():
    @torch.no_grad()
    def adam(parameters, gradients, means, squares):
        for p, g, m, v in zip(parameters, gradients, means, squares, strict=True):
            m.lerp_(g, 0.1)
            v.mul_(0.99).addcmul_(g, g, value=0.01)
            p.addcdiv_(m, v.sqrt() + 1e-8, value=-0.1)

    def state():
        parameters = [draw(5, 3).requires_grad_(), draw(7).requires_grad_()]
        return parameters, *([f(p.detach()) for p in parameters] for f in (torch.cos, torch.sin, torch.exp))

    ours, theirs, jitted = state(), state(), onepass.jit(adam)
    launches = onepass.stats().launches
    for _ in range(3):
        jitted(*ours)
        adam(*theirs)
    torch.testing.assert_close(ours, theirs)
    assert onepass.stats().launches - launches <= 3 * 2


def test_outside_tensors_beside_a_gradient():
    class Centred(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(draw(4))
            self.register_buffer("mean", torch.ones(4))

        def forward(self, x):
            y = x * self.mean * self.weight
            self.mean[1:] += y.detach().mean(0)[1:]
            return y * self.mean.clone() if not y.requires_grad else y.detach() * self.weight

    ours = Centred()
    theirs, jitted = copy.deepcopy(ours), onepass.jit(ours)
    for needs_grad in (True, False, True, False):
        with torch.set_grad_enabled(needs_grad):
            results = jitted(draw(3, 4)), theirs(draw(3, 4))
        if needs_grad:
            sum(results).sum().backward()
        torch.testing.assert_close(*results)
        torch.testing.assert_close((ours.mean, ours.weight.grad), (theirs.mean, theirs.weight.grad))


def test_autograd_learns_of_a_write():
    double = onepass.jit(lambda x: x.mul_(2))
    x, w = draw(3), draw(3).requires_grad_()
    y = (x * w).sum()
    double(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()

    onepass.jit(lambda x, w: x.add_(w * w))(x, w)
    torch.testing.assert_close(torch.autograd.grad(x.sum(), w)[0], 2 * w)


def test_under_torch_compile():
    jitted = onepass.jit(parts)
    compiled = torch.compile(lambda x, y: jitted(x, y * 2), fullgraph=True, backend="aot_eager")
    ours, theirs = draw(4, 6), draw(4, 6)
    torch.testing.assert_close((compiled(ours, draw(4, 6)), ours), (parts(theirs, draw(4, 6) * 2), theirs))


def test_arrays_that_share_memory():
    @onepass.jit
    def add(x, y):
        x += y

    x = torch.arange(12.0).view(3, 4)
    add(*x.chunk(2, -1))
    assert x[2].tolist() == [18, 20, 10, 11]
    for needs_grad in (False, True):
        with pytest.raises(ValueError, match="overlaps"):
            onepass.jit(lambda x, y, w: x.add_(y) * w)(x[1:], x[:-1], torch.ones((), requires_grad=needs_grad))
    with pytest.raises(ValueError, match="overlap"):
        add(x[0].expand(3, 4), torch.ones(3, 4))
    assert x[2].tolist() == [18, 20, 10, 11]


def test_a_copy_that_stands_for_a_view_is_not_read_after_a_write():
    @onepass.jit
    def stale(x, i):
        row = x[i]
        x += 1
        return row * 2

    with pytest.raises(onepass.Error, match="cannot follow a write"):
        stale(draw(3, 2), torch.tensor(1))


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[::-2, 1:]])
def test_numpy(view):
    def function(x):
        first, flat = x[0, 0], x.flatten()
        x[0, 0] = x[1, 1]
        x[1, 1] = first
        flat[2] = 9
        x[1] *= 2
        return flat

    ours, theirs = draw(4, 4).numpy(), draw(4, 4).numpy()
    jitted = onepass.jit(function)
    for _ in range(2):
        np.testing.assert_array_equal(jitted(view(ours)), function(view(theirs)))
        np.testing.assert_array_equal(ours, theirs)
    ours.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        jitted(view(ours))


@pytest.mark.parametrize("seed", range(12))
def test_random_reads_and_writes(seed):
    rng = np.random.default_rng(seed)

    def window(rows, columns):
        top, left = rng.integers(7 - rows), rng.integers(7 - columns)
        return int(rng.integers(2)), (slice(int(top), int(top + rows)), slice(int(left), int(left + columns)))

    sizes = [[int(size) for size in rng.choice([1, 3, 6], 2)] for _ in range(6)]
    moves = [(window(*size), window(*size), window(*size), int(rng.integers(3))) for size in sizes]

    def function(*arrays):
        seen = []
        for (to, target), (a, first), (b, second), kind in moves:
            seen.append(arrays[b][second] + 1)
            arrays[to][target] = arrays[a][first] * 2 + (seen[-1] if kind == 0 else seen[-1].sum() if kind == 1 else 1)
        return seen[::2]

    ours, theirs = ([torch.arange(36).view(6, 6), -torch.arange(36).view(6, 6)] for _ in range(2))
    torch.testing.assert_close((onepass.jit(function)(*ours), ours), (function(*theirs), theirs))


def test_foreach_ops_update_lists_in_place(hardware):
    def step(weights, gradients, averages):
        norms = torch._foreach_norm(gradients)
        scaled = torch._foreach_div(gradients, torch.stack(norms).sum())
        torch._foreach_lerp_(averages, scaled, 0.1)
        torch._foreach_maximum_(averages, -0.05)
        torch._foreach_mul_(weights, [0.9, 0.8])
        torch._foreach_addcdiv_(weights, averages, torch._foreach_pow(2.0, scaled), [-0.1, -0.2])
        torch._foreach_add_(weights, scaled, alpha=-0.01)
        torch._foreach_zero_(gradients)
        return norms

    def state():
        torch.manual_seed(0)
        return [[torch.randn(shape, device=hardware) for shape in ((5, 7), (33,))] for _ in range(3)]

    ours, theirs = state(), state()
    torch.testing.assert_close(onepass.jit(step)(*ours), step(*theirs))
    torch.testing.assert_close(ours, theirs)
