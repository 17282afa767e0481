"""Scatters and segments against PyTorch, at sizes that take each way to reduce by key."""

import itertools
import math

import pytest
import torch

import onepass


def ours(x, device):
    return onepass.tensor(x, device=device).requires_grad_(x.requires_grad)


def theirs(x):
    return torch.from_numpy(x.numpy()).to(getattr(torch, x.dtype))


def check(actual, expected, **tolerance):
    torch.testing.assert_close(theirs(actual), expected.detach(), equal_nan=True, **tolerance)


def ops_of(x):
    return {op for kernel in onepass.explain(x).kernels for op in kernel.ops}


def skewed(count, size, seed=0):
    """Half are spread evenly, and the rest crowd on a few of every length of segment."""
    generator = torch.Generator().manual_seed(seed)
    even = torch.randint(size, (count,), generator=generator)
    crowded = (size * torch.rand(count, generator=generator) ** 24).long()
    return torch.where(torch.rand(count, generator=generator) < 0.5, even, (crowded + size // 3) % size)


def small_integers(*shape):
    """Sums of these are exact in any order."""
    return torch.randint(-8, 9, shape).float()


# The shape of the source, the axis, and the size of the result there.
SHAPES = [
    ((7, 5), 0, 4),
    ((3000, 8), 0, 5000),
    ((2, 2500, 12), 1, 1700),
    ((9001,), 0, 11003),
    ((3, 3, 5000), 2, 2100),
    ((33, 1), 0, 3_000_00),
]


@pytest.mark.parametrize(("shape", "dim", "size"), SHAPES)
def test_index_add(device, shape, dim, size):
    source, index = small_integers(*shape), skewed(shape[dim], size)
    x = small_integers(*shape[:dim], size, *shape[dim + 1 :])
    actual = ours(x, device).index_add(dim, ours(index, device), ours(source, device), alpha=2)
    check(actual, x.index_add(dim, index, source, alpha=2), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.int8])
@pytest.mark.parametrize(("reduce", "include_self"), [("sum", True), ("mean", False), ("amax", False), ("amin", True)])
def test_scatter_reduce_with_an_index_for_each_element(device, dtype, reduce, include_self):
    x, source = small_integers(3, 9000).to(dtype), small_integers(3, 4100).to(dtype)
    index = skewed(source.numel(), 9000).reshape(source.shape)
    if reduce == "mean" and dtype == torch.int8:  # PyTorch counts in the dtype itself.
        index = index.new_tensor(range(4100)).expand(3, -1) // 50
    actual = ours(x, device).scatter_reduce(
        1, ours(index, device), ours(source, device), reduce, include_self=include_self
    )
    check(actual, x.scatter_reduce(1, index, source, reduce, include_self=include_self))


@pytest.mark.parametrize(("count", "size"), [(100_003, 256), (3000, 20_000), (20_000, 200_000)])
def test_histograms(device, count, size):
    values = skewed(count, size)
    expected = torch.bincount(values, minlength=size)
    check(onepass.bincount(ours(values, device), minlength=size), expected)
    zeros = onepass.zeros(size, dtype="int64", device=device)
    check(zeros.scatter_add(0, ours(values, device), onepass.ones_like(ours(values, device))), expected)


def test_bincount_grows_past_minlength_except_in_a_trace():
    values = torch.tensor([1, 7, 1])
    assert onepass.bincount(ours(values, "cpu"), minlength=3).tolist() == torch.bincount(values).tolist()
    assert onepass.jit(lambda x: onepass.bincount(x, minlength=9))(values).tolist() == [0, 2, 0, 0, 0, 0, 0, 1, 0]
    with pytest.raises(IndexError, match="bincount: the value 7 is out of range"):
        onepass.jit(lambda x: onepass.bincount(x, minlength=3))(values)
    with pytest.raises(ValueError, match="give minlength"):
        onepass.jit(lambda x: onepass.bincount(x))(values)


def last_wins(x, index, source):
    last = torch.full((len(x),), -1).scatter_reduce(0, index, torch.arange(len(index)), "amax")
    return torch.where((last >= 0).reshape(-1, *[1] * (x.ndim - 1)), source[last], x)


@pytest.mark.parametrize(("count", "size"), [(1, 5), (40, 9), (5000, 3000), (10_000, 150_000)])
def test_the_last_of_equal_indices_wins(device, count, size):
    x, source, index = torch.randn(size, 2), torch.randn(count, 2), skewed(count, size)
    expected = last_wins(x, index, source)
    check(ours(x, device).scatter(0, ours(index, device)[:, None].expand(-1, 2), ours(source, device)), expected)
    target = ours(x, device)
    target[ours(index - size, device)] = ours(source, device)
    check(target, expected)


ROWS, COLUMNS = torch.tensor([3, 0, -2]), torch.tensor([[1], [4]])


@pytest.mark.parametrize(
    "key",
    [
        (ROWS,),
        (slice(None), ROWS),
        (ROWS, COLUMNS),
        (ROWS, slice(1, None), COLUMNS),
        (..., COLUMNS, None),
        (1, slice(None, None, 2), ROWS),
        (ROWS[:0],),
    ],
)
@pytest.mark.parametrize("transposed", [False, True])
def test_assigning_through_indices(device, key, transposed):
    x = torch.randn(6, 6, 6)
    for value in (torch.randn(x[key].shape), torch.randn(x[key].shape[-1:]), 2.5):
        expected, target = x.clone(), ours(x, device)
        (expected.transpose(0, 2) if transposed else expected)[key] = value
        our_key = tuple(ours(part, device) if isinstance(part, torch.Tensor) else part for part in key)
        our_value = ours(value, device) if isinstance(value, torch.Tensor) else value
        (target.transpose(0, 2) if transposed else target)[our_key] = our_value
        check(target, expected)


def test_assigning_through_indices_writes_only_those_elements():
    for key, written in [
        (lambda i: (slice(None), slice(None), i), 4 * 8 * 4 * 64),
        (lambda i: (i, ..., i, slice(None)), 4 * 8 * 64),
    ]:
        cache = onepass.zeros(4, 8, 1000, 64, device="sim").realize()
        cache[key(onepass.tensor([3, 1, 2, 0], device="sim"))] = 1.0
        assert sum(kernel.bytes_written for kernel in onepass.explain(cache).kernels) < 3 * 4 * written
        assert cache.sum().item() == written


def test_a_tensor_may_be_permuted_in_place(device):
    x, index = torch.randn(300, 5), torch.randperm(300)
    target = ours(x, device)
    earlier = target + 0
    target[ours(index, device)] = target
    check(target, x[index.argsort()])
    check(earlier, x)


def test_assigning_through_indices_under_jit():
    def written(x, index, value):
        y = x * 2
        y[index, 1:] = value.sin()
        return y

    x, value = torch.randn(9, 4, requires_grad=True), torch.randn(3, 3, requires_grad=True)
    arguments = (x, torch.tensor([7, -9, 2]), value)
    actual, expected = onepass.jit(written)(*arguments), written(*arguments)
    torch.testing.assert_close(actual, expected)
    weights = torch.randn(9, 4)
    torch.testing.assert_close(*(torch.autograd.grad(y, (x, value), weights) for y in (actual, expected)))


@pytest.mark.parametrize("count", [3, 9000])
@pytest.mark.parametrize("bad", [-1, 10_000, 2**40])
def test_a_bad_index_is_an_error(device, count, bad):
    index = skewed(count, 10_000)
    index[count // 2] = bad
    x, index = onepass.zeros(10_000, device=device), ours(index, device)
    source = onepass.rand(count, device=device)
    for name, y in [
        ("scatter", x.scatter(0, index, 1.0)),
        ("scatter", x.scatter_add(0, index, source)),
        ("scatter", x.long().scatter_reduce(0, index, index, "amax")),
        ("index_add", x.index_add(0, index, onepass.ones_like(source))),
    ]:
        with pytest.raises(IndexError, match=f"{name}: the index {bad} is out of range for an axis of size 10000"):
            y.tolist()


def test_a_bad_index_writes_nothing():
    memory = torch.zeros(3, 4, 2)
    target = onepass.from_dlpack(memory)[1]
    target[onepass.tensor([2, 4, -5, 7], device="cpu")] = 1.0
    with pytest.raises(IndexError, match="is out of range for an axis of size 4"):
        target.tolist()
    assert memory.sum((1, 2)).tolist() == [0, 2, 0] and memory[1, 2].tolist() == [1, 1]


def offsets_of(lengths, first=0):
    return torch.tensor([first, *lengths]).cumsum(0)


LENGTHS = [3, 0, 1, 32, 33, 0, 700, 31, 64, 65, 2, 0]


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "max", "min"])
@pytest.mark.parametrize("shape", [(), (8,)])
def test_segment_reduce(device, name, shape):
    offsets = offsets_of(LENGTHS, first=40)
    x = (1 + torch.randn(offsets[-1] + 50, *shape, dtype=torch.float64) / 50).requires_grad_()
    inside = x[offsets[0] : offsets[-1]]
    expected = torch.segment_reduce(inside, name, lengths=torch.tensor(LENGTHS))
    y = ours(x, device)
    actual = onepass.segment_reduce(y, name, ours(offsets, device))
    check(actual, expected)
    weights = torch.randn_like(expected)
    check(onepass.grad([actual], [y], [ours(weights, device)])[0], torch.autograd.grad(expected, x, weights)[0])


