"""PyTorch's own samples, for every op that onepass has by name, as a function and as a method.

By default each op runs on the simulator, in float32 on all of its samples and in the other dtypes on some of them.
ONEPASS_TEST_OPINFO=cpu, sim or cuda runs that device on PyTorch's larger set, in more dtypes. The simulator leaves out
the samples with large tensors.
"""

import os
import re
import warnings

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

import onepass

FULL = os.environ.get("ONEPASS_TEST_OPINFO")
DEVICE = FULL or "sim"
DTYPES = [torch.float32, torch.bfloat16, torch.float64, torch.int64, torch.uint8, torch.bool]
DTYPES += [torch.float16, torch.int8, torch.int32] if FULL else []
FEW = 6
MOST_ELEMENTS = 1_000_000 if DEVICE != "sim" else 2_000

# Their values are not meant to be PyTorch's.
UNSPECIFIED = {"empty", "multinomial", "rand_like", "randn", "randn_like"}


def is_within_int32(x):
    return (x.double().abs() < 2**31).all()


def reason_to_leave_out(op, arguments, keywords):
    """Why a sample is not run. A refusal of any other fails the test."""
    leaves = tree_leaves([arguments, keywords])
    if op.name == "__getitem__" and any(isinstance(x, torch.Tensor) and x.dtype == torch.bool for x in leaves[1:]):
        return "a mask gives a shape that depends on data"
    if op.name not in ("arange", "empty", "full", "ones", "randn", "zeros") and not tensors_in(arguments):
        return "with no tensor among the operands there is no device"
    if op.name.startswith("__r") and not isinstance(arguments[0], torch.Tensor):
        return "a method belongs to a tensor"
    if op.name in ("int", "long") and arguments[0].is_floating_point() and not is_within_int32(arguments[0]):
        return "PyTorch leaves the integer of a float that is out of range to the hardware"
    if any(isinstance(x, complex) or (isinstance(x, torch.dtype) and x.is_complex) for x in leaves):
        return "real tensors do not convert to complex ones"
    if keywords.get("dropout_p"):
        return "each library draws its own mask; test_attention.py checks ours"
    return None


def name_of(op):
    return re.sub(r"^(nn\.functional|linalg)\.", "", op.name)


def spellings(op):
    """Each way in which onepass has the op."""
    name = name_of(op)
    found = [getattr(onepass, name)] if callable(getattr(onepass, name, None)) else []
    member = getattr(onepass.Tensor, name, None)
    if name == "where":
        found.append(
            lambda condition, x, y: (
                x.where(condition, y) if isinstance(x, onepass.Tensor) else found[0](condition, x, y)
            )
        )
    elif member is not None:
        found.append(member.fget if isinstance(member, property) else member)
    return found


OPS = [op for op in op_db if spellings(op) and op.variant_test_name != "complex"]
(ATTENTION,) = (op for op in OPS if name_of(op) == "scaled_dot_product_attention")
every_op = pytest.mark.parametrize("op", OPS, ids=lambda op: f"{op.name} {op.variant_test_name}".strip())


def dtypes_of(op):
    return [dtype for dtype in DTYPES if op.supports_dtype(dtype, "cpu")]


