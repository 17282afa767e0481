"""@onepass.jit, and it and the operators under torch.compile."""

import collections
import math
import subprocess
import sys
import types

import numpy as np
import pytest
import torch

import onepass
from onepass import Error, ops

X = torch.randn(6, 40, generator=torch.Generator().manual_seed(0))


def rms_norm(x, weight, eps=1e-6):
    wide = x.float()
    return (wide * (wide.square().mean(-1, keepdim=True) + eps).rsqrt() * weight).to(x.dtype)


def counting_traces(function, **options):
    traces = []

    def traced(x, s=1.0):
        traces.append(s)
        return function(x, s)

    return onepass.jit(traced, **options), traces


def test_a_fused_function_is_one_kernel(hardware, count):
    x, weight = X.to(hardware, torch.bfloat16).T, torch.rand(6, device=hardware)
    fused = onepass.jit(rms_norm)
    counted = count()
    y = fused(x, weight=weight)
    assert (counted.launches, y.is_contiguous(), fused.__name__) == (1, True, "rms_norm")
    torch.testing.assert_close(y, rms_norm(x, weight))


def test_each_kind_of_array_comes_back(count):
    fused = onepass.jit(rms_norm)
    nested = onepass.jit(lambda x: fused(x, x[0]) * 2)
    counted = count()
    assert not nested(onepass.from_dlpack(X)).is_realized()
    for x in (X, X.numpy(), onepass.from_dlpack(X)):
        y = nested(x)
        assert type(y) is type(x)
        torch.testing.assert_close(torch.from_dlpack(y), rms_norm(X, X[0]) * 2)
    assert counted.launches == 3


def test_one_trace_for_each_signature(count):
    scale, traces = counting_traces(lambda x, s: 1 / (x * s))
    ones = torch.ones(8, dtype=torch.int64)
    calls = [(ones, 2), (ones, 2.0), (ones, 0.0), (ones, -0.0), (ones.float(), 2), (ones[:4], 2), (ones[::2], 2)]
    for x, s in calls * 2:
        assert torch.equal(scale(x.clone() if x.is_contiguous() else x, s), 1 / (x * s))
    assert len(traces) == len(calls)

    counted = count()
    for s in range(3, 40):
        assert scale(ones, s / 2)[0] == 1 / torch.tensor(s / 2)
    assert counted.compiles == 0


def test_dynamic_numbers_need_no_new_trace(hardware):
    scale, traces = counting_traces(lambda x, s: (x * s + 1).softmax(-1), dynamic="s")
    x = X.to(hardware)
    for s in (1.0, 0.0, -2.5, np.float32(3), math.inf):
        torch.testing.assert_close(scale(x, s), (x * s + 1).softmax(-1), equal_nan=True)
    assert len(traces) == 1
    torch.testing.assert_close(scale(x), scale(x, s=1.0))
    assert len(traces) == 2


def test_a_dynamic_number_comes_back_as_a_number():
    echo = onepass.jit(lambda x, *, s: s, dynamic=["s"])
    for s in (True, 2**40, 0.1, 0.2):
        assert repr(echo(X, s=s)) == repr(echo(onepass.from_dlpack(X), s=s).item()) == repr(s)
    assert echo(X, s=None) is None
    with pytest.raises(Error, match="names 't'"):
        onepass.jit(lambda x: x, dynamic="t")


def test_nested_arguments_and_results(hardware):
    Pair = collections.namedtuple("Pair", "first second")

    @onepass.jit
    def shuffle(pair, *, named, dims):
        total = pair.first.sum(dims) + named["b"][0].sum(dims)
        return {"same": pair.second, "twice": [total, total], "view": pair.first[1:].T, "rank": total.ndim}

    x = X.to(hardware)
    y = shuffle(Pair(x, x), named={"b": [x * 2]}, dims=[0])
    torch.testing.assert_close(y, {"same": x, "twice": [x.sum(0) * 3] * 2, "view": x[1:].T, "rank": 1})
    assert len({t.data_ptr() for t in (x, y["same"], *y["twice"])}) == 4


def test_methods_constants_and_in_place_operators(hardware):
    class Layer:
        def __init__(self, bias):
            self.bias = onepass.from_dlpack(bias)

        @onepass.jit
        def forward(self, x):
            y = x + self.bias
            y *= onepass.tensor([2.0], device="cpu").to(x.device)
            y += onepass.arange(x.size(-1), device=x.device)
            y[y < 0] = 0
            return y

    x, bias = X.to(hardware), torch.zeros(40, device=hardware)
    layer = Layer(bias)
    for _ in range(2):
        bias += 1
        torch.testing.assert_close(layer.forward(x), ((x + bias) * 2 + torch.arange(40, device=hardware)).relu())


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "traced function"),
        (lambda x: x.softmax(-1).realize(), "traced function"),
        (lambda x: x.to("sim").to("cpu"), "traced function"),
        (lambda x: np.ones(2), "another library"),
        (lambda x: x.sum(2), "axis 2"),
    ],
)
def test_what_cannot_be_replayed_is_refused(function, message):
    with pytest.raises(Error, match=message):
        onepass.jit(function)(X)


def test_bad_arguments():
    add = onepass.jit(lambda x, y: x + y)
    for y, message in ((X.numpy(), "mix"), (onepass.from_dlpack(X), "mix"), (X.to("meta"), "cpu and meta")):
        with pytest.raises(Error, match=message):
            add(X, y)
    with pytest.raises(TypeError, match="hashable"):
        add(X, {1})
    with pytest.raises(Error, match="bfloat16"):
        onepass.jit(lambda x: x.bfloat16())(X.numpy())


