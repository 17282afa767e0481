"""Adds nodes to an ATen graph."""

from typing import Any

from torch import fx


def insert_call(like: fx.Node, op: Any, *args: Any, **kwargs: Any) -> fx.Node:
    """At the graph's present place. It has a fake value of its own, and otherwise the notes of `like`."""
    node = like.graph.call_function(op, args, kwargs)
    with like.meta["val"].fake_mode:
        value = op(*fx.map_arg(args, lambda source: source.meta["val"]), **kwargs)
    node.meta = {name: x for name, x in like.meta.items() if name != "tensor_meta"} | {"val": value}
    return node