def samples_of(op, dtype, most=None, requires_grad=False):
    torch.manual_seed(0)
    # The larger set is not made for gradients: it has integer operands, and points where there is no derivative.
    draw = op.reference_inputs if FULL and not requires_grad else op.sample_inputs
    samples = list(draw("cpu", dtype, requires_grad=requires_grad))
    if not FULL and most is not None:
        samples = samples[:: max(len(samples) // most, 1)]
    for sample in samples:
        arguments = [sample.input, *sample.args]
        # There is no keyword for the strides of a result, which is row-major.
        keywords = {name: value for name, value in sample.kwargs.items() if name != "memory_format"}
        is_small = all(x.numel() <= MOST_ELEMENTS for x in tensors_in(arguments))
        if is_small and not reason_to_leave_out(op, arguments, keywords):
            yield arguments, keywords


def tensors_in(tree):
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def to_ours(x):
    """A tensor with the same strides, and the same mark."""
    if not isinstance(x, torch.Tensor):
        return x
    if x.is_contiguous() or DEVICE == "cuda":
        return onepass.tensor(x, device=DEVICE).requires_grad_(x.requires_grad)
    order = sorted(range(x.ndim), key=lambda axis: -x.stride(axis))
    spaced = onepass.tensor(torch.stack([x.permute(order)] * 2, -1), device=DEVICE).requires_grad_(x.requires_grad)
    return spaced[..., 0].permute([order.index(axis) for axis in range(x.ndim)])


def to_torch(x):
    return torch.from_numpy(x.numpy()).to(getattr(torch, x.dtype)) if isinstance(x, onepass.Tensor) else x


def in_our_order(op, arguments):
    """PyTorch's samples put a tensor first, even where the function does not."""
    return [arguments[1], arguments[0], *arguments[2:]] if op.name in ("einsum", "where") else arguments


def call(op, spelling, arguments, keywords):
    return tree_leaves(spelling(*in_our_order(op, arguments), **keywords))


def widened(x):
    return x.float() if isinstance(x, torch.Tensor) and x.dtype in (torch.float16, torch.bfloat16) else x


def stable_topk(x, k, dim=-1, largest=True, sorted=True):
    return [y.narrow(dim, 0, k) if x.ndim > 0 else y for y in x.sort(dim=dim, descending=largest, stable=True)]


def stable_kthvalue(x, k, dim=-1, keepdim=False):
    picked = [y.narrow(dim, k - 1, 1) if x.ndim > 0 else y for y in x.sort(dim=dim, stable=True)]
    return picked if keepdim else [y.squeeze(dim) for y in picked]


# PyTorch does not say which of equal elements these pick. Ours are those of its stable sort.
STABLE = {"topk": stable_topk, "kthvalue": stable_kthvalue}


def reference(op, arguments, keywords):
    """PyTorch's results. Its 16-bit kernels may round at each step, so rounded float32 results are right too."""
    if op.name in STABLE:
        return [[y] for y in STABLE[op.name](*arguments, **keywords)]
    results = tree_leaves(op(*arguments, **keywords))
    if op.name == "arange" and keywords.get("dtype") == torch.int64:
        # In int64 alone, older versions drop the fractions before they count the elements.
        return [[op(*arguments, **keywords | {"dtype": torch.int32}).long()]]
    if not any(widened(x) is not x for x in tensors_in(arguments)):
        return [[y] for y in results]
    wide = tree_leaves(op(*tree_map(widened, arguments), **tree_map(widened, keywords)))
    return [[y, z.to(y.dtype)] if isinstance(y, torch.Tensor) else [y] for y, z in zip(results, wide, strict=True)]


def tolerance(op, arguments):
    """PyTorch's defaults, except that the error of a sum of products scales with its terms, not with its value."""
    if op.name not in ("matmul", "einsum") or tensors_in(arguments)[0].dtype != torch.float32:
        return {}
    terms = op(*tree_map(lambda x: x.abs() if isinstance(x, torch.Tensor) else x, arguments))
    return {"rtol": 0, "atol": 4 * torch.finfo().eps * max(terms.flatten().tolist(), default=0)}


def check(name, actual, candidates, case, **tolerance):
    actual, expected = to_torch(actual), candidates[0]
    if not isinstance(expected, torch.Tensor):
        assert actual == expected, case
        return
    if name in ("all", "any"):  # Of uint8 too they give bool.
        expected = expected.bool()
    elif len(candidates) > 1 and actual.shape == expected.shape:
        expected = torch.where(torch.isclose(actual, expected, rtol=2**-10, atol=0, equal_nan=True), *candidates)
    if name in UNSPECIFIED:
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), case
    else:
        torch.testing.assert_close(actual, expected, equal_nan=True, msg=lambda text: f"{case}\n{text}", **tolerance)


def describe(arguments, keywords):
    return str(
        tree_map(lambda x: f"{x.dtype}{list(x.shape)}" if isinstance(x, torch.Tensor) else x, [arguments, keywords])
    )


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@every_op
def test_values(op):
    compared = 0
    for dtype in [torch.float64] if op is ATTENTION else dtypes_of(op):
        for arguments, keywords in samples_of(op, dtype, None if dtype == torch.float32 else FEW):
            expected = reference(op, arguments, keywords)
            ours = tree_map(to_ours, (arguments, keywords))
            for spelling in spellings(op):
                for actual, candidates in zip(call(op, spelling, *ours), expected, strict=True):
                    check(name_of(op), actual, candidates, describe(arguments, keywords), **tolerance(op, arguments))
                compared += 1
    assert compared > 0


@pytest.mark.parametrize("dtype", [dtype for dtype in dtypes_of(ATTENTION) if dtype != torch.float64], ids=str)
def test_attention_is_within_twice_pytorchs_distance_from_float64(dtype):
    """With scores of tens, PyTorch's own results are further from the truth than its default tolerance."""
    ours, theirs = [], []
    for sample in samples_of(ATTENTION, dtype):
        arguments, keywords = tree_map_only(torch.Tensor, lambda x: x.double() if x.dtype == dtype else x, sample)
        exact = ATTENTION(*arguments, **keywords)
        expected = ATTENTION(*sample[0], **sample[1])
        actual = to_torch(*call(ATTENTION, onepass.scaled_dot_product_attention, *tree_map(to_ours, sample)))
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), describe(*sample)
        ours.append((actual - exact).flatten())
        theirs.append((expected - exact).flatten())
    assert torch.cat(ours).abs().max() <= 2 * torch.cat(theirs).abs().max()


