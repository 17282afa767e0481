"""`torch.compile(model, backend="onepass")`.

Dynamo captures the model. AOTAutograd turns that into graphs of ATen ops that write to nothing, one for the forward
pass and one for the backward pass. In each, onepass takes the ops that it has, and PyTorch runs the rest.
"""

import collections
import concurrent.futures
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
from .cuda_graphs import CudaGraphs
from .decompositions import CONVOLUTIONS, decompositions
from .dropout import draw_seeds_together, native_dropout
from .fused_products import fuse_products
from .log_softmax import LOG_SOFTMAX
from .padding import with_padded_products
from .partition import Partition
from .saving import split_passes
from .tangents import marking_unused_results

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
    was_invariant = False  # The latest call. A backward pass follows it.

    def compile_pass(module: fx.GraphModule, inputs: Sequence[Any], kind: str) -> Callable[[list[Any]], Any]:
        draw_seeds_together(module.graph)

        def mode_of_call() -> bool:
            nonlocal was_invariant
            was_invariant = _core.is_batch_invariant() or (kind == "backward" and was_invariant)
            return was_invariant

        first = _compile_partition(module, kind, mode_of_call())
        # By whether they are batch-invariant, on which Dynamo has no guard.
        forms = {was_invariant: cuda_graphs.wrap(first, module, inputs, kind) if cuda_graphs else first}

        def run(arguments: list[Any]) -> Any:
            if (is_invariant := mode_of_call()) not in forms:
                forms[is_invariant] = _compile_partition(module, kind, is_invariant)
            return _in_mode(is_invariant, forms[is_invariant], arguments)

        # It takes a list, and empties it so that each input is freed after its last use.
        vars(run)["_boxed_call"] = True
        return run

    fuse_products(module)
    own: dict[Any, Callable[..., Any]] = {
        aten.native_dropout.default: functools.partial(native_dropout, devices=fused_dropout)
    }
    is_training = torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in inputs)
    if is_training:
        own |= LOG_SOFTMAX
    compiler = aot_autograd(
        fw_compiler=functools.partial(compile_pass, kind="forward"),
        bw_compiler=functools.partial(compile_pass, kind="backward"),
        inference_compiler=functools.partial(compile_pass, kind="inference"),
        decompositions=decompositions() | CONVOLUTIONS | own,
        partition_fn=split_passes,
    )
    # Otherwise a checkpointed op on a GPU would draw from a generator of its own, and not what eager draws.
    with functorch_config.patch(graphsafe_rng_functionalization=False):
        compiled = compiler(module, inputs)
    return marking_unused_results(compiled) if is_training and not cuda_graphs else compiled


def _in_mode(is_invariant: bool, function: Callable[..., Any], *arguments: Any) -> Any:
    if not is_invariant:
        return function(*arguments)
    with _core.batch_invariant():
        return function(*arguments)


def _compile_partition(module: fx.GraphModule, kind: str, is_invariant: bool) -> Callable[[list[Any]], Any]:
    partition: Partition = _in_mode(is_invariant, Partition, module if is_invariant else with_padded_products(module))
    if os.environ.get("DEBUG", "").lstrip("0").isdigit():
        _report(partition, kind)
    with concurrent.futures.ThreadPoolExecutor(_core.get_num_threads()) as pool:
        list(pool.map(functools.partial(_in_mode, is_invariant), partition.compile_jobs()))
    return partition.callable()


def _name_of(node: fx.Node) -> str:
    return str(node.target if hasattr(node.target, "namespace") else getattr(node.target, "__name__", node.target))


def _report(partition: Partition, kind: str) -> None:
    counts = collections.Counter((_name_of(node), reason) for node, reason in partition.left.items())
    regions = f"{partition.region_count} region{'' if partition.region_count == 1 else 's'}"
    lines = [f"onepass: {kind} graph: {partition.fused_count} ops fused, in {regions}"]
    lines += [f"  left to PyTorch: {count} x {op}: {reason}" for (op, reason), count in counts.most_common()]
    print("\n".join(lines), file=sys.stderr)
