"""matmul against PyTorch, over seeded ranks, broadcasts, strides and dtypes."""

import random

import pytest
import torch
from test_against_torch import FLOATS, INTEGERS, SEED, draw_view

import onepass


def draw_shapes(rng):
    rows, depth, columns = (rng.choice([1, 2, 3, 8, 17, 40, rng.choice([0, 5])]) for _ in range(3))
    batch = [rng.randint(1, 3) for _ in range(2)]

    def shape(matrix):
        rank = rng.choice([1, 2, 2, 3, 4])
        return [depth] if rank == 1 else [rng.choice([1, size, size]) for size in batch[4 - rank :]] + matrix

    return shape([rows, depth]), shape([depth, columns])


def test_matmul_matches_torch(device):
    for number in range(40 if device == "sim" else 10):
        rng = random.Random(f"{SEED} matmul {device} {number}")
        dtype = rng.choice(FLOATS * 2 + INTEGERS)
        generator = torch.Generator().manual_seed(rng.getrandbits(32))
        ours, theirs = [], []
        for shape in draw_shapes(rng):
            base_shape, view = draw_view(rng, shape)
            base = torch.randn(base_shape, generator=generator, dtype=torch.float64) * 4
            base = (base if dtype.is_floating_point else base.long()).to(dtype)
            ours.append(view(onepass.from_dlpack(base).to(device)))
            theirs.append(view(base))
        a, b = theirs
        case = f"case {number}: {dtype} {a.shape} with strides {a.stride()} @ {b.shape} with strides {b.stride()}"

        actual = torch.from_dlpack((ours[0] @ ours[1]).cpu())
        assert (actual.dtype, actual.shape) == (dtype, torch.matmul(a, b).shape), case
        if not dtype.is_floating_point:
            assert torch.equal(actual, torch.matmul(a, b)), case
            continue
        # One rounding to the result's dtype, after one for each term in the dtype that it is accumulated in.
        exact, magnitude = a.double() @ b.double(), a.double().abs() @ b.double().abs()
        result, accumulated = torch.finfo(dtype), torch.finfo(torch.promote_types(dtype, torch.float32))
        allowed = result.eps * (exact.abs() + result.tiny) + a.shape[-1] * accumulated.eps * magnitude
        assert ((actual.double() - exact).abs() <= allowed).all(), case


def test_spellings_and_errors():
    a = onepass.tensor([[1.0, 2.0], [3.0, 4.0]], device="sim")
    assert onepass.matmul(a, a[0]).tolist() == a.matmul(other=a[0]).tolist() == [5, 11]
    for other, message in ((a[:1], "2 elements, and the columns of the second 1"), (a.double(), "dtypes differ")):
        with pytest.raises(onepass.Error, match=message):
            a @ other
    with pytest.raises(TypeError):
        a @ 2
