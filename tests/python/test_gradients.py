"""onepass.grad against PyTorch in float64. A function takes the module, torch or onepass, and then its tensors."""

import math
import random

import pytest
import torch

import onepass
from onepass import Error

INF, NAN = math.inf, math.nan


def normal(*shape, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def doubles(values):
    return torch.tensor(values, dtype=torch.float64)


def derivatives(module, function, inputs, move, order):
    """The gradients of a weighted sum of the function's result, then those of a weighted sum of them, and so on."""
    leaves = [x.clone().requires_grad_() for x in inputs]
    results, found = [function(module, *leaves)], []
    for _ in range(order):
        loss = sum((y * move(normal(*y.shape, seed=1))).sum() for y in results)
        if module is onepass:
            results = onepass.grad(loss, leaves, materialize_grads=True)
        elif loss.requires_grad:
            results = torch.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
        else:
            results = list(map(torch.zeros_like, leaves))
        found += results
    return found


def check(functions, inputs, device, order=1):
    """All gradients are realized together, so that they share kernels."""
    moved = {}

    def move(x):
        return moved.setdefault((x.shape, x.numpy().tobytes()), onepass.tensor(x.numpy(), device=device))

    actual = {name: derivatives(onepass, f, list(map(move, inputs)), move, order) for name, f in functions.items()}
    onepass.realize(*(g for gradients in actual.values() for g in gradients))
    torch.testing.assert_close(
        {name: [torch.from_numpy(g.numpy()) for g in gradients] for name, gradients in actual.items()},
        {name: derivatives(torch, f, inputs, lambda x: x, order) for name, f in functions.items()},
        rtol=1e-11,
        atol=1e-13,
        equal_nan=True,
    )


def method(name, *args, **kwargs):
    return lambda m, x, *others: getattr(x, name)(*others, *args, **kwargs)


UNARY = {
    **{name: method(name) for name in ("neg", "abs", "square", "reciprocal", "round", "floor", "ceil", "trunc")},
    **{name: method(name) for name in ("exp", "exp2", "log", "log2", "log10", "log1p", "sqrt", "rsqrt")},
    **{name: method(name) for name in ("sin", "cos", "tan", "tanh", "erf", "sigmoid")},
    **{f"pow {n}": method("pow", n) for n in (0, 1, 2, 3, -1, -2, 0.5, -0.5, 2.5)},
    "exp10": lambda m, x: 10**x if m is torch else x.exp10(),
    "number to the power": lambda m, x: 2.5**x,
    "numbers": lambda m, x: (3 - x) * 0.5 + 2 / (x + 7),
    "clamp": method("clamp", -1, 1),
    "clamp below": method("clamp", min=0),
    "clamp above": method("clamp", max=0),
    "masked_fill": lambda m, x: x.masked_fill(x > 0, 2),
    "detach": lambda m, x: x * x.detach(),
    "through integers": lambda m, x: x * (x > 0).long(),
}

BINARY = {
    **{name: method(name) for name in ("add", "sub", "mul", "div", "pow", "fmod", "remainder", "xlogy")},
    **{name: method(name) for name in ("maximum", "minimum", "copysign")},
    **{mode: method("div", rounding_mode=mode) for mode in ("floor", "trunc")},
    "where": lambda m, x, y: m.where(x < y, x, y),
    "clamp below": lambda m, x, y: x.clamp(min=y),
    "clamp above": lambda m, x, y: x.clamp(max=y),
    "clamp": lambda m, x, y: x.clamp(y, 1 - y),
}


def test_functions_of_one_tensor(hardware):
    check(UNARY, [doubles([0.0, -0.0, 1, -1, 0.5, -2.5, 0.3, 7, 800, -800])], hardware)


def test_functions_of_two_at_ties_and_zeros(hardware):
    values = doubles([0, 1, -1, 0.1, 0.5, 2, -3.5])
    check(BINARY, [x.contiguous() for x in torch.meshgrid(values, values, indexing="ij")], hardware)


def test_nan_and_infinities(hardware):
    values = doubles([NAN, INF, -INF, 0, 1])
    functions = {name: BINARY[name] for name in ("maximum", "minimum", "where", "clamp below", "mul")}
    functions |= {name: lambda m, x, y, f=UNARY[name]: f(m, x) for name in ("abs", "sigmoid", "tanh", "exp", "clamp")}
    check(functions, [x.contiguous() for x in torch.meshgrid(values, values, indexing="ij")], hardware)


def test_second_derivatives_of_elementwise_functions(hardware):
    functions = {name: BINARY[name] for name in ("mul", "div", "pow", "xlogy")}
    for name in ("sigmoid", "tanh", "erf", "rsqrt", "pow -2", "clamp"):
        functions[name] = lambda m, x, y, f=UNARY[name]: f(m, x) * y
    check(functions, [normal(9).abs(), normal(9, seed=2).abs()], hardware, order=2)


def test_derivatives_of_a_power_past_its_degree():
    check({n: method("pow", n) for n in (0, 4)}, [doubles([0, -2])], "sim", order=6)


def test_broadcasting(device):
    check({"": lambda m, x, y, z: x * y / z}, [normal(3, 1, 4), normal(5, 1), normal()], device)


def norm(order):
    name = {1: "l1_norm", 2: "l2_norm", INF: "inf_norm"}[order]
    return lambda m, x, dim: torch.linalg.vector_norm(x, order, dim) if m is torch else getattr(x, name)(dim)


OPERATORS = {
    **{name: method(name) for name in ("sum", "mean", "prod", "amax", "amin", "var", "std", "logsumexp")},
    **{name: method(name) for name in ("softmax", "log_softmax", "cumsum", "cumprod")},
    **{f"norm {order}": norm(order) for order in (1, 2, INF)},
    "var_mean": lambda m, x, dim: m.mul(*m.var_mean(x, dim, correction=0, keepdim=True)),
    "max": lambda m, x, dim: x.max(dim).values,
    "min": lambda m, x, dim: x.min(dim, keepdim=True).values,
}
EDGES = doubles(
    [
        [0.5, -1.5, 2, 0.25, 3],
        [2, -2, 2, 1, -2],  # Ties.
        [3, 0, -1, 2, 0.5],  # One zero,
        [1.5, 0, 2, 0, -1],  # two,
        [0, 2, 3, -1, 0.5],  # the first,
        [0, 0, 0, 0, 0],  # and all.
        [4, 4, 4, 4, 4],
    ]
)


def along(dim, names=OPERATORS):
    return {name: lambda m, x, f=OPERATORS[name]: f(m, x, dim) for name in names}


def test_operators_at_ties_and_zeros(device):
    check(along(-1), [EDGES], device)


def test_operators_along_other_axes(hardware):
    check(along(0, ["prod", "cumprod", "cumsum", "softmax", "max"]), [EDGES.T.contiguous()], hardware)
    check(along([0, 2], ["mean", "amax", "std", "logsumexp", "norm 2"]), [normal(3, 4, 5)], hardware)


def test_operators_on_one_element_or_none(hardware):
    names = [name for name in OPERATORS if name not in ("var", "std")]
    check(along(0, names), [doubles(-1.5)], hardware)
    check(along(0, ["sum", "prod", "softmax", "cumprod"]), [normal(0, 3)], hardware)


def test_masked_and_bad_rows(hardware):
    rows = doubles([[1, -INF, 2], [-INF, -INF, -INF], [1, NAN, 2], [1e4, 1e4 + 1, 1e4 - 1]])
    check(along(-1, ["softmax", "log_softmax", "logsumexp", "amax", "max"]), [rows], hardware)


def test_the_extreme_of_all_elements_at_nan(hardware):
    for row in ([2, NAN, 3], [NAN, NAN, 1], [INF, INF, -INF]):
        check({name: method(name) for name in ("max", "min", "amax")}, [doubles(row)], hardware)


def test_products_at_nan_and_infinities(hardware):
    no_zero = [[2, INF, 3, 1], [2, NAN, 3, 1], [NAN, NAN, 1, 2], [1, 2, 3, -INF]]
    zeros = [[0, INF, 3, 1], [2, 0, NAN, 1], [3, INF, 0, 2], [0, 2, 0, NAN], [NAN, 0, 0, 1]]
    for rows in (no_zero, no_zero + zeros):
        for name in ("prod", "cumprod"):
            x, ours = doubles(rows).requires_grad_(), onepass.tensor(rows, "float64", hardware).requires_grad_()
            (expected,) = torch.autograd.grad(getattr(x, name)(-1).sum(), x)
            (actual,) = onepass.grad(getattr(ours, name)(-1).sum(), ours)
            torch.testing.assert_close(torch.from_numpy(actual.numpy()), expected, equal_nan=True)


def test_many_indices_into_a_long_axis(hardware):
    def draw(high, *shape):
        return torch.randint(high, shape, generator=torch.Generator().manual_seed(0)).tolist()

    rows, columns = draw(40, 1000), draw(5001, 1000)
    crowded = [0] * 300 + [40 * 5001 - 1] * 300 + list(range(5, 429))
    batch = [draw(100_020, 700), [7] * 700]
    functions = {
        "pairs": lambda m, x: x[index(m, x, rows), index(m, x, columns)],
        "crowded": lambda m, x: x.flatten()[index(m, x, crowded)],
        "rows": lambda m, x: x.reshape(-1, 3).index_select(0, index(m, x, columns)),
        "batch": lambda m, x: x.reshape(2, -1).gather(1, index(m, x, batch)),
    }
    x = onepass.empty(40, 5001, device=hardware).requires_grad_()
    for function in functions.values():
        plan = onepass.explain(*onepass.grad(function(onepass, x).sum(), x))
        assert sum(kernel.rows * kernel.length for kernel in plan.kernels) < 20 * x.numel()
    check(functions, [normal(40, 5001)], hardware)


def test_second_derivatives_of_operators(hardware):
    check(along(-1, ["prod", "cumprod"]), [EDGES], hardware, order=2)
    check(along(-1, ["softmax", "log_softmax", "logsumexp", "std", "norm 2"]), [normal(7, 5)], hardware, order=2)


def pad(m, x, widths):
    return (torch.nn.functional if m is torch else m).pad(x, widths, value=2)


def index(m, x, values):
    return m.tensor(values, device=x.device)


def overwrite(m, x):
    y = x * 2
    early = y + 1
    y[1:, ::2] = x[:3, 1:4, :1].exp()
    y[0] *= 3
    y[y > 1] = 0.5
    return y * early


def overwrite_at(m, x):
    y, value = x * 2, x[:2, :3, :1].exp()
    if m is torch:
        y[1::2, 2:5] = value
    else:
        y[1::2].assign_at(1, index(m, x, 2), value)
    return y


MOVES = {
    "permute": lambda m, x: x.permute(2, 0, 1).reshape(10, -1),
    "expand": lambda m, x: x[:, None, 1:2].expand(2, 4, 3, 7, 5),
    "flip": lambda m, x: x[1::2, :, 1:].flip([0, 2]),
    "select": lambda m, x: x[2, 3, 4] * x[:, -1].narrow(0, 1, 2),
    "empty": lambda m, x: x[2:2],
    "pad": lambda m, x: pad(m, x, [2, -1, 0, 3]),
    "cat": lambda m, x: m.cat([x[:, :2], x.exp(), x[:, 3:]], 1),
    "stack": lambda m, x: m.stack([x[0], x[1] * x[0]], -1),
    "gather": lambda m, x: x.gather(1, index(m, x, [[[0, 5], [0, 2], [3, 5]]])),
    "index_select": lambda m, x: x.index_select(-1, index(m, x, [4, 0, 4, 4, 1, 0, 2])),
    "index": lambda m, x: x[[0, 3, 0], :, [-1, 2, -1]],
    "assign": overwrite,
    "assign_at": overwrite_at,
}


def test_views_and_indexing(hardware):
    check(MOVES, [normal(4, 6, 5)], hardware)


def test_second_derivatives_of_views_and_indexing():
    names = ("flip", "pad", "index_select", "assign", "assign_at")
    squared = {name: lambda m, x, f=MOVES[name]: f(m, x) ** 2 for name in names}
    check(squared, [normal(4, 6, 5)], "sim", order=2)


def test_a_result_that_takes_no_element_gives_zeros():
    x = onepass.ones(2, 3, device="sim").requires_grad_()
    for y in (x[[]], onepass.cat([x[:0], x[:0]], 1), onepass.cat([x[0, :0]]), onepass.pad(x, [-3, 1])):
        assert onepass.grad(y.sum(), x)[0].tolist() == [[0, 0, 0]] * 2


def test_random_chains_of_views():
    def chain(m, x, seed):
        rng = random.Random(seed)
        for _ in range(rng.randint(1, 5)):
            step, axis = rng.choice("sssprfe"), rng.randrange(x.ndim)
            if step == "s":
                start = rng.randrange(x.shape[axis])
                key = slice(start, rng.randint(start + 1, x.shape[axis]), rng.randint(1, 3))
                x = x[(slice(None),) * axis + (key,)]
            elif step == "p":
                x = x.permute(rng.sample(range(x.ndim), x.ndim))
            elif step == "r":
                x = x.reshape(rng.choice([n for n in range(1, 13) if x.numel() % n == 0]), -1)
            else:
                x = x.flip([axis]) if step == "f" else x[None].expand(2, *x.shape).transpose(0, axis)
        return x

    check({seed: lambda m, x, seed=seed: chain(m, x, seed) for seed in range(100)}, [normal(5, 6, 4)], "sim")


@pytest.mark.parametrize("seed", range(4))
def test_random_chains_of_writes_and_reads(seed):
    def chain(m, x):
        rng = random.Random(seed)

        def part(like=None):
            keys = [(rng.randrange(6),), (slice(None), rng.randrange(6))]
            keys += [(rng.randrange(6), slice(rng.randrange(2), None, 2)), (slice(3, None), rng.randrange(6))]
            kind = rng.randrange(4) if like is None else like // 2 * 2 + rng.randrange(2)
            return kind, keys[kind]

        y, total = x * 2, 0
        for _ in range(12):
            kind, key = part()
            value = rng.choice([x, y])[part(kind)[1]].clone()
            y[key] = (value * x[key]).sin() + (y[key] if rng.random() < 0.3 else 0)
            total = total + rng.choice([y, y[part()[1]], x]).clone().square().sum()
        return y * total / 1000

    x = normal(6, 6, 128)  # Large enough that its readers are computed before each write.
    leaves = x.clone().requires_grad_(), onepass.tensor(x.numpy(), device="sim").requires_grad_()
    (expected,) = torch.autograd.grad(chain(torch, leaves[0]).sum(), leaves[0])
    (actual,) = onepass.grad(chain(onepass, leaves[1]).sum(), leaves[1])
    torch.testing.assert_close(torch.from_numpy(actual.numpy()), expected)


def test_matrix_products(device):
    shapes = [((3, 4), (4, 5)), ((4,), (2, 4, 3)), ((2, 3, 4), (4,)), ((2, 1, 3, 4), (5, 4, 2))]
    for left, right in shapes if device == "sim" else shapes[-1:]:
        check({"": lambda m, a, b: (a @ b).tanh()}, [normal(*left), normal(*right, seed=2)], device, order=2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_a_narrow_gradient_is_rounded_once(dtype):
    x, g = normal(6, 40).to(dtype), normal(6, 40, seed=1).to(dtype)
    for function in (method("tanh"), method("log_softmax", -1), lambda m, x: x.double().sin()):
        wide, leaf = x.double().requires_grad_(), onepass.from_dlpack(x).to("sim").requires_grad_()
        (expected,) = torch.autograd.grad(function(torch, wide), wide, g.double())
        y = function(onepass, leaf)
        (actual,) = onepass.grad(y, leaf, onepass.from_dlpack(g).to("sim", y.dtype))
        actual = torch.from_dlpack(actual.cpu())
        assert actual.dtype == dtype
        slack = 16 * torch.finfo(torch.float32).eps
        torch.testing.assert_close(actual.double(), expected, rtol=torch.finfo(dtype).eps / 2, atol=slack)


def test_the_names_in_python():
    x = onepass.tensor([1.0, 2.0], device="sim")
    assert not x.requires_grad
    assert x.requires_grad_() is x
    assert (x * 2).requires_grad and not (x > 2).requires_grad and not onepass.detach(x).requires_grad
    assert [g.tolist() for g in onepass.grad((x * x).sum(), inputs=(x, x[1]))] == [[2, 4], 4]
    assert onepass.grad(x * x, x, grad_outputs=x)[0].tolist() == [2, 8]
    x.requires_grad = False
    with pytest.raises(Error, match="does not require grad"):
        onepass.grad(x.sum(), [x])
