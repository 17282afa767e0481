"""A library of hand-written kernels for PyTorch's tensors."""

from abc import abstractmethod

import torch

from ..worker import Failure
from .peer import Function
from .with_torch import Torch
from .workload import Input

NO_KERNEL = "it has no such kernel"


class Library(Torch):
    """It runs only what it has a kernel for: nothing falls back to PyTorch."""

    @abstractmethod
    def programs(self) -> dict[str, Function]: ...

    def fused_program(self, name: str) -> Function:
        if program := self.programs().get(name):
            return program
        raise Failure(NO_KERNEL)

    def compile(self, function: Function, inputs: list[Input]) -> Function:
        """A kernel is compiled by its first call, which times nothing."""
        function(*(torch.zeros(x.shape, dtype=getattr(torch, x.dtype), device=self.device) for x in inputs))
        self.synchronize()
        torch.cuda.empty_cache()
        return function
