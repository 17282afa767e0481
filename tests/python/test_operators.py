"""The operator objects: other libraries' arrays, targets, kernel_map and tune."""

import copy
import gc
import inspect
import math
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import onepass
from onepass import Error, RegisterLayout, backend, ops

X = torch.randn(6, 40, generator=torch.Generator().manual_seed(0))


def test_constructors():
    assert repr(ops.VarFwdOp(0, 2, True)) == "VarFwdOp(dim=0, correction=2, keepdim=True)"
    assert repr(ops.InfNormFwdOp(tune=True)) == "InfNormFwdOp(ord=inf, dim=None, keepdim=False, tune=True)"
    assert (ops.ProdFwdOp().dim, ops.LogSumExpFwdOp().dim, ops.CumprodFwdOp().dim, ops.SumFwdOp().dim) == (
        -1,
        -1,
        -1,
        None,
    )
    assert ops.CumsumFwdOp.__bases__ == ops.CumprodFwdOp.__bases__ == (ops.CumulativeOp,)
    with pytest.raises(Error, match="ord is 1"):
        ops.L2NormFwdOp(1)
    with pytest.raises(Error, match="dim cannot be"):
        ops.ArgmaxFwdOp([0, 1])
    with pytest.raises(AttributeError, match="fixed"):
        ops.SumFwdOp().dim = 0


def test_the_orders_of_the_norms():
    classes = (ops.L1NormFwdOp, ops.L2NormFwdOp, ops.InfNormFwdOp, ops.VectorNormFwdOp)
    assert [inspect.signature(op).parameters["ord"].default for op in classes] == [1, 2, math.inf, 2]
    for order in (1, 2, math.inf):
        torch.testing.assert_close(ops.VectorNormFwdOp(order, 1)(X), torch.linalg.vector_norm(X, order, 1))


@pytest.mark.parametrize("name", ["Sum", "Mean", "Prod", "Softmax", "LogSoftmax", "Cumsum", "Cumprod", "VectorNorm"])
def test_dtype_casts_the_input_first(name):
    reference = {"VectorNorm": torch.linalg.vector_norm, "LogSoftmax": torch.log_softmax}.get(name)
    reference = reference or getattr(torch, name.lower())
    op, x = getattr(ops, f"{name}FwdOp")(dim=1, dtype=torch.float32), X.bfloat16()
    assert op.dtype is torch.float32
    result = pickle.loads(pickle.dumps(op))(onepass.tensor(x, device="sim"))
    torch.testing.assert_close(torch.from_numpy(result.numpy()), reference(x, dim=1, dtype=torch.float32))


def test_a_builder_gets_the_dtype():
    op = ops.SumFwdOp(dtype=torch.float64, kernel_map={"reduce": lambda _, *, dtype, **__: lambda x: x.to(dtype)})
    assert op(X).dtype == torch.float64


def test_an_operator_that_its_kernel_refers_to_is_collected():
    class Owner:
        def build(self, spec, **arguments):
            return lambda x: self and x

    owner = Owner()
    owner.op = ops.SumFwdOp(kernel_map={"reduce": owner.build})
    owner.op(X)
    alive = weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None


def test_subclasses_and_copies():
    class Doubled(ops.SumFwdOp):
        def forward(self, x):
            return super().forward(x) * 2

    torch.testing.assert_close(Doubled(-1)(X), X.sum(-1) * 2)
    op = ops.SumFwdOp(-1, kernel_map={"reduce": RegisterLayout("[][vector 4, loop 10]")})
    for other in (copy.deepcopy(op), pickle.loads(pickle.dumps(op))):
        assert repr(other) == repr(op)
        torch.testing.assert_close(other(X), X.sum(-1))


def test_each_kind_of_array_comes_back(count):
    op = ops.VarMeanFwdOp(dim=-1)
    for x in (X, X.numpy(), onepass.from_dlpack(X)):
        counted = count()
        results = op.forward(x)
        assert [type(y) for y in results] == [type(x)] * 2
        assert counted.launches == (0 if isinstance(x, onepass.Tensor) else 1)
        torch.testing.assert_close(tuple(map(torch.from_dlpack, results)), torch.var_mean(X, -1))
    with pytest.raises(TypeError, match="cannot take a list"):
        op([1.0])


