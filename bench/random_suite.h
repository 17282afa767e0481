#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "uop/dtype.h"

namespace onepass::bench {

/// The entries of a suite of 200 operators, each on 64 to 256 MiB. The operators take turns, and the seed
/// decides the dtype (unless one is given), the rank, the sizes and the axes, in the same way on every platform.
nlohmann::json random_suite(uint64_t seed, std::optional<DType> dtype);

}  // namespace onepass::bench
