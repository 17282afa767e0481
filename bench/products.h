#pragma once

#include <absl/functional/function_ref.h>

#include <string>

namespace onepass::bench {

/// Checks and times matrix products on the default device, and prints a table. Throws if a result is wrong.
void report_products(absl::FunctionRef<bool(const std::string& name)> is_wanted, bool alternatives);

}  // namespace onepass::bench