def test_one_operator_follows_strides_and_alignment(hardware, count):
    op = ops.SumFwdOp(dim=1)
    storage = torch.randn(100, device=hardware)
    views = [storage[:64].view(8, 8), storage[1:65].view(8, 8), storage[:64].view(8, 8).T, storage[4:68].view(8, 8)]
    for x in views * 2:
        counted = count()
        torch.testing.assert_close(op(x), x.sum(1))
        assert counted.launches == 1


def test_numpy_layouts():
    x = X.numpy()
    for view in (x[::-1, ::-3], np.broadcast_to(x[0], (3, 40)), np.asfortranarray(x), x[:0]):
        np.testing.assert_array_equal(ops.ArgmaxFwdOp(dim=1)(view), view.argmax(1))
    records = np.zeros(4, "f4,u1")["f0"]
    for bad, message in ((x.astype(">f4"), "native"), (records, "strides"), (np.ma.array(x), "mask")):
        with pytest.raises(Error, match=message):
            ops.SumFwdOp()(bad)


def test_tensors_that_would_give_wrong_answers_are_refused():
    op = ops.SoftmaxFwdOp(dim=-1)
    with pytest.raises(Error, match="resolve_neg"):
        op(torch.complex(X, X).conj().imag)
    with pytest.raises(Error, match="no device 'meta'"):
        op(X.to("meta"))


def test_a_first_call_in_inference_mode_leaves_no_trace():
    op = ops.SumFwdOp(dim=-1)
    with torch.inference_mode():
        assert op(X).is_inference()
    assert not op(X).is_inference()


def test_every_call_warns():
    op = ops.SoftmaxFwdOp()
    for _ in range(2):
        with pytest.warns(UserWarning, match="dim=1") as caught:
            torch.testing.assert_close(op(X), X.softmax(1))
        assert [warning.filename for warning in caught] == [__file__]


def test_threads_share_an_operator(hardware):
    op = ops.LogSumExpFwdOp()
    inputs = [torch.randn(4 + i % 3, 300, device=hardware) for i in range(200)]
    with ThreadPoolExecutor(8) as pool:
        torch.testing.assert_close(list(pool.map(op, inputs)), [x.logsumexp(-1) for x in inputs])


@pytest.fixture
def acme():
    """A target with a sum that is off by 100. It yields what the builder has been asked for."""
    builds = []

    def build(spec, **arguments):
        builds.append((spec, arguments))
        return lambda x: x.sum(arguments["dim"]) + 100

    backend.register_kernel_builder("SumFwdOp", "acme", build)
    yield builds
    backend.set_default_target(None)
    for target in backend.registered_targets():
        backend.unregister_target(target)


def test_a_target_builds_once_for_each_spec(acme):
    op = ops.SumFwdOp(dim=1, target="acme", tune=True, kernel_map={"reduce": lambda *_, **__: 1 / 0})
    for x in (X, X + 1, X[:2]):
        torch.testing.assert_close(op(x), x.sum(1) + 100)
    arguments = {"dim": 1, "keepdim": False}
    assert acme == [((X.device, X.dtype, shape), arguments) for shape in ((6, 40), (2, 40))]
    assert isinstance(op(X.numpy()), np.ndarray)
    assert isinstance(op(onepass.from_dlpack(X)), onepass.Tensor)
    with pytest.raises(Error, match="axis 1 does not exist"):
        op(X[0])
    for x in (X.clone(), onepass.from_dlpack(X)):
        with pytest.raises(Error, match="outside kernel has no gradient"):
            op(x.requires_grad_())


def test_the_choice_of_a_target(acme):
    def chosen(**keywords):
        op = ops.SumFwdOp(dim=1, **keywords)
        assert op.chosen_target is None
        op(X)
        return op.chosen_target

    early = ops.SumFwdOp(dim=1)
    early(X)
    assert chosen() == ops.BUILTIN
    backend.register_detector("acme", lambda device: device.type == "cpu")
    assert (chosen(), chosen(target=ops.BUILTIN)) == ("acme", ops.BUILTIN)
    torch.testing.assert_close(early(X), X.sum(1))
    with pytest.raises(Error, match="no builder"):
        ops.MeanFwdOp()(X)
    with pytest.raises(Error, match="no target 'typo'; use one of builtin, acme"):
        chosen(target="typo")

    backend.register_detector("rival", lambda device: True)
    undecided = ops.SumFwdOp(dim=1)
    with pytest.raises(Error, match="acme and rival"):
        undecided(X)
    backend.set_default_target(ops.BUILTIN)
    torch.testing.assert_close(undecided(X), X.sum(1))
    assert chosen(target="acme") == "acme"

    with pytest.raises(Error, match="already has a detector"):
        backend.register_detector("acme", bool)
    with pytest.raises(Error, match="already has a builder"):
        backend.register_kernel_builder("SumFwdOp", "acme", print)


