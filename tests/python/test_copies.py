"""Where a tensor's elements come from: `tensor`, `empty`, `to`, pickle and the module `copy`."""

import copy
import mmap
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import onepass


def test_tensor_takes_any_tensor_of_pytorch(hardware):
    x = torch.randn(3, 4, device=hardware, requires_grad=True)
    for given in (x.bfloat16().T, x, torch.complex(x, x).conj()):
        ours = onepass.tensor(given, device="cpu")
        assert (ours.dtype, ours.tolist()) == (given.dtype, given.tolist())


def test_to_takes_the_dtype_and_device_of_another_tensor():
    x = onepass.tensor([1.5], device="cpu")
    for other, device in ((onepass.ones(2, dtype="int32", device="sim"), "sim"), (torch.ones(2).int(), "cpu")):
        y = x.to(other)
        assert (y.dtype, y.device, y.tolist()) == ("int32", device, [1])
    assert x.to(np.float64).dtype == "float64"
    x.to(x, copy=True).assign(0)
    assert x.item() == 1.5


def test_dtypes_equal_those_of_other_libraries():
    for same in ("float32", torch.float32, np.float32, np.dtype("float32")):
        assert onepass.float32 == same
        assert onepass.float16 != same
    assert torch.bfloat16 == onepass.bfloat16


def pickled(protocol):
    return lambda x: pickle.loads(pickle.dumps(x, protocol))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled(2), pickled(pickle.HIGHEST_PROTOCOL)])
@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "int64", "complex64"])
def test_a_duplicate_has_elements_of_its_own(duplicate, dtype, device):
    x = onepass.tensor([[1, 0, 3], [4, 5, 0]], dtype, device).T
    values = x.tolist()
    y, again, empty, place = duplicate([x, x, x[:0], x.device])
    x.assign(0)
    assert (y.dtype, y.device, y.tolist(), empty.shape, place) == (dtype, x.device, values, (0, 2), x.device)
    assert again is y


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled(None)])
def test_a_duplicate_is_a_leaf_of_its_own(duplicate):
    memory = np.array([1.0, 2.0])
    x = onepass.from_dlpack(memory).requires_grad_()
    y = duplicate(x)
    memory[:] = 0
    assert [g.tolist() for g in onepass.grad(y.square().sum(), [x, y], materialize_grads=True)] == [[0, 0], [2, 4]]


def test_a_shallow_copy_shares_its_elements():
    x = onepass.zeros(2, device="sim")
    copy.copy(x).assign(1)
    assert x.tolist() == [1, 1]


def test_empty_simulated_memory_takes_none_until_it_is_used():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    before = resident_bytes()
    x = onepass.empty(16384, 16384, device="sim")
    assert onepass.explain(x.sum(-1)).kernels[0].bytes_read == 2**30
    assert resident_bytes() - before < 2**25
