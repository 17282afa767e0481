"""jit functions and operator objects inside the graphs of torch.compile and torch.export."""

import gc
import subprocess
import sys

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import onepass


def with_gradient(function, *inputs):
    results = function(*inputs)
    return results, torch.autograd.grad(sum(y.sin().sum() for y in results), inputs[0])


@pytest.mark.parametrize("dynamic", [True, None])
def test_one_graph_serves_all_lengths(dynamic, compiled):
    def function(x, y):
        total = (x * y).softmax(-1)
        return total.sum(0), total.flatten(), torch.cat([x, y[1:]]), x * (x.shape[0] % 2)

    fused, counter = onepass.jit(function), CompileCounterWithBackend("aot_eager")
    fast = compiled(lambda x, y: fused(x, y), backend=counter, dynamic=dynamic)
    for length in range(4, 16):
        x, y = torch.randn(length, 3, requires_grad=True), torch.randn(length, 3)
        torch.testing.assert_close(with_gradient(fast, x, y), with_gradient(function, x, y))
    assert counter.frame_count == (1 if dynamic else 2)


@pytest.mark.parametrize("function", [lambda x: x[:6] * 2, lambda x: (x * 2, x.shape[0]), lambda x: x.nanmedian() + x])
def test_other_functions_are_compiled_for_each_length(function, compiled):
    fused = onepass.jit(function)
    fast = compiled(lambda x: fused(x), backend="aot_eager", dynamic=True)
    for length in (4, 5, 9):
        x = torch.randn(length)
        torch.testing.assert_close(fast(x), function(x))


def test_a_change_of_what_was_read_counts(compiled):
    scale = 2.0
    fused = onepass.jit(lambda x: x * scale)
    fast, x = compiled(lambda x: fused(x), backend="aot_eager"), torch.ones(1, requires_grad=True)
    first = fast(x)
    scale = 3.0
    assert [torch.autograd.grad(y, x)[0].item() for y in (fast(x), first)] == [3, 2]


def test_a_function_that_captures_tensors_runs_outside_the_graph():
    class Layer(torch.nn.Linear):
        @onepass.jit
        def forward(self, x):
            return x * self.bias

    torch.compiler.reset()
    layer, x = Layer(3, 3), torch.randn(3)
    fused = onepass.jit(lambda x: x * layer.bias)
    y = torch.compile(lambda x: layer(fused(x + 1)) + 1, backend="aot_eager")(x)
    torch.testing.assert_close(torch.autograd.grad(y.sum(), layer.bias)[0], 2 * layer.bias * (x + 1))


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.weight = function, torch.nn.Parameter(torch.full((3,), 2.0))

    @onepass.jit
    def scaled(self, x):
        return x * self.weight

    def forward(self, x):
        return self.scaled(self.function(x))


@pytest.mark.filterwarnings("ignore:.*autograd kernel")
def test_an_exported_program_outlives_its_functions():
    x = torch.ones(3)
    functions = onepass.ops.CumsumFwdOp(dim=0), onepass.jit(lambda x: x.cumsum(0))
    programs = [torch.export.export(Calling(function), (x,)).module() for function in functions]
    del functions
    gc.collect()
    for program in programs:
        y = program(x.requires_grad_())
        assert (y.tolist(), torch.autograd.grad(y.sum(), x)[0].tolist()) == ([2, 4, 6], [6, 4, 2])


def test_a_saved_program_runs_its_own_function_or_raises(tmp_path):
    class Plain(torch.nn.Module):
        def __init__(self, function):
            super().__init__()
            self.forward = lambda x: function(x)

    times = onepass.jit(lambda x, s=10.0: x * s, dynamic="s")
    for name, function in (("operator", onepass.ops.CumsumFwdOp(dim=0)), ("jit", times)):
        torch.export.save(torch.export.export(Plain(function), (torch.ones(3),)), tmp_path / f"{name}.pt2")
    script = """
import pytest, torch, onepass
x = torch.ones(3)
assert torch.export.load("operator.pt2").module()(x).tolist() == [1, 2, 3]
onepass.jit(lambda x, s: x - s, dynamic="s")(x.clone().requires_grad_(), 1.0)
with pytest.raises(onepass.Error, match="another process"):
    torch.export.load("jit.pt2").module()(x)
"""
    subprocess.run([sys.executable, "-c", script.replace('load("', f'load("{tmp_path}/')], check=True)
