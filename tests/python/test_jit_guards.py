"""A jit function is traced again when, and only when, something changes that it has read."""

import collections
import contextvars
import dataclasses
import enum
import functools
import gc
import math
import operator
import os
import random
import subprocess
import sys
import threading
import types
import weakref

import numpy as np
import pytest
import torch

import onepass

SCALE = 2.0
SETTINGS = {"scale": 2.0, "step": 0}
THIS = sys.modules[__name__]


@pytest.fixture(params=[torch.ones, np.ones])
def x(request):
    return request.param(3)


@pytest.fixture
def traces(monkeypatch):
    """A list that grows with each trace."""
    made, tracing = [], onepass._core._Tracing
    monkeypatch.setattr(onepass._core, "_Tracing", lambda device: made.append(device) or tracing(device))
    return made


def global_scale():
    return SCALE


class Slotted:
    __slots__ = ("scale",)


class Base:
    scale = 2.0

    def get(self):
        return self.scale

    @property
    def doubled(self):
        return self.scale * 2

    def __call__(self):
        return self.scale


class Derived(Base):
    def get(self):
        return super().get()


class Forwarding:
    def __init__(self, values):
        self._values = values

    def __getattr__(self, name):
        return self._values[name]


# Each gives a function that reads a number, and one that changes that number.


def a_global(patch):
    return lambda: SCALE, lambda v: patch.setattr(THIS, "SCALE", v)


def a_global_of_a_callee(patch):
    return lambda: global_scale(), lambda v: patch.setattr(THIS, "SCALE", v)


def a_replaced_callee(patch):
    return lambda: global_scale(), lambda v: patch.setattr(THIS, "global_scale", lambda: v)


def a_global_by_name(patch):
    return lambda: globals()["SCALE"], lambda v: patch.setattr(THIS, "SCALE", v)


def an_import(patch):
    module = types.ModuleType("settings_for_jit")
    patch.setitem(sys.modules, module.__name__, module)

    def read():
        from settings_for_jit import scale

        return scale

    return read, lambda v: setattr(module, "scale", v)


def a_closure(_):
    scale = 2.0

    def write(v):
        nonlocal scale
        scale = v

    return lambda: sum(scale for _ in range(1)), write


def a_default(_):
    def read(scale=2.0):
        return scale

    return read, lambda v: setattr(read, "__defaults__", (v,))


def an_item(patch):
    return lambda: SETTINGS["scale"], lambda v: patch.setitem(SETTINGS, "scale", v)


def nested_items(_):
    layers = collections.OrderedDict(a=[Base()])
    return lambda: next(iter(layers.values()))[-1].scale, lambda v: setattr(layers["a"][0], "scale", v)


def an_appended_item(_):
    history = []
    return lambda: history[-1], history.append


def an_alias(_):
    outer = types.SimpleNamespace(inner=Slotted())

    def read():
        config = outer.inner
        return config.scale

    return read, lambda v: setattr(outer.inner, "scale", v)


def a_class_attribute(patch):
    owner = Derived()
    return lambda: owner.get(), lambda v: patch.setattr(Base, "scale", v)


def a_shadowing_attribute(_):
    owner = Derived()
    return owner.get, lambda v: vars(owner).update(scale=v) if v != 2 else vars(owner).clear()


def a_replaced_method(patch):
    owner = Derived()
    return lambda: owner.get(), lambda v: patch.setattr(Base, "get", lambda self: v)


def an_overriding_method(patch):
    owner, original = Derived(), Base.__call__
    return lambda: owner(), lambda v: patch.setattr(Base, "__call__", original if v == 2 else lambda self: v)


def a_property(_):
    owner = Base()
    return lambda: owner.doubled / 2, lambda v: setattr(owner, "scale", v)


def an_optional_attribute(_):
    owner = Slotted.__new__(type("Open", (Slotted,), {}))
    return lambda: getattr(
        owner, "other", 2.0
    ), lambda v: vars(owner).update(other=v) if v != 2 else vars(owner).clear()


def a_computed_name(_):
    owner = types.SimpleNamespace()
    return lambda: getattr(owner, f"w{len('a')}"), lambda v: setattr(owner, "w1", v)


def a_custom_getattr(_):
    values = {}
    owner = Forwarding(values)
    return lambda: owner.scale, lambda v: values.update(scale=v)


def a_partial(_):
    values = [2.0]
    read = functools.partial(lambda values: values[0], values)
    return lambda: read(), lambda v: values.__setitem__(0, v)


def a_cached_object(_):
    config = functools.cache(lambda: Base())
    return lambda: config().scale, lambda v: setattr(config(), "scale", v)


def a_decorated_callee(_):
    owner = Base()
    read = torch.no_grad()(lambda: owner.scale)
    return lambda: read(), lambda v: setattr(owner, "scale", v)


def a_numpy_array(_):
    values = np.zeros(2)
    return lambda: float(values.sum()), lambda v: values.__setitem__(1, v)


def a_torch_tensor(_):
    values = torch.zeros(2)
    return lambda: values.sum().item(), lambda v: values.__setitem__(1, v)


