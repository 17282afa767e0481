"""Operator objects and jit functions in torch.autograd."""

import pytest
import torch

import onepass
from onepass import Error, ops


def leaf(*shape, device="cpu", seed=0):
    x = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return x.to(device).requires_grad_()


def gradients(function, *inputs):
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    return torch.autograd.grad(sum(y.sin().sum() for y in results), inputs)


def layer_norm(x, weight, bias, eps=1e-5):
    centred = x - x.mean(-1, keepdim=True)
    return centred * (centred.square().mean(-1, keepdim=True) + eps).rsqrt() * weight + bias


def test_operators(hardware):
    x = leaf(4, 9, device=hardware)
    for op, reference in [
        (ops.SoftmaxFwdOp(-1), lambda x: x.softmax(-1)),
        (ops.VarMeanFwdOp(0, keepdim=True), lambda x: torch.var_mean(x, 0, keepdim=True)),
    ]:
        torch.testing.assert_close(gradients(op, x), gradients(reference, x))
    assert not ops.ArgmaxFwdOp(-1)(x).requires_grad
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert not ops.SoftmaxFwdOp(-1)(torch.nn.Parameter(x)).requires_grad


def test_a_warm_backward_pass_only_launches(hardware, count, monkeypatch):
    fused = onepass.jit(layer_norm, dynamic="eps")
    inputs = leaf(4, 9, device=hardware), leaf(9, device=hardware, seed=1), leaf(9, device=hardware, seed=2)
    torch.testing.assert_close(gradients(fused, *inputs), gradients(layer_norm, *inputs))

    for name in ("_Replay", "_Recording", "_Tracing"):
        monkeypatch.delattr(onepass._core, name)
    counted = count()
    actual = gradients(lambda *inputs: fused(*inputs, eps=0.5), *inputs)
    assert counted.launches <= 1 + 3
    torch.testing.assert_close(actual, gradients(lambda *inputs: layer_norm(*inputs, eps=0.5), *inputs))


def test_second_derivatives(hardware):
    assert torch.autograd.gradgradcheck(
        onepass.jit(lambda x: x.sigmoid() * onepass.silu(x)), [leaf(3, device=hardware)]
    )


def test_repeated_elements_and_unused_results(hardware):
    def function(x, y, unused, index):
        return {"used": x.clamp(min=y)[index], "nan": (x - x).log(), "position": x.argmax()}

    row, y, unused = (leaf(3, device=hardware) for _ in range(3))
    x, index = row.expand(2, 3), torch.tensor([1, 1, 0], device=hardware)
    actual, expected = (
        torch.autograd.grad(f(x, y, unused, index)["used"].sum(), [x, y, unused], materialize_grads=True)
        for f in (onepass.jit(function), function)
    )
    torch.testing.assert_close(actual, expected)


def test_a_result_requires_grad_only_if_it_would_in_pytorch(compiled):
    def function(x, y):
        return x * y, x.detach() + 1, y + 1

    fused, x, y = onepass.jit(function), leaf(3), leaf(3)
    assert [z.requires_grad for z in fused(x, y)] == [True, False, True]
    for f in (fused, compiled(lambda x, y: fused(x, y), backend="aot_eager")):
        assert [z.requires_grad for z in f(x, y.detach())] == [True, False, False]


def test_gradients_that_are_not_in_memory():
    doubled, x = onepass.jit(lambda x: x * 2), leaf(3)
    assert torch.autograd.grad(doubled(x).sgn().sum(), x)[0].tolist() == [0, 0, 0]
    picked = doubled(x).gather(0, torch.tensor([1, 1]), sparse_grad=True)
    assert torch.autograd.grad(picked.sum(), x)[0].tolist() == [0, 4, 0]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda f, x: f(x.to_sparse()), "sparse_coo"),
        (lambda f, x: f(torch.nested.as_nested_tensor([x, x[1:]])), "nested"),
        (lambda f, x: f(torch.nested.as_nested_tensor([x, x[1:]], layout=torch.jagged)), "nested"),
        (lambda f, x: torch.vmap(f)(x), "vmap"),
        (lambda f, x: torch.func.grad(lambda x: f(x).sum())(x), "torch.func"),
        (lambda f, x: torch.autograd.grad(f(x), x, torch.eye(3, dtype=x.dtype), is_grads_batched=True), "batched"),
    ],
)
@pytest.mark.parametrize("is_warm", [False, True])
def test_a_tensor_without_plain_memory_is_refused_by_name(use, cause, is_warm):
    doubled, x = onepass.jit(lambda x: x * 2), leaf(3)
    for _ in range(3 * is_warm):
        doubled(x).backward(x)
    with pytest.raises(onepass.Error, match=cause):
        use(doubled, x)


