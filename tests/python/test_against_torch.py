"""Every operator against PyTorch in float64, over seeded shapes, dtypes, axes and strides.

ONEPASS_TEST_CASES sets the number of cases for each operator and device, and ONEPASS_TEST_SEED the seed.
"""

import math
import os
import random
import warnings

import pytest
import torch

import onepass

CASES = int(os.environ.get("ONEPASS_TEST_CASES", "8"))
SEED = os.environ.get("ONEPASS_TEST_SEED", "0")

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
EVERY = [*FLOATS, *INTEGERS, torch.bool, torch.complex64, torch.complex128]


# The reference, the forms of dim, and the dtypes.
OPERATORS = {
    "Sum": (torch.sum, "one list none", FLOATS + INTEGERS),
    "Mean": (torch.mean, "one list none", FLOATS),
    "Amax": (torch.amax, "one list none", FLOATS + INTEGERS),
    "Amin": (torch.amin, "one list none", FLOATS + INTEGERS),
    "Prod": (torch.prod, "one", FLOATS + INTEGERS),
    "Var": (torch.var, "one list none", FLOATS),
    "Std": (torch.std, "one list none", FLOATS),
    "VarMean": (torch.var_mean, "one list none", FLOATS),
    "Argmax": (torch.argmax, "one none", FLOATS + INTEGERS),
    "Argmin": (torch.argmin, "one none", FLOATS + INTEGERS),
    "Softmax": (torch.softmax, "one", FLOATS),
    "LogSoftmax": (torch.log_softmax, "one", FLOATS),
    "LogSumExp": (torch.logsumexp, "one list", FLOATS + INTEGERS),
    "VectorNorm": (torch.linalg.vector_norm, "one list none", FLOATS),
    "L1Norm": (torch.linalg.vector_norm, "one list none", FLOATS),
    "L2Norm": (torch.linalg.vector_norm, "one list none", FLOATS),
    "InfNorm": (torch.linalg.vector_norm, "one list none", FLOATS),
    "Cumsum": (torch.cumsum, "one", [*FLOATS, torch.int64]),
    "Cumprod": (torch.cumprod, "one", [*FLOATS, torch.int64]),
    "All": (torch.all, "one list none", EVERY),
    "Any": (torch.any, "one list none", EVERY),
    "CountNonzero": (torch.count_nonzero, "one list none", EVERY),
}
WITHOUT_KEEPDIM = {"Softmax", "LogSoftmax", "Cumsum", "Cumprod", "CountNonzero"}
WITHOUT_IDENTITY = {"Amax", "Amin", "Argmax", "Argmin", "InfNorm"}
ORDERS = {"L1Norm": 1, "L2Norm": 2, "InfNorm": math.inf}


def draw_shape(rng, name, most):
    shape = []
    for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 4])):
        room = most // math.prod(shape)
        sizes = [1, 2, 3, 8, 31, 64, 129, 1000, 4096, 50257, rng.randint(1, 300), rng.randint(1, room)]
        shape.append(rng.choice([size for size in sizes if size <= room]))
    if shape and name not in WITHOUT_IDENTITY and rng.random() < 0.05:
        shape[0] = 0
    rng.shuffle(shape)
    return shape


def draw_arguments(rng, name, rank):
    axes = [axis - rng.choice([0, max(rank, 1)]) for axis in range(max(rank, 1))]
    forms = {"one": rng.choice(axes), "list": rng.sample(axes, rng.randint(1, len(axes))), "none": None}
    arguments = {"dim": forms[rng.choice(OPERATORS[name][1].split())]}
    if name not in WITHOUT_KEEPDIM:
        arguments["keepdim"] = rng.random() < 0.5
    if name in ("Var", "Std", "VarMean"):
        arguments["correction"] = rng.choice([0, 1, 1, 2])
    if name in ORDERS:
        arguments["ord"] = ORDERS[name]
    return arguments


def draw_view(rng, shape):
    """The shape of a base, and a function that makes a view of `shape` from it in either library."""
    order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.4 else list(range(len(shape)))
    base, key = [], []
    for size in (shape[axis] for axis in order):
        start, step, tail = rng.choice([(0, 1, 0)] * 4 + [(1, 1, 0), (0, 1, 3), (0, 2, 0), (2, 3, 1)])
        stored = min(size, 1) if rng.random() < 0.08 else size
        base.append(start + stored * step + tail)
        key.append(slice(start, start + stored * step, step))
    inverse = [order.index(axis) for axis in range(len(shape))]
    return base, lambda x: x[tuple(key)].permute(inverse).expand(shape)


