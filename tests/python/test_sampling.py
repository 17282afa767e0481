"""filter_logits, sample and multinomial against sorting in float64, and against their distributions."""

import math

import pytest
import torch
from test_selection import ours, theirs

import onepass

INF = float("inf")


def logits_of(shape, dtype=torch.float32, scale=2.0):
    return (torch.randn(shape, generator=torch.Generator().manual_seed(shape[-1])) * scale).to(dtype)


def per_row(option, x):
    return torch.as_tensor(option, dtype=torch.float64).expand(x.shape[:-1])[..., None]


def kept_by_sorting(logits, top_k=None, top_p=None, min_p=None, slack=0.0):
    x = logits.double()
    if top_k is not None:
        k = per_row(top_k, x).long().clamp(max=x.shape[-1])
        x = x.masked_fill(x < x.sort(descending=True).values.gather(-1, k - 1), -INF)
    if top_p is not None:
        ordered = x.sort(descending=True).values
        count = (ordered.softmax(-1).cumsum(-1) < per_row(top_p, x) + slack).sum(-1, keepdim=True)
        count = torch.where(per_row(top_p, x) == 1, x.shape[-1], count)
        x = x.masked_fill(x < ordered.gather(-1, count.clamp(max=x.shape[-1] - 1)), -INF)
    if min_p is not None:
        x = x.masked_fill((x - x.amax(-1, keepdim=True)).exp() < per_row(min_p, x) * (1 - slack), -INF)
    return x > -INF


def on(device, options):
    return {name: ours(x, device) if isinstance(x, torch.Tensor) else x for name, x in options.items()}


FILTERS = [
    {"top_k": 50},
    {"top_p": 0.9},
    {"top_k": 40, "top_p": 0.8, "min_p": 0.1},
    {"top_k": torch.tensor([1, 7, 10**6]), "top_p": torch.tensor([0.5, 0, 1]), "min_p": torch.tensor([0, 0.3, 0.001])},
]


@pytest.mark.parametrize("filters", FILTERS, ids=lambda filters: " ".join(filters))
@pytest.mark.parametrize(
    ("length", "dtype"), [(61, torch.float64), (5001, torch.bfloat16), (20000, torch.float32)], ids=str
)
def test_filters_keep_what_a_sort_does(device, length, dtype, filters):
    x = logits_of((3, length), dtype)
    x[:, 5::11] = -INF
    filtered = theirs(onepass.filter_logits(ours(x, device), **on(device, filters)))
    kept = filtered > -INF
    assert torch.equal(filtered[kept], x[kept])
    assert (kept >= kept_by_sorting(x, **filters, slack=-2e-6)).all()
    assert (kept <= kept_by_sorting(x, **filters, slack=2e-6)).all()


def test_ties_at_a_threshold_stay(device):
    x = torch.tensor([[0.0, 1, -0.0, -3, 0, -2], [-1, -1, -1, -1, -1, -1]])
    expected = torch.where(x < -1, -INF, x)
    assert torch.equal(theirs(ours(x, device).filter_logits(top_k=2)), expected)
    assert torch.equal(theirs(ours(x, device).filter_logits(top_p=0.5)), expected)


