"""A jit function gives what it would give on the caller's arrays: values, dtypes and gradients."""

import collections
import copy
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import onepass


def draw(*shape, seed=0, **options):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(**options)


def outcome(function, inputs, parameters=()):
    """The results, whether each requires grad, and the gradients, with None where PyTorch has none."""
    torch.manual_seed(0)
    results = torch.utils._pytree.tree_leaves(function(*inputs))
    losses = [y.float().sin().sum() for y in results if getattr(y, "requires_grad", False)]
    leaves = [x for x in (*inputs, *parameters) if getattr(x, "requires_grad", False)]
    gradients = torch.autograd.grad(sum(losses), leaves, allow_unused=True) if losses else ()
    return results, [getattr(y, "requires_grad", None) for y in results], gradients


def check(function, *inputs, parameters=(), dynamic=(), **tolerance):
    fused = onepass.jit(function, dynamic=dynamic)
    expected = outcome(function, inputs, parameters)
    for _ in range(2):
        torch.testing.assert_close(outcome(fused, inputs, parameters), expected, equal_nan=True, **tolerance)


def scale_without_grad(x):
    with torch.no_grad():
        scale = x.abs().amax()
        row = x[0]
    return x / scale + row


def scale_in_inference_mode(x):
    with torch.inference_mode():
        scale = F.softmax(x.T, -1).amax()
    return x + scale


def write_without_grad(x):
    y = x * 2
    with torch.no_grad():
        y[0].round_()
    y.data[1] *= 3
    return y.square()


def write_parts(x):
    y = x.exp().T.clone()
    column = y[:, 0]
    y[:, 0] = 0
    y[1::2, 1] += x[0, ::2]
    y[y > 1.5] = -1.0
    y.diagonal().mul_(2)
    filled = torch.zeros(2, 4, device=x.device)
    filled[0], filled[1] = x[1], column
    return y, column, filled.unsqueeze_(0)


def inner_gradient(x):
    with torch.enable_grad():
        (slope,) = torch.autograd.grad((x.sin() * x).sum(), x, create_graph=True)
    return slope


def frexp_between(x):
    y = x * 3
    values, exponents = y.T.frexp()
    y[0] += 1
    return values.cumsum(-1) + y.T, exponents, torch.erfinv(x.tanh() / 2)[1:]


@pytest.mark.parametrize(
    "function",
    [
        scale_without_grad,
        scale_in_inference_mode,
        torch.no_grad()(lambda x: x * 2),
        lambda x: (x.detach() * x, x.data + 1, x > 0, torch.zeros_like(x), x.sign()),
        write_without_grad,
        write_parts,
        inner_gradient,
        frexp_between,
        lambda x: F.gelu(F.layer_norm(x, (4,))) + torch.cat([x[1:], x[:1]]).tril() + torch.arange(4, device=x.device),
        lambda x: F.cross_entropy(x, torch.tensor([1, -100, 3], device=x.device)),
        lambda x: F.dropout(x * 2, 0.5) + torch.rand_like(x),
        lambda x: F.scaled_dot_product_attention(x[None, None] * 2, x[None, None], x[None, None]),
    ],
)
def test_values_and_gradients(function, hardware):
    check(function, draw(3, 4, device=hardware).requires_grad_())


def test_enable_grad_beneath_jit():
    x = draw(3).requires_grad_()
    with torch.no_grad():
        y = onepass.jit(torch.enable_grad()(lambda x: x * 3))(x)
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [3, 3, 3]


def test_an_unused_argument_gets_no_gradient():
    x, y, z = (draw(3, seed=seed).requires_grad_() for seed in range(3))
    check(lambda x, y, z: x * (y > 0) + z.detach(), x, y, z)
    first, _ = onepass.jit(lambda x, y: (x * 2, y * 2))(x, y)
    assert torch.autograd.grad(first.sum(), [x, y], allow_unused=True)[1] is None


def test_autocast(hardware):
    linear, x = torch.nn.Linear(8, 8, device=hardware), draw(4, 8, device=hardware).requires_grad_()

    def layer(x):
        y = linear(x)
        return y, (y @ x.T).softmax(-1), F.mse_loss(y, y * 2)

    fused, tolerance = onepass.jit(layer), {"rtol": 0.03, "atol": 0.03}
    for dtype in (torch.bfloat16, None, torch.float16):
        with torch.autocast(hardware, dtype, enabled=dtype is not None):
            actual, expected = (outcome(f, [x], [linear.weight]) for f in (fused, layer))
        torch.testing.assert_close(actual, expected, **tolerance)
    check(torch.autocast(hardware, torch.bfloat16)(layer), x, parameters=[linear.weight], **tolerance)