def a_lazy_tensor(_):
    value = onepass.zeros((), device="cpu")
    return lambda: value.item(), lambda v: value.assign(v).realize()


def the_environment(patch):
    return lambda: float(os.getenv("SCALE_FOR_JIT")), lambda v: patch.setenv("SCALE_FOR_JIT", str(v))


def a_context_variable(_):
    variable = contextvars.ContextVar("scale")
    return lambda: variable.get(), variable.set


def a_thread_local(_):
    local = threading.local()
    return lambda: local.scale, lambda v: setattr(local, "scale", v)


def an_enum(_):
    Mode, owner = enum.Enum("Mode", {"TWO": 2.0, "THREE": 3.0}), Slotted()
    return lambda: owner.scale.value, lambda v: setattr(owner, "scale", Mode(v))


def an_attrgetter(_):
    owner, get = Base(), operator.attrgetter("scale")
    return lambda: get(owner), lambda v: setattr(owner, "scale", v)


def a_format_string(_):
    owner = Base()
    return lambda: float("{0.scale}".format(owner)), lambda v: setattr(owner, "scale", v)  # noqa: UP030, UP032


def a_comparison(_):
    owner, other = types.SimpleNamespace(), types.SimpleNamespace(scale=2.0)
    return lambda: 2.0 if owner == other else 3.0, lambda v: setattr(owner, "scale", v)


def a_view_of_a_dict(_):
    values = {}
    view = values.values()
    return lambda: sum(view), lambda v: values.update(scale=v)


def a_setting_of_pytorch(patch):
    # Once PyTorch's own test helpers are imported, it forbids assigning to the attribute.
    cudnn = torch.backends.cudnn
    return lambda: 2.0 + cudnn.benchmark, lambda v: torch._C._set_cudnn_benchmark(v == 3)


STATES = [value for name, value in list(globals().items()) if name.startswith(("a_", "an_", "the_", "nested_"))]


@pytest.mark.parametrize("state", STATES)
def test_a_change_of_what_was_read_counts(state, x, monkeypatch, traces):
    read, write = state(monkeypatch)
    scaled = onepass.jit(lambda x: x * read())
    for value in (2.0, 3.0, 2.0):
        write(value)
        assert scaled(x).tolist() == [value] * 3
    count = len(traces)
    assert scaled(x).tolist() == [2] * 3
    is_unseen = state is a_global_by_name or (state is a_torch_tensor and isinstance(x, np.ndarray))
    assert len(traces) == count or is_unseen


def test_what_was_not_read_may_change(x, monkeypatch, traces):
    owner, log = Base(), []

    @onepass.jit
    def scaled(x):
        log.append(1)
        return x * SETTINGS["scale"] * owner.scale * math.sqrt(4)

    for step in range(3):
        monkeypatch.setitem(SETTINGS, "step", step)
        owner.step = step
        log.append(0)
        assert scaled(x).tolist() == [8] * 3
    assert len(traces) == 1


def test_state_that_the_function_changes_itself(x):
    calls, counter, generator = 0, iter(range(9)), random.Random(0)

    def count():
        nonlocal calls
        calls += 1
        return calls

    expected = random.Random(0)
    for read, values in ((count, [1, 2, 3]), (lambda: next(counter), [0, 1, 2])):
        added = onepass.jit(lambda x, read=read: x * 0 + read())
        assert [added(x)[0] for _ in values] == values
    drawn = onepass.jit(lambda x: x * generator.randrange(1000))
    assert [drawn(x)[0] for _ in range(3)] == [expected.randrange(1000) for _ in range(3)]


def test_a_store_is_not_skipped(x):
    owner = Base()

    @onepass.jit
    def noting(x):
        owner.length = len(x)
        return x + 1

    for _ in range(3):
        owner.length = None
        noting(x)
        assert owner.length == 3


def test_eval_and_train(traces):
    class Layer(torch.nn.Module):
        @onepass.jit
        def forward(self, x):
            return x * 2 if self.training else x

    layer = Layer()
    assert [layer.train(mode)(torch.ones(1)).item() for mode in (True, False, True, False)] == [2, 1, 2, 1]
    assert len(traces) == 2


def test_arguments_that_compare_equal_but_differ():
    @dataclasses.dataclass(frozen=True)
    class Config:
        scale: float

    times, x = onepass.jit(lambda x, config: x * config.scale), torch.tensor([200], dtype=torch.uint8)
    assert [times(x, Config(s)).item() for s in (2, 2.0, True)] == [144, 400, 200]
    over, one = onepass.jit(lambda x, s: x / s), torch.ones(1)
    for zero in (0.0, np.float32(0), np.float64(0)):
        assert [over(one, zero).item(), over(one, -zero).item()] == [math.inf, -math.inf]
    first = onepass.jit(lambda x, values: x * next(iter(values)))
    assert [first(x, frozenset([s])).item() for s in (2, 2.0)] == [144, 400]
    assert [first(x, {s: None}).item() for s in (2, 2.0)] == [144, 400]


