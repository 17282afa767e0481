"""The lazy Tensor. The C++ tests cover its arithmetic; these cover how Python reaches it."""

import ast
import gc
import inspect
import math
import operator
import subprocess
import sys
import threading
import time
import warnings
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch

import onepass
from onepass import Error, RegisterLayout, RegisterTensor


@pytest.fixture(autouse=True)
def on_sim(monkeypatch):
    """The simulator needs no compiler, which keeps the many small kernels here quick."""
    monkeypatch.setenv("ONEPASS_DEVICE", "sim")


def as_torch(x):
    return torch.from_dlpack(x.cpu())


def assert_same(expression, *inputs):
    """`expression(library, *tensors)` gives the same in both libraries."""
    actual, expected = expression(onepass, *map(onepass.tensor, inputs)), expression(torch, *inputs)
    actual = tuple(map(as_torch, actual)) if isinstance(actual, tuple) else as_torch(actual)
    torch.testing.assert_close(actual, tuple(expected) if isinstance(expected, tuple) else expected, equal_nan=True)


X = torch.randn(3, 4, 5, generator=torch.Generator().manual_seed(0))
Y = X[1].flip(0).abs() + 0.5
N = (X * 9).long()


def test_creation(device):
    x = onepass.tensor([[1, 2.5], [3, 4]], device=device)
    assert (x.shape, x.stride(), x.ndim, len(x), x.size(-1), x.stride(0)) == ((2, 2), (2, 1), 2, 2, 2, 2)
    assert x.dtype is onepass.float32
    assert x.dtype == str(x.dtype) == "float32"
    assert x.device == onepass.Device(device) == str(x.device)
    assert x.device.type == device
    assert x.tolist() == [[1, 2.5], [3, 4]]
    assert "2.5" in repr(x)
    assert x.realize() is x


@pytest.mark.parametrize(
    ("data", "dtype", "expected"),
    [
        ([1, 2], None, "int64"),
        ([True], None, "bool"),
        (1.5, None, "float32"),
        ([1j], None, "complex64"),
        ([1, 2], "complex128", "complex128"),
        (np.arange(6.0).reshape(2, 3).T[::-1], None, "float64"),
        (np.arange(3, dtype=">i4"), None, "int32"),
        (np.zeros((0, 2)), np.float16, "float16"),
        ([1.5, 256], torch.bfloat16, "bfloat16"),
    ],
)
def test_tensor_copies_its_data(data, dtype, expected):
    x = onepass.tensor(data, dtype)
    assert (x.dtype, x.shape) == (expected, np.shape(data))
    np.testing.assert_array_equal(np.asarray(x), data)


UNARY = (
    "neg abs square reciprocal round floor ceil trunc erf sigmoid isnan isinf isfinite logical_not clone exp exp2 log"
)
BINARY = "add sub mul div floor_divide remainder fmod xlogy maximum minimum copysign pow eq ne lt le gt ge logical_and"
BITWISE = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift logical_or logical_xor"


@pytest.mark.parametrize(
    ("names", "inputs"),
    [
        (UNARY + " log2 log10 log1p sin cos tan tanh sqrt rsqrt", [X]),
        (BINARY, [X, Y]),
        (BITWISE, [N, Y.long()]),
        ("sum mean amax amin argmax argmin var std all any count_nonzero max min flatten squeeze", [X]),
    ],
    ids=["unary", "binary", "bitwise", "reductions"],
)
def test_functions_and_methods_have_pytorchs_meaning(names, inputs):
    for name in names.split():
        assert_same(lambda lib, *xs, name=name: getattr(lib, name)(*xs), *inputs)
        assert_same(lambda lib, x, *rest, name=name: getattr(x, name)(*rest), *inputs)


def test_tilelangs_names():
    x, y = onepass.tensor(X), onepass.tensor(Y)
    pairs = [
        (onepass.exp10(x), 10**X),
        (x.exp(fastmath=True), X.exp()),
        (onepass.fabsf(x), X.abs()),
        (onepass.abs2(x), X.abs()),
        (onepass.max2(x, y), X.maximum(Y)),
        (onepass.min2(x, y), X.minimum(Y)),
        (onepass.copysignf(y, x), Y.copysign(X)),
        (onepass.divf(x, y, fastmath=True), X / Y),
        (x.l1_norm(1), X.norm(1, 1)),
        (x.l2_norm(dim=(0, 2), keepdim=True), X.norm(2, (0, 2), True)),
        (onepass.inf_norm(x), X.abs().max()),
        (x.bitcast("int32"), X.view(torch.int32)),
        (x.pad((1, 2), value=7), torch.nn.functional.pad(X, (1, 2), value=7)),
    ]
    for actual, expected in pairs:
        torch.testing.assert_close(as_torch(actual), expected)


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and_",
        "or_",
        "xor",
        "lshift",
        "rshift",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
    ],
)
def test_operators(name):
    f, n = getattr(operator, name), N.abs() % 5 + 1
    assert_same(lambda lib, x, y: (f(x, y), f(x, 3), f(3, x)), n, n[0])
    update = getattr(operator, "i" + name.rstrip("_"), None)
    if update not in (None, operator.itruediv):
        x = onepass.tensor(n)
        row = x[1]
        assert update(x, 2) is x
        assert row.tolist() == f(n, 2)[1].tolist()


