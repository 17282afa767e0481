import pytest
import torch

import onepass

HAS_GPU = onepass.cuda_available()


def register_backend():
    """A source tree has no entry points, by which an installed package is found."""
    if "onepass" not in torch.compiler.list_backends(exclude_tags=()):
        from onepass._torch.backend import compile_graph

        torch._dynamo.register_backend(compile_graph, name="onepass")


register_backend()


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("no GPU")


CUDA = pytest.param("cuda", marks=pytest.mark.gpu)


@pytest.fixture(params=["cpu", "sim", CUDA])
def device(request):
    """Each device of onepass."""
    return request.param


@pytest.fixture(params=["cpu", CUDA])
def hardware(request):
    """Each device that PyTorch has too."""
    return request.param


class Counted:
    def __init__(self):
        self.start = onepass.stats()

    @property
    def launches(self):
        return onepass.stats().launches - self.start.launches

    @property
    def compiles(self):
        return onepass.stats().compiles - self.start.compiles


@pytest.fixture
def count():
    """`count()` starts counting launches and compiles."""
    return Counted


@pytest.fixture
def compiled():
    """`torch.compile` with no graph break, and nothing left of earlier tests."""
    torch.compiler.reset()
    return lambda function, **options: torch.compile(function, fullgraph=True, **options)
