"""With batch invariance, the bits of a row's results depend on that row alone, through each interface."""

import os
import subprocess
import sys

import pytest
import torch

import onepass

WIDTH = 1000


def block(x, weight):
    h = x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt()
    return (h @ weight.T).log_softmax(-1)


def arguments(device, rows=40):
    torch.manual_seed(0)
    return torch.randn(rows, WIDTH, device=device), torch.randn(70, WIDTH, device=device) / 30


def compiled(interface):
    torch.compiler.reset()
    return onepass.jit(block) if interface == "jit" else torch.compile(block, backend="onepass")


def layouts(explanation):
    return [str(kernel.layout) for kernel in explanation.kernels]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("interface", ["jit", "backend"])
def test_a_function_that_has_run_without_it_becomes_invariant(interface, dtype, hardware):
    x, weight = (t.to(dtype) for t in arguments(hardware))
    f = compiled(interface)
    for rows in (x, x[7:8], x[5:8]):
        f(rows, weight), f(rows, weight)
    with onepass.batch_invariant():
        whole = f(x, weight)
        assert torch.equal(f(x[5:8], weight), whole[5:8])
        assert torch.equal(f(x[7:8], weight), whole[7:8])
    torch.testing.assert_close(whole, block(x, weight), **{"atol": 0.1, "rtol": 0} if dtype == torch.bfloat16 else {})


@pytest.mark.parametrize("interface", ["jit", "backend"])
def test_the_gradient_of_an_input_is_invariant_outside_the_block_too(interface, hardware):
    x, weight = arguments(hardware)
    f = compiled(interface)

    def gradient(rows):
        rows = rows.clone().requires_grad_()
        with onepass.batch_invariant():
            y = f(rows, weight)
        return torch.autograd.grad(y, rows, y.detach())[0]

    assert torch.equal(gradient(x[7:8]), gradient(x)[7:8])


def test_an_operator_object_follows_the_mode(hardware):
    x = torch.randn(64, 100001, device=hardware)
    op = onepass.ops.SumFwdOp(dim=-1)
    op(x[3:4]), op(x[3:4])
    with onepass.batch_invariant():
        assert torch.equal(torch.cat([op(x[i : i + 1]) for i in range(3, 12)]), op(x)[3:12])


@pytest.mark.parametrize("dim", [0, 1])
def test_a_long_reduction_is_split_in_the_same_way_for_any_rows(dim, hardware):
    x = torch.randn(3, 1200003, device=hardware)
    x = x if dim == 1 else x.T.contiguous()
    f = onepass.jit(lambda x: torch.stack([x.var(dim), x.softmax(dim).amax(dim)]))
    with onepass.batch_invariant():
        whole = f(x)
        assert torch.equal(f(x.narrow(1 - dim, 1, 1).clone()), whole[:, 1:2])
    torch.testing.assert_close(whole, torch.stack([x.double().var(dim), x.double().softmax(dim).amax(dim)]).float())


def test_work_that_is_written_in_the_block_stays_invariant():
    x = onepass.ones(4, 102400, device="sim").realize()
    with onepass.batch_invariant():
        y = x.sum(-1)
        inside = layouts(onepass.explain(y))
    assert not onepass.is_batch_invariant()
    assert layouts(onepass.explain(y)) == inside != layouts(onepass.explain(x.sum(-1)))


def test_blocks_may_end_in_any_order():
    shared = onepass.batch_invariant()

    def request(block):
        with block:
            yield

    for blocks in ((shared, shared), (shared, onepass.batch_invariant())):
        first, second = map(request, blocks)
        next(first), next(second), next(first, None)
        assert onepass.is_batch_invariant()
        next(second, None)
        assert not onepass.is_batch_invariant()


@pytest.mark.parametrize("longer", [48, 1008, 9000])
def test_zeros_at_the_end_change_no_sum(longer, device):
    x, weight = (onepass.randn(rows, 40, seed=rows, device=device).realize() for rows in (3, 5))
    long_x, long_weight = (onepass.pad(t, (0, longer - 40)).realize() for t in (x, weight))
    with onepass.batch_invariant():
        assert long_x.sum(-1).tolist() == x.sum(-1).tolist()
        assert (long_x @ long_weight.T).tolist() == (x @ weight.T).tolist()


@pytest.mark.parametrize(("value", "printed"), [("1", "True"), ("0", "False"), ("often", "use 0 or 1")])
def test_the_environment_variable(value, printed):
    command = [sys.executable, "-c", "import onepass; print(onepass.is_batch_invariant())"]
    done = subprocess.run(command, env=os.environ | {"ONEPASS_BATCH_INVARIANT": value}, capture_output=True, text=True)
    assert printed in done.stdout + done.stderr