def test_segments_of_each_batch(device):
    x, offsets = small_integers(2, 100, 3), torch.tensor([[0, 5, 90, 100], [0, 0, 1, 100]])
    expected = torch.segment_reduce(x, "sum", offsets=offsets, axis=1)
    check(onepass.segment_reduce(ours(x, device), "sum", ours(offsets.int(), device), dim=1), expected)


AFFINE = onepass.Reducer("affine", (1, 0), lambda f, g: (f[0] * g[0], f[1] * g[0] + g[1]))


def composed(scale, shift, offsets):
    states = []
    for first, end in itertools.pairwise(offsets):
        later = torch.cat([scale[first:end].flip(0).cumprod(0).flip(0), torch.ones_like(scale[:1])])
        states.append((later[0], (shift[first:end] * later[1:]).sum(0)))
    return [torch.stack(member) for member in zip(*states, strict=True)]


def test_a_reducer_takes_each_segment_in_order(device):
    offsets = offsets_of(LENGTHS, first=7)
    scale, shift = 1 + torch.randn(2, 1000, 4, dtype=torch.float64) / 50
    actual = onepass.segment_reduce((ours(scale, device), ours(shift, device)), AFFINE, ours(offsets, device))
    for member, expected in zip(actual, composed(scale, shift, offsets), strict=True):
        check(member, expected)


