"""What PyTorch's samples leave out of the composed functions: accuracy, extreme values, kernels and bad arguments."""

import math

import pytest
import torch
import torch.nn.functional as F

import onepass
from onepass import errors

MATH = ["expm1", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"]
SPECIAL = [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, 1e-40, 89.0, -89.0, 710.0, 3e38, -3e38]


def run(f, device, *arguments, **keywords):
    return torch.from_numpy(f(*(onepass.tensor(x, device=device) for x in arguments), **keywords).numpy())


def spread(dtype, count):
    """Values of every magnitude, and many between -2 and 2 and next to 1."""
    torch.manual_seed(0)
    uniform = torch.rand(4, count, dtype=torch.float64) * 2 - 1
    reach = math.log2(torch.finfo(dtype).max)
    parts = [uniform[0] * 2, uniform[1] * 30, 1 + uniform[2] ** 9, uniform[0].sign() * (uniform[3] * reach).exp2()]
    return torch.cat([*parts, torch.tensor(SPECIAL, dtype=torch.float64)]).to(dtype)


def assert_within_ulps(actual, exact, ulps):
    rounded, limits = exact.to(actual.dtype), torch.finfo(actual.dtype)
    finite = rounded.isfinite()
    torch.testing.assert_close(actual[~finite], rounded[~finite], equal_nan=True)
    assert torch.equal(actual[exact == 0].signbit(), exact[exact == 0].signbit())
    step = torch.ldexp(torch.tensor(limits.eps, dtype=torch.float64), exact.abs().clamp(min=limits.tiny).frexp()[1] - 1)
    assert ((actual - exact).abs() / step)[finite].max() <= ulps


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", [*MATH, "atan2"])
def test_math_keeps_to_4_ulp(name, dtype, hardware):
    arguments = [spread(dtype, 50_000)]
    if name == "atan2":
        pairs = torch.cartesian_prod(*[torch.tensor(SPECIAL, dtype=dtype)] * 2).T
        arguments = [torch.cat([arguments[0], pairs[0]]), torch.cat([arguments[0].roll(777), pairs[1]])]
    # One by one, PyTorch calls the C library, which does not overflow early as its vector code does.
    exact = getattr(torch, name)(*(torch.stack([x.double()] * 2, -1)[:, 0] for x in arguments))
    assert_within_ulps(run(getattr(onepass, name), hardware, *arguments), exact, 4)


@pytest.mark.parametrize("name", ["relu", "silu", "gelu", "softplus", "logsigmoid", *MATH])
def test_values_and_gradients_at_the_edges(name, device):
    x = torch.tensor(
        [-1e4, -100, -21, -1, -1e-20, 0, 1e-20, 1, 19, 21, 100, 1e4], dtype=torch.float64, requires_grad=True
    )
    expected = (getattr(F, name, None) or getattr(torch, name))(x)
    ours = onepass.tensor(x, device=device, requires_grad=True)
    y = getattr(onepass, name)(ours)
    # PyTorch adds 1 to expm1 for its derivative, which loses the smallest.
    for actual, wanted, atol in (
        (y, expected, 0),
        (*onepass.grad(y.sum(), ours), *torch.autograd.grad(expected.sum(), x), 1e-15),
    ):
        torch.testing.assert_close(
            torch.from_numpy(actual.numpy()), wanted.detach(), equal_nan=True, rtol=1e-12, atol=atol
        )


def test_each_layer_is_one_kernel_that_reads_its_input_once():
    x, weight = (onepass.empty(shape, dtype="bfloat16", device="sim") for shape in ((512, 4096), (4096,)))
    labels = onepass.empty(512, dtype="int64", device="sim")
    for results in (
        [onepass.rms_norm(onepass.silu(x), [4096], weight)],
        [onepass.layer_norm(x, [4096], weight, weight)],
        [onepass.cross_entropy(x, labels, reduction="none")],
        [onepass.cross_entropy(x, labels, reduction="none", label_smoothing=0.1)],
        [x.vector_norm(3, -1)],
        [x.tril().softmax(-1)],
        [x.logcumsumexp(-1)],
        x.cummax(-1),
    ):
        (kernel,) = onepass.explain(*results).kernels
        assert kernel.bytes_read < 1.1 * 2 * x.numel(), kernel.name


def test_cross_entropy_ignores_rows_and_takes_masks(device):
    x = torch.randn(4, 300).bfloat16() + 100
    x[:, 200:] = -math.inf
    labels = torch.tensor([3, -100, 199, 0])
    x[1] = math.nan
    expected = F.cross_entropy(x.float(), labels).bfloat16().float()
    torch.testing.assert_close(run(onepass.cross_entropy, device, x, labels), expected, rtol=2**-7, atol=0)
    assert run(onepass.cross_entropy, device, x, torch.full((4,), -100)).isnan()


@pytest.mark.parametrize("length", [7, 5000])
@pytest.mark.parametrize("name", ["cummax", "cummin"])
def test_running_extremes_with_ties_and_nans(name, length, device):
    torch.manual_seed(0)
    x = (torch.randn(3, length).cumsum(1) / 3).round().double()
    x[1, :3], x[2, [length // 2, -2]] = -math.inf if name == "cummax" else math.inf, math.nan
    ours, weights = onepass.tensor(x, device=device, requires_grad=True), torch.randn_like(x)
    expected, actual = getattr(x.requires_grad_(), name)(1), getattr(ours, name)(1)
    gradients = (
        torch.autograd.grad(expected.values, x, weights),
        onepass.grad(actual.values, ours, onepass.tensor(weights, device=device)),
    )
    for wanted, found in zip([*expected, *gradients[0]], [*actual, *gradients[1]], strict=True):
        torch.testing.assert_close(torch.from_numpy(found.numpy()), wanted, equal_nan=True)


def test_logcumsumexp_with_infinities_and_a_wide_range(device):
    torch.manual_seed(0)
    x = torch.randn(4, 3000) * 30 + torch.linspace(-1000, 1000, 3000)
    x[1, :700], x[2, 5], x[3, 9] = -math.inf, math.inf, math.nan
    expected = x.double().logcumsumexp(1).float()
    torch.testing.assert_close(run(onepass.logcumsumexp, device, x, dim=1), expected, equal_nan=True)


@pytest.mark.parametrize("f", [onepass.logcumsumexp, lambda x: x.cummax().values])
def test_the_gradients_of_scans_are_linear_in_their_length(f):
    x = onepass.empty(4, 100_000, device="sim", requires_grad=True)
    kernels = onepass.explain(*onepass.grad(f(x), x, x.detach())).kernels
    assert sum(kernel.rows * kernel.length for kernel in kernels) <= 4 * x.numel()


def test_searchsorted_in_a_long_row(device):
    torch.manual_seed(0)
    row = torch.cat([torch.randn(1000).round(decimals=1), torch.tensor([math.inf, math.nan])]).sort().values
    values = torch.cat([torch.randn(200).round(decimals=1), torch.tensor(SPECIAL)])
    for right in (False, True):
        assert torch.equal(
            run(onepass.searchsorted, device, row, values, right=right), torch.searchsorted(row, values, right=right)
        )
    narrow = onepass.tensor([1, 200], "uint8", device)
    assert [onepass.searchsorted(narrow, value).item() for value in (-1, 1.5, 300)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 1, 6, 5)]),
        ("...ij,...j", [(2, 1, 3, 4), (5, 4)]),
        ("ij,jk,ki->", [(2, 3), (3, 4), (4, 2)]),
        ("iiB,Bj...->j", [(3, 3, 2), (2, 4, 5)]),
        ("bA, c", [(2, 3), (4,)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        ("ij,jk->ki", [(2, 1), (5, 3)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [torch.randn(shape, dtype=torch.float64) for shape in shapes]
    torch.testing.assert_close(
        run(lambda *x: onepass.einsum(equation, *x), "sim", *operands), torch.einsum(equation, *operands)
    )


def test_pieces_are_views_and_repeats_are_copies():
    x = onepass.zeros(2, 3, device="sim")
    x.chunk(2, 1)[1].assign(1)
    x.unbind()[0].split([1, 2])[0].assign(2)
    for copy in (
        x.repeat(1, 1),
        x.repeat_interleave(1, 0),
        x.roll(0),
        x.roll(3, 1),
        x.triu(-5),
        x.pad([0, 0], "reflect"),
    ):
        copy.assign(9)
    assert x.tolist() == [[2, 0, 1], [0, 0, 1]]


def test_numpys_keywords():
    x = onepass.ones(2, 3, device="sim")
    for y in (x.sum(axis=1, keepdims=True), x.var(dim=1, keepdims=True), onepass.max(x, axis=1, keepdim=True).values):
        assert y.shape == (2, 1)
    assert onepass.cat([x, x], axis=1).shape == (2, 6)
    with pytest.raises(TypeError):
        x.sum(dim=0, axis=1)


def integers(*values):
    return onepass.tensor(values, device="sim")


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda x: onepass.one_hot(integers(0, 3), 3).tolist(), errors.IndexError, "3"),
        (lambda x: onepass.one_hot(integers(-1)).tolist(), errors.IndexError, "-1"),
        (lambda x: onepass.cross_entropy(x, integers(0, 3)).item(), errors.IndexError, "3"),
        (lambda x: onepass.cross_entropy(x, integers(0)), errors.ValueError, "shape"),
        (lambda x: onepass.cross_entropy(x, x, reduction="max"), errors.ValueError, "'mean', 'sum', 'none'"),
        (lambda x: onepass.rms_norm(x, [2]), errors.ValueError, "last sizes"),
        (lambda x: onepass.layer_norm(x, [3], x), errors.ValueError, "weight"),
        (lambda x: x.split([1, 1], 1), errors.ValueError, "divide up"),
        (lambda x: x.split(0), errors.ValueError, "size 0"),
        (lambda x: x.repeat(2), errors.ValueError, "each axis"),
        (lambda x: x.repeat_interleave(integers(2, -1), 0), errors.ValueError, "negative"),
        (lambda x: x.repeat_interleave(integers(2, 2), 0, output_size=3).tolist(), errors.IndexError, "index"),
        (lambda x: x.roll([1, 1], 0), errors.ValueError, "one shift"),
        (lambda x: x.pad([3, 0], "reflect"), errors.ValueError, "too short"),
        (lambda x: x.long().add(1, alpha=0.5), errors.DTypeError, "alpha"),
        (lambda x: onepass.einsum("ij,ji", x, x), errors.ValueError, "sizes 2 and 3"),
        (lambda x: onepass.einsum("ii", x), errors.ValueError, "differ"),
        (lambda x: onepass.einsum("ij->k", x), errors.ValueError, "'k'"),
        (lambda x: onepass.einsum("i", x), errors.ValueError, "each axis"),
        (lambda x: onepass.einsum("i.j", x), errors.ValueError, "cannot read"),
    ],
)
def test_bad_arguments(call, kind, words):
    with pytest.raises(kind, match=words):
        call(onepass.ones(2, 3, device="sim").realize())