EXPRESSIONS = [
    lambda lib, x: (-x, +x, abs(x), ~(x > 0), np.float32(2) * x, x + np.int64(1), x * True),
    lambda lib, x: (x.sum(dim=(0, -1), keepdim=True), lib.sum(input=x, dim=1, dtype=lib.float64), x.prod(1)),
    lambda lib, x: (x.long().sum(dtype=lib.int32), x.half().mean(0, dtype=lib.float32), x.logsumexp([0, 1])),
    lambda lib, x: (x.var(1, False), x.std(dim=0, correction=2), *lib.var_mean(x, 2, keepdim=True)),
    lambda lib, x: (x.softmax(1), lib.log_softmax(x, dim=0, dtype=lib.float64), x.cumsum(0), x.cumprod(dim=1)),
    lambda lib, x: (x.max(1).values, x.max(dim=1).indices, *lib.min(x, 0, keepdim=True), x.min(-x)),
    lambda lib, x: (x.reshape(6, -1), x.view((12, 5)), lib.reshape(x, (60,)), x.permute(2, 0, 1), x[0].T, x.mT),
    lambda lib, x: (x[:, :1].expand(2, -1, 3, 5), x.unsqueeze(1).squeeze(dim=1), x.flatten(start_dim=1)),
    lambda lib, x: (x.narrow(1, 1, 2), x.select(2, -1), x.flip(0, 2), lib.flip(x, [1]), x.mT.contiguous()),
    lambda lib, x: (x.clamp(max=0.5), lib.clamp(x, -1, 1), x.div(0.3, rounding_mode="trunc"), lib.pow(2, x)),
    lambda lib, x: (lib.where(x > 0, x, 0.0), x.where(x > 0, -x), x.masked_fill(x[0] < 0, -math.inf)),
    lambda lib, x: (x.gather(1, x.argmax(1, True)), x.index_select(0, lib.tensor([2, 0]))),
    lambda lib, x: (lib.cat([x, x * 2], dim=1), lib.stack((x[0], x[1]), -1), *x),
    lambda lib, x: (x.to(lib.float16), x.to(dtype=lib.int32), x.bool(), x.int(), x.bfloat16().float(), x.double()),
    lambda lib, x: (lib.zeros(2, 3), lib.ones((2,), dtype=lib.int8), lib.full((2,), 7), lib.zeros_like(x)),
    lambda lib, x: (lib.arange(4), lib.arange(1, 2, 0.25), lib.full_like(x, 2, dtype=lib.int64), lib.ones_like(x)),
]


@pytest.mark.parametrize("number", range(len(EXPRESSIONS)))
def test_pytorchs_keywords(number):
    assert_same(EXPRESSIONS[number], X)


S = np.s_
KEYS = [1, S[-1, 2], S[1:, ::2], S[..., 3], S[None, :, None, -2:], S[:, 7:9], (), S[...], S[0, ..., None], np.int64(2)]
INDEX_KEYS = [[2, 0], S[:, [[0, -1], [1, 2]]], S[[0, 2], [1, -1]], S[[0, 2], :, [[4], [0]]], S[1, :, [3, 3]], []]


@pytest.mark.parametrize("key", KEYS + INDEX_KEYS, ids=str)
def test_getitem(key):
    assert_same(lambda lib, x: x[key], X)


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_setitem(key):
    def write(lib, x):
        x = x.clone()
        before = x * 1
        x[key] = 3
        x[key] += before[key]
        return x, before

    assert_same(write, X)


