"""The benchmark's layers, as they are written for PyTorch, under the backend and under `jit`."""

import pathlib
import sys

import pytest
import torch
from torch.utils._pytree import tree_leaves

import onepass
from onepass._torch import backend, eager

sys.path.insert(0, str(pathlib.Path(__file__).parents[2]))
import bench.layers.programs  # noqa: F401  It fills PROGRAMS.
from bench.layers.workload import PROGRAMS

# Small inputs for a layer of each kind, written as in the benchmark.
LAYERS = {
    "layer_norm": "*6,40 *40 *40",
    "cross_entropy": "*6,50 6<50",
    "log_prob_and_entropy": "*6,50 6<50",
    "bias_gelu": "*6,40 *40",
    "discounted_returns": "*3,40 3,40",
    "embedding": "*50,8 30<50",
    "sum_by_segment": "40,2 40<50000",
    "histogram": "5000<256",
    "top_50": "3,200",
    "route_to_experts": "5,32",
    "sort_rows": "3,40",
    "sample_top_p": "3,200 3,1",
}


def draw(text, device):
    sizes, _, bound = text.lstrip("*").partition("<")
    shape = tuple(map(int, sizes.split(",")))
    x = torch.randint(int(bound), shape) if bound else torch.randn(shape)
    return x.to(device).requires_grad_(text.startswith("*"))


def outcome(function, inputs):
    results = tree_leaves(function(*inputs))
    losses = [y.sin().sum() for y in results if y.requires_grad]
    return results, torch.autograd.grad(losses, [x for x in inputs if x.requires_grad]) if losses else ()


@pytest.fixture
def graphs(monkeypatch):
    """The partition of each graph that the backend compiles."""
    found, partition = [], backend.Partition
    monkeypatch.setattr(backend, "Partition", lambda module: found.append(partition(module)) or found[-1])
    return found


@pytest.mark.parametrize("name", LAYERS)
def test_nothing_is_left_to_pytorch(name, hardware, compiled, graphs, monkeypatch):
    torch.manual_seed(0)
    inputs = [draw(text, hardware) for text in LAYERS[name].split()]
    expected = outcome(PROGRAMS[name], inputs)
    monkeypatch.delattr(eager.Eager, "run")
    for ours in (compiled(PROGRAMS[name], backend="onepass"), onepass.jit(PROGRAMS[name])):
        torch.testing.assert_close(outcome(ours, inputs), expected, rtol=1e-4, atol=1e-4)
    assert graphs and not any(graph.left for graph in graphs)


@pytest.mark.parametrize(
    "layer",
    [
        PROGRAMS["cross_entropy"],
        lambda x, _: PROGRAMS["bias_gelu"](x, 1),
        lambda x, _: x.float().T.masked_fill(x.T < 0, 0).softmax(0).flip(0).tanh().bfloat16(),
    ],
)
def test_nothing_as_large_as_the_input_is_saved_beside_it(layer, compiled):
    x, saved = torch.randn(16, 500, dtype=torch.bfloat16, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda y: saved.append(y.nbytes) or y, lambda y: y):
        compiled(layer, backend="onepass")(x, torch.arange(16))
    assert x.nbytes <= sum(saved) < 1.1 * x.nbytes


@pytest.mark.parametrize("loss", [lambda *xs: PROGRAMS["cross_entropy"](*xs).sum(), torch.nn.functional.cross_entropy])
def test_the_gradient_of_a_cross_entropy_reduces_nothing(loss, compiled, graphs):
    inputs = torch.randn(16, 500, requires_grad=True), torch.arange(16)
    torch.testing.assert_close(outcome(compiled(loss, backend="onepass"), inputs), outcome(loss, inputs))
    (kernel,) = [kernel for job in graphs[1].compile_jobs() for kernel in job().replay.explain().kernels]
    assert not {"sum", "amax", "log_softmax"} & set(kernel.ops)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_quantizing_to_float8_is_one_kernel(dtype, hardware, compiled, graphs, count):
    def quantize(x):
        scale = x.abs().amax(-1, keepdim=True) / 256
        small = (x / scale).to(dtype)
        return small.view(torch.uint8), small.float() * scale

    x = torch.randn(6, 128, device=hardware)
    for ours in (compiled(quantize, backend="onepass"), onepass.jit(quantize)):
        counted = count()
        torch.testing.assert_close(ours(x), quantize(x), rtol=0, atol=0)
        assert counted.launches == 1
    assert not graphs[0].left


@pytest.mark.parametrize(
    "read", [lambda s: s + 1, lambda s: s.flip(0), lambda s: s.expand(4, 8).clone(), lambda s: s.chunk(2)[1].repeat(2)]
)
def test_the_backward_pass_does_not_read_an_input_that_was_written_to(read, compiled):
    def step(x, state):
        y = (x * read(state)).sin()
        state.add_(2)
        return y

    x, state = torch.randn(4, 8, requires_grad=True), torch.randn(8)
    torch.testing.assert_close(*(outcome(f, (x, state.clone())) for f in (compiled(step, backend="onepass"), step)))


def test_the_sum_of_a_one_hot_row_is_nan_for_an_infinite_scale(compiled):
    def scaled(index, scale):
        rows = torch.zeros(3, 4).scatter(1, index, 1.0) * scale
        return rows, rows.sum([1])

    inputs = torch.tensor([[0], [3], [1]]), torch.tensor([[1], [torch.inf], [2]])
    torch.testing.assert_close(compiled(scaled, backend="onepass")(*inputs), scaled(*inputs), equal_nan=True)
