"""Each error is both onepass's and the built-in exception that Python code expects."""

import pickle

import pytest

import onepass
from onepass import ops

X = onepass.ones(2, 3, device="sim")


@pytest.mark.parametrize(
    ("call", "kinds"),
    [
        (lambda: X.sum(2), [IndexError, ValueError]),
        (lambda: X.sum([1, -1]), [ValueError]),
        (lambda: X[2], [IndexError]),
        (lambda: X[0, 0, 0], [IndexError]),
        (lambda: X + X.T, [ValueError]),
        (lambda: X.long().mean(), [TypeError, ValueError]),
        (lambda: X @ X.T.double(), [TypeError, ValueError]),
        (lambda: X.long() // 0, [ZeroDivisionError]),
        (lambda: len(X.sum()), [TypeError]),
        (lambda: ops.ProdFwdOp([0, 1]), [TypeError]),
        (lambda: ops.LogSumExpFwdOp([]), [ValueError]),
        (lambda: ops.SumFwdOp(dim=[True, 0]), [TypeError]),
        (lambda: ops.SumFwdOp(dim=1.5), [TypeError]),
        (lambda: ops.SumFwdOp(target="none")(X), [ValueError]),
        (lambda: ops.VectorNormFwdOp(3), [ValueError]),
        (lambda: ops.VectorNormFwdOp(dtype="float16")(X), [TypeError, ValueError]),
        (lambda: ops.L2NormFwdOp(1), [ValueError]),
    ],
)
def test_an_error_is_ours_and_pythons(call, kinds):
    with pytest.raises(onepass.Error) as raised:
        call()
    error = pickle.loads(pickle.dumps(raised.value))
    assert [kind for kind in (IndexError, TypeError, ValueError, ZeroDivisionError) if isinstance(error, kind)] == kinds


@pytest.mark.parametrize(
    "call",
    [
        lambda: X.sum(True),
        lambda: X.sum([True, 0]),
        lambda: X.softmax(True),
        lambda: X.unsqueeze(True),
        lambda: X.transpose(False, True),
        lambda: X.permute(True, False),
        lambda: X.size(True),
        lambda: X.max(True),
        lambda: onepass.cat([X, X], True),
        lambda: onepass.zeros(2, True),
        lambda: onepass.scan(X, onepass.Reducer("add", 0, lambda a, b: a + b), True),
    ],
)
def test_a_bool_is_no_axis_or_size(call):
    with pytest.raises(TypeError):
        call()
