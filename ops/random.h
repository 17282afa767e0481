#pragma once

#include "run.h"
#include "tensor.h"

/// Random tensors are lazy: a kernel generates the elements that it uses. An element depends on the seed and its
/// row-major position alone, so `rand` has the same bits on every device and under every layout.
namespace onepass {

/// An integer, or a 0-d int64 tensor. Another seed needs no other plan, and one seed always gives the same numbers.
/// Without one, each call takes the next seed of the process; a traced function, whose replays would all repeat it,
/// throws instead.
using Seed = std::optional<Operand>;

/// Uniform in [0, 1): multiples of 2^-53 in float64, else of 2^-24 rounded down to `dtype`, which is a float.
Tensor rand(const Shape& shape, DType dtype = DType::Float32, Device device = default_device(),
            const Seed& seed = std::nullopt);
/// Normal, with mean 0 and variance 1. Devices agree as closely as their `log` and `cos` do.
Tensor randn(const Shape& shape, DType dtype = DType::Float32, Device device = default_device(),
             const Seed& seed = std::nullopt);

/// These take `x`'s shape, dtype and device.
Tensor rand_like(const Tensor& x, const Seed& seed = std::nullopt);
Tensor randn_like(const Tensor& x, const Seed& seed = std::nullopt);

/// Restarts the seeds of the process, which until then differ from run to run. Each forked child gets others.
void manual_seed(int64_t seed);

}  // namespace onepass
