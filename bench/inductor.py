"""torch.compile with its defaults, for static shapes."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
import torch._inductor.config

Function = Callable[..., Any]


class StoppedShort(Exception):
    """A compiled function was about to run its kernels."""


def compile_without_running(function: Function, examples: Sequence[torch.Tensor]) -> Function:
    """Inductor tunes a kernel by timing it on its first run, which must wait until no other process uses the device."""
    torch._inductor.config.compile_threads = 1  # There is a process on each core already.
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10_000
    torch._functorch.config.force_non_lazy_backward_lowering = True
    may_run = False

    def inductor(graph: torch.fx.GraphModule, inputs: list[torch.Tensor]) -> Function:
        kernels: Function = torch._dynamo.lookup_backend("inductor")(graph, inputs)

        def run(*arguments: Any) -> Any:
            if not may_run:
                raise StoppedShort
            return kernels(*arguments)

        return run

    compiled = torch.compile(lambda *xs: function(*xs), backend=inductor, dynamic=False, fullgraph=True)
    with contextlib.suppress(StoppedShort):
        compiled(*examples)
    may_run = True
    return compiled