def test_the_gradient_is_of_the_function_as_it_was_traced():
    scale = 2
    scaled = onepass.jit(lambda x: x * scale)
    x = leaf(3)
    y = scaled(x)
    scale = 5
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [2, 2, 2]


@pytest.mark.parametrize("compiles", [False, True])
def test_the_gradient_is_of_borrowed_memory_as_the_call_read_it(hardware, compiled, compiles):
    memory = torch.zeros(2, 6, device=hardware)
    scale = onepass.from_dlpack(memory[1, ::2])
    shifted = scale + 1
    fused = onepass.jit(lambda x, n: x * x * scale * shifted * n, dynamic="n")
    f = compiled(lambda x, n: fused(x, n), backend="aot_eager") if compiles else fused
    x = leaf(3, device=hardware)
    results = []
    for value in (1, 2):
        memory.fill_(value)
        results.append(f(x, 0.5))
    memory.fill_(3)
    shifted.realize()
    for y, factor in zip(results, (1, 3), strict=True):
        (slope,) = torch.autograd.grad(y.sum(), x)
        torch.testing.assert_close((y, slope), (factor * x * x, 2 * factor * x))


def test_a_view_that_works_without_gradients_works_with_them():
    flat, x = onepass.jit(lambda x: x.T.view(-1).square()), leaf(3, 4)
    torch.testing.assert_close(flat(x.detach().T), x.view(-1).square())
    torch.testing.assert_close(gradients(lambda x: flat(x.T), x), gradients(lambda x: x.view(-1).square(), x))


def test_grad_inside_jit():
    @onepass.jit
    def slope(x):
        return onepass.grad((x.requires_grad_() ** 3).sum(), x)[0]

    x = leaf(3)
    torch.testing.assert_close(slope(x.detach()), 3 * x**2)
    torch.testing.assert_close(torch.autograd.grad(slope(x).sum(), x)[0], 6 * x)


def test_what_has_no_gradient_is_refused():
    y = onepass.jit(lambda x: onepass.bitcast(x.half(), "bfloat16").sum())(leaf(3))
    with pytest.raises(Error, match="bitcast has no derivative"):
        y.backward()

    x = leaf(3) * 2
    y = ops.SumFwdOp()(x)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_under_torch_compile(hardware, compiled):
    softmax, fused = ops.SoftmaxFwdOp(-1), onepass.jit(layer_norm, dynamic="eps")
    backend = "inductor" if hardware == "cuda" else "aot_eager"
    inputs = leaf(4, 9, device=hardware), leaf(9, device=hardware, seed=1), leaf(9, device=hardware, seed=2)
    fast = compiled(lambda x, weight, bias: softmax(fused(x * 2, weight, bias, eps=0.5)), backend=backend)
    expected = gradients(lambda x, weight, bias: layer_norm(x * 2, weight, bias, eps=0.5).softmax(-1), *inputs)
    torch.testing.assert_close(gradients(fast, *inputs), expected)


def test_dynamic_numbers_stay_dynamic_under_torch_compile(hardware, compiled):
    def function(x, scale, shift):
        return (x * scale + shift).square()

    fused, x = onepass.jit(function, dynamic=["scale", "shift"]), leaf(5, device=hardware)
    fast = compiled(lambda *args: fused(*args), backend="inductor" if hardware == "cuda" else "aot_eager")
    with torch._dynamo.config.patch(recompile_limit=2):
        for i in range(2, 7):
            actual, expected = (gradients(lambda x, f=f, i=i: f(x, i / 7, i), x) for f in (fast, function))
            torch.testing.assert_close(actual, expected, rtol=1e-12, atol=0)


def test_an_operator_keeps_sizes_dynamic_under_torch_compile(compiled):
    softmax, graphs = ops.SoftmaxFwdOp(-1), []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    fast = compiled(lambda x: softmax(x), backend=backend, dynamic=True)
    for x in (leaf(4, 9), leaf(5, 9)):
        torch.testing.assert_close(gradients(fast, x), gradients(lambda x: x.softmax(-1), x))
    assert len(graphs) == 1