def draw_values(rng, name, shape, dtype):
    generator = torch.Generator().manual_seed(rng.getrandbits(32))
    x = torch.randn(shape, dtype=torch.float64, generator=generator)
    if name in ("All", "Any", "CountNonzero"):
        x = (x * 9) * (torch.rand(shape, generator=generator) < rng.choice([0.001, 0.5, 0.999]))
        x = x * 1j if dtype.is_complex and rng.random() < 0.5 else x
    elif name in ("Prod", "Cumprod"):
        # No order of evaluation may overflow.
        x = x.sign() * (x.roll(1) * 0.002).exp() if dtype.is_floating_point else x.sign() * 3
    else:
        x = x * rng.choice([1, 1, 4]) + rng.choice([0, 0, 20])
    if dtype.is_floating_point and x.numel() > 0 and name != "VarMean" and rng.random() < 0.15:
        x.view(-1)[rng.randrange(x.numel())] = rng.choice([math.nan, math.inf, -math.inf])
    return x.to(dtype) if dtype.is_floating_point or dtype.is_complex else x.to(torch.int64).to(dtype)


def expected(name, x, arguments):
    """For each result: its value in float64, its dtype, and the magnitude that rounding errors scale with."""

    def reference(x):
        results = OPERATORS[name][0](x, **arguments)
        return results if isinstance(results, tuple) else (results,)

    if name in ("All", "Any", "CountNonzero"):
        return [(y, y.dtype, None) for y in reference(x != 0)]
    if name in ("Argmax", "Argmin") or not (x.is_floating_point() or name == "LogSumExp"):
        return [(y, y.dtype, None) for y in reference(x.double() if x.is_floating_point() else x)]

    values = reference(x.double())
    magnitudes = x.double().abs().nan_to_num(0, 0)
    largest = magnitudes.max() if x.numel() else 0
    if name in ("Sum", "Mean", "Cumsum"):
        scales = reference(magnitudes)
    elif name in ("Prod", "Cumprod"):
        scales = [values[0].abs() * math.sqrt(x.shape[arguments["dim"]] if x.ndim else 1)]
    elif name in ("Softmax", "Var", "Std"):
        scales = [values[0].abs() * (1 + largest)]
    elif name == "VarMean":
        scales = [values[0] * (1 + largest), largest]
    elif name in ("LogSoftmax", "LogSumExp"):
        scales = [1 + largest]
    else:
        scales = values
    return [(y, x.dtype if x.is_floating_point() else torch.float32, s) for y, s in zip(values, scales, strict=True)]


def check(actual, value, dtype, scale, count, case):
    assert (actual.shape, actual.dtype) == (value.shape, dtype), case
    if scale is None:
        assert torch.equal(actual, value), case
        return
    # One rounding to the result's dtype, after some in the dtype that it is computed in.
    result, computed = torch.finfo(dtype), torch.finfo(torch.promote_types(dtype, torch.float32))
    allowed = result.eps * (value.abs() + result.tiny) + 32 * computed.eps * scale + computed.tiny
    # The reference has errors too: PyTorch's norms and scans add their `count` elements one by one.
    allowed += count * torch.finfo(torch.float64).eps / 2 * scale
    actual, rounded = actual.double(), value.to(dtype).double()
    right = (actual == rounded) | (actual.isnan() & value.isnan())
    right |= value.isfinite() & ((actual - value).abs() <= allowed)
    assert right.all(), f"{case}: {actual[~right][:3].tolist()} should be {value[~right][:3].tolist()}"


def reduced_count(shape, dim):
    if dim is None or not shape:
        return math.prod(shape)
    return math.prod(shape[axis] for axis in (dim if isinstance(dim, list) else [dim]))


def results_of(op, base, view, device):
    """PyTorch has no sim, so there the operator gets a onepass tensor."""
    results = op(view(onepass.from_dlpack(base).to(device) if device == "sim" else base.to(device)))
    results = results if isinstance(results, tuple) else (results,)
    return [torch.from_dlpack(y.cpu()) if device == "sim" else y.cpu() for y in results]


@pytest.mark.parametrize("name", OPERATORS)
def test_operator_matches_torch(name, device):
    for number in range(CASES):
        rng = random.Random(f"{SEED} {name} {device} {number}")
        shape = draw_shape(rng, name, most={"sim": 6_000, "cpu": 100_000, "cuda": 1_000_000}[device])
        dtype = rng.choice(OPERATORS[name][2])
        arguments = draw_arguments(rng, name, len(shape))
        base_shape, view = draw_view(rng, shape)
        base = draw_values(rng, name, base_shape, dtype)
        op = getattr(onepass.ops, f"{name}FwdOp")(**arguments)
        case = f"case {number}: {op} on {dtype} {shape} with strides {view(base).stride()}"

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*degrees of freedom")
            actual, wanted = results_of(op, base, view, device), expected(name, view(base), arguments)
        for result, reference in zip(actual, wanted, strict=True):
            check(result, *reference, reduced_count(shape, arguments["dim"]), case)


def test_every_operator_is_covered():
    assert {f"{name}FwdOp" for name in OPERATORS} == {name for name in dir(onepass.ops) if name.endswith("FwdOp")}
    assert len(OPERATORS) == 22
