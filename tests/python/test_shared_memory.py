"""Memory that onepass and PyTorch both have, and the thread's floating-point mode, which they share too."""

import subprocess
import sys

import pytest
import torch

import onepass


@pytest.mark.parametrize("write", [lambda x: x.assign(0), lambda x: x[1:].assign(0)])
def test_pytorch_sees_an_assign_to_what_it_has_saved(hardware, write):
    w = torch.ones(3, device=hardware, requires_grad=True)
    borrowed = onepass.from_dlpack(w.detach())
    write(borrowed)
    loss = w.square().sum()
    (borrowed + 1).realize()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()

    loss = w.square().sum()
    (borrowed + 1).realize()
    loss.backward()


def test_an_inference_tensor_can_be_assigned_to():
    with torch.inference_mode():
        x = torch.ones(2)
    onepass.from_dlpack(x).assign(3).realize()
    assert x.tolist() == [3, 3]


@pytest.mark.parametrize("realized", [False, True])
def test_earlier_expressions_keep_their_values_when_an_export_is_written_to(hardware, realized):
    p = onepass.arange(3.0, device=hardware)
    q, first = (p.realize() if realized else p) * 2, p[1:].clone()
    shared = torch.from_dlpack(p).add_(10)
    r = p * 2
    again = torch.from_dlpack(p[1:]).zero_()
    assert (q.tolist(), first.tolist(), r.tolist(), p.tolist()) == ([0, 2, 4], [1, 2], [20, 22, 24], [10, 0, 0])
    p.assign(7).realize()
    assert (shared.tolist(), again.tolist()) == ([7, 7, 7], [7, 7])


def test_an_export_copies_nothing_unless_an_expression_needs_it():
    p = onepass.ones(1000, device="cpu").realize()
    before = onepass.stats().live_bytes
    shared = torch.from_dlpack(p)
    assert onepass.stats().live_bytes == before and shared.sum() == 1000


def test_gradients_survive_writes_to_exports(hardware):
    w = onepass.tensor([1.0, 2.0], device=hardware).requires_grad_()
    y = (w * 0).exp() * w
    loss = (y * y).sum()
    shared_y, shared_w = torch.from_dlpack(y), torch.from_dlpack(w)
    later = (y * w).sum().realize()
    shared_y.zero_()
    shared_w.zero_()
    assert [g.tolist() for g in onepass.grad(loss, [w, y])] == [[2, 4], [2, 4]]
    assert [g.tolist() for g in onepass.grad(loss + later, [w, y])] == [[4, 8], [3, 6]]


SUBNORMALS = """
import numpy as np, torch, onepass
tiny = np.full(1 << 20, 1000, np.int32).view(np.float32)
wide, number = tiny[:1].astype(np.float64), float(tiny[0])
def check(device, count):
    x = onepass.tensor(tiny[:count], device=device)
    one = onepass.ones(count, device=device)
    made = [onepass.tensor(wide, "float32", device), onepass.full([1], number, device=device), one * number]
    for y in [x * 0.5 + x * 0.5, x.double().float(), *made]:
        assert (y.bitcast("int32").numpy() == 1000).all(), device
    assert repr(np.float64(x[0].item()).view(np.int64)) == repr(wide.view(np.int64)[0])
for flush in (True, False):
    torch.set_flush_denormal(flush)
    check("cpu", 1 << 20), check("cpu", 8), check("sim", 8)
    assert (torch.tensor(tiny[:1]) * 2 == 0).item() == flush
"""


def test_subnormals_are_kept_whatever_pytorch_asks_for():
    if not torch.set_flush_denormal(False):
        pytest.skip("this CPU cannot flush subnormals")
    subprocess.run([sys.executable, "-c", SUBNORMALS], check=True)  # A new process, whose workers start under the flag.