@pytest.mark.parametrize("repeats", [2, 16, 8192])
def test_repeated_logits_count_as_often_as_they_occur(device, repeats):
    x = logits_of((2, 8192 // repeats, 1))
    kept = theirs(ours(x, device).expand(-1, -1, repeats).flatten(1).filter_logits(top_k=3000, top_p=0.7)) > -INF
    assert torch.equal(kept, kept_by_sorting(x.expand(-1, -1, repeats).flatten(1), top_k=3000, top_p=0.7))


def test_several_draws_with_weights_of_both_widths_share_a_kernel():
    x = logits_of((1, 140000), torch.float64)
    tokens = {}
    for device in ("sim", "cpu"):
        y = ours(x, device)
        tokens[device] = [y.sample(top_k=9, seed=1), y.sample(seed=2), y.float().sample(seed=3)]
        onepass.realize(*tokens[device])
    assert [y.item() for y in tokens["sim"]] == [y.item() for y in tokens["cpu"]]


def test_filtered_logits_get_no_gradient(device):
    x = ours(torch.tensor([[3.0, 1, 2]]), device).requires_grad_()
    (gradient,) = onepass.grad(x.filter_logits(top_k=2).exp().sum(), x)
    torch.testing.assert_close(theirs(gradient), torch.tensor([[math.exp(3), 0, math.exp(2)]]))


def assert_follows(tokens, probabilities):
    """Pearson's test, over bins of neighbouring tokens, at a level of 1e-4."""
    assert (probabilities[tokens] > 0).all()
    expected = probabilities / probabilities.sum() * tokens.numel()
    bins = ((expected.cumsum(0) - expected / 2) / (tokens.numel() / 16)).long()
    expected = torch.bincount(bins, expected)
    observed = torch.bincount(bins[tokens.flatten()], minlength=len(expected))[expected > 0]
    expected = expected[expected > 0]
    statistic = ((observed - expected) ** 2 / expected).sum()
    assert len(expected) > 2
    assert torch.special.gammaincc(torch.tensor((len(expected) - 1) / 2), statistic / 2) > 1e-4


@pytest.mark.parametrize("filters", [{}, FILTERS[1], FILTERS[2]], ids=lambda filters: " ".join(filters) or "plain")
@pytest.mark.parametrize("length", [30, 5001])
def test_samples_follow_the_filtered_softmax(hardware, length, filters):
    x = logits_of((length,), torch.bfloat16, 1)
    tokens = onepass.sample(ours(x, hardware).expand(20000, length), temperature=0.8, seed=3, **filters)
    assert tokens.dtype == "int64"
    assert_follows(theirs(tokens), (x.double() / 0.8).softmax(-1) * kept_by_sorting(x.double() / 0.8, **filters))


@pytest.mark.parametrize("length", [9, 1025, 50257, 300000])
def test_a_token_is_where_the_running_sum_reaches_the_draw(device, length):
    x = logits_of((3, length), torch.bfloat16)
    tokens = theirs(onepass.sample(ours(x, device), top_p=0.95, seed=length))[:, None]
    draws = theirs(onepass.rand([3, 1], dtype="float64", device=device, seed=length))
    p = x.double().masked_fill(~kept_by_sorting(x, top_p=0.95), -INF).softmax(-1)
    reached, own = p.cumsum(-1).gather(-1, tokens), p.gather(-1, tokens)
    assert ((own > 0) & (reached - own - 1e-4 < draws) & (draws < reached + 1e-4)).all()


def test_each_row_has_its_own_options_and_seed(device):
    x = logits_of((4, 3000))
    options = {
        "temperature": torch.tensor([0, 0.5, 1, 2]),
        "top_k": torch.tensor([3000, 1, 50, 900]),
        "top_p": torch.tensor([1, 0.9, 0.75, 0.5]),
        "seed": torch.tensor([5, 6, 7, 8]),
    }
    tokens = onepass.sample(ours(x, device), **on(device, options)).tolist()
    assert tokens[:2] == x[:2].argmax(-1).tolist()
    for row, token in enumerate(tokens):
        alone = {name: values[row].item() for name, values in options.items()}
        assert onepass.sample(ours(x[row], device), **alone).item() == token


def test_options_may_be_arguments_of_a_jit_function(hardware):
    def draw(logits, top_k, top_p, seed):
        return onepass.sample(logits, temperature=0.7, top_k=top_k, top_p=top_p, seed=seed)

    x, traced = logits_of((4, 3000)), onepass.jit(draw)
    for options in [(50, 0.9, 1), (7, 0.5, 2), (4000, 1.0, 3)]:
        assert traced(x.to(hardware), *options).tolist() == draw(ours(x, hardware), *options).tolist()


def test_sampling_is_one_kernel_and_stores_nothing_else(device):
    x = onepass.zeros([8, 128256], dtype="bfloat16", device=device).realize()
    top_k = onepass.full([8], 50, device=device)
    plan = onepass.explain(onepass.sample(x, temperature=0.7, top_k=top_k, top_p=0.9, seed=1))
    assert (len(plan.kernels), plan.temporary_bytes) == (1, 0)


def test_a_small_top_k_takes_a_shortlist_where_there_are_many_logits():
    few, many = (onepass.empty(rows, 128256, dtype="bfloat16", device="sim") for rows in (8, 256))
    plans = [onepass.explain(onepass.sample(x, top_k=50, top_p=0.9, seed=1)) for x in (few, many)]
    assert [len(plan.kernels) for plan in plans] == [1, 4]
    assert plans[1].temporary_bytes < many.numel() * 2 / 10


@pytest.mark.parametrize("length", [12, 3000])
def test_multinomial_follows_its_weights(hardware, length):
    p = logits_of((length,), scale=1).exp() * (torch.arange(length) % 3 > 0) * 1e-30
    rows = ours(p, hardware).expand(10000, length)
    assert_follows(theirs(rows.multinomial(1, seed=1)), p.double())
    assert_follows(theirs(rows[0].multinomial(10000, True, seed=2)), p.double())
    first, second = theirs(rows.multinomial(2, seed=3)).T
    assert (first != second).all()
    assert_follows(first, p.double())
    chance = p.double() / p.double().sum()
    assert_follows(second, chance * ((chance / (1 - chance)).sum() - chance / (1 - chance)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 0}, "top_k is 0"),
        ({"top_p": 1.5}, "top_p is 1.5"),
        ({"min_p": -0.25}, "min_p is -0.25"),
        ({"top_p": math.nan}, "top_p is nan"),
        ({"temperature": -1.0}, "temperature is -1"),
    ],
)
def test_a_bad_option_is_an_error(device, options, message):
    x = ours(logits_of((2, 2000)), device)
    with pytest.raises(ValueError, match=message):
        onepass.sample(x, **options)
    tokens = onepass.sample(x, **{name: ours(torch.tensor([1, value]), device) for name, value in options.items()})
    with pytest.raises(ValueError, match=message):
        tokens.tolist()


@pytest.mark.parametrize("length", [4, 2000])
def test_a_row_that_is_no_distribution_is_an_error(device, length):
    def with_row(first, rest):
        return ours(torch.tensor([[1.0] * length, [first] + [rest] * (length - 1)]), device)

    for first, rest in [(-INF, -INF), (INF, 0), (math.nan, 0)]:
        with pytest.raises(ValueError, match="greatest logit of a row is"):
            onepass.sample(with_row(first, rest), top_p=0.5).tolist()
    for bad in (-1, INF, math.nan):
        with pytest.raises(ValueError, match="a probability is"):
            with_row(bad, 1).multinomial(1).tolist()
    with pytest.raises(ValueError, match=r"has 1 probabilities above 0 .* needs 2"):
        with_row(1, 0).multinomial(2).tolist()
    with pytest.raises(ValueError, match="one value for each row"):
        onepass.sample(with_row(1, 1), top_k=onepass.ones([3], dtype="int64", device=device))
