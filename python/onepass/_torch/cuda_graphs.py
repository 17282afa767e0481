"""`mode="reduce-overhead"`: replays each pass as a CUDA graph, through the same machinery as PyTorch's own compiler."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._guards import TracingContext

Boxed = Callable[[list[Any]], Any]


class CudaGraphs:
    """For the passes of one graph."""

    def __init__(self) -> None:
        self._device: int | None = None  # That of the forward pass, if it is captured.

    def wrap(self, run: Boxed, module: fx.GraphModule, inputs: Sequence[Any], kind: str) -> Boxed:
        """A pass that cannot be captured, as when a part of it is on the CPU, runs as it is."""
        from torch._dynamo.backends import cudagraphs
        from torch._inductor import cudagraph_trees
        from torch._inductor.cudagraph_utils import get_placeholder_info
        from torch._inductor.utils import count_tangents

        is_backward, device = kind == "backward", self._device
        if is_backward and device is None:
            return run
        if is_backward:
            fixed: Sequence[int] = range(count_tangents(module))  # What the forward pass saved.
        else:
            metadata = TracingContext.get().fw_metadata
            fixed = metadata.static_input_indices if metadata else []

        is_on_gpu = any(device.type == "cuda" for device in cudagraphs.get_device_node_mapping(module))
        is_unsafe = any(torch.Tag.cudagraph_unsafe in getattr(node.target, "tags", ()) for node in module.graph.nodes)
        if not is_on_gpu or is_unsafe or cudagraphs.check_for_skip(module, 0):
            if device is None or not is_backward:
                return run

            def run_uncaptured(inputs: list[Any]) -> Any:
                manager = cudagraph_trees.get_manager(device, create_if_none_exists=False)
                if manager is not None:
                    manager.set_to_running_backward()
                return run(inputs)

            return run_uncaptured

        self._device = cudagraphs.get_device_index(module)
        return cudagraph_trees.cudagraphify_impl(
            run,
            list(inputs),
            fixed,
            device_index=self._device,
            is_backward=is_backward,
            is_inference=kind == "inference",
            stack_traces=cudagraphs.get_stack_traces(module),
            placeholders=tuple(get_placeholder_info(module.graph)),
            mutated_input_idxs=(),
        )
