"""scaled_dot_product_attention against PyTorch's, in float64."""

import math

import pytest
import torch
import torch.nn.functional as F

import onepass
from onepass import errors

ROWS, KEYS = 19, 70


def drawn(*shape, seed):
    """Values that every float dtype holds."""
    return torch.randint(-16, 17, shape, generator=torch.Generator().manual_seed(seed)).double() / 8


def ours(x, device, dtype=None):
    x = x.to(dtype) if dtype and x.is_floating_point() else x
    return onepass.from_dlpack(x.detach().clone()).to(device)


def theirs(x):
    return torch.from_dlpack(x.to("cpu")).double()


def hiding_a_row(mask, hidden):
    mask[..., 3, :] = hidden
    return mask


OPTIONS = {
    "plain": {},
    "causal": {"is_causal": True, "scale": 0.1},
    "bools": {"attn_mask": hiding_a_row(drawn(2, 1, ROWS, KEYS, seed=4) > 0, False)},
    "floats": {"attn_mask": hiding_a_row(drawn(ROWS, KEYS, seed=5), -math.inf)},
    "groups": {"enable_gqa": True, "is_causal": True},
}


def operands(options):
    heads = 2 if options.get("enable_gqa") else 4
    return drawn(2, 4, ROWS, 16, seed=1), drawn(2, heads, KEYS, 16, seed=2), drawn(2, heads, KEYS, 24, seed=3)


def attend(tensors, options, device, dtype):
    given = {name: ours(x, device, dtype) if torch.is_tensor(x) else x for name, x in options.items()}
    return onepass.scaled_dot_product_attention(*tensors, **given)


@pytest.mark.parametrize(("dtype", "error"), [(torch.bfloat16, 2**-7), (torch.float32, 2e-6)])
@pytest.mark.parametrize("name", OPTIONS)
def test_attention_matches_torch(device, name, dtype, error):
    inputs = operands(OPTIONS[name])
    result = attend([ours(x, device, dtype) for x in inputs], OPTIONS[name], device, dtype)
    expected = F.scaled_dot_product_attention(*inputs, **OPTIONS[name])
    torch.testing.assert_close(theirs(result), expected, rtol=error, atol=error)


@pytest.mark.parametrize("name", ["bools", "groups"])
def test_gradients_of_attention_match_torch(name):
    inputs = [x.requires_grad_() for x in operands(OPTIONS[name])]
    marked = [ours(x, "cpu", torch.float32).requires_grad_() for x in inputs]
    result = attend(marked, OPTIONS[name], "cpu", torch.float32).realize()
    expected = torch.autograd.grad(F.scaled_dot_product_attention(*inputs, **OPTIONS[name]).square().sum(), inputs)
    for gradient, wanted in zip(onepass.grad(result.square().sum(), marked), expected, strict=True):
        torch.testing.assert_close(theirs(gradient), wanted, rtol=1e-5, atol=1e-5)


def test_a_traced_backward_pass_of_attention_has_one_kernel_for_keys_and_values(hardware, count):
    def causal(queries, keys, values):
        place = torch.arange(keys.shape[-2], device=keys.device)
        scores = (queries @ keys.mT).float().masked_fill(place[:, None] < place, -math.inf)
        return (scores / 4).softmax(-1).to(values.dtype) @ values

    *inputs, slope = (drawn(160, 512, 16, seed=seed).to(hardware) for seed in range(4))
    narrow = [x.bfloat16().requires_grad_() for x in inputs]
    result = onepass.jit(causal)(*narrow)
    counted = count()
    gradients = torch.autograd.grad(result, narrow, slope.bfloat16())
    assert counted.launches == 3  # The first sums each row of the result times its gradient.
    precise = F.scaled_dot_product_attention(*(x.requires_grad_() for x in inputs), is_causal=True)
    for gradient, wanted in zip(gradients, torch.autograd.grad(precise, inputs, slope), strict=True):
        assert (gradient - wanted).norm() < 2**-7 * wanted.norm()


def test_weights_that_are_quantized_on_the_way_keep_their_gradient():
    def quantized(queries, keys, values):
        return (queries @ keys.mT / 16).softmax(-1).to(torch.float8_e4m3fn).float() @ (values + 2)

    *inputs, slope = (drawn(1024, 16, seed=seed).float().requires_grad_(seed < 3) for seed in range(4))
    found, wanted = (torch.autograd.grad(f(*inputs), inputs[0], slope)[0] for f in (onepass.jit(quantized), quantized))
    assert (found - wanted).norm() < 1e-4 * wanted.norm()


def test_small_gradients_of_float16_attention_are_as_good_as_torchs():
    *inputs, slope = (drawn(1, 1, 1024, 64, seed=seed) for seed in range(4))
    slope = (slope * 1e-4).half()

    def of_queries(attention, dtype):
        given = [x.to(dtype).detach().requires_grad_() for x in inputs]
        return torch.autograd.grad(attention(*given), given[0], slope.to(dtype))[0]

    exact = of_queries(F.scaled_dot_product_attention, torch.float64)
    found = of_queries(onepass.jit(lambda *given: onepass.scaled_dot_product_attention(*given)), torch.float16)
    assert (found - exact).norm() < 2 * (of_queries(F.scaled_dot_product_attention, torch.float16) - exact).norm()


def test_dropout_drops_and_rescales_weights():
    queries, keys = onepass.zeros(64, 16), onepass.zeros(64, 16)
    weights = theirs(onepass.scaled_dot_product_attention(queries, keys, ours(torch.eye(64), keys.device), None, 0.25))
    kept = weights[weights != 0]
    assert 0.7 < kept.numel() / weights.numel() < 0.8
    torch.testing.assert_close(kept, torch.full_like(kept, 1 / 48), rtol=1e-6, atol=0)


def test_a_traced_dropout_follows_its_seed(hardware):
    def attend(x, seed):
        return onepass.scaled_dot_product_attention(x, x, x, dropout_p=0.5, seed=seed)

    traced, x = onepass.jit(attend, dynamic="seed"), drawn(ROWS, 16, seed=0).to(hardware)
    for seed in (1, 2):
        torch.testing.assert_close(traced(x, seed).cpu(), theirs(attend(onepass.from_dlpack(x), seed)))
    assert not torch.allclose(traced(x, 1), traced(x, 2))


def test_attention_to_no_keys_is_zero():
    result = onepass.scaled_dot_product_attention(onepass.ones(2, 4), onepass.ones(0, 4), onepass.ones(0, 3))
    assert result.tolist() == [[0, 0, 0]] * 2


@pytest.mark.parametrize(
    ("shapes", "options", "words"),
    [
        ([(4,), (4, 4), (4, 4)], {}, "2 axes"),
        ([(2, 4), (3, 5), (3, 4)], {}, "as long as a query"),
        ([(3, 2, 4), (2, 2, 4), (2, 2, 4)], {"enable_gqa": True}, "must divide"),
        ([(2, 4), (2, 4), (2, 4)], {"dropout_p": 2}, "dropout_p"),
    ],
)
def test_attention_refuses_bad_arguments(shapes, options, words):
    with pytest.raises(errors.ValueError, match=words):
        onepass.scaled_dot_product_attention(*(onepass.ones(*shape) for shape in shapes), **options)
