"""Scenarios on mock_driver.cc. Each needs a process of its own: `python on_mock_driver.py LIBRARY NAME`."""

import collections
import ctypes
import sys
import types
import weakref

import pytest

driver = ctypes.CDLL(sys.argv[1])  # First, so that it is what libcuda.so.1 names.
driver.take_calls.restype = ctypes.c_char_p

import onepass  # noqa: E402

LEGACY, SIDE, GREEN, CAPTURED = 1, 0x5000, 0x6000, 0xC000
LARGE = 16 << 20  # Elements. The pool gives such a block back to the driver at once.


def calls():
    """Those since the last time."""
    lines = map(str.split, driver.take_calls().decode().splitlines())
    return [(name, *map(int, numbers)) for name, *numbers in lines]


def launches():
    """The stream, the number of threads and whether it is cooperative, for each."""
    return [call[1:] for call in calls() if call[0] == "launch"]


class Stream:
    """CuPy's."""

    def __init__(self, ptr):
        self.ptr = ptr

    def is_capturing(self):
        return self.ptr == CAPTURED


def make_current_in_cupy(stream):
    runtime = types.SimpleNamespace(getDevice=lambda: 0)
    cuda = types.SimpleNamespace(Stream=Stream, get_current_stream=lambda index=0: stream, runtime=runtime)
    sys.modules["cupy"] = types.SimpleNamespace(cuda=cuda)


def an_export_opens_the_pool_to_peers():
    x = onepass.empty(4, device="cuda:0")
    assert not any(call[0] == "open" for call in calls())
    x.__dlpack__(), x.__dlpack__()
    assert [call for call in calls() if call[0] == "open"] == [("open", 1)]


def assert_freed_after(log, address, event):
    place, (_, _, stream) = next((i, call) for i, call in enumerate(log) if call[:2] == ("free", address))
    assert ("wait", stream, event) in log[:place], log


def a_dropped_export_follows_the_consumers_stream():
    stream = Stream(SIDE)
    alive = weakref.ref(stream)
    make_current_in_cupy(stream)
    x = onepass.empty(LARGE, device="cuda:0")
    address, capsule = x.data_ptr(), x.__dlpack__(stream=SIDE)
    make_current_in_cupy(Stream(0))
    del x, stream
    calls()
    assert alive() is not None
    del capsule
    log = calls()
    assert_freed_after(log, address, next(call[2] for call in log if call[:2] == ("record", SIDE)))
    assert alive() is None


def a_dropped_export_leaves_a_stream_that_may_be_gone():
    for size in (4, LARGE):
        x = onepass.empty(size, device="cuda:0")
        address, capsule = x.data_ptr(), x.__dlpack__(stream=SIDE)
        calls()
        del x, capsule
        assert calls() == []
        onepass.synchronize("cuda:0")
        log = calls()
        assert not any(SIDE in call for call in log)
        assert_freed_after(log, address, next(call[1] for call in log if call[0] == "record_all"))


def lazy_work_joins_a_capture():
    x = onepass.empty(64, 4096, device="cuda:0")
    x.sum(-1).__dlpack__(stream=CAPTURED)
    assert [stream for stream, *_ in launches()] == [CAPTURED]
    for current, expected in ((CAPTURED, CAPTURED), (SIDE, LEGACY)):
        make_current_in_cupy(Stream(current))
        x.assign(x * 2).realize()
        assert [stream for stream, *_ in launches()] == [expected]


def a_capture_refuses_an_assign_from_before_it():
    x = onepass.empty(4, device="cuda:0")
    x += 1
    make_current_in_cupy(Stream(CAPTURED))
    with pytest.raises(onepass.Error, match="before the capture"):
        (x * 2).realize()
    make_current_in_cupy(Stream(SIDE))
    x.realize()
    calls()
    make_current_in_cupy(Stream(CAPTURED))
    x += 1
    (x * 2).realize()
    assert {stream for stream, *_ in launches()} == {CAPTURED}


def a_replay_of_many_kernels_is_one_graph():
    def function(tensors):
        x, scale = tensors
        x = x * scale
        for _ in range(4):
            x = (x.flatten().softmax(0).view(x.shape).softmax(0) @ x).softmax(1)
        return [x]

    def run(stream, scale):
        calls()
        replay.run([1 << 30], [scale], [1 << 32], 0, stream)
        return collections.Counter(call[0] for call in calls())

    replay = onepass._core._Replay("cuda", [("float32", [2048, 2048], None, 0)], ["float32"], function)
    kernels = len(replay.explain().kernels)
    first = run(SIDE, 1)
    assert (first["node"], first["graph"], first["memset"]) == (kernels, 1, 1)
    assert 0 < first["early_edge"] < kernels - 1  # Not beside the kernels whose blocks wait for each other.
    assert run(SIDE, 1).keys() - {"record"} == {"graph"}
    assert 0 < run(SIDE, 2)["update"] < kernels / 2
    assert run(LEGACY, 2)["node"] == kernels
    assert run(CAPTURED, 2)["launch"] == kernels
    assert "graph" not in run(GREEN, 2)


def plans_fit_a_green_context():
    x = onepass.empty(1, 1 << 25, device="cuda:0")
    room = {SIDE: 132 * 2048, GREEN: 16 * 2048}
    plans = []
    for stream in (SIDE, GREEN, SIDE, GREEN):
        with onepass.stream(stream, "cuda:0"):
            x.softmax(-1).realize()
        ((_, threads, cooperative),) = launches()
        assert cooperative
        assert room[stream] // 8 < threads <= room[stream]
        plans.append(onepass.stats().plans)
    assert plans[1] == plans[3]


globals()[sys.argv[2]]()
