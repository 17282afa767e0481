"""The bounds of the math functions, and exact arithmetic: for every float32 on a GPU, and densely on a CPU."""

import math
import operator

import pytest
import torch
import torch.nn.functional as F

import onepass

CHUNK = 1 << 26


def floats(device):
    """In chunks. An odd length leaves some elements outside the vectors."""
    step = 1 if device == "cuda" else 4099
    edges = [0, 2**-149, 2**-126, 0.5, 0.6, 1, 2, 87.5, 88.7, 104, 2**15, math.inf, math.nan]
    yield torch.tensor([*edges, *map(operator.neg, edges), math.pi], device=device)
    for first in range(-(1 << 31), 1 << 31, CHUNK * step):
        yield torch.arange(first, min(first + CHUNK * step, 1 << 31), step, device=device).int().view(torch.float32)


def worst_error(function, exact, device, unit):
    """In what `unit` gives for the arguments and exact results. NaN, and the sign of a zero, must be right."""
    fused, worst = onepass.jit(function), 0.0
    for x in floats(device):
        actual, expected = fused(x).double(), exact(x.double())
        assert torch.equal(actual.isnan(), expected.isnan())
        assert not ((x == 0) & (expected == 0) & (actual.signbit() != expected.signbit())).any()
        actual, expected = (y.clamp(-(2.0**128), 2.0**128) for y in (actual, expected))
        worst = max(worst, ((actual - expected).abs() / unit(x.double(), expected)).nan_to_num(0).max().item())
    print(f"{worst:.3g}")
    return worst


def ulp(x, y):
    return (y.abs().clamp(2.0**-126, 2.0**127).log2().floor() - 23).exp2()


def sigmoid(x):
    """As in PyTorch, it is 0 where exp(-x) overflows."""
    return x.sigmoid().where(~(x < -88.722836), 0)


@pytest.mark.parametrize("name", ["exp", "exp2", "log", "log2", "log1p", "sin", "cos", "tanh", "erf", "sigmoid"])
def test_functions_keep_to_4_ulp(name, hardware):
    exact = sigmoid if name == "sigmoid" else getattr(torch, name)
    assert worst_error(getattr(onepass, name), exact, hardware, ulp) <= 4


def gelu(x):
    return x * torch.special.erfc(-x / math.sqrt(2)) / 2


def gelu_by_tanh(x):
    return x * (math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)).sigmoid()


ACTIVATIONS = {
    "silu": (onepass.silu, lambda x: x * x.sigmoid()),
    "gelu": (onepass.gelu, gelu),
    "gelu by tanh": (lambda x: onepass.gelu(x, approximate="tanh"), gelu_by_tanh),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_keep_to_4_ulp_of_their_argument(name, hardware):
    assert worst_error(*ACTIVATIONS[name], hardware, lambda x, y: ulp(x, x)) <= 4


@pytest.mark.parametrize("name", [*ACTIVATIONS, "sigmoid", "tanh"])
def test_the_derivatives_of_activations(name, hardware):
    ours, exact = ACTIVATIONS.get(name) or (getattr(onepass, name), getattr(torch, name))
    x = torch.linspace(-30, 30, 200_001, device=hardware, requires_grad=True)
    actual, expected = (torch.autograd.grad(y.sum(), x)[0] for y in (onepass.jit(ours)(x), exact(x.double())))
    print(f"{(actual - expected).abs().max():.3g}")
    torch.testing.assert_close(actual, expected, atol=4e-6, rtol=0)


def test_gelu_in_float32_has_pytorchs_special_values_and_second_derivative(device):
    x = torch.tensor([-math.inf, -1e30, -8, -1, 0, 1, 8, 1e30, math.nan], dtype=torch.float64, requires_grad=True)
    ours = onepass.tensor(x.detach().float(), device=device, requires_grad=True)
    actual, expected = onepass.gelu(ours), F.gelu(x)
    for order in range(3):
        compared = slice(None) if order < 2 else slice(2, -2)
        torch.testing.assert_close(
            torch.tensor(actual.tolist())[compared], expected.float()[compared], equal_nan=True, atol=1e-6, rtol=0
        )
        (actual,), (expected,) = (
            onepass.grad(actual.sum(), [ours]),
            torch.autograd.grad(expected.sum(), x, create_graph=True),
        )


def assert_same_bits(actual, expected):
    """But for those of a NaN."""
    assert actual.dtype == expected.dtype
    assert (
        ((actual == expected) & (actual.signbit() == expected.signbit())) | (actual.isnan() & expected.isnan())
    ).all()


@pytest.mark.parametrize("shared", [False, True])
def test_division_is_correctly_rounded(shared, hardware):
    rows = 1 << (14 if hardware == "cuda" else 7)
    generator = torch.Generator(hardware).manual_seed(0)

    def draw(length, fields):
        """Each row has exponents of its own, so that most vectors stay off the slow path."""
        bits = torch.randint(1 << 32, (rows, length), device=hardware, generator=generator)
        exponents = torch.randint(256, (rows, 1), device=hardware, generator=generator) << 23
        return (bits & 0x807FFFFF | exponents | fields).int().view(torch.float32)

    divide = onepass.jit(operator.truediv)
    for ones in (0, 0x7FFF00, 0x7FFFFF):  # A reciprocal is hardest to round where the significand is all ones.
        x, d = draw(4099, 0), draw(1 if shared else 4099, ones)
        x[::5, ::7] *= 0
        assert_same_bits(divide(x, d), (x.double() / d.double()).float())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_arithmetic_on_pairs_of_16_bit_floats_is_exact(dtype, hardware):
    def arithmetic(a, b):
        return a + b, a - b, a * b, -a * b.abs(), (a.float() * b.float()).to(dtype)

    every = torch.arange(1 << 16, device=hardware).short().view(dtype)
    fused = onepass.jit(arithmetic)
    for others in every.view(-1, 1024) if hardware == "cuda" else [every[::1021]]:
        for a, b in [(every, others[:, None]), (every.repeat(len(others)), others.repeat_interleave(len(every)))]:
            for actual, expected in zip(fused(a, b), arithmetic(a, b), strict=True):
                assert_same_bits(actual, expected)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e8m0fnu])