def test_masks_and_index_tensors():
    def write(lib, x):
        x = x.clone()
        x[x < -1] = 0
        x[:, x[0, :, 0] > 0] = lib.tensor(9)
        return x, x[0][lib.arange(4), x[0].argmax(1)]

    assert_same(write, X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.sum(3), r"sum: axis 3 does not exist in f32\[3, 4, 5\]"),
        (lambda x: x + x[0, :, :2], "add: cannot broadcast"),
        (lambda x: x.to("float"), "no dtype 'float'"),
        (lambda x: onepass.zeros(1, device="gpu"), "no device 'gpu'"),
        (lambda x: onepass.tensor(np.zeros(1, np.uint32)), "no dtype 'uint32'"),
        (lambda x: x.logsumexp(None), "dim cannot be None"),
        (lambda x: x[3], "index 3 is outside"),
        (lambda x: x[0, 0, 0, 0], "too many"),
        (lambda x: x[::-1], "must be positive"),
        (lambda x: x[x > 0], "masked_fill"),
        (lambda x: x[[0], [4]].numpy(), "out of range"),
        (lambda x: x[[-4], [0]].numpy(), "out of range"),
        (lambda x: operator.setitem(x, [0.5], 1), "cannot index"),
        (lambda x: operator.itruediv(x.long(), 2), "cannot hold"),
        (lambda x: bool(x), "60 elements"),
    ],
)
def test_errors(call, message):
    x = onepass.tensor(X)
    with pytest.raises(Error, match=message):
        call(x)
    assert float(x[0, 0, 0]) == X[0, 0, 0]


@pytest.mark.parametrize("call", [lambda x: x + "1", lambda x: x * X, lambda x: x.sum(True), lambda x: x[1.0]])
def test_wrong_types(call):
    with pytest.raises(TypeError):
        call(onepass.tensor(X))


def test_warnings_point_at_the_caller():
    x = onepass.tensor(X)
    with pytest.warns(UserWarning, match="deprecated") as caught:
        x.softmax()
    assert caught[0].filename == __file__
    with warnings.catch_warnings(), pytest.raises(UserWarning, match="degrees of freedom"):
        warnings.simplefilter("error")
        x.var(0, correction=3)


def test_explain_and_stats(count):
    x = onepass.tensor(np.ones((8, 512), np.float32))
    variance, mean = (x * 0.125).softmax(-1).var_mean(-1)
    gc.collect()
    counted = count()
    plan = onepass.explain(variance, mean)
    (kernel,) = plan.kernels
    assert (kernel.bytes_read, kernel.bytes_written) == (8 * 512 * 4, 2 * 8 * 4)
    assert kernel.name in kernel.source
    assert RegisterLayout(str(kernel.layout)) == kernel.layout
    assert plan.to_dot().startswith("digraph")
    assert (counted.launches, variance.is_realized()) == (0, False)
    onepass.realize(variance, mean)
    assert counted.launches == 1
    assert onepass.stats().live_bytes > counted.start.live_bytes


def test_pin_and_tune():
    x = onepass.tensor(np.ones((8, 512), np.float32))
    layout = RegisterLayout("[warp 2][vector 2, lane 32, register 8]")
    pinned = onepass.pin(x.sum(-1), layout)
    assert onepass.explain(pinned).kernels[0].layout.extent(1, "register") == 8
    assert pinned.tolist() == onepass.tune(x.sum(-1)).tolist() == [512] * 8
    with pytest.raises(Error, match="lane"):
        onepass.pin(x.sum(-1), RegisterLayout("[][lane 64, register 8]")).realize()


def test_register_tensor():
    layout = RegisterLayout("[][vector 4, lane 32]")
    bare = RegisterTensor.create("float32", (1, 128))
    with pytest.raises(Error, match="layout"):
        _ = bare.layout
    tile = (2 - bare * RegisterTensor.create(onepass.float32, (1, 128), layout)) / 4
    assert (tile.layout, tile.dtype, tile.squeeze(0).shape) == (layout, "float32", (128,))


def test_reducers(device):
    x = onepass.tensor(X, device=device)
    top2 = onepass.Reducer(
        "top2",
        (-math.inf, -math.inf),
        lambda a, b: (a[0].maximum(b[0]), a[0].minimum(b[0]).maximum(a[1].maximum(b[1]))),
    )
    best = onepass.reduce((x, onepass.full_like(x, -math.inf)), top2, dim=-1, keepdim=True)
    assert torch.equal(as_torch(onepass.cat(best, -1)), X.topk(2).values)

    total = onepass.Reducer("total", 0, operator.add)
    masked = onepass.reduce(x, total, 1, init=10, condition=x > 0)
    torch.testing.assert_close(as_torch(masked), 10 + X.relu().sum(1))
    rest = onepass.scan(x, total, 0, reverse=True, exclusive=True)
    torch.testing.assert_close(as_torch(rest), X.flip(0).cumsum(0).flip(0) - X)

    recurrence = onepass.Reducer("recurrence", (1, 0), lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]))
    _, h = onepass.scan((onepass.full_like(x, 0.5), x), recurrence)
    torch.testing.assert_close(as_torch(h)[..., -1], X @ 0.5 ** torch.arange(4.0, -1, -1))


