"""sort, topk, kthvalue and median against PyTorch's stable sort, at the sizes where each way of doing them begins."""

import pytest
import torch

import onepass


def ours(x, device):
    return onepass.tensor(x, device=device)


def theirs(x):
    return torch.from_dlpack(x.to("cpu"))


def awkward(shape, dtype):
    """Many ties and, among floats, both zeros, both infinities and NaNs of both signs."""
    generator = torch.Generator().manual_seed(len(shape) + shape[-1])
    x = torch.randn(shape, generator=generator, dtype=torch.float64)
    if not dtype.is_floating_point:
        return x > 0 if dtype == torch.bool else (x * 60).long().to(dtype)
    kind = torch.randint(40, shape, generator=generator)
    x = torch.where(kind < 20, (x * 8).round() / 8, x)
    for number, special in enumerate([0.0, -0.0, float("inf"), -float("inf")]):
        x[kind == 20 + number] = special
    x.view(-1)[[0, x.numel() // 3]] = torch.tensor([float("nan"), -float("nan")], dtype=x.dtype)
    return x.to(dtype)


def assert_same(actual, values, indices):
    onepass.realize(*actual)
    assert torch.equal(theirs(actual.indices), indices)
    found = theirs(actual.values)
    torch.testing.assert_close(found, values, rtol=0, atol=0, equal_nan=True)
    if values.is_floating_point():
        assert torch.equal(found.nan_to_num().signbit(), values.nan_to_num().signbit())


def check_top(x, y, k, dim=-1, largest=True):
    values, indices = x.sort(dim=dim, descending=largest, stable=True)
    assert_same(y.topk(k, dim, largest), values.narrow(dim, 0, k), indices.narrow(dim, 0, k))


F32, BF16 = torch.float32, torch.bfloat16


@pytest.mark.parametrize(
    ("shape", "dim", "dtype"),
    [
        ((300, 5), -1, F32),
        ((3, 100), -1, BF16),
        ((70, 3, 2), 0, torch.int64),
        ((2, 1500), -1, F32),
        ((2, 4096), -1, torch.float16),
        ((2, 600), -1, torch.float64),
        ((3, 40), -1, torch.bool),
        ((3, 300), -1, torch.uint8),
        ((2, 9001), -1, torch.int32),
        ((40000, 2), 0, F32),
    ],
    ids=str,
)
def test_sort(device, shape, dim, dtype):
    x = awkward(shape, dtype)
    descending = shape[-1] % 2 == 0
    assert_same(ours(x, device).sort(dim, descending), *x.sort(dim=dim, descending=descending, stable=True))


@pytest.mark.parametrize(
    ("shape", "k", "dtype", "largest"),
    [
        ((300, 256), 8, F32, True),
        ((5, 1024), 50, F32, False),
        ((3, 7), 1, torch.int8, True),
        ((3, 5001), 3, BF16, True),
        ((3, 5002), 20, torch.float64, False),
        ((2, 32064), 50, BF16, True),
        ((1, 70001), 9, F32, False),
        ((1, 70001), 700, torch.int16, True),
        ((1, 20000), 5000, F32, True),
    ],
    ids=str,
)
def test_topk(device, shape, k, dtype, largest):
    x = awkward(shape, dtype)
    check_top(x, ours(x, device), k, largest=largest)


@pytest.mark.parametrize("fill", [0.0, -float("inf"), float("nan")])
def test_topk_of_equal_elements_is_the_first(device, fill):
    x = torch.full((2, 40001), fill)
    for largest in (True, False):
        check_top(x, ours(x, device), 10, largest=largest)


def test_topk_of_views(device):
    x = awkward((4, 3000), F32)
    check_top(x[:, 3:], ours(x, device)[:, 3:], 5)
    check_top(x.T.flip(0), ours(x, device).T.flip(0), 5, dim=0)
    check_top(x[:, :1].expand(4, 999), ours(x, device)[:, :1].expand(4, 999), 5)


@pytest.mark.parametrize(
    ("shape", "dim", "dtype"),
    [((9, 30), -1, F32), ((3, 5001), -1, BF16), ((2500, 2), 0, torch.int64), ((2, 40000), -1, F32)],
    ids=str,
)
def test_kthvalue_and_median(device, shape, dim, dtype):
    x = awkward(shape, dtype)
    values, indices = x.sort(dim=dim, stable=True)
    for k in (1, shape[dim] // 2, shape[dim]):
        assert_same(ours(x, device).kthvalue(k, dim), values.select(dim, k - 1), indices.select(dim, k - 1))
    assert_same(ours(x, device).median(dim), *x.median(dim))
    assert ours(x.nan_to_num(), device).median().item() == x.nan_to_num().median().item()


def test_routing_is_one_kernel_that_writes_only_its_results(device):
    def route(logits):
        weights, experts = logits.softmax(-1).topk(8)
        return weights / weights.sum(-1, keepdim=True), experts

    x = torch.randn(600, 256, generator=torch.Generator().manual_seed(0))
    results = route(ours(x, device))
    (kernel,) = onepass.explain(*results).kernels
    assert kernel.bytes_written == 600 * 8 * 12
    onepass.realize(*results)
    torch.testing.assert_close([theirs(y) for y in results], list(route(x)))


def test_scans_fuse_after_a_sort_and_not_before(device):
    x = torch.randint(9, (5, 300), generator=torch.Generator().manual_seed(0))
    after = ours(x, device).sort().values.cumsum(-1)
    assert len(onepass.explain(after).kernels) == 1
    assert torch.equal(theirs(after), x.sort().values.cumsum(-1))
    check_top((x - 4).cumsum(-1), (ours(x, device) - 4).cumsum(-1), 7)


def test_two_sorts_of_one_input(device):
    x = awkward((5, 64), torch.int32)
    y = ours(x, device)
    both = y.sort().values - y.sort(descending=True).values + y
    assert torch.equal(theirs(both), x.sort().values - x.sort(descending=True).values + x)


def test_a_slice_of_a_sort_is_a_topk(device):
    x = awkward((2, 30000), F32)
    first = ours(x, device).argsort()[:, :4]
    first = first + 0
    assert onepass.explain(first).temporary_bytes < 1000
    assert torch.equal(theirs(first), x.argsort(stable=True)[:, :4])


@pytest.mark.parametrize(
    "pick", [lambda x: x.sort().values, lambda x: x.topk(9).values, lambda x: x.median(-1).values, lambda x: x.median()]
)
def test_gradients_under_jit(hardware, pick):
    x = torch.randn(5, 3000, generator=torch.Generator().manual_seed(0)).to(hardware).requires_grad_()
    expected = pick(x * 2)
    weights = torch.rand_like(expected)
    (gradient,) = torch.autograd.grad(onepass.jit(lambda x: pick(x * 2))(x), x, weights)
    torch.testing.assert_close(gradient, torch.autograd.grad(expected, x, weights)[0])


def test_the_gradient_of_a_sort_is_a_scatter_and_no_radix_sort():
    x = onepass.empty([64, 2048], device="sim").realize().requires_grad_()
    assert len(onepass.explain(*onepass.grad(x.sort().values.square().sum(), x)).kernels) <= 4


def test_sorting_in_place(device):
    x = awkward((3, 200), torch.int32)
    y = ours(x, device)
    y.assign(y.sort().values)
    assert torch.equal(theirs(y), x.sort().values)


def test_a_bad_k_is_an_error():
    x = onepass.zeros([3, 5], device="sim")
    for call in (lambda: x.topk(6), lambda: x.topk(-1), lambda: x.kthvalue(0), lambda: x.kthvalue(4, 0)):
        with pytest.raises(ValueError, match=r"k is -?\d, and must be from [01] to [35]"):
            call()
    with pytest.raises(IndexError, match="is empty"):
        x[:, :0].median(1)
    assert x.topk(0).indices.shape == (3, 0)


@pytest.mark.parametrize("length", [9, 16, 32, 64, 128])
@pytest.mark.parametrize("largest", [False, True])
def test_the_top_of_a_short_row_ignores_what_follows_it(length, largest, device):
    x = torch.randn(1, length, generator=torch.Generator().manual_seed(length))
    beyond = torch.full((1, 512), 9.0 if largest else -9.0)
    row = onepass.tensor(torch.cat([x, beyond], 1), device=device).realize()[:, :length]
    for k in (1, 2):
        assert row.topk(k, 1, largest)[1].tolist() == x.topk(k, 1, largest).indices.tolist()


def test_the_rows_of_one_sort_are_read_in_two_orders(device):
    x = torch.randn(4, 6, generator=torch.Generator().manual_seed(0))
    values, positions = onepass.tensor(x, device=device).sort(1)
    results = values, positions.flip(0), values + values.flip(0)
    onepass.realize(*results)
    values, positions = x.sort(1)
    assert [y.tolist() for y in results] == [y.tolist() for y in (values, positions.flip(0), values + values.flip(0))]


def test_a_long_row_of_one_number_keeps_its_order(device):
    x = onepass.zeros(4096, dtype="int64", device=device)
    assert x.argsort(0).tolist() == list(range(4096))
