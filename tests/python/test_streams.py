"""DLPack and lazy tensors among other libraries' streams, graphs, contexts and GPUs."""

import contextlib
import os
import pathlib
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import onepass
from onepass import ops

HERE = pathlib.Path(__file__).parent
SLOW = 400_000_000  # Clock cycles: about a fifth of a second.


@pytest.fixture(scope="module")
def mock_driver(tmp_path_factory):
    library = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    options = ["-std=c++20", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", f"-I{HERE.parents[1]}"]
    subprocess.run([os.environ.get("CXX", "c++"), *options, HERE / "mock_driver.cc", "-o", library], check=True)
    return library


@pytest.mark.parametrize(
    "scenario",
    [
        "an_export_opens_the_pool_to_peers",
        "a_dropped_export_follows_the_consumers_stream",
        "a_dropped_export_leaves_a_stream_that_may_be_gone",
        "lazy_work_joins_a_capture",
        "a_capture_refuses_an_assign_from_before_it",
        "a_replay_of_many_kernels_is_one_graph",
        "plans_fit_a_green_context",
    ],
)
def test_on_a_mock_driver(mock_driver, scenario):
    command = [sys.executable, HERE / "on_mock_driver.py", mock_driver, scenario]
    result = subprocess.run(command, capture_output=True, text=True)
    if "cuda: NVRTC (libnvrtc" in result.stderr:
        pytest.skip("no NVRTC")
    assert result.returncode == 0, result.stderr


def test_a_tensor_is_imported_with_its_gpu_current(monkeypatch):
    current = [torch.device("cuda:0")]

    class OnSecondGpu(torch.Tensor):
        device = torch.device("cuda:1")

        def __dlpack_device__(self):
            return 2, 1

        def __dlpack__(self, stream, max_version):
            assert (current[-1], stream) == (self.device, 101)
            return np.arange(2).__dlpack__()

    @contextlib.contextmanager
    def make_current(device):
        current.append(device)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", make_current)
    monkeypatch.setattr(onepass._core, "_consumer_stream", lambda index: 100 + index)
    assert onepass.from_dlpack(OnSecondGpu()).tolist() == [0, 1]
    assert len(current) == 1


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus():
    y = torch.from_dlpack(onepass.from_dlpack(torch.arange(4.0, device="cuda:1")) * 2)
    assert torch.cuda.current_device() == 0
    assert y.to("cuda:0").tolist() == [0, 2, 4, 6]


def test_a_generic_torch_stream(hardware):
    side = torch.Stream(hardware)
    with onepass.stream(side):
        assert (onepass.current_stream(hardware) != 1) == (hardware == "cuda")
        assert onepass.ones(3, device=hardware).sum().item() == 3


@pytest.mark.parametrize("bad", [None, "side", -1, 1.0])
def test_what_is_no_stream(bad):
    with pytest.raises(TypeError, match="is no stream"), onepass.stream(bad):
        pass


def test_what_cannot_be_shared_is_a_buffer_error():
    frozen = np.arange(3.0)
    frozen.flags.writeable = False
    for x, options, reason in [
        (onepass.from_dlpack(np.arange(3.0)[::-1]), {"max_version": (1, 0)}, "negative stride"),
        (onepass.from_dlpack(frozen), {}, "read-only"),
        (onepass.ones(3, device="sim"), {}, "sim"),
        (onepass.ones(3, device="cpu"), {"dl_device": (2, 0)}, "another device"),
    ]:
        with pytest.raises(BufferError, match=reason) as caught:
            x.__dlpack__(copy=False, **options)
        assert isinstance(caught.value, onepass.Error)
    with pytest.raises(BufferError, match="cast the array"):
        onepass.from_dlpack(np.zeros(3, np.uint32))


@pytest.mark.gpu
@pytest.mark.parametrize("size", [1000, 16 << 20])
@pytest.mark.parametrize("kind", ["default", "side", "wrapped"])
def test_an_export_is_dropped_while_its_reader_waits(size, kind):
    def make(value):
        return onepass.full((size,), value, device="cuda").realize()

    ours, out = torch.cuda.Stream(), torch.zeros(size, device="cuda")
    consumer = torch.cuda.default_stream() if kind == "default" else torch.cuda.Stream()
    if kind == "wrapped":
        consumer = torch.cuda.ExternalStream(consumer.cuda_stream)
    with onepass.stream(ours), torch.cuda.stream(consumer):
        for delay in (1, SLOW):  # Loading a kernel may wait for the device, so the first round loads them all.
            t = torch.from_dlpack(make(1.0))
            torch.cuda._sleep(delay)
            out.copy_(t)
            start = time.perf_counter()
            del t
            later = [make(2.0) for _ in range(4)]
            waited = time.perf_counter() - start
            torch.cuda.synchronize()
    assert waited < 0.1
    assert bool((out == 1).all())
    assert later[0][0].item() == 2


@pytest.mark.gpu
@pytest.mark.parametrize("way", ["export", "import and export", "assign", "on another stream"])
def test_lazy_work_inside_a_torch_graph(way):
    t, out = torch.zeros(64, 4096, device="cuda"), torch.zeros(64, device="cuda")
    x, y = onepass.from_dlpack(t), onepass.from_dlpack(out)
    graph = torch.cuda.CUDAGraph()
    with onepass.stream(torch.cuda.Stream() if way == "on another stream" else 1), torch.cuda.graph(graph):
        one = onepass.tensor([1.0], device="cuda")
        if way == "import and export":
            x = onepass.from_dlpack(t + 0)
        if way == "assign":
            y.assign(x.sum(-1) * one).realize()
        else:
            out.copy_(torch.from_dlpack(x.sum(-1) * one))
    assert one.tolist() == [1]
    for value in (1, 2):
        t.fill_(value)
        graph.replay()
        assert out.tolist() == [4096 * value] * 64


@pytest.mark.gpu
def test_each_replay_draws_new_numbers_unless_there_is_a_seed():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        draws = [torch.from_dlpack(onepass.rand(8, device="cuda", seed=seed)) for seed in (None, None, 5)]
    seen = set()
    for _ in range(3):
        graph.replay()
        seen |= {tuple(draw.tolist()) for draw in draws}
    assert len(seen) == 3 + 3 + 1


@pytest.mark.gpu
def test_cupy_streams_and_graphs():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as side:
        a = cupy.from_dlpack(onepass.ones(1000, device="cuda"))
        x = onepass.from_dlpack(a)
        side.synchronize()
        side.begin_capture()
        x.assign(x * 2).realize()
        graph = side.end_capture()
        graph.launch(), graph.launch()
        assert float(a.sum()) == 4000
    del side, graph, x
    del a  # Its deleter still needs the stream.
    onepass.synchronize("cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(64, 4096), (8, 262144), (1, 1 << 25)])
@pytest.mark.parametrize("multiprocessors", [8, 16, 64])
def test_a_green_contexts_stream(shape, multiprocessors):
    green = pytest.importorskip("torch.cuda.green_contexts")
    context = green.GreenContext.create(num_sms=multiprocessors, device_id=0)

    def lazy(x):
        with onepass.stream(torch.cuda.current_stream()):
            return torch.from_dlpack(onepass.from_dlpack(x).softmax(-1))

    x, stream = torch.randn(shape, device="cuda"), context.Stream()
    for call in (ops.SoftmaxFwdOp(dim=-1), onepass.jit(lambda x: x.softmax(-1)), lazy):
        results = [call(x)]  # Planned for the whole GPU first.
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            results.append(call(x))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            results.append(call(x))
        graph.replay()
        torch.cuda.synchronize()
        for y in results:
            torch.testing.assert_close(y, x.softmax(-1), rtol=1e-4, atol=0)
