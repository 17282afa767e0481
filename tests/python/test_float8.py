"""The 8-bit floats, and bitcast between widths."""

import itertools
import math

import pytest
import torch

import onepass

FLOAT8 = ["float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"]
pytestmark = pytest.mark.filterwarnings("ignore:.*Float8")


def ours(x, device):
    return onepass.from_dlpack(x).to(device)


def theirs(x):
    return torch.from_dlpack(x.to("cpu").contiguous())


def rounded(x, name):
    """PyTorch's conversion. Its older versions turn what is too large for e4m3 into NaN, where the newer saturate."""
    return (x.float().clamp(-448, 448).where(~x.isnan(), x.float()) if name == FLOAT8[0] else x).to(
        getattr(torch, name)
    )


def assert_same_bytes(actual, expected):
    assert actual.dtype == expected.dtype
    assert torch.equal(actual.view(torch.uint8), expected.contiguous().view(torch.uint8))


def assert_same_values(actual, expected):
    assert actual.dtype == expected.dtype
    torch.testing.assert_close(actual.double(), expected.double(), rtol=0, atol=0, equal_nan=True)


def every(name):
    return torch.arange(256).to(torch.uint8).view(getattr(torch, name))


@pytest.mark.parametrize("name", FLOAT8)
def test_rounding_gives_pytorchs_bits(name, device):
    """Every number of the format, every tie between two, and the neighbours of all those."""
    x = ((torch.arange(1 << 13) << 19)[:, None] + torch.tensor([-1, 0, 1])).int().flatten()[1:].view(torch.float32)
    assert_same_bytes(theirs(ours(x, device).to(name)), rounded(x, name))
    assert_same_bytes(theirs(onepass.tensor(x[~x.isnan()].tolist(), dtype=name)), rounded(x[~x.isnan()], name))


@pytest.mark.parametrize("name", FLOAT8)
def test_conversions_to_and_from_every_dtype(name, device):
    x, numbers = every(name).repeat(9)[:-1], torch.linspace(-127, 127, 999)
    for other in ("float16", "bfloat16", "float32", "float64", "bool", *FLOAT8):
        expected = rounded(x.float(), other)
        assert_same_values(theirs(ours(x, device).to(other)), expected)
    for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.int8, torch.int64, torch.bool):
        assert_same_bytes(theirs(ours(numbers.to(dtype), device).to(name)), numbers.to(dtype).to(x.dtype))
    for other in ("float16", "bfloat16"):
        assert_same_values(theirs(ours(x, device).to(other).to(name)), rounded(x.to(getattr(torch, other)), name))
    assert torch.tensor(ours(x, device).tolist()).nan_to_num().equal(x.float().nan_to_num())
    assert onepass.tensor(x).dtype == name


def test_quantizing_in_jit_is_one_kernel(hardware, count):
    def quantize(x):
        groups = x.float().reshape(x.shape[0], -1, 32)
        scale = (groups.abs().amax(-1, keepdim=True) / 448).log2().ceil().exp2().to(torch.float8_e8m0fnu)
        return (groups / scale.float()).to(torch.float8_e4m3fn), scale

    def restore(q, scale):
        return (q.float() * scale.float()).flatten(1).bfloat16()

    x = torch.randn(64, 256, generator=torch.Generator().manual_seed(0)).bfloat16().to(hardware)
    counted = count()
    results = onepass.jit(quantize)(x)
    assert counted.launches == 1
    for actual, expected in zip(results, quantize(x), strict=True):
        assert_same_bytes(actual, expected)
    assert_same_bytes(onepass.jit(restore)(*results), restore(*results))


OPS = {
    "arithmetic": lambda m, x: x * x.flip(0),
    "by a number": lambda m, x: x * 0.3,
    "math": lambda m, x: x.abs(),
    "maximum": lambda m, x: m.maximum(x, x.flip(1)),
    "where": lambda m, x: m.where(x < x.flip(1), x, x.flip(0)),
    "views": lambda m, x: m.cat([x.T[::3], x.T], 0),
    "gather": lambda m, x: x[x.argmax(0)],
    "amax": lambda m, x: x.amax(1),
    "amin": lambda m, x: x.amin(0),
    "any": lambda m, x: x.bool().any(1),
    "all": lambda m, x: x.bool().all(1),
    "cummax": lambda m, x: x.cummax(1)[0],
    "isinf": lambda m, x: x.isinf() | x.isnan(),
}


@pytest.mark.parametrize("name", FLOAT8)
@pytest.mark.parametrize("op", OPS)
def test_other_ops_compute_in_float32_and_round(op, name, device):
    codes = torch.randint(256, (8, 64), generator=torch.Generator().manual_seed(0))
    codes[0], codes[1], codes[2] = 0x80, 0, codes[2] % 100 + 1
    x = every(name)[codes]
    expected = OPS[op](torch, x.float())
    expected = rounded(expected, name) if expected.is_floating_point() else expected
    assert_same_values(theirs(OPS[op](onepass, ours(x, device))), expected)


def test_promotion_loses_nothing():
    for a, b in itertools.permutations([*FLOAT8, "float16", "bfloat16", "float32", "float64"], 2):
        if a in FLOAT8:
            x = onepass.from_dlpack(every(a))
            assert_same_values(theirs((x * onepass.ones(256, dtype=b)).double()), every(a).double())


def test_a_gradient_is_rounded_as_in_pytorch(hardware):
    def function(x):
        return x.to(torch.float8_e4m3fn).float() * 0.3

    x = torch.ones(5, device=hardware, requires_grad=True)
    assert torch.equal(*(torch.autograd.grad(f(x).sum(), x)[0] for f in (onepass.jit(function), function)))


def test_no_random_numbers_are_drawn():
    with pytest.raises(onepass.errors.DTypeError, match="cannot draw float8_e5m2"):
        onepass.rand(3, dtype="float8_e5m2")


@pytest.mark.parametrize("source", ["uint8", "float8_e5m2", "bfloat16", "int32", "float64"])
def test_bitcast_between_widths(source, device):
    x = torch.randint(256, (3, 2, 128), generator=torch.Generator().manual_seed(0)).byte().view(getattr(torch, source))
    for target in ("int8", "float8_e4m3fn", "int16", "float16", "float32", "int64"):
        for view in (lambda x: x, lambda x: x.transpose(0, 1)[..., 8:], lambda x: x[:0]):
            actual, expected = theirs(view(ours(x, device)).bitcast(target)), view(x).view(getattr(torch, target))
            assert actual.shape == expected.shape
            if expected.numel() > 0:
                assert_same_bytes(actual, expected)


def test_bitcast_of_bools_and_of_what_does_not_fit(device):
    flags = onepass.tensor([True, False, True, True], device=device)
    assert flags.bitcast("int32").tolist() == [0x01010001]
    assert flags.bitcast("int16").bitcast("bool").tolist() == flags.tolist()
    for x in (flags[:3], flags[0]):
        with pytest.raises(onepass.errors.DTypeError, match="last axis whose bytes are a multiple of 2"):
            x.bitcast("int16")
    assert onepass.tensor([math.pi], device=device).bitcast("uint8").bitcast("float32").item() == torch.tensor(math.pi)
