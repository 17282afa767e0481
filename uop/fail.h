#pragma once

#include <absl/strings/str_cat.h>

#include <concepts>

#include "uop/error.h"

namespace onepass {

/// Throws a `Kind` of Error whose message is the concatenation of `parts`.
template <std::derived_from<Error> Kind = Error, class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Kind(absl::StrCat(parts...));
}

}  // namespace onepass