def test_an_equal_argument_needs_no_new_trace(x, traces):
    Config = dataclasses.make_dataclass("Config", ["scale"], frozen=True)
    times = onepass.jit(lambda x, config, bound: x * config.scale * math.isnan(bound))
    assert [times(x, Config(2.0), float("nan"))[0] for _ in range(3)] == [2] * 3
    assert len(traces) == 1


def test_one_array_passed_twice(x):
    same = onepass.jit(lambda a, b: a + b if a is b else a - b)
    assert [same(x, x)[0], same(x, x * 1)[0]] == [2, 0]


def test_an_outside_tensor_after_assign(x):
    memory = np.ones(3, "f")
    borrowed, owned = onepass.from_dlpack(memory), onepass.ones(3, device="cpu")
    times = onepass.jit(lambda x: x * borrowed * owned)
    assert times(x)[0] == 1
    borrowed.assign(borrowed * 5).realize()
    assert times(x)[0] == 5
    memory.fill(7)
    assert times(x)[0] == 7
    owned += 1
    assert times(x)[0] == 14
    borrowed += 1
    assert [times(x)[0], times(x)[0]] == [16, 16]


def test_a_captured_numpy_array():
    weight = np.ones(3)
    times = onepass.jit(lambda x: onepass.maximum(x * weight, weight))
    for value in (2, 3):
        weight.fill(value)
        assert times(np.ones(3)).tolist() == [value] * 3


def test_a_changed_list_of_arguments_is_refused(x):
    with pytest.raises(onepass.Error, match="changes a list or dict"):
        onepass.jit(lambda cache: cache.append(cache[0] + 1))([x])


def test_a_deleted_module_is_freed():
    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(3))
            self.table = onepass.ones(1 << 18, device="cpu").realize()
            self.owners = [self]

        @onepass.jit
        def forward(self, x):
            return x * self.owners[0].weight * self.table[:3]

    gc.collect()
    before, layer = onepass.stats().live_bytes, Layer()
    layer(torch.ones(3)).sum().backward()
    references = weakref.ref(layer), weakref.ref(layer.weight)
    del layer
    gc.collect(), gc.collect()
    assert [reference() for reference in references] == [None, None]
    assert onepass.stats().live_bytes <= before


@pytest.mark.parametrize("kind", [torch.Tensor, type("Tagged", (torch.Tensor,), {})])
def test_traces_are_bounded(kind, monkeypatch):
    monkeypatch.setattr(onepass._trace.program, "_MOST_SIGNATURES", 4)
    times, x = onepass.jit(lambda x, s: x * s), torch.ones(3).as_subclass(kind)

    def traces_after(values):
        for s in values:
            assert times(x, s)[0] == s
        gc.collect()
        return sum(type(o) is onepass._trace.guarded.GuardedTrace for o in gc.get_objects())

    assert traces_after(range(8)) == traces_after(range(8, 20))


def test_a_child_forked_during_a_first_call_can_make_it_too(tmp_path):
    compiler, started = tmp_path / "cc", tmp_path / "started"
    compiler.write_text(f'#!/bin/sh\n[ "$1" = --version ] || {{ mkdir {started} && sleep 1; }}\nexec cc "$@"\n')
    compiler.chmod(0o700)
    script = f"""
import os, signal, sys, threading, time, numpy as np, onepass
f, x = onepass.jit(lambda x, s: x.softmax(-1) * s, dynamic="s"), np.ones((4, 64), "f")
threading.Thread(target=f, args=(x, 1.0)).start()
while not os.path.exists("{started}"):
    time.sleep(0.01)
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(int(f(x, 64.0)[0, 0] != 1))
assert os.waitpid(child, 0)[1] == 0 and "torch" not in sys.modules
"""
    environment = os.environ | {"CC": str(compiler), "ONEPASS_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True, env=environment)


def test_a_repeated_call_still_notices_every_difference():
    from torch.fx.experimental.proxy_tensor import make_fx

    def function(a, b):
        return a @ b * scale if a is not b else a

    scale, memory = 1, torch.arange(9.0)
    a, b = memory[:4].view(2, 2), memory[4:8].view(2, 2)
    fused, total = onepass.jit(function), onepass.ops.SumFwdOp(dim=0)
    for x, y in (
        (a, a),
        (a.T, b),
        (a, memory[5:].view(2, 2)),
        (a.double(), b.double()),
        (a.clone().requires_grad_(), b),
    ):
        for _ in range(3):
            fused(a, b), total(b)
        torch.testing.assert_close((fused(x, y), total(y), total(x)), (function(x, y), y.sum(0), x.sum(0)))
        assert fused(x, y).requires_grad == total(x).requires_grad == x.requires_grad
    fused(a, b), total(b)
    assert make_fx(lambda a, b: fused(a, b) + total(b))(a, b)(a * 0, b * 0).tolist() == [[0, 0], [0, 0]]
    with torch.autocast("cpu"):
        assert fused(a, b).dtype == torch.bfloat16
    with pytest.raises(onepass.Error, match="negated"):
        fused(a, torch._neg_view(b))
    scale = 2
    torch.testing.assert_close(fused(a, b), function(a, b))
