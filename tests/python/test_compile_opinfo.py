"""PyTorch's own samples, through the torch.compile backend and inside `jit`: values, dtypes, strides and gradients.

By default a few samples of the ops below run, which between them reach each kind of entry in the table of ATen ops.
ONEPASS_TEST_OPINFO=cpu or cuda runs more samples of every op of PyTorch, in more dtypes.
"""

import functools
import os
import warnings

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten

import onepass

FULL = os.environ.get("ONEPASS_TEST_OPINFO") in ("cpu", "cuda")
DEVICE = os.environ["ONEPASS_TEST_OPINFO"] if FULL else "cpu"
DTYPES = [torch.float32, torch.bfloat16, torch.int64] if FULL else [torch.float32]
MOST_SAMPLES = 6 if FULL else 2

FEW = """
    rsub div where clamp masked_fill logit sum var_mean max any cumsum linalg.vector_norm log_softmax addmm split
    diagonal unfold cat roll constant_pad_nd fill slice_scatter gather index_select __getitem__ scatter_add full_like
    to nn.functional.embedding nn.functional.gelu nn.functional.layer_norm nn.functional.group_norm
    nn.functional.nll_loss scatter scatter_reduce index_add index_put index_copy index_fill masked_scatter take
    sort topk median searchsorted
"""
# Their results are uninitialised, or drawn after a seed that the sample's wrapper sets in a way that tracing loses.
UNSPECIFIED = ("empty", "new_empty", "resize")


def is_tested(op):
    is_seeded = "wrapper_set_seed" in getattr(getattr(op.op, "__code__", None), "co_names", ())
    return not is_seeded and not op.name.startswith(UNSPECIFIED) if FULL else op.name in FEW.split()


def samples_of(op, dtype):
    """As one function of all their tensors, so that it is compiled once. Also returns those tensors."""
    torch.manual_seed(0)
    has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes(DEVICE)
    samples = list(op.sample_inputs(DEVICE, dtype, requires_grad=has_gradient))
    # Spread over the list, from its end, where the harder ones are.
    samples = samples[:: -max(len(samples) // MOST_SAMPLES, 1)][:MOST_SAMPLES]
    samples = [
        sample.noncontiguous() if i % 2 and op.name != "native_group_norm" else sample
        for i, sample in enumerate(samples)
    ]
    leaves, tree = tree_flatten([((sample.input, *sample.args), sample.kwargs) for sample in samples])
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
    tensors = [leaves[place].detach().requires_grad_(leaves[place].requires_grad) for place in places]
    leaves, call = [None if place in places else leaf for place, leaf in enumerate(leaves)], op.op

    def function(*tensors):
        filled = list(leaves)
        for place, x in zip(places, tensors, strict=True):
            filled[place] = x
        return [call(*args, **kwargs) for args, kwargs in tree_unflatten(filled, tree)]

    return function, tensors


def outcome(function, tensors):
    results = [y for y in tree_leaves(function(*tensors)) if isinstance(y, torch.Tensor)]
    outputs, inputs = [y for y in results if y.requires_grad], [x for x in tensors if x.requires_grad]
    weights = [torch.arange(y.numel(), device=y.device).cos().view(y.shape).to(y.dtype) for y in outputs]
    return results, torch.autograd.grad(outputs, inputs, weights, materialize_grads=True) if outputs and inputs else ()


def nearer(ours, eager, exact):
    if eager.dtype is not torch.bfloat16 or exact.dtype is not torch.float64:
        return eager
    return torch.where((ours - exact).abs() < (ours - eager).abs(), exact.bfloat16(), eager)


def steps_of(y):
    return [stride for size, stride in zip(y.shape, y.stride(), strict=True) if size > 1 and y.numel()]


@pytest.mark.parametrize("way", ["backend", "jit"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("op", [*filter(is_tested, op_db)], ids=lambda op: f"{op.name} {op.variant_test_name}".strip())
def test_samples(op, dtype, way):
    if dtype not in op.supported_dtypes(DEVICE):
        pytest.skip("PyTorch lacks it")
    if op.name in ("topk", "kthvalue") and dtype is not torch.float32:
        pytest.skip("PyTorch leaves open which of equal elements it gives")
    warnings.simplefilter("ignore")
    torch.compiler.reset()
    function, tensors = samples_of(op, dtype)
    expected = outcome(function, tensors)
    steps = list(map(steps_of, expected[0]))
    try:
        ours = onepass.jit(function) if way == "jit" else torch.compile(function, backend="onepass")
        actual = outcome(ours, tensors)
    except onepass.Error:
        if way == "jit" and FULL:
            pytest.skip("jit refuses it")
        raise
    if dtype is torch.bfloat16:  # Eager may round more often than we do, so being near float64 will do as well.
        wide = [x.detach().double().requires_grad_(x.requires_grad) if x.dtype is dtype else x for x in tensors]
        expected = tree_map(nearer, actual, expected, outcome(function, wide))
    tolerance = 0.05 if dtype is torch.bfloat16 else 1e-3 if DEVICE == "cuda" else 1e-4
    check = functools.partial(torch.testing.assert_close, rtol=tolerance, atol=tolerance, equal_nan=True)
    check(actual, expected) if dtype.is_floating_point else check(actual, expected, rtol=1e-5, atol=1e-5)
    if way == "backend":
        assert list(map(steps_of, actual[0])) == steps