@pytest.mark.parametrize("offsets", [[0, 5, 4, 9], [-1, 3], [0, 10]])
def test_bad_offsets_are_an_error(device, offsets):
    sums = onepass.segment_reduce(onepass.ones(9, device=device), "sum", onepass.tensor(offsets, device=device))
    with pytest.raises(IndexError, match="segment_reduce: the offset"):
        sums.tolist()


def test_segments_of_nothing(device):
    x, offsets = onepass.zeros(0, 2, device=device), onepass.zeros(3, dtype="int64", device=device)
    assert onepass.segment_reduce(x, "amax", offsets).tolist() == [[-math.inf] * 2] * 2
    assert onepass.segment_reduce((x, x), AFFINE, offsets)[0].tolist() == [[1, 1]] * 2
    assert onepass.segment_reduce(onepass.ones(4, device=device), "sum", offsets[:1]).shape == (0,)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_gradient_of_an_embedding(device, dtype):
    table, tokens = torch.zeros(3000, 16, dtype=dtype, requires_grad=True), skewed(2000, 3000).reshape(4, -1)
    weights = small_integers(4, 500, 16)
    leaf = ours(table, device)
    (actual,) = onepass.grad([leaf[ours(tokens, device)]], [leaf], [ours(weights.to(dtype), device)])
    assert "reduce_by_key" in ops_of(actual)
    check(actual, torch.zeros(3000, 16).index_add(0, tokens.flatten(), weights.flatten(0, 1)).to(dtype), rtol=0, atol=0)


def test_sums_have_the_same_bits_on_every_run(hardware):
    index, source = ours(skewed(200_000, 3000), hardware), ours(torch.randn(200_000, 8), hardware)
    runs = [theirs(onepass.zeros(3000, 8, device=hardware).index_add(0, index, source)) for _ in range(3)]
    assert torch.equal(runs[0], runs[1]) and torch.equal(runs[0], runs[2])


def test_a_long_sum_stays_accurate(hardware):
    source = torch.full((3_000_000,), 0.1)
    index = torch.zeros(3_000_000, dtype=torch.int64)
    actual = onepass.zeros(1_000_000, device=hardware).index_add(0, ours(index, hardware), ours(source, hardware))
    assert actual[0].item() == pytest.approx(source.double().sum().item(), rel=1e-5)


def test_the_gradient_through_a_reducer_of_segments(device):
    offsets = offsets_of([3, 0, 1, 70, 0], first=2)
    scale, shift = ((1 + torch.randn(80, 2, dtype=torch.float64) / 50).requires_grad_() for _ in range(2))
    sources = ours(scale, device), ours(shift, device)
    results = onepass.segment_reduce(sources, AFFINE, ours(offsets, device))
    actual = onepass.grad((results[0] * results[1].sin()).sum(), sources)
    gain, total = composed(scale, shift, offsets)
    for member, expected in zip(actual, torch.autograd.grad((gain * total.sin()).sum(), (scale, shift)), strict=True):
        check(member, expected)


def by_slices(cache, rows, at):
    cache.index_copy_(2, at, rows.transpose(0, 1)[None].expand(2, -1, -1, -1))


def by_sequences(cache, rows, at):
    cache[torch.arange(2), :, at] = rows


def by_both_halves(cache, rows, at):
    cache[0][:, at] = rows.transpose(0, 1)
    cache[1][:, at + 1] = -rows.transpose(0, 1)


@pytest.mark.parametrize("write", [by_slices, by_sequences, by_both_halves])
def test_jit_writes_only_the_indexed_rows_of_an_argument(write):
    cache, rows, at = torch.randn(2, 3, 500, 8), torch.randn(2, 3, 8), torch.tensor([400, 7])
    expected, fused = cache.clone(), onepass.jit(write)
    assert sum(kernel.bytes_written for kernel in fused.explain(cache, rows, at).kernels) < 4 * rows.nbytes
    fused(cache, rows, at)
    write(expected, rows, at)
    assert torch.equal(cache, expected)


@pytest.mark.parametrize("registers", [3, 7])
def test_segments_in_tiles_that_overhang_their_longest(registers):
    x = torch.arange(100.0)[:, None]
    totals = onepass.segment_reduce(onepass.tensor(x, device="sim"), "sum", onepass.tensor([29, 36], device="sim"))
    layout = onepass.RegisterLayout(f"[lane 32][register {registers}]")
    assert onepass.pin(totals, layout).item() == x[29:36].sum().item()
