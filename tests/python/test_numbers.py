"""Python's numbers as operands, bounds and data: promotion, rounding, and values outside a dtype's range."""

import math
import operator

import numpy as np
import pytest
import torch

import onepass
from onepass import _core


def on_sim(data, dtype=None):
    return onepass.tensor(data, dtype, "sim")


def number(value):
    """What a traced function gets for a dynamic number."""
    return _core._as_number(on_sim(np.array(value)))


@pytest.mark.parametrize("bound", [int, number])
def test_a_bound_beyond_the_dtype_is_no_limit(bound):
    x, y = on_sim([0, 7, 200], "uint8"), on_sim([-100, 7, 100], "int8")
    assert x.clamp(bound(-1), bound(100)).tolist() == [0, 7, 100]
    assert x.clamp(bound(5), bound(300)).tolist() == [5, 7, 200]
    assert x.maximum(bound(-1)).tolist() == x.minimum(bound(256)).tolist() == [0, 7, 200]
    assert y.clamp(bound(-200), bound(2**40)).tolist() == [-100, 7, 100]
    assert x.clamp(bound(-1), bound(100)).dtype == "uint8"


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.clamp(min=256),
        lambda x: x.clamp(max=-1),
        lambda x: x.minimum(-1),
        lambda x: x.masked_fill(x > 0, 256),
        lambda x: onepass.full_like(x, -1.5),
        lambda x: on_sim([1, 256], "uint8"),
        lambda x: on_sim(-129, "int8"),
        lambda x: on_sim([math.nan], "int32"),
        lambda x: on_sim([2**63, -1]),
    ],
)
def test_a_result_beyond_the_dtype_is_refused(call):
    with pytest.raises(onepass.errors.ValueError, match="does not fit"):
        call(on_sim([0, 7, 200], "uint8"))


@pytest.mark.parametrize("name", ["add", "mul", "floordiv", "mod", "or_", "lshift", "rshift", "lt", "eq", "truediv"])
def test_other_operands_beyond_the_dtype_act_as_in_pytorch(name):
    f = getattr(operator, name)
    for x in (torch.tensor([1, 44, 200], dtype=torch.uint8), torch.tensor([-100, 44, 100], dtype=torch.int8)):
        for value in (300, -56, 257):
            assert f(on_sim(x), value).tolist() == f(x, value).tolist(), (x, value)


@pytest.mark.parametrize(
    ("f", "x", "value"),
    [
        (operator.truediv, torch.tensor([1024.0, 30000.0]).half(), 65536.0),
        (operator.mul, torch.tensor([1024.0, 30000.0]).half(), 1e-8),
        (operator.sub, torch.tensor([1700000001.0], dtype=torch.float64), 1700000000.5),
        (lambda x, s: x * (1 - s), torch.ones(1), 0.9999999),
        (lambda x, s: x * (1 / -s), torch.ones(1, dtype=torch.float64), 3),
        (operator.mul, torch.tensor([1, 2], dtype=torch.int8), 0.1),
        (operator.add, torch.tensor(1, dtype=torch.int8), 5),
        (operator.add, torch.tensor(1.0).bfloat16(), 0.3),
    ],
)
def test_a_dynamic_number_gives_what_a_plain_one_does(f, x, value):
    dynamic, plain = f(on_sim(x), number(value)), f(on_sim(x), value)
    assert (dynamic.dtype, dynamic.tolist()) == (plain.dtype, plain.tolist())
    assert not dynamic._is_number


def test_a_0_d_scale_is_not_rounded_to_16_bits():
    x = torch.tensor([1024.0, 30000.0]).half()
    for f, scale in ((operator.truediv, torch.tensor(65536.0)), (operator.mul, torch.tensor(1e-8))):
        assert f(on_sim(x), on_sim(scale)).tolist() == f(x, scale).tolist()


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integer_ranges_drop_fractions_first(dtype):
    for bounds, values in (((-0.9, 2.1, 2.0), [0, 2]), ((0, 2.5, 1), [0, 1, 2]), ((-1, -4, -1.5), [-1, -2])):
        assert onepass.arange(*bounds, dtype=dtype, device="sim").tolist() == values


@pytest.mark.filterwarnings("ignore:Creating a tensor from a list of numpy")
@pytest.mark.parametrize(
    "data",
    [
        [np.array([1700000001.0]), np.array([0.1])],
        [[np.float64(0.1), 2.0]],
        [np.array([0.1], np.float16), [1.5]],
        [np.int64(3), np.float16(1)],
        [np.array([1], np.uint8), np.array([-1], np.int8)],
        [torch.tensor(0.1).bfloat16(), torch.tensor(2)],
        [[True], [2]],
        [1j, 0.5],
        range(3),
        [[], []],
    ],
    ids=str,
)
def test_what_lists_hold_promotes(data):
    ours, theirs = on_sim(data), torch.tensor(data)
    assert (ours.dtype, ours.tolist()) == (theirs.dtype, theirs.tolist())


def test_prod_takes_every_axis():
    x = on_sim([[2.0, 0.0, 3.0], [4.0, 5.0, 1.0]]).requires_grad_()
    assert (x + 1).T.prod().item() == 720
    assert x.prod(keepdim=True).shape == (1, 1)
    assert onepass.grad(x.prod(), x)[0].tolist() == [[0, 120, 0], [0, 0, 0]]
    assert onepass.ops.ProdFwdOp()(x).tolist() == [0, 20]


def test_jit_reads_a_negative_bound_of_bytes_as_the_installed_pytorch_does():
    def clamped(x):
        return x.clamp(-1, 100) + 1

    x = torch.tensor([0, 7, 200], dtype=torch.uint8)
    assert onepass.jit(clamped)(x).tolist() == clamped(x).tolist()
