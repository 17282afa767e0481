#pragma once

#include "ops/objects/targets.h"

namespace onepass::api {

struct TargetChoice {
  std::string target;
  std::shared_ptr<const ops::Builder> builder;  ///< Null for the built-in kernels.
};

/// The target that serves the operator class `op` on `device`. Throws if it is unknown, ambiguous or has no builder.
TargetChoice choose_target(const char* op, const std::optional<std::string>& requested, Device device);

}  // namespace onepass::api
