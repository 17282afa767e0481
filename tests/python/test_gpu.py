"""Streams, the caching allocator, CUDA graphs and CuPy."""

import pytest
import torch

import onepass
from onepass import ops

pytestmark = pytest.mark.gpu

SLOW = 200_000_000  # Clock cycles: about a tenth of a second.


@onepass.jit(dynamic="scale")
def scaled_softmax(x, scale=1.0):
    return (x * scale * onepass.tensor([1.0], device=x.device)).softmax(-1)


# Each with its reference and a shape. The last two split their one row over the grid, which takes scratch memory.
CALLS = {
    "operator": (lambda: ops.SoftmaxFwdOp(dim=-1), lambda x: x.softmax(-1), (512, 4096)),
    "jit": (lambda: onepass.jit(scaled_softmax), lambda x: x.softmax(-1), (512, 4096)),
    "grid sum": (lambda: ops.SumFwdOp(), torch.sum, (1 << 22,)),
    "grid scan": (lambda: ops.CumsumFwdOp(), lambda x: x.cumsum(-1), (1 << 22,)),
}


@pytest.fixture(params=CALLS)
def case(request):
    """A new callable, a check of its results, and a source of inputs."""
    make, reference, shape = CALLS[request.param]

    def check(y, x):
        torch.testing.assert_close(y, reference(x.double()).float(), rtol=1e-5, atol=1e-9)

    return make(), check, lambda: torch.rand(shape, device="cuda")


def test_a_side_stream_behind_a_slow_producer(case):
    call, check, draw = case
    values, x, side = draw(), draw(), torch.cuda.Stream()
    with torch.cuda.stream(side):
        call(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(SLOW)
        x.copy_(values)
        y = call(x)
        assert not side.query(), "the call waited for the stream"
        seen = y.clone()
    side.synchronize()
    check(seen, values)


@pytest.mark.parametrize("on_side_stream", [False, True])
def test_the_input_is_freed_straight_after_the_call(case, on_side_stream):
    call, check, draw = case
    values = draw()
    call(values), torch.full_like(values, torch.nan)  # Loading a kernel may wait for the device.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream() if on_side_stream else None):
        torch.cuda._sleep(SLOW)
        x = values.clone()
        address = x.data_ptr()
        y = call(x)
        del x
        squatters = [torch.full_like(values, torch.nan) for _ in range(8)]
        assert address in [squatter.data_ptr() for squatter in squatters], "the input's memory was not reused"
    torch.cuda.synchronize()
    check(y, values)


@pytest.mark.parametrize("warm", [True, False])
def test_a_cuda_graph_replays_with_new_values(case, warm):
    call, check, draw = case
    x = draw()
    if warm:
        call(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = call(x + 1)
    check(call(x), x)
    for _ in range(3):
        x.copy_(draw())
        graph.replay()
        check(y, x + 1)


def test_the_second_kernel_of_a_split_waits_for_the_first_in_a_stream_and_in_a_graph():
    product = onepass.jit(lambda a, b: a @ b)
    a, b = torch.ones(64, 2**18, device="cuda"), torch.ones(2**18, 64, device="cuda")
    first, second = product.explain(a, b).kernels
    assert "await_previous_kernel" in second.source and "start_next_kernel" not in first.source
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = product(a, b)
    for value in range(2, 12):
        a.fill_(value)
        graph.replay()
        assert (torch.stack([replayed, product(a, b)]) == value * 2**18).all()


def test_torch_compile_with_cuda_graphs():
    torch.compiler.reset()
    op = ops.LogSoftmaxFwdOp(dim=-1)
    fast = torch.compile(lambda x: scaled_softmax(op(x * 2), 0.5) + 1, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        x = torch.randn(64, 1000, device="cuda")
        torch.testing.assert_close(fast(x), x.softmax(-1) + 1)


def test_lazy_tensors_order_themselves_with_torchs_streams():
    values = torch.rand(512, 4096, device="cuda")
    x = torch.zeros_like(values)
    producer, ours, consumer = (torch.cuda.Stream() for _ in range(3))
    onepass.from_dlpack(x).sum(-1).realize()
    torch.cuda.synchronize()
    with onepass.stream(ours):
        assert onepass.current_stream("cuda") == ours.cuda_stream
        with torch.cuda.stream(producer):
            torch.cuda._sleep(SLOW)
            x.copy_(values)
            y = onepass.from_dlpack(x).sum(-1)
        with torch.cuda.stream(consumer):
            seen = torch.from_dlpack(y).clone()
    assert onepass.current_stream("cuda") == 1
    consumer.synchronize()
    torch.testing.assert_close(seen, values.sum(-1))


def test_cupy():
    cupy = pytest.importorskip("cupy")
    values = torch.rand(300, 1000, device="cuda")
    x, op = cupy.zeros((300, 1000), cupy.float32), ops.VarMeanFwdOp(dim=0)
    view = x[::-1, 1::2]
    op(view), scaled_softmax(x, 2.0)
    torch.cuda.synchronize()

    side = cupy.cuda.Stream(non_blocking=True)
    with torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
        torch.cuda._sleep(SLOW)
        torch.from_dlpack(x).copy_(values)
    with side:
        results = (*op(view), scaled_softmax(x, 2.0))
    assert not side.done
    side.synchronize()
    assert all(isinstance(y, cupy.ndarray) for y in results)
    expected = (*torch.var_mean(values[:, 1::2], 0), (values * 2).softmax(-1))
    torch.testing.assert_close(tuple(map(torch.from_dlpack, results)), expected)

    with onepass.stream(side):
        doubled = cupy.from_dlpack(onepass.from_dlpack(x) * 2)
    assert torch.equal(torch.from_dlpack(doubled), values * 2)
