"""torch.compile(backend="onepass"): what it computes, what it leaves to PyTorch, and how it cuts a graph."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import onepass


def draw(*shape, seed=0, **options):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(**options)


def outcome(function, *inputs):
    torch.manual_seed(0)
    results = torch.utils._pytree.tree_leaves(function(*inputs))
    losses = [y.float().sin().sum() for y in results if y.requires_grad]
    return results, torch.autograd.grad(sum(losses), [x for x in inputs if x.requires_grad]) if losses else ()


@pytest.fixture
def fast(compiled):
    return lambda function, **options: compiled(function, backend="onepass", **options)


@pytest.fixture
def left(monkeypatch, capsys):
    """Gives the lines in which DEBUG=1 has said what is left to PyTorch."""
    onepass.ones(1, device="cpu").item()  # The engine reads DEBUG once.
    monkeypatch.setenv("DEBUG", "1")
    return lambda: [
        line.partition("PyTorch: ")[2] for line in capsys.readouterr().err.splitlines() if "left to" in line
    ]


def rms_norm(x, weight):
    wide = x.float()
    return weight * (wide * (wide.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)


def test_a_norm_is_one_kernel(fast, hardware, count, left):
    x, weight = draw(8, 64, device=hardware), draw(64, device=hardware)
    counted = count()
    torch.testing.assert_close(fast(rms_norm)(x, weight), rms_norm(x, weight))
    assert (counted.launches, left()) == (1, [])


def test_what_onepass_lacks_stays_with_pytorch_in_the_same_graph(fast, hardware, left):
    @torch.library.custom_op(f"onepass_tests::doubled_on_{hardware}", mutates_args=())
    def doubled(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    doubled.register_fake(torch.empty_like)

    def function(x, kernel):
        y = F.conv1d(x.tanh(), kernel).relu()
        values, order = (doubled(y) @ y.mT).nanmedian(-1)
        return values.softmax(-1), order + 1, torch.fft.rfft(y + 1) * 2

    inputs = draw(2, 3, 8, device=hardware), draw(4, 3, 3, device=hardware)
    torch.testing.assert_close(fast(function)(*inputs), function(*inputs), rtol=1e-3, atol=1e-3)
    assert sorted(left()) == [
        "1 x aten._fft_r2c.default: onepass lacks it",
        "1 x aten.bmm.default: PyTorch's matrix products are faster",
        "1 x aten.convolution.default: onepass lacks it",
        "1 x aten.mul.Tensor: onepass does not compute in torch.complex64",
        "1 x aten.nanmedian.dim: onepass lacks it",
        f"1 x onepass_tests.doubled_on_{hardware}.default: onepass lacks it",
    ]


def test_ops_wait_to_fuse_across_pytorchs(fast, count):
    def gated(x, gate, up, down):
        return (F.silu(x @ gate) * (x @ up)) @ down

    inputs = [draw(8, 8, seed=seed).requires_grad_() for seed in range(4)]
    counted = count()
    torch.testing.assert_close(outcome(fast(gated), *inputs), outcome(gated, *inputs), rtol=1e-4, atol=1e-4)
    assert counted.launches == 3  # The gate, both of its gradients, and the sum of those of x.


def test_like_layers_are_planned_once(fast):
    def layers(x, weights, scale):
        for weight in weights:
            x = rms_norm(x @ weight, scale) * 0.625
        return x

    before = onepass.stats().plans
    fast(layers)(draw(5, 7), [draw(7, 7) for _ in range(6)], draw(7))
    assert onepass.stats().plans - before == 1


def test_layers_that_share_a_mask_each_save_their_scores_and_not_a_softmax_too(fast):
    def layers(x, is_visible):
        mask = is_visible.float().log()
        for _ in range(3):
            x = ((x @ x.mT / 8 + mask).softmax(-1) * 3) @ x / 3
        return x

    given, saved = (draw(4, 64, 8).requires_grad_(), torch.ones(64, 64, dtype=torch.bool).tril()), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        actual = outcome(fast(layers), *given)
    torch.testing.assert_close(actual, outcome(layers, *given), atol=1e-4, rtol=1e-4)
    assert not any(x.shape == (4, 64, 64) and torch.allclose(x.sum(-1), torch.ones(())) for x in saved)


def test_a_wide_softmax_is_not_saved(fast):
    logits, labels = draw(16, 500, dtype=torch.bfloat16).requires_grad_(), torch.arange(16)
    saved = []

    def loss(logits, labels):
        return F.cross_entropy(logits.float(), labels)

    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x.nbytes) or x, lambda x: x):
        actual = outcome(fast(loss), logits, labels)
    torch.testing.assert_close(actual, outcome(loss, logits, labels))
    assert max(saved) == logits.nbytes


def policy_loss(logits, tokens):
    log_p = (logits.float() / 0.7).log_softmax(-1)
    return log_p.gather(-1, tokens[:, None])[:, 0], -(log_p.exp() * log_p).sum(-1)


def distillation_loss(logits, tokens):
    log_p, log_q = logits.log_softmax(-1), logits.detach().flip(0).log_softmax(-1)
    return (log_p.exp() * (log_p - (log_p.exp() + log_q.exp()).log())).mean(-1)


@pytest.fixture
def backward_ops(monkeypatch):
    """Gives the ops of the latest backward pass, each with the shape of its first operand."""
    from onepass._torch import backend

    graphs, compile_partition = {}, backend._compile_partition
    monkeypatch.setattr(
        backend,
        "_compile_partition",
        lambda module, kind, *args: compile_partition(graphs.setdefault(kind, module), kind, *args),
    )
    return lambda: [
        (node.target.__name__.split(".")[0], tuple(node.all_input_nodes[0].meta["val"].shape))
        for node in graphs["backward"].graph.nodes
        if isinstance(node.target, torch._ops.OpOverload) and node.all_input_nodes
    ]


@pytest.mark.parametrize("loss", [policy_loss, distillation_loss, lambda logits, _: logits.var(-1)])
def test_the_backward_pass_of_a_loss_reduces_no_row_again(fast, hardware, backward_ops, loss):
    logits, tokens = draw(6, 500, device=hardware).requires_grad_(), torch.arange(6, device=hardware)
    torch.testing.assert_close(outcome(fast(loss), logits, tokens), outcome(loss, logits, tokens))
    assert [op for op, shape in backward_ops() if op in ("sum", "mean") and shape == logits.shape] == []


@pytest.mark.parametrize("through", ["backend", "jit"])
def test_a_weighted_entropy_of_masked_logits_has_a_finite_gradient(fast, hardware, through):
    def loss(logits, weights):
        log_p = logits.masked_fill(weights > 2.5, torch.finfo(logits.dtype).min).log_softmax(-1)
        return -(log_p.exp() * log_p * weights).sum(-1).mean()

    inputs = draw(6, 200, device=hardware).requires_grad_(), torch.linspace(0, 3, 200, device=hardware)
    compiled = fast(loss) if through == "backend" else onepass.jit(loss)
    torch.testing.assert_close(outcome(compiled, *inputs), outcome(loss, *inputs))


def test_a_returned_mean_may_be_written(fast):
    def step(var_mean):
        variance, mean = var_mean(x)
        return torch.autograd.grad((variance + mean.mul_(2)).sum(), x)

    def var_mean(x):
        return torch.var_mean(x, -1, keepdim=True)

    x = draw(6, 200).requires_grad_()
    torch.testing.assert_close(step(fast(var_mean)), step(var_mean))


def test_the_sums_of_a_group_norms_gradients_share_a_pass(fast, monkeypatch):
    def norm(x, weight):
        variance, mean = torch.var_mean(x.view(4, 2, -1), -1, keepdim=True)
        return ((x.view(4, 2, -1) - mean) * variance.rsqrt()).view(x.shape) * weight[:, None]

    from onepass._torch.region import Region

    plans, lowered = [], Region._lowered

    def explained(*args):
        results = lowered(*args)
        plans.append(onepass.explain(*results))
        return results

    monkeypatch.setattr(Region, "_lowered", explained)
    inputs = draw(4, 6, 256).requires_grad_(), draw(6, seed=1).requires_grad_()
    torch.testing.assert_close(outcome(fast(norm), *inputs), outcome(norm, *inputs), rtol=1e-4, atol=1e-4)
    assert sum(kernel.bytes_read for kernel in plans[-1].kernels) < 4.5 * inputs[0].nbytes


class TestUnusedResults:
    @staticmethod
    def head(x, weight):
        logits = x @ weight
        return logits.logsumexp(-1).mean(), logits

    @pytest.fixture
    def inputs(self, hardware):
        return draw(256, 4, device=hardware).requires_grad_(), draw(4, 4096, seed=1, device=hardware).requires_grad_()

    def test_no_zeros_are_written_for_one(self, fast, inputs):
        loss, _ = fast(self.head)(*inputs)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True) as profile:
            actual = torch.autograd.grad(loss, inputs)
        torch.testing.assert_close(actual, torch.autograd.grad(self.head(*inputs)[0], inputs))
        filled = [event.input_shapes[0] for event in profile.events() if event.name == "aten::zero_"]
        assert filled == [[]]

    @pytest.mark.parametrize("uses_logits", [False, True])
    @pytest.mark.parametrize("returns_product", [False, True])
    def test_any_of_them_may_be_used_or_written(self, fast, inputs, uses_logits, returns_product):
        def head(x, weight):
            return (x.sum() * weight.sum(), x @ weight) if returns_product else self.head(x, weight)

        def step(head):
            loss, logits = head(*inputs)
            return torch.autograd.grad(loss.mul_(2) + logits.sin().mean() if uses_logits else loss, inputs)

        torch.testing.assert_close(step(fast(head)), step(head), rtol=1e-4, atol=1e-4)

    def test_an_argument_that_is_written_and_returned_stays_itself(self, fast, inputs):
        hidden = inputs[0] @ inputs[1]
        assert fast(lambda h: (h.add_(1).sum(), h.float()))(hidden)[1] is hidden

    def test_a_graph_may_end_with_gradients_off(self, fast, inputs):
        def head(*inputs):
            results = self.head(*inputs)
            torch.set_grad_enabled(False)
            return results

        with torch.enable_grad():
            assert all(y.requires_grad for y in fast(head)(*inputs))

    def test_under_compiled_autograd(self, fast, inputs):
        loss, _ = fast(self.head)(*inputs)
        with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager")):
            actual = torch.autograd.grad(loss, inputs)
        torch.testing.assert_close(actual, torch.autograd.grad(self.head(*inputs)[0], inputs))


@pytest.mark.gpu
@pytest.mark.parametrize("kind", [torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.ConvTranspose2d])
def test_the_bias_of_a_convolution_is_fused(fast, backward_ops, kind):
    convolution = kind(4, 6, 3, groups=2, device="cuda", dtype=torch.float64)
    x = draw(2, 4, *[8] * len(convolution.kernel_size), device="cuda", dtype=torch.float64).requires_grad_()

    def layer(x, *parameters):
        return convolution(x).relu()

    inputs = x, *convolution.parameters()
    torch.testing.assert_close(outcome(fast(layer), *inputs), outcome(layer, *inputs))
    assert "sum" in dict(backward_ops())


def test_one_graph_serves_all_sizes(fast, hardware):
    def function(x, weight):
        y = rms_norm(x, weight).flatten(0, 1)
        return (y[1:] @ y.T / x.shape[1]).cumsum(0), torch.arange(y.shape[0], device=x.device), y.T.exp()

    function_of_any_size = fast(function, dynamic=True)
    with torch._dynamo.config.patch(recompile_limit=1):
        for length in (5, 9, 6):
            inputs = draw(3, length, 4, device=hardware).requires_grad_(), draw(4, device=hardware).requires_grad_()
            actual, expected = outcome(function_of_any_size, *inputs), outcome(function, *inputs)
            torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3)
            assert [y.stride() for y in actual[0]] == [y.stride() for y in expected[0]]


def test_a_size_that_only_pytorch_can_take(fast, monkeypatch):
    def only_even(x):
        if x.shape[0] % 2:
            raise onepass._torch.aten.Unsupported
        return x.exp()

    function_of_any_size = fast(lambda x: (x.T.exp() + 1).T, dynamic=True)
    monkeypatch.setitem(onepass._torch.aten.TABLE, torch.ops.aten.exp.default, only_even)
    for x in (draw(3, 4), draw(4, 5)):
        torch.testing.assert_close(function_of_any_size(x), x.exp() + 1, check_stride=True)


def test_a_size_that_depends_on_data(fast):
    def function(x):
        return (x[x > 0].exp() + 1).sum() * x.cos()

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        torch.testing.assert_close(fast(function)(draw(9)), function(draw(9)))


def test_strides_are_pytorchs(fast, hardware):
    def function(x, bias):
        y = F.gelu(x + bias[:, None, None])
        return y, y.contiguous(), y.mT * 2, y[:, 1:], x.sum((2, 3), keepdim=True), x[:, ::2].float().exp()

    x = draw(2, 6, 4, 5, device=hardware).to(memory_format=torch.channels_last).requires_grad_()
    inputs = x, draw(6, device=hardware).requires_grad_()
    torch.testing.assert_close(outcome(fast(function), *inputs), outcome(function, *inputs), check_stride=True)


def test_writes_to_arguments_and_their_aliases(fast, hardware):
    def step(state, first, update, position):
        before = state * 1
        state.mul_(0.5).add_(update)
        state[position] = -first
        return before, state[1:]

    outcomes = []
    for function in (fast(step), step):
        state = draw(3, 4, device=hardware)
        before, rest = function(state, state[0], draw(4, device=hardware), torch.tensor([2], device=hardware))
        rest += 1
        outcomes.append((before, state))
    torch.testing.assert_close(*outcomes)


def test_running_statistics(fast, hardware):
    ours, theirs = (torch.nn.BatchNorm2d(3, device=hardware) for _ in range(2))
    x = draw(4, 3, 2, 5, device=hardware).requires_grad_()
    torch.testing.assert_close(outcome(fast(lambda x: ours(x)), x), outcome(theirs, x), rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_autocast(fast, hardware):
    def function(x, weight):
        return F.layer_norm(F.linear(x, weight), (8,)), F.linear(x, weight).softmax(-1)

    inputs = draw(4, 8, device=hardware).requires_grad_(), draw(8, 8, device=hardware, seed=1).requires_grad_()
    with torch.autocast(hardware, torch.bfloat16):
        actual, expected = outcome(fast(function), *inputs), outcome(function, *inputs)
    torch.testing.assert_close(actual, expected, rtol=0.03, atol=0.03)


def test_a_batch_of_gradients_gives_the_jacobian(fast, hardware):
    def function(x):
        return (x * x).softmax(-1) + x.cumsum(0)

    x, rows = draw(5, device=hardware).requires_grad_(), torch.eye(5, device=hardware)
    ours, eager = (torch.autograd.grad(f(x), x, rows, is_grads_batched=True) for f in (fast(function), function))
    torch.testing.assert_close(ours, eager)


@pytest.mark.parametrize("checkpoints", [False, True])
def test_dropout_can_draw_what_eager_does(fast, hardware, checkpoints):
    def block(x):
        return F.dropout(x.sigmoid(), 0.5) * x

    def function(x):
        return (checkpoint(block, x, use_reentrant=False) if checkpoints else block(x)) + torch.rand_like(x)

    x, options = draw(64, device=hardware).requires_grad_(), {"fallback_random": True} if hardware == "cuda" else None
    torch.testing.assert_close(outcome(fast(function, options=options), x), outcome(function, x))


FUSED_DROPOUT = {"options": {"fallback_random": False}}


@pytest.mark.parametrize("checkpoints", [False, True])
def test_fused_dropout_follows_the_seed_and_has_the_gradient_of_its_mask(fast, hardware, checkpoints):
    def block(x):
        return F.dropout(x.exp(), 0.25) + F.dropout(x.exp(), 0.25) * 4

    function = fast(lambda x: checkpoint(block, x, use_reentrant=False) if checkpoints else block(x), **FUSED_DROPOUT)
    x = draw(2, 5, 61, 67, device=hardware).to(memory_format=torch.channels_last).requires_grad_()
    torch.manual_seed(3)
    first, second = function(x), function(x)
    torch.manual_seed(3)
    assert torch.equal(function(x), first) and not torch.equal(second, first)
    assert first.stride() == x.stride()
    torch.testing.assert_close(torch.autograd.grad(first.sum(), x)[0], first)

    # The two masks are independent of each other, and so are neighbours in each.
    kept = (first * 0.75 / x.exp()).round().long().permute(0, 2, 3, 1).flatten()
    assert (kept.bincount() / len(kept)).tolist() == pytest.approx([1 / 16, 3 / 16, 0, 0, 3 / 16, 9 / 16], abs=0.01)
    for distance in range(1, 9):
        assert ((kept[distance:] & kept[:-distance] & 1).float().mean()).item() == pytest.approx(9 / 16, abs=0.012)


def test_dropout_is_part_of_the_kernel_that_follows(fast, hardware, count, left):
    def layers(x, weight):
        for _ in range(3):
            x = F.layer_norm(F.dropout(x @ weight, 0.1) + x, (64,))
        return x

    before, counted = onepass.stats().plans, count()
    fast(layers, **FUSED_DROPOUT)(draw(9, 64, device=hardware), draw(64, 64, device=hardware))
    assert (counted.launches, onepass.stats().plans - before) == (3, 1)
    assert left() == [
        "3 x aten.mm.default: PyTorch's matrix products are faster",
        "1 x draw_seeds: it draws PyTorch's random numbers",
    ]


def test_jit_functions_and_operators_inside(fast):
    top = onepass.Reducer("top", -torch.inf, lambda a, b: a.maximum(b))
    maxima, total = onepass.jit(lambda x: onepass.reduce(x, top, -1)), onepass.ops.SumFwdOp(dim=0)
    x = draw(3, 4)
    torch.testing.assert_close(fast(lambda x: total(maxima(x.exp()) + 1))(x), (x.exp().amax(-1) + 1).sum())


def test_an_index_out_of_range_raises(fast):
    with pytest.raises(IndexError):
        fast(F.cross_entropy)(draw(2, 4), torch.tensor([1, 4]))


def test_modes(fast):
    x = draw(4).requires_grad_()
    torch.testing.assert_close(outcome(fast(torch.exp, mode="reduce-overhead"), x), outcome(torch.exp, x))
    with pytest.raises(Exception, match="only the modes default and reduce-overhead"):
        fast(torch.sin, mode="max-autotune")(x)


@pytest.mark.gpu
def test_cuda_graphs(fast, count):
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU()).cuda()
    replayed = fast(lambda x: model(x).square().mean(), mode="reduce-overhead")
    for step in range(5):
        x, counted = draw(16, 64, seed=step, device="cuda"), count()
        actual = [gradient.clone() for gradient in torch.autograd.grad(replayed(x), model.parameters())]
        torch.testing.assert_close(actual, torch.autograd.grad(model(x).square().mean(), model.parameters()))
    assert counted.launches == 0


@pytest.mark.gpu
def test_each_replay_of_a_cuda_graph_has_its_own_dropout(fast, count):
    replayed, x = fast(lambda x: F.dropout(x, 0.5) * 3, mode="reduce-overhead"), torch.ones(4096, device="cuda")
    masks = set()
    for _ in range(5):
        counted = count()
        masks.add(tuple(replayed(x).tolist()))
    assert (len(masks), counted.launches) == (5, 0)


@pytest.mark.gpu
def test_temporaries_are_pytorchs_memory(fast):
    def function(x):
        return x.softmax(-1).sum(0), x.sum()

    x = draw(4096, 4096, device="cuda")
    for ours in (fast(function), onepass.jit(function)):
        ours(x)
        before, theirs = onepass.stats().live_bytes, torch.cuda.memory_stats()["allocation.all.allocated"]
        results = ours(x)
        assert torch.cuda.memory_stats()["allocation.all.allocated"] - theirs == 3
        assert onepass.stats().live_bytes <= before
        torch.testing.assert_close(results, function(x), rtol=1e-3, atol=1e-2)
