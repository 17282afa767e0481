"""A scaled softmax as one kernel, in an environment that has only onepass and what it requires."""

import importlib.util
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
libraries = [Path(path) for path in mapped if Path(path).name.startswith(("libabsl", "libtbb."))]
assert libraries
assert all(path.is_relative_to(package) for path in libraries), libraries
assert (package / "_core.pyi").exists()
print("softmax from Python: right, in one kernel")