def test_rounding_to_8_bits_is_pytorchs(dtype, hardware):
    fused = onepass.jit(lambda x: x.to(dtype))
    for x in floats(hardware):
        # Older versions of PyTorch do not saturate.
        saturated = x.where(~(x.abs() > 448), x.sign() * 448) if dtype == torch.float8_e4m3fn else x
        assert torch.equal(fused(x).view(torch.uint8), saturated.to(dtype).view(torch.uint8))


@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_the_first_extreme_among_neighbouring_floats(name, device):
    tiny, most = 2.0**-149, torch.finfo(torch.float32).max
    values = torch.tensor(
        [-math.inf, -most, -1 - 2**-23, -1, -tiny, -0.0, 0, tiny, 1, 1 + 2**-23, most, math.inf, math.nan]
    )
    first, second = torch.cartesian_prod(values, values).T
    x = first[:, None].repeat(1, 300)
    x[:, 5], x[:, 200] = second, second
    assert getattr(onepass.tensor(x, device=device), name)(-1).tolist() == getattr(x, name)(-1).tolist()


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32"])
def test_floats_of_any_size_become_integers_and_shift(dtype, device):
    x = torch.cat([torch.linspace(-300, 300, 96), torch.tensor([2.0**31, -(2.0**31) - 256, 3e9, 1e12] * 8)])
    ours, theirs = onepass.tensor(x, device=device).to(dtype), x.long().to(getattr(torch, dtype))
    assert ours.tolist() == theirs.tolist()
    assert ((ours << 3) ^ (ours >> 2)).tolist() == ((theirs << 3) ^ (theirs >> 2)).tolist()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("length", [1, 7, 5000])
def test_the_variance_of_equal_values_is_zero(length, dtype, device):
    values = [[torch.finfo(getattr(torch, dtype)).min], [0.1], [1e-40]]
    x = onepass.tensor(values, dtype=dtype, device=device).repeat(1, length).realize()
    assert x.float().var(-1, correction=0).tolist() == [0, 0, 0]


def test_the_mixed_derivative_of_xlogy_where_its_weight_is_zero():
    x, y = (onepass.tensor(values, requires_grad=True) for values in ([0.0, 0, 3], [-2.0, 4, 4]))
    (by_y,) = onepass.grad(onepass.xlogy(x, y).sum(), [y])
    assert onepass.grad(by_y.sum(), [x])[0].tolist() == [-0.5, 0.25, 0.25]
