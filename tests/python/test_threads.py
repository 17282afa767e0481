"""Kernels on the CPU share PyTorch's threads."""

import os
import time

import pytest
import torch

import onepass


@pytest.fixture
def torch_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def busy(x):
    return x.sin().tanh().softmax(-1)


def test_pytorchs_count_of_threads_limits_kernels_and_changes_no_bit(torch_threads):
    f, x = onepass.jit(busy), torch.randn(2048, 2048)
    torch_threads(2)
    expected = f(x)
    torch_threads(1)
    time.sleep(0.3)  # Until the other thread has stopped spinning.
    process, own = time.process_time(), time.thread_time()
    results = [f(x) for _ in range(5)]
    assert time.thread_time() - own > 0.85 * (time.process_time() - process)
    assert all(torch.equal(y, expected) for y in results)
    torch.testing.assert_close(expected, busy(x))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads():
    f, x = onepass.jit(busy), torch.randn(512, 2048)
    expected = f(x).numpy()
    if (child := os.fork()) == 0:
        os._exit(int((f(x).numpy() != expected).any()))
    assert os.waitpid(child, 0)[1] == 0
