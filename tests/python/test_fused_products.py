"""The backend takes the products whose results need not be stored, and leaves the others to PyTorch."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.utils import counters
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

from onepass._torch import fused_products

aten = torch.ops.aten


class Products(TorchDispatchMode):
    """Counts those that PyTorch runs."""

    def __init__(self):
        super().__init__()
        self.count = 0

    @classmethod
    def ignore_compile_internals(cls):
        return True

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.count += op in (aten.mm.default, aten.bmm.default, aten.addmm.default)
        return op(*args, **kwargs or {})


@pytest.fixture
def draw(hardware, monkeypatch):
    """The CPU stands in for a GPU, in float32."""
    if hardware == "cpu":
        monkeypatch.setattr(fused_products, "is_for_tensor_cores", lambda x: True)
    dtype, generator = torch.float32 if hardware == "cpu" else torch.bfloat16, torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=generator).to(hardware, dtype).requires_grad_()


def step(function, inputs):
    torch.manual_seed(0)
    results = torch.utils._pytree.tree_leaves(function(*inputs))
    losses = [y.float().sin().sum() for y in results if y.requires_grad]
    return [*results, *(torch.autograd.grad(sum(losses), inputs) if losses else ())]


def products_left(fast, function, *inputs):
    """Checks it against eager on the way."""
    step(fast, inputs)
    with Products() as products:
        found = step(fast, inputs)
    for ours, theirs in zip(found, step(function, inputs), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        unit = 1e-5 if inputs[0].dtype == torch.float32 else 2**-5
        assert (ours.float() - theirs.float()).norm() <= unit * theirs.float().norm()
    return products.count


def causal(q, k, v):
    scores = (q @ k.mT).float() / math.sqrt(q.shape[-1])
    place = torch.arange(k.shape[-2], device=k.device)
    return scores.masked_fill(place[:, None] < place, -math.inf).softmax(-1).to(v.dtype) @ v


def spelled_out(q, k, v):
    scores = torch.einsum("hid,hjd->hij", q, k).float()
    scores *= 0.25
    weights = (scores - scores.amax(-1, keepdim=True).detach()).exp()
    return torch.bmm((weights / weights.sum(-1, keepdim=True)).to(v.dtype), v * 2).tanh()


def with_sink(q, k, v):
    scores = torch.cat([q @ k.mT * 0.25, q[..., :1]], -1)
    scores = scores - scores.max(-1, keepdim=True).values
    return F.dropout(F.softmax(scores, -1)[..., :-1], 0.0) @ v


@pytest.mark.parametrize("attention", [causal, spelled_out, with_sink])
def test_attention_that_is_written_out_is_fused_in_both_passes(attention, draw, compiled):
    heads = [draw(8, 256, 16) for _ in range(3)]
    assert products_left(compiled(attention, backend="onepass"), attention, *heads) == 0


def test_one_graph_fuses_it_for_all_lengths(draw, compiled):
    counters.clear()
    fast = compiled(causal, backend="onepass", dynamic=True)
    for length in (256, 320):
        assert products_left(fast, causal, *(draw(8, length, 16) for _ in range(3))) == 0
    assert counters["stats"]["unique_graphs"] == 1


def test_a_reduction_of_a_product_is_fused(draw, compiled):
    def best(points, centres):
        return (points @ centres.T).float().max(-1).values.detach()

    assert products_left(compiled(best, backend="onepass"), best, draw(1024, 16), draw(256, 16)) == 0


def returned(q, k, v):
    weights = (q @ k.mT / 4).softmax(-1)
    return weights @ v, weights


def dropped(q, k, v):
    return F.dropout((q @ k.mT / 4).softmax(-1), 0.5) @ v


def overwritten(q, k, v):
    keys = k.detach().clone()
    scores = q.detach() @ keys.mT / 4
    keys.zero_()
    return scores.softmax(-1) @ v + keys + q * k


@pytest.mark.parametrize("function", [returned, dropped, overwritten])
def test_a_product_stays_with_pytorch_if_it_is_stored_or_cannot_wait(function, draw, compiled):
    fast = compiled(function, backend="onepass", options={"fallback_random": True})
    assert products_left(fast, function, *(draw(8, 256, 16) for _ in range(3))) >= 2


@pytest.mark.parametrize("part", [lambda m: m[:, 5:9], lambda m: m.chunk(2, 1)[0], lambda m: m.detach()[:, :9]])
def test_a_mask_that_is_changed_through_an_alias_keeps_the_change(part, draw, compiled):
    def attention(q, k, v):
        visible = torch.ones(256, 256, dtype=torch.bool, device=q.device).tril()
        part(visible).fill_(True)
        return (q @ k.mT / 4).masked_fill(~visible, -math.inf).softmax(-1) @ v

    assert products_left(compiled(attention, backend="onepass"), attention, *(draw(8, 256, 16) for _ in range(3))) == 0


def later_write(q, k, v):
    bias = k.detach()[0, :, 0].clone()
    y = (q @ k.mT / 4 + bias).softmax(-1) @ v
    return y, bias.mul_(0.5)


def aliased_results(q, k, v):
    scores = (q @ k.mT).detach()
    most = scores.amax(-1, keepdim=True)
    same = most.detach()
    total = (scores - same).exp().sum(-1)
    most.zero_()
    return same, total, q + k + v


def forward_mode(q, k, v):
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(q.detach(), v.detach())
        return forward_ad.unpack_dual((dual @ k.detach().mT / 4).exp().sum(-1)).tangent, q + k + v


@pytest.mark.parametrize("function", [later_write, aliased_results, forward_mode])
def test_writes_aliases_and_tangents_mean_what_they_do_in_eager(function, draw, compiled):
    assert products_left(compiled(function, backend="onepass"), function, *(draw(8, 256, 16) for _ in range(3))) >= 1


def test_autocast_inside_the_function_holds_for_the_fused_product(hardware, draw, compiled):
    def attention(q, k, v):
        with torch.autocast(hardware, torch.bfloat16):
            return (q.float() @ k.mT / 4).softmax(-1) @ v

    heads = [draw(8, 256, 16).detach().bfloat16().requires_grad_() for _ in range(3)]
    assert products_left(compiled(attention, backend="onepass"), attention, *heads) == 0


def test_the_eager_attention_of_transformers_is_fused(draw, compiled):
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 64, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2, use_cache=False)
    config._attn_implementation = "eager"
    embeddings = draw(2, 256, 64)
    model = transformers.LlamaModel(config).to(embeddings.device, embeddings.dtype).requires_grad_(False)

    def hidden(x):
        return model(inputs_embeds=x).last_hidden_state

    with Products() as in_eager:
        step(hidden, [embeddings])
    assert products_left(compiled(hidden, backend="onepass"), hidden, embeddings) <= in_eager.count - 6
