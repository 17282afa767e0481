"""A 0-d integer tensor indexes as an integer does, also where its value is not known yet."""

import pytest
import torch

import onepass

X = torch.arange(54.0).view(2, 3, 3, 3)
KEYS = [
    lambda i, j: (i, slice(None), j),
    lambda i, j: (j[:2], slice(None), i),
    lambda i, j: (slice(None), j, i, j),
    lambda i, j: (i, None, ..., -i),
    lambda i, j: (0, i, slice(1, None), i),
]


@pytest.mark.parametrize("key", KEYS)
def test_reads(key):
    def read(x, i, j):
        return x[key(i, j)]

    arguments = X, torch.tensor(1), torch.tensor([1, 0, -1])
    assert read(*(onepass.tensor(x, device="sim") for x in arguments)).tolist() == read(*arguments).tolist()
    assert torch.equal(onepass.jit(read)(*arguments), read(*arguments))


def test_writes_go_through():
    def write(z, i):
        z[i][0] = 5
        z[0, i] += 1
        row = z[i]
        z[i:, -i] = z[None, :1, 1] * 2
        return z.tolist(), row.tolist()

    assert write(onepass.zeros(2, 3, device="sim"), onepass.tensor(1, device="sim")) == write(
        torch.zeros(2, 3), torch.tensor(1)
    )


def test_an_index_out_of_range():
    with pytest.raises(IndexError, match="index 2"):
        onepass.zeros(2, device="sim")[onepass.tensor(2, device="sim")]


def test_a_traced_write_lands_or_is_refused():
    def write(x, i):
        y = x * 2
        y[i, 1:] = x[0, 1:]
        y[-i, ..., i] = 7
        return y

    def write_to_a_slice(x, i):
        y = x * 2
        y[i][0] = 5
        return y

    for i in (0, 1, -1):
        assert torch.equal(onepass.jit(write)(X, torch.tensor(i)), write(X, torch.tensor(i)))
    with pytest.raises(onepass.Error, match=r"x\[i, ...\] = value"):
        onepass.jit(write_to_a_slice)(X.numpy(), torch.tensor(1).numpy())