@pytest.mark.parametrize(
    "op",
    [op for op in OPS if op.supports_autograd and op.supports_dtype(torch.float64, "cpu")],
    ids=lambda op: f"{op.name} {op.variant_test_name}".strip(),
)
def test_first_and_second_derivatives(op):
    for arguments, keywords in samples_of(op, torch.float64, FEW, requires_grad=True):
        arguments, keywords = tree_map(as_leaf, (arguments, keywords))
        ours = tree_map(to_ours, (arguments, keywords))
        marked = [
            (x, y)
            for x, y in zip(tree_leaves([arguments, keywords]), tree_leaves(ours), strict=True)
            if getattr(x, "requires_grad", False)
        ]
        with sdpa_kernel(SDPBackend.MATH):  # PyTorch's fused attention has no second derivative.
            expected = tree_leaves(op(*arguments, **keywords))
        results = call(op, spellings(op)[0], *ours)
        for order in (1, 2) if op.supports_gradgrad else (1,):
            pairs = [
                (x, y)
                for x, y in zip(expected, results, strict=True)
                if getattr(x, "requires_grad", False) and y.requires_grad
            ]
            if not pairs:
                break
            weights = [torch.randn_like(x) for x, _ in pairs]
            seeds = [to_ours(weight).to(y.device) for weight, (_, y) in zip(weights, pairs, strict=True)]
            expected = torch.autograd.grad(
                [x for x, _ in pairs], [x for x, _ in marked], weights, create_graph=True, materialize_grads=True
            )
            results = onepass.grad([y for _, y in pairs], [y for _, y in marked], seeds, materialize_grads=True)
            for actual, wanted in zip(results, expected, strict=True):
                check(name_of(op), actual, [wanted.detach()], f"derivative {order} of {describe(arguments, keywords)}")


def as_leaf(x):
    return x.detach().clone().requires_grad_(x.requires_grad) if isinstance(x, torch.Tensor) else x
