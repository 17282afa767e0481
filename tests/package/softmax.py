"""A scaled softmax as one kernel, in an environment that has only onepass and what it requires."""

import ctypes
import importlib.metadata
import importlib.util
import sys
from pathlib import Path

import numpy as np

import onepass

assert importlib.util.find_spec("torch") is None

x = np.random.default_rng(0).normal(size=(8, 1000)).astype(np.float32)
y = onepass.jit(lambda x: (x * 0.5).softmax(-1))(x)
weights = np.exp(x.astype(np.float64) * 0.5)
np.testing.assert_allclose(y, weights / weights.sum(-1, keepdims=True), rtol=1e-5)
assert onepass.stats().launches == 1

# Abseil and TBB must come from the package: this machine has its own, which a user's may not.
package = Path(onepass.__file__).resolve().parent
mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
libraries = [Path(path) for path in mapped if Path(path).name.startswith(("libabsl", "libtbb"))]
assert libraries
assert all(path.is_relative_to(package) for path in libraries), libraries
assert (package / "_core.pyi").exists()

# The argument is a library that needs a libtbb.so.12 with more in it than ours.
assert ctypes.CDLL(sys.argv[1]).needs_newer_tbb() == 2099

licences = {file.parent.name for file in importlib.metadata.files("onepass") if file.name == "LICENSE"}
assert licences >= {"abseil", "dlpack", "nanobind", "onetbb", "xxhash"}, licences
print("softmax from Python: right, in one kernel")
