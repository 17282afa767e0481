"""The backend pads the products whose rows would keep cuBLAS off its fast kernels."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

import onepass
from onepass._torch import padding

aten = torch.ops.aten


class Products(TorchDispatchMode):
    """Notes the strides of both factors and the result."""

    def __init__(self):
        super().__init__()
        self.strides = []

    @classmethod
    def ignore_compile_internals(cls):
        return True

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        if op in (aten.mm.default, aten.addmm.default):
            self.strides += [max(x.stride()) for x in (*args[-2:], result)]
        return result


@pytest.fixture
def at_any_size(monkeypatch):
    monkeypatch.setattr(padding, "is_for_tensor_cores", lambda x: True)
    monkeypatch.setattr(padding, "_LEAST_MULTIPLICATIONS", 0)
    monkeypatch.setattr(padding, "_LEAST_FOR_EACH_COPY", 0)


def step(function, *inputs):
    y = function(*inputs)
    return y, torch.autograd.grad(y.float().square().mean(), inputs)


def watched_step(function, *inputs):
    step(function, *inputs)
    with Products() as products:
        return step(function, *inputs), products.strides


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (F.linear, [(3, 8, 16), (21, 16), (21,)]),
        (F.linear, [(5, 13), (21, 13)]),
        (lambda bias, a, b: torch.addmm(bias, a.T, b, beta=0.5, alpha=2), [(5, 1), (13, 5), (13, 21)]),
        (torch.addmm, [(5, 21), (5, 13), (13, 21)]),
    ],
)
@pytest.mark.usefixtures("at_any_size")
def test_padding_changes_no_value_or_stride(compiled, hardware, function, shapes, dynamic):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, device=hardware, requires_grad=True) for shape in shapes]
    fast = compiled(lambda *inputs: function(*inputs), backend="onepass", dynamic=dynamic)
    actual, strides = watched_step(fast, *inputs)
    expected = step(function, *inputs)
    torch.testing.assert_close(actual, expected)
    assert actual[0].stride() == expected[0].stride()
    assert strides
    assert dynamic or all(stride % 8 == 0 for stride in strides)


@pytest.mark.usefixtures("at_any_size")
@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)
def test_a_size_may_depend_on_data(compiled, hardware):
    def chosen(x, weight, bias, mask):
        return F.linear(x[:5], weight, bias[mask]), F.linear(x[mask], weight)

    inputs = [torch.randn(shape, device=hardware) for shape in [(30, 13), (21, 13), (30,)]]
    inputs.append(torch.arange(30, device=hardware) < 21)
    torch.testing.assert_close(compiled(chosen, backend="onepass")(*inputs), chosen(*inputs))


@pytest.mark.usefixtures("at_any_size")
def test_batch_invariant_products_are_not_padded(compiled, hardware):
    x, weight = torch.randn(5, 13, device=hardware), torch.randn(21, 13, device=hardware)
    with onepass.batch_invariant():
        assert torch.equal(compiled(lambda x: x @ weight.T, backend="onepass")(x), onepass.jit(F.linear)(x, weight))


@pytest.mark.gpu
@pytest.mark.parametrize(("rows", "is_padded"), [(16, False), (2048, True)])
def test_only_a_large_product_is_worth_padding(compiled, rows, is_padded):
    torch.manual_seed(0)
    shapes = [(rows, 768), (5002, 768), (5002,)]
    inputs = [torch.randn(shape, device="cuda", dtype=torch.bfloat16, requires_grad=True) for shape in shapes]
    (y, gradients), strides = watched_step(compiled(lambda *inputs: F.linear(*inputs), backend="onepass"), *inputs)
    assert all(stride % 8 == 0 for stride in strides) == is_padded
    exact, exact_gradients = step(F.linear, *[x.double() for x in inputs])
    for actual, expected in zip((y, *gradients), (exact, *exact_gradients), strict=True):
        assert (actual - expected).norm() < 2**-7 * expected.norm()