def test_the_default_dtype():
    fused, n = onepass.jit(lambda n: (n / 3, torch.ones(2), n.sqrt())), torch.tensor([2])
    assert [y.dtype for y in fused(n)] == [torch.float32] * 3
    torch.set_default_dtype(torch.float64)
    try:
        assert [y.tolist() for y in fused(n)] == [[2 / 3], [1, 1], [math.sqrt(2)]]
    finally:
        torch.set_default_dtype(torch.float32)


def test_questions_get_the_answers_of_the_callers_tensor():
    class Tagged(torch.Tensor):
        pass

    def answers(x):
        y = x * 2
        kinds = [isinstance(x, kind) for kind in (torch.Tensor, torch.nn.Parameter, Tagged)]
        return [
            *kinds,
            *(x.dtype == torch.float16, x.dtype is torch.float32, x.dtype in (torch.half, torch.bfloat16)),
            *(x.requires_grad, y.requires_grad, torch.is_grad_enabled(), torch.is_inference_mode_enabled()),
            *(x.is_contiguous(), x.stride(), y.stride(), x.T.is_contiguous(), x.reshape(-1).stride()),
            *(torch.finfo(x.dtype).min, x.device, x.is_cuda, x.shape.numel(), x.element_size(), torch.is_tensor(y)),
        ]

    fused, x = onepass.jit(answers), draw(2, 3)
    for y in (
        x,
        x.half(),
        x.T,
        x[:1].expand(2, 3),
        torch.nn.Parameter(x).T,
        torch.nn.Parameter(x),
        x.as_subclass(Tagged),
    ):
        for mode in (torch.enable_grad, torch.no_grad, torch.inference_mode):
            with mode():
                assert fused(y) == answers(y)


def test_questions_get_the_answers_of_a_numpy_array():
    fused = onepass.jit(lambda x: (isinstance(x + 1, np.ndarray), x.dtype == np.float16, x.is_contiguous()))
    assert fused(np.ones((2, 3), np.float16)) == (True, True, True)
    assert fused(np.ones((2, 3)).T) == (True, False, False)


def test_the_spellings_of_onepass_work_on_pytorchs_tensors():
    table = onepass.arange(4.0, device="cpu")
    top = onepass.Reducer("top", -math.inf, lambda a, b: a.maximum(b))

    @onepass.jit
    def mixed(x, i):
        assert x.dtype == onepass.float32 and isinstance(x, onepass.Tensor)
        y = torch.exp(onepass.abs(x)).to("float64").to(onepass.float32).log(fastmath=True).cumsum()
        y += table
        return y.l1_norm(-1), onepass.reduce(F.relu(x), top, -1), table.mul(x)[i], table[i], x.sum(dtype="float64")

    x, i = draw(3, 4), torch.tensor(2)
    expected = (x.abs().cumsum(-1) + torch.arange(4)).sum(-1), x.relu().amax(-1), x[2] * torch.arange(4)
    torch.testing.assert_close(mixed(x, i), (*expected, torch.tensor(2.0), x.sum(dtype=torch.float64)))


def test_captured_parameters(hardware, count):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.LayerNorm(4), torch.nn.SiLU()).to(hardware)
    total = onepass.ops.SumFwdOp()
    x, fused = draw(3, 4, device=hardware), onepass.jit(model)
    for change in (lambda: model[0].bias.data.add_(1), lambda: model.double(), lambda: model.pop(2)):
        actual, expected = (outcome(f, [x.to(model[0].bias.dtype)], list(model.parameters())) for f in (fused, model))
        torch.testing.assert_close(actual, expected)
        change()
    model[1].weight = torch.nn.Parameter(model[1].weight * 3)
    with torch.no_grad():
        torch.testing.assert_close(fused(x.double()), model(x.double()))
    y = onepass.jit(lambda x: onepass.mul(x, model[1].weight) + total(model[1].weight))(x)
    torch.testing.assert_close(torch.autograd.grad(y.sum(), model[1].weight)[0], x.double().sum(0) + 12)


def test_a_copy_of_a_module_uses_its_own_parameters():
    norm, x = torch.nn.LayerNorm(4), draw(3, 4)
    norm.forward = onepass.jit(norm.forward)
    other = copy.deepcopy(norm)
    other.weight.data *= 2
    torch.testing.assert_close(other(x), norm(x) * 2)
    assert len(norm.forward.explain(x).kernels) == 1


