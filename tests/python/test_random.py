"""The Python side of rand and randn. tests/ops/random_test.cc tests the numbers themselves."""

import os

import pytest
import torch

import onepass


def test_sizes_keywords_and_seeds(device):
    x = onepass.rand(2, 3, dtype="float64", device=device, seed=7)
    assert (x.shape, x.dtype, x.device.type) == ((2, 3), "float64", device)
    assert x.tolist() == onepass.rand_like(x, device="sim", seed=7).tolist()
    assert x.tolist() != onepass.rand_like(x, seed=8).tolist()
    assert onepass.randn_like(x, dtype="bfloat16").dtype == "bfloat16"


def test_manual_seed_restarts_the_sequence():
    def draw():
        onepass.manual_seed(3)
        return [onepass.randn((4,), device="sim").tolist() for _ in range(2)]

    first, second = draw()
    assert first != second
    assert draw() == [first, second]


def test_manual_seed_takes_any_seed_of_pytorch():
    def draw(seed):
        onepass.manual_seed(seed)
        return onepass.rand(4, device="sim").tolist()

    assert draw(2**64 - 1) == draw(-1) != draw(2**63 - 1)
    with pytest.raises(TypeError):
        onepass.manual_seed(0.5)
    x = onepass.rand(4, device="sim", seed=2**64 - 1)
    assert x.tolist() == onepass.rand_like(x, seed=2**64 - 1).tolist() == onepass.rand_like(x, seed=-1).tolist()
    with pytest.raises(onepass.Error, match="does not fit in int64"):
        onepass.jit(lambda x, seed: onepass.rand_like(x, seed=seed), dynamic="seed")(torch.ones(4), 2**63)


def test_dropout_has_one_mask_for_both_passes(hardware):
    dropout = onepass.jit(lambda x, seed: x * (onepass.rand_like(x, seed=seed) < 0.5), dynamic="seed")
    x = torch.ones(200, device=hardware, requires_grad=True)
    masks = [dropout(x, seed) for seed in (1, 2)]
    assert not torch.equal(*masks)
    for mask in masks:
        assert 60 < mask.sum() < 140
        assert torch.equal(torch.autograd.grad(mask.sum(), x)[0], mask)
    with pytest.raises(onepass.Error, match="seed"):
        onepass.jit(lambda x: onepass.rand_like(x))(x)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_small_chances_hold_in_narrow_floats(dtype):
    x = onepass.rand(2_000_000, dtype=dtype, device="cpu", seed=1).realize()
    for chance in (0.0001, 0.001, 0.1):
        assert (x < chance).sum().item() == pytest.approx(
            chance * x.numel(), rel=0.005, abs=4 * (chance * x.numel()) ** 0.5
        )


def drawn_in_a_child():
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, onepass.rand(2, device="sim").numpy().tobytes())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader, "rb") as pipe:
        return pipe.read()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_each_forked_child_draws_other_numbers_that_a_seed_repeats():
    def run():
        onepass.manual_seed(3)
        return [drawn_in_a_child(), drawn_in_a_child(), onepass.rand(2, device="sim").numpy().tobytes()]

    first = run()
    assert len(set(first)) == 3
    assert run() == first