def test_an_index_out_of_range_is_reported(hardware):
    pick = onepass.jit(lambda x, index: x.gather(1, index[:, None]))
    x, good = X.to(hardware), torch.arange(6, device=hardware)
    with pytest.raises(Error, match="out of range"):
        pick(x, good + 35)
        if hardware == "cuda":
            torch.cuda.synchronize()
            pick(x, good)
    assert torch.equal(pick(x, good)[:, 0], x.diagonal())


def test_operators_under_torch_compile(hardware, compiled, count):
    softmax, var_mean, argmax = ops.SoftmaxFwdOp(-1), ops.VarMeanFwdOp(0, keepdim=True), ops.ArgmaxFwdOp()

    def model(x):
        return (*var_mean(softmax(x.T * 2)), argmax(x) + 1)

    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("inductor" if hardware == "cuda" else "aot_eager")(graph, inputs)

    fast = compiled(model, backend=backend, dynamic=True)
    for shape in ((6, 40), (9, 33), (12, 7)):
        x = torch.randn(shape, device=hardware)
        counted = count()
        actual = fast(x)
        assert counted.launches == 3
        torch.testing.assert_close(actual, (*torch.var_mean((x.T * 2).softmax(-1), 0, keepdim=True), x.argmax() + 1))
    assert len(graphs) == 1


@pytest.mark.parametrize("backend", ["eager", "inductor"])
def test_jit_under_torch_compile(backend, hardware, compiled):
    fused = onepass.jit(lambda x, w, eps, dim: (rms_norm(x, w, eps), x.amax(dim)), dynamic="eps")
    fast = compiled(lambda x, w, eps, dim: fused(x, w, eps=eps, dim=dim), backend=backend)
    for rows, eps, dim in ((6, 1e-6, 0), (3, 0.5, 1), (4, 2.0, -1)):
        x, weight = X[:rows].to(hardware), X[0].to(hardware)
        torch.testing.assert_close(fast(x, weight, eps, dim), (rms_norm(x, weight, eps), x.amax(dim)))


def test_torch_compile_refuses_what_eager_does(compiled):
    op = ops.SumFwdOp(dim=1)
    with pytest.raises(Exception, match=r"axis 1 does not exist in f32\[40\]"):
        compiled(lambda x: op(x), backend="aot_eager")(X[0])


def test_torch_export_and_subclasses():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = ops.L2NormFwdOp(dim=-1)

        def forward(self, x):
            return self.norm(x) + 1

    model = Model()
    torch.testing.assert_close(torch.export.export(model, (X * 0,)).module()(X), X.norm(dim=-1) + 1)

    class Tagged(torch.Tensor):
        pass

    y = onepass.jit(lambda x, y: x + y)(X.as_subclass(Tagged), X)
    assert torch.equal(y, X * 2)


def test_on_the_cpu_a_call_reports_its_own_bad_data_and_no_other():
    take = onepass.jit(lambda x, i: x[i])
    x = np.arange(4.0)
    unread = onepass.tensor(x, device="cpu")[onepass.tensor([9], device="cpu")].realize()
    assert take(x, np.array([1])).tolist() == [1]
    with pytest.raises(onepass.Error, match="out of range"):
        take(x, np.array([9]))
    with pytest.raises(onepass.Error, match="out of range"):
        unread.tolist()


def test_assign_reaches_only_what_the_function_computed():
    total = onepass.zeros(3, device="cpu")
    with pytest.raises(onepass.Error, match="made outside"):
        onepass.jit(lambda x: total.assign(total + x) * 1)(np.ones(3, "f"))
    assert total.tolist() == [0, 0, 0]

    @onepass.jit
    def accumulate(x):
        y = onepass.zeros(3, device="cpu")
        y += 1
        y += x
        return y

    assert accumulate(np.ones(3, "f")).tolist() == [2, 2, 2]


def test_a_result_that_hides_its_tensors_is_refused():
    with pytest.raises(onepass.Error, match="SimpleNamespace"):
        onepass.jit(lambda x: types.SimpleNamespace(y=x + 1))(np.ones(3, "f"))


def test_other_tracers_see_the_call_and_a_tangent_is_not_lost():
    from torch.autograd import forward_ad
    from torch.fx.experimental.proxy_tensor import make_fx

    x = torch.ones(2, 5)

    def trace(function):
        return make_fx(lambda x: function(x))(x)

    for total in (onepass.jit(lambda x: x.sum(-1)), onepass.ops.SumFwdOp(dim=-1)):
        assert trace(total)(x * 3).tolist() == [15, 15]
        with forward_ad.dual_level(), pytest.raises(onepass.Error, match="tangent"):
            total(forward_ad.make_dual(x, x))


def test_a_busy_thread_stops_neither_a_forked_child_nor_the_exit():
    script = """
import os, signal, threading, numpy as np, onepass
total, x = onepass.ops.SumFwdOp(dim=-1), np.ones((256, 4096), "f")
def work():
    while True:
        total(x)
def bump():
    t = onepass.tensor([1.0], device="cpu")
    t += 1
    return t.item()
total(x), bump()
threading.Thread(target=work, daemon=True).start()
for _ in range(8):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(bump() != 2)
    assert os.waitpid(child, 0)[1] == 0
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)