def test_backends_come_from_entry_points(tmp_path):
    register = "import onepass.backend as b\nb.register_kernel_builder('SumFwdOp', __name__, lambda *_, **__: len)\n"
    (tmp_path / "good.py").write_text(register + "b.register_detector('good', lambda device: True)")
    (tmp_path / "broken.py").write_text(register + "raise OSError('no driver')")
    metadata = tmp_path / "plugins-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: plugins\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[onepass.backends]\ngood = good\nbroken = broken\n")
    program = (
        "import numpy, onepass; print(onepass.ops.SumFwdOp()(numpy.zeros(7)), onepass.backend.registered_targets())"
    )
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout == "7 ['good']\n"
    assert "'broken' failed to load" in run.stderr
    assert "no driver" in run.stderr


def test_kernel_map_replaces_the_kernel_of_one_instance():
    op = ops.InfNormFwdOp(kernel_map={"vector_norm": lambda spec, *, ord, dim, keepdim: lambda x: x * ord})
    assert op(torch.ones(())) == math.inf
    assert ops.InfNormFwdOp()(torch.ones(())) == 1
    with pytest.raises(Error, match="must return 2"):
        ops.VarMeanFwdOp(kernel_map={"reduce": lambda spec, **_: lambda x: x})(X)
    for entry in (print, RegisterLayout("[][]")):
        with pytest.raises(Error, match="no key 'reduce'; use 'softmax_fwd'"):
            ops.SoftmaxFwdOp(-1, kernel_map={"reduce": entry})


def test_kernel_map_pins_a_layout(hardware, count):
    layout = RegisterLayout("[][vector 4, loop 10]" if hardware == "cpu" else "[warp 2][lane 32, register 2]")
    op, x = ops.SumFwdOp(-1, kernel_map={"reduce": layout}), X.to(hardware)
    (kernel,) = onepass.explain(op(onepass.from_dlpack(x))).kernels
    assert [kernel.layout.extent(1, level) for level in ("vector", "lane")] == [
        layout.extent(1, "vector"),
        layout.extent(1, "lane"),
    ]
    counted = count()
    torch.testing.assert_close(op(x), x.sum(-1))
    assert counted.launches == 1
    with pytest.raises(Error, match="lane"):
        ops.SumFwdOp(-1, kernel_map={"reduce": RegisterLayout("[][lane 64]")})(x)


def test_tune_times_candidates_once_and_stores_the_winner(hardware, tmp_path):
    program = f"""
import numpy as np, onepass
x = onepass.tensor(np.ones((64, 4096), np.float32), device="{hardware}")
assert onepass.explain(x.sum(-1)).kernels[0].alternatives
assert onepass.ops.SumFwdOp(-1, tune=True)(x.numpy() if x.device == "cpu" else x).tolist() == [4096] * 64
print(onepass.stats().launches)
"""
    environment = {**os.environ, "ONEPASS_CACHE_DIR": str(tmp_path)}
    first, second = (int(subprocess.check_output([sys.executable, "-c", program], env=environment)) for _ in range(2))
    assert first > 2
    assert second == 1


def test_a_fork_while_backends_load_leaves_the_child_able_to_call(tmp_path):
    (tmp_path / "slow.py").write_text("import __main__, time\n__main__.loading.set()\ntime.sleep(0.3)")
    metadata = tmp_path / "plugins-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: plugins\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[onepass.backends]\nslow = slow\n")
    program = """
import os, signal, threading, onepass
loading = threading.Event()
threading.Thread(target=onepass.backend.registered_targets).start()
loading.wait()
if os.fork() == 0:
    signal.alarm(20)
    os._exit(onepass.ops.SumFwdOp()(onepass.ones(3, device="sim")).item() != 3)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