def test_summarise(device):
    def merge(a, b):
        peak = a[0].maximum(b[0])
        return peak, a[1] * (a[0] - peak).exp() + b[1] * (b[0] - peak).exp()

    def summarise(tile):
        values, weights = tile
        peak = tile.amax(values)
        return peak, tile.fold(onepass.Reducer("total", 0, operator.add), weights * (values - peak).exp())

    x = onepass.tensor(X.view(2, 30), device=device)
    peak, total = onepass.reduce((x, onepass.ones_like(x)), onepass.Reducer("lse", (-1e30, 0), merge, summarise), -1)
    torch.testing.assert_close(as_torch(peak + total.log()), X.view(2, 30).logsumexp(-1))


def test_a_reducers_own_errors_come_through():
    x = onepass.tensor(X)
    with pytest.raises(ZeroDivisionError):
        onepass.reduce(x, onepass.Reducer("bad", 0, lambda a, b: 1 / 0))
    with pytest.raises(Error, match="where"):
        onepass.reduce(x, onepass.Reducer("branch", 0, lambda a, b: a if a > b else b))


@pytest.mark.parametrize("dtype", onepass.DType)
def test_dlpack_shares_memory_with_torch(dtype, hardware):
    source = torch.zeros(4, 6, dtype=getattr(torch, dtype), device=hardware)[1:, ::2].T
    x = onepass.from_dlpack(source)
    assert (x.dtype, x.shape, x.stride(), x.data_ptr()) == (dtype, source.shape, source.stride(), source.data_ptr())
    back = torch.from_dlpack(x)
    assert (back.dtype, back.stride(), back.data_ptr()) == (source.dtype, source.stride(), source.data_ptr())


def test_dlpack_with_numpy():
    array = np.arange(6.0)
    x = onepass.from_dlpack(array[::-1])
    assert torch.from_dlpack(x).tolist() == [5, 4, 3, 2, 1, 0]
    x[:2] = -1
    x.realize()
    assert array.tolist() == [0, 1, 2, 3, -1, -1]

    array.flags.writeable = False
    frozen = onepass.from_dlpack(array)
    with pytest.raises(Error, match="read-only"):
        frozen.assign(0)
    assert not np.from_dlpack(frozen).flags.writeable
    assert not np.shares_memory(np.from_dlpack(frozen, copy=True), array)
    assert np.from_dlpack(onepass.tensor([1, 2]), device="cpu").tolist() == [1, 2]


def test_dlpack_ownership():
    class Old:
        def __dlpack_device__(self):
            return array.__dlpack_device__()

        def __dlpack__(self, stream=None):
            return array.__dlpack__()

    array = np.arange(3.0)
    alive = weakref.ref(array)
    x = onepass.from_dlpack(Old())
    unused, capsule = x.__dlpack__(max_version=(1, 0)), x.__dlpack__()
    y = onepass.from_dlpack(capsule) + 1
    with pytest.raises(Error, match="unused"):
        onepass.from_dlpack(capsule)
    array = x = capsule = None
    assert y.tolist() == [1, 2, 3]
    assert alive() is not None
    del unused
    gc.collect()
    assert alive() is None

    with pytest.raises(Error, match="requires grad"):
        onepass.from_dlpack(torch.ones(1, requires_grad=True))
    with pytest.raises(Error, match="resolve_neg"):
        onepass.from_dlpack(torch.complex(X, X).conj().imag)


def test_other_threads_run_while_it_works():
    y = onepass.ones(64, 8192).cumsum(-1).softmax(-1)
    worker = threading.Thread(target=y.realize)
    ticks = 0
    worker.start()
    while worker.is_alive():
        ticks += 1
        time.sleep(0.001)
    assert ticks >= 5


def test_importing_leaves_torch_and_cuda_alone():
    program = (
        "import sys, onepass; assert 'torch' not in sys.modules and 'libcuda' not in open('/proc/self/maps').read()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_stub_matches_the_module():
    def check(owner, body):
        nodes = [node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
        public = {name for name in vars(owner) if not name.startswith("_")} - {"Error"}
        assert {node.name for node in nodes if not node.name.startswith("_")} == public
        for node in (node for node in nodes if node.name in public):
            member = getattr(owner, node.name)
            assert any(ast.get_docstring(other) for other in nodes if other.name == node.name), node.name
            assert (ast.get_docstring(node) or "") in inspect.getdoc(member), f"{node.name}: run update_stub.py"
            if isinstance(node, ast.ClassDef):
                check(member, node.body)

    check(onepass._core, ast.parse(Path(onepass.__file__).with_name("_core.pyi").read_text()).body)
