"""Traces a `jit` function on PyTorch's tensors, by turning the ATen ops that it runs into onepass's."""

import contextlib
import functools
import sys
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_map_only

from .. import _core, errors
from .._core import Device, Tensor
from .._interop import from_dlpack
from .._trace.arrays import Key, Library, Spec, library_of
from .._trace.numbers import Number, kind_of
from .._trace.steps import Step
from .._trace.tracer import Segment, Tracer
from .aten import TABLE, Unsupported, arranged, as_arrays, lower
from .calls import Calls
from .decompositions import decompositions
from .eager import Eager, Operand
from .isolation import isolated
from .library import Modes, name_of
from .predictions import fake_results, functional_form, result_strides
from .traced import Traced, is_traced, traced_type

aten = torch.ops.aten


class TorchTracer(Tracer):
    """onepass differentiates the trace, but PyTorch's autograd decides where gradients may pass: see `operand`."""

    def __init__(self, library: Library, device: Device, modes: Any, fixes_values: bool) -> None:
        super().__init__(library, device, modes, fixes_values)
        self._stack.enter_context(isolated(Modes(*modes)))
        self.is_open = True
        self._device = torch.device(str(device))
        self._ops = _Ops(self)
        self._is_decomposing = False
        self._live: weakref.WeakValueDictionary[int, Traced] = weakref.WeakValueDictionary()
        self._captures: dict[int, Traced] = {}
        self._slot_of: dict[int, tuple[int, Tensor]] = {}  # By version, with a tensor that keeps the version alive.
        self._cuts_gradients = False
        self._given: dict[int, Traced] = {}  # By slot.
        self._copies: weakref.WeakValueDictionary[int, Traced] = weakref.WeakValueDictionary()  # With a `_copy_of`.

    def close(self) -> None:
        self.is_open = False
        super().close()
        self._captures.clear()
        self._given.clear()
        vars(self).pop(
            "reads", None
        )  # A stored stand-in keeps this tracer alive, but must not keep what the function read.

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with Calls(self), self._ops, super().running():
            yield

    def describer(self, array: Any) -> Callable[[Any], Hashable] | None:
        return _key_of if isinstance(array, torch.Tensor) else super().describer(array)

    # Stand-ins

    def argument(self, kind: type, key: Key) -> Traced:
        """Its slot is row-major whatever its strides, so that each element has a gradient of its own."""
        dtype, shape, strides, _ = self.library.spec(key)
        requires_grad = key[-1]
        x = self._wrap(self._writable_slot(Spec(dtype, shape), requires_grad), strides=strides, kind=traced_type(kind))
        x._given_as, x._is_marked = (_version(x), x._inner.clone()), requires_grad
        self._given[len(self._slots) - 1] = x
        x._place = len(self._slots) - 1 if len(self._slots) <= len(self.arrays) else None
        vars(x)["_is_param"] = kind is torch.nn.Parameter
        with torch._C.DisableTorchFunction():
            x.requires_grad = requires_grad
        return x

    def written(self) -> dict[int, Tensor]:
        changed = {slot: x for slot, x in self._given.items() if _version(x) != x._given_as[0]}
        return {slot: x._inner.detach() if x._is_marked else x._inner for slot, x in changed.items()}

    def _slot(self, spec: Spec, requires_grad: bool) -> Tensor:
        x = self.new_slot(spec).requires_grad_(requires_grad)
        self._slot_of[_core._position(x)[0]] = len(self._slots) - 1, x
        return x

    def _writable_slot(self, spec: Spec, requires_grad: bool) -> Tensor:
        x = self._slot(spec, requires_grad).clone()
        self._slot_of[_core._position(x)[0]] = len(self._slots) - 1, x.clone()
        return x

    def _wrap(self, inner: Tensor, device: Any = None, strides: Any = None, kind: type[Traced] = Traced) -> Traced:
        x = kind.of(self, inner, device or self._device, strides)
        self._live[id(x)] = x
        return x

    def _stand_in(self, x: torch.Tensor) -> Traced:
        """A tensor that the function was not passed becomes an input too, which each call fetches anew."""
        if is_traced(x):
            if x._is_stale:  # type: ignore[attr-defined]
                raise errors.Error(
                    "jit: cannot follow a write in a view such as x[i]; clone() it, or take it afterwards"
                )
            return x  # type: ignore[return-value]
        if id(x) not in self._captures:
            if self.fixes_values and not self._flows(x):
                found = self._constant(x)
                with torch._C._DisableTorchDispatch():
                    self.reads.require(x, functools.partial(torch.equal, x.detach().clone()))
            else:
                self.captured.append(len(self._slots))
                if x.device != self._device:
                    raise errors.ValueError(
                        f"jit: the arrays are on {self._device}, but it uses a tensor on {x.device}"
                    )
                self.reads.hand_over(x)
                found = self.argument(torch.Tensor, _key_of(x))
            found._is_frozen, found._original = found._given_as is None, x  # type: ignore[attr-defined]
            self._captures[id(x)] = found
        return self._captures[id(x)]

    def _constant(self, x: torch.Tensor) -> Traced:
        with torch._C._DisableTorchDispatch():
            if x.ndim == 0 and x.device.type == "cpu" and not x.is_complex():
                return self._wrap(_core.full((), x.item(), dtype=name_of(x.dtype)), x.device)
            return self._wrap(from_dlpack(x.detach()).clone().to(self.device).realize(), x.device)

    def carrier_of(self, number: Any) -> Traced:
        """A 0-d tensor that takes a number through PyTorch's dispatcher."""
        with self.unobserved():
            number = number if type(number) is Number else Number(self, lambda _, n=number: n, number)  # type: ignore[misc]
            inner = self._to_tensor(number)
            assert inner is not None
            dtype = {bool: torch.bool, int: torch.int64, float: torch.get_default_dtype()}[kind_of(number)]
            x = Traced.of(self, inner, self._device, dtype=dtype)
            x._number = number
            return x

    def lend(self, x: torch.Tensor, export: Callable[[], Any]) -> Any:
        """For `from_dlpack` of a captured tensor, whose memory each call will then read."""
        with self.unobserved(), torch._C._DisableTorchDispatch():
            address = x.data_ptr()
            self.reads.require(x, lambda now: now.data_ptr() == address)
            return export()

    # Gradients

    def _flows(self, x: torch.Tensor) -> bool:
        """Whether PyTorch would pass a gradient to `x` from an op that takes it now."""
        if not (torch.is_grad_enabled() and x.requires_grad):
            return False
        if not isinstance(x, Traced):
            return True
        # Asking an ordinary view for its grad_fn may run ops.
        owner = x if x._is_cut_off or x._base is None else x._base
        node = owner.grad_fn if is_traced(owner) else None
        function = getattr(node, "_forward_cls", _Native)
        if function is not _Native:
            raise errors.Error(
                f"jit: cannot trace the custom backward of {function.__name__}; call it outside the function, or use "
                'torch.compile(backend="onepass")'
            )
        return not x._is_cut_off and (x._is_marked or node is not None)

    def operand(self, x: torch.Tensor) -> Tensor:
        """The elements of `x`, detached unless a gradient flows to it."""
        inner = self._stand_in(x)._inner
        inner = inner if inner.device == self.device else inner.to(self.device)
        return inner if self._is_decomposing or self._flows(x) or not inner.requires_grad else inner.detach()

    def mark(self, x: Traced, requires_grad: bool = True) -> None:
        """For `x.requires_grad_()`. As on lazy tensors, onepass.grad needs no grad mode."""
        if requires_grad and self._may_call_grad() and not self.modes[0]:
            torch.set_grad_enabled(True)
        with self.unobserved():
            if requires_grad and not x.requires_grad and x.is_floating_point():
                is_as_given = x._given_as is not None and x._given_as[0] == _version(x)
                x._inner, x._is_marked, x._is_cut_off = x._inner.detach().requires_grad_(), True, False
                x._given_as = (_version(x), x._inner.clone()) if is_as_given else x._given_as

    def _may_call_grad(self) -> bool:
        return self.reads.has_reached(_core.grad) or (self.reads.is_volatile and self.reads.has_named("grad"))

    # onepass's own functions

    def _to_tensor(self, value: Any) -> Tensor | None:
        return self.operand(value) if isinstance(value, torch.Tensor) else super()._to_tensor(value)

    def from_tensor(self, x: Tensor) -> Any:
        try:
            device = torch.device("cpu") if x.device == "cpu" else self._device
        except errors.Error:  # It is of a Reducer's functions, which see plain tensors on no device.
            return x
        if not x.requires_grad:
            return self._wrap(x, device)
        return _Native.apply(lambda: self._wrap(x, device), _anchor())  # type: ignore[no-untyped-call]

    def pick(self, x: torch.Tensor, key: Any) -> Any:
        """`x[key]` for a key with a position that is known only when the kernel runs. It is no view."""
        with self.unobserved():
            inner = self.operand(x)
        picked: Any = inner[key]
        self._freeze(picked, self._stand_in(x))
        return picked

    def _freeze(self, copy: Traced, source: Traced) -> None:
        """For a copy that stands for a view of `source`."""
        copy._is_frozen, copy._copy_of = True, source if source._copy_of is None else source._copy_of
        self._copies[id(copy)] = copy

    def put(self, x: torch.Tensor, key: Any, value: Any) -> None:
        """`x[key] = value` for such a key."""
        with self.unobserved():
            copy = self.operand(x).clone()
        copy[key] = value
        with self.unobserved():
            changed = self.from_tensor(copy)
        x.copy_(changed)

    def result(self, value: Any) -> Tensor | None:
        if not isinstance(value, torch.Tensor):
            return super().result(value)
        if value.device != self._device:
            raise errors.ValueError(f"jit: a result is on {value.device}, but the arrays are on {self._device}")
        # The function may have enabled grad.
        with torch.set_grad_enabled(self.modes[0] or (is_traced(value) and value.grad_fn is not None)):
            y = self.operand(value)
        if y.requires_grad and not self.modes[0]:
            self.context = torch.enable_grad
        return y

    def steps_to(self, results: Sequence[Tensor]) -> list[Step]:
        if self._cuts_gradients and self._may_call_grad():
            raise errors.Error("jit: onepass.grad cannot pass an op that is left to PyTorch; use torch.autograd.grad")
        return super().steps_to(results)

    # ATen ops

    def dispatch(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        profile = sys.getprofile()
        sys.setprofile(None)  # None of the user's code runs in here.
        try:
            with self.unobserved():
                return self._dispatch(op, args, kwargs)
        finally:
            sys.setprofile(profile)

    def _dispatch(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        if op.namespace == "prim":  # How a captured fake tensor answers for its device.
            return op(*args, **kwargs)
        if op is aten.lift_fresh.default:
            return args[0] if is_traced(args[0]) else self._constant(args[0])
        if op is aten._local_scalar_dense.default:
            number = self._stand_in(args[0])._number
            return self.operand(args[0]).item() if number is None else number._fixed()
        if op not in TABLE and op not in decompositions() and op._can_decompose():  # Under inference mode.
            with self._ops:
                return op.decompose(*args, **kwargs)
        if op.is_view and op in decompositions():
            with self._ops:
                if (view := decompositions()[op](*args, **kwargs)) is not NotImplemented:
                    return view
        if op.is_view or op is aten._unsafe_view.default:
            return self._view(op, args, kwargs)
        if op._schema.is_mutable and op not in decompositions():
            return self._mutate(op, args, kwargs)
        return self._compute(op, args, kwargs)

    def _view(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        x = self._stand_in(args[0])
        self._flows(x)
        try:
            if op not in TABLE:
                raise Unsupported("onepass lacks it")
            results = lower(op, [x._inner, *args[1:]], kwargs)
        except Unsupported as reason:
            raise errors.Error(
                f'jit: cannot make the view {op}: {reason}; use torch.compile(backend="onepass")'
            ) from None

        inners = [results] if isinstance(results, Tensor) else results
        views = []
        is_alike = x.stride() == x._inner.stride()
        for inner, strides in zip(inners, result_strides(None if is_alike else op, args, kwargs), strict=False):
            views.append(view := self._wrap(inner, x.device, strides))
            if x._is_frozen or _version(view) != _version(x):
                self._freeze(view, x)
            if op is not aten.detach.default:
                view._is_marked, view._is_cut_off = x._is_marked, x._is_cut_off or not torch.is_grad_enabled()
        return views[0] if isinstance(results, Tensor) else views

    def _compute(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        device = self._device_of(tensors, kwargs.get("device"))
        operands = {id(x): self.operand(x) for x in tensors}
        results = NotImplemented
        if op in TABLE:
            with contextlib.suppress(Unsupported, errors.DTypeError):
                results = lower(op, *tree_map_only(torch.Tensor, lambda x: operands[id(x)], (args, kwargs)))
        elif op in decompositions():
            results = self._decompose(op, args, kwargs, operands)
        if results is NotImplemented:
            return self._leave_to_pytorch(op, args, kwargs, operands)

        is_plain = all(_is_row_major(x) for x in tensors) and kwargs.get("memory_format") in _ROW_MAJOR_FORMATS
        strides = result_strides(None if is_plain else op, args, kwargs)
        taken = {_core._position(x)[0] for x in operands.values()}

        def new(y: Tensor) -> Traced:
            wanted = next(strides)
            if wanted is not None:
                y = arranged(y, wanted)
            elif not y.is_contiguous() or _core._position(y)[0] in taken or y._is_number:
                y = y.clone()
            taken.add(_core._position(y)[0])
            return self._wrap(y, device)

        if isinstance(results, Tensor):
            return new(results)
        return tuple(None if y is None else new(y) for y in results)

    def _device_of(self, tensors: Sequence[torch.Tensor], named: Any) -> torch.device:
        """What a result says that it is on. All that is traced is in fact on the trace's device."""
        if named is None:
            return next((x.device for x in tensors if x.device.type != "cpu"), torch.device("cpu"))
        named = torch.device(named)
        return self._device if named.type == self._device.type and named.index is None else named

    def _decompose(self, op: OpOverload, args: Any, kwargs: dict[str, Any], operands: dict[int, Tensor]) -> Any:
        """Autograd does not see the parts, so the operands that must be detached are so already."""

        def resolved(x: torch.Tensor) -> Traced:
            part = self._wrap(operands[id(x)], x.device, x.stride())
            part._is_frozen = self._stand_in(x)._is_frozen or part._inner is not self._stand_in(x)._inner
            return part

        args, kwargs = tree_map_only(torch.Tensor, resolved, (args, kwargs))
        outer, self._is_decomposing = self._is_decomposing, True
        try:
            with self._ops, torch._C._AutoDispatchBelowADInplaceOrView():
                return tree_map_only(torch.Tensor, self.operand, decompositions()[op](*args, **kwargs))
        finally:
            self._is_decomposing = outer

    def _mutate(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        functional = functional_form(op)
        if functional is None:
            raise errors.Error(f'jit: cannot trace the writes of {op}; use torch.compile(backend="onepass")')
        given: Any = kwargs.get("out", args[0] if args else None)
        target: Any = self._stand_in(given)
        if functional.is_view and (target._given_as is not None or target is not given):
            raise errors.Error("jit: a traced function cannot change the shape of an argument or an outside tensor")
        kwargs = {name: value for name, value in kwargs.items() if name != "out"}
        if functional.is_view:
            view = self._view(functional, args, kwargs)
            with torch._C._DisableTorchDispatch():
                target.as_strided_(view.shape, view.stride())
            target._inner = view._inner
            return target

        # The other form may lack the defaults of this one.
        omitted = [argument for argument in op._schema.arguments[len(args) :] if not argument.kwarg_only]
        args = (*args, *(argument.default_value for argument in omitted))
        value = self._compute(functional, args, kwargs)._inner
        if not torch.can_cast(getattr(torch, value.dtype), target.dtype) or value.shape != target.shape:
            raise errors.ValueError(
                f"jit: {op} gives {value.dtype} of shape {value.shape}, which does not fit in {target}"
            )
        if target._inner.requires_grad and not (self._is_decomposing or self._flows(target)):
            if value.requires_grad:
                raise errors.Error("jit: cannot write what requires grad to a detached view of what does; use clone()")
            # Autograd does not learn of the write, so gradients still go to the old elements.
            value = _core._differentiated_as(value.to(target._inner.dtype), target._inner)
        if (
            value.requires_grad
            and not target._is_marked
            and not is_traced(given if given._base is None else given._base)
        ):
            raise errors.Error("jit: cannot write what requires grad to a tensor that it was not passed; detach() it")
        if target._is_frozen:
            raise errors.Error(
                "jit: x[i] for a tensor i, a view as another dtype or one that needed a copy, and an outside tensor "
                "whose value the function needs are read-only in a traced function; write to a clone(), or "
                "with x[i] = value"
            )
        for copy in self._copies.values():
            copy._is_stale |= _version(copy._copy_of) == _version(target)
        if op is aten.index_put_.default and not value.requires_grad and _are_positions(*args[1:]):
            # Only the indexed elements are stored, whichever axes they are on.
            key = as_arrays([None if index is None else self.operand(index) for index in args[1]])
            target._inner[tuple(slice(None) if index is None else index for index in key)] = self.operand(args[2])
        else:
            target._inner.assign(value)
        return given

    def _leave_to_pytorch(self, op: OpOverload, args: Any, kwargs: dict[str, Any], operands: dict[int, Tensor]) -> Any:
        """Ends the kernels so far, and runs `op` after them."""
        args, kwargs = tree_map(
            lambda x: x._number._fixed() if getattr(x, "_number", None) is not None else x, (args, kwargs)
        )
        results = fake_results(op, args, kwargs)
        self.reads.has_drawn |= torch.Tag.nondeterministic_seeded in op.tags
        generator = kwargs.get("generator")
        self.reads.is_volatile |= generator is not None and not self.reads.has_reached(generator)
        self._cut()
        leaves, tree = tree_flatten((args, kwargs))
        has_gradient = False
        for place, x in enumerate(leaves):
            if isinstance(x, torch.Tensor):
                inner = self._stand_in(x)._inner
                version, offset, count = _core._position(inner)
                is_whole = inner.is_contiguous() and inner.numel() == count
                flows = operands[id(x)].requires_grad
                slot = self._slot_of[version][0]
                leaves[place] = Operand(slot, inner.shape, inner.stride(), offset, is_whole, flows, x.device)
                has_gradient |= flows
        first = len(self._slots)

        def new(y: torch.Tensor) -> Traced:
            slot = self._writable_slot(Spec(name_of(y.dtype), y.shape), has_gradient and y.is_floating_point())
            return self._wrap(slot if y.is_contiguous() else arranged(slot, y.stride()), y.device)

        results = tree_map_only(torch.Tensor, new, results)
        self._steps.append(Eager(op, leaves, tree, range(first, len(self._slots)), self._device))
        self._cuts_gradients |= has_gradient
        return results

    def _cut(self) -> None:
        """Gives a slot to each tensor that is still in use, so that later kernels read it and compute nothing twice."""
        outputs: dict[int, Tensor] = {}
        moved: dict[int, Tensor] = {}
        for x in list(self._live.values()):
            inner = x._inner
            version, offset, count = _core._position(inner)
            if version in self._slot_of:
                continue
            if version not in moved:
                outputs[len(self._slots)] = _core._restrided(inner, [count], [1], 0).clone().to(self.device)
                moved[version] = self._writable_slot(Spec(inner.dtype, [count]), inner.requires_grad)
                self._cuts_gradients |= inner.requires_grad
            x._inner = _core._restrided(moved[version], inner.shape, inner.stride(), offset)
        self._steps.append(Segment(outputs))


_ROW_MAJOR_FORMATS = (None, torch.contiguous_format, torch.preserve_format)


class _Ops(TorchDispatchMode):
    def __init__(self, tracer: TorchTracer) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._tracer = weakref.proxy(tracer)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first trace would import torch.compile, which takes a second."""
        return False

    def __torch_dispatch__(self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._tracer.dispatch(op, args, kwargs or {})


class _Native(torch.autograd.Function):
    """Tells autograd that the result of one of onepass's own functions requires grad."""

    @staticmethod
    def forward(ctx: Any, make: Callable[[], Traced], anchor: torch.Tensor) -> Traced:
        return make()

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise errors.Error("jit: torch.autograd.grad cannot pass onepass's own functions; use onepass.grad")


@functools.cache
def _anchor() -> torch.Tensor:
    with torch._C._DisableTorchDispatch(), torch.inference_mode(False):
        return torch.empty(0, device="cpu", requires_grad=True)


def _are_positions(indices: Sequence[torch.Tensor | None], values: torch.Tensor, accumulate: bool) -> bool:
    return not accumulate and all(index is None or index.dtype in (torch.int32, torch.int64) for index in indices)


def _version(x: Any) -> int:
    return _core._position(x._inner)[0]


def _key_of(x: torch.Tensor) -> Key:
    library = library_of(type(x))
    assert library is not None
    return library.inspect(x)[1]


def _is_row_major(x: torch.Tensor) -> bool:
    """Whether its axes lie in order, with or without gaps and repeats."""
    strides = [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1 and stride > 0]
    return strides == sorted(strides, reverse=True)