def test_a_constant_that_the_function_caches():
    class Positions:
        table = None

        @onepass.jit
        def add_to(self, x):
            if self.table is None:
                self.table = torch.arange(3.0)
            return x + self.table

    positions = Positions()
    assert [positions.add_to(torch.ones(3)).tolist() for _ in range(3)] == [[1, 2, 3]] * 3
    assert (positions.table + 1).tolist() == [1, 2, 3]


def test_inside_a_checkpoint():
    x, fused = draw(3, 4).requires_grad_(), onepass.jit(lambda x: x.exp().sin())
    actual, expected = (
        outcome(lambda x, f=f: checkpoint(f, x, use_reentrant=False), [x]) for f in (fused, fused.__wrapped__)
    )
    torch.testing.assert_close(actual, expected)


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


KEPT = torch.zeros(3)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: Reversed.apply(x)[1:] * 2, "custom backward of Reversed"),
        (lambda x: onepass.exp(Reversed.apply(x)), "custom backward of Reversed"),
        (lambda x: (x * 2).register_hook(print), "hook"),
        (lambda x: x.sum().backward(), "backward pass"),
        (lambda x: x.grad, "read a tensor's .grad"),
        (lambda x: x[x > 0], "needs the values"),
        (lambda x: KEPT.add_(x), "requires grad to a tensor that it was not passed"),
        (lambda x: KEPT.unsqueeze_(0), "cannot change the shape"),
        (lambda x: onepass.grad((x.erfinv() * x).sum(), x), "onepass.grad cannot pass"),
    ],
)
def test_what_would_differ_is_refused(function, message):
    with pytest.raises(onepass.Error, match=message):
        onepass.jit(function)(draw(3).requires_grad_())


HALVES = torch.tensor([1024.0, 30000.0]).half()


@pytest.mark.parametrize(
    ("function", "x", "values", "count"),
    [
        (lambda x, s: x / s, HALVES, (65536.0, 3.0), 1),
        (lambda x, s: s * x, HALVES, (1e-8, 2.0), 1),
        (lambda x, s: x.double() - s, torch.tensor([1700000001]), (1700000000.5, 0.1), 1),
        (lambda x, s: x * (1 - s) / (1 - 0.5**s), torch.ones(1), (0.9999999, 0.3), 1),
        (lambda x, s: x * s, torch.tensor([3], dtype=torch.int8), (2, 3), 1),
        (lambda x, s: x * (s / 2) + s**-1 + (s > 1) + (s > 0), torch.tensor([3]), (2, 4), 1),
        (lambda x, s: (x > s, x.clamp(s, 2000.0), x.masked_fill(x > 2000, s)), HALVES, (1023.9, 1500.0), 1),
        (lambda x, s: x.clamp(max=s), torch.tensor([0, 7, 200], dtype=torch.uint8), (100, 5), 1),
        (lambda x, s: x * math.floor(s), torch.tensor([1]), (2**53 + 1, 2), 2),
        (lambda x, s: x[s] + x, torch.arange(4.0), (1, -2), 1),
        (lambda x, s: x * s if s > 0 and isinstance(s, float) else -x, HALVES, (1.0, 2.0, -1.0, -2.0), 2),
        (lambda x, s: x[:s] * math.sqrt(s), torch.arange(4.0), (1, 2, 1), 2),
        (
            lambda x, s: x + onepass.full((2,), s) if type(x) is not torch.Tensor else x + s,
            torch.ones(2),
            (1.0, 2.0),
            2,
        ),
    ],
)
def test_a_dynamic_number_gives_what_a_static_one_does(function, x, values, count):
    traces = []

    def counted(x, s):
        traces.append(1)
        return function(x, s)

    dynamic, static = onepass.jit(counted, dynamic="s"), onepass.jit(function)
    for s in values:
        torch.testing.assert_close(dynamic(x, s), static(x, s), rtol=0, atol=0)
        torch.testing.assert_close(dynamic(x, s), function(x, s))
    assert len(traces) == count


def test_a_number_that_only_an_inner_function_takes_as_dynamic():
    inner = onepass.jit(lambda x, s=3.0: x * s, dynamic="s")
    outer = onepass.jit(lambda x: inner(x) + inner(x, 0.5))
    for x in (torch.ones(2), np.ones(2)):
        assert [outer(x).tolist() for _ in range(3)] == [[3.5, 3.5]] * 3


