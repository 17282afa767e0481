"""`torch.compile(model, backend="onepass")`.

Dynamo captures the model. AOTAutograd turns that into graphs of ATen ops that write to nothing, one for the forward
pass and one for the backward pass. In each, onepass takes the ops that it has, and PyTorch runs the rest.
"""

import collections
import concurrent.futures
import contextlib
import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config as functorch_config

from .. import _core, errors
from . import softmax
from .cuda_graphs import CudaGraphs
from .decompositions import decompositions
from .dropout import draw_seeds_together, native_dropout
from .partition import Partition
from .saving import split_passes

aten = torch.ops.aten

_USES_CUDA_GRAPHS = {"default": False, "reduce-overhead": True}


def compile_graph(
    module: fx.GraphModule, inputs: Sequence[Any], *, mode: str = "default", options: dict[str, Any] | None = None
) -> Callable[..., Any]:
    options = dict(options or {})
    # A CPU's masks are eager's by default, since a pass of their own costs it little beside drawing them.
    fused_dropout = {None: ["cuda"], False: ["cuda", "cpu"], True: []}[options.pop("fallback_random", None)]
    if mode not in _USES_CUDA_GRAPHS or options:
        raise errors.ValueError(
            f"the onepass backend has only the modes {' and '.join(_USES_CUDA_GRAPHS)}, and the option fallback_random"
        )
    cuda_graphs = CudaGraphs() if _USES_CUDA_GRAPHS[mode] else None

    def compile_pass(module: fx.GraphModule, inputs: Sequence[Any], kind: str) -> Callable[[list[Any]], Any]:
        draw_seeds_together(module.graph)
        softmax.skip_sums_of_one_hot_rows(module.graph)
        first = _compile_partition(module, kind)
        # By whether they are batch-invariant, on which Dynamo has no guard.
        forms = {_core.is_batch_invariant(): cuda_graphs.wrap(first, module, inputs, kind) if cuda_graphs else first}

        def run(arguments: list[Any]) -> Any:
            if (mode := _core.is_batch_invariant()) not in forms:
                forms[mode] = _compile_partition(module, kind)
            return forms[mode](arguments)

        # It takes a list, and empties it so that each input is freed after its last use.
        vars(run)["_boxed_call"] = True
        return run

    own: dict[Any, Callable[..., Any]] = {
        aten.native_dropout.default: functools.partial(native_dropout, devices=fused_dropout)
    }
    if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in inputs):
        own[aten._log_softmax.default] = softmax.log_softmax
    compiler = aot_autograd(
        fw_compiler=functools.partial(compile_pass, kind="forward"),
        bw_compiler=functools.partial(compile_pass, kind="backward"),
        inference_compiler=functools.partial(compile_pass, kind="inference"),
        decompositions=decompositions() | own,
        partition_fn=split_passes,
    )
    # Otherwise a checkpointed op on a GPU would draw from a generator of its own, and not what eager draws.
    with functorch_config.patch(graphsafe_rng_functionalization=False):
        return compiler(module, inputs)


def _compile_partition(module: fx.GraphModule, kind: str) -> Callable[[list[Any]], Any]:
    partition, is_invariant = Partition(module), _core.is_batch_invariant()
    if os.environ.get("DEBUG", "").lstrip("0").isdigit():
        _report(partition, kind)

    def in_this_mode(work: Callable[[], object]) -> None:
        with _core.batch_invariant() if is_invariant else contextlib.nullcontext():
            work()

    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(in_this_mode, partition.compile_jobs()))
    return partition.callable()


def _name_of(node: fx.Node) -> str:
    return str(node.target if hasattr(node.target, "namespace") else getattr(node.target, "__name__", node.target))


def _report(partition: Partition, kind: str) -> None:
    counts = collections.Counter((_name_of(node), reason) for node, reason in partition.left.items())
    regions = f"{partition.region_count} region{'' if partition.region_count == 1 else 's'}"
    lines = [f"onepass: {kind} graph: {partition.fused_count} ops fused, in {regions}"]
    lines += [f"  left to PyTorch: {count} x {op}: {reason}" for (op, reason), count in counts.most_common()]
    print("\n".join(lines), file=sys.stderr)