def test_dynamic_numbers_on_numpy_arrays():
    @onepass.jit(dynamic=["s", "n"])
    def function(x, s, n):
        y = x / s
        y[n] = s.sqrt()
        return y, onepass.rand(2, seed=n)

    for s, n in ((65536.0, 0), (4.0, 1)):
        y, drawn = function(HALVES.numpy(), s, n)
        expected = HALVES / s
        expected[n] = math.sqrt(s)
        assert (y.tolist(), drawn.tolist()) == (expected.tolist(), onepass.rand(2, seed=n, device="cpu").tolist())


def test_new_tensors_are_made_on_the_device_of_the_call(monkeypatch):
    monkeypatch.setenv("ONEPASS_DEVICE", "sim")
    fused = onepass.jit(
        lambda x: x + onepass.arange(2) + onepass.ones(2) + onepass.tensor([1.0, 2.0]) + onepass.rand(2, seed=0).floor()
    )
    assert fused(torch.zeros(2)).tolist() == fused(np.zeros(2)).tolist() == [2, 4]
    assert onepass.ones(2).device == "sim"


def test_explain(count):
    def function(x, scale):
        return (x * scale).softmax(-1).erfinv().cumsum(-1)

    counted = count()
    kernels = onepass.jit(function, dynamic="scale").explain(draw(4, 64), 2.0).kernels
    assert ["softmax" in kernels[0].ops, "cumsum" in kernels[1].ops, len(kernels)] == [True, True, 2]
    for x in (np.ones((4, 64)), onepass.empty(4, 64, device="sim")):
        assert [kernel.ops for kernel in onepass.jit(lambda x: x.softmax(-1)).explain(x).kernels] == [["softmax"]]
    assert (counted.launches, counted.compiles) == (0, 0)


def test_a_function_that_seeds():
    def seeded(x):
        torch.manual_seed(3)
        return x + torch.rand(4)

    x = draw(4)
    for function in (seeded, lambda x: x + torch.rand(4, generator=torch.Generator())):
        fused = onepass.jit(function)
        torch.testing.assert_close([fused(x), fused(x)], [function(x)] * 2)
    with pytest.raises(onepass.Error, match="after it has drawn"):
        onepass.jit(torch.random.fork_rng(devices=[])(seeded))(x)


def test_subclasses_of_dict_keep_their_type():
    class Doubling(dict):
        def __getitem__(self, key):
            return super().__getitem__(key) * self.factor

    def function(doubling, counts):
        counts["y"] += 0
        return doubling, doubling["x"] + counts["x"]

    doubling = Doubling(x=draw(2))
    doubling.factor = 2
    returned, y = onepass.jit(function)(doubling, collections.defaultdict(int, x=1, y=2))
    assert (type(returned), returned.factor, y.tolist()) == (Doubling, 2, (draw(2) * 2 + 1).tolist())


def test_attributes_of_an_argument():
    def answers(x):
        return getattr(x, "scale", 1), x.is_leaf, x.is_inference()

    fused, leaf, scaled = onepass.jit(answers), draw(2).requires_grad_(), draw(2).requires_grad_()
    scaled.scale = 2
    for x in (leaf, leaf, scaled, leaf * 1, leaf):
        assert fused(x) == answers(x)


def test_what_numpy_means_otherwise():
    x = np.array([[1, 2**24 + 1], [3, 4]])
    for function in (lambda x: x / 3, lambda x: 0.5 * x, lambda x: x * x.size, lambda x: x + np.float32(1)):
        np.testing.assert_array_equal(onepass.jit(function)(x), function(x), strict=True)
    for function in (lambda x: x.std(), lambda x: x.max(0), lambda x: x.transpose(0, 1), lambda x: x.cumsum()):
        with pytest.raises(onepass.Error, match="one thing to NumPy"):
            onepass.jit(function)(x * 1.0)
    clear = onepass.jit(lambda x: x.max(dim=0).values + x.var(0, correction=0) * x.size(0))
    np.testing.assert_allclose(clear(x * 1.0), x.max(0) + x.var(0) * 2)


@pytest.mark.parametrize("x", [torch.ones(2), np.ones(2)])
def test_a_refusal_cannot_be_caught_and_a_result_cannot_hide_tensors(x):
    def catching(x):
        try:
            return x * x.sum().item()
        except RuntimeError:
            return x

    with pytest.raises(onepass.Error, match="no value"):
        onepass.jit(catching)(x)
    with pytest.raises(onepass.Error, match="deque"):
        onepass.jit(lambda x: collections.deque([x + 1]))(x)
